//! Books some payments. A comment at the end of a line says how often that line runs.

mod background;

use std::num::ParseIntError;

use money::{Fee, Flat, Percent};

macro_rules! book {
    ($books:expr, $cents:expr) => {
        $books.push($cents)
    };
}

fn cents_in(text: &str) -> Result<u64, ParseIntError> {
    let euros: u64 = text.trim().parse()?; //= 1000
    Ok(euros * 100) //= 990
}

fn is_large(cents: u64) -> bool {
    cents >= 9_800 //= 10000
}

fn main() {
    let payments: u64 = std::env::args().nth(1).map_or(10_000, |text| text.parse().unwrap());
    let fees: [&dyn Fee; 4] = [&Flat, &Percent(1), &Percent(2), &Percent(3)];
    let (mut books, mut printed) = (Vec::new(), 0);
    for cents in 0..payments {
        let fee = fees[cents as usize % 4].on(cents); //= 10000
        printed += money::format(money::round_up(cents + fee)).len(); //= 10000
        if is_large(cents) {
            book!(books, cents); //= 200
        }
    }

    let (mut accepted, mut refused) = (Vec::new(), Vec::new());
    for euros in 0..1000 {
        let text = if euros % 100 == 7 { String::from("?") } else { euros.to_string() };
        match cents_in(&text) {
            Ok(cents) => accepted.push(cents as f64), //= 990
            Err(error) => refused.push(error),        //= 10
        }
    }

    let even: u64 = books
        .iter()
        .filter(|cents| {
            *cents % 2 == 0 //= 200
        })
        .map(|cents| {
            cents / 2 //= 100
        })
        .sum();
    accepted.extend((0..10).map(|extra| 1e6 + f64::from(extra)));
    books.push(0);
    let largest = money::largest(&books) as f64 + money::largest(&accepted);
    #[cfg(feature = "audit")]
    println!("{} refused", refused.len());
    println!("{printed} {even} {largest} {}", background::settle());
}
