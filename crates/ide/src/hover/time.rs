//! Hover text for sampled time, and for a frequency inferred from samples.

use hotlens_analysis::query::file::FileView;
use hotlens_analysis::query::metrics::{ExecutionMetrics, MIN_SAMPLE_COUNT};
use hotlens_project::plural::format_count_with_noun;

use crate::format::metrics::format_time_change;
use crate::format::numbers::{format_ratio, format_time_percent};
use crate::format::rich_text::{Paragraph, RichText, create_strong_text, create_text};
use crate::format::status::{describe_total, format_sample_count};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TimeScope {
    Line,
    Function,
    Call,
}

/// Describes the time of `scope`. The result is empty unless a time profile covers the file.
pub(crate) fn summarize_time(
    view: &FileView,
    metrics: &ExecutionMetrics,
    scope: TimeScope,
) -> RichText {
    let (Some(time), Some(active)) = (metrics.time, &view.snapshot.status.sample_profile) else {
        return Vec::new();
    };
    let costs = time.costs;
    let total = describe_total(active);
    let scope_phrase = match scope {
        TimeScope::Line => "on this line",
        TimeScope::Function => "in this function itself",
        TimeScope::Call => "in this call",
    };
    let samples = format_sample_count(active, costs.self_with_inlined_library.samples);
    let mut paragraph = match costs.self_with_inlined_library.samples {
        0 if scope == TimeScope::Call && !active.has_stacks => {
            return vec![
                create_text(
                    "The profile has no call stacks, so time is attributed only to inlined \
                     calls. Record with ",
                )
                .code("--call-graph dwarf")
                .text(".")
                .into(),
            ];
        }
        0 => create_strong_text("No samples").text(format!(" {scope_phrase}.")),
        _ if time.has_sufficient_samples() => {
            create_strong_text(format!("{} of {total}", format_time_percent(time.fraction)))
                .text(format!(" is {scope_phrase} ({samples})."))
        }
        _ => create_strong_text("Too few samples for a percentage:")
            .text(format!(" {samples} {scope_phrase}.")),
    };
    if scope != TimeScope::Call
        && costs.self_cost != costs.self_with_inlined_library
        && time.has_sufficient_samples()
    {
        paragraph = paragraph.text(format!(
            " Excluding inlined library code: {}.",
            format_time_percent(time.self_fraction)
        ));
    }
    if costs.total_cost != costs.self_with_inlined_library
        && costs.total_cost.samples >= MIN_SAMPLE_COUNT
    {
        let included_calls =
            if active.has_stacks { "all that it calls" } else { "its inlined callees" };
        paragraph = paragraph
            .text(format!(" With {included_calls}: "))
            .strong(format_time_percent(time.total_fraction))
            .text(".");
    }
    let baseline = time.baseline_fraction.map(|before| {
        let change = format_time_change(&time).unwrap_or_else(|| {
            "no significant change: under 3 standard errors or under 10%".into()
        });
        create_text(format!("In the baseline: {} ({change}).", format_time_percent(before)))
    });
    [paragraph].into_iter().chain(baseline).map(Into::into).collect()
}

pub(super) fn describe_sampled_frequency(metrics: &ExecutionMetrics) -> Option<Paragraph> {
    let sampled = metrics.sampled?;
    let samples = format_count_with_noun(sampled.samples as usize, "sample");
    Some(create_text(if sampled.has_sufficient_samples() {
        let frequency = format_ratio(metrics.frequency);
        format!("It runs about {frequency}× per call, inferred from the function's {samples}.")
    } else {
        format!("The function has {samples}, too few to infer block frequencies.")
    }))
}
