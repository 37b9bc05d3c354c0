//! Converts sampled costs to time metrics, and adds them to execution metrics.

use hotlens_engine::model::profile_summary::Hotness;
use hotlens_engine::model::sample_profile::{Cost, Costs};

use super::FileView;
use crate::program::DefinitionId;
use crate::query::metrics::{ExecutionMetrics, MIN_SAMPLE_COUNT, TimeMetrics};
use crate::samples::{FileSamples, ProgramSamples};

/// The minimum fractions of the total time that are warm, hot and hottest.
const CODE_HOTNESS_THRESHOLDS: [f64; 3] = [0.001, 0.005, 0.03];
pub(super) const CALL_HOTNESS_THRESHOLDS: [f64; 3] = [0.001, 0.01, 0.1];

impl<'s> FileView<'s> {
    pub fn get_file_samples(&self) -> Option<&'s FileSamples> {
        Some(self.samples?.1)
    }

    /// Returns the time metrics of the costs that `read` selects, or `None` unless a sample profile
    /// covers the file.
    pub(super) fn compute_time_metrics(
        &self,
        thresholds: [f64; 3],
        read: impl Fn(&'s ProgramSamples, &'s FileSamples) -> Costs,
    ) -> Option<TimeMetrics> {
        let (program_samples, file) = self.samples?;
        let costs = read(program_samples, file);
        let cost = costs.self_with_inlined_library;
        let baseline = self
            .baseline_samples
            .map(|(baseline, file)| (baseline, read(baseline, file).self_with_inlined_library));
        let fraction = program_samples.compute_fraction(cost);
        let level = if cost.samples >= MIN_SAMPLE_COUNT {
            thresholds.iter().filter(|&&threshold| fraction >= threshold).count()
        } else {
            0
        };
        Some(TimeMetrics {
            costs,
            fraction,
            self_fraction: program_samples.compute_fraction(costs.self_cost),
            total_fraction: program_samples.compute_fraction(costs.total_cost),
            baseline_fraction: baseline.map(|(baseline, cost)| baseline.compute_fraction(cost)),
            hotness: [Hotness::Cold, Hotness::Warm, Hotness::Hot, Hotness::Hottest][level],
            has_significant_change: baseline
                .is_some_and(|baseline| is_significant_change((program_samples, cost), baseline)),
        })
    }

    /// Adds `time` to `metrics`. The hotness comes from `time` only if there is no instrumentation
    /// profile.
    pub(super) fn attach_time(
        &self,
        metrics: ExecutionMetrics,
        time: Option<TimeMetrics>,
    ) -> ExecutionMetrics {
        let hotness = if self.snapshot.counts.is_some() {
            metrics.hotness
        } else {
            time.map(|time| time.hotness)
        };
        ExecutionMetrics { time, hotness, ..metrics }
    }

    pub fn attach_line_time(&self, metrics: ExecutionMetrics, line: u32) -> ExecutionMetrics {
        self.attach_time(
            metrics,
            self.compute_time_metrics(CODE_HOTNESS_THRESHOLDS, |_, file| {
                file.lines.get(&line).copied().unwrap_or_default()
            }),
        )
    }

    pub(super) fn attach_function_time(
        &self,
        metrics: ExecutionMetrics,
        definitions: impl Iterator<Item = DefinitionId> + Clone,
    ) -> ExecutionMetrics {
        let sum = |program_samples: &ProgramSamples, _| {
            definitions
                .clone()
                .fold(Costs::default(), |sum, id| sum + program_samples.get_function_costs(id))
        };
        self.attach_time(metrics, self.compute_time_metrics(CODE_HOTNESS_THRESHOLDS, sum))
    }

    pub(super) fn attach_total_call_time(
        &self,
        metrics: ExecutionMetrics,
        calls: impl Iterator<Item = ExecutionMetrics> + Clone,
    ) -> ExecutionMetrics {
        let sum = calls.filter_map(|call| call.time).map(|time| time.costs).reduce(|a, b| a + b);
        let time =
            sum.and_then(|sum| self.compute_time_metrics(CALL_HOTNESS_THRESHOLDS, |_, _| sum));
        self.attach_time(
            metrics,
            time.map(|time| TimeMetrics {
                baseline_fraction: None,
                has_significant_change: false,
                ..time
            }),
        )
    }
}

/// Returns whether the fractions of two profiles that the costs represent differ by more than three
/// standard errors.
fn is_significant_change(
    current: (&ProgramSamples, Cost),
    baseline: (&ProgramSamples, Cost),
) -> bool {
    let compute_variance = |(program_samples, cost): (&ProgramSamples, Cost)| {
        let total_samples = program_samples.get_profile().total_cost.samples;
        (cost.samples as f64 + 1.0) / (total_samples as f64).powi(2)
    };
    let difference =
        current.0.compute_fraction(current.1) - baseline.0.compute_fraction(baseline.1);
    difference.powi(2) > 9.0 * (compute_variance(baseline) + compute_variance(current))
}
