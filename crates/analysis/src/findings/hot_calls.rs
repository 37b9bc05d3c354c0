//! Finds the hot calls that should be inlined, or be made direct.

use super::{Finding, FindingDetail};
use crate::query::file::{CallReport, FileView};
use crate::query::missed_inline::{is_missed_inline, is_worth_inlining};
use crate::query::ranking::RankingMetric;

pub(super) fn find_hot_call_findings(view: &FileView) -> Vec<Finding> {
    let config = view.snapshot.settings.diagnostics;
    let metric =
        if view.snapshot.counts.is_some() { RankingMetric::Counts } else { RankingMetric::Time };
    let path = &view.file.source.path;
    let mut findings = Vec::new();
    let mut add_finding = |call: &CallReport, detail| {
        let weight = call.metrics.get_sort_key().0;
        findings.push(Finding {
            path: path.clone(),
            line: call.line,
            column: call.column,
            weight,
            detail,
        });
    };
    for line in view.find_hot_call_lines() {
        let calls = view.build_call_reports(&(line..=line));
        for site in calls.chunk_by(|a, b| a.column == b.column) {
            let is_reported = |call: &&CallReport| {
                is_missed_inline(view.snapshot, path, call, metric) && is_worth_inlining(view, call)
            };
            if config.missed_inlining
                && let Some(call) =
                    site.iter().filter(is_reported).max_by_key(|call| call.metrics.get_sort_key().0)
            {
                add_finding(call, FindingDetail::MissedInline(Box::new(call.clone())));
            }
            if config.dominant_target
                && let Some((call, fraction)) = view.find_dominant_target(site)
            {
                add_finding(
                    call,
                    FindingDetail::DominantTarget { call: Box::new(call.clone()), fraction },
                );
            }
        }
    }
    findings
}
