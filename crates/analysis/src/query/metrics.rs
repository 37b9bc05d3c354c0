//! The count, frequency, hotness and sampled cost of one source item.

use hotlens_engine::model::profile_summary::Hotness;
use hotlens_engine::model::sample_profile::Costs;
use hotlens_engine::{Count, Quality};

use crate::counts::StaleCountSource;
use crate::matching::MissingCountReason;

/// The execution metrics of a function, line, branch or call, summed over all its copies.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ExecutionMetrics {
    pub count: Result<Count, MissingCountReason>,
    /// Executions per function entry: measured if `count` has a point value, and estimated
    /// otherwise.
    pub frequency: f64,
    /// The statically estimated frequency, whether or not there is a measurement.
    pub estimate: f64,
    pub hotness: Option<Hotness>,
    /// The count in the baseline profile.
    pub baseline: Option<Count>,
    pub time: Option<TimeMetrics>,
    /// Set only if there is no instrumentation profile.
    pub sampled: Option<SampledCount>,
    /// How the count was derived, if the code has changed since profiling.
    pub stale: Option<StaleCountSource>,
}

/// How the displayed value of an `ExecutionMetrics` was obtained.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MetricQuality {
    /// The counters determine the count.
    Exact,
    /// The count is an approximation from counters.
    Inferred,
    /// The value comes from a sample profile.
    Sampled,
    /// The frequency is a static estimate. The count is missing or is only an interval.
    Estimated,
}

/// Relative execution counts inferred from samples. They are not absolute counts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SampledCount {
    pub(super) relative_count: u64,
    pub(super) baseline_count: Option<u64>,
    /// The number of samples in the containing function.
    pub samples: u64,
}

impl SampledCount {
    /// Returns whether the function has enough samples. With fewer, the inferred counts are mostly
    /// the static estimate.
    pub fn has_sufficient_samples(&self) -> bool {
        self.samples >= 10 * MIN_SAMPLE_COUNT
    }
}

impl ExecutionMetrics {
    pub(super) fn without_count(reason: MissingCountReason, estimate: f64) -> ExecutionMetrics {
        ExecutionMetrics {
            count: Err(reason),
            frequency: estimate,
            estimate,
            hotness: None,
            baseline: None,
            time: None,
            sampled: None,
            stale: None,
        }
    }

    /// Returns the count, or else the sample-inferred count. Suitable only for ratios within one
    /// profile.
    pub fn get_relative_count(&self) -> Option<u64> {
        self.get_point_estimate()
            .map(|(value, _)| value)
            .or(self.sampled.map(|sampled| sampled.relative_count))
    }

    pub(crate) fn get_baseline_relative_count(&self) -> Option<u64> {
        self.baseline
            .and_then(Count::get_value)
            .or(self.sampled.and_then(|sampled| sampled.baseline_count))
    }

    pub fn get_point_estimate(&self) -> Option<(u64, Quality)> {
        self.count.ok()?.get_point_estimate()
    }

    /// Returns the count, or `None` if it is missing or has neither a lower nor an upper bound.
    pub fn get_known_count(&self) -> Option<Count> {
        self.count.ok().filter(|count| count.low > 0 || count.is_bounded())
    }

    /// Returns whether the counts are inferred from so few samples that they are mostly the static
    /// estimate.
    pub(super) fn has_too_few_samples(&self) -> bool {
        self.sampled.is_some_and(|sampled| !sampled.has_sufficient_samples())
    }

    pub fn is_hot(&self) -> bool {
        self.hotness >= Some(Hotness::Hot)
    }

    /// Returns the count's point value, or else its lower bound, or 0 if there is no count.
    pub fn get_count_or_lower_bound(&self) -> u64 {
        self.count.map_or(0, |count| count.get_value().unwrap_or(count.low))
    }

    pub fn is_never_executed(&self) -> bool {
        self.count.is_ok_and(|count| count.high == 0)
    }

    pub fn get_quality(&self) -> MetricQuality {
        let has_samples = self.sampled.is_some()
            || self.count.is_err()
                && self.time.is_some_and(|time| time.costs.total_cost.samples > 0);
        match self.get_point_estimate() {
            Some((_, Quality::Measured)) => MetricQuality::Exact,
            Some((_, Quality::Adjusted)) => MetricQuality::Inferred,
            _ if has_samples => MetricQuality::Sampled,
            _ => MetricQuality::Estimated,
        }
    }

    /// Returns a sort key that is larger for hotter code.
    pub fn get_sort_key(&self) -> (u64, u64) {
        let time = self.time.map_or(0, |time| time.costs.self_with_inlined_library.weight);
        match self.count {
            Err(MissingCountReason::NoProfile) => (time, self.frequency.to_bits()),
            count => (count.map_or(0, |count| count.low), self.estimate.to_bits()),
        }
    }
}

/// A smaller change from the baseline is not reported.
pub const MIN_CHANGE_FACTOR: f64 = 1.1;

/// With fewer samples, the relative standard error of a fraction exceeds one third.
pub const MIN_SAMPLE_COUNT: u64 = 10;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TimeMetrics {
    pub costs: Costs,
    /// The fraction of the whole profile: the self cost including inlined library code for a line
    /// or function, and the total cost for a call.
    pub fraction: f64,
    pub self_fraction: f64,
    pub total_fraction: f64,
    /// `fraction` in the baseline.
    pub baseline_fraction: Option<f64>,
    pub hotness: Hotness,
    /// Whether the difference from the baseline is statistically significant.
    pub has_significant_change: bool,
}

impl TimeMetrics {
    /// Returns `baseline_fraction` if it differs significantly, and by at least
    /// `MIN_CHANGE_FACTOR`.
    pub fn get_changed_baseline_fraction(&self) -> Option<f64> {
        let baseline = self.baseline_fraction?;
        let factor = baseline.max(self.fraction) / baseline.min(self.fraction);
        (self.has_significant_change && factor >= MIN_CHANGE_FACTOR).then_some(baseline)
    }

    pub fn has_sufficient_samples(&self) -> bool {
        self.costs.self_with_inlined_library.samples >= MIN_SAMPLE_COUNT
    }
}
