//! Tests of the counts of functions, lines, branches and calls.
//!
//! The loop of `sample.c` has 100 iterations. It calls `twice` in half of them, `negate` and `abs`
//! in a quarter each, and `memcpy` in every tenth.

use expect_test::{Expect, expect};
use hotlens_analysis::query::file::FileReport;
use hotlens_analysis::query::metrics::{ExecutionMetrics, MetricQuality};

use crate::fixture::{CLANG_VERSIONS, Fixture, format_lines};

fn format_count(metrics: &ExecutionMetrics) -> String {
    let quality = metrics.get_quality();
    match metrics.count {
        Ok(count) if count.low == count.high => format!("{} {quality:?}", count.low),
        Ok(count) if count.is_bounded() => format!("{}..={} {quality:?}", count.low, count.high),
        Ok(count) => format!("{}.. {quality:?}", count.low),
        Err(reason) => format!("{reason:?}"),
    }
}

fn format_function_counts(report: &FileReport) -> String {
    format_lines(&report.functions, |function| {
        format!("{}: {}", function.name, format_count(&function.metrics))
    })
}

/// Compares the output of `format_report` with `expected` for each clang version.
#[track_caller]
fn check_report(format_report: impl Fn(&FileReport) -> String, expected: Expect) {
    let [oldest, newest] =
        CLANG_VERSIONS.map(|version| format_report(&Fixture::load(version).build_report()));
    assert_eq!(oldest, newest, "clang versions {CLANG_VERSIONS:?} give different counts");
    expected.assert_eq(&newest);
}

#[test]
fn counts_function_entries_including_inlined_copies() {
    check_report(
        format_function_counts,
        expect![[r#"
        twice: 50 Exact
        negate: 25 Exact
        small: 100 Exact
        main: 1 Exact
    "#]],
    );
}

#[test]
fn counts_lines() {
    let format_report = |report: &FileReport| {
        format_lines(&report.lines, |line| {
            format!("{}: {}", line.line, format_count(&line.metrics))
        })
    };
    check_report(
        format_report,
        expect![[r#"
        4: 50 Exact
        5: 25 Exact
        6: 100 Exact
        11: 1 Exact
        12: 1 Exact
        13: 101 Exact
        14: 100 Exact
        15: 100 Exact
        16: 10 Exact
        18: 1 Exact
    "#]],
    );
}

#[test]
fn counts_branches() {
    let format_report = |report: &FileReport| {
        format_lines(&report.branches, |branch| {
            let taken = format_count(&branch.arms[0].metrics);
            format!(
                "{} {:?}: {taken} of {}",
                branch.line,
                branch.kind,
                format_count(&branch.metrics)
            )
        })
    };
    check_report(
        format_report,
        expect![[r#"
        13 Loop: 100 Exact of 101 Exact
        15 If: 10 Exact of 100 Exact
    "#]],
    );
}

#[test]
fn splits_indirect_call_count_by_target() {
    let format_report = |report: &FileReport| {
        format_lines(&report.calls, |call| {
            let kind = if call.is_indirect { "indirect" } else { "direct" };
            let callee = call.callee.as_deref().unwrap_or("(unknown)");
            format!("{} {kind} {callee}: {}", call.line, format_count(&call.metrics))
        })
    };
    check_report(
        format_report,
        expect![[r#"
        14 indirect (unknown): 25 Exact
        14 indirect negate: 25 Exact
        14 indirect twice: 50 Exact
        14 direct small: 100 Exact
    "#]],
    );
}

#[test]
fn infers_entry_count_of_changed_function_from_value_profile() {
    let mut fixture = Fixture::load(22);
    fixture.change_record_hash("negate");
    expect![[r#"
        twice: 50 Exact
        negate: 25 Inferred
        small: 100 Exact
        main: 1 Exact
    "#]]
    .assert_eq(&format_function_counts(&fixture.build_report()));
}

#[test]
fn reports_no_count_for_function_without_record() {
    let mut fixture = Fixture::load(22);
    fixture.remove_record("negate");
    let report = fixture.build_report();
    expect![[r#"
        twice: 50 Exact
        negate: NotInProfile
        small: 100 Exact
        main: 1 Exact
    "#]]
    .assert_eq(&format_function_counts(&report));
    let negate = report.functions.iter().find(|function| function.name == "negate").unwrap();
    assert_eq!(negate.metrics.get_quality(), MetricQuality::Estimated);
}
