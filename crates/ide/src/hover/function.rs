//! Hover text for a function: its entry count, its callers and its profile overlap.

use hotlens_analysis::program::DefinitionId;
use hotlens_analysis::program::demangle::{format_instance_name, format_short_name};
use hotlens_analysis::program::file_index::Located;
use hotlens_analysis::query::file::{
    CountSource, FileView, OverlapReference, compute_function_overlap,
};
use hotlens_analysis::query::overlap::find_branch_deviations;
use hotlens_engine::Count;
use hotlens_engine::model::cfg_counts::CfgCounts;
use rustc_hash::{FxHashMap, FxHashSet};

use super::count::{create_copy_table, create_count_notes, describe_hotness, format_times};
use super::time::{TimeScope, summarize_time};
use crate::document::text::LineMap;
use crate::format::numbers::{
    format_full_count, format_percent, format_precise_percent, format_ratio,
};
use crate::format::rich_text::{Paragraph, RichText, create_table, create_text};

/// Explains `functions`, which start on the same line: the instances of one template, or lambdas.
pub(super) fn explain_function(
    view: &FileView,
    line_map: &LineMap,
    functions: &[Located<()>],
) -> RichText {
    let program = &view.snapshot.program;
    let definitions = || functions.iter().map(|function| function.definition);
    let metrics = view.compute_entry_metrics(definitions());
    let hottest = definitions()
        .rev()
        .max_by_key(|&id| view.compute_entry_metrics([id].into_iter()).get_sort_key())
        .unwrap_or(functions[0].definition);
    let symbol = &program.get_function(hottest).symbol;
    let other_instance_count = definitions()
        .map(|id| &program.get_function(id).symbol)
        .filter(|&other| other != symbol)
        .collect::<FxHashSet<_>>()
        .len();

    let mut headline =
        Paragraph::default().code(&format_instance_name(program.get_function(hottest)));
    if other_instance_count > 0 {
        headline = headline.text(format!(" and {other_instance_count} more"));
    }
    headline = match metrics.get_known_count() {
        Some(Count::ZERO) => headline.text(": ").strong("never called").text(" in this profile."),
        Some(count) => headline
            .text(": ")
            .strong(format!("called {}", format_times(count)))
            .text(format!(".{}", describe_hotness(&metrics))),
        None if view.snapshot.counts.is_none() && metrics.time.is_some() => headline,
        None => {
            let total: f64 =
                definitions().map(|id| program.definitions[id].estimated_entry_count).sum();
            headline
                .text(": ")
                .strong(format!("estimated entry count {}", format_ratio(total)))
                .text(" per run of the program, from the static call graph.")
        }
    };
    let mut rich_text = vec![headline.into()];
    rich_text.extend(create_count_notes(view, &metrics));
    rich_text.extend(summarize_time(view, &metrics, TimeScope::Function));
    rich_text.extend(create_caller_table(view, definitions()));
    let entry = |definition| CountSource {
        definition,
        read_count: |flow: &CfgCounts| flow.entry,
        estimate: 1.0,
    };
    rich_text.extend(create_copy_table(view, definitions().map(entry)));
    let has_other_cfg = definitions().map(|id| program.get_function(id)).any(|function| {
        function.symbol == *symbol && function.graph != program.get_function(hottest).graph
    });
    if has_other_cfg {
        let note = "Its CFG differs between units. Those copies are not merged: only their line \
                    counts are summed.";
        rich_text.push(create_text(note).into());
    }
    for reference in [OverlapReference::Baseline, OverlapReference::Estimate] {
        rich_text.extend(describe_overlap(view, line_map, hottest, reference).map(Into::into));
    }
    rich_text
}

fn describe_overlap(
    view: &FileView,
    line_map: &LineMap,
    id: DefinitionId,
    reference: OverlapReference,
) -> Option<Paragraph> {
    let function = view.snapshot.program.get_function(id);
    if function.graph.block_count() <= 1 {
        return None;
    }
    let overlap = format_precise_percent(compute_function_overlap(view, id, reference)?);
    let subject = match reference {
        OverlapReference::Estimate => "The static estimate",
        OverlapReference::Baseline => "The baseline",
    };
    let deviation = describe_largest_deviation(view, line_map, id, reference).unwrap_or_default();
    Some(create_text(format!(
        "{subject} overlaps this profile by {overlap} (100% means proportional block \
         counts).{deviation}"
    )))
}

fn describe_largest_deviation(
    view: &FileView,
    line_map: &LineMap,
    id: DefinitionId,
    reference: OverlapReference,
) -> Option<String> {
    let branches = &view.snapshot.program.get_function(id).branches;
    let lines = branches.iter().map(|branch| branch.position.line);
    let lines = lines.clone().min()?..=lines.max()?;
    let (branch, deviation) = find_branch_deviations(view, &lines, reference)
        .into_iter()
        .max_by(|a, b| a.1.misattributed_count.total_cmp(&b.1.misattributed_count))?;
    let [measured, expected] = [deviation.measured, deviation.reference].map(format_percent);
    if get_percent_bucket(deviation.measured) == get_percent_bucket(deviation.reference) {
        return None;
    }
    let line = line_map.to_current_line(deviation.case.unwrap_or(branch.line))? + 1;
    let kind = if deviation.case.is_some() { "case" } else { "branch" };
    let source = match reference {
        OverlapReference::Estimate => "predicted",
        OverlapReference::Baseline => "in the baseline",
    };
    Some(format!(
        " The largest difference is the {kind} on line {line}: {measured} taken, against \
         {expected} {source}."
    ))
}

/// Returns a key that is equal for two probabilities that display as the same percentage.
fn get_percent_bucket(probability: f64) -> f64 {
    match probability * 100.0 {
        percent if 0.0 < percent && percent < 1.0 => 0.5,
        percent if 99.0 < percent && percent < 100.0 => 99.5,
        percent => percent.round_ties_even(),
    }
}

fn create_caller_table(view: &FileView, callees: impl Iterator<Item = DefinitionId>) -> RichText {
    let program = &view.snapshot.program;
    let mut counts_by_symbol = FxHashMap::<&str, Count>::default();
    for &(caller, call) in callees.flat_map(|callee| &program.definitions[callee].callers) {
        if let Ok(measurement) = view.get_measurement(caller) {
            *counts_by_symbol.entry(&program.get_function(caller).symbol).or_insert(Count::ZERO) +=
                measurement.flow.blocks[program.get_function(caller).calls[call].block];
        }
    }
    let mut callers: Vec<_> =
        counts_by_symbol.into_iter().filter(|(_, count)| count.low > 0).collect();
    if callers.is_empty() {
        return Vec::new();
    }
    callers.sort_by_key(|&(symbol, count)| (std::cmp::Reverse(count.low), symbol));
    let rows = callers
        .into_iter()
        .map(|(symbol, count)| (format_full_count(count), format_short_name(symbol)));
    vec![create_text("Direct callers:").into(), create_table(rows.collect())]
}
