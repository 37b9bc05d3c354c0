//! Inlay hints with the probability of a strongly biased branch.

use hotlens_analysis::query::file::{ArmReport, BranchReport};
use hotlens_engine::Quality;
use hotlens_engine::model::function::BranchKind;
use hotlens_engine::model::profile_summary::Hotness;

use super::{Hint, HintKind, HintStyle};
use crate::document::text::LineMap;
use crate::format::numbers::format_percent;
use crate::hover::summarize_branch;

const MIN_BIASED_PROBABILITY: f64 = 0.9;
/// With fewer executions, a branch can appear biased by chance.
const MIN_BRANCH_COUNT: u64 = 20;

pub(super) fn compute_branch_hints(branches: &[BranchReport], line_map: &LineMap) -> Vec<Hint> {
    let mut hints = Vec::new();
    for line_branches in branches.chunk_by(|a, b| a.line == b.line) {
        // With several branches on a line, as from a macro, a probability alone would be ambiguous.
        let branch = &line_branches[0];
        if let Some(line) = line_map.to_current_line(branch.line)
            && is_only_branch(line_map.text.line(line), line_branches)
            && let Some(label) = format_branch_label(branch, line_map)
        {
            hints.push(Hint {
                point: line_map.get_line_end(line),
                kind: HintKind::Branch,
                label,
                style: HintStyle::from_metrics(&branch.metrics),
                callee_name: None,
                target: None,
                tooltip: summarize_branch(branch, line_map),
            });
        }
    }
    hints
}

fn split_words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_alphanumeric() && c != '_')
}

/// Returns whether `line` has exactly one branch keyword or `?`, and the first of `branches` is the
/// only one that is not a loop.
fn is_only_branch(line: &str, branches: &[BranchReport]) -> bool {
    let keywords = split_words(line).filter(|word| matches!(*word, "if" | "switch" | "match"));
    let mut conditionals = branches.iter().filter(|branch| branch.kind != BranchKind::Loop);
    conditionals.next() == branches.first()
        && conditionals.next().is_none()
        && keywords.count() + line.matches('?').count() == 1
}

fn format_branch_label(branch: &BranchReport, line_map: &LineMap) -> Option<String> {
    let (count, quality) = branch.metrics.get_point_estimate()?;
    if count < MIN_BRANCH_COUNT || branch.metrics.hotness? == Hotness::Cold {
        return None;
    }
    let get_quality_marker = |arm: &ArmReport| match (quality, arm.metrics.get_point_estimate()) {
        (Quality::Measured, Some((_, Quality::Measured))) => "",
        _ => "≈",
    };
    match branch.kind {
        // The line counts of a loop already show its trip count.
        BranchKind::Loop => None,
        BranchKind::If => {
            let probability =
                branch.compute_probability(&branch.arms[0]).filter(|&probability| {
                    probability.max(1.0 - probability) >= MIN_BIASED_PROBABILITY
                })?;
            Some(format!(
                "{}{} taken",
                get_quality_marker(&branch.arms[0]),
                format_percent(probability)
            ))
        }
        BranchKind::Switch => {
            let mut arm = branch.arms.iter().find(|arm| {
                branch
                    .compute_probability(arm)
                    .is_some_and(|probability| probability >= MIN_BIASED_PROBABILITY)
            })?;
            // For a two-way switch, report the arm that enters the body below.
            if let [_, _] = branch.arms[..] {
                arm = branch
                    .arms
                    .iter()
                    .filter(|arm| arm.line > Some(branch.line))
                    .min_by_key(|arm| arm.line)?;
                // rustc lowers some `if` expressions to a switch.
                let code = line_map.text.line(line_map.to_current_line(branch.line)?);
                let opens_body =
                    code.trim_end().ends_with('{') && arm.line == Some(branch.line + 1);
                if split_words(code).any(|word| word == "if") && opens_body {
                    return Some(format!(
                        "{}{} taken",
                        get_quality_marker(arm),
                        format_percent(branch.compute_probability(arm)?)
                    ));
                }
            }
            Some(format!(
                "{}{} to line {}",
                get_quality_marker(arm),
                format_percent(branch.compute_probability(arm)?),
                line_map.to_current_line(arm.line?)? + 1
            ))
        }
    }
}
