//! Fuzzes the parser that the environment variable `READER` names.

#![no_main]

#[path = "../corrupt_input/entries.rs"]
mod entries;

use std::sync::LazyLock;

static SELECTED_TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let name = std::env::var("READER").unwrap();
    entries::FUZZ_TARGETS.iter().find(|target| target.0 == name).unwrap().1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| SELECTED_TARGET(bytes));
