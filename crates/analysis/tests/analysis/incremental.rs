//! Tests that results survive the changes that do not affect them, and no others.

use std::path::Path;
use std::sync::Arc;

use hotlens_analysis::Snapshot;
use hotlens_analysis::query::file::{FileReport, build_file_report};
use hotlens_engine::counts::attribution::Measurement;
use hotlens_engine::model::instrumentation_profile::Profile;
use hotlens_engine::model::unit::Unit;
use hotlens_formats::llvm::instrprof::hash_name;
use hotlens_project::index::compiled::Compiled;

use crate::fixture::{Fixture, SAMPLE_PATH, load_unit, update_snapshot};

/// Returns a unit whose functions have no record in the profile. Its partition is the first.
fn compile_other_unit() -> Arc<Compiled<Unit>> {
    let mut unit = load_unit(22, "/project/other.c");
    for function in &mut unit.value.functions {
        function.symbol.insert_str(0, "other_");
    }
    for instrumented in &mut unit.value.instrumented_functions {
        instrumented.name.insert_str(0, "other_");
        instrumented.key.name = hash_name(instrumented.name.as_bytes());
    }
    Arc::new(unit)
}

fn build_report(snapshot: &Snapshot) -> FileReport {
    build_file_report(snapshot, Path::new(SAMPLE_PATH)).unwrap()
}

/// Returns the memoized counts of the first copy of `symbol`.
fn get_copy_counts<'s>(snapshot: &'s Snapshot, symbol: &str) -> &'s Measurement {
    let definition = snapshot.program.find_definitions(symbol)[0];
    snapshot.counts.as_ref().unwrap().iter_copy_counts(definition).next().unwrap().1
}

fn is_sample_planned(snapshot: &Snapshot) -> bool {
    snapshot.get_inline_plans().unwrap().is_planned(snapshot.program.partitions.len() - 1)
}

fn increment_counter(profile: &Profile, name: &str) -> Profile {
    let mut profile = profile.clone();
    let name_hash = hash_name(name.as_bytes());
    let (_, record) = profile.records.iter_mut().find(|(key, _)| key.name == name_hash).unwrap();
    Arc::make_mut(record).counters[0] += 1;
    profile
}

#[test]
fn keeps_counts_and_plans_when_another_unit_changes() {
    let profile = Fixture::load(22).profile;
    let sample = Arc::new(load_unit(22, SAMPLE_PATH));
    let first =
        update_snapshot(&Snapshot::default(), std::slice::from_ref(&sample), profile.clone());
    assert!(!is_sample_planned(&first));
    let expected = build_report(&first).calls;

    // The first iteration adds a unit, which shifts every dense ID. The second recompiles it.
    let mut snapshot = first.clone();
    for _ in 0..2 {
        snapshot =
            update_snapshot(&snapshot, &[compile_other_unit(), sample.clone()], profile.clone());
        assert_ne!(
            snapshot.program.find_definitions("main"),
            first.program.find_definitions("main")
        );
        assert!(is_sample_planned(&snapshot));
        assert!(std::ptr::eq(get_copy_counts(&snapshot, "main"), get_copy_counts(&first, "main")));
        assert_eq!(build_report(&snapshot).calls, expected);
    }

    let recompiled = update_snapshot(&snapshot, &[Arc::new(load_unit(22, SAMPLE_PATH))], profile);
    assert!(!is_sample_planned(&recompiled));
    assert!(!std::ptr::eq(get_copy_counts(&recompiled, "main"), get_copy_counts(&first, "main")));
}

#[test]
fn solves_only_functions_whose_counters_changed() {
    let profile = Fixture::load(22).profile;
    let units = [Arc::new(load_unit(22, SAMPLE_PATH))];
    let first = update_snapshot(&Snapshot::default(), &units, profile.clone());
    let first_report = build_report(&first);

    let changed_profile = increment_counter(&profile, "negate");
    let second = update_snapshot(&first, &units, changed_profile.clone());
    assert!(!is_sample_planned(&second));
    assert!(std::ptr::eq(get_copy_counts(&second, "main"), get_copy_counts(&first, "main")));
    assert_eq!(get_copy_counts(&second, "negate").flow.entry.low, 26);
    let from_scratch = update_snapshot(&Snapshot::default(), &units, changed_profile);
    assert_eq!(build_report(&second), build_report(&from_scratch));
    assert_eq!(build_report(&first), first_report);
}
