//! The text output of `hotlens top`.

use hotlens_analysis::Snapshot;
use hotlens_analysis::query::ranking::{
    FunctionCost, HotSpotRanking, RankedCall, RankedEntry, RankingMetric,
};
use hotlens_ide::format::labels::{format_call_edge, format_missed_reason};
use hotlens_ide::format::numbers::{format_percent, format_time_percent};
use hotlens_ide::format::status::describe_total;

use super::table::{TableFormatter, print_sections};

pub fn print_rankings(
    snapshot: &Snapshot,
    rankings: &[(RankingMetric, HotSpotRanking)],
    limit: usize,
) -> std::io::Result<()> {
    let tables = rankings
        .iter()
        .flat_map(|(metric, ranking)| format_ranking(snapshot, *metric, ranking, limit));
    print_sections(&tables.collect::<Vec<_>>())
}

fn format_ranking(
    snapshot: &Snapshot,
    metric: RankingMetric,
    ranking: &HotSpotRanking,
    limit: usize,
) -> [String; 4] {
    let functions_title = match (metric, &snapshot.status.sample_profile) {
        (RankingMetric::Time, Some(profile)) => {
            let callees = if profile.has_stacks { "callees" } else { "inlined callees" };
            format!("Functions: share of {}, self and including {callees}", describe_total(profile))
        }
        _ => "Functions: call count, and share of the sum of all line counts".into(),
    };
    let describe_function = |function: &RankedEntry<FunctionCost>| {
        let FunctionCost { name, weight, .. } = &function.detail;
        match (metric, function.metrics.time) {
            (RankingMetric::Time, Some(time)) => {
                format!("{:>5}  {name}", format_time_percent(time.total_fraction))
            }
            _ => format!("{:>4}  {name}", format_percent(*weight as f64 / ranking.total_weight)),
        }
    };
    let describe_missed_inline = |call: &RankedEntry<RankedCall>| {
        format!("{} ({})", format_call_edge(&call.detail), format_missed_reason(&call.detail))
    };
    let formatter = TableFormatter::new(snapshot, metric, limit);
    [
        formatter.format_count_table(&functions_title, &ranking.functions, describe_function),
        formatter
            .format_count_table("Lines", &ranking.lines, |line| formatter.get_source_excerpt(line)),
        formatter.format_call_table("Calls", &ranking.calls, |call| format_call_edge(&call.detail)),
        formatter.format_call_table(
            "Hot calls that were not inlined",
            &ranking.not_inlined,
            describe_missed_inline,
        ),
    ]
}
