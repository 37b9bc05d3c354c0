//! Hover text that lines, functions and calls share: a count, its quality and its breakdown.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hotlens_analysis::counts::StaleCountSource;
use hotlens_analysis::matching::MissingCountReason;
use hotlens_analysis::program::demangle::{format_instance_name, format_short_name};
use hotlens_analysis::query::file::{CountSource, FileView};
use hotlens_analysis::query::metrics::ExecutionMetrics;
use hotlens_engine::model::cfg_counts::CfgCounts;
use hotlens_engine::model::profile_summary::Hotness;
use hotlens_engine::{Count, Quality};
use hotlens_project::plural::format_thousands;

use crate::format::metrics::format_metrics_change;
use crate::format::numbers::format_full_count;
use crate::format::rich_text::{RichText, create_table, create_text};

/// Formats `count` as "once", "1,200 times" or "at most 40 times".
pub(super) fn format_times(count: Count) -> String {
    let format_value = |value| match value {
        1 => "once".into(),
        _ => format!("{} times", format_thousands(value)),
    };
    match count.get_point_estimate() {
        Some((value, Quality::Measured)) => format_value(value),
        Some((1, _)) => "about once".into(),
        Some((value, _)) => format!("≈{}", format_value(value)),
        None if !count.is_bounded() => format!("at least {}", format_value(count.low)),
        None if count.low == 0 => format!("at most {}", format_value(count.high)),
        None => format!("{} to {}", format_thousands(count.low), format_value(count.high)),
    }
}

pub(super) fn describe_hotness(metrics: &ExecutionMetrics) -> &'static str {
    match metrics.hotness {
        Some(Hotness::Hottest) => " Among the hottest code.",
        Some(Hotness::Hot) => " Hot.",
        Some(Hotness::Cold) if metrics.count != Ok(Count::ZERO) => " Cold.",
        _ => "",
    }
}

/// Returns the notes for a count: why it is not exact, and its value in the baseline.
pub(super) fn create_count_notes(view: &FileView, metrics: &ExecutionMetrics) -> RichText {
    let mut notes = RichText::new();
    notes.extend(explain_count_quality(view, metrics).map(|text| create_text(text).into()));
    if let Some(count) = metrics.baseline.filter(|count| count.low > 0 || count.is_bounded()) {
        let times = if count.high == 0 { "never".into() } else { format_times(count) };
        let change =
            format_metrics_change(metrics).map_or(String::new(), |change| format!(" ({change})"));
        notes.push(create_text(format!("In the baseline: {times}{change}.")).into());
    }
    notes
}

fn explain_count_quality(view: &FileView, metrics: &ExecutionMetrics) -> Option<&'static str> {
    let counts = view.snapshot.counts.as_ref();
    Some(match metrics.count {
        Err(MissingCountReason::NoProfile) => return None,
        Err(MissingCountReason::NotInProfile) => {
            "The profile has no counters for this function: it is not in the profiled program, \
             or the compiler removed it."
        }
        Err(MissingCountReason::Ambiguous) => {
            "The profile record is ambiguous: another function has the same name and function \
             hash."
        }
        Err(MissingCountReason::Changed) => {
            "Function hash mismatch: the function or its flags have changed since the profile \
             was recorded. Rebuild and run the program again for counts."
        }
        Ok(_) if metrics.stale == Some(StaleCountSource::Inferred) => {
            "Inferred from a stale profile: this code has changed since it was recorded, and the \
             old CFG is not available. The count is derived from callers, callees and the static \
             estimate. Rebuild and run the program again to measure it."
        }
        Ok(count) if !count.is_bounded() => {
            "Some copies of this code have no counts: they are in functions that the profile \
             does not match, or were optimized out."
        }
        Ok(count) if count.get_exact_value().is_none() => {
            "The compiler merged this code with adjacent blocks before instrumentation, so the \
             counters give only bounds."
        }
        Ok(count) if count.quality == Quality::Measured => return None,
        Ok(_) if metrics.stale.is_some() => {
            "Inferred from a stale profile: this function, or one that it is inlined with, has \
             changed since it was recorded. Unchanged code keeps its old counts, and new \
             branches use the static estimate."
        }
        Ok(_) if counts.is_some_and(|counts| counts.is_weighted) => {
            "Weighted: the counts of each profile are multiplied by the weight that you gave it."
        }
        Ok(_) if counts.is_some_and(|counts| !counts.excluded_files.is_empty()) => {
            "Inferred: a run may be excluded because of a function hash mismatch, or a call here \
             may not have returned."
        }
        Ok(_) if view.snapshot.program.is_rust_file(view.file) => {
            "Inferred: rustc may have inlined a copy of this function that has no counters, so \
             the true count can be higher; or a call here may have panicked."
        }
        Ok(_) => {
            "Inferred: a call here may not have returned (exception, longjmp or exit); or \
             threads raced on the counters; or some units are not analyzed yet."
        }
    })
}

/// Returns a table of a count by template instance and inlined copy. It is empty if there are fewer
/// than two rows.
pub(super) fn create_copy_table<F: Fn(&CfgCounts) -> Count>(
    view: &FileView,
    sources: impl Iterator<Item = CountSource<F>>,
) -> RichText {
    let program = &view.snapshot.program;
    let Some(counts) = &view.snapshot.counts else { return Vec::new() };
    let get_symbol = |definition| &program.get_function(definition).symbol;
    let sources: Vec<_> =
        sources.filter(|source| view.get_measurement(source.definition).is_ok()).collect();
    let has_several_instances = sources
        .array_windows()
        .any(|[first, second]| get_symbol(first.definition) != get_symbol(second.definition));

    let mut counts_by_label = BTreeMap::<_, Vec<_>>::new();
    for source in &sources {
        let format_name = || format_instance_name(program.get_function(source.definition));
        for (body, copy) in counts.iter_copy_counts(source.definition) {
            let count = (source.read_count)(&copy.flow);
            if count.high == 0 {
                continue;
            }
            let caller = get_symbol(program.bodies[body].definition);
            let label = if caller == get_symbol(source.definition) {
                format_name()
            } else if has_several_instances {
                format!("{}, inlined in {}", format_name(), format_short_name(caller))
            } else {
                format!("inlined in {}", format_short_name(caller))
            };
            counts_by_label.entry(label).or_default().push(count);
        }
    }
    if counts_by_label.len() < 2 {
        return Vec::new();
    }
    let mut rows: Vec<(Count, String)> = counts_by_label
        .into_iter()
        .map(|(label, counts)| (counts.into_iter().sum(), label))
        .collect();
    rows.sort_by_key(|(count, _)| Reverse(count.low));
    let rows = rows.into_iter().map(|(count, label)| (format_full_count(count), label));
    vec![create_text("By instance or inlined copy:").into(), create_table(rows.collect())]
}
