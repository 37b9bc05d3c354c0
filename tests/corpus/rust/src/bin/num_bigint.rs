//! Multiplies, divides, raises and prints large numbers.

use num_bigint::BigInt;

fn main() {
    let (mut product, mut digits) = (BigInt::from(1), 0);
    for factor in 2..1500i32 {
        product *= factor;
        if factor % 50 == 0 {
            let root = product.sqrt() + 1u32;
            let rest = (&product * &product - 1u32) % &root;
            let power = BigInt::from(-factor).modpow(&BigInt::from(65_537), &root);
            let sum: BigInt = ((rest << 70u32) ^ power).to_string().parse().unwrap();
            digits += (sum / factor).to_str_radix(16).len();
        }
    }
    println!("{digits}");
}
