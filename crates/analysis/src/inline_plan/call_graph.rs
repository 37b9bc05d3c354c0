//! Builds the inline planner's call graph from the instrumented bodies of a partition.
//!
//! A PGO build starts from those bodies: small calls are already inlined, and every remaining call
//! has its own count.

use std::cmp::Reverse;

use hotlens_engine::counts::attribution::compute_instrumented_counts;
use hotlens_engine::inliner::{
    CallGraph, CallGraphEdge, CallGraphEdgeId, CallGraphNode, CallGraphNodeId, PlannedCallId,
};
use hotlens_engine::model::function::{CallId, InlineAttribute, Linkage};
use hotlens_engine::model::instrumentation_profile::{NameHash, Record};
use hotlens_engine::model::instrumented::{
    CopyId, InlineBlocker, InstrumentedCall, InstrumentedCallTarget, InstrumentedFunction,
};
use hotlens_engine::model::remark::inline::InlineDecision;
use hotlens_engine::{BlockId, hash_u64};
use oxc_index::IndexVec;
use rustc_hash::FxHashMap;

use super::input::PartitionInput;
use crate::matching::RecordMatch;
use crate::program::PartitionFunction;

/// Indirect call promotion takes at most this many targets, each with at least
/// `MIN_PROMOTED_TARGET_FRACTION` of the remaining calls.
const MAX_PROMOTED_TARGETS: usize = 3;
const MIN_PROMOTED_TARGET_FRACTION: f64 = 0.3;

/// The instrumented function that a call graph node represents.
#[derive(Clone, Copy)]
pub(super) struct NodeBody {
    pub function: PartitionFunction,
    pub instrumented_index: usize,
}

impl NodeBody {
    fn get_instrumented_function(self, input: &PartitionInput) -> &InstrumentedFunction {
        let unit = &input.units[self.function.unit].compiled.value;
        &unit.instrumented_functions[self.instrumented_index]
    }

    fn get_record(self, input: &PartitionInput) -> &RecordMatch {
        &input.units[self.function.unit].bodies[self.instrumented_index].1
    }

    /// Returns the source function of the inlined `copy`.
    pub fn get_copied_function(self, input: &PartitionInput, copy: CopyId) -> PartitionFunction {
        let function = self.get_instrumented_function(input).copies[copy].function;
        PartitionFunction { function, ..self.function }
    }
}

/// The node and the inlined copy that contain a call before planning.
#[derive(Clone, Copy)]
pub(super) struct CallContainer {
    pub node: CallGraphNodeId,
    pub origin: Option<(CopyId, CallId)>,
}

#[derive(Clone, Copy)]
pub(super) enum CalleeReference {
    Defined(PartitionFunction),
    Named(NameHash),
}

#[derive(Clone, Copy)]
pub(super) struct PlanEntry {
    pub container: CallContainer,
    pub callee: CalleeReference,
    pub state: CallState,
}

#[derive(Clone, Copy)]
pub(super) enum CallState {
    /// Inlined before instrumentation. Contains the resulting copy.
    EarlyInlined(CopyId),
    Blocked(InlineBlocker, u64),
    Planned(PlannedCallId),
}

pub(super) struct CallGraphBuilder<'a> {
    pub graph: CallGraph,
    pub node_bodies: IndexVec<CallGraphNodeId, NodeBody>,
    pub call_containers: IndexVec<CallGraphEdgeId, CallContainer>,
    /// The calls that the planner does not decide: early-inlined and blocked calls.
    pub entries: Vec<PlanEntry>,
    input: &'a PartitionInput,
    /// Nodes by name and defining unit. The unit is `None` for a function that other units can
    /// call.
    by_name: FxHashMap<(NameHash, Option<usize>), CallGraphNodeId>,
}

impl<'a> CallGraphBuilder<'a> {
    pub fn build(input: &'a PartitionInput) -> CallGraphBuilder<'a> {
        let mut builder = CallGraphBuilder {
            graph: CallGraph::default(),
            node_bodies: IndexVec::new(),
            call_containers: IndexVec::new(),
            entries: Vec::new(),
            input,
            by_name: FxHashMap::default(),
        };
        if let Some(unit) = input.units.iter().find(|unit| unit.compiled.origin.is_gcc()) {
            let params = unit.remarks.as_ref().and_then(|remarks| remarks.get_gcc_inline_params());
            builder.graph.gcc_params = Some(params.unwrap_or_default());
        }
        let mut by_body_number = FxHashMap::default();
        for unit in 0..input.units.len() {
            builder.add_nodes(unit, &mut by_body_number);
        }
        for node in builder.node_bodies.indices() {
            builder.add_calls(node);
        }
        builder
    }

    fn add_nodes(&mut self, unit: usize, by_body_number: &mut FxHashMap<usize, CallGraphNodeId>) {
        let unit_input = &self.input.units[unit];
        let remarks = unit_input.get_non_pgo_remarks();
        let instrumented_functions = &unit_input.compiled.value.instrumented_functions;
        for (instrumented_index, instrumented) in instrumented_functions.iter().enumerate() {
            if !instrumented.counts_outer_function() {
                continue;
            }
            let (body_number, record) = &unit_input.bodies[instrumented_index];
            let id = PartitionFunction { unit, function: instrumented.get_function_id() };
            let function = self.input.get_function(id);
            let node = *by_body_number.entry(*body_number).or_insert_with(|| {
                let size = instrumented.inline_summary.sizes.iter().sum();
                self.node_bodies.push(NodeBody { function: id, instrumented_index });
                self.graph.nodes.push(CallGraphNode {
                    entry_count: 0,
                    size,
                    executed_size: size,
                    hinted: function.inline_attribute == InlineAttribute::Hint
                        || remarks.is_some_and(|remarks| remarks.has_inline_hint(&function.symbol)),
                    discardable: instrumented.inline_summary.discardable,
                })
            });
            self.by_name.insert((instrumented.key.name, Some(unit)), node);
            // If two programs define functions with the same name, prefers the one that matches the
            // profile.
            if function.linkage != Linkage::Internal || record.is_ok() {
                let existing = self.by_name.entry((instrumented.key.name, None)).or_insert(node);
                if self.node_bodies[*existing].get_record(self.input).is_err() {
                    *existing = node;
                }
            }
        }
    }

    fn add_calls(&mut self, node: CallGraphNodeId) {
        let input = self.input;
        let body = self.node_bodies[node];
        let instrumented = body.get_instrumented_function(input);
        let Ok(record) = body.get_record(input) else {
            // A body without counts cannot be planned, so its callees must not be discarded.
            for call in &instrumented.calls {
                if let InstrumentedCallTarget::Direct(name) = call.target
                    && let Some(callee) = self.find_node(name, body.function.unit)
                {
                    self.graph.nodes[callee].discardable = false;
                }
            }
            return;
        };
        let unit = &input.units[body.function.unit].compiled.value;
        let counts =
            record.was_executed().then(|| compute_instrumented_counts(unit, instrumented, record));
        let count = |block: BlockId| counts.as_ref().map_or(0, |counts| counts.blocks[block].low);
        let block_sizes = instrumented.inline_summary.sizes.iter_enumerated();
        self.graph.nodes[node].executed_size =
            block_sizes.filter(|&(block, _)| count(block) > 0).map(|(_, size)| size).sum();
        self.graph.nodes[node].entry_count = counts.as_ref().map_or(0, |counts| counts.entry.low);

        for (id, copy) in
            instrumented.copies.iter_enumerated().filter(|(_, copy)| copy.call.is_some())
        {
            let callee = body.get_copied_function(input, id);
            // A `noinline` callee can appear as a copy too, because an unused call is deleted.
            let state = if input.get_function(callee).inline_attribute == InlineAttribute::Never {
                CallState::Blocked(InlineBlocker::NoInlineAttribute, 0)
            } else {
                CallState::EarlyInlined(id)
            };
            let container = CallContainer { node, origin: copy.call };
            self.entries.push(PlanEntry {
                container,
                callee: CalleeReference::Defined(callee),
                state,
            });
        }
        for (ordinal, call) in instrumented.calls.iter().enumerate() {
            let id = hash_u64(instrumented.key.name ^ hash_u64(ordinal as u64));
            match call.target {
                InstrumentedCallTarget::Direct(name) => {
                    self.add_call(node, call, id, (name, count(call.block)), true)
                }
                InstrumentedCallTarget::Indirect(site) => {
                    for (target, is_promoted) in
                        classify_indirect_targets(record, site, count(call.block))
                    {
                        self.add_call(node, call, id ^ target.0, target, is_promoted);
                    }
                }
            }
        }
    }

    fn find_node(&self, name: NameHash, unit: usize) -> Option<CallGraphNodeId> {
        [Some(unit), None].iter().find_map(|&unit| self.by_name.get(&(name, unit))).copied()
    }

    fn add_call(
        &mut self,
        caller: CallGraphNodeId,
        call: &InstrumentedCall,
        id: u64,
        (name, count): (NameHash, u64),
        is_candidate: bool,
    ) {
        let container = CallContainer { node: caller, origin: call.origin };
        let Some(callee) = self.find_node(name, self.node_bodies[caller].function.unit) else {
            let state = CallState::Blocked(InlineBlocker::NoBody, count);
            return self.entries.push(PlanEntry {
                container,
                callee: CalleeReference::Named(name),
                state,
            });
        };
        let callee_function = self.node_bodies[callee].function;
        let function = self.input.get_function(callee_function);
        let remark = self.find_non_pgo_remark(container, &function.symbol);
        let attribute = if call.inline_attribute == InlineAttribute::None {
            function.inline_attribute
        } else {
            call.inline_attribute
        };
        let blocker = self.find_inline_blocker(caller, callee, attribute).or(if !is_candidate {
            Some(InlineBlocker::RareTarget)
        } else {
            remark
                .is_some_and(InlineDecision::is_never_inlinable)
                .then_some(InlineBlocker::RejectedByCompiler)
        });
        if let Some(blocker) = blocker {
            self.graph.nodes[callee].discardable = false;
            let state = CallState::Blocked(blocker, count);
            return self.entries.push(PlanEntry {
                container,
                callee: CalleeReference::Defined(callee_function),
                state,
            });
        }
        self.call_containers.push(container);
        self.graph.sites.push(CallGraphEdge {
            id,
            caller,
            callee,
            count,
            overhead: call.size,
            forced: attribute == InlineAttribute::Always,
            speculative: matches!(call.target, InstrumentedCallTarget::Indirect(_)),
            inline_cost: remark.and_then(|remark| remark.inline_cost),
        });
    }

    fn find_inline_blocker(
        &self,
        caller: CallGraphNodeId,
        callee: CallGraphNodeId,
        attribute: InlineAttribute,
    ) -> Option<InlineBlocker> {
        let node_bodies = [caller, callee].map(|id| self.node_bodies[id]);
        let [caller_summary, callee_summary] = node_bodies
            .map(|node_body| &node_body.get_instrumented_function(self.input).inline_summary);
        let is_optimized = node_bodies
            .iter()
            .all(|node_body| self.input.get_function(node_body.function).is_optimized);
        if attribute != InlineAttribute::Always && !is_optimized {
            Some(InlineBlocker::Unoptimized)
        } else if attribute == InlineAttribute::Never {
            Some(InlineBlocker::NoInlineAttribute)
        } else if !callee_summary
            .features
            .iter()
            .all(|feature| caller_summary.features.contains(feature))
        {
            Some(InlineBlocker::TargetFeatureMismatch)
        } else {
            callee_summary.blocker.filter(|&blocker| {
                attribute != InlineAttribute::Always || blocker != InlineBlocker::DynamicAlloca
            })
        }
    }

    /// Returns the non-PGO build's remark on the call in this body, or else in the function that
    /// contains the call expression.
    fn find_non_pgo_remark(
        &self,
        container: CallContainer,
        callee: &str,
    ) -> Option<&'a InlineDecision> {
        let input = self.input;
        let body = self.node_bodies[container.node];
        let (copy, call) = container.origin?;
        let copied_function = body.get_copied_function(input, copy);
        let (source_function, call) = input.resolve_source_call(copied_function, call);
        let position = input.get_function(source_function).calls[call].position?;
        let remarks = input.units[body.function.unit].get_non_pgo_remarks()?;
        [body.function, copied_function].into_iter().find_map(|caller| {
            remarks.find_remark(position, &input.get_function(caller).symbol, callee)
        })
    }
}

/// Returns the targets of an indirect call, each with whether it qualifies for indirect call
/// promotion.
fn classify_indirect_targets(
    record: &Record,
    site: u32,
    mut remaining_count: u64,
) -> Vec<((NameHash, u64), bool)> {
    let mut targets = record.targets.get(site as usize).cloned().unwrap_or_default();
    targets.sort_by_key(|&(_, count)| Reverse(count));
    let mut is_promoted = true;
    let classified = targets.into_iter().enumerate().map(|(rank, target)| {
        is_promoted &= rank < MAX_PROMOTED_TARGETS
            && target.1 as f64 >= MIN_PROMOTED_TARGET_FRACTION * remaining_count as f64;
        remaining_count = remaining_count.saturating_sub(target.1);
        (target, is_promoted)
    });
    classified.collect()
}
