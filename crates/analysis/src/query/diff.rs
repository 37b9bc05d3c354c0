//! Compares the active profile with the baseline.

use std::cmp::Reverse;
use std::path::Path;

use super::file::{FileView, PlanReport, iter_file_views};
use super::metrics::ExecutionMetrics;
use super::ranking::{
    FunctionCost, RankedCall, RankedEntry, RankingMetric, compute_function_costs,
    iter_ranking_metrics,
};
use crate::snapshot::Snapshot;

/// The differences from the baseline. Each list is sorted by change, largest first.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ProfileDiff {
    pub increased: CostChanges,
    pub decreased: CostChanges,
    pub changed_decisions: Vec<RankedEntry<PlanDecisionChange>>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct CostChanges {
    pub functions: Vec<RankedEntry<FunctionCost>>,
    pub lines: Vec<RankedEntry<()>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PlanDecisionChange {
    /// The call, with its plan under the active profile.
    pub call: RankedCall,
    pub baseline_plan: PlanReport,
}

/// Compares the profiles by `ranking`. Returns `None` unless the baseline has a profile of that
/// kind.
pub fn diff_against_baseline(snapshot: &Snapshot, ranking: RankingMetric) -> Option<ProfileDiff> {
    let baseline = snapshot.baseline.as_ref()?;
    if !iter_ranking_metrics(baseline).any(|metric| metric == ranking) {
        return None;
    }
    let mut functions = Vec::new();
    let mut lines = Vec::new();
    let mut changed_decisions = Vec::new();
    for (path, view) in iter_file_views(snapshot) {
        functions.extend(compute_function_costs(&view, path, ranking));
        for line in view.build_line_reports(&(1..=u32::MAX)) {
            if !line.starts_function || ranking == RankingMetric::Time {
                lines.push(RankedEntry::new(path, line.line, line.metrics, ()));
            }
        }
        let baseline_view = FileView::new(baseline, path)?;
        changed_decisions.extend(find_changed_decisions(&view, &baseline_view, path));
    }
    changed_decisions.sort_by_key(|RankedEntry { metrics, .. }| {
        let baseline_count = metrics.baseline.map_or(0, |count| count.low);
        Reverse(metrics.get_sort_key().0.max(baseline_count))
    });
    let changes = |sign: i128| CostChanges {
        functions: rank_positive_changes(&functions, |entry| {
            Some(
                sign * (i128::from(entry.detail.weight)
                    - i128::from(entry.detail.baseline_weight?)),
            )
        }),
        lines: rank_positive_changes(&lines, |entry| {
            let (current, before) = ranking.compute_weights(&entry.metrics);
            Some(sign * (i128::from(current) - i128::from(before?)))
        }),
    };
    Some(ProfileDiff { increased: changes(1), decreased: changes(-1), changed_decisions })
}

/// Returns the calls in `path` whose planned outcome differs between the two views of the file.
fn find_changed_decisions(
    view: &FileView,
    baseline_view: &FileView,
    path: &Path,
) -> Vec<RankedEntry<PlanDecisionChange>> {
    let all_lines = 1..=u32::MAX;
    let baseline_calls = baseline_view.build_call_reports_with_plans(&all_lines);
    let mut changes = Vec::new();
    for report in view.build_call_reports_with_plans(&all_lines) {
        let key = (report.line, report.column, &report.callee);
        if let Ok(index) =
            baseline_calls.binary_search_by_key(&key, |call| (call.line, call.column, &call.callee))
            && let Some(baseline_plan) = baseline_calls[index].plan
            && report.plan.is_some_and(|plan| plan.outcome != baseline_plan.outcome)
            && !view.is_trivial_library_call(&report)
        {
            let baseline = baseline_calls[index].metrics.get_known_count();
            let metrics = ExecutionMetrics { baseline, ..report.metrics };
            let line = report.line;
            let change = PlanDecisionChange { call: RankedCall::new(report), baseline_plan };
            changes.push(RankedEntry::new(path, line, metrics, change));
        }
    }
    changes
}

fn rank_positive_changes<T: Clone>(
    entries: &[RankedEntry<T>],
    change: impl Fn(&RankedEntry<T>) -> Option<i128>,
) -> Vec<RankedEntry<T>> {
    let mut changed: Vec<_> =
        entries.iter().filter(|entry| change(entry) > Some(0)).cloned().collect();
    changed.sort_by_key(|entry| Reverse(change(entry)));
    changed
}
