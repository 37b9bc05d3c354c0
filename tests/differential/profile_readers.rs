//! The raw, indexed and text profile readers match `llvm-profdata show`.

use std::collections::{BTreeMap, BTreeSet};

use hotlens_engine::model::instrumentation_profile::Profile;
use hotlens_engine::model::profile_summary::ProfileSummary;
use hotlens_formats::llvm::instrprof::read_profile;
use hotlens_tests::{decode_utf8, run_command};
use regex::Regex;

use crate::Fixture;

/// By name and hash: the counters, and the sorted site, target and count of each indirect call.
type ProfileRecords = BTreeMap<(String, u64), (Vec<u64>, Vec<(usize, String, u64)>)>;

pub fn check_profile_readers(fixture: &Fixture) -> Profile {
    let run_profdata = |arguments: &str| {
        decode_utf8(
            &run_command(
                &mut fixture
                    .project
                    .create_tool_command(&format!("llvm-profdata-{} {arguments}", fixture.version)),
            )
            .stdout,
        )
    };
    run_profdata("merge --text default.profraw -o merged.proftext");
    let show_output = run_profdata(
        "show --all-functions --counts --ic-targets --detailed-summary merged.profdata",
    );
    let expected = parse_profdata_output(&show_output);

    let read = |file: &str| {
        read_profile(&std::fs::read(fixture.project.get_path("build").join(file)).unwrap()).unwrap()
    };
    for file in ["default.profraw", "merged.profdata", "merged.proftext"] {
        let actual = list_records(&read(file));
        let mismatches: Vec<_> = expected
            .iter()
            .filter(|&(key, record)| actual.get(key) != Some(record))
            .map(|entry| format!("{entry:?}"))
            .collect();
        fixture.assert_agreement(
            &format!("records of {file} equal llvm-profdata's"),
            expected.len() - mismatches.len(),
            actual.len(),
            1.0,
            &mismatches,
        );
    }

    let profile = read("default.profraw");
    let hot_threshold_pattern =
        Regex::new(r"count >= (\d+) account for 99 ?(percentage|%)").unwrap();
    let summary = ProfileSummary::new(
        profile.records.values().flat_map(|record| record.counters.iter().copied()),
    );
    assert_eq!(
        summary.hot_threshold.to_string(),
        hot_threshold_pattern.captures(&show_output).unwrap()[1]
    );
    profile
}

/// Compares a weighted merge with `llvm-profdata`'s, including the profile summary that determines
/// the hot threshold.
pub fn check_weighted_merge(fixture: &Fixture) {
    let project = &fixture.project;
    fixture.program.record_profile(project, "../home/second.profraw", 2);
    let run_profdata = |arguments: &str| {
        decode_utf8(
            &run_command(
                &mut project
                    .create_tool_command(&format!("llvm-profdata-{} {arguments}", fixture.version)),
            )
            .stdout,
        )
    };
    run_profdata(
        "merge --weighted-input=3,default.profraw --weighted-input=7,../../home/second.profraw -o \
         ../../home/expected.profdata",
    );
    project.run_hotlens_ok(&[
        "merge",
        "3,build/default.profraw",
        "7,../home/second.profraw",
        "-o",
        "../home/actual.profdata",
    ]);
    let [actual, expected] = ["actual.profdata", "expected.profdata"].map(|file| {
        let records = run_profdata(&format!("merge --text ../../home/{file} -o -"));
        // The order of values with equal counts is unspecified.
        let sorted = records.split("\n\n").map(|record| {
            let (values, rest): (BTreeSet<&str>, BTreeSet<&str>) =
                record.lines().partition(|line| line.contains(':'));
            format!("{:?} {values:?} {rest:?}", record.split("# Num Value Kinds").next())
        });
        sorted
            .chain([run_profdata(&format!("show --detailed-summary ../../home/{file}"))])
            .collect::<BTreeSet<_>>()
    });
    let mismatches: Vec<_> = expected.symmetric_difference(&actual).cloned().collect();
    fixture.assert_agreement(
        "records of a weighted merge equal llvm-profdata's",
        expected.intersection(&actual).count(),
        actual.len().max(expected.len()),
        1.0,
        &mismatches,
    );
}

fn list_records(profile: &Profile) -> ProfileRecords {
    let get_name =
        |hash: &u64| profile.names.get(hash).map_or(String::new(), |name| name.to_string());
    let entries = profile.records.iter().map(|(key, record)| {
        let sites = record.targets.iter().enumerate();
        let mut targets: Vec<_> = sites
            .flat_map(|(site, targets)| {
                targets.iter().map(move |(target, count)| (site, get_name(target), *count))
            })
            .collect();
        targets.sort();
        ((get_name(&key.name), key.cfg_hash), (record.counters.clone(), targets))
    });
    entries.collect()
}

fn parse_profdata_output(show_output: &str) -> ProfileRecords {
    let record = Regex::new(concat!(
        r"(?m)^  (\S+):\n    Hash: 0x(\w+)\n(?:.*\n)*?",
        r"    Block counts: \[(.*)\]\n((?:(?:    |\t).*\n)*)",
    ))
    .unwrap();
    let target = Regex::new(r"\[ *(\d+), *(\S*), *(\d+) \]").unwrap();
    let entries = record.captures_iter(show_output).map(|captures| {
        let counters = captures[3].split(", ").map(|count| count.parse().unwrap()).collect();
        let mut targets: Vec<_> = target
            .captures_iter(&captures[4])
            .map(|row| (row[1].parse().unwrap(), row[2].to_owned(), row[3].parse().unwrap()))
            .collect();
        targets.sort();
        (
            (captures[1].to_owned(), u64::from_str_radix(&captures[2], 16).unwrap()),
            (counters, targets),
        )
    });
    entries.collect()
}
