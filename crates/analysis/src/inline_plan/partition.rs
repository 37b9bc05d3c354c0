//! The inline plan of one partition, indexed by source call site.

use std::time::Instant;

use hotlens_engine::inliner::{CallGraphEdgeId, CallGraphNodeId, Plan, compute_inline_plan};
use hotlens_engine::model::function::CallId;
use oxc_index::IndexVec;

use super::call_graph::{
    CallContainer, CallGraphBuilder, CallState, CalleeReference, NodeBody, PlanEntry,
};
use super::input::PartitionInput;
use crate::program::PartitionFunction;

pub(crate) struct PartitionPlan {
    pub(super) node_bodies: IndexVec<CallGraphNodeId, NodeBody>,
    pub(super) call_containers: IndexVec<CallGraphEdgeId, CallContainer>,
    pub(super) plan: Plan,
    pub(super) entries: Vec<PlanEntry>,
    /// The source call site and the index of each entry that has one, sorted.
    by_call: Vec<((PartitionFunction, CallId), usize)>,
}

impl PartitionPlan {
    pub(super) fn new(input: &PartitionInput) -> PartitionPlan {
        let start_time = Instant::now();
        let CallGraphBuilder { graph, node_bodies, call_containers, mut entries, .. } =
            CallGraphBuilder::build(input);
        let plan = compute_inline_plan(&graph, input.summary, &input.limits);
        entries.extend(plan.calls.iter_enumerated().map(|(id, call)| PlanEntry {
            container: call_containers[call.site],
            callee: CalleeReference::Defined(node_bodies[graph.sites[call.site].callee].function),
            state: CallState::Planned(id),
        }));
        let mut by_call = Vec::with_capacity(entries.len());
        for (index, PlanEntry { container, .. }) in entries.iter().enumerate() {
            if let Some((copy, call)) = container.origin {
                let function = node_bodies[container.node].get_copied_function(input, copy);
                by_call.push((input.resolve_source_call(function, call), index));
            }
        }
        by_call.sort_unstable();
        tracing::debug!(
            "planned {} calls in {} µs",
            by_call.len(),
            start_time.elapsed().as_micros()
        );
        PartitionPlan { node_bodies, call_containers, plan, entries, by_call }
    }

    /// Returns the index in `entries` of each copy of `call`.
    pub(super) fn find_entries(
        &self,
        caller: PartitionFunction,
        call: CallId,
    ) -> impl Iterator<Item = usize> {
        let tail = &self.by_call[self.by_call.partition_point(|entry| entry.0 < (caller, call))..];
        tail.iter().take_while(move |entry| entry.0 == (caller, call)).map(|entry| entry.1)
    }
}
