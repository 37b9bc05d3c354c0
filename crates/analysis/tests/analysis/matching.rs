//! Tests of the assignment of profile records to instrumented bodies.

use std::sync::Arc;

use expect_test::{Expect, expect};
use hotlens_analysis::matching::ProfileMatching;
use hotlens_formats::llvm::instrprof::read_profile;

use crate::fixture::{Fixture, format_lines, load_unit, read_fixture};

/// Compares the match statistics, and the counters or error of each body, with `expected`.
#[track_caller]
fn check_matching(fixture: Fixture, expected: Expect) {
    let counts = fixture.build_snapshot().counts.unwrap();
    let program = &counts.program;
    let statistics = &counts.matching.statistics;
    let bodies = format_lines(counts.matching.bodies.iter_enumerated(), |(body, record)| {
        let definition = program.bodies[body].definition;
        format!(
            "{} {}: {:?}",
            program.get_origin(definition).source.display(),
            program.get_function(definition).symbol,
            record.as_ref().map(|record| &record.counters)
        )
    });
    expected.assert_eq(&format!(
        "matches_build: {}, matched: {} of {}, unknown: {:?}\nmismatched: {:?}\n{bodies}",
        statistics.matches_build(),
        statistics.matched,
        statistics.executed,
        statistics.unknown_example,
        statistics.mismatched
    ));
}

#[test]
fn matches_all_records_of_same_build() {
    check_matching(
        Fixture::load(22),
        expect![[r#"
        matches_build: true, matched: 3 of 3, unknown: None
        mismatched: []
        /project/sample.c negate: Ok([25])
        /project/sample.c twice: Ok([50])
        /project/sample.c main: Ok([100, 10, 1, 10])
    "#]],
    );
}

#[test]
fn tolerates_hash_mismatch_in_one_function() {
    let mut fixture = Fixture::load(22);
    fixture.change_record_hash("negate");
    check_matching(
        fixture,
        expect![[r#"
        matches_build: true, matched: 2 of 3, unknown: None
        mismatched: ["negate"]
        /project/sample.c negate: Err(Changed)
        /project/sample.c twice: Ok([50])
        /project/sample.c main: Ok([100, 10, 1, 10])
    "#]],
    );
}

#[test]
fn rejects_profile_if_only_functions_without_branches_match() {
    let mut fixture = Fixture::load(22);
    fixture.change_record_hash("main");
    check_matching(
        fixture,
        expect![[r#"
        matches_build: false, matched: 2 of 3, unknown: None
        mismatched: ["main"]
        /project/sample.c negate: Ok([25])
        /project/sample.c twice: Ok([50])
        /project/sample.c main: Err(Changed)
    "#]],
    );
}

#[test]
fn rejects_profile_of_another_program_with_equal_main() {
    let mut fixture = Fixture::load(22);
    fixture.rename_record("negate", "parse");
    fixture.rename_record("sample.c;twice", "other.c;print");
    check_matching(
        fixture,
        expect![[r#"
        matches_build: false, matched: 0 of 3, unknown: Some("other.c;print")
        mismatched: []
        /project/sample.c negate: Err(NotInProfile)
        /project/sample.c twice: Err(NotInProfile)
        /project/sample.c main: Err(NotInProfile)
    "#]],
    );
}

#[test]
fn accepts_match_of_only_main_if_no_other_function_executed() {
    for (has_other_records, expected) in [(true, false), (false, true)] {
        let mut fixture = Fixture::load(22);
        fixture.units[0].value.instrumented_functions.retain(|function| function.name == "main");
        fixture.remove_record("sample.c;twice");
        if has_other_records {
            fixture.rename_record("negate", "parse");
        } else {
            fixture.remove_record("negate");
        }
        let counts = fixture.build_snapshot().counts.unwrap();
        let statistics = &counts.matching.statistics;
        assert_eq!(statistics.matched, 1);
        assert_eq!(statistics.matches_build(), expected, "{statistics:?}");
    }
}

#[test]
fn rejects_profile_of_another_instrumentation_kind() {
    let profile = read_profile(&read_fixture("22/source.profraw")).unwrap();
    check_matching(
        Fixture { profile, ..Fixture::load(22) },
        expect![[r#"
        matches_build: false, matched: 0 of 4, unknown: None
        mismatched: ["main", "negate", "sample.c:small", "sample.c:twice"]
        /project/sample.c negate: Err(Changed)
        /project/sample.c twice: Err(Changed)
        /project/sample.c main: Err(Changed)
    "#]],
    );
}

#[test]
fn rejects_profile_of_another_compiler_version() {
    let mut fixture = Fixture::load(22);
    fixture.units[0].value.compiler_versions = Some(14..=14);
    let counts = fixture.build_snapshot().counts.unwrap();
    let statistics = &counts.matching.statistics;
    assert!(statistics.has_compiler_mismatch);
    assert_eq!(statistics.matched, 0);
    assert!(!statistics.matches_build());
}

#[test]
fn assigns_record_to_unit_whose_other_records_match() {
    let mut other = load_unit(22, "/project/other.c");
    for instrumented in &mut other.value.instrumented_functions {
        if instrumented.name != "main" {
            instrumented.key.name ^= 1;
        }
    }
    let mut fixture = Fixture::load(22);
    fixture.units.insert(0, other);
    check_matching(
        fixture,
        expect![[r#"
        matches_build: true, matched: 3 of 3, unknown: None
        mismatched: []
        /project/other.c negate: Err(NotInProfile)
        /project/other.c twice: Err(NotInProfile)
        /project/other.c main: Err(NotInProfile)
        /project/sample.c negate: Ok([25])
        /project/sample.c twice: Ok([50])
        /project/sample.c main: Ok([100, 10, 1, 10])
    "#]],
    );
}

#[test]
fn assigns_no_record_to_indistinguishable_functions() {
    let mut fixture = Fixture::load(22);
    fixture.units.push(load_unit(22, "/project/copy/sample.c"));
    check_matching(
        fixture,
        expect![[r#"
        matches_build: false, matched: 0 of 3, unknown: None
        mismatched: []
        /project/sample.c negate: Err(Ambiguous)
        /project/sample.c twice: Err(Ambiguous)
        /project/sample.c main: Err(Ambiguous)
        /project/copy/sample.c negate: Err(Ambiguous)
        /project/copy/sample.c twice: Err(Ambiguous)
        /project/copy/sample.c main: Err(Ambiguous)
    "#]],
    );
}

#[test]
fn matches_static_function_by_source_path() {
    let cases = [
        ("project/sample.c;twice", 3),
        ("../sample.c;twice", 3),
        ("/other/checkout/sample.c;twice", 3),
        ("library/sample.c;twice", 2),
        ("/project/other.c;twice", 2),
    ];
    for (record_name, expected_count) in cases {
        let mut fixture = Fixture::load(22);
        fixture.rename_record("sample.c;twice", record_name);
        let counts = fixture.build_snapshot().counts.unwrap();
        assert_eq!(counts.matching.statistics.matched, expected_count, "{record_name}");
    }
}

#[test]
fn reuses_matching_only_if_same_functions_executed() {
    let counts = Fixture::load(22).build_snapshot().counts.unwrap();
    let profile = &*counts.resolved.profile;
    let update_matching = |new_profile| {
        let previous = (&counts.matching, profile);
        ProfileMatching::update_records(previous, &counts.program, new_profile, None)
    };

    let doubled = profile.scale_counts(2);
    let updated = update_matching(&doubled).unwrap();
    assert_eq!(updated.bodies, ProfileMatching::new(&counts.program, &doubled, None).bodies);
    assert_ne!(updated.bodies, counts.matching.bodies);

    let mut with_unexecuted_function = profile.clone();
    Arc::make_mut(&mut with_unexecuted_function.records[0]).counters.fill(0);
    assert!(update_matching(&with_unexecuted_function).is_none());
}
