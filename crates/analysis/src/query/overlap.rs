//! Measures the overlap of the static estimates, or of the baseline, with the active profile.

use std::ops::RangeInclusive;

use hotlens_engine::counts::overlap::compute_overlap;
use hotlens_engine::model::function::BranchKind;

use super::file::{
    ArmReport, BranchReport, FileView, OverlapReference, compute_function_overlap, iter_file_views,
    pair_block_counts,
};
use super::ranking::RankedEntry;
use crate::program::demangle::format_instance_name;
use crate::snapshot::Snapshot;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct OverlapReport {
    /// The overlap over all blocks of the project.
    pub overall: f64,
    /// The mean overlap of `functions`.
    pub mean: Option<f64>,
    /// The executed functions that have a branch, by descending `misattributed_count`.
    pub functions: Vec<RankedEntry<FunctionOverlap>>,
    /// The branches, by descending `misattributed_count`.
    pub branches: Vec<RankedEntry<BranchDeviation>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct FunctionOverlap {
    pub name: String,
    pub overlap: f64,
    misattributed_count: f64,
}

/// The arm of a branch whose probability differs most from the reference.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct BranchDeviation {
    pub column: u32,
    /// The first line of the arm, for a switch.
    pub case: Option<u32>,
    pub measured: f64,
    pub reference: f64,
    pub misattributed_count: f64,
}

impl BranchReport {
    fn find_largest_deviation(&self, reference: OverlapReference) -> Option<BranchDeviation> {
        if self.metrics.has_too_few_samples() {
            return None;
        }
        let execution_count = self.metrics.get_relative_count()? as f64;
        let compute_arm_deviation = |arm: &ArmReport| {
            let reference_probability = match reference {
                OverlapReference::Estimate => self.compute_estimated_probability(arm),
                OverlapReference::Baseline => {
                    let execution_count = self
                        .metrics
                        .get_baseline_relative_count()
                        .filter(|&execution_count| execution_count > 0)?;
                    arm.metrics.get_baseline_relative_count()? as f64 / execution_count as f64
                }
            };
            let measured = self.compute_probability(arm)?;
            let case = if self.kind == BranchKind::Switch { arm.line } else { None };
            Some(BranchDeviation {
                column: self.column,
                case,
                measured,
                reference: reference_probability,
                misattributed_count: execution_count * (measured - reference_probability).abs(),
            })
        };
        // For a switch, a case that is taken more often than the reference predicts is more
        // informative than one that is taken less often.
        let is_informative = |deviation: &BranchDeviation| {
            self.arms.len() == 1 || deviation.measured > deviation.reference
        };
        let worst = self
            .arms
            .iter()
            .filter_map(compute_arm_deviation)
            .filter(is_informative)
            .max_by(|a, b| a.misattributed_count.total_cmp(&b.misattributed_count));
        worst.filter(|deviation| deviation.misattributed_count >= 0.5)
    }
}

pub fn find_branch_deviations(
    view: &FileView,
    lines: &RangeInclusive<u32>,
    reference: OverlapReference,
) -> Vec<(BranchReport, BranchDeviation)> {
    let branches = view.build_branch_reports(lines).into_iter();
    branches
        .filter_map(|branch| {
            branch.find_largest_deviation(reference).map(|deviation| (branch, deviation))
        })
        .collect()
}

pub fn compute_project_overlap(snapshot: &Snapshot, reference: OverlapReference) -> OverlapReport {
    let mut result = OverlapReport::default();
    let mut all_blocks = Vec::new();
    for (path, view) in iter_file_views(snapshot) {
        for located in &view.index.functions {
            let id = located.definition;
            let function = snapshot.program.get_function(id);
            let pairs = pair_block_counts(&view, id, reference).unwrap_or_default();
            if !function.branches.is_empty()
                && let Some(overlap) = compute_function_overlap(&view, id, reference)
            {
                let misattributed_count =
                    (1.0 - overlap) * pairs.iter().map(|pair| pair.0).sum::<f64>();
                let detail = FunctionOverlap {
                    name: format_instance_name(function),
                    overlap,
                    misattributed_count,
                };
                result.functions.push(RankedEntry::new(
                    path,
                    located.line,
                    view.compute_entry_metrics([id].into_iter()),
                    detail,
                ));
            }
            all_blocks.extend(pairs);
        }
        let deviations = find_branch_deviations(&view, &(1..=u32::MAX), reference).into_iter();
        result.branches.extend(deviations.map(|(branch, deviation)| {
            RankedEntry::new(path, branch.line, branch.metrics, deviation)
        }));
    }
    result.overall = compute_overlap(all_blocks.iter().copied());
    let sum: f64 = result.functions.iter().map(|function| function.detail.overlap).sum();
    result.mean = (!result.functions.is_empty()).then(|| sum / result.functions.len() as f64);
    result
        .functions
        .sort_by(|a, b| b.detail.misattributed_count.total_cmp(&a.detail.misattributed_count));
    result
        .branches
        .sort_by(|a, b| b.detail.misattributed_count.total_cmp(&a.detail.misattributed_count));
    result
}
