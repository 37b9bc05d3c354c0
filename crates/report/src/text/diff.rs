//! The text output of `hotlens diff`.

use hotlens_analysis::Snapshot;
use hotlens_analysis::query::diff::{PlanDecisionChange, ProfileDiff};
use hotlens_analysis::query::metrics::ExecutionMetrics;
use hotlens_analysis::query::ranking::{FunctionCost, RankedEntry, RankingMetric};
use hotlens_ide::format::labels::{format_call_edge, format_plan_reason, get_outcome_label};
use hotlens_ide::format::metrics::format_time_change;
use hotlens_ide::format::numbers::{format_compact, format_count_change, format_time_percent};

use super::table::{TableFormatter, print_sections};

pub fn print_diff(
    snapshot: &Snapshot,
    diff: &ProfileDiff,
    metric: RankingMetric,
    limit: usize,
) -> std::io::Result<()> {
    let formatter = TableFormatter::new(snapshot, metric, limit);
    let describe_function = |function: &RankedEntry<FunctionCost>| {
        let FunctionCost { name, weight, baseline_weight, .. } = &function.detail;
        let change = format_time_columns(metric, &function.metrics)
            .unwrap_or_else(|| format_count_columns(baseline_weight.unwrap_or(0), *weight));
        format!("{change} {name}")
    };
    let describe_line = |line: &RankedEntry<()>| {
        let before = line.metrics.baseline.and_then(|count| count.get_value()).unwrap_or(0);
        let change = format_time_columns(metric, &line.metrics).unwrap_or_else(|| {
            format_count_columns(before, line.metrics.get_count_or_lower_bound())
        });
        format!("{change} {}", formatter.get_source_excerpt(line))
    };
    let first_title = match metric {
        RankingMetric::Counts => "Functions that grew: call count, and sum of line counts in A → B",
        RankingMetric::Time => "Functions that grew by more than the sampling error",
    };
    let ProfileDiff { increased, decreased, changed_decisions } = diff;
    print_sections(&[
        formatter.format_count_table(first_title, &increased.functions, describe_function),
        formatter.format_count_table(
            "Functions that shrank",
            &decreased.functions,
            describe_function,
        ),
        formatter.format_count_table("Lines that grew", &increased.lines, describe_line),
        formatter.format_count_table("Lines that shrank", &decreased.lines, describe_line),
        formatter.format_call_table(
            "Planned inline decisions that changed",
            changed_decisions,
            describe_plan_change,
        ),
    ])
}

fn format_count_columns(before: u64, after: u64) -> String {
    let change = if after > 0 { format_count_change(before, after) } else { None };
    format!(
        "{:>5} → {:<5} {:<7}",
        format_compact(before as f64),
        format_compact(after as f64),
        change.unwrap_or_default()
    )
}

/// Returns `None` unless the comparison is by time and `metrics` has a baseline time.
fn format_time_columns(metric: RankingMetric, metrics: &ExecutionMetrics) -> Option<String> {
    let (RankingMetric::Time, Some(time)) = (metric, metrics.time) else { return None };
    let before = format_time_percent(time.baseline_fraction?);
    let change = if time.fraction > 0.0 { format_time_change(&time) } else { None };
    Some(format!("was {before:<5} {:<7}", change.unwrap_or_default()))
}

fn describe_plan_change(entry: &RankedEntry<PlanDecisionChange>) -> String {
    let PlanDecisionChange { call, baseline_plan } = &entry.detail;
    let plan = call.report.plan.unwrap_or(*baseline_plan);
    format!(
        "{}: was {}, now {} ({})",
        format_call_edge(call),
        get_outcome_label(baseline_plan.outcome),
        get_outcome_label(plan.outcome),
        format_plan_reason(&plan.representative)
    )
}
