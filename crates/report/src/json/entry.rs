//! The entries of the ranked lists of `top`, `diff` and `overlap`.

use std::path::Path;

use hotlens_analysis::query::ranking::{RankedCall, RankedEntry};
use hotlens_project::fs::display_path;
use serde::Serialize;

use super::inlining::{InlineDecisionJson, PlanJson, convert_inline_decision, convert_plan};
use super::metrics::{MetricsJson, convert_metrics};

#[derive(Serialize)]
pub(super) struct EntryJson<Detail> {
    path: String,
    line: u32,
    #[serde(flatten)]
    metrics: MetricsJson,
    #[serde(flatten)]
    detail: Detail,
}

#[derive(Serialize)]
pub(super) struct RankedCallJson {
    column: u32,
    caller: String,
    callee: Option<String>,
    compiler: Option<InlineDecisionJson>,
    plan: Option<PlanJson>,
}

/// Converts the first `limit` entries. Their paths become relative to `root`.
pub(super) fn convert_entries<T, Detail>(
    root: &Path,
    entries: &[RankedEntry<T>],
    limit: usize,
    convert_detail: impl Fn(&T) -> Detail,
) -> Vec<EntryJson<Detail>> {
    let convert_entry = |entry: &RankedEntry<T>| EntryJson {
        path: display_path(root, &entry.path),
        line: entry.line,
        metrics: convert_metrics(&entry.metrics),
        detail: convert_detail(&entry.detail),
    };
    entries.iter().take(limit).map(convert_entry).collect()
}

pub(super) fn convert_ranked_call(RankedCall { report, .. }: &RankedCall) -> RankedCallJson {
    RankedCallJson {
        column: report.column,
        caller: report.caller.clone(),
        callee: report.callee.clone(),
        compiler: report.inlining.as_ref().and_then(convert_inline_decision),
        plan: report.plan.as_ref().and_then(convert_plan),
    }
}
