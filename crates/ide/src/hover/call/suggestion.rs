//! Suggestions for a call that was not inlined, depending on its hotness and the reason.

use hotlens_analysis::program::demangle::format_short_name;
use hotlens_analysis::query::file::{CallReport, FileView};
use hotlens_analysis::remarks::inline::InlineOutcome;
use hotlens_engine::model::origin::Language;
use hotlens_engine::model::remark::inline::RemarkReason;

use super::remark_reasons::explain_inline_cause;
use crate::format::rich_text::{Paragraph, create_strong_text};

pub(super) fn suggest_inlining_fix(view: &FileView, call: &CallReport) -> Option<Paragraph> {
    let inlining = call.inlining.as_ref()?;
    if inlining.outcome == InlineOutcome::DeferredToLto {
        let is_gcc = view
            .iter_calls_at_site(call)
            .any(|call| view.snapshot.program.get_origin(call.definition).is_gcc());
        let advice = create_strong_text("To see the linker's decision:")
            .text(" link with ")
            .code("-fsave-optimization-record");
        return Some(if is_gcc {
            advice.text(".")
        } else {
            advice.text(" and ").code("-fuse-ld=lld").text(".")
        });
    }
    if inlining.outcome == InlineOutcome::Inlined {
        return None;
    }
    let has_samples = call.metrics.time.is_some_and(|time| time.costs.total_cost.samples > 0);
    if call.metrics.get_point_estimate().is_none() && call.metrics.time.is_some() && !has_samples
        || inlining.remarks.first().is_some_and(|first| first.reason == RemarkReason::DebugInfo)
    {
        return None;
    }
    if call.metrics.get_point_estimate().is_some() && !call.metrics.is_hot() {
        return Some(
            create_strong_text("Nothing to do:").text(" the call is not hot in this profile."),
        );
    }
    let prefix = create_strong_text("To inline it:").text(" ");
    let Some(decision) = inlining.remarks.first() else {
        let flag = if is_rust_call(call) { "--release" } else { "-O2" };
        return Some(prefix.text("build with ").code(flag).text("."));
    };
    match &decision.reason {
        RemarkReason::NoDefinition if inlining.at_link_time => None,
        RemarkReason::NoDefinition => suggest_missing_definition_fix(prefix, view, call),
        RemarkReason::Stated { cause, .. } if !cause.is_predicted_cold() => {
            let suggestion = explain_inline_cause(*cause)?.suggestion?;
            Some(create_strong_text("To do:").text(" ").text(suggestion))
        }
        _ if call.plan.is_some_and(|plan| plan.outcome == InlineOutcome::NotInlined) => {
            let advice = " To change that, move the callee's cold paths into separate functions.";
            Some(create_strong_text("Probably not worth inlining.").text(advice))
        }
        reason => suggest_cost_override(prefix, view, call, reason),
    }
}

fn is_rust_call(call: &CallReport) -> bool {
    call.language == Some(Language::Rust)
}

/// Suggests how to inline a call that the compiler's cost model rejected for `reason`.
fn suggest_cost_override(
    prefix: Paragraph,
    view: &FileView,
    call: &CallReport,
    reason: &RemarkReason,
) -> Option<Paragraph> {
    let pgo_advice = if call.plan.is_some() && view.snapshot.counts.is_some() {
        suggest_profile_use(prefix.clone(), view, call)
    } else {
        None
    };
    let mut advice = if call.in_project {
        let attribute = if is_rust_call(call) { "#[inline(always)]" } else { "always_inline" };
        let prefix = pgo_advice.map_or(prefix, |advice| advice.text(", or "));
        prefix.text("mark the callee ").code(attribute)
    } else {
        pgo_advice?
    };
    if let RemarkReason::Limit { parameter, .. } = reason {
        advice = advice.text(", or raise ").code(&format!("--param {parameter}"));
    }
    if !call.is_from_opt_record {
        advice = advice
            .text(". Try it on a private copy with ")
            .code("hotlens what-if")
            .text(" or a code action");
    }
    Some(advice.text("."))
}

/// Appends the advice to build with PGO to `prefix`. Returns `None` if the build already uses a
/// profile.
fn suggest_profile_use(prefix: Paragraph, view: &FileView, call: &CallReport) -> Option<Paragraph> {
    let flag = if is_rust_call(call) { "-Cprofile-use" } else { "-fprofile-use" };
    (!view.get_call_origin(call)?.uses_profile).then(|| prefix.text("build with ").code(flag))
}

fn suggest_missing_definition_fix(
    prefix: Paragraph,
    view: &FileView,
    call: &CallReport,
) -> Option<Paragraph> {
    let callee_origin = view
        .find_callee_definitions(call)
        .first()
        .map(|&callee| view.snapshot.program.get_origin(callee));
    let Some(caller_crate) = &call.crate_name else {
        return call.in_project.then(|| {
            prefix.text("move the callee to a header, or build with ").code("-flto").text(".")
        });
    };
    let advice = if call.in_project {
        prefix.text("mark the callee ").code("#[inline]").text(", or ")
    } else {
        prefix
    };
    let is_same_crate = callee_origin
        .is_some_and(|callee_origin| callee_origin.crate_name.as_ref() == Some(caller_crate));
    let setting = if is_same_crate { "codegen-units = 1" } else { "lto = true" };
    Some(advice.text("set ").code(setting).text(" in the cargo profile."))
}

pub(super) fn suggest_call_promotion(view: &FileView, call: &CallReport) -> Paragraph {
    let prefix = create_strong_text("To call it directly:").text(" ");
    let advice = suggest_profile_use(prefix.clone(), view, call)
        .map_or(prefix, |advice| advice.text(", or "));
    let target = format_short_name(call.callee.as_deref().unwrap_or_default());
    let alternative = if is_rust_call(call) {
        "use a generic or an enum to call "
    } else {
        "compare the target and call "
    };
    advice.text(alternative).code(&target).text(" by name.")
}
