//! Resolves one copy of a call in a partition's plan against the current program.

use hotlens_engine::Count;
use hotlens_engine::model::cfg_counts::CfgCounts;
use hotlens_engine::model::function::CallId;
use hotlens_engine::model::instrumented::CopyId;

use super::PlanOutcome;
use super::call_graph::{CallState, CalleeReference, NodeBody, PlanEntry};
use super::partition::PartitionPlan;
use crate::counts::ProgramCounts;
use crate::program::demangle::split_record_name;
use crate::program::{BodyId, DefinitionId, PartitionFunction};

/// One copy of a call site in an inline plan.
#[derive(Clone, Copy)]
pub struct InlineContext<'p> {
    pub(super) counts: &'p ProgramCounts,
    pub(super) partition_index: usize,
    pub(super) partition: &'p PartitionPlan,
    pub(super) entry: &'p PlanEntry,
}

impl<'p> InlineContext<'p> {
    pub fn get_outcome(&self) -> PlanOutcome {
        let plan = &self.partition.plan;
        match self.entry.state {
            CallState::EarlyInlined(_) => PlanOutcome::EarlyInlined,
            CallState::Blocked(blocker, _) => PlanOutcome::Blocked(blocker),
            CallState::Planned(id) => PlanOutcome::Decided {
                decision: plan.calls[id].decision,
                unit_size: plan.size_before,
            },
        }
    }

    pub fn get_partition_id(&self) -> usize {
        self.partition_index
    }

    /// Returns a key that is equal for the copies of one link-once body in several units.
    pub fn get_identity(&self) -> (BodyId, Option<(CopyId, CallId)>) {
        let container = self.entry.container;
        (self.resolve_body(self.partition.node_bodies[container.node]), container.origin)
    }

    pub fn get_callee_symbol(&self) -> Option<&'p str> {
        match self.entry.callee {
            CalleeReference::Defined(id) => {
                Some(&self.counts.program.get_function(self.resolve_function(id)).symbol)
            }
            CalleeReference::Named(name) => {
                Some(split_record_name(self.counts.resolved.profile.names.get(&name)?).1)
            }
        }
    }

    /// Returns the count of this copy, or `None` for an early-inlined copy, whose count is more
    /// expensive to compute.
    pub fn get_planned_count(&self) -> Option<f64> {
        match self.entry.state {
            CallState::EarlyInlined(_) => None,
            CallState::Blocked(_, count) => Some(count as f64),
            CallState::Planned(id) => Some(self.partition.plan.calls[id].count),
        }
    }

    /// Returns the callee of an early-inlined copy and the counts measured in that copy, or `None`
    /// for any other copy.
    pub fn compute_early_inlined_counts(&self) -> Option<(DefinitionId, CfgCounts)> {
        let CallState::EarlyInlined(copy) = self.entry.state else { return None };
        let CalleeReference::Defined(callee) = self.entry.callee else { return None };
        let callee = self.resolve_function(callee);
        let body = self.partition.node_bodies[self.entry.container.node];
        let unit = self.resolve_unit(body.function);
        let mut copies = self.counts.compute_copy_counts(
            self.resolve_body(body),
            unit,
            body.instrumented_index,
        )?;
        let zero_counts =
            || CfgCounts::uniform(&self.counts.program.get_function(callee).graph, Count::ZERO);
        Some((callee, copies.swap_remove(copy).unwrap_or_else(zero_counts)))
    }

    /// Returns the inline stack, from the function that finally contains the copy to the one with
    /// the call expression.
    pub fn build_inline_stack(&self) -> Vec<DefinitionId> {
        let program = &self.counts.program;
        let PartitionPlan { node_bodies, call_containers, plan, .. } = self.partition;
        let planned = if let CallState::Planned(id) = self.entry.state { Some(id) } else { None };
        let outer_calls = std::iter::successors(planned, |&id| plan.calls[id].parent).skip(1);
        let outer_containers = outer_calls.map(|id| call_containers[plan.calls[id].site]);
        let mut inline_stack = Vec::new();
        for container in std::iter::once(self.entry.container).chain(outer_containers) {
            let body = node_bodies[container.node];
            let unit = self.resolve_unit(body.function);
            let copies =
                &program.get_unit(unit).instrumented_functions[body.instrumented_index].copies;
            let ancestors = std::iter::successors(container.origin, |&(copy, _)| copies[copy].call);
            for (copy, _) in ancestors.filter(|&(copy, _)| copy != 0) {
                inline_stack.push(program.get_definition_id(unit, copies[copy].function));
            }
            inline_stack.push(self.resolve_function(body.function));
        }
        inline_stack.reverse();
        inline_stack
    }

    fn resolve_unit(&self, id: PartitionFunction) -> usize {
        self.counts.program.partitions[self.partition_index][id.unit]
    }

    fn resolve_function(&self, id: PartitionFunction) -> DefinitionId {
        self.counts.program.get_definition_id(self.resolve_unit(id), id.function)
    }

    fn resolve_body(&self, body: NodeBody) -> BodyId {
        self.counts.program.get_unit_bodies(self.resolve_unit(body.function))
            [body.instrumented_index]
    }
}
