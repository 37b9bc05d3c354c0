//! Hover text for the inline plan's decision on a call. It is always worded as a prediction.

use std::collections::BTreeMap;

use hotlens_analysis::inline_plan::PlanOutcome;
use hotlens_analysis::program::demangle::format_short_name;
use hotlens_analysis::query::file::{CallReport, FileView};
use hotlens_analysis::remarks::inline::InlineOutcome;
use hotlens_engine::inliner::{MissReason, PlanDecision};
use hotlens_project::plural::format_count_with_noun;

use super::format_inline_stack;
use crate::format::labels::format_plan_reason;
use crate::format::numbers::{
    format_approximate_count, format_compact, format_percent, format_two_significant_digits,
};
use crate::format::rich_text::{
    Paragraph, RichText, TextBlock, create_strong_text, create_table, create_text,
};

/// Distinguishes the plan from the compiler's decision.
const PLAN_DEFINITION: &str = " (Hotlens's simulation of PGO inlining)";

pub(super) fn explain_planned_decision(view: &FileView, call: &CallReport) -> RichText {
    let Some(plan) = &call.plan else { return Vec::new() };
    let (decision, separator) = match plan.outcome {
        InlineOutcome::Inlined => ("inline it".into(), ":"),
        InlineOutcome::Mixed => {
            let percent = format_percent(plan.inlined_fraction);
            (format!("inline {percent} of these calls"), ". For the rest:")
        }
        _ => ("not inline it".into(), ":"),
    };
    let reason = explain_plan_outcome(&plan.representative, view.snapshot.counts.is_some());
    let summary = create_strong_text(format!("The plan would {decision}"))
        .text(format!("{PLAN_DEFINITION}{separator} {reason}"));
    let mut rich_text = vec![summary.into()];
    if plan.copies_differ {
        rich_text.extend(create_decision_table(view, call));
    }
    rich_text
}

/// Lists the planned decision for each inlined copy of `call`, or returns `None` if they all agree.
fn create_decision_table(view: &FileView, call: &CallReport) -> Option<TextBlock> {
    let program = &view.snapshot.program;
    let mut copies = BTreeMap::new();
    for context in view.collect_inline_contexts(call) {
        let stack = context.build_inline_stack().into_iter();
        let stack = format_inline_stack(stack.map(|id| program.get_function(id).symbol.as_str()));
        let outcome = context.get_outcome();
        let (_, counts_by_partition) =
            copies.entry((stack, outcome.is_inlined())).or_insert((outcome, BTreeMap::new()));
        *counts_by_partition.entry(context.get_partition_id()).or_insert(0.0) +=
            context.get_planned_count().unwrap_or(f64::INFINITY);
    }
    // Each unit that defines a function plans it with the counts from all units, so the partitions
    // do not add up.
    let mut copies: Vec<_> = copies
        .into_iter()
        .map(|((stack, _), (outcome, counts))| {
            (counts.into_values().fold(0.0, f64::max), stack, outcome)
        })
        .filter(|&(count, ..)| count >= 0.5 || call.metrics.get_count_or_lower_bound() == 0)
        .collect();
    copies.sort_by(|a, b| b.0.total_cmp(&a.0));
    if copies.iter().all(|copy| copy.2.is_inlined() == copies[0].2.is_inlined()) {
        return None;
    }
    let rows = copies.into_iter().map(|(count, stack, outcome)| {
        let decision = if outcome.is_inlined() { "would inline    " } else { "would not inline" };
        let count = if count.is_finite() && view.snapshot.counts.is_some() {
            format_approximate_count(count)
        } else {
            String::new()
        };
        (count, format!("{decision}  in {stack} ({})", format_plan_reason(&outcome)))
    });
    Some(create_table(rows.collect()))
}

/// Explains the plan for `call`, the hottest target of an indirect call.
pub(super) fn explain_planned_promotion(call: &CallReport) -> Option<Paragraph> {
    let plan = call.plan.as_ref()?;
    let target = format_short_name(call.callee.as_deref()?);
    let decision = match plan.outcome {
        InlineOutcome::NotInlined => "The plan would not inline",
        _ => "The plan would promote and inline",
    };
    let reason = explain_plan_outcome(&plan.representative, call.metrics.count.is_ok());
    let title = create_strong_text(decision).text(" ").code(&target);
    Some(title.text(format!("{PLAN_DEFINITION}: {reason}")))
}

/// Explains the position of `call` in the planner's priority queue. Unless `has_counts`, the
/// badness has no unit and is omitted.
pub(super) fn explain_plan_priority(call: &CallReport, has_counts: bool) -> Option<Paragraph> {
    let PlanOutcome::Decided { decision, .. } = call.plan?.representative else { return None };
    let order = if has_counts {
        let definition = if decision.growth <= 0 {
            "the change in code size, because the unit would not grow"
        } else {
            "the growth of executed code, divided by the executed instructions saved"
        };
        let badness = format_two_significant_digits(decision.badness);
        format!(" (lowest badness first). Its badness, {badness}, is {definition}")
    } else {
        ", by frequencies inferred from samples".into()
    };
    Some(create_text(format!("This call is number {} in the plan's order{order}.", decision.rank)))
}

/// Formats the reason for `outcome`. Unless `has_counts`, the savings have no unit and are omitted.
fn explain_plan_outcome(outcome: &PlanOutcome, has_counts: bool) -> String {
    let reason = format_plan_reason(outcome);
    match outcome {
        PlanOutcome::Decided { decision, .. } => {
            format!("{reason}. {}", format_cost_benefit(decision, has_counts))
        }
        _ => format!("{reason}."),
    }
}

fn format_cost_benefit(decision: &PlanDecision, has_counts: bool) -> String {
    let &PlanDecision { outcome, saved, growth, caller_growth, .. } = decision;
    let verb = if caller_growth < 0 { "shrink" } else { "grow" };
    let size = format_count_with_noun(caller_growth.unsigned_abs() as usize, "instruction");
    let mut effect = format!("{verb} the caller by {size}");
    if growth != caller_growth {
        effect += &format!(" ({growth:+} for the unit, as the out-of-line body would be removed)");
    }
    if saved >= 0.5 && has_counts {
        let noun = if saved < 1.5 { "instruction" } else { "instructions" };
        effect += &format!(" and save about {} executed {noun}", format_compact(saved));
    }
    let limit = match outcome {
        Err(MissReason::ColdSize(limit)) => {
            format!(" The growth limit for a cold call is {limit}.")
        }
        Err(MissReason::WarmSize(limit) | MissReason::HotSize(limit)) => {
            format!(" The growth limit for this call is {limit}.")
        }
        Err(MissReason::InsufficientGain(min_gain)) if has_counts => {
            format!(" It would have to save {}.", format_compact(min_gain as f64))
        }
        Err(MissReason::CallerGrowth(limit) | MissReason::RecursionSize(limit)) => {
            format!(" The caller's size limit is {limit}.")
        }
        Err(MissReason::UnitGrowth(limit)) => format!(" The unit's size limit is {limit}."),
        Err(MissReason::InlineDepth(limit) | MissReason::RecursionDepth(limit)) => {
            format!(" The depth limit is {limit}.")
        }
        _ => String::new(),
    };
    format!("Inlining would {effect}.{limit}")
}
