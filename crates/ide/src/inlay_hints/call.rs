//! Inlay hints at call sites: the count of a hot call, and the inline decision of a significant
//! call.

use hotlens_analysis::program::demangle::{format_name_with_parent, format_unqualified_name};
use hotlens_analysis::query::file::{CallReport, FileView};
use hotlens_analysis::remarks::inline::InlineOutcome;
use hotlens_engine::model::profile_summary::Hotness;
use hotlens_project::build::cargo::is_source;

use super::{Hint, HintKind, HintStyle, append_baseline_change};
use crate::cursor::get_direct_callee;
use crate::document::syntax::find_call_end;
use crate::document::text::{LineMap, Point};
use crate::format::labels::get_outcome_label;
use crate::format::metrics::{format_time, format_time_change};
use crate::format::numbers::format_compact_count;
use crate::format::text::sanitize_control_characters;
use crate::hover::{describe_inline_decision, summarize_call_count};

/// Without a profile, a call gets an inline hint only if its estimated count per program run
/// reaches this, which requires a loop around it or around its callers.
const MIN_ESTIMATED_CALL_COUNT: f64 = 2.0;
/// The call must also reach this estimated frequency per entry of its function.
const MIN_ESTIMATED_FREQUENCY: f64 = 0.5;

/// Returns whether the callee is a `__cxa_*` function, which the compiler calls for `throw`,
/// `catch` and static locals.
fn is_cxx_runtime_call(call: &CallReport) -> bool {
    call.callee.as_deref().is_some_and(|callee| callee.starts_with("__cxa_"))
}

pub(super) fn compute_call_hints(
    view: &FileView,
    calls: &[CallReport],
    line_map: &LineMap,
) -> Vec<Hint> {
    let mut hints = Vec::new();
    let mut located_calls: Vec<_> = calls
        .iter()
        .filter_map(|call| {
            Some((
                line_map.find_callee_point(call.line, call.column, get_direct_callee(call))?,
                call,
            ))
        })
        .collect();
    located_calls.sort_by_key(|&(start, _)| start);
    for site in located_calls.chunk_by(|a, b| a.0 == b.0) {
        let start = site[0].0;
        let site = || site.iter().map(|&(_, call)| call);
        // A macro or template can put many calls at one location. The hint shows the hottest.
        let hottest = site()
            .filter(|call| !view.is_trivial_library_call(call) && !is_cxx_runtime_call(call))
            .max_by_key(|call| (call.metrics.get_sort_key(), call.inlining.is_some()));
        let Some(call) = hottest else { continue };
        let line = line_map.text.line(start.line);
        // Put the hint after Rust's `?` operator, where it does not read as a question.
        let has_try_operator =
            |end: usize| is_source(&view.file.source.path) && line[end..].starts_with('?');
        let end =
            find_call_end(line, start.column).map(|end| end + usize::from(has_try_operator(end)));
        let point =
            end.map_or(line_map.get_line_end(start.line), |column| Point { column, ..start });
        let callee_name = || {
            call.callee.as_deref().map(|callee| {
                sanitize_control_characters(&format_unqualified_name(callee)).into_owned()
            })
        };

        if let Some(label) = format_call_label(view, call) {
            let callee_name = if call.is_indirect { None } else { callee_name() };
            hints.push(Hint {
                point,
                kind: HintKind::Call,
                label,
                style: HintStyle::from_hotness(
                    call.metrics.hotness.max(call.metrics.time.map(|time| time.hotness)),
                ),
                callee_name,
                target: view.get_callee_location(call),
                tooltip: summarize_call_count(view, call),
            });
        }
        if let Some(inlining) = &call.inlining
            && call.in_project
            && !inlining.is_unoptimized()
            && should_show_inline_hint(call)
        {
            let outcome = combine_instance_outcomes(site(), call, inlining.outcome);
            let style = match outcome {
                InlineOutcome::Inlined => HintStyle::Inlined,
                InlineOutcome::NotInlined | InlineOutcome::Mixed => HintStyle::Missed,
                InlineOutcome::DeferredToLto => HintStyle::Estimated,
            };
            let tooltip = vec![describe_inline_decision(view, call, inlining).into()];
            hints.push(Hint {
                point,
                kind: HintKind::Inlining,
                label: get_outcome_label(outcome).into(),
                style,
                callee_name: callee_name(),
                target: view.get_callee_location(call),
                tooltip,
            });
        }
    }
    hints
}

/// Formats the count and the time of `call`, each only if it is hot.
fn format_call_label(view: &FileView, call: &CallReport) -> Option<String> {
    let mut values = Vec::new();
    if let Some(count) = call.metrics.get_known_count()
        && call.metrics.is_hot()
    {
        values.push(append_baseline_change(format_compact_count(count), &call.metrics));
    }
    if let Some(time) = call.metrics.time
        && time.hotness >= Hotness::Hot
        && view.snapshot.settings.hints.time
    {
        let change = format_time_change(&time).map_or(String::new(), |change| format!(" {change}"));
        values.push(format_time(&time) + &change);
    }
    if values.is_empty() {
        return None;
    }
    let mut label = format!("→ {}", values.join(", "));
    // The count is only this target's, and the source does not name it.
    if let Some(target) = &call.callee
        && call.is_indirect
    {
        label += &format!(" {}", sanitize_control_characters(&format_name_with_parent(target)));
    }
    Some(label)
}

fn should_show_inline_hint(call: &CallReport) -> bool {
    match call.metrics.get_known_count() {
        _ if call.is_from_opt_record => true,
        _ if call.metrics.time.is_some_and(|time| time.hotness >= Hotness::Hot) => true,
        None if call.metrics.time.is_some() => false,
        Some(_) => call.metrics.is_hot(),
        None => {
            call.estimated_total >= MIN_ESTIMATED_CALL_COUNT
                && call.metrics.estimate >= MIN_ESTIMATED_FREQUENCY
        }
    }
}

/// Returns `Mixed` if another instance of the same callee at `site` has an outcome other than
/// `outcome`. Each instance of a template has its own inline decision.
fn combine_instance_outcomes<'c>(
    mut site: impl Iterator<Item = &'c CallReport>,
    displayed_call: &CallReport,
    outcome: InlineOutcome,
) -> InlineOutcome {
    let name = |call: &CallReport| call.callee.as_deref().map(format_unqualified_name);
    let differs = |other: &CallReport| {
        other.inlining.as_ref().is_some_and(|inlining| inlining.outcome != outcome)
            && name(other) == name(displayed_call)
    };
    if outcome != InlineOutcome::DeferredToLto && site.any(differs) {
        InlineOutcome::Mixed
    } else {
        outcome
    }
}
