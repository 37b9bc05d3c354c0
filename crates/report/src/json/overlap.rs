//! The JSON output of `hotlens overlap`.

use std::path::Path;

use hotlens_analysis::query::overlap::{BranchDeviation, FunctionOverlap, OverlapReport};
use hotlens_ide::format::numbers::round_float_error;
use serde::Serialize;

use super::entry::{EntryJson, convert_entries};

#[derive(Serialize)]
pub struct OverlapJson {
    overlap: f64,
    mean: Option<f64>,
    functions: Vec<EntryJson<FunctionOverlapJson>>,
    branches: Vec<EntryJson<BranchDeviationJson>>,
}

#[derive(Serialize)]
struct FunctionOverlapJson {
    name: String,
    overlap: f64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct BranchDeviationJson {
    column: u32,
    case: Option<u32>,
    share: f64,
    other_share: f64,
}

pub fn convert_overlap(root: &Path, report: &OverlapReport, limit: usize) -> OverlapJson {
    let convert_function = |function: &FunctionOverlap| FunctionOverlapJson {
        name: function.name.clone(),
        overlap: round_float_error(function.overlap),
    };
    let convert_branch = |branch: &BranchDeviation| BranchDeviationJson {
        column: branch.column,
        case: branch.case,
        share: round_float_error(branch.measured),
        other_share: round_float_error(branch.reference),
    };
    OverlapJson {
        overlap: round_float_error(report.overall),
        mean: report.mean.map(round_float_error),
        functions: convert_entries(root, &report.functions, limit, convert_function),
        branches: convert_entries(root, &report.branches, limit, convert_branch),
    }
}
