//! The growth that inlining a call causes, and the time that it saves.

use super::PlannedCallId;
use super::inline_tree::InlineForest;

#[derive(Clone, Copy)]
pub(super) struct CostBenefit {
    pub count: f64,
    pub saved: f64,
    pub caller_growth: i64,
    /// `caller_growth`, minus the callee's size if its body is removed.
    pub unit_growth: i64,
    pub executed_growth: i64,
}

impl CostBenefit {
    pub fn from_call(forest: &InlineForest, call: PlannedCallId) -> CostBenefit {
        let site = forest.get_site(call);
        let count = forest.get_call_count(call);
        let body = &forest.trees[site.callee];
        let (caller_growth, executed_growth) = forest.estimate_growth(call, body);
        let removed_body_count = i64::from(forest.is_removable_after_last_call(site.callee));
        CostBenefit {
            count,
            saved: count * f64::from(site.overhead),
            caller_growth,
            unit_growth: caller_growth - removed_body_count * body.size,
            executed_growth: executed_growth - removed_body_count * body.executed_size,
        }
    }

    pub fn compute_badness(&self) -> f64 {
        if self.unit_growth <= 0 {
            self.unit_growth as f64
        } else {
            // Both terms are at least 1, so that unexecuted calls are ordered too.
            self.executed_growth.max(1) as f64 / (self.saved + 1.0)
        }
    }
}
