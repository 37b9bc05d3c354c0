//! Hover text for the call, function or line at the cursor.
//!
//! A hover starts with the verdict and the remedy, continues with the measurements, and ends with
//! the internals of the static estimate and the inline plan.

mod branch;
mod branch_prediction;
mod call;
mod count;
mod function;
mod line;
mod time;

use std::ops::Range;
use std::path::Path;

use hotlens_analysis::Snapshot;
use hotlens_analysis::program::file_index::slice_by_lines;
use hotlens_analysis::query::file::FileView;

use self::branch::explain_branches;
pub(crate) use self::branch::summarize_branch;
use self::call::explain_call_site;
pub(crate) use self::call::{describe_inline_decision, summarize_call_count};
use self::function::explain_function;
pub(crate) use self::line::summarize_line;
use self::line::{describe_bias, explain_line_count};
pub(crate) use self::time::{TimeScope, summarize_time};
use crate::cursor::find_calls_at_point;
use crate::document::text::{LineMap, Point, Text};
use crate::format::format_match_summary;
use crate::format::rich_text::{Paragraph, RichText, TextBlock, create_text};
use crate::format::status::format_sample_count;

#[derive(Debug, Clone, PartialEq)]
pub struct Hover {
    /// The byte range in the line that the hover applies to.
    pub columns: Range<usize>,
    pub contents: RichText,
}

pub fn compute_hover(snapshot: &Snapshot, path: &Path, text: &Text, point: Point) -> Option<Hover> {
    let view = FileView::new(snapshot, path)?;
    let line_map = text.map_lines_to(&view.file.source);
    let line = *line_map.to_compiled_lines(point.line..=point.line)?.start();
    let (columns, mut contents) = match find_calls_at_point(&view, &line_map, line, point) {
        Some((span, site)) => (span, explain_call_site(&view, &site)),
        None => {
            let span = text.get_indent_width(point.line)..text.line(point.line).len();
            (span, explain_line(&view, &line_map, line)?)
        }
    };
    contents.extend([TextBlock::HorizontalRule, create_hover_footer(snapshot).into()]);
    Some(Hover { columns, contents })
}

/// Returns the hover text at the compiler's 1-based `line` and `column`. Without `column`, returns
/// the text for the line followed by that for each of its calls.
pub fn explain_location(
    snapshot: &Snapshot,
    path: &Path,
    text: &Text,
    line: u32,
    column: Option<u32>,
) -> Option<RichText> {
    let view = FileView::new(snapshot, path)?;
    let line_map = text.map_lines_to(&view.file.source);
    if let Some(column) = column {
        let point = line_map.find_callee_point(line, column, None)?;
        return Some(compute_hover(snapshot, path, text, point)?.contents);
    }
    let calls = view.build_call_reports_with_plans(&(line..=line));
    let (mut sites, trivial_sites): (Vec<_>, Vec<_>) = calls
        .chunk_by(|a, b| a.column == b.column)
        .partition(|site| !site.iter().all(|call| view.is_trivial_library_call(call)));
    let mut sections: Vec<RichText> = explain_line(&view, &line_map, line).into_iter().collect();
    // An optimization record describes only calls, so trivial calls can be all that the line has.
    let is_from_record = calls.iter().any(|call| call.is_from_opt_record);
    if sites.is_empty() && (sections.is_empty() || is_from_record) {
        sites = trivial_sites;
    }
    sections.extend(sites.into_iter().map(|site| explain_call_site(&view, site)));
    if sections.is_empty() {
        return None;
    }
    sections.push(vec![create_hover_footer(snapshot).into()]);
    Some(sections.join(&TextBlock::HorizontalRule))
}

/// Names the active profiles, or says how to record one.
fn create_hover_footer(snapshot: &Snapshot) -> Paragraph {
    let status = &snapshot.status;
    let footer = match &status.profile {
        Some(profile) => create_text("Counts from ")
            .code(&profile.name)
            .text(format!(": {} this build.", format_match_summary(profile))),
        None if status.sample_profile.is_some() => Paragraph::default(),
        None if status.cargo.is_some() => {
            create_text("No profile is active. For counts, run ").code("hotlens record").text(".")
        }
        None => create_text("No profile is active. For counts, build with ")
            .code("-fprofile-generate")
            .text(" and run the program."),
    };
    let Some(time) = &status.sample_profile else { return footer };
    footer
        .text(if status.profile.is_some() { " Time from " } else { "Time from " })
        .code(&time.name)
        .text(format!(": {} of ", format_sample_count(time, time.samples)))
        .code(&time.event)
        .text(".")
}

fn explain_line(view: &FileView, line_map: &LineMap, line: u32) -> Option<RichText> {
    let lines = line..=line;
    let blocks = slice_by_lines(&view.index.lines, &lines);
    let functions = slice_by_lines(&view.index.functions, &lines);
    let mut bias = None;
    let mut sections = Vec::new();
    if !functions.is_empty() {
        sections.push(explain_function(view, line_map, functions));
    }
    // If the line has only the entry blocks of its functions, the function section already covers
    // it.
    let is_entry_only = !functions.is_empty()
        && blocks.iter().all(|block| {
            block.item == 0
                && functions.iter().any(|function| function.definition == block.definition)
        });
    if !blocks.is_empty() && !is_entry_only {
        sections.push(explain_line_count(view, blocks));
        bias = describe_bias(view, blocks);
    } else if sections.is_empty() {
        sections.extend(
            view.build_line_reports(&lines)
                .iter()
                .map(|line| summarize_time(view, &line.metrics, TimeScope::Line)),
        );
    }
    sections.extend(explain_branches(&view.build_branch_reports(&lines), line_map));
    sections.extend(bias.map(|bias| vec![bias.into()]));
    (!sections.is_empty()).then(|| sections.join(&TextBlock::HorizontalRule))
}
