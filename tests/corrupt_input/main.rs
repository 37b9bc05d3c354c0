//! Runs every parser on real files with deterministic mutations, under a memory limit. The
//! unmodified files are written to `target/tmp/seeds`, the seed corpus of `just fuzz`.

mod entries;
mod seeds;

use std::alloc::System;
use std::path::Path;

use cap::Cap;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};

#[global_allocator]
static ALLOCATOR: Cap<System> = Cap::new(System, 256 << 20);

#[test]
fn parsers_handle_corrupt_input_within_memory_limit() {
    let all_seeds = seeds::generate_all_seeds();
    for (name, read) in entries::FUZZ_TARGETS {
        let seeds: Vec<_> =
            all_seeds.iter().filter(|seed| seed.0 == name).map(|seed| &seed.1).collect();
        let seed_directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("seeds").join(name);
        std::fs::create_dir_all(&seed_directory).unwrap();
        for (index, seed) in seeds.iter().enumerate() {
            std::fs::write(seed_directory.join(index.to_string()), seed).unwrap();
            read(seed);
        }
        let replacements = prop_oneof![
            vec(any::<u8>(), 0..3),
            Just(vec![0xff; 4]),
            "[ \n\"%@!:,(){}0-9/é\\[\\]\\\\]{0,3}".prop_map(String::into_bytes),
        ];
        // Most mutations keep the length, because in a binary file another length only breaks the
        // framing.
        let mutations =
            vec((any::<Index>(), prop::option::weighted(0.3, 0..30usize), replacements), 0..5);
        let cases = (
            select(Vec::from_iter(0..seeds.len())),
            mutations,
            prop::option::weighted(0.1, any::<Index>()),
        );
        let config = ProptestConfig {
            cases: 1500,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        };
        let outcome = TestRunner::new(config).run(&cases, |(seed, mutations, truncation)| {
            let mut bytes = seeds[seed].clone();
            for (index, length, replacement) in mutations {
                let start = index.index(bytes.len() + 1);
                bytes.splice(
                    start..bytes.len().min(start + length.unwrap_or(replacement.len())),
                    replacement,
                );
            }
            read(
                &bytes[..truncation
                    .map_or(bytes.len(), |truncation| truncation.index(bytes.len() + 1))],
            );
            Ok(())
        });
        outcome.unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}
