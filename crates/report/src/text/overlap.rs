//! The text output of `hotlens overlap`.

use hotlens_analysis::Snapshot;
use hotlens_analysis::query::file::OverlapReference;
use hotlens_analysis::query::overlap::{BranchDeviation, FunctionOverlap, OverlapReport};
use hotlens_analysis::query::ranking::{RankedEntry, RankingMetric};
use hotlens_ide::format::numbers::{format_percent, format_precise_percent};
use hotlens_project::plural::format_count_with_noun;

use super::table::{TableFormatter, print_sections};

pub fn print_overlap(
    snapshot: &Snapshot,
    report: &OverlapReport,
    reference: OverlapReference,
    metric: RankingMetric,
    limit: usize,
) -> std::io::Result<()> {
    let formatter = TableFormatter::new(snapshot, metric, limit);
    let functions_title = match metric {
        RankingMetric::Counts => {
            "Functions with the largest count deviation: call count, and overlap"
        }
        RankingMetric::Time => "Functions with the largest count deviation: time, and overlap",
    };
    let (branches_title, reference_label) = match reference {
        OverlapReference::Estimate => ("Branches with the largest estimation error", "estimated"),
        OverlapReference::Baseline => ("Branches that differ most", "was"),
    };
    let describe_function = |function: &RankedEntry<FunctionOverlap>| {
        format!("{:>7}  {}", format_precise_percent(function.detail.overlap), function.detail.name)
    };
    let describe_branch = |branch: &RankedEntry<BranchDeviation>| {
        let edge = branch.detail.case.map_or("taken".into(), |line| format!("to line {line}"));
        format!(
            "{:>4} {edge}, {reference_label} {:>4}  {}",
            format_percent(branch.detail.measured),
            format_percent(branch.detail.reference),
            formatter.get_source_excerpt(branch)
        )
    };
    print_sections(&[
        format_summary(report, reference),
        formatter.format_count_table(functions_title, &report.functions, describe_function),
        formatter.format_count_table(branches_title, &report.branches, describe_branch),
    ])
}

fn format_summary(report: &OverlapReport, reference: OverlapReference) -> String {
    let subject = match reference {
        OverlapReference::Estimate => "The static estimate",
        OverlapReference::Baseline => "The baseline",
    };
    let mut summary = format!(
        "{subject} overlaps the profile by {}, over all blocks of the project.\n",
        format_precise_percent(report.overall)
    );
    if let Some(mean) = report.mean {
        summary += &format!(
            "The mean overlap of {} with branches is {}.\n",
            format_count_with_noun(report.functions.len(), "executed function"),
            format_precise_percent(mean)
        );
    }
    summary
}
