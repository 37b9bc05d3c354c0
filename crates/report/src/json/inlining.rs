//! The compiler's and the planner's inline decision for a call.

use hotlens_analysis::inline_plan::PlanOutcome;
use hotlens_analysis::query::file::PlanReport;
use hotlens_analysis::remarks::inline::InlineReport;
use hotlens_engine::inliner::PlanDecision;
use hotlens_ide::format::labels::{format_plan_reason, get_inline_reason};
use hotlens_ide::format::numbers::round_float_error;
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct InlineDecisionJson {
    verdict: &'static str,
    reason: String,
    cost: Option<i64>,
    threshold: Option<i64>,
}

#[derive(Serialize)]
pub(super) struct PlanJson {
    verdict: &'static str,
    reason: String,
    #[serde(flatten)]
    metrics: Option<PlanMetricsJson>,
}

#[derive(Serialize)]
struct PlanMetricsJson {
    rank: u32,
    badness: f64,
    saved: f64,
    growth: i64,
}

pub(super) fn convert_plan(report: &PlanReport) -> Option<PlanJson> {
    let metrics = match report.representative {
        PlanOutcome::Decided {
            decision: PlanDecision { rank, badness, saved, growth, .. },
            ..
        } => Some(PlanMetricsJson {
            rank,
            badness: round_float_error(badness),
            saved: saved.round(),
            growth,
        }),
        _ => None,
    };
    Some(PlanJson {
        verdict: report.outcome.as_json_value()?,
        reason: format_plan_reason(&report.representative),
        metrics,
    })
}

pub(super) fn convert_inline_decision(inlining: &InlineReport) -> Option<InlineDecisionJson> {
    let remark = inlining.remarks.first();
    Some(InlineDecisionJson {
        verdict: inlining.outcome.as_json_value()?,
        reason: get_inline_reason(inlining).into(),
        cost: remark.and_then(|remark| remark.cost),
        threshold: remark.and_then(|remark| remark.threshold),
    })
}
