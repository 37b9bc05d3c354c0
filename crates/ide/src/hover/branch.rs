//! Hover text for a branch: its counts, its probability and the reasons for its static prediction.

use hotlens_analysis::query::file::{ArmReport, BranchReport};
use hotlens_engine::Count;
use hotlens_engine::model::function::BranchKind;

use super::branch_prediction::explain_branch_prediction;
use super::count::format_times;
use crate::document::text::LineMap;
use crate::format::numbers::{format_full_count, format_percent, format_ratio};
use crate::format::rich_text::{RichText, TextBlock, create_strong_text, create_table};

/// A macro can put dozens of branches on a line.
const MAX_EXPLAINED_BRANCHES: usize = 3;

pub(super) fn explain_branches(branches: &[BranchReport], line_map: &LineMap) -> Vec<RichText> {
    let mut hottest: Vec<_> = branches.iter().collect();
    hottest.sort_by_key(|branch| std::cmp::Reverse(branch.metrics.get_sort_key()));
    let explained = hottest.into_iter().take(MAX_EXPLAINED_BRANCHES).map(|branch| {
        let mut rich_text = summarize_branch(branch, line_map);
        rich_text.extend(explain_branch_prediction(branch, line_map).map(Into::into));
        rich_text
    });
    explained.collect()
}

pub(crate) fn summarize_branch(branch: &BranchReport, line_map: &LineMap) -> RichText {
    let arm = &branch.arms[0];
    let title = create_strong_text(match branch.kind {
        BranchKind::If => "Branch:",
        BranchKind::Loop => "Loop:",
        BranchKind::Switch if branch.arms.len() == 2 => "Branch:",
        BranchKind::Switch => "Switch:",
    });
    let count = branch.metrics.get_known_count();
    let text = match count.zip(arm.metrics.get_known_count()) {
        Some((count, _)) if count.high == 0 => return vec![title.text(" never reached.").into()],
        Some((count, taken)) => format_branch_counts(branch, count, taken),
        None => match branch.compute_sampled_probability(arm) {
            Some(_) if branch.kind == BranchKind::Switch => " inferred from samples.".into(),
            Some(probability) => {
                format!(" about {} taken, inferred from samples.", format_percent(probability))
            }
            None => " not measured.".into(),
        },
    };
    let mut rich_text = vec![title.text(text).into()];
    if branch.kind == BranchKind::Switch {
        rich_text.push(create_case_table(branch, line_map));
    }
    rich_text
}

/// `count` is the branch's execution count, and `taken` that of its first arm.
fn format_branch_counts(branch: &BranchReport, count: Count, taken: Count) -> String {
    let [count, taken] = [count, taken].map(format_times);
    match (branch.kind, branch.compute_probability(&branch.arms[0])) {
        (BranchKind::Switch, _) => format!(" executed {count}."),
        (BranchKind::If, Some(probability)) => {
            format!(" executed {count}, taken {taken} ({}).", format_percent(probability))
        }
        (BranchKind::If, None) => format!(" executed {count}, taken {taken}."),
        (BranchKind::Loop, Some(probability)) if probability < 1.0 => format!(
            " the condition was evaluated {count} and was true {taken}, or {} for each time it \
             was false.",
            format_ratio(probability / (1.0 - probability))
        ),
        (BranchKind::Loop, _) => {
            format!(" the condition was evaluated {count} and was true {taken}.")
        }
    }
}

fn create_case_table(branch: &BranchReport, line_map: &LineMap) -> TextBlock {
    let mut arms: Vec<&ArmReport> = branch.arms.iter().collect();
    arms.sort_by_key(|arm| std::cmp::Reverse(arm.metrics.get_sort_key()));
    let format_row = |arm: &ArmReport| {
        let destination = arm
            .line
            .and_then(|line| line_map.to_current_line(line))
            .map_or("to the following code".into(), |line| format!("to line {}", line + 1));
        match (arm.metrics.get_known_count(), branch.compute_probability(arm)) {
            (Some(count), Some(probability)) => (
                format_full_count(count),
                format!("{:>4}  {destination}", format_percent(probability)),
            ),
            (Some(count), None) => (format_full_count(count), format!("      {destination}")),
            (None, _) => match branch.compute_sampled_probability(arm) {
                Some(probability) => (format!("≈{}", format_percent(probability)), destination),
                None => (
                    format!("~{}", format_percent(branch.compute_estimated_probability(arm))),
                    destination,
                ),
            },
        }
    };
    create_table(arms.into_iter().map(format_row).collect())
}
