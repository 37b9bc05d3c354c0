//! Converts between byte columns and the client's position encoding.

use hotlens_ide::document::text::{Point, Text};
use tower_lsp_server::gen_lsp_types::{Position, PositionEncodingKind, Range};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum PositionEncoding {
    Utf8,
    #[default]
    Utf16,
}

impl PositionEncoding {
    pub fn negotiate(offered: &[PositionEncodingKind]) -> PositionEncoding {
        if offered.contains(&PositionEncodingKind::UTF8) {
            PositionEncoding::Utf8
        } else {
            PositionEncoding::Utf16
        }
    }

    pub fn to_lsp_kind(self) -> PositionEncodingKind {
        match self {
            PositionEncoding::Utf8 => PositionEncodingKind::UTF8,
            PositionEncoding::Utf16 => PositionEncodingKind::UTF16,
        }
    }

    fn count_code_units(self, character: char) -> usize {
        match self {
            PositionEncoding::Utf8 => character.len_utf8(),
            PositionEncoding::Utf16 => character.len_utf16(),
        }
    }

    pub fn to_lsp_position(self, text: &Text, point: Point) -> Position {
        let before = text.line(point.line)[..point.column].chars();
        Position {
            line: point.line,
            character: before.map(|character| self.count_code_units(character)).sum::<usize>()
                as u32,
        }
    }

    pub fn to_lsp_range(self, text: &Text, points: std::ops::Range<Point>) -> Range {
        Range {
            start: self.to_lsp_position(text, points.start),
            end: self.to_lsp_position(text, points.end),
        }
    }

    /// Converts an edit to one at character boundaries. If it splits a character, such as a
    /// surrogate pair, placeholders replace the remaining code units, so that the line keeps the
    /// client's length.
    pub fn align_edit(
        self,
        text: &Text,
        range: Range,
        inserted: &str,
    ) -> (std::ops::Range<Point>, String) {
        let start = self.to_point(text, range.start);
        let mut end = self.to_point(text, range.end);
        let prefix_length = self.find_split(text, range.start).map_or(0, |(_, offset)| offset);
        let mut suffix_length = 0;
        if let Some((character, offset)) = self.find_split(text, range.end) {
            end.column += character.len_utf8();
            suffix_length = self.count_code_units(character) - offset;
        }
        (start..end, [&"?".repeat(prefix_length), inserted, &"?".repeat(suffix_length)].concat())
    }

    /// Returns the character that `position` is inside of, and the offset into it in code units.
    fn find_split(self, text: &Text, position: Position) -> Option<(char, usize)> {
        let point = self.to_point(text, position);
        let character = text.line(point.line)[point.column..].chars().next()?;
        let offset = position.character - self.to_lsp_position(text, point).character;
        (offset > 0).then_some((character, offset as usize))
    }

    /// Converts `position` to a byte column. A column past the end of its line maps to the end, and
    /// one inside a character maps to its start.
    pub fn to_point(self, text: &Text, position: Position) -> Point {
        let line = text.line(position.line);
        let mut units = 0;
        let found = line.char_indices().find(|&(_, character)| {
            units += self.count_code_units(character);
            units > position.character as usize
        });
        Point { line: position.line, column: found.map_or(line.len(), |(offset, _)| offset) }
    }
}
