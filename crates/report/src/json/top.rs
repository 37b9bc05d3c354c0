//! The JSON output of `hotlens top`.

use std::path::Path;

use hotlens_analysis::Snapshot;
use hotlens_analysis::query::ranking::{FunctionCost, HotSpotRanking, RankingMetric};
use hotlens_ide::format::numbers::round_float_error;
use hotlens_ide::format::status::format_omissions;
use serde::Serialize;

use super::entry::{EntryJson, RankedCallJson, convert_entries, convert_ranked_call};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TopJson {
    /// Ranked by counts or, if there is only a sample profile, by time.
    #[serde(flatten)]
    primary: Option<RankingJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    by_time: Option<RankingJson>,
    omissions: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RankingJson {
    functions: Vec<EntryJson<FunctionShareJson>>,
    lines: Vec<EntryJson<()>>,
    calls: Vec<EntryJson<RankedCallJson>>,
    not_inlined: Vec<EntryJson<RankedCallJson>>,
}

#[derive(Serialize)]
struct FunctionShareJson {
    name: String,
    share: f64,
}

/// `rankings` is in the order of `iter_ranking_metrics`: counts before time.
pub fn convert_rankings(
    snapshot: &Snapshot,
    rankings: &[(RankingMetric, HotSpotRanking)],
    limit: usize,
) -> TopJson {
    let mut rankings =
        rankings.iter().map(|(_, ranking)| convert_ranking(&snapshot.root, ranking, limit));
    TopJson {
        primary: rankings.next(),
        by_time: rankings.next(),
        omissions: format_omissions(&snapshot.status),
    }
}

fn convert_ranking(root: &Path, ranking: &HotSpotRanking, limit: usize) -> RankingJson {
    let convert_function = |function: &FunctionCost| FunctionShareJson {
        name: function.name.clone(),
        share: round_float_error(function.weight as f64 / ranking.total_weight),
    };
    RankingJson {
        functions: convert_entries(root, &ranking.functions, limit, convert_function),
        lines: convert_entries(root, &ranking.lines, limit, |()| ()),
        calls: convert_entries(root, &ranking.calls, limit, convert_ranked_call),
        not_inlined: convert_entries(root, &ranking.not_inlined, limit, convert_ranked_call),
    }
}
