//! The messages and ranges of findings.

use std::ops::Range;

use hotlens_analysis::Snapshot;
use hotlens_analysis::findings::{Finding, FindingDetail};
use hotlens_analysis::program::demangle::{format_generic_name, format_short_name};
use hotlens_analysis::query::file::CallReport;
use hotlens_project::plural::format_and_more;

use crate::document::syntax::find_callee_span;
use crate::document::text::{Point, Text};
use crate::format::labels::{get_inline_reason, get_outcome_label};
use crate::format::metrics::format_metrics;
use crate::format::numbers::{format_compact_count, format_percent};
use crate::format::text::sanitize_control_characters;

pub fn format_finding(finding: &Finding) -> String {
    let message = match &finding.detail {
        FindingDetail::StaleProfile { profile, function, function_count } => {
            let others = format_and_more(*function_count);
            let verb = if *function_count > 1 {
                "in this file no longer match"
            } else {
                "no longer matches"
            };
            format!(
                "`{function}`{others} {verb} {profile}: the code or its flags have changed. \
                 Record it again."
            )
        }
        FindingDetail::MissedInline(call) => {
            let (outcome, reason) = call.inlining.as_ref().map_or(("", ""), |inlining| {
                (get_outcome_label(inlining.outcome), get_inline_reason(inlining))
            });
            format!("{} is {outcome} ({reason}). The plan would inline it.", format_hot_call(call))
        }
        FindingDetail::DominantTarget { call, fraction } => format!(
            "{} is {} of this indirect call. A direct call could be inlined.",
            format_hot_call(call),
            format_percent(*fraction)
        ),
        FindingDetail::HotColdFunction { symbol, entry_count } => format!(
            "`{}` is marked cold, but is hot: {} calls.",
            format_generic_name(symbol),
            format_compact_count(*entry_count)
        ),
        FindingDetail::UnlikelyBranch { fraction, execution_count } => format!(
            "This branch takes the path that is marked unlikely in {} of {} executions.",
            format_percent(*fraction),
            format_compact_count(*execution_count)
        ),
    };
    sanitize_control_characters(&message).into()
}

fn format_hot_call(call: &CallReport) -> String {
    let callee = format_short_name(call.callee.as_deref().unwrap_or_default());
    format!("The hot call to `{callee}` ({})", format_metrics(&call.metrics))
}

/// Returns the range of `finding` in the buffer `text`, or `None` if its line has been edited.
pub fn locate_finding(snapshot: &Snapshot, finding: &Finding, text: &Text) -> Option<Range<Point>> {
    let line_map = text.map_lines_to(&snapshot.program.get_file(&finding.path)?.source);
    let call = finding.get_call();
    let direct_callee =
        call.filter(|call| !call.is_indirect).and_then(|call| call.callee.as_deref());
    let start = line_map.find_callee_point(finding.line, finding.column, direct_callee)?;
    let line = text.line(start.line);
    let columns = match call {
        Some(_) => find_callee_span(line, start.column),
        None => line.len() - line.trim_start().len()..line.len(),
    };
    Some(Point { column: columns.start, ..start }..Point { column: columns.end, ..start })
}
