//! Formats counts, frequencies and sampled time.

use hotlens_analysis::query::call_graph::CallHierarchyEdge;
use hotlens_analysis::query::metrics::{ExecutionMetrics, MetricQuality, TimeMetrics};
use hotlens_engine::Count;

use crate::format::labels::get_outcome_label;
use crate::format::numbers::{
    format_compact_count, format_count_change, format_estimated_frequency, format_fraction_change,
    format_time_percent,
};

/// Formats the count, or else the time, or else the frequency: `1.2M`, `12.4%`, `≈8×` or `~8×`.
pub fn format_metrics(metrics: &ExecutionMetrics) -> String {
    if let Some(count) = metrics.get_known_count() {
        format_compact_count(count)
    } else if let Some(time) = metrics.time
        && metrics.count.is_err()
    {
        format_time(&time)
    } else if metrics.sampled.is_some_and(|sampled| sampled.has_sufficient_samples()) {
        format_estimated_frequency(metrics.frequency).replace('~', "≈")
    } else {
        format_estimated_frequency(metrics.estimate)
    }
}

/// Formats the count as in "81k calls", or the time if there is no count.
pub fn format_call_count(metrics: &ExecutionMetrics) -> String {
    match metrics.get_known_count() {
        Some(Count::ZERO) => "never called".into(),
        Some(Count { low: 1, high: 1, .. }) => format_metrics(metrics) + " call",
        Some(_) => format_metrics(metrics) + " calls",
        None if metrics.time.is_some() && metrics.count.is_err() => format_metrics(metrics),
        None => format_metrics(metrics) + " per call",
    }
}

/// Formats the change from the baseline, or returns `None` if it is unknown or too small to
/// display.
pub fn format_metrics_change(metrics: &ExecutionMetrics) -> Option<String> {
    format_count_change(metrics.baseline?.get_value()?, metrics.get_point_estimate()?.0)
}

pub fn get_quality_label(metrics: &ExecutionMetrics) -> &'static str {
    match metrics.get_quality() {
        MetricQuality::Exact => "exact",
        MetricQuality::Inferred => "inferred",
        MetricQuality::Sampled => "sampled",
        MetricQuality::Estimated => "estimated",
    }
}

/// Formats the fraction, such as `12.4%`.
pub fn format_time(time: &TimeMetrics) -> String {
    match time.costs.self_with_inlined_library.samples {
        0 => "no samples".into(),
        _ if time.has_sufficient_samples() => format_time_percent(time.fraction),
        _ => "too few".into(),
    }
}

pub fn format_time_change(time: &TimeMetrics) -> Option<String> {
    format_fraction_change(time.get_changed_baseline_fraction()?, time.fraction)
}

/// Formats the edge's metrics, such as "81k calls, not inlined".
pub fn format_edge_detail(edge: &CallHierarchyEdge) -> String {
    let mut parts = vec![format_call_count(&edge.metrics)];
    if let Some(time) = edge.metrics.time
        && edge.metrics.count.is_ok()
        && time.has_sufficient_samples()
    {
        parts.push(format_time(&time));
    }
    parts.extend(edge.get_inline_outcome().map(|outcome| get_outcome_label(outcome).into()));
    parts.join(", ")
}
