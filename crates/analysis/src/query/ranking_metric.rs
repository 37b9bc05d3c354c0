//! The metric that code is ranked by: execution counts or sampled time.

use hotlens_engine::Count;
use hotlens_engine::model::profile_summary::Hotness;

use super::metrics::ExecutionMetrics;

/// Scales a fraction of the total time to an integer, so that it ranks and compares like a count.
pub(super) const TIME_WEIGHT_SCALE: f64 = 1e12;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RankingMetric {
    Counts,
    Time,
}

impl RankingMetric {
    /// Returns the weight of `metrics` in the active profile and in the baseline. A baseline time
    /// is `None` unless the change is significant.
    pub fn compute_weights(self, metrics: &ExecutionMetrics) -> (u64, Option<u64>) {
        match (self, metrics.time) {
            (RankingMetric::Counts, _) => (
                metrics.get_count_or_lower_bound(),
                metrics.get_point_estimate().and(metrics.baseline).and_then(Count::get_value),
            ),
            (RankingMetric::Time, None) => (0, None),
            (RankingMetric::Time, Some(time)) => {
                let to_weight = |fraction| (fraction * TIME_WEIGHT_SCALE) as u64;
                (to_weight(time.fraction), time.get_changed_baseline_fraction().map(to_weight))
            }
        }
    }

    pub fn get_hotness(self, metrics: &ExecutionMetrics) -> Option<Hotness> {
        if self == RankingMetric::Counts {
            metrics.hotness
        } else {
            metrics.time.map(|time| time.hotness)
        }
    }
}
