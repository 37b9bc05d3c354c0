//! Inlay hints with a line's fraction of the total time. The first line of a function shows the
//! function's fraction.

use std::ops::RangeInclusive;

use hotlens_analysis::program::file_index::slice_by_lines;
use hotlens_analysis::query::file::{FileView, LineReport};
use hotlens_analysis::query::metrics::TimeMetrics;
use hotlens_engine::model::profile_summary::Hotness;

use super::{Hint, HintKind, HintStyle, get_hotness_bar};
use crate::document::text::LineMap;
use crate::format::metrics::{format_time, format_time_change};
use crate::hover::{TimeScope, summarize_time};

fn format_time_label(time: &TimeMetrics) -> String {
    let change = format_time_change(time).map_or(String::new(), |change| format!(" {change}"));
    format!("{} {}{change}", get_hotness_bar(time.hotness), format_time(time))
}

pub(super) fn compute_time_hints(
    view: &FileView,
    line_map: &LineMap,
    lines: &RangeInclusive<u32>,
) -> Vec<Hint> {
    let create_hint = |LineReport { line, metrics, .. }: LineReport| {
        let functions = slice_by_lines(&view.index.functions, &(line..=line));
        let (scope, metrics) = match functions {
            [] => (TimeScope::Line, metrics),
            _ => (
                TimeScope::Function,
                view.compute_entry_metrics(functions.iter().map(|function| function.definition)),
            ),
        };
        let time = metrics
            .time
            .filter(|time| time.hotness > Hotness::Cold || format_time_change(time).is_some())?;
        Some(Hint {
            point: line_map.get_line_end(line_map.to_current_line(line)?),
            kind: HintKind::Time,
            label: format_time_label(&time),
            style: HintStyle::from_hotness(Some(time.hotness)),
            callee_name: None,
            target: None,
            tooltip: summarize_time(view, &metrics, scope),
        })
    };
    view.build_line_reports(lines).into_iter().filter_map(create_hint).collect()
}
