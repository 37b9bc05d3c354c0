//! Inline trees: each function is a tree of inlined and remaining calls, with their counts.
//!
//! A call stores its frequency per entry into its root, and only roots have counts. Every inlined
//! copy, including the last, is therefore scaled to its call, whatever other units added to the
//! callee's counts. A callee whose entry count has dropped to zero still passes on the relative
//! frequencies of its calls.

use oxc_index::IndexVec;

use super::{
    CallGraph, CallGraphEdge, CallGraphEdgeId, CallGraphNodeId, Plan, PlanDecision, PlannedCall,
    PlannedCallId,
};
use crate::hash_u64;

/// The size of the target comparison that guards a speculatively inlined body.
const GUARD_SIZE: i64 = 2;

#[derive(Clone, Copy)]
pub(super) struct CallCopy {
    pub site: CallGraphEdgeId,
    /// A hash of the ids of the site and of all enclosing inlined calls.
    pub id: u64,
    pub root: CallGraphNodeId,
    pub parent: Option<PlannedCallId>,
    pub frequency: f64,
    pub decision: Option<PlanDecision>,
}

impl CallCopy {
    pub fn is_inlined(&self) -> bool {
        self.decision.is_some_and(|decision| decision.outcome.is_ok())
    }
}

#[derive(Clone, Default)]
pub(super) struct InlineTree {
    pub entry_count: f64,
    pub size: i64,
    pub executed_size: i64,
    /// The maximum nesting depth of its inlined calls.
    pub height: u32,
    /// Sorted by id, so that a call follows its parent.
    pub calls: Vec<PlannedCallId>,
    pub is_discarded: bool,
}

/// The calls to one function that are not inlined.
#[derive(Clone, Default)]
struct Callers {
    /// May also contain calls that have since been inlined or discarded.
    calls: Vec<PlannedCallId>,
    count: usize,
    recursive_count: usize,
}

pub(super) struct InlineForest<'g> {
    pub graph: &'g CallGraph,
    pub trees: IndexVec<CallGraphNodeId, InlineTree>,
    pub calls: IndexVec<PlannedCallId, CallCopy>,
    callers: IndexVec<CallGraphNodeId, Callers>,
    pub size_before: i64,
    pub size: i64,
}

impl<'g> InlineForest<'g> {
    pub fn new(graph: &'g CallGraph) -> InlineForest<'g> {
        let trees = graph.nodes.iter().map(|node| InlineTree {
            entry_count: node.entry_count as f64,
            size: node.size.into(),
            executed_size: node.executed_size.into(),
            ..InlineTree::default()
        });
        let size = graph.nodes.iter().map(|node| i64::from(node.size)).sum();
        let mut forest = InlineForest {
            graph,
            trees: trees.collect(),
            calls: IndexVec::with_capacity(2 * graph.sites.len()),
            callers: graph.nodes.iter().map(|_| Callers::default()).collect(),
            size_before: size,
            size,
        };
        for (site, &CallGraphEdge { id, caller: root, count, .. }) in graph.sites.iter_enumerated()
        {
            // A function that made a call was entered, even if its entry count is 0.
            let entries = &mut forest.trees[root].entry_count;
            *entries = entries.max(count.min(1) as f64);
            let frequency = count as f64 / entries.max(1.0);
            forest.add_call(CallCopy { site, id, root, parent: None, frequency, decision: None });
        }
        forest
    }

    fn add_call(&mut self, call: CallCopy) {
        let id = self.calls.push(call);
        self.trees[call.root].calls.push(id);
        if !call.is_inlined() {
            let callee = self.get_site(id).callee;
            let callers = &mut self.callers[callee];
            callers.calls.push(id);
            callers.count += 1;
            callers.recursive_count += usize::from(callee == call.root);
        }
    }

    fn remove_caller(&mut self, call: PlannedCallId) {
        let callee = self.get_site(call).callee;
        self.callers[callee].count -= 1;
        self.callers[callee].recursive_count -= usize::from(callee == self.calls[call].root);
    }

    pub fn get_site(&self, call: PlannedCallId) -> &'g CallGraphEdge {
        &self.graph.sites[self.calls[call].site]
    }

    pub fn get_call_count(&self, call: PlannedCallId) -> f64 {
        self.trees[self.calls[call].root].entry_count * self.calls[call].frequency
    }

    /// Returns whether `call` is not inlined and its root is not discarded.
    pub fn is_live_call(&self, call: PlannedCallId) -> bool {
        !self.calls[call].is_inlined() && !self.trees[self.calls[call].root].is_discarded
    }

    pub fn list_live_calls_to(&mut self, callee: CallGraphNodeId) -> Vec<PlannedCallId> {
        let mut live_calls = std::mem::take(&mut self.callers[callee].calls);
        live_calls.retain(|&call| self.is_live_call(call));
        self.callers[callee].calls.clone_from(&live_calls);
        live_calls
    }

    pub fn is_removable_after_last_call(&self, callee: CallGraphNodeId) -> bool {
        self.graph.nodes[callee].discardable && self.callers[callee].count == 1
    }

    /// Returns whether inlining all calls to `callee`, each adding `growth`, does not grow the
    /// unit.
    pub fn can_inline_all_without_growth(&self, callee: CallGraphNodeId, growth: i64) -> bool {
        self.graph.nodes[callee].discardable
            && self.callers[callee].count as i64 * growth <= self.trees[callee].size
    }

    pub fn is_self_recursive(&self, node: CallGraphNodeId) -> bool {
        self.callers[node].recursive_count > 0
    }

    /// Iterates over the callees of the inlined calls that enclose `call`, innermost first.
    pub fn iter_enclosing_callees(
        &self,
        call: PlannedCallId,
    ) -> impl Iterator<Item = CallGraphNodeId> {
        std::iter::successors(self.calls[call].parent, |&outer| self.calls[outer].parent)
            .map(|outer| self.get_site(outer).callee)
    }

    /// Returns the size that a copy of `body` adds to the caller: in total, and in executed code.
    pub fn estimate_growth(&self, call: PlannedCallId, body: &InlineTree) -> (i64, i64) {
        let site = self.get_site(call);
        let overhead = i64::from(site.overhead);
        let callee_size = i64::from(self.graph.nodes[site.callee].size);
        // If the callee has calls, a cost above its own size comes from their inlined bodies.
        let min_folded = if body.calls.is_empty() { i64::MIN } else { 0 };
        let folded = site.inline_cost.map_or(0, |cost| {
            (callee_size - overhead - i64::from(cost.growth)).clamp(min_folded, callee_size)
        });
        let replaced = if site.speculative { -GUARD_SIZE } else { overhead };
        let size = (body.size - folded).max(0);
        (size - replaced, body.executed_size.min(size) - replaced)
    }

    /// Replaces `call` with a copy of `body`, and returns the copies of its calls.
    pub fn clone_into_caller(
        &mut self,
        call: PlannedCallId,
        decision: PlanDecision,
        body: &InlineTree,
        calls: &[CallCopy],
    ) -> impl Iterator<Item = PlannedCallId> + use<> {
        let (growth, executed_growth) = self.estimate_growth(call, body);
        let height = self.iter_enclosing_callees(call).count() as u32 + 1 + body.height;
        self.remove_caller(call);
        self.calls[call].decision = Some(decision);
        let CallCopy { root, id, frequency, .. } = self.calls[call];
        let tree = &mut self.trees[root];
        let growth = growth.max(-tree.size);
        tree.size += growth;
        if frequency > 0.0 {
            tree.executed_size += executed_growth;
        }
        tree.executed_size = tree.executed_size.clamp(0, tree.size);
        tree.height = tree.height.max(height);
        self.size += growth;

        let first = self.calls.len();
        let copy_of = |original: PlannedCallId| {
            PlannedCallId::new(first + body.calls.partition_point(|&other| other < original))
        };
        for original in calls {
            self.add_call(CallCopy {
                site: original.site,
                id: hash_u64(hash_u64(id) ^ original.id),
                root,
                parent: Some(original.parent.map_or(call, copy_of)),
                frequency: original.frequency * frequency,
                decision: if original.is_inlined() { original.decision } else { None },
            });
        }
        (first..self.calls.len()).map(PlannedCallId::new)
    }

    /// Returns a copy of the current inline tree and calls of `node`.
    pub fn clone_body(&self, node: CallGraphNodeId) -> (InlineTree, Vec<CallCopy>) {
        let tree = self.trees[node].clone();
        let calls = tree.calls.iter().map(|&call| self.calls[call]).collect();
        (tree, calls)
    }

    /// Inlines a non-recursive `call`. The callee's out-of-line body keeps the remaining entry
    /// count.
    pub fn inline_call(
        &mut self,
        call: PlannedCallId,
        decision: PlanDecision,
    ) -> impl Iterator<Item = PlannedCallId> + use<> {
        let callee = self.get_site(call).callee;
        let (body, calls) = self.clone_body(callee);
        let is_last = self.is_removable_after_last_call(callee);
        self.trees[callee].entry_count = (body.entry_count - self.get_call_count(call)).max(0.0);
        let copies = self.clone_into_caller(call, decision, &body, &calls);
        if is_last {
            let live_calls = body.calls.iter().zip(&calls).filter(|(_, call)| !call.is_inlined());
            for (&call, _) in live_calls {
                self.remove_caller(call);
            }
            self.trees[callee].is_discarded = true;
            self.size -= body.size;
        }
        copies
    }

    pub fn finish(self) -> Plan {
        let mut calls = IndexVec::with_capacity(self.calls.len());
        let mut new_ids =
            IndexVec::<PlannedCallId, Option<PlannedCallId>>::with_capacity(self.calls.len());
        for (id, &CallCopy { site, root, parent, decision, .. }) in self.calls.iter_enumerated() {
            let parent = parent.and_then(|outer| new_ids[outer]);
            let decision = if self.trees[root].is_discarded { None } else { decision };
            new_ids.push(decision.map(|decision| {
                calls.push(PlannedCall {
                    site,
                    root,
                    parent,
                    count: self.get_call_count(id),
                    decision,
                })
            }));
        }
        Plan {
            calls,
            entry_counts: self
                .trees
                .iter()
                .map(|tree| (!tree.is_discarded).then_some(tree.entry_count))
                .collect(),
            size_before: self.size_before,
            size_after: self.size,
        }
    }
}
