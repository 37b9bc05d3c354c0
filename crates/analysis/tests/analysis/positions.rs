//! Tests of the source positions in reports, and of their mapping to an edited file.

use std::path::Path;

use expect_test::expect;
use hotlens_analysis::program::line_diff::{find_unchanged_ranges, map_line};
use hotlens_analysis::query::call_graph::list_callers;
use hotlens_analysis::query::file::FileView;
use hotlens_analysis::query::functions::find_functions_by_name;

use crate::fixture::{Fixture, SAMPLE_PATH, format_lines, read_text_fixture};

/// Formats a 1-based position with the text of `sample.c` from there to the end of the line.
fn format_position(line: u32, column: u32) -> String {
    let source = read_text_fixture("sample.c");
    let text = source.lines().nth(line as usize - 1).unwrap();
    format!("{line}:{column} {}", &text[column as usize - 1..])
}

#[test]
fn locates_branches_and_calls() {
    let report = Fixture::load(22).build_report();
    let branches =
        format_lines(&report.branches, |branch| format_position(branch.line, branch.column));
    expect![[r#"
        13:3 for (int i = 0; i < 100; i++) {
        15:21 && sum != 7)
    "#]]
    .assert_eq(&branches);

    let mut calls: Vec<_> = report.calls.iter().map(|call| (call.line, call.column)).collect();
    calls.dedup();
    expect![[r#"
        14:12 operations[i % 4](small(i));
        14:30 small(i));
    "#]]
    .assert_eq(&format_lines(calls, |(line, column)| format_position(line, column)));
}

#[test]
fn restricts_reports_to_requested_lines() {
    let snapshot = Fixture::load(22).build_snapshot();
    let view = FileView::new(&snapshot, Path::new(SAMPLE_PATH)).unwrap();
    let lines: Vec<u32> = view.build_line_reports(&(6..=12)).iter().map(|line| line.line).collect();
    assert_eq!(lines, [6, 11, 12]);
    assert_eq!(view.build_call_reports(&(6..=12)), []);
}

#[test]
fn locates_direct_and_indirect_callers() {
    let snapshot = Fixture::load(22).build_snapshot();
    let actual = format_lines(["small", "twice"], |name| {
        let [function] = &find_functions_by_name(&snapshot, name)[..] else {
            panic!("expected one function named {name}")
        };
        let [caller] = &list_callers(&snapshot, function)[..] else {
            panic!("expected one caller of {name}")
        };
        let site = &caller.sites[0].location;
        let line = function.location.line;
        format!("{name} at {line}: from {} at {} {:?}", caller.name, site.line, site.target)
    });
    expect![[r#"
        small at 6: from main at 14 Call { column: 30, callee: Some("small") }
        twice at 4: from main at 14 Call { column: 12, callee: None }
    "#]]
    .assert_eq(&actual);
}

/// Returns the index in `new` of each line of `old`. Both are lists of line fingerprints.
fn map_all_lines(old: &[u32], new: &[u32]) -> Vec<Option<u32>> {
    let ranges = find_unchanged_ranges(old, new, [true; 2]);
    (0..old.len() as u32).map(|line| map_line(&ranges, line)).collect()
}

#[test]
fn maps_unchanged_lines_across_insertion_and_edit() {
    assert_eq!(map_all_lines(&[1, 2, 3, 4], &[9, 1, 2, 8, 4]), [Some(1), Some(2), None, Some(4)]);
}

#[test]
fn does_not_map_single_equal_line_in_rewritten_code() {
    assert_eq!(
        map_all_lines(&[1, 2, 3, 4, 5, 6, 7], &[1, 12, 13, 4, 15, 16, 7]),
        [Some(0), None, None, None, None, None, Some(6)]
    );
}
