//! The current text of a document, and the map from compiled line numbers to its lines.

use std::ops::{Range, RangeInclusive};
use std::path::Path;
use std::sync::Arc;

use hotlens_analysis::program::demangle::format_unqualified_name;
use hotlens_analysis::program::line_diff::{UnchangedRange, map_line};
use hotlens_project::fs::read_text;
use hotlens_project::fs::source_file::{
    BYTE_ORDER_MARK, SourceFile, compiler_splits_at_lone_cr, split_lines,
};
use parking_lot::Mutex;

use super::syntax::find_callee_start;
use super::unchanged_ranges::UnchangedRangeCache;

/// A position in a document. `line` is 0-based, and `column` is a byte offset in the line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub line: u32,
    pub column: usize,
}

#[derive(Debug)]
pub struct Text {
    content: String,
    line_starts: Vec<usize>,
    unchanged_ranges: Mutex<UnchangedRangeCache>,
}

impl Text {
    pub fn new(content: String) -> Text {
        let line_starts = split_lines(content.as_bytes(), true).map(|line| line.start).collect();
        Text { content, line_starts, unchanged_ranges: Mutex::default() }
    }

    pub fn read(path: &Path) -> std::io::Result<Text> {
        read_text(path).map(Text::new)
    }

    pub fn into_content(self) -> String {
        self.content
    }

    /// Returns the line terminator of the line above `line`, because the last line may have none.
    pub(crate) fn get_line_terminator(&self, line: u32) -> &'static str {
        if self.content[..self.get_line_start(line.max(1))].ends_with("\r\n") {
            "\r\n"
        } else {
            "\n"
        }
    }

    pub fn ends_with_lone_cr(&self, line: u32) -> bool {
        line < self.line_count() - 1
            && self.content[..self.get_line_start(line + 1)].ends_with('\r')
    }

    pub fn line_count(&self) -> u32 {
        self.line_starts.len() as u32
    }

    /// Returns `line` without its terminator, or an empty string if `line` is past the end.
    pub fn line(&self, line: u32) -> &str {
        self.content[self.get_line_start(line)..self.get_line_start(line.saturating_add(1))]
            .trim_end_matches(['\n', '\r'])
    }

    fn get_line_start(&self, line: u32) -> usize {
        self.line_starts.get(line as usize).copied().unwrap_or(self.content.len())
    }

    /// Returns the text with `start..end` replaced. Both points must be on character boundaries
    /// within their lines.
    pub fn apply_edit(&self, start: Point, end: Point, replacement: &str) -> Text {
        let last_line = self.line_count() - 1;
        let first = start.line.min(last_line);
        let last = end.max(start).line.min(last_line);
        let [from, to] =
            [start, end.max(start)].map(|point| self.get_line_start(point.line) + point.column);
        let mut text = self.replace_bytes(from..to, replacement);
        // Joining a CR and an LF removes a line outside the range, so the cache is discarded.
        let joins_terminators = |offset: usize| {
            text.content[..offset].ends_with('\r') && text.content[offset..].starts_with('\n')
        };
        if joins_terminators(from) || joins_terminators(from + replacement.len()) {
            return text;
        }

        // A line is unchanged if the edit starts at its end or ends before its first token.
        let new_last = last + text.line_count() - self.line_count();
        let keeps_first =
            start.column == self.line(first).len() && text.line(first) == self.line(first);
        let kept_first = u32::from(keeps_first);
        let common_line_count = last.min(new_last) - first + 1;
        let keeps_last = common_line_count > kept_first
            && end.column <= self.get_indent_width(last)
            && text.line(new_last) == self.line(last);
        let replaced = first + kept_first..last + 1 - u32::from(keeps_last);
        let added_line_count = replaced.len() as u32 + new_last - last;
        *text.unchanged_ranges.get_mut() =
            self.unchanged_ranges.lock().apply_edit(replaced, added_line_count);
        text
    }

    /// Returns the text with `range` replaced. Only `replacement` and its two adjacent bytes are
    /// scanned for line terminators, because a line start depends only on the bytes around it.
    fn replace_bytes(&self, range: Range<usize>, replacement: &str) -> Text {
        let content =
            [&self.content[..range.start], replacement, &self.content[range.end..]].concat();
        let new_end = range.start + replacement.len();
        let window = range.start.saturating_sub(1)..content.len().min(new_end + 1);
        let scanned_starts = split_lines(&content.as_bytes()[window.clone()], true)
            .skip(1)
            .map(|line| window.start + line.start)
            .filter(|&start| start <= new_end);
        let prefix_length = self.line_starts.partition_point(|&start| start <= window.start);
        let suffix_index = self.line_starts.partition_point(|&start| start <= range.end);
        let shifted_starts =
            self.line_starts[suffix_index..].iter().map(|start| start - range.end + new_end);

        let mut line_starts = Vec::with_capacity(self.line_starts.len() + 1);
        line_starts.extend_from_slice(&self.line_starts[..prefix_length]);
        line_starts.extend(scanned_starts);
        line_starts.extend(shifted_starts);
        Text { content, line_starts, unchanged_ranges: Mutex::default() }
    }

    /// Returns the column of the first non-whitespace character of `line`.
    pub(crate) fn get_indent_width(&self, line: u32) -> usize {
        self.line(line).len() - self.line(line).trim_start().len()
    }

    pub(crate) fn map_lines_to<'a>(&'a self, source: &'a SourceFile) -> LineMap<'a> {
        let unchanged_ranges =
            self.unchanged_ranges
                .lock()
                .get_or_compute(source, self.line_count(), |line| self.line(line));
        LineMap { text: self, source, unchanged_ranges }
    }
}

/// Maps between the compiler's 1-based lines and the 0-based lines of `text`.
pub(crate) struct LineMap<'a> {
    pub text: &'a Text,
    source: &'a SourceFile,
    unchanged_ranges: Arc<[UnchangedRange]>,
}

impl LineMap<'_> {
    /// Returns the line of the text for the `compiled` line, or `None` if it was edited or removed.
    pub fn to_current_line(&self, compiled: u32) -> Option<u32> {
        map_line(&self.unchanged_ranges, compiled.checked_sub(1)?)
    }

    /// Like `to_current_line`, but returns the former position of a line that was edited or
    /// removed.
    pub fn to_nearest_line(&self, compiled: u32) -> u32 {
        let line = compiled.saturating_sub(1);
        let next = self.unchanged_ranges.partition_point(|range| range.compiled <= line);
        let previous_range = self.unchanged_ranges[..next].last();
        let next_range_start = self
            .unchanged_ranges
            .get(next)
            .map_or(self.text.line_count() - 1, |range| range.current);
        previous_range
            .map_or(line, |range| range.current + line - range.compiled)
            .min(next_range_start)
    }

    /// Returns the range of compiled lines that are now within `lines`.
    pub fn to_compiled_lines(&self, lines: RangeInclusive<u32>) -> Option<RangeInclusive<u32>> {
        let (start, end) = lines.into_inner();
        let mut overlapping = self
            .unchanged_ranges
            .iter()
            .filter(|range| range.current <= end && range.current + range.length > start);
        let first = overlapping.next()?;
        let last = overlapping.next_back().unwrap_or(first);
        let after_last = last.compiled + last.length.min((end - last.current).saturating_add(1));
        Some(first.compiled + start.saturating_sub(first.current) + 1..=after_last)
    }

    /// Converts a compiler location to a point. `column` counts the bytes of the file on disk,
    /// which an editor may have transcoded.
    pub fn to_point(&self, compiled_line: u32, column: u32) -> Option<Point> {
        let mut line = self.to_current_line(compiled_line)?;
        let mut text = self.text.line(line);
        let mut column = column.saturating_sub(1) as usize;
        if compiled_line == 1
            && self.source.has_byte_order_mark
            && !text.starts_with(BYTE_ORDER_MARK)
        {
            column = column.saturating_sub(BYTE_ORDER_MARK.len());
        }
        while column > text.len()
            && self.text.ends_with_lone_cr(line)
            && !compiler_splits_at_lone_cr(&self.source.path)
        {
            column -= text.len() + 1;
            line += 1;
            text = self.text.line(line);
        }
        if !self.source.is_utf8 {
            column = text.char_indices().nth(column).map_or(text.len(), |(offset, _)| offset);
        }
        Some(Point { line, column: text.floor_char_boundary(column) })
    }

    /// Returns the start of the callee expression of the call at a compiler location.
    pub fn find_callee_point(
        &self,
        compiled_line: u32,
        column: u32,
        callee: Option<&str>,
    ) -> Option<Point> {
        let point = self.to_point(compiled_line, column)?;
        let name = || callee.map(format_unqualified_name);
        Some(Point {
            column: find_callee_start(self.text.line(point.line), point.column, name),
            ..point
        })
    }

    pub fn get_line_end(&self, line: u32) -> Point {
        Point { line, column: self.text.line(line).len() }
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    fn create_source_file(content: &[u8]) -> SourceFile {
        SourceFile::new("a.c".into(), content)
    }

    #[test]
    fn incremental_line_starts_equal_those_of_a_full_scan() {
        let pieces = ["", "a", "\r", "\n", "\r\n", "\n\r", "\r\r", "é\n", BYTE_ORDER_MARK];
        for content in pieces.iter().flat_map(|left| pieces.map(|right| format!("{left}{right}"))) {
            let text = Text::new(content.clone());
            let offsets = (0..=content.len()).filter(|&offset| content.is_char_boundary(offset));
            for start in offsets.clone() {
                for end in offsets.clone().filter(|&end| end >= start) {
                    for replacement in pieces {
                        let edited = text.replace_bytes(start..end, replacement);
                        assert_eq!(
                            edited.line_starts,
                            Text::new(edited.content).line_starts,
                            "{start}..{end} of {content:?} replaced with {replacement:?}"
                        );
                    }
                }
            }
        }
    }

    #[test]
    fn maps_moved_lines_and_drops_edited_lines() {
        let source = create_source_file(b"a\nb\nc\nd\n");
        let text = Text::new("new\na\nB\nc\nd\n".into());
        let line_map = text.map_lines_to(&source);
        assert_eq!(
            [1, 2, 3, 4].map(|line| line_map.to_current_line(line)),
            [Some(1), None, Some(3), Some(4)]
        );
        assert_eq!(line_map.to_compiled_lines(0..=3), Some(1..=3));
        assert_eq!(line_map.to_compiled_lines(4..=u32::MAX), Some(4..=5));
        assert_eq!(line_map.to_compiled_lines(2..=2), None);
    }

    #[test]
    fn maps_lines_after_lone_cr_as_each_compiler_counts_them() {
        let content = "a();\rb();\r\nc();\nd();\n";
        let text = Text::new(content.into());
        let c_source = create_source_file(content.as_bytes());
        assert_eq!(text.map_lines_to(&c_source).to_point(2, 2), Some(Point { line: 1, column: 1 }));
        assert_eq!(text.map_lines_to(&c_source).to_current_line(3), Some(2));
        // A `Text` caches line maps by digest, so the other language needs a new `Text`.
        let text = Text::new(content.into());
        let rust_source = SourceFile::new("a.rs".into(), content.as_bytes());
        assert_eq!(
            text.map_lines_to(&rust_source).to_point(1, 7),
            Some(Point { line: 1, column: 1 })
        );
        assert_eq!(text.map_lines_to(&rust_source).to_current_line(2), Some(2));
    }

    #[test]
    fn maps_lines_after_edit_that_joins_cr_and_lf() {
        let content = "a\rb\nc\nd\n";
        let source = create_source_file(content.as_bytes());
        let text = Text::new(content.into());
        text.map_lines_to(&source);
        let text = text.apply_edit(Point { line: 1, column: 0 }, Point { line: 1, column: 1 }, "");
        let line_map = text.map_lines_to(&source);
        assert_eq!([1, 2, 3].map(|line| line_map.to_current_line(line)), [Some(0), None, Some(1)]);
    }

    #[test]
    fn maps_columns_of_transcoded_file() {
        let text = Text::new("/*é*/f();\n".into());
        let call = Some(Point { line: 0, column: 6 });
        assert_eq!(
            text.map_lines_to(&create_source_file(b"/*\xe9*/f();\r\n")).to_point(1, 6),
            call
        );
        assert_eq!(
            text.map_lines_to(&create_source_file("\u{feff}/*é*/f();\n".as_bytes()))
                .to_point(1, 10),
            call
        );
    }

    type Edit<'e> = ((u32, usize), (u32, usize), &'e str);

    /// Returns the 1-based line number of each compiled line after `edits`, or 0 if it is not
    /// mapped.
    fn map_lines_after_edits(content: &str, edits: &[Edit]) -> Vec<u32> {
        let source = SourceFile::new("a.c".into(), content.as_bytes());
        let mut text = Text::new(content.into());
        for &(start, end, replacement) in edits {
            text.map_lines_to(&source);
            let [start, end] = [start, end].map(|(line, column)| Point { line, column });
            text = text.apply_edit(start, end, replacement);
        }
        let line_map = text.map_lines_to(&source);
        let lines = 1..=content.lines().count() as u32;
        lines.map(|line| line_map.to_current_line(line).map_or(0, |line| line + 1)).collect()
    }

    #[test]
    fn distinguishes_identical_lines_by_edit_position() {
        let content = "x++;\nif (b)\nx++;\nend\n";
        assert_eq!(map_lines_after_edits(content, &[((0, 0), (2, 0), "")]), [0, 0, 1, 2]);
        assert_eq!(map_lines_after_edits(content, &[((0, 4), (2, 4), "")]), [1, 0, 0, 2]);
        assert_eq!(map_lines_after_edits(content, &[((2, 0), (2, 0), "x++;\n")]), [1, 2, 4, 5]);
        assert_eq!(map_lines_after_edits(content, &[((2, 4), (2, 4), "\nx++;")]), [1, 2, 3, 5]);
    }

    #[test]
    fn treats_common_line_in_pasted_code_as_new() {
        let content = "top\nf() {\na;\nb;\nreturn 0;\n}\nend\n";
        let pasted = ((1, 0), (6, 0), "g() {\nc;\nd;\nreturn 0;\n}\n");
        assert_eq!(map_lines_after_edits(content, &[pasted]), [1, 0, 0, 0, 0, 0, 7]);
    }

    #[test]
    fn restores_line_mapping_after_undo() {
        let content = "a\nb\nc\nd\n";
        let typed = ((3, 0), (3, 0), "😀");
        assert_eq!(map_lines_after_edits(content, &[typed]), [1, 2, 3, 0]);
        assert_eq!(map_lines_after_edits(content, &[typed, ((3, 0), (3, 4), "")]), [1, 2, 3, 4]);
        let [deleted, restored] = [((0, 1), (2, 1), ""), ((0, 1), (0, 1), "\nb\nc")];
        assert_eq!(map_lines_after_edits(content, &[typed, deleted, restored]), [1, 2, 3, 0]);
    }
}
