//! Maps the lines of a compiled file to the unchanged lines of a buffer.
//!
//! Edits determine the mapping exactly for the lines that they do not touch. Only the gaps between
//! those lines are diffed, so a line is never mapped to an identical line elsewhere.

use hotlens_project::fs::source_file::SourceFile;
use imara_diff::{Algorithm, Diff, InternedInput};

/// Consecutive lines that the compiled version and the buffer have in common. Line numbers are
/// 0-based.
#[derive(Debug, Clone, Copy)]
pub struct UnchangedRange {
    pub compiled: u32,
    pub current: u32,
    pub length: u32,
}

impl UnchangedRange {
    pub fn get_end(self) -> UnchangedRange {
        UnchangedRange {
            compiled: self.compiled + self.length,
            current: self.current + self.length,
            length: 0,
        }
    }
}

/// Returns the current number of the compiled `line`, or `None` if it has been edited or removed.
pub fn map_line(ranges: &[UnchangedRange], line: u32) -> Option<u32> {
    let range =
        ranges.get(ranges.partition_point(|range| range.compiled + range.length <= line))?;
    Some(range.current + line.checked_sub(range.compiled)?)
}

/// Returns the ranges that are unchanged from `old` to `new`.
pub(crate) fn diff_file_versions(old: &SourceFile, new: &SourceFile) -> Vec<UnchangedRange> {
    if old.digest == new.digest {
        return vec![UnchangedRange {
            compiled: 0,
            current: 0,
            length: old.line_fingerprints.len() as u32,
        }];
    }
    find_unchanged_ranges(&old.line_fingerprints, &new.line_fingerprints, [true; 2])
}

/// Diffs `old` and `new`, dropping each range that is shorter than both adjacent changes: a `return
/// 0;` within rewritten code is new code too. A range at the start or end of the file, according to
/// `at_file_boundary`, is always kept.
pub fn find_unchanged_ranges(
    old: &[u32],
    new: &[u32],
    at_file_boundary: [bool; 2],
) -> Vec<UnchangedRange> {
    let mut input = InternedInput::default();
    input.update_before(old.iter().copied());
    input.update_after(new.iter().copied());
    let boundary_change_size = |is_boundary| if is_boundary || old == new { 0 } else { u32::MAX };

    let mut ranges = Vec::new();
    let mut change_before = boundary_change_size(at_file_boundary[0]);
    let mut start = UnchangedRange { compiled: 0, current: 0, length: 0 };
    let mut push_range = |start: UnchangedRange, end: u32, min_length: u32| {
        let length = end - start.compiled;
        if length >= min_length {
            ranges.push(UnchangedRange { length, ..start });
        }
    };
    for hunk in Diff::compute(Algorithm::Histogram, &input).hunks() {
        let change = hunk.before.len().max(hunk.after.len()) as u32;
        push_range(start, hunk.before.start, change.min(change_before));
        start = UnchangedRange { compiled: hunk.before.end, current: hunk.after.end, length: 0 };
        change_before = change;
    }
    push_range(
        start,
        old.len() as u32,
        change_before.min(boundary_change_size(at_file_boundary[1])),
    );
    ranges
}
