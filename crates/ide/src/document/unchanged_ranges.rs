//! Tracks which lines of a buffer are unchanged since compilation, across edits.

use std::ops::Range;
use std::sync::Arc;

use hotlens_analysis::program::line_diff::{UnchangedRange, find_unchanged_ranges};
use hotlens_project::fs::source_file::SourceFile;

/// After a save, diagnostics refer to the old version for a while, and hints to the new one.
const MAX_CACHED_VERSIONS: usize = 2;

/// The unchanged ranges of a buffer for each compiled version, most recently used first.
#[derive(Debug, Default)]
pub(super) struct UnchangedRangeCache(Vec<CacheEntry>);

#[derive(Debug)]
struct CacheEntry {
    digest: u128,
    ranges: Arc<[UnchangedRange]>,
    /// `false` if edits have left gaps in `ranges` that are not diffed yet.
    is_complete: bool,
}

impl UnchangedRangeCache {
    /// Returns the ranges that `source` shares with a buffer of `line_count` lines.
    pub fn get_or_compute<'t>(
        &mut self,
        source: &SourceFile,
        line_count: u32,
        get_line: impl Fn(u32) -> &'t str,
    ) -> Arc<[UnchangedRange]> {
        let index = self.0.iter().position(|entry| entry.digest == source.digest);
        let ranges = match index.map(|index| self.0.remove(index)) {
            Some(entry) if entry.is_complete => entry.ranges,
            entry => {
                let known = entry.map(|entry| entry.ranges).unwrap_or_default();
                complete_ranges(&known, source, line_count, get_line).into()
            }
        };
        let entry = CacheEntry { digest: source.digest, ranges: ranges.clone(), is_complete: true };
        self.0.insert(0, entry);
        self.0.truncate(MAX_CACHED_VERSIONS);
        ranges
    }

    /// Returns the cache after an edit that replaces the lines `replaced` with `added` lines.
    pub fn apply_edit(&self, replaced: Range<u32>, added: u32) -> UnchangedRangeCache {
        let entries = self.0.iter().map(|entry| CacheEntry {
            digest: entry.digest,
            ranges: adjust_ranges_for_edit(&entry.ranges, replaced.clone(), added).into(),
            is_complete: false,
        });
        UnchangedRangeCache(entries.collect())
    }
}

fn adjust_ranges_for_edit(
    ranges: &[UnchangedRange],
    replaced: Range<u32>,
    added: u32,
) -> Vec<UnchangedRange> {
    let before = ranges.iter().map(|range| UnchangedRange {
        length: range.length.min(replaced.start.saturating_sub(range.current)),
        ..*range
    });
    let after = ranges.iter().filter(|range| range.get_end().current > replaced.end).map(|range| {
        let removed_count = replaced.end.saturating_sub(range.current);
        UnchangedRange {
            compiled: range.compiled + removed_count,
            current: range.current + removed_count - replaced.end + replaced.start + added,
            length: range.length - removed_count,
        }
    });
    before.filter(|range| range.length > 0).chain(after).collect()
}

/// Returns the `known` ranges plus those found by diffing the gaps between them.
fn complete_ranges<'t>(
    known: &[UnchangedRange],
    source: &SourceFile,
    line_count: u32,
    get_line: impl Fn(u32) -> &'t str,
) -> Vec<UnchangedRange> {
    let fingerprint = |line| source.compute_fingerprint(get_line(line).as_bytes());
    let compiled = source.line_fingerprints.len() as u32;
    let current = line_count;
    if compiled == current
        && (0..current).map(fingerprint).eq(source.line_fingerprints.iter().copied())
    {
        return vec![UnchangedRange { compiled: 0, current: 0, length: current }];
    }
    let mut ranges = Vec::new();
    let mut start = UnchangedRange { compiled: 0, current: 0, length: 0 };
    for &next in known.iter().chain([&UnchangedRange { compiled, current, length: 0 }]) {
        let old = &source.line_fingerprints[start.compiled as usize..next.compiled as usize];
        let new: Vec<u32> = (start.current..next.current).map(fingerprint).collect();
        let at_file_boundary = [start.compiled + start.current == 0, next.length == 0];
        ranges.extend(find_unchanged_ranges(old, &new, at_file_boundary).into_iter().map(
            |range| UnchangedRange {
                compiled: start.compiled + range.compiled,
                current: start.current + range.current,
                ..range
            },
        ));
        ranges.push(next);
        start = next.get_end();
    }
    ranges.retain(|range| range.length > 0);
    ranges.dedup_by(|later, range| {
        let is_adjacent =
            (range.get_end().compiled, range.get_end().current) == (later.compiled, later.current);
        range.length += if is_adjacent { later.length } else { 0 };
        is_adjacent
    });
    ranges
}
