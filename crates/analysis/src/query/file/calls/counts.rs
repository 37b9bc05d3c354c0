//! Computes the counts of calls, and of the targets of indirect calls.

use std::collections::BTreeMap;

use hotlens_engine::model::cfg_counts::CfgCounts;
use hotlens_engine::model::function::CallId;
use hotlens_engine::model::origin::UnitSource;
use hotlens_engine::{Count, Quality};
use rustc_hash::FxHashMap;

use super::{CallInstances, CallReport};
use crate::program::demangle::split_record_name;
use crate::program::file_index::Located;
use crate::query::file::{CountSource, FileView};
use crate::query::metrics::ExecutionMetrics;
use crate::remarks::inline::{InlineOutcome, InlineReport};
use crate::samples::FileSamples;

/// The minimum fraction of an indirect call's count for which a direct call to the target is
/// suggested.
const MIN_DOMINANT_TARGET_FRACTION: f64 = 0.8;

impl FileView<'_> {
    fn compute_call_metrics(&self, calls: CallInstances) -> ExecutionMetrics {
        self.sum_metrics(calls.chunk_by(|a, b| a.definition == b.definition).map(|calls| {
            let blocks = calls.iter().map(|call| self.get_call(call).block);
            let frequencies =
                &self.snapshot.program.get_function(calls[0].definition).estimate.frequencies;
            CountSource {
                definition: calls[0].definition,
                estimate: blocks.clone().map(|block| frequencies[block]).sum(),
                read_count: move |counts: &CfgCounts| {
                    blocks.clone().map(|block| counts.blocks[block]).sum()
                },
            }
        }))
    }

    /// Returns a superset of the lines with hot calls. Solves the counts of only the functions that
    /// can have one.
    pub(crate) fn find_hot_call_lines(&self) -> Vec<u32> {
        let Some(counts) = &self.snapshot.counts else {
            return self
                .get_file_samples()
                .map(FileSamples::list_sampled_call_lines)
                .unwrap_or_default();
        };
        let mut may_be_hot = FxHashMap::default();
        let lines = self.index.calls.chunk_by(|a, b| a.line == b.line).filter(|calls| {
            let has_copies = calls.iter().any(|call| call.definition != calls[0].definition);
            let id = calls[0].definition;
            let is_possible = has_copies
                || *may_be_hot
                    .entry(id)
                    .or_insert_with(|| counts.may_reach_count(id, counts.summary.hot_threshold));
            is_possible && self.compute_call_metrics(calls).is_hot()
        });
        lines.map(|calls| calls[0].line).collect()
    }

    /// Builds the report of `calls`, which have the same callee and location.
    pub(super) fn build_call_report(&self, calls: CallInstances) -> CallReport {
        let program = &self.snapshot.program;
        let hottest = calls
            .iter()
            .rev()
            .max_by_key(|&call| {
                self.compute_call_metrics(std::slice::from_ref(call)).get_sort_key()
            })
            .unwrap_or(&calls[0]);
        let function = program.get_function(hottest.definition);
        let callee = self.get_call(hottest).callee.clone();
        let origin = program.get_origin(hottest.definition);
        let has_remarks = || self.snapshot.remarks.covers_source(&origin.source);
        let default_outcome = if callee.is_none() {
            None
        } else if !function.is_optimized && has_remarks() {
            Some(InlineOutcome::NotInlined)
        } else if origin.has_link_time_inlining && origin.is_gcc() && has_remarks() {
            // GCC emits no compile-time remark for most calls that it defers to link time.
            Some(InlineOutcome::DeferredToLto)
        } else {
            None
        };
        let estimated_total = |call: &Located<CallId>| {
            program.definitions[call.definition].estimated_entry_count
                * program.get_function(call.definition).estimate.frequencies
                    [self.get_call(call).block]
        };
        CallReport {
            line: hottest.line,
            column: hottest.column,
            caller: function.symbol.clone(),
            is_indirect: callee.is_none(),
            language: origin.language,
            crate_name: origin.crate_name.clone(),
            is_from_opt_record: origin.unit_source == UnitSource::OptRecord
                && self.get_file_samples().is_none(),
            in_project: callee.as_deref().is_some_and(|callee| self.is_project_symbol(callee)),
            callee,
            metrics: self.compute_call_metrics(calls),
            estimated_total: calls.iter().map(estimated_total).sum(),
            inlining: default_outcome.map(InlineReport::without_remarks),
            plan: None,
        }
    }

    /// Returns the metrics of `count`, which is a part of `whole`, relative to the same function
    /// entry count.
    pub(super) fn compute_partial_metrics(
        &self,
        whole: &ExecutionMetrics,
        count: Count,
    ) -> ExecutionMetrics {
        let entry_count = match whole.get_point_estimate() {
            Some((total, _)) if whole.frequency > 0.0 => total as f64 / whole.frequency,
            _ => 1.0,
        };
        self.build_measured_metrics(count, entry_count, whole.estimate)
    }

    /// Splits an indirect call into one report for each target that the value profile names, and
    /// one for the remainder.
    pub(super) fn split_call_by_target(
        &self,
        calls: CallInstances,
        combined: CallReport,
    ) -> Vec<CallReport> {
        let (Some(counts), Ok(total)) = (&self.snapshot.counts, combined.metrics.count) else {
            return vec![combined];
        };
        let mut by_symbol = BTreeMap::<&str, u64>::new();
        let mut recorded = 0u64;
        let targets = calls
            .iter()
            .filter_map(|call| self.get_measurement(call.definition).ok()?.targets.get(&call.item));
        for &(target, count) in targets.flatten() {
            recorded = recorded.saturating_add(count);
            if count > 0
                && let Some(name) = counts.resolved.profile.names.get(&target)
            {
                let sum = by_symbol.entry(split_record_name(name).1).or_default();
                *sum = sum.saturating_add(count);
            }
        }
        // The profiling runtime keeps a limited number of targets per call site, and evicts counts
        // when it is full.
        let quality = if total.get_exact_value() == Some(recorded) {
            total.quality
        } else {
            Quality::Adjusted
        };
        let named_target_count =
            by_symbol.values().fold(0u64, |sum, &count| sum.saturating_add(count));
        let remainder = Count {
            low: total.low.saturating_sub(named_target_count),
            high: if total.is_bounded() {
                total.high.saturating_sub(named_target_count)
            } else {
                total.high
            },
            quality,
        };
        let target = |(symbol, count): (&str, u64)| CallReport {
            callee: Some(symbol.into()),
            in_project: self.is_project_symbol(symbol),
            metrics: self.compute_partial_metrics(&combined.metrics, Count::new(count, quality)),
            ..combined.clone()
        };
        let mut reports: Vec<_> = by_symbol.into_iter().map(target).collect();
        if reports.is_empty() {
            reports.push(combined);
        } else if remainder.high > 0 {
            reports.push(CallReport {
                metrics: self.compute_partial_metrics(&combined.metrics, remainder),
                ..combined
            });
        }
        reports
    }

    /// Returns the dominant target of `site` and its fraction, if the call is hot and the compiler
    /// did not devirtualize it.
    pub fn find_dominant_target<'c>(
        &self,
        site: &'c [CallReport],
    ) -> Option<(&'c CallReport, f64)> {
        let targets = site.iter().filter(|call| call.is_indirect && call.callee.is_some());
        let call = targets.max_by_key(|call| call.metrics.get_count_or_lower_bound())?;
        let has_remarks = self.snapshot.remarks.covers_source(&self.get_call_origin(call)?.source);
        let fraction = call
            .compute_target_fraction(site)
            .filter(|&fraction| fraction >= MIN_DOMINANT_TARGET_FRACTION)?;
        (has_remarks && call.metrics.is_hot() && call.inlining.is_none())
            .then_some((call, fraction))
    }
}
