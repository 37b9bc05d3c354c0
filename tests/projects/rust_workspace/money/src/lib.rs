pub trait Fee {
    fn on(&self, cents: u64) -> u64;
}

pub struct Flat;
pub struct Percent(pub u64);

impl Fee for Flat {
    fn on(&self, cents: u64) -> u64 {
        cents.min(30) //= 2500
    }
}

impl Fee for Percent {
    fn on(&self, cents: u64) -> u64 {
        cents * self.0 / 100 //= 7500
    }
}

pub fn largest<T: PartialOrd + Copy>(values: &[T]) -> T {
    let mut largest = values[0]; //= 2
    for value in values {
        if *value > largest {
            largest = std::hint::black_box(*value); //= 1198
        }
    }
    largest
}

#[inline]
pub fn round_up(cents: u64) -> u64 {
    cents.div_ceil(5) * 5 //= 10000
}

pub fn format(cents: u64) -> String {
    format!("{}.{:02}", cents / 100, cents % 100) //= 10000
}
