//! Finds the `cold` and `unlikely` annotations that the profile contradicts.

use std::collections::BTreeMap;

use hotlens_engine::Count;
use hotlens_engine::branch_probability::PredictionReason;
use hotlens_engine::model::cfg_counts::CfgCounts;
use hotlens_engine::model::function::{Branch, Function};
use hotlens_engine::model::profile_summary::Hotness;

use super::{Finding, FindingDetail};
use crate::program::DefinitionId;
use crate::query::file::FileView;

/// A branch can contradict its annotation fewer times than this by chance.
const MIN_UNLIKELY_TAKEN_COUNT: u64 = 100;

pub(super) fn find_hot_cold_functions(view: &FileView) -> Vec<Finding> {
    let program = &view.snapshot.program;
    let mut findings = Vec::new();
    for instances in view.index.functions.chunk_by(|a, b| a.line == b.line) {
        let definitions = instances.iter().map(|located| located.definition);
        let mut marked = definitions.filter(|&id| program.get_function(id).marked_cold);
        let metrics = view.compute_entry_metrics(marked.clone());
        if metrics.is_hot()
            && let Some(id) = marked.next()
            && let Some(entry_count) = metrics.get_known_count()
        {
            let symbol = program.get_function(id).symbol.clone();
            findings.push(Finding {
                path: view.file.source.path.clone(),
                line: instances[0].line,
                column: 0,
                weight: metrics.get_count_or_lower_bound(),
                detail: FindingDetail::HotColdFunction { symbol, entry_count },
            });
        }
    }
    findings
}

pub(super) fn find_unlikely_branches(view: &FileView) -> Vec<Finding> {
    let Some(counts) = &view.snapshot.counts else { return Vec::new() };
    let mut by_location = BTreeMap::new();
    for located in &view.index.branches {
        let function = view.snapshot.program.get_function(located.definition);
        let branch = &function.branches[located.item];
        if let Some((unlikely_count, execution_count)) =
            count_unlikely_outcomes(view, located.definition, function, branch)
        {
            let sums = by_location
                .entry((located.line, located.column))
                .or_insert((Count::ZERO, Count::ZERO));
            sums.0 += unlikely_count;
            sums.1 += execution_count;
        }
    }
    let mut findings = Vec::new();
    for ((line, column), (unlikely_count, execution_count)) in by_location {
        let weight = unlikely_count.low;
        if weight >= MIN_UNLIKELY_TAKEN_COUNT
            && weight > execution_count.high / 2
            && counts.summary.classify_count(weight) != Hotness::Cold
        {
            let fraction = (weight as f64 / execution_count.high as f64).min(1.0);
            let detail = FindingDetail::UnlikelyBranch { fraction, execution_count };
            findings.push(Finding {
                path: view.file.source.path.clone(),
                line,
                column,
                weight,
                detail,
            });
        }
    }
    findings
}

/// Returns how often an annotated condition of `branch` took its unlikely edge, and how often
/// it was evaluated.
fn count_unlikely_outcomes(
    view: &FileView,
    id: DefinitionId,
    function: &Function,
    branch: &Branch,
) -> Option<(Count, Count)> {
    let graph = &function.graph;
    let tests = branch.arms.iter().flat_map(|arm| &arm.edges).map(|&edge| graph.source(edge));
    let unlikely = |test| {
        let reasons = function.estimate.get_branch_reasons(graph, test).iter();
        reasons.filter(|(_, rule)| *rule == PredictionReason::Annotation).map(|&(edge, _)| edge)
    };
    // rustc annotates the edge that leads to a cold function, and that function has its own
    // finding.
    let leads_to_cold = |edge| {
        let mut calls = function.calls.iter().filter(|call| call.block == graph.target(edge));
        let program = &view.snapshot.program;
        program.get_origin(id).is_rust()
            && calls.any(|call| {
                call.callee
                    .as_deref()
                    .and_then(|callee| program.resolve_callee(id, callee))
                    .is_some_and(|callee| program.get_function(callee).marked_cold)
            })
    };
    let test = tests
        .clone()
        .find(|&test| unlikely(test).next().is_some_and(|edge| !leads_to_cold(edge)))?;
    let CfgCounts { blocks, edges, .. } = &view.get_measurement(id).ok()?.flow;
    Some((unlikely(test).map(|edge| edges[edge]).sum(), blocks[test]))
}
