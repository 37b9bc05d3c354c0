//! Recursive inlining. Self-recursive calls have a separate queue, most frequent first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ordered_float::OrderedFloat;

use super::Planner;
use crate::inliner::cost_benefit::CostBenefit;
use crate::inliner::{InlineReason, MissReason, PlannedCallId};

/// A recursive call is inlined only if it has at least this frequency per function entry.
const MIN_RECURSIVE_CALL_FREQUENCY: f64 = 0.1;

impl Planner<'_> {
    /// Decides every self-recursive call of the function that contains `first`.
    pub(super) fn inline_recursive_calls(&mut self, first: PlannedCallId) {
        let root = self.forest.calls[first].root;
        if self.is_recursion_decided[root] {
            // Inlining another function exposed this call after the recursion was decided.
            if self.forest.calls[first].decision.is_none() {
                let decision = self.create_decision(
                    Err(MissReason::RecursiveCallee),
                    &CostBenefit::from_call(&self.forest, first),
                );
                self.forest.calls[first].decision = Some(decision);
            }
            return;
        }
        self.is_recursion_decided[root] = true;
        let (body, calls) = self.forest.clone_body(root);
        let mut queue = BinaryHeap::new();
        let mut exposed = body.calls.clone();
        // The executions of the source body per function entry, summed over all its copies.
        let mut body_frequency = 1.0;
        loop {
            for call in exposed {
                if self.forest.get_site(call).callee != root {
                    self.enqueue_call(call);
                } else if self.forest.is_live_call(call) {
                    let pending_call = &self.forest.calls[call];
                    queue.push((
                        OrderedFloat(pending_call.frequency),
                        Reverse(pending_call.id),
                        call,
                    ));
                }
            }
            let Some((OrderedFloat(frequency), _, call)) = queue.pop() else { return };
            let (growth, executed_growth) = self.forest.estimate_growth(call, &body);
            // Recursive inlining divides the counts among the copies, but must not make them less
            // hot.
            let cost_benefit = CostBenefit {
                count: frequency * body.entry_count,
                caller_growth: growth,
                unit_growth: growth,
                executed_growth,
                ..CostBenefit::from_call(&self.forest, call)
            };
            let decision = self
                .create_decision(self.evaluate_recursive_call(call, &cost_benefit), &cost_benefit);
            exposed = Vec::new();
            if decision.outcome.is_ok() {
                exposed.extend(self.forest.clone_into_caller(call, decision, &body, &calls));
                body_frequency += frequency;
                self.forest.trees[root].entry_count = body.entry_count / body_frequency;
            } else {
                self.forest.calls[call].decision = Some(decision);
            }
        }
    }

    fn evaluate_recursive_call(
        &self,
        call: PlannedCallId,
        cost_benefit: &CostBenefit,
    ) -> Result<InlineReason, MissReason> {
        let forest = &self.forest;
        let limits = self.cost_model.limits;
        let root = forest.calls[call].root;
        let depth =
            forest.iter_enclosing_callees(call).filter(|&callee| callee == root).count() as u32 + 1;
        if !self.cost_model.is_hot(cost_benefit.count)
            || forest.calls[call].frequency < MIN_RECURSIVE_CALL_FREQUENCY
        {
            Err(MissReason::RareRecursion)
        } else if depth > limits.recursion_depth {
            Err(MissReason::RecursionDepth(limits.recursion_depth))
        } else if forest.trees[root].size + cost_benefit.caller_growth
            > limits.recursion_size.into()
        {
            Err(MissReason::RecursionSize(limits.recursion_size.into()))
        } else {
            self.cost_model
                .check_unit_growth(forest, cost_benefit.unit_growth)
                .map(|()| InlineReason::Recursion { depth })
        }
    }
}
