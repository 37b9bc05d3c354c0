//! Resolves source locations to ranges in a buffer.

use std::ops::Range;

use hotlens_analysis::Snapshot;
use hotlens_analysis::program::demangle::format_unqualified_name;
use hotlens_analysis::query::source_location::{LocationTarget, SourceLocation};

use super::syntax::{find_callee_span, find_name_span};
use super::text::{Point, Text};

/// Returns the range of `location` in the buffer `text`. If the line has been edited, returns a
/// range on the nearest line.
pub fn locate_in_buffer(
    snapshot: &Snapshot,
    location: &SourceLocation,
    text: &Text,
) -> Option<Range<Point>> {
    let line_map = text.map_lines_to(&snapshot.program.get_file(&location.path)?.source);
    let line = line_map.to_nearest_line(location.line);
    let code = text.line(line);
    let columns = match &location.target {
        LocationTarget::Line => None,
        LocationTarget::Function { symbol } => {
            find_name_span(code, &format_unqualified_name(symbol))
        }
        LocationTarget::Call { column, callee } => line_map
            .find_callee_point(location.line, *column, callee.as_deref())
            .map(|start| find_callee_span(code, start.column)),
    };
    let columns = columns.unwrap_or(text.get_indent_width(line)..code.len());
    Some(Point { line, column: columns.start }..Point { line, column: columns.end })
}
