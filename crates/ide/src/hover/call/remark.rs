//! Hover text for the compiler's inline remarks: the decision for a call and its reason.

use std::collections::VecDeque;

use hotlens_analysis::program::DefinitionId;
use hotlens_analysis::program::demangle::format_short_name;
use hotlens_analysis::query::file::{CallReport, FileView};
use hotlens_analysis::remarks::inline::{InlineOutcome, InlineReport};
use hotlens_engine::model::function::CallId;
use hotlens_engine::model::remark::inline::{GccInlineMetrics, InlineDecision, RemarkReason};
use hotlens_project::fs::display_path;
use rustc_hash::FxHashMap;

use super::format_inline_stack;
use super::remark_reasons::{describe_gcc_param_limit, explain_inline_cause};
use super::threshold::explain_threshold;
use crate::format::labels::describe_remark_reason;
use crate::format::numbers::format_two_significant_digits;
use crate::format::rich_text::{
    Paragraph, RichText, create_strong_text, create_table, create_text,
};

/// The maximum number of functions to visit when searching for those that contain inlined copies.
const MAX_CONTAINING_FUNCTIONS: usize = 2000;

pub(crate) fn describe_inline_decision(
    view: &FileView,
    call: &CallReport,
    inlining: &InlineReport,
) -> Paragraph {
    let describe_lto = || {
        create_strong_text("The linker decides.").text(" The build uses link-time optimization.")
    };
    let Some(decision) = inlining.remarks.first() else {
        return if inlining.is_unoptimized() {
            create_strong_text("Not inlined:")
                .text(" this function is compiled without optimization.")
        } else {
            describe_lto()
        };
    };
    let title = match inlining.outcome {
        InlineOutcome::Inlined if inlining.at_link_time => {
            create_strong_text("Inlined at link time:")
        }
        InlineOutcome::NotInlined if inlining.at_link_time => {
            create_strong_text("Not inlined at link time:")
        }
        InlineOutcome::Inlined => create_strong_text("Inlined:"),
        InlineOutcome::NotInlined => create_strong_text("Not inlined:"),
        InlineOutcome::Mixed => create_strong_text("Inlined in some copies.")
            .text(" In ")
            .code(&format_short_name(&decision.caller))
            .text(" it was not inlined:"),
        InlineOutcome::DeferredToLto => describe_lto().text(" Before the link it was not inlined:"),
    };
    match (&decision.reason, decision.cost.zip(decision.threshold)) {
        (RemarkReason::NoDefinition, _) if inlining.at_link_time => {
            title.text(" the callee's definition is not available to the caller in LTO.")
        }
        (RemarkReason::NoDefinition, _) => describe_missing_definition(title, view, call),
        (RemarkReason::EarlyInliner, _) => {
            title.text(" the callee is small enough for GCC's early inliner.")
        }
        (RemarkReason::IpaInliner, _) => {
            title.text(" GCC's IPA inliner found that the time saved outweighs the growth.")
        }
        (RemarkReason::CalledOnce, _) => {
            title.text(" this is the callee's only call, so its out-of-line body is removed.")
        }
        (RemarkReason::PartialInlining, _) => {
            title.text(" GCC split the callee and inlined its entry part. The rest is a call.")
        }
        (RemarkReason::DebugInfo, _) => {
            title.text(" according to the binary's debug information. There is no remark.")
        }
        (RemarkReason::LinkTime, _) => {
            title.text(" GCC's link-time optimization record has no reason.")
        }
        (RemarkReason::Limit { parameter, value }, _) => {
            let limit = title
                .text(format!(" {} ", describe_gcc_param_limit(parameter)))
                .code(&format!("--param {parameter}"));
            limit.text(value.map_or(".".into(), |value| format!(", which is {value}.")))
        }
        (RemarkReason::BelowThreshold, Some((cost, threshold))) => title
            .text(format!(" its cost of {cost} is below the compiler's threshold of {threshold}.")),
        (RemarkReason::TooCostly, Some((cost, threshold))) => title.text(format!(
            " its cost of {cost} is not below the compiler's threshold of {threshold}."
        )),
        (RemarkReason::MirInliner, _) => title.text(" by rustc's MIR inliner, before LLVM."),
        (RemarkReason::CallerWouldGrow, _) => {
            title.text(" the caller would become too large to inline, which saves more.")
        }
        (RemarkReason::Stated { cause, message }, _) => match explain_inline_cause(*cause) {
            Some(explanation) => title.text(format!(" {}.", explanation.cause)),
            None => title.text(" the compiler gives the reason ").code(message).text("."),
        },
        _ => title.text(format!(" {}.", describe_remark_reason(decision))),
    }
}

fn describe_missing_definition(title: Paragraph, view: &FileView, call: &CallReport) -> Paragraph {
    let program = &view.snapshot.program;
    let definition = view.find_callee_definitions(call).first().copied();
    let location = definition
        .and_then(|id| program.get_location(id))
        .map(|(path, line)| format!("{}:{line}", display_path(&view.snapshot.root, path)));
    let callee_crate = definition.and_then(|id| program.get_origin(id).crate_name.as_deref());
    match (call.crate_name.as_deref(), callee_crate, location) {
        (None, _, Some(location)) => title
            .text(" the callee is defined in ")
            .code(&location)
            .text(", in another translation unit."),
        (None, _, None) => title.text(" the compiler sees only its declaration."),
        (Some(caller_crate), Some(callee_crate), _) if caller_crate == callee_crate => title
            .text(" the callee is in another codegen unit of this crate, and was not imported."),
        (Some(_), Some(callee_crate), Some(_)) => title
            .text(" the callee is in crate ")
            .code(callee_crate)
            .text(", and only generic, ")
            .code("#[inline]")
            .text(" and very small functions are inlined across crates."),
        (Some(_), ..) => title
            .text(" the callee is in another crate, which does not mark it ")
            .code("#[inline]")
            .text("."),
    }
}

/// Lists the decision for each copy if they differ, and explains the cost and threshold.
pub(super) fn explain_inline_decision_details(
    view: &FileView,
    call: &CallReport,
    inlining: &InlineReport,
) -> RichText {
    let Some(first) = inlining.remarks.first() else { return Vec::new() };
    let uses_profile = view.get_call_origin(call).is_some_and(|origin| origin.uses_profile);
    let mut rich_text = RichText::new();
    let differs = |other: &InlineDecision| {
        (other.inlined, other.threshold, &other.reason)
            != (first.inlined, first.threshold, &first.reason)
    };
    if inlining.remarks.iter().any(differs) {
        let inline_chains = InlineChains::new(view, call);
        let format_row = |decision: &InlineDecision| {
            let cost_and_threshold = decision.cost.zip(decision.threshold);
            let labels = if decision.gcc_metrics.is_some() {
                ["growth", "limit"]
            } else {
                ["cost", "threshold"]
            };
            let reason_text = cost_and_threshold
                .map_or(describe_remark_reason(decision).into(), |(cost, threshold)| {
                    format!("{} {cost}, {} {threshold}", labels[0], labels[1])
                });
            let outcome_label = if decision.inlined { "inlined" } else { "not inlined" };
            (
                outcome_label.into(),
                format!(
                    "in {} ({reason_text})",
                    inline_chains.format_chain(call, &decision.caller)
                ),
            )
        };
        rich_text
            .push(create_text("The compiler's decision for each inlined copy of the call:").into());
        rich_text.push(create_table(inlining.remarks.iter().map(format_row).collect()));
    }
    let cost_model = match first.gcc_metrics {
        Some(metrics) => Some(describe_gcc_inline_metrics(metrics)),
        None => explain_threshold(first, uses_profile),
    };
    rich_text.extend(cost_model.map(Into::into));
    rich_text
}

fn describe_gcc_inline_metrics(
    GccInlineMetrics { size, time, growth, badness, .. }: GccInlineMetrics,
) -> Paragraph {
    let time = format_two_significant_digits(time.into());
    let mut text = format!(
        "GCC estimates the callee's size at {size} and its time at {time}, and the code growth \
         from inlining at {growth}."
    );
    if let Some(badness) = badness {
        let badness = format_two_significant_digits(badness.into());
        text += &format!(" GCC inlines the lowest badness first, and this call's is {badness}.");
    }
    create_text(text)
}

/// Maps each function that contains an inlined copy of a call to the next inner function of the
/// inline stack. A remark names only the outermost function, so the stack is reconstructed from the
/// other remarks.
struct InlineChains<'s>(FxHashMap<&'s str, Option<&'s str>>);

impl<'s> InlineChains<'s> {
    fn new(view: &FileView<'s>, call: &CallReport) -> InlineChains<'s> {
        let program = &view.snapshot.program;
        let symbol = |id: DefinitionId| program.get_function(id).symbol.as_str();
        let mut pending: VecDeque<_> =
            view.iter_calls_at_site(call).map(|call| call.definition).collect();
        let mut inner: FxHashMap<_, _> =
            pending.iter().map(|&definition| (symbol(definition), None)).collect();
        while inner.len() < MAX_CONTAINING_FUNCTIONS
            && let Some(callee) = pending.pop_front()
        {
            for &(caller, call) in &program.definitions[callee].callers {
                if !inner.contains_key(symbol(caller)) && may_be_inlined(view, caller, call) {
                    inner.insert(symbol(caller), Some(symbol(callee)));
                    pending.push_back(caller);
                }
            }
        }
        InlineChains(inner)
    }

    fn format_chain(&self, call: &CallReport, outermost: &str) -> String {
        if !self.0.contains_key(outermost) {
            return format_inline_stack([outermost, "…", &call.caller].into_iter());
        }
        format_inline_stack(std::iter::successors(Some(outermost), |outer| self.0[outer]))
    }
}

/// Returns whether a remark says that `call` was inlined. Also returns `true` outside the project's
/// files, because remarks for system headers are not kept.
fn may_be_inlined(view: &FileView, caller: DefinitionId, call: CallId) -> bool {
    let program = &view.snapshot.program;
    let call = &program.get_function(caller).calls[call];
    let found = call
        .position
        .and_then(|position| Some((position, program.get_source_file(caller, position)?)));
    found.is_none_or(|(position, source)| {
        let line_remarks = view
            .snapshot
            .remarks
            .find_inline_remarks_on_lines(source, &(position.line..=position.line));
        line_remarks
            .iter()
            .any(|found| found.remark.inlined && call.callee.as_ref() == Some(&found.remark.callee))
    })
}
