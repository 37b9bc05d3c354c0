//! The JSON output of `hotlens annotate`.

use std::path::Path;

use hotlens_analysis::Snapshot;
use hotlens_analysis::counts::StaleCountSource;
use hotlens_analysis::matching::MissingCountReason;
use hotlens_analysis::query::file::{
    BlockReport, BranchReport, CallReport, FunctionReport, LineReport, build_block_reports,
    build_file_report,
};
use hotlens_engine::model::function::BranchKind;
use hotlens_ide::format::numbers::round_float_error;
use hotlens_ide::format::status::format_omissions;
use hotlens_project::fs::display_path;
use rayon::prelude::*;
use serde::Serialize;

use super::inlining::{InlineDecisionJson, PlanJson, convert_inline_decision, convert_plan};
use super::metrics::{MetricsJson, convert_line_metrics, convert_metrics};
use super::profiles::{ProfileJson, SampleProfileJson, convert_profile, convert_sample_profile};

#[derive(Serialize)]
pub struct AnnotateJson {
    files: Vec<FileJson>,
    profile: Option<ProfileJson>,
    time: Option<SampleProfileJson>,
    omissions: Vec<String>,
}

#[derive(Serialize)]
struct FileJson {
    path: String,
    functions: Vec<FunctionJson>,
    lines: Vec<LineJson>,
    branches: Vec<BranchJson>,
    calls: Vec<CallJson>,
}

#[derive(Serialize)]
struct FunctionJson {
    name: String,
    symbol: String,
    line: u32,
    #[serde(flatten)]
    metrics: MetricsJson,
    overlap: Option<f64>,
    unmeasured: Option<&'static str>,
    stale: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    blocks: Option<Vec<BlockJson>>,
}

#[derive(Serialize)]
struct BlockJson {
    lines: Vec<u32>,
    #[serde(flatten)]
    metrics: MetricsJson,
    frequency: f64,
    estimate: f64,
    weight: Option<u64>,
}

#[derive(Serialize)]
struct LineJson {
    line: u32,
    #[serde(flatten)]
    metrics: MetricsJson,
    frequency: Option<f64>,
}

#[derive(Serialize)]
struct BranchJson {
    line: u32,
    column: u32,
    kind: &'static str,
    #[serde(flatten)]
    metrics: MetricsJson,
    arms: Vec<ArmJson>,
}

#[derive(Serialize)]
struct ArmJson {
    line: Option<u32>,
    #[serde(flatten)]
    metrics: MetricsJson,
    estimate: f64,
    share: Option<f64>,
}

#[derive(Serialize)]
struct CallJson {
    line: u32,
    column: u32,
    caller: String,
    callee: Option<String>,
    indirect: bool,
    #[serde(flatten)]
    metrics: MetricsJson,
    hot: bool,
    compiler: Option<InlineDecisionJson>,
    plan: Option<PlanJson>,
}

pub fn convert_annotations(
    snapshot: &Snapshot,
    paths: &[&Path],
    with_blocks: bool,
) -> AnnotateJson {
    let status = &snapshot.status;
    let format_path = |path: &Path| display_path(&snapshot.root, path);
    AnnotateJson {
        files: paths
            .par_iter()
            .filter_map(|path| convert_file(snapshot, path, with_blocks))
            .collect(),
        profile: status.profile.as_ref().map(|profile| convert_profile(profile, format_path)),
        time: status
            .sample_profile
            .as_ref()
            .map(|profile| convert_sample_profile(profile, format_path)),
        omissions: format_omissions(status),
    }
}

fn convert_file(snapshot: &Snapshot, path: &Path, with_blocks: bool) -> Option<FileJson> {
    let report = build_file_report(snapshot, path)?;
    let functions = report.functions.into_par_iter().map(|function| {
        let blocks = with_blocks.then(|| build_block_reports(snapshot, path, &function));
        convert_function(function, blocks)
    });
    Some(FileJson {
        path: display_path(&snapshot.root, path),
        functions: functions.collect(),
        lines: report.lines.par_iter().map(convert_line).collect(),
        branches: report.branches.par_iter().map(convert_branch).collect(),
        calls: report.calls.into_par_iter().map(convert_call).collect(),
    })
}

fn convert_block(BlockReport { lines, metrics }: BlockReport) -> BlockJson {
    BlockJson {
        lines,
        metrics: convert_metrics(&metrics),
        frequency: round_float_error(metrics.frequency),
        estimate: round_float_error(metrics.estimate),
        weight: metrics.get_relative_count(),
    }
}

fn convert_function(report: FunctionReport, blocks: Option<Vec<BlockReport>>) -> FunctionJson {
    FunctionJson {
        blocks: blocks.map(|blocks| blocks.into_iter().map(convert_block).collect()),
        name: report.name,
        symbol: report.symbol,
        line: report.line,
        metrics: convert_metrics(&report.metrics),
        overlap: report.overlap.map(round_float_error),
        unmeasured: report.metrics.count.err().map(|reason| match reason {
            MissingCountReason::NoProfile => "no-profile",
            MissingCountReason::NotInProfile => "absent",
            MissingCountReason::Ambiguous => "ambiguous",
            MissingCountReason::Changed => "changed",
        }),
        stale: report.metrics.stale.map(|source| match source {
            StaleCountSource::Transferred => "carried",
            StaleCountSource::Inferred => "inferred",
        }),
    }
}

fn convert_line(report: &LineReport) -> LineJson {
    LineJson {
        line: report.line,
        metrics: convert_line_metrics(&report.metrics),
        frequency: report.is_in_cfg.then(|| round_float_error(report.metrics.frequency)),
    }
}

fn convert_branch(report: &BranchReport) -> BranchJson {
    let arms = report.arms.iter().map(|arm| ArmJson {
        line: arm.line,
        metrics: convert_metrics(&arm.metrics),
        estimate: round_float_error(report.compute_estimated_probability(arm)),
        share: report.compute_probability(arm).map(round_float_error),
    });
    BranchJson {
        line: report.line,
        column: report.column,
        kind: match report.kind {
            BranchKind::If => "if",
            BranchKind::Loop => "loop",
            BranchKind::Switch => "switch",
        },
        metrics: convert_metrics(&report.metrics),
        arms: arms.collect(),
    }
}

fn convert_call(report: CallReport) -> CallJson {
    CallJson {
        line: report.line,
        column: report.column,
        caller: report.caller,
        callee: report.callee,
        indirect: report.is_indirect,
        metrics: convert_metrics(&report.metrics),
        hot: report.metrics.is_hot(),
        compiler: report.inlining.as_ref().and_then(convert_inline_decision),
        plan: report.plan.as_ref().and_then(convert_plan),
    }
}
