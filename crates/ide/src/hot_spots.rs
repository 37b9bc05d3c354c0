//! The hot spots view: a project's hottest functions, lines, calls and missed inlines, each list
//! hottest first.

use std::cmp::Reverse;
use std::path::Path;
use std::sync::Arc;

use hotlens_analysis::Snapshot;
use hotlens_analysis::query::file::iter_file_views;
use hotlens_analysis::query::metrics::ExecutionMetrics;
use hotlens_analysis::query::ranking::{
    RankedCall, RankedEntry, RankingMetric, iter_ranking_metrics, rank_hot_spots,
};
use hotlens_analysis::query::source_location::SourceLocation;
use hotlens_engine::model::profile_summary::Hotness;

use crate::cursor::find_enclosing_function;
use crate::document::ranges::locate_in_buffer;
use crate::document::text::Text;
use crate::format::has_visible_callee_time;
use crate::format::labels::{format_missed_reason, get_outcome_label};
use crate::format::metrics::{format_call_count, format_metrics, format_time};
use crate::format::numbers::{format_percent, format_time_percent};
use crate::format::text::{format_excerpt, sanitize_control_characters};
use crate::heatmap::find_hot_spots;
use crate::inlay_hints::HintStyle;

const MAX_CODE_CHARS: usize = 60;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct HotSpotLists {
    pub functions: Vec<HotSpotRow>,
    pub lines: Vec<HotSpotRow>,
    pub calls: Vec<HotSpotRow>,
    pub missed_inlines: Vec<HotSpotRow>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct HotSpotRow {
    /// The formatted value that the list is ranked by.
    pub value: String,
    pub label: String,
    pub detail: String,
    pub style: HintStyle,
    pub location: SourceLocation,
}

/// Returns at most `limit` rows for each list. `get_text` returns the current content of a file.
pub fn compute_hot_spot_lists(
    snapshot: &Snapshot,
    limit: usize,
    get_text: impl Fn(&Path) -> Option<Arc<Text>>,
) -> HotSpotLists {
    // Prefer the ranking by time to the ranking by counts.
    let Some(ranking) = iter_ranking_metrics(snapshot).last() else {
        return HotSpotLists::default();
    };
    let create_row = |metrics: &ExecutionMetrics, label: &str, detail: &str, location| {
        let [label, detail] =
            [label, detail].map(|text| sanitize_control_characters(text).into_owned());
        let value = match metrics.time {
            Some(time) if ranking == RankingMetric::Time => format_time(&time),
            _ => format_metrics(metrics),
        };
        HotSpotRow {
            value,
            label,
            detail,
            style: HintStyle::from_hotness(ranking.get_hotness(metrics)),
            location,
        }
    };
    let top = rank_hot_spots(snapshot, ranking, limit);
    let functions = top.functions.iter().map(|RankedEntry { path, line, metrics, detail }| {
        let location = SourceLocation::from_function(path, *line, &detail.symbol);
        let summary = match (metrics.get_known_count(), metrics.time) {
            (Some(_), _) => format_call_count(metrics),
            (None, Some(time)) if has_visible_callee_time(&time) => {
                format!("{} with callees", format_time_percent(time.total_fraction))
            }
            _ => String::new(),
        };
        let row = create_row(metrics, &detail.name, &summary, location);
        if ranking == RankingMetric::Time {
            row
        } else {
            HotSpotRow { value: format_percent(detail.weight as f64 / top.total_weight), ..row }
        }
    });
    let create_call_row = |entry: &RankedEntry<RankedCall>, detail: &str| {
        let location = SourceLocation::from_call(&entry.path, &entry.detail.report);
        let RankedCall { caller, callee, .. } = &entry.detail;
        // The callee is the label, because a narrow view truncates the end of a row.
        let detail = format!("from {caller}{}{detail}", if detail.is_empty() { "" } else { ", " });
        create_row(&entry.metrics, callee.as_deref().unwrap_or("(indirect)"), &detail, location)
    };
    let calls = top
        .calls
        .iter()
        .filter(|call| ranking.get_hotness(&call.metrics) >= Some(Hotness::Hot))
        .map(|call| {
            let inlining = call.detail.report.inlining.as_ref();
            create_call_row(
                call,
                inlining.map_or("", |inlining| get_outcome_label(inlining.outcome)),
            )
        });
    let missed = top
        .not_inlined
        .iter()
        .map(|call| create_call_row(call, &format_missed_reason(&call.detail)));

    let mut spots: Vec<_> = iter_file_views(snapshot)
        .flat_map(|(path, view)| {
            find_hot_spots(&view, ranking).into_iter().map(move |spot| (path, spot))
        })
        .collect();
    spots.sort_by_key(|(_, spot)| Reverse(ranking.compute_weights(&spot.metrics).0));
    let spots = spots.iter().take(limit).filter_map(|(path, spot)| {
        let text = get_text(path)?;
        let location = SourceLocation::from_line(path, spot.line);
        let line = locate_in_buffer(snapshot, &location, &text)?.start.line;
        let function =
            find_enclosing_function(snapshot, path, &text, line).map(|function| function.name);
        Some(create_row(
            &spot.metrics,
            &format_excerpt(text.line(line), MAX_CODE_CHARS),
            &function.unwrap_or_default(),
            location,
        ))
    });
    HotSpotLists {
        functions: functions.collect(),
        lines: spots.collect(),
        calls: calls.collect(),
        missed_inlines: missed.collect(),
    }
}
