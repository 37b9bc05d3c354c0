//! The definition of a missed inline. Rankings list all of them; findings report those that are
//! worth inlining.

use std::path::Path;

use hotlens_engine::inliner::{InlineReason, PlanDecision};
use hotlens_engine::model::profile_summary::Hotness;

use super::file::{CallReport, FileView};
use super::functions::get_source_function;
use super::metrics::ExecutionMetrics;
use super::ranking_metric::RankingMetric;
use crate::inline_plan::{InlineContext, PlanOutcome};
use crate::remarks::inline::{InlineOutcome, InlineReport};
use crate::snapshot::Snapshot;

/// Returns whether `call` is a hot, frequent call to a project function that the compiler did not
/// inline in at least one copy.
pub(crate) fn is_missed_inline(
    snapshot: &Snapshot,
    path: &Path,
    call: &CallReport,
    metric: RankingMetric,
) -> bool {
    let outcome = call.inlining.as_ref().map(|inlining| inlining.outcome);
    matches!(outcome, Some(InlineOutcome::NotInlined | InlineOutcome::Mixed))
        && call.in_project
        && metric.get_hotness(&call.metrics) >= Some(Hotness::Hot)
        && (metric == RankingMetric::Counts || may_be_frequent_call(snapshot, path, call))
}

/// Returns whether the plan inlines the missed inline `call`. Recursive inlining is excluded,
/// because no attribute makes a compiler inline a function into itself.
pub(crate) fn is_worth_inlining(view: &FileView, call: &CallReport) -> bool {
    if let Some(inlining) = &call.inlining
        && inlining.outcome == InlineOutcome::Mixed
        && !view
            .collect_inline_contexts(call)
            .iter()
            .any(|copy| is_hot_and_not_inlined(view, copy, inlining))
    {
        return false;
    }
    let Some(plan) = view.build_plan_report(call) else { return false };
    let is_recursion = matches!(
        plan.representative,
        PlanOutcome::Decided {
            decision: PlanDecision { outcome: Ok(InlineReason::Recursion { .. }), .. },
            ..
        }
    );
    plan.outcome == InlineOutcome::Inlined && !is_recursion
}

/// Returns whether `copy` is hot and the compiler declined to inline it in every containing
/// function that has a remark.
fn is_hot_and_not_inlined(view: &FileView, copy: &InlineContext, inlining: &InlineReport) -> bool {
    let callers = copy
        .build_inline_stack()
        .into_iter()
        .map(|id| &view.snapshot.program.get_function(id).symbol);
    let mut remarks = callers
        .flat_map(|caller| inlining.remarks.iter().filter(move |remark| remark.caller == *caller))
        .peekable();
    let is_hot = copy
        .get_planned_count()
        .zip(view.snapshot.counts.as_ref())
        .is_some_and(|(count, counts)| count >= counts.summary.hot_threshold as f64);
    is_hot && remarks.peek().is_some() && remarks.all(|remark| !remark.inlined)
}

/// Returns whether `call` may execute often. A single call from `main` can account for all the
/// time, but inlining it would gain nothing.
fn may_be_frequent_call(snapshot: &Snapshot, path: &Path, call: &CallReport) -> bool {
    if call.metrics.count.is_ok() {
        return call.metrics.is_hot();
    }
    if let Some((samples, _)) = snapshot.samples.as_ref().zip(call.metrics.sampled) {
        return call.metrics.get_relative_count()
            >= Some(samples.get_synthetic_counts().summary.hot_threshold);
    }
    let time_fraction = |metrics: ExecutionMetrics| metrics.time.map_or(0.0, |time| time.fraction);
    let callee = FileView::new(snapshot, path).and_then(|view| {
        get_source_function(snapshot, *view.find_callee_definitions(call).first()?)
    });
    time_fraction(call.metrics) < 0.5
        || callee.is_some_and(|callee| {
            time_fraction(callee.metrics) > time_fraction(call.metrics) / 10.0
        })
}
