//! The profitability rules that differ between LLVM's and GCC's inliners.

use super::cost_benefit::CostBenefit;
use super::inline_tree::InlineForest;
use super::{InlineLimits, InlineReason, MissReason, PlannedCallId};
use crate::model::profile_summary::ProfileSummary;
use crate::model::remark::inline::GccInlineParams;

const LLVM_MAX_COLD_GROWTH: i64 = 8;
const LLVM_MAX_HOT_GROWTH: i64 = 10_000;
/// The limit for a warm call without an `InlineCost`.
const LLVM_MAX_WARM_GROWTH: i64 = 45;
const LLVM_MAX_HINTED_GROWTH: i64 = 65;
/// The limit for a warm call that is the last call to a discardable function.
const LLVM_MAX_LAST_CALL_GROWTH: i64 = 3000;
/// The growth of a hot call that is exempt from the minimum gain.
const LLVM_EXEMPT_GROWTH: i64 = 20;

#[derive(Clone, Copy)]
pub(super) enum InlinePolicy {
    Llvm,
    Gcc(GccInlineParams),
}

/// A call whose inlining grows its caller.
pub(super) struct Candidate<'a> {
    pub forest: &'a InlineForest<'a>,
    pub call: PlannedCallId,
    pub cost_benefit: &'a CostBenefit,
    pub is_hot: bool,
    pub is_cold: bool,
}

impl InlinePolicy {
    /// Returns `summary` with the hot threshold of this policy.
    pub fn adjust_summary(self, summary: ProfileSummary) -> ProfileSummary {
        match self {
            InlinePolicy::Llvm => summary,
            InlinePolicy::Gcc(_) => summary.with_gcc_threshold(),
        }
    }

    pub fn check_profitability(
        self,
        candidate: &Candidate,
        summary: ProfileSummary,
        limits: &InlineLimits,
    ) -> Result<InlineReason, MissReason> {
        match self {
            InlinePolicy::Llvm => check_llvm_profitability(candidate, summary, limits),
            InlinePolicy::Gcc(params) => check_gcc_profitability(candidate, params, limits),
        }
    }
}

fn check_llvm_profitability(
    candidate: &Candidate,
    summary: ProfileSummary,
    limits: &InlineLimits,
) -> Result<InlineReason, MissReason> {
    let Candidate { forest, call, cost_benefit, .. } = *candidate;
    let site = forest.get_site(call);
    let growth = cost_benefit.caller_growth;
    let is_last = forest.is_removable_after_last_call(site.callee);
    if candidate.is_hot {
        let charged_growth = (cost_benefit.executed_growth - LLVM_EXEMPT_GROWTH).max(0) as f64;
        let min_saving =
            charged_growth * summary.hot_threshold as f64 * f64::from(limits.least_gain) / 100.0;
        if cost_benefit.saved < min_saving {
            return Err(MissReason::InsufficientGain(min_saving.ceil() as u64));
        }
        let reason = if is_last { InlineReason::LastCall } else { InlineReason::Hot };
        let limit = limits.hot_size.map_or(LLVM_MAX_HOT_GROWTH, i64::from);
        check_size_limit(growth, limit, reason, MissReason::HotSize)
    } else if candidate.is_cold {
        let limit = limits.cold_size.map_or(LLVM_MAX_COLD_GROWTH, i64::from);
        check_size_limit(growth, limit, InlineReason::Small, MissReason::ColdSize)
    } else if is_last {
        let limit = LLVM_MAX_LAST_CALL_GROWTH;
        check_size_limit(growth, limit, InlineReason::LastCall, MissReason::WarmSize)
    } else {
        let default_limit = match site.inline_cost {
            Some(cost) => cost.threshold.into(),
            None if forest.graph.nodes[site.callee].hinted => LLVM_MAX_HINTED_GROWTH,
            None => LLVM_MAX_WARM_GROWTH,
        };
        let limit = limits.warm_size.map_or(default_limit, i64::from);
        check_size_limit(growth, limit, InlineReason::Small, MissReason::WarmSize)
    }
}

fn check_gcc_profitability(
    candidate: &Candidate,
    params: GccInlineParams,
    limits: &InlineLimits,
) -> Result<InlineReason, MissReason> {
    let Candidate { forest, call, cost_benefit, .. } = *candidate;
    let callee = forest.get_site(call).callee;
    let growth = cost_benefit.caller_growth;
    if forest.is_removable_after_last_call(callee) {
        Ok(InlineReason::LastCall)
    } else if growth < params.max_insns_single.into()
        && forest.can_inline_all_without_growth(callee, growth)
    {
        Ok(InlineReason::Small)
    } else if candidate.is_hot {
        let nodes = &forest.graph.nodes;
        let size =
            if nodes[callee].hinted { params.max_insns_single } else { params.max_insns_auto };
        let is_frequent =
            2.0 * cost_benefit.count > nodes[forest.calls[call].root].entry_count as f64;
        let percent = if is_frequent { params.frequent_call_percent.into() } else { 100 };
        let limit = limits.hot_size.map_or(i64::from(size) * percent / 100 - 1, i64::from);
        check_size_limit(growth, limit, InlineReason::Hot, MissReason::HotSize)
    } else if candidate.is_cold {
        let limit = limits.cold_size.map_or(0, i64::from);
        check_size_limit(growth, limit, InlineReason::Small, MissReason::ColdSize)
    } else {
        let limit = limits.warm_size.map_or(0, i64::from);
        check_size_limit(growth, limit, InlineReason::Small, MissReason::WarmSize)
    }
}

fn check_size_limit(
    size: i64,
    limit: i64,
    reason: InlineReason,
    create_miss_reason: fn(i64) -> MissReason,
) -> Result<InlineReason, MissReason> {
    if size <= limit { Ok(reason) } else { Err(create_miss_reason(limit)) }
}
