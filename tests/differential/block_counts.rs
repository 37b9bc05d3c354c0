//! Flow conservation gives every block the count that clang gives it under `-fprofile-use`.

use std::collections::HashMap;
use std::process::Output;

use hotlens_engine::Count;
use hotlens_engine::counts::attribution::compute_instrumented_counts;
use hotlens_engine::model::instrumentation_profile::Profile;
use hotlens_lowering::llvm::function_views::compute_block_frequencies;
use hotlens_lowering::llvm::read_unit;
use hotlens_tests::decode_utf8;
use regex::Regex;

use crate::Fixture;

pub fn check_block_counts(
    fixture: &Fixture,
    profile: &Profile,
    instrumented: &[Output],
    optimized: &[Output],
) {
    let block = Regex::new(r"(?m)^  BB: (\S+)  Index=\d+  Count=(\d+)").unwrap();
    let mut compared_count = 0;
    let mut mismatches = Vec::new();
    for (instrumented, optimized) in instrumented.iter().zip(optimized) {
        let dump = decode_utf8(&instrumented.stderr);
        let raw_counts = decode_utf8(&optimized.stderr);
        let unit = read_unit(None, &dump, |_| true).unwrap();
        let names = compute_block_frequencies(&dump).unwrap();
        for function in raw_counts.split("Dump Function ").skip(1) {
            let name = function.split(' ').next().unwrap();
            let instrumented_function = unit
                .instrumented_functions
                .iter()
                .find(|instrumented_function| instrumented_function.name == name)
                .expect(name);
            let counts = compute_instrumented_counts(
                &unit,
                instrumented_function,
                &profile.records[&instrumented_function.key],
            );
            let blocks = names[instrumented_function.get_function_id().index()]
                .blocks
                .iter()
                .map(|(name, _)| name.as_str());
            let actual: HashMap<&str, Count> = blocks.zip(counts.blocks).collect();
            for expected in
                block.captures_iter(function).filter(|captures| &captures[1] != "FakeNode")
            {
                compared_count += 1;
                if actual.get(&expected[1]) != Some(&Count::measured(expected[2].parse().unwrap()))
                {
                    mismatches.push(format!(
                        "{name}: {} is {:?}",
                        &expected[0],
                        actual.get(&expected[1])
                    ));
                }
            }
        }
    }
    fixture.assert_agreement(
        "block counts equal LLVM's",
        compared_count - mismatches.len(),
        compared_count,
        1.0,
        &mismatches,
    );
}
