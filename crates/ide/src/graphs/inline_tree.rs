//! The inline tree of a function: the calls that the compiler inlined, transitively. Calls that
//! were not inlined are leaves.

use hotlens_analysis::Snapshot;
use hotlens_analysis::program::DefinitionId;
use hotlens_analysis::program::demangle::{format_instance_name, format_short_name};
use hotlens_analysis::query::call_graph::{HierarchyCallSite, list_call_sites};
use hotlens_analysis::query::file::FileView;
use hotlens_analysis::query::functions::{SourceFunction, get_source_function};
use hotlens_analysis::query::metrics::ExecutionMetrics;
use hotlens_analysis::remarks::inline::{InlineOutcome, InlineReport};
use hotlens_engine::model::remark::inline::InlineDecision;

use super::{GraphEdge, GraphNode, GraphView};
use crate::format::labels::{describe_remark_reason, get_outcome_label};
use crate::format::metrics::format_metrics;
use crate::inlay_hints::HintStyle;

const MAX_CALLS: usize = 30;

/// A call in one inlined copy of its function, not yet added to the tree.
struct PendingCall {
    parent: usize,
    site: HierarchyCallSite,
    metrics: ExecutionMetrics,
    /// The symbols of the functions that contain this copy, outermost first.
    inline_stack: Vec<String>,
}

pub(super) fn build_inline_tree(
    graph_view: &mut GraphView,
    snapshot: &Snapshot,
    root: &SourceFunction,
) {
    let Some(view) = FileView::new(snapshot, &root.location.path) else { return };
    let symbol = |id: DefinitionId| &snapshot.program.get_function(id).symbol;
    let instance: Vec<_> =
        root.definitions.iter().copied().filter(|&id| *symbol(id) == root.symbol).collect();
    if instance.len() < root.definitions.len() {
        let name = format_instance_name(snapshot.program.get_function(instance[0]));
        graph_view.notes.push(format!("This is its hottest instance: {name}."));
    }
    graph_view.notes.push("A dashed arrow is a call that was inlined.".into());
    let metrics = view.compute_entry_metrics(instance.iter().copied());
    let parent =
        graph_view.add_node(GraphNode::from_function(&SourceFunction { metrics, ..root.clone() }));

    let mut pending =
        collect_pending_calls(&view, &instance, parent, None, vec![root.symbol.clone()]);
    let mut is_scaled = false;
    while graph_view.edges.len() < MAX_CALLS
        && let Some(index) =
            (0..pending.len()).rev().max_by_key(|&index| pending[index].metrics.get_sort_key())
    {
        let PendingCall { parent, site, metrics, mut inline_stack } = pending.remove(index);
        let resolved_decision = site
            .call
            .inlining
            .as_ref()
            .map(|inlining| resolve_decision_in_stack(inlining, &inline_stack));
        let outcome = resolved_decision.map(|(outcome, _)| outcome);
        let decision_label = resolved_decision.map(|(outcome, decision)| match decision {
            Some(miss) if outcome == InlineOutcome::NotInlined => {
                format!("not inlined: {}", describe_remark_reason(miss))
            }
            _ => get_outcome_label(outcome).into(),
        });
        let decision_label = decision_label.unwrap_or_else(|| {
            if site.call.is_indirect { "indirect call" } else { "no inline remark" }.into()
        });
        let name = site.call.callee.as_deref().map_or("(indirect)".into(), format_short_name);
        let child = graph_view.add_node(GraphNode {
            lines: vec![name, decision_label],
            style: HintStyle::from_metrics(&metrics),
            location: Some(site.location.clone()),
            function: site
                .callees
                .first()
                .and_then(|&callee| get_source_function(snapshot, callee)),
        });
        is_scaled |= metrics.count != site.call.metrics.count;
        graph_view.edges.push(GraphEdge {
            from: parent,
            to: child,
            label: format_metrics(&metrics),
            style: HintStyle::from_metrics(&metrics),
            is_dashed: outcome == Some(InlineOutcome::Inlined),
            location: Some(site.location),
        });
        if let Some(callee) = site.call.callee.filter(|callee| !inline_stack.contains(callee))
            && outcome.is_some_and(InlineOutcome::has_inlined_copy)
        {
            inline_stack.push(callee);
            pending.extend(collect_pending_calls(
                &view,
                &site.callees,
                child,
                Some(&metrics),
                inline_stack,
            ));
        }
    }
    if is_scaled {
        let note = "≈ in an inlined body marks the callee's total count, scaled by this call's \
                    share of its entry count.";
        graph_view.notes.push(note.into());
    }
    if snapshot.counts.is_none() && metrics.time.is_some() {
        graph_view.notes.push("The time of a call is the sum over all its inlined copies.".into());
    }
    graph_view.add_omission_note(pending.len(), "call");
}

/// Returns the calls in `function`. With `entries`, their counts are scaled to a copy with that
/// entry count.
fn collect_pending_calls(
    view: &FileView,
    function: &[DefinitionId],
    parent: usize,
    entries: Option<&ExecutionMetrics>,
    inline_stack: Vec<String>,
) -> Vec<PendingCall> {
    let all_entries = view.compute_entry_metrics(function.iter().copied());
    let pending = list_call_sites(view.snapshot, function).into_iter().map(|site| {
        let metrics = site.call.metrics;
        let metrics = entries
            .map_or(metrics, |entries| view.scale_metrics_to_copy(&metrics, entries, &all_entries));
        PendingCall { parent, site, metrics, inline_stack: inline_stack.clone() }
    });
    pending
        .filter(|call| all_entries.is_never_executed() || !call.metrics.is_never_executed())
        .collect()
}

/// Returns the outcome in the outermost function of `inline_stack` that has a decision, and one
/// representative decision.
fn resolve_decision_in_stack<'i>(
    inlining: &'i InlineReport,
    inline_stack: &[String],
) -> (InlineOutcome, Option<&'i InlineDecision>) {
    let find_in_caller = |caller_symbol: &String| {
        let decisions =
            inlining.remarks.iter().filter(|decision| decision.caller == *caller_symbol);

        let outcomes =
            decisions.map(|decision| (InlineOutcome::from_remark(decision), Some(decision)));
        outcomes.reduce(|a, b| (a.0.combine_with(b.0), a.1))
    };
    match inline_stack.iter().find_map(find_in_caller) {
        Some(decision) if inlining.outcome != InlineOutcome::DeferredToLto => decision,
        _ => (inlining.outcome, inlining.remarks.first()),
    }
}
