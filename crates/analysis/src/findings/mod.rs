//! Findings: what is worth reporting unasked, as data, ranked across the project.

mod annotations;
mod hot_calls;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hotlens_engine::Count;

use self::annotations::{find_hot_cold_functions, find_unlikely_branches};
use self::hot_calls::find_hot_call_findings;
use crate::counts::CountsContext;
use crate::inline_plan::PlanMemo;
use crate::memo::{MemoTable, Shared, share};
use crate::query::file::{CallReport, FileView};
use crate::snapshot::{Snapshot, SnapshotInputs};

/// The kind of a finding. Findings are listed in the order of these variants.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FindingKind {
    StaleProfile,
    MissedInlining,
    DominantTarget,
    WrongAnnotation,
}

impl FindingKind {
    /// Returns the diagnostic code, which is also the key of its setting.
    pub fn as_str(self) -> &'static str {
        match self {
            FindingKind::StaleProfile => "stale_profile",
            FindingKind::MissedInlining => "missed_inlining",
            FindingKind::DominantTarget => "dominant_target",
            FindingKind::WrongAnnotation => "wrong_annotation",
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    pub path: PathBuf,
    /// The line and `column` are 1-based, as in debug locations. Column 0 denotes the whole line.
    pub line: u32,
    pub column: u32,
    /// The ranking weight among findings of the same kind.
    pub weight: u64,
    pub detail: FindingDetail,
}

#[derive(Debug, Clone, PartialEq)]
pub enum FindingDetail {
    /// `function_count` functions of the file, starting with `function`, differ from `profile`.
    StaleProfile { profile: String, function: String, function_count: usize },
    /// A missed inline that the plan would inline.
    MissedInline(Box<CallReport>),
    /// The target of `call` receives `fraction` of the executions of an indirect call.
    DominantTarget { call: Box<CallReport>, fraction: f64 },
    /// A function that is marked cold is hot.
    HotColdFunction { symbol: String, entry_count: Count },
    /// A branch takes the edge that is marked unlikely in `fraction` of its executions.
    UnlikelyBranch { fraction: f64, execution_count: Count },
}

impl Finding {
    pub fn kind(&self) -> FindingKind {
        match self.detail {
            FindingDetail::StaleProfile { .. } => FindingKind::StaleProfile,
            FindingDetail::MissedInline(_) => FindingKind::MissedInlining,
            FindingDetail::DominantTarget { .. } => FindingKind::DominantTarget,
            FindingDetail::HotColdFunction { .. } | FindingDetail::UnlikelyBranch { .. } => {
                FindingKind::WrongAnnotation
            }
        }
    }

    pub fn get_call(&self) -> Option<&CallReport> {
        match &self.detail {
            FindingDetail::MissedInline(call) | FindingDetail::DominantTarget { call, .. } => {
                Some(call)
            }
            _ => None,
        }
    }
}

/// The input of the findings of one file. The plans stand in for the counts, because their inputs
/// include the records of every body with code in the file.
#[derive(PartialEq)]
struct FileInput {
    context: Shared<(SnapshotInputs, Option<CountsContext>)>,
    plans: Vec<Shared<PlanMemo>>,
}

/// The findings of each file in the latest snapshot.
#[derive(Default)]
pub struct FindingCache {
    context: Option<Arc<(SnapshotInputs, Option<CountsContext>)>>,
    files: MemoTable<PathBuf, FileInput, Vec<Finding>>,
}

/// Returns the top findings of each kind. Searches only the files that `cache` has no valid result
/// for.
pub fn compute_findings(snapshot: &Snapshot, cache: &mut FindingCache) -> Vec<Finding> {
    let mut inputs = snapshot.get_inputs();
    let counts_context = inputs.counts.take().map(|counts| counts.get_context());
    let context = (inputs, counts_context);
    cache.context.take_if(|previous| **previous != context);
    let context = cache.context.get_or_insert_with(|| Arc::new(context));
    cache.files.retain_ids(|path| snapshot.covers_file(path));

    let config = snapshot.settings.diagnostics;
    let mut findings = if config.stale_profile { find_stale_files(snapshot) } else { Vec::new() };
    let mut searched_count = 0;
    let mut file_count = 0;
    if snapshot.has_profile() {
        // With only samples, `context` covers everything, and inferring counts may be unnecessary.
        let plans = snapshot.counts.as_ref().and_then(|_| snapshot.get_inline_plans());
        for (path, file) in snapshot.program.iter_files() {
            let partitions = snapshot.program.list_partitions(file.iter_definitions());
            let plans =
                partitions.into_iter().filter_map(|index| Some(share(plans?.get_memo(index))));
            let input = FileInput { context: share(context), plans: plans.collect() };
            let memo = cache.files.get_memo(path.into(), input);
            file_count += 1;
            searched_count += usize::from(!memo.is_computed());
            findings.extend_from_slice(memo.get_or_compute(|_| search_file(snapshot, path)));
        }
    }
    tracing::info!("searched {searched_count} of {file_count} files for diagnostics");
    findings.sort_by_key(|finding| (finding.kind(), Reverse(finding.weight)));
    let kinds = findings.chunk_by(|a, b| a.kind() == b.kind());
    kinds.flat_map(|same_kind| same_kind.iter().take(config.limit)).cloned().collect()
}

fn search_file(snapshot: &Snapshot, path: &Path) -> Vec<Finding> {
    let config = snapshot.settings.diagnostics;
    let mut findings = Vec::new();
    let Some(view) = FileView::new(snapshot, path) else { return findings };
    if config.missed_inlining || config.dominant_target {
        findings.extend(find_hot_call_findings(&view));
    }
    if config.wrong_annotation {
        findings.extend(find_hot_cold_functions(&view));
        findings.extend(find_unlikely_branches(&view));
    }
    findings
}

fn find_stale_files(snapshot: &Snapshot) -> Vec<Finding> {
    let Some((profile, changed)) = snapshot.stale.as_deref() else { return Vec::new() };
    let files = changed.chunk_by(|a, b| a.0 == b.0).map(|functions| {
        let (path, line, function) = functions[0].clone();
        let function_count = functions.len();
        let detail =
            FindingDetail::StaleProfile { profile: profile.clone(), function, function_count };
        Finding { path, line, column: 0, weight: function_count as u64, detail }
    });
    files.collect()
}
