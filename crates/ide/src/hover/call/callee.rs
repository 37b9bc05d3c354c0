//! Hover text for a callee: its line counts for one call site, and how many calls the inline plan
//! does not inline.

use std::cmp::Reverse;

use hotlens_analysis::program::DefinitionId;
use hotlens_analysis::program::demangle::format_short_name;
use hotlens_analysis::query::file::{CallReport, FileView};
use hotlens_analysis::remarks::inline::InlineOutcome;
use hotlens_engine::Count;
use hotlens_engine::model::cfg_counts::CfgCounts;
use hotlens_project::fs::display_path;
use rustc_hash::FxHashSet;

use crate::format::numbers::{format_approximate_count, format_full_count};
use crate::format::rich_text::{Paragraph, RichText, create_table, create_text};
use crate::hover::count::format_times;

const MAX_LINES: usize = 3;

pub(super) fn explain_callee(view: &FileView, call: &CallReport) -> RichText {
    let mut callees = view.find_callee_definitions(call).into_iter();
    let measured =
        callees.find_map(|callee| Some((callee, &view.get_measurement(callee).ok()?.flow)));
    let is_inlined = call.plan.is_some_and(|plan| plan.outcome != InlineOutcome::NotInlined)
        || call.inlining.as_ref().is_some_and(|inlining| {
            matches!(inlining.outcome, InlineOutcome::Inlined | InlineOutcome::Mixed)
        });
    if !is_inlined || !call.in_project {
        return Vec::new();
    }
    let Some((callee, total_counts)) = measured else { return Vec::new() };
    let mut rich_text =
        create_callee_line_table(view, call, callee, total_counts).unwrap_or_default();
    rich_text.extend(describe_remaining_calls(view, call, callee, total_counts).map(Into::into));
    rich_text
}

fn create_callee_line_table(
    view: &FileView,
    call: &CallReport,
    callee: DefinitionId,
    total_counts: &CfgCounts,
) -> Option<RichText> {
    let (call_count, _) = call.metrics.get_point_estimate()?;
    let total_count = total_counts.entry.get_value()?;
    if call_count == 0 || call_count >= total_count {
        return None;
    }
    let (site_counts, source) = match get_call_site_counts(view, call, callee) {
        Some(counts) => (counts, "as measured"),
        None => {
            let mut scaled = total_counts.clone();
            for count in scaled.iter_counts_mut() {
                *count = count.scale(call_count, total_count);
            }
            (scaled, "scaled from its total counts")
        }
    };
    let program = &view.snapshot.program;
    let function = program.get_function(callee);
    let (path, _) = program.get_location(callee)?;
    let file = program.get_source_file(callee, function.position?)?;
    let mut rows: Vec<(u32, Count, Count)> = function
        .lines
        .chunk_by(|a, b| a.0 == b.0)
        .filter(|blocks| blocks[0].0.file == function.position.map_or(0, |position| position.file))
        .filter(|blocks| file.has_code(blocks[0].0.line))
        .map(|blocks| {
            let read = |flow: &CfgCounts| {
                blocks.iter().map(|&(_, block)| flow.blocks[block]).fold(Count::ZERO, Count::max)
            };
            (blocks[0].0.line, read(&site_counts), read(total_counts))
        })
        .filter(|(_, site_counts, _)| site_counts.low > 0)
        .collect();
    rows.sort_by_key(|&(_, site_counts, _)| Reverse(site_counts.low));
    rows.dedup_by_key(|&mut (_, site_counts, _)| site_counts.low);
    // Omit the table if every line has the call's count, as in a callee without branches.
    if rows.iter().all(|(_, site_count, _)| site_count.get_value() == Some(call_count)) {
        return None;
    }
    let relative_path = display_path(&view.snapshot.root, path);
    let format_row = |&(line, site_counts, total_count): &(u32, Count, Count)| {
        (
            format_full_count(site_counts),
            format!("of {}  {relative_path}:{line}", format_full_count(total_count)),
        )
    };
    let title = create_text(format!("The callee's hottest lines for this call site, {source}:"));
    Some(vec![title.into(), create_table(rows.iter().take(MAX_LINES).map(format_row).collect())])
}

/// Returns the counts of `callee` for this call site. They exist only if it was inlined before
/// instrumentation.
fn get_call_site_counts(
    view: &FileView,
    call: &CallReport,
    callee: DefinitionId,
) -> Option<CfgCounts> {
    let mut contexts = view.collect_inline_contexts(call);
    let mut seen = FxHashSet::default();
    contexts.retain(|context| seen.insert(context.get_identity()));
    let mut copies = contexts.iter().map(|context| {
        Some(context.compute_early_inlined_counts().filter(|copy| copy.0 == callee)?.1)
    });
    let first = copies.next()??;
    copies.try_fold(first, |mut sum, copy| sum.merge(&copy?).ok().map(|_| sum))
}

fn describe_remaining_calls(
    view: &FileView,
    call: &CallReport,
    callee: DefinitionId,
    total_counts: &CfgCounts,
) -> Option<Paragraph> {
    let plan = call.plan?;
    let total_count = total_counts.entry.get_value().filter(|&count| count > 0)?;
    let program = &view.snapshot.program;
    let mut inlined_count = 0.0;
    for &(caller, call_id) in &program.definitions[callee].callers {
        let Ok(measurement) = view.get_measurement(caller) else { continue };
        let count = measurement.flow.blocks[program.get_function(caller).calls[call_id].block].low;
        if count > 0
            && let Some(plan) = view.build_direct_call_plan_report(caller, call_id, count)
        {
            inlined_count += count as f64 * plan.inlined_fraction;
        }
    }
    if call.is_indirect
        && let Some((count, _)) = call.metrics.get_point_estimate()
    {
        inlined_count += count as f64 * plan.inlined_fraction;
    }
    let remaining = match total_count as f64 - inlined_count {
        count if count < 0.5 => "none".into(),
        count => format_approximate_count(count),
    };
    let name = format_short_name(&program.get_function(callee).symbol);
    Some(Paragraph::default().code(&name).text(format!(
        " is called {} in total. Under the plan, {remaining} of those calls would remain.",
        format_times(total_counts.entry)
    )))
}
