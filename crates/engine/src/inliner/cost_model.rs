//! The inliner's cost model: the limits on recursion, depth and growth, and a policy for the rest.

use super::cost_benefit::CostBenefit;
use super::inline_tree::InlineForest;
use super::policy::{Candidate, InlinePolicy};
use super::{InlineLimits, InlineReason, MissReason, PlannedCallId};
use crate::model::profile_summary::ProfileSummary;

/// Growth limits treat smaller functions and units as if they had these sizes.
const LARGE_FUNCTION_SIZE: i64 = 2700;
const LARGE_UNIT_SIZE: i64 = 10_000;
/// This limit and the next bound the size of the plan where inlining adds no code.
const MAX_INLINE_DEPTH: u32 = 64;
const MAX_COPIES_PER_SITE: usize = 32;

pub(super) struct CostModel<'l> {
    policy: InlinePolicy,
    summary: ProfileSummary,
    pub limits: &'l InlineLimits,
}

impl<'l> CostModel<'l> {
    pub fn new(policy: InlinePolicy, summary: ProfileSummary, limits: &'l InlineLimits) -> Self {
        CostModel { policy, summary: policy.adjust_summary(summary), limits }
    }

    pub fn is_hot(&self, count: f64) -> bool {
        count.round() >= self.summary.hot_threshold as f64
    }

    fn is_cold(&self, count: f64) -> bool {
        count.round() <= self.summary.cold_threshold as f64
    }

    /// Decides a `call` whose callee is not its root.
    pub fn evaluate_call(
        &self,
        forest: &InlineForest,
        call: PlannedCallId,
        cost_benefit: &CostBenefit,
    ) -> Result<InlineReason, MissReason> {
        let site = forest.get_site(call);
        // If the compiler computed a cost for the call, its arguments rule out the recursion.
        let is_recursive = forest.is_self_recursive(site.callee) && site.inline_cost.is_none();
        if is_recursive || forest.iter_enclosing_callees(call).any(|callee| callee == site.callee) {
            return Err(MissReason::RecursiveCallee);
        }
        let reason = if site.forced {
            InlineReason::Forced
        } else {
            self.check_profitability(forest, call, cost_benefit)?
        };
        if forest.iter_enclosing_callees(call).count() as u32 + forest.trees[site.callee].height
            >= MAX_INLINE_DEPTH
        {
            return Err(MissReason::InlineDepth(MAX_INLINE_DEPTH));
        }
        let root = forest.calls[call].root;
        let caller_size = i64::from(forest.graph.nodes[root].size);
        let largest = caller_size.max(forest.trees[site.callee].size).max(LARGE_FUNCTION_SIZE);
        let limit = add_percent(largest, self.limits.caller_growth);
        let grows = !site.forced && cost_benefit.caller_growth > 0;
        if grows && forest.trees[root].size + cost_benefit.caller_growth > limit {
            return Err(MissReason::CallerGrowth(limit));
        }
        self.check_unit_growth(forest, if site.forced { 0 } else { cost_benefit.unit_growth })?;
        Ok(reason)
    }

    pub fn check_unit_growth(&self, forest: &InlineForest, growth: i64) -> Result<(), MissReason> {
        let limit = add_percent(forest.size_before.max(LARGE_UNIT_SIZE), self.limits.unit_growth);
        let max_copies =
            MAX_COPIES_PER_SITE * forest.graph.sites.len().max(LARGE_UNIT_SIZE as usize);
        if growth > 0 && forest.size + growth > limit || forest.calls.len() > max_copies {
            return Err(MissReason::UnitGrowth(limit));
        }
        Ok(())
    }

    fn check_profitability(
        &self,
        forest: &InlineForest,
        call: PlannedCallId,
        cost_benefit: &CostBenefit,
    ) -> Result<InlineReason, MissReason> {
        if cost_benefit.caller_growth <= 0 {
            return Ok(InlineReason::NoGrowth);
        }
        let candidate = Candidate {
            forest,
            call,
            cost_benefit,
            is_hot: self.is_hot(cost_benefit.count),
            is_cold: self.is_cold(cost_benefit.count),
        };
        self.policy.check_profitability(&candidate, self.summary, self.limits)
    }
}

fn add_percent(size: i64, percent: u32) -> i64 {
    size.saturating_add(size.saturating_mul(percent.into()) / 100)
}
