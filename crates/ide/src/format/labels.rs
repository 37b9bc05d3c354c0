//! Short labels for inline outcomes and their reasons. JSON output contains the reasons verbatim.

use hotlens_analysis::inline_plan::PlanOutcome;
use hotlens_analysis::query::ranking::RankedCall;
use hotlens_analysis::remarks::inline::{InlineOutcome, InlineReport};
use hotlens_engine::inliner::{InlineReason, MissReason};
use hotlens_engine::model::instrumented::InlineBlocker;
use hotlens_engine::model::remark::inline::{InlineDecision, RemarkReason};

use crate::format::numbers::format_precise_percent;

pub fn get_outcome_label(outcome: InlineOutcome) -> &'static str {
    match outcome {
        InlineOutcome::Inlined => "inlined",
        InlineOutcome::NotInlined => "not inlined",
        InlineOutcome::Mixed => "partly inlined",
        InlineOutcome::DeferredToLto => "linker decides",
    }
}

pub fn get_inline_reason(report: &InlineReport) -> &str {
    report.remarks.first().map_or("optimisation is off", describe_remark_reason)
}

pub fn describe_remark_reason(remark: &InlineDecision) -> &str {
    match &remark.reason {
        RemarkReason::BelowThreshold => "cheap enough",
        RemarkReason::MirInliner => "taken by rustc's MIR inliner",
        RemarkReason::TooCostly => "too costly",
        RemarkReason::NoDefinition => "no definition in this unit",
        RemarkReason::CallerWouldGrow => "the caller would get too big to inline",
        RemarkReason::EarlyInliner => "taken by the early inliner",
        RemarkReason::IpaInliner => "worth its growth",
        RemarkReason::CalledOnce => "called only once",
        RemarkReason::PartialInlining => "only the start of the callee",
        RemarkReason::Limit { parameter, .. } => parameter,
        RemarkReason::LinkTime => "decided at link time",
        RemarkReason::Stated { message, .. } => message,
        RemarkReason::DebugInfo => "as in the binary",
    }
}

pub fn format_plan_reason(outcome: &PlanOutcome) -> String {
    let (decision, unit_size) = match *outcome {
        PlanOutcome::EarlyInlined => {
            return "small or forced, and so taken before the profile is read".into();
        }
        PlanOutcome::Blocked(blocker) => return describe_blocker(blocker).into(),
        PlanOutcome::Decided { decision, unit_size } => (decision, unit_size),
    };
    match decision.outcome {
        Ok(InlineReason::Hot) => {
            let growth_fraction = decision.growth as f64 / unit_size.max(1) as f64;
            return format!(
                "hot, and grows the unit by {}",
                format_precise_percent(growth_fraction)
            );
        }
        Ok(InlineReason::Recursion { depth }) => {
            return format!("hot recursion, at depth {depth}");
        }
        Ok(InlineReason::Forced) => "an attribute asks for it",
        Ok(InlineReason::NoGrowth) => "no bigger than the call",
        Ok(InlineReason::LastCall) => "the last call, so the body goes",
        Ok(InlineReason::Small) => "small",
        Err(MissReason::ColdSize(_)) => "cold",
        Err(MissReason::WarmSize(_)) => "too big for a call that is not hot",
        Err(MissReason::HotSize(_)) => "too big, though hot",
        Err(MissReason::InsufficientGain(_)) => "hot, but saves too little for its size",
        Err(MissReason::CallerGrowth(_)) => "the caller would grow too much",
        Err(MissReason::UnitGrowth(_)) => "the unit would grow too much",
        Err(MissReason::InlineDepth(_)) => "nested too deep",
        Err(MissReason::RecursiveCallee) => "the callee is recursive",
        Err(MissReason::RareRecursion) => "this level of the recursion is too rare",
        Err(MissReason::RecursionDepth(_)) => "the recursion is unrolled as deep as allowed",
        Err(MissReason::RecursionSize(_)) => "the recursion is unrolled as big as allowed",
    }
    .into()
}

fn describe_blocker(blocker: InlineBlocker) -> &'static str {
    match blocker {
        InlineBlocker::NoBody => "the build does not see the body here",
        InlineBlocker::NoInlineAttribute => "an attribute forbids it",
        InlineBlocker::Unoptimized => "optimisation is off",
        InlineBlocker::Interposable => "the linker may replace the callee",
        InlineBlocker::Variadic => "the callee reads variable arguments",
        InlineBlocker::ComputedGoto => "the callee has a computed goto",
        InlineBlocker::ReturnsTwice => "the callee calls setjmp",
        InlineBlocker::DynamicAlloca => "the callee allocates on the stack at run time",
        InlineBlocker::TargetFeatureMismatch => {
            "the callee needs processor features that the caller lacks"
        }
        InlineBlocker::RareTarget => "too rare a target to test for",
        InlineBlocker::RejectedByCompiler => "the compiler rules it out",
    }
}

pub fn format_call_edge(call: &RankedCall) -> String {
    format!("{} → {}", call.caller, call.callee.as_deref().unwrap_or("(indirect)"))
}

/// Formats the reason why the call was not inlined.
pub fn format_missed_reason(call: &RankedCall) -> String {
    let reason = call.report.inlining.as_ref().map_or("", |inlining| get_inline_reason(inlining));
    let is_planned = call.report.plan.is_some_and(|plan| plan.representative.is_inlined());
    format!("{reason}{}", if is_planned { "; the plan would inline it" } else { "" })
}
