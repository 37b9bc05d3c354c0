//! Inlay hints with the execution count or frequency of each line that differs from the previous
//! line.

use std::ops::RangeInclusive;

use hotlens_analysis::matching::MissingCountReason;
use hotlens_analysis::query::file::{FileView, LineReport};
use hotlens_analysis::query::metrics::ExecutionMetrics;
use hotlens_engine::Count;

use super::{Hint, HintKind, HintStyle, append_baseline_change, get_hotness_bar};
use crate::document::text::LineMap;
use crate::format::metrics::format_metrics;
use crate::hover::summarize_line;

pub(super) fn compute_frequency_hints(
    view: &FileView,
    line_map: &LineMap,
    lines: &RangeInclusive<u32>,
) -> Vec<Hint> {
    let preceding_blocks =
        &view.index.lines[..view.index.lines.partition_point(|block| block.line < *lines.start())];
    let previous_line = preceding_blocks
        .iter()
        .rev()
        .map(|block| block.line)
        .find(|&line| line_map.to_current_line(line).is_some());

    let mut hints = Vec::new();
    let mut previous_label = None;
    for report in view.build_line_reports(&(previous_line.unwrap_or(*lines.start())..=*lines.end()))
    {
        if !report.is_in_cfg {
            continue;
        }
        let Some(line) = line_map.to_current_line(report.line) else { continue };
        let label = append_baseline_change(
            format_frequency_label(&ExecutionMetrics { time: None, ..report.metrics }),
            &report.metrics,
        );
        let is_repeated = previous_label.replace(label.clone()).as_ref() == Some(&label);
        let visible_label = if report.starts_function {
            format_header_label(&report, label)
        } else {
            (!is_repeated).then_some(label)
        };
        if let Some(label) = visible_label
            && lines.contains(&report.line)
        {
            hints.push(Hint {
                point: line_map.get_line_end(line),
                kind: HintKind::Frequency,
                label,
                style: HintStyle::from_metrics(&report.metrics),
                callee_name: None,
                target: None,
                tooltip: summarize_line(view, &ExecutionMetrics { time: None, ..report.metrics }),
            });
        }
    }
    hints
}

pub(crate) fn format_frequency_label(metrics: &ExecutionMetrics) -> String {
    let bar = match (metrics.get_known_count(), metrics.hotness) {
        (Some(Count::ZERO), _) => return "never ran".into(),
        (Some(_), None) => return format_metrics(metrics),
        (Some(_), Some(hotness)) => get_hotness_bar(hotness),
        (None, _) if metrics.frequency >= 32.0 => '▅',
        (None, _) if metrics.frequency >= 2.0 => '▃',
        _ => '▁',
    };
    format!("{bar} {}", format_metrics(metrics))
}

/// Returns the label for the first line of a function. The entry frequency is always 1, so without
/// a count the label gives the reason that there is none.
fn format_header_label(report: &LineReport, label: String) -> Option<String> {
    match report.metrics.count {
        Ok(_) if report.metrics.get_known_count().is_some() && report.metrics.stale.is_some() => {
            Some(label + " stale")
        }
        Ok(_) if report.metrics.get_known_count().is_some() => Some(label),
        Err(MissingCountReason::NoProfile) => (report.metrics.estimate > 1.5).then_some(label),
        Err(MissingCountReason::Changed) => Some("stale profile".into()),
        _ => Some("no data".into()),
    }
}
