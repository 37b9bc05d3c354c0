//! The JSON output of `hotlens diff`.

use std::path::Path;

use hotlens_analysis::query::diff::{CostChanges, PlanDecisionChange, ProfileDiff};
use hotlens_analysis::query::ranking::{FunctionCost, RankingMetric};
use serde::Serialize;

use super::entry::{EntryJson, RankedCallJson, convert_entries, convert_ranked_call};
use super::inlining::{PlanJson, convert_plan};

#[derive(Serialize)]
pub struct DiffJson {
    grown: CostChangesJson,
    shrunk: CostChangesJson,
    flipped: Vec<EntryJson<PlanChangeJson>>,
}

#[derive(Serialize)]
struct CostChangesJson {
    functions: Vec<EntryJson<FunctionChangeJson>>,
    lines: Vec<EntryJson<()>>,
}

#[derive(Serialize)]
struct FunctionChangeJson {
    name: String,
    /// `None` in a comparison of sample profiles.
    #[serde(flatten)]
    line_counts: Option<LineCountsJson>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LineCountsJson {
    line_counts: u64,
    baseline_line_counts: Option<u64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PlanChangeJson {
    #[serde(flatten)]
    call: RankedCallJson,
    baseline_plan: Option<PlanJson>,
}

pub fn convert_diff(
    root: &Path,
    diff: &ProfileDiff,
    metric: RankingMetric,
    limit: usize,
) -> DiffJson {
    let convert_function = |function: &FunctionCost| FunctionChangeJson {
        name: function.name.clone(),
        line_counts: (metric == RankingMetric::Counts).then_some(LineCountsJson {
            line_counts: function.weight,
            baseline_line_counts: function.baseline_weight,
        }),
    };
    let convert_changes = |changes: &CostChanges| CostChangesJson {
        functions: convert_entries(root, &changes.functions, limit, convert_function),
        lines: convert_entries(root, &changes.lines, limit, |()| ()),
    };
    let convert_plan_change = |change: &PlanDecisionChange| PlanChangeJson {
        call: convert_ranked_call(&change.call),
        baseline_plan: convert_plan(&change.baseline_plan),
    };
    DiffJson {
        grown: convert_changes(&diff.increased),
        shrunk: convert_changes(&diff.decreased),
        flipped: convert_entries(root, &diff.changed_decisions, limit, convert_plan_change),
    }
}
