//! `hotlens blocks` matches `opt` on reducible functions whose branches all have weights.

use std::collections::{HashMap, HashSet};

use hotlens_tests::{decode_utf8, run_command};
use regex::Regex;
use serde_json::Value;

use crate::Fixture;

pub fn check_block_frequencies(fixture: &Fixture) {
    let project = &fixture.project;
    let block = Regex::new(r"(?m)^ - (\S+): float = ([^,]+),").unwrap();
    let mut compared_count = 0;
    let mut mismatches = Vec::new();
    for path in project
        .read_all_files()
        .into_keys()
        .filter(|path| path.extension().is_some_and(|extension| extension == "ll"))
    {
        let run_opt = |pass: &str| {
            let mut command = project.create_tool_command(&format!(
                "opt-{} -disable-output -passes=print<{pass}>",
                fixture.version
            ));
            decode_utf8(&run_command(command.arg(&path)).stderr)
        };
        let ir = project.read_file(&path);
        let cycles = run_opt("cycles");
        let opt_frequencies = run_opt("block-freq");
        let actual: Value = serde_json::from_str(
            &project.run_hotlens(&["blocks", path.to_str().unwrap(), "--format", "json"]).1,
        )
        .unwrap();
        let weights = ir
            .lines()
            .filter_map(|line| Some(line.split_once(" = !{!\"branch_weights\"")?.0))
            .collect();
        let split_sections = |text: &str, heading: &str| {
            text.split(heading).skip(1).map(String::from).collect::<Vec<_>>()
        };
        let views = split_sections(&ir, "\ndefine ")
            .into_iter()
            .zip(split_sections(&cycles, "CycleInfo for function"))
            .zip(split_sections(&opt_frequencies, "block-frequency-info: "));
        for (function, ((definition, cycles), opt_frequencies)) in
            actual["functions"].as_array().unwrap().iter().zip(views)
        {
            assert!(opt_frequencies.starts_with(function["symbol"].as_str().unwrap()));
            if !is_reducible(&cycles)
                || !has_all_weights(definition.split("\n}\n").next().unwrap(), &weights)
            {
                continue;
            }
            let blocks = function["blocks"].as_array().unwrap().iter();
            let actual: HashMap<_, _> = blocks
                .map(|block| {
                    (block["name"].as_str().unwrap(), block["frequency"].as_f64().unwrap())
                })
                .collect();
            for expected in block.captures_iter(&opt_frequencies) {
                let (Some(&actual), expected_value) =
                    (actual.get(&expected[1]), expected[2].parse::<f64>().unwrap())
                else {
                    continue;
                };
                compared_count += 1;
                // opt prints five digits, and gives an edge of weight zero a small probability.
                if (actual - expected_value).abs() > 1e-3 * expected_value.max(0.1) {
                    mismatches
                        .push(format!("{}: {} is {actual}", function["symbol"], &expected[0]));
                }
            }
        }
    }
    fixture.assert_agreement(
        "block frequencies agree with opt",
        compared_count - mismatches.len(),
        compared_count,
        1.0,
        &mismatches,
    );
}

fn is_reducible(cycles: &str) -> bool {
    cycles
        .split("entries(")
        .skip(1)
        .all(|entries| !entries.split(')').next().unwrap().contains(' '))
}

/// Returns whether `definition` has branches and all of them have weights. Without weights, each
/// tool uses different heuristics.
fn has_all_weights(definition: &str, weights: &HashSet<&str>) -> bool {
    let is_branch_terminator = |line: &&str| {
        ["  br i1 ", "  ]", "          to label ", "  indirectbr "]
            .iter()
            .any(|start| line.starts_with(start))
    };
    let branches: Vec<&str> = definition.lines().filter(is_branch_terminator).collect();
    !branches.is_empty()
        && branches.iter().all(|line| {
            line.split("!prof ")
                .nth(1)
                .is_some_and(|node| weights.contains(node.split(',').next().unwrap()))
        })
}
