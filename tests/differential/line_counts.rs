//! Counts measured on optimized code match gcov's counts for an unoptimized build.

use hotlens_tests::corpus::Program;
use hotlens_tests::project::Report;
use hotlens_tests::reference_counts::{Agreement, collect_gcov_counts, compare_counts};

use crate::{Family, Fixture, assert_agreement};

pub fn check_line_counts(fixture: &Fixture, report: &Report) {
    let (min_function_fractions, min_line_fractions) = match (fixture.program, fixture.family) {
        (Program::Lua, _) => ([0.995, 0.995], [0.968, 0.993]),
        (Program::Luau, Family::Clang) => ([0.98, 0.994], [0.96, 0.985]),
        (Program::Luau, Family::Gcc) => ([0.98, 0.99], [0.93, 0.985]),
        (program, _) => panic!("{program:?} has no gate for line counts"),
    };
    let [lines, functions] = collect_gcov_counts(fixture.program);
    // The functions include those that were inlined before instrumentation.
    let function_agreements = compare_counts(report, ("functions", "symbol"), &functions, false);
    assert_agreements(&fixture.name, "functions", function_agreements, min_function_fractions);
    // In C++, gcov counts some lines again after each call on them, so not every mismatch is an
    // error in Hotlens.
    assert_agreements(
        &fixture.name,
        "lines",
        compare_counts(report, ("lines", "line"), &lines, true),
        min_line_fractions,
    );
}

/// `min_fraction` has the minimum fraction of all counts within 5% of the reference, and of exact
/// counts equal to it.
pub fn assert_agreements(
    fixture_name: &str,
    list: &str,
    agreements: [Agreement; 2],
    min_fraction: [f64; 2],
) {
    let claims =
        ["are within 5% of the unoptimized build", "marked exact equal the unoptimized build"];
    for ((Agreement { total_count, mismatches }, min_fraction), claim) in
        agreements.into_iter().zip(min_fraction).zip(claims)
    {
        assert_agreement(
            fixture_name,
            &format!("executed {list} {claim}"),
            total_count - mismatches.len(),
            total_count,
            min_fraction,
            &mismatches,
        );
    }
}
