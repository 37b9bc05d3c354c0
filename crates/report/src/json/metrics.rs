//! The counts and samples of a function, block, line, branch or call.

use hotlens_analysis::query::metrics::{ExecutionMetrics, TimeMetrics};
use hotlens_ide::format::metrics::get_quality_label;
use hotlens_ide::format::numbers::round_float_error;
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SamplesJson {
    self_samples: Option<u64>,
    total_samples: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time_share: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline_time_share: Option<f64>,
}

#[derive(Serialize)]
pub(super) struct MetricsJson {
    count: Option<u64>,
    quality: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    bounds: Option<(u64, Option<u64>)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline: Option<u64>,
    #[serde(flatten)]
    samples: Option<SamplesJson>,
}

fn convert_samples(time: Option<TimeMetrics>) -> SamplesJson {
    SamplesJson {
        self_samples: time.map(|time| time.costs.self_cost.samples),
        total_samples: time.map(|time| time.costs.total_cost.samples),
        time_share: time.map(|time| round_float_error(time.fraction)),
        baseline_time_share: time.and_then(|time| time.baseline_fraction).map(round_float_error),
    }
}

pub(super) fn convert_metrics(metrics: &ExecutionMetrics) -> MetricsJson {
    let bounds = metrics.get_known_count().filter(|count| count.get_exact_value().is_none());
    MetricsJson {
        count: metrics.get_point_estimate().map(|(value, _)| value),
        quality: get_quality_label(metrics),
        samples: metrics.time.is_some().then(|| convert_samples(metrics.time)),
        baseline: metrics.baseline.and_then(|count| count.get_value()),
        bounds: bounds.map(|count| (count.low, count.is_bounded().then_some(count.high))),
    }
}

/// Like `convert_metrics`, but the sample counts are null instead of absent without a sample
/// profile.
pub(super) fn convert_line_metrics(metrics: &ExecutionMetrics) -> MetricsJson {
    MetricsJson { samples: Some(convert_samples(metrics.time)), ..convert_metrics(metrics) }
}
