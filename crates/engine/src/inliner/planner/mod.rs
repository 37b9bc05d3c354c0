//! The greedy planner, which decides calls from a priority queue, lowest badness first.
//!
//! A key that decreases is updated immediately. A key that increases is detected when the call is
//! popped, and the call is requeued.

mod recursion;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ordered_float::OrderedFloat;
use oxc_index::{IndexVec, index_vec};

use super::cost_benefit::CostBenefit;
use super::cost_model::CostModel;
use super::inline_tree::InlineForest;
use super::{
    CallGraph, CallGraphNodeId, InlineReason, MissReason, Plan, PlanDecision, PlannedCallId,
};

/// The badness, then the stable id.
type PriorityKey = (OrderedFloat<f64>, u64);

pub(super) struct Planner<'a> {
    forest: InlineForest<'a>,
    cost_model: CostModel<'a>,
    /// Whether each function's self-recursive calls have been decided.
    is_recursion_decided: IndexVec<CallGraphNodeId, bool>,
    queue: BinaryHeap<Reverse<(PriorityKey, PlannedCallId)>>,
    /// The current key of each queued call. Its other entries in `queue` are stale.
    keys: IndexVec<PlannedCallId, Option<PriorityKey>>,
    decision_count: u32,
}

impl<'a> Planner<'a> {
    pub fn new(graph: &'a CallGraph, cost_model: CostModel<'a>) -> Planner<'a> {
        Planner {
            forest: InlineForest::new(graph),
            cost_model,
            is_recursion_decided: index_vec![false; graph.nodes.len()],
            queue: BinaryHeap::with_capacity(graph.sites.len()),
            keys: IndexVec::new(),
            decision_count: 0,
        }
    }

    pub fn run(mut self) -> Plan {
        for call in self.forest.calls.indices() {
            self.enqueue_call(call);
        }
        while let Some(Reverse((key, call))) = self.queue.pop() {
            if self.keys[call].take_if(|queued_key| *queued_key == key).is_none()
                || !self.forest.is_live_call(call)
            {
                continue;
            }
            if self.compute_key(call) > key {
                self.enqueue_call(call);
            } else if self.forest.get_site(call).callee == self.forest.calls[call].root {
                self.inline_recursive_calls(call);
            } else {
                self.decide_call(call);
            }
        }
        self.forest.finish()
    }

    fn compute_key(&self, call: PlannedCallId) -> PriorityKey {
        let forced = self.forest.get_site(call).forced;
        let badness = if forced {
            f64::MIN
        } else {
            CostBenefit::from_call(&self.forest, call).compute_badness()
        };
        (OrderedFloat(badness), self.forest.calls[call].id)
    }

    /// Queues `call`, unless it is already queued with an equal or lower key.
    fn enqueue_call(&mut self, call: PlannedCallId) {
        if !self.forest.is_live_call(call) {
            return;
        }
        let key = self.compute_key(call);
        self.keys.resize(self.forest.calls.len(), None);
        if self.keys[call].is_none_or(|queued_key| key < queued_key) {
            self.keys[call] = Some(key);
            self.queue.push(Reverse((key, call)));
        }
    }

    fn create_decision(
        &mut self,
        outcome: Result<InlineReason, MissReason>,
        cost_benefit: &CostBenefit,
    ) -> PlanDecision {
        self.decision_count += 1;

        PlanDecision {
            outcome,
            rank: self.decision_count,
            badness: cost_benefit.compute_badness(),
            saved: cost_benefit.saved,
            growth: cost_benefit.unit_growth,
            caller_growth: cost_benefit.caller_growth,
        }
    }

    fn decide_call(&mut self, call: PlannedCallId) {
        let cost_benefit = CostBenefit::from_call(&self.forest, call);
        let decision = self.create_decision(
            self.cost_model.evaluate_call(&self.forest, call, &cost_benefit),
            &cost_benefit,
        );
        if decision.outcome.is_err() {
            self.forest.calls[call].decision = Some(decision);
            return;
        }
        for copy in self.forest.inline_call(call, decision) {
            self.enqueue_call(copy);
        }
        let (caller, callee) = (self.forest.calls[call].root, self.forest.get_site(call).callee);
        let has_shrunk = cost_benefit.caller_growth < 0
            || cost_benefit.executed_growth < 0 && cost_benefit.unit_growth > 0;
        if has_shrunk {
            self.enqueue_calls_to(caller);
        }
        if self.forest.is_removable_after_last_call(callee) {
            self.enqueue_calls_to(callee);
        }
    }

    fn enqueue_calls_to(&mut self, callee: CallGraphNodeId) {
        for call in self.forest.list_live_calls_to(callee) {
            self.enqueue_call(call);
        }
    }
}
