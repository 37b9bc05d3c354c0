//! Finds the function or call at a cursor position.

use std::cmp::Reverse;
use std::ops::Range;
use std::path::Path;

use hotlens_analysis::Snapshot;
use hotlens_analysis::program::DefinitionId;
use hotlens_analysis::program::demangle::{self, format_generic_name};
use hotlens_analysis::program::file_index::slice_by_lines;
use hotlens_analysis::query::file::{CallReport, FileView};
use hotlens_analysis::query::functions::{
    SourceFunction, get_source_function, iter_items_on_last_line,
};
use hotlens_analysis::remarks::inline::InlineOutcome;

use crate::document::syntax::find_callee_span;
use crate::document::text::{LineMap, Point, Text};

/// Returns the function that encloses `line` of `text`, or else the preceding function.
pub fn find_enclosing_function(
    snapshot: &Snapshot,
    path: &Path,
    text: &Text,
    line: u32,
) -> Option<SourceFunction> {
    let view = FileView::new(snapshot, path)?;
    let preceding_lines = text.map_lines_to(&view.file.source).to_compiled_lines(0..=line)?;
    let candidates = iter_items_on_last_line(slice_by_lines(&view.index.lines, &preceding_lines))
        .chain(iter_items_on_last_line(slice_by_lines(&view.index.functions, &preceding_lines)));
    // A closure shares its line with the enclosing function, which starts earlier.
    let (_, definition) = candidates.max_by_key(|&(line, id)| {
        let start = snapshot.program.get_location(id).map(|(_, start)| Reverse(start));
        let is_closure = demangle::is_closure(&snapshot.program.get_function(id).symbol);
        (
            line,
            start,
            view.compute_entry_metrics([id].into_iter()).get_count_or_lower_bound() > 0,
            !is_closure,
        )
    })?;
    get_source_function(snapshot, definition)
}

/// Returns the callee at `point`, or else the function that encloses `point`.
pub fn resolve_function_at(
    snapshot: &Snapshot,
    path: &Path,
    text: &Text,
    point: Point,
) -> Option<SourceFunction> {
    let view = FileView::new(snapshot, path)?;
    let line_map = text.map_lines_to(&view.file.source);
    let callee = line_map.to_compiled_lines(point.line..=point.line).and_then(|lines| {
        let (_, site) = find_calls_at_point(&view, &line_map, *lines.start(), point)?;
        let project_calls = site.iter().filter(|call| call.in_project);
        let hottest = project_calls.max_by_key(|call| call.metrics.get_sort_key())?;
        get_source_function(snapshot, *view.find_callee_definitions(hottest).first()?)
    });
    callee.or_else(|| find_enclosing_function(snapshot, path, text, point.line))
}

/// Returns the span of the innermost callee expression at `point`, and its calls.
pub(crate) fn find_calls_at_point(
    view: &FileView,
    line_map: &LineMap,
    line: u32,
    point: Point,
) -> Option<(Range<usize>, Vec<CallReport>)> {
    let span = |column: u32, callee: Option<&str>| {
        Some(find_callee_span(
            line_map.text.line(point.line),
            line_map.find_callee_point(line, column, callee)?.column,
        ))
    };
    let spans = slice_by_lines(&view.index.calls, &(line..=line))
        .iter()
        .filter_map(|call| span(call.column, view.get_call(call).callee.as_deref()));
    let innermost_span =
        spans.filter(|span| span.contains(&point.column)).max_by_key(|span| span.start)?;
    let mut site = view.build_call_reports_with_plans(&(line..=line));
    site.retain(|call| {
        span(call.column, get_direct_callee(call)).as_ref() == Some(&innermost_span)
    });
    Some((innermost_span, site))
}

/// Returns the callee that the source names, or `None` for an indirect call.
pub(crate) fn get_direct_callee(call: &CallReport) -> Option<&str> {
    if call.is_indirect { None } else { call.callee.as_deref() }
}

/// The target of forced inlining: the calls at one call site, or all calls to `callees` if `call`
/// is `None`.
pub(crate) struct InlineTarget {
    pub callees: Vec<DefinitionId>,
    pub call: Option<CallReport>,
}

/// Returns the call at `point`. If there is none, returns the hottest call on `line`, preferring
/// those that were not inlined, or else the functions that start on `line`.
pub(crate) fn find_inline_target(
    view: &FileView,
    line_map: &LineMap,
    line: u32,
    point: Option<Point>,
) -> Option<InlineTarget> {
    let under_cursor = point.and_then(|point| find_calls_at_point(view, line_map, line, point));
    let mut calls =
        under_cursor.map_or_else(|| view.build_call_reports(&(line..=line)), |(_, site)| site);
    calls.retain(|call| !call.is_indirect && !view.find_callee_definitions(call).is_empty());
    let is_not_inlined = |call: &CallReport| {
        call.inlining.as_ref().is_none_or(|inlining| inlining.outcome != InlineOutcome::Inlined)
    };
    let Some(call) = calls
        .iter()
        .max_by_key(|call| (is_not_inlined(call), call.in_project, call.metrics.get_sort_key()))
    else {
        let functions = slice_by_lines(&view.index.functions, &(line..=line));
        let callees: Vec<_> = functions.iter().map(|function| function.definition).collect();
        return (!callees.is_empty()).then_some(InlineTarget { callees, call: None });
    };
    // Each instance of a template can call a different instance of the callee, so include them all.
    let call_key =
        |call: &CallReport| (call.column, call.callee.as_deref().map(format_generic_name));
    let other_instances =
        calls.iter().filter(|&other| other != call && call_key(other) == call_key(call));
    let callees = [call]
        .into_iter()
        .chain(other_instances)
        .flat_map(|call| view.find_callee_definitions(call))
        .collect();
    Some(InlineTarget { callees, call: Some(call.clone()) })
}
