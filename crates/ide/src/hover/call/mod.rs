//! Hover text for a call, in this order: the compiler's inline decision, the remedy, the count, the
//! compiler's cost model and the inline plan.

mod callee;
mod plan;
mod remark;
mod remark_reasons;
mod suggestion;
mod threshold;

use hotlens_analysis::program::demangle::format_short_name;
use hotlens_analysis::query::file::{CallReport, FileView};
use hotlens_engine::Count;

use self::callee::explain_callee;
use self::plan::{explain_plan_priority, explain_planned_decision, explain_planned_promotion};
pub(crate) use self::remark::describe_inline_decision;
use self::remark::explain_inline_decision_details;
use self::suggestion::{suggest_call_promotion, suggest_inlining_fix};
use super::count::{create_count_notes, describe_hotness, format_times};
use super::time::{TimeScope, summarize_time};
use crate::format::metrics::format_metrics;
use crate::format::numbers::{format_full_count, format_percent, format_ratio};
use crate::format::rich_text::{
    Paragraph, RichText, TextBlock, create_strong_text, create_table, create_text,
};

/// A macro can put dozens of calls at one location.
const MAX_EXPLAINED_CALLS: usize = 3;

pub(super) fn explain_call_site(view: &FileView, site: &[CallReport]) -> RichText {
    let mut hottest: Vec<&CallReport> = site.iter().collect();
    hottest.sort_by_key(|call| std::cmp::Reverse(call.metrics.get_sort_key()));
    let (targets, direct): (Vec<_>, Vec<_>) =
        hottest.into_iter().partition(|call| call.is_indirect && call.inlining.is_none());

    let mut sections: Vec<RichText> =
        direct.iter().take(MAX_EXPLAINED_CALLS).map(|call| explain_call(view, call)).collect();
    if direct.len() > MAX_EXPLAINED_CALLS {
        let rows = direct[MAX_EXPLAINED_CALLS..]
            .iter()
            .map(|call| (format_call_count(call), format_call_target(call)));
        sections.push(vec![create_text("Also called here:").into(), create_table(rows.collect())]);
    }
    match targets[..] {
        [] => {}
        [only] if only.callee.is_none() => sections.push(summarize_call_count(view, only)),
        _ => sections.push(explain_indirect_targets(view, site, &targets)),
    }
    sections.join(&TextBlock::HorizontalRule)
}

fn format_call_count(call: &CallReport) -> String {
    call.metrics.get_known_count().map_or_else(|| format_metrics(&call.metrics), format_full_count)
}

fn format_call_target(call: &CallReport) -> String {
    call.callee.as_deref().map_or("other targets".into(), format_short_name)
}

fn explain_indirect_targets(
    view: &FileView,
    site: &[CallReport],
    targets: &[&CallReport],
) -> RichText {
    let format_row = |call: &&CallReport| {
        let percentage = call.compute_target_fraction(site).map_or(String::new(), format_percent);
        (format_call_count(call), format!("{percentage:>4}  {}", format_call_target(call)))
    };
    let mut rich_text = Vec::new();
    if let Some((call, _)) = view.find_dominant_target(site) {
        let headline = create_strong_text("Indirect call with a dominant target:")
            .text(" ")
            .code(&format_call_target(call))
            .text(".");
        rich_text.push(headline.into());
        rich_text.push(suggest_call_promotion(view, call).into());
        rich_text.push(create_text("By target:").into());
    } else {
        rich_text.push(create_strong_text("Indirect call").text(", by target:").into());
    }
    rich_text.push(create_table(targets.iter().map(format_row).collect()));
    if let Some(plan) = explain_planned_promotion(targets[0]) {
        rich_text.push(plan.into());
        rich_text.extend(
            explain_plan_priority(targets[0], targets[0].metrics.count.is_ok()).map(Into::into),
        );
    }
    rich_text
}

fn explain_call(view: &FileView, call: &CallReport) -> RichText {
    let mut rich_text = Vec::new();
    if let Some(inlining) = &call.inlining {
        let verdict = describe_inline_decision(view, call, inlining);
        rich_text.push(create_call_title(call).append(verdict).into());
        rich_text.extend(suggest_inlining_fix(view, call).map(Into::into));
        rich_text.extend(describe_call_count(view, call, Paragraph::default()));
    } else {
        rich_text.extend(summarize_call_count(view, call));
    }
    rich_text.extend(describe_fraction_of_callee_entries(view, call).map(Into::into));
    if let Some(inlining) = &call.inlining {
        rich_text.extend(explain_inline_decision_details(view, call, inlining));
    }
    // For a callee outside the program, only the compiler's decision is available.
    let callee = call.callee.as_deref().unwrap_or_default();
    if !view.snapshot.program.find_definitions(callee).is_empty() {
        rich_text.extend(explain_planned_decision(view, call));
        rich_text.extend(explain_callee(view, call));
        rich_text
            .extend(explain_plan_priority(call, view.snapshot.counts.is_some()).map(Into::into));
    }
    rich_text
}

fn create_call_title(call: &CallReport) -> Paragraph {
    match &call.callee {
        Some(callee) => create_text("Call to ").code(&format_short_name(callee)).text(". "),
        None => create_text("Indirect call. "),
    }
}

pub(crate) fn summarize_call_count(view: &FileView, call: &CallReport) -> RichText {
    describe_call_count(view, call, create_call_title(call))
}

/// Describes the count and the time of `call`. The first paragraph starts with `title`.
fn describe_call_count(view: &FileView, call: &CallReport, title: Paragraph) -> RichText {
    let mut time = summarize_time(view, &call.metrics, TimeScope::Call);
    if view.snapshot.counts.is_none()
        && let Some(TextBlock::Paragraph(first)) = time.first_mut()
    {
        *first = title.append(std::mem::take(first));
        return time;
    }
    if call.is_from_opt_record {
        let text = "No count: the call is known only from an optimization record.";
        return vec![title.text(text).into()];
    }
    let headline = match call.metrics.get_known_count() {
        Some(Count::ZERO) => title.strong("Never called").text(" from here in this profile."),
        Some(count) => title
            .strong(format!("Called {}", format_times(count)))
            .text(format!(" from here.{}", describe_hotness(&call.metrics))),
        None => title
            .strong(format!("Static estimate: {}×", format_ratio(call.metrics.estimate)))
            .text(" per call of the caller."),
    };
    let mut rich_text = vec![headline.into()];
    rich_text.extend(create_count_notes(view, &call.metrics));
    rich_text.extend(time);
    rich_text
}

fn describe_fraction_of_callee_entries(view: &FileView, call: &CallReport) -> Option<Paragraph> {
    let (call_count, _) = call.metrics.get_point_estimate()?;
    let callees = view.find_callee_definitions(call);
    let (entry_count, _) = view.compute_entry_metrics(callees.into_iter()).get_point_estimate()?;
    (0 < call_count && call_count <= entry_count).then(|| {
        let percent = format_percent(call_count as f64 / entry_count as f64);
        create_text(format!("This call site accounts for {percent} of the callee's entry count."))
    })
}

/// Formats the inline stack `symbols`, outermost first.
fn format_inline_stack<'n>(symbols: impl Iterator<Item = &'n str>) -> String {
    symbols.map(format_short_name).collect::<Vec<_>>().join(" › ")
}
