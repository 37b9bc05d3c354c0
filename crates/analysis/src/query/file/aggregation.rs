//! Aggregates the CFG counts of several definitions into the metrics of one source item.

use hotlens_engine::model::cfg_counts::CfgCounts;
use hotlens_engine::{BlockId, Count, Quality};

use super::FileView;
use crate::matching::MissingCountReason;
use crate::program::DefinitionId;
use crate::query::metrics::{ExecutionMetrics, SampledCount};
use crate::snapshot::Snapshot;

/// The contribution of one definition to a metric: a function that reads its count from the CFG
/// counts, and its estimated frequency.
pub struct CountSource<F> {
    pub definition: DefinitionId,
    pub read_count: F,
    pub estimate: f64,
}

impl FileView<'_> {
    pub fn build_block_count_source(
        &self,
        definition: DefinitionId,
        block: BlockId,
    ) -> CountSource<impl Fn(&CfgCounts) -> Count + use<>> {
        let estimate = self.snapshot.program.get_function(definition).estimate.frequencies[block];
        CountSource {
            definition,
            read_count: move |counts: &CfgCounts| counts.blocks[block],
            estimate,
        }
    }

    pub fn compute_entry_metrics(
        &self,
        definitions: impl Iterator<Item = DefinitionId> + Clone,
    ) -> ExecutionMetrics {
        let entry = |definition| CountSource {
            definition,
            read_count: |counts: &CfgCounts| counts.entry,
            estimate: 1.0,
        };
        self.attach_function_time(self.sum_metrics(definitions.clone().map(entry)), definitions)
    }

    /// Sums the contributions of several definitions to one line, call or branch.
    pub fn sum_metrics<F: Fn(&CfgCounts) -> Count>(
        &self,
        sources: impl Iterator<Item = CountSource<F>>,
    ) -> ExecutionMetrics {
        let Some(program_counts) = &self.snapshot.counts else {
            return self.sum_sampled_metrics(sources);
        };
        let mut sums: Option<(Count, Count)> = None;
        let mut missing_reason = MissingCountReason::NoProfile;
        let mut estimate = 0.0_f64;
        let mut baseline = Some(Count::ZERO);
        let mut stale = None;
        for source in sources {
            let CountSource { definition, read_count, .. } = &source;
            estimate = estimate.max(source.estimate);
            let counts = match program_counts.get_function_counts(*definition) {
                Ok(measurement) => &measurement.flow,
                Err(reason) => {
                    missing_reason = missing_reason.max(reason);
                    continue;
                }
            };
            let (mut count, entry_count) = sums.unwrap_or((Count::ZERO, Count::ZERO));
            if program_counts.excluded_files.contains_key(definition) {
                count = count.cap_quality(Quality::Adjusted);
            }
            stale = stale.max(program_counts.get_stale_count_source(*definition));
            sums = Some((count + read_count(counts), entry_count + counts.entry));
            baseline = baseline
                .zip(self.get_baseline_measurement(*definition))
                .map(|(sum, measurement)| sum + read_count(&measurement.flow));
        }
        let Some((mut count, entry_count)) = sums else {
            return ExecutionMetrics::without_count(missing_reason, estimate);
        };
        if missing_reason > MissingCountReason::NotInProfile {
            count.high = u64::MAX;
        }
        let entry_count = entry_count.get_value().unwrap_or(entry_count.low).max(1);
        ExecutionMetrics {
            baseline,
            stale,
            ..self.build_measured_metrics(count, entry_count as f64, estimate)
        }
    }

    /// Sums the sample-inferred counts of `sources`. Without a sample profile, the result has only
    /// the static estimate.
    fn sum_sampled_metrics<F: Fn(&CfgCounts) -> Count>(
        &self,
        sources: impl Iterator<Item = CountSource<F>>,
    ) -> ExecutionMetrics {
        let Snapshot { samples, baseline, .. } = self.snapshot;
        let mut metrics = ExecutionMetrics::without_count(MissingCountReason::NoProfile, 0.0);
        let mut entry_count = 0u64;
        for CountSource { definition, read_count, estimate } in sources {
            metrics.estimate = metrics.estimate.max(estimate);
            let Some(sampled) =
                samples.as_ref().and_then(|samples| samples.get_sampled_counts(definition))
            else {
                continue;
            };
            let sum = metrics.sampled.get_or_insert(SampledCount {
                relative_count: 0,
                baseline_count: Some(0),
                samples: sampled.samples,
            });
            let baseline_count = baseline
                .as_ref()
                .and_then(|baseline| read_count(baseline.get_cfg_counts(definition)?).get_value());
            sum.relative_count = sum.relative_count.saturating_add(read_count(&sampled.counts).low);
            sum.baseline_count = sum
                .baseline_count
                .zip(baseline_count)
                .map(|(sum, addend)| sum.saturating_add(addend));
            entry_count = entry_count.saturating_add(sampled.counts.entry.low);
        }
        metrics.frequency = metrics
            .sampled
            .map_or(metrics.estimate, |sum| sum.relative_count as f64 / entry_count as f64);
        metrics
    }

    /// Sums the metrics of several `calls` in one function.
    pub fn sum_call_metrics(
        &self,
        calls: impl Iterator<Item = ExecutionMetrics> + Clone,
    ) -> ExecutionMetrics {
        let estimate = calls.clone().map(|metrics| metrics.estimate).sum();
        let missing_reason = calls.clone().filter_map(|metrics| metrics.count.err()).max();
        let metrics =
            match calls.clone().filter_map(|metrics| metrics.count.ok()).reduce(|a, b| a + b) {
                None => ExecutionMetrics::without_count(
                    missing_reason.unwrap_or(MissingCountReason::NoProfile),
                    estimate,
                ),
                Some(count) if missing_reason > Some(MissingCountReason::NotInProfile) => {
                    self.build_measured_metrics(Count { high: u64::MAX, ..count }, 1.0, estimate)
                }
                Some(count) => self.build_measured_metrics(count, 1.0, estimate),
            };
        self.attach_total_call_time(metrics, calls)
    }

    /// Scales `metrics` to one copy of its function, which accounts for `copy_entries` of
    /// `all_entries`.
    pub fn scale_metrics_to_copy(
        &self,
        metrics: &ExecutionMetrics,
        copy_entries: &ExecutionMetrics,
        all_entries: &ExecutionMetrics,
    ) -> ExecutionMetrics {
        let estimate = metrics.estimate * copy_entries.estimate;
        let Ok(count) = metrics.count else { return ExecutionMetrics { estimate, ..*metrics } };
        if let Some((copy_count, quality)) = copy_entries.get_point_estimate()
            && let Some((total_count, _)) = all_entries.get_point_estimate()
            && total_count > 0
            && copy_count <= total_count
        {
            let scaled = count.scale(copy_count, total_count).cap_quality(quality);
            return self.build_measured_metrics(scaled, copy_count as f64, estimate);
        }
        self.build_measured_metrics(Count { low: 0, ..count }, 1.0, estimate)
    }

    pub(super) fn build_measured_metrics(
        &self,
        count: Count,
        entry_count: f64,
        estimate: f64,
    ) -> ExecutionMetrics {
        let count = count.cap_quality(self.max_quality);
        let summary = self.snapshot.counts.as_ref().map(|counts| counts.summary);
        ExecutionMetrics {
            count: Ok(count),
            frequency: count.get_value().map_or(estimate, |value| value as f64 / entry_count),
            estimate,
            baseline: None,
            time: None,
            sampled: None,
            stale: None,
            // The hotness is unknown if the interval extends from zero to above the cold threshold.
            hotness: summary
                .filter(|summary| count.low > 0 || count.high <= summary.cold_threshold)
                .map(|summary| summary.classify_count(count.get_value().unwrap_or(count.low))),
        }
    }
}
