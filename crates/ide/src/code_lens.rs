//! The code lens above a function: its call count, its fraction of the program's work, and where it
//! was inlined.

use std::collections::BTreeMap;
use std::path::Path;

use hotlens_analysis::Snapshot;
use hotlens_analysis::program::demangle::is_closure;
use hotlens_analysis::program::file_index::Located;
use hotlens_analysis::query::call_graph::{CallHierarchyEdge, list_callers};
use hotlens_analysis::query::file::FileView;
use hotlens_analysis::query::functions::SourceFunction;
use hotlens_analysis::query::metrics::MIN_SAMPLE_COUNT;
use hotlens_analysis::query::ranking::compute_cost_fraction;
use hotlens_analysis::remarks::inline::InlineOutcome;
use hotlens_project::plural::format_and_more;

use crate::document::text::Text;
use crate::format::has_visible_callee_time;
use crate::format::labels::get_outcome_label;
use crate::format::metrics::format_call_count;
use crate::format::numbers::{format_percent, format_time_percent};
use crate::format::status::describe_total;
use crate::format::text::sanitize_control_characters;

/// Returns the lines of `text` that get a code lens, each with its function's symbol: the executed
/// functions if there is a profile, and otherwise the functions that have callers.
pub fn compute_code_lenses<'s>(
    snapshot: &'s Snapshot,
    path: &Path,
    text: &Text,
) -> Vec<(u32, &'s str)> {
    if !snapshot.settings.hints.lenses {
        return Vec::new();
    }
    let Some(view) = FileView::new(snapshot, path) else { return Vec::new() };
    let line_map = text.map_lines_to(&view.file.source);
    let create_lens = |functions: &[Located<()>]| {
        let candidates = functions.iter().filter_map(|&Located { definition, .. }| {
            let symbol = snapshot.program.get_function(definition).symbol.as_str();
            let metrics = view.compute_entry_metrics([definition].into_iter());
            let samples = metrics
                .time
                .map(|time| time.costs.total_cost.samples)
                .filter(|&samples| samples >= MIN_SAMPLE_COUNT);
            let caller_count = snapshot.program.definitions[definition].callers.len() as u64;
            let weight = if snapshot.has_profile() {
                metrics.get_count_or_lower_bound().max(samples.unwrap_or(0))
            } else {
                caller_count
            };
            (weight > 0 && !is_closure(symbol)).then_some((weight, symbol))
        });
        Some((line_map.to_current_line(functions[0].line)?, candidates.max()?.1))
    };
    view.index.functions.chunk_by(|a, b| a.line == b.line).filter_map(create_lens).collect()
}

fn format_function_time(snapshot: &Snapshot, function: &SourceFunction) -> Option<String> {
    let time = function.metrics.time?;
    let active = snapshot.status.sample_profile.as_ref()?;
    if time.costs.total_cost.samples < MIN_SAMPLE_COUNT {
        return None;
    }
    let self_time = format!("{} of {}", format_time_percent(time.fraction), describe_total(active));
    if !has_visible_callee_time(&time) {
        return Some(self_time);
    }
    let callees = if active.has_stacks { "callees" } else { "inlined callees" };
    Some(format!("{self_time}, {} with {callees}", format_time_percent(time.total_fraction)))
}

pub fn format_code_lens_title(snapshot: &Snapshot, function: &SourceFunction) -> String {
    let calls = function.metrics.get_known_count().map(|_| format_call_count(&function.metrics));
    let work_fraction = compute_cost_fraction(snapshot, function);
    let work_fraction = work_fraction
        .map(|work_fraction| format!("{} of all line executions", format_percent(work_fraction)));
    let callers = list_callers(snapshot, function);
    let parts: Vec<String> = [
        calls,
        work_fraction,
        format_function_time(snapshot, function),
        format_inlining_summary(&callers),
    ]
    .into_iter()
    .flatten()
    .collect();
    let title = match callers.first() {
        Some(first) if parts.is_empty() => {
            format!("called by {}{}", first.name, format_and_more(callers.len()))
        }
        _ => parts.join(" · "),
    };
    sanitize_control_characters(&title).into()
}

fn format_inlining_summary(callers: &[CallHierarchyEdge]) -> Option<String> {
    // The instances of a template have the same call site locations, so combine their outcomes.
    let mut sites = BTreeMap::new();
    for site in callers.iter().flat_map(|edge| &edge.sites) {
        if let Some(outcome) = site.get_inline_outcome() {
            let entry = sites.entry((&site.location.path, site.call.line, site.call.column));
            entry.and_modify(|other| *other = outcome.combine_with(*other)).or_insert(outcome);
        }
    }
    let overall = sites.values().copied().reduce(InlineOutcome::combine_with)?;
    let inlining_callers: Vec<&CallHierarchyEdge> = callers
        .iter()
        .filter(|edge| edge.get_inline_outcome().is_some_and(InlineOutcome::has_inlined_copy))
        .collect();
    let Some(hottest) = inlining_callers.first() else {
        return Some(get_outcome_label(overall).into());
    };
    let inlined_count = sites.values().filter(|outcome| outcome.has_inlined_copy()).count();
    let extent = match overall {
        InlineOutcome::Inlined => String::new(),
        _ if inlined_count == sites.len() => ", in some copies".into(),
        _ => format!(", at {inlined_count} of {} call sites", sites.len()),
    };
    Some(format!(
        "inlined into {}{}{extent}",
        hottest.name,
        format_and_more(inlining_callers.len())
    ))
}
