//! Queries the execution metrics of a file. The command line and the language server use the same
//! report.

mod aggregation;
mod branches;
mod calls;
mod functions;
mod lines;
mod overlap;
mod time;

use std::path::Path;

use hotlens_engine::Quality;
use hotlens_engine::counts::attribution::Measurement;
use hotlens_engine::model::cfg_counts::CfgCounts;

pub use self::aggregation::CountSource;
pub use self::branches::{ArmReport, BranchReport};
pub use self::calls::{CallReport, PlanReport};
pub use self::functions::{BlockReport, FunctionReport, build_block_reports};
pub use self::lines::LineReport;
pub(crate) use self::overlap::pair_block_counts;
pub use self::overlap::{OverlapReference, compute_function_overlap};
use crate::matching::MissingCountReason;
use crate::program::DefinitionId;
use crate::program::file_index::{FileIndex, LinkedFile};
use crate::samples::{FileSamples, ProgramSamples};
use crate::snapshot::Snapshot;

/// Lines and columns start at 1, and are those of the file as it was compiled.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FileReport {
    pub functions: Vec<FunctionReport>,
    pub lines: Vec<LineReport>,
    pub branches: Vec<BranchReport>,
    pub calls: Vec<CallReport>,
}

pub fn iter_file_views(snapshot: &Snapshot) -> impl Iterator<Item = (&Path, FileView<'_>)> {
    snapshot.iter_source_paths().filter_map(|path| Some((path, FileView::new(snapshot, path)?)))
}

/// Returns the report of `path`, or `None` if the file has no code in any unit.
pub fn build_file_report(snapshot: &Snapshot, path: &Path) -> Option<FileReport> {
    let view = FileView::new(snapshot, path)?;
    let all_lines = 1..=u32::MAX;
    let ((functions, lines, branches), calls) = rayon::join(
        || {
            (
                view.build_function_reports(&all_lines),
                view.build_line_reports(&all_lines),
                view.build_branch_reports(&all_lines),
            )
        },
        || view.build_call_reports_with_plans(&all_lines),
    );
    Some(FileReport { functions, lines, branches, calls })
}

/// Query context for one file. A query on a line range takes time proportional to that range.
pub struct FileView<'s> {
    pub snapshot: &'s Snapshot,
    pub file: &'s LinkedFile,
    pub index: &'s FileIndex,
    max_quality: Quality,
    samples: Option<(&'s ProgramSamples, &'s FileSamples)>,
    baseline_samples: Option<(&'s ProgramSamples, &'s FileSamples)>,
}

impl<'s> FileView<'s> {
    pub fn new(snapshot: &'s Snapshot, path: &Path) -> Option<FileView<'s>> {
        let file = snapshot.program.get_file(path)?;
        let has_missing_copies =
            file.has_other_versions || file.is_header && snapshot.has_missing_units;
        let is_weighted = snapshot.counts.as_ref().is_some_and(|counts| counts.is_weighted);
        let max_quality =
            if has_missing_copies || is_weighted { Quality::Adjusted } else { Quality::Measured };
        let find_samples = |snapshot: &'s Snapshot| {
            let program_samples = snapshot.samples.as_deref()?;
            Some((program_samples, program_samples.get_file_samples(path)?))
        };
        Some(FileView {
            snapshot,
            file,
            index: snapshot.program.get_file_index(file),
            max_quality,
            samples: find_samples(snapshot),
            baseline_samples: snapshot.baseline.as_deref().and_then(find_samples),
        })
    }

    pub fn get_measurement(
        &self,
        definition: DefinitionId,
    ) -> Result<&'s Measurement, MissingCountReason> {
        self.snapshot
            .counts
            .as_ref()
            .ok_or(MissingCountReason::NoProfile)?
            .get_function_counts(definition)
    }

    pub fn get_baseline_measurement(&self, definition: DefinitionId) -> Option<&'s Measurement> {
        self.snapshot.baseline.as_ref()?.counts.as_ref()?.get_function_counts(definition).ok()
    }

    /// Returns the measured CFG counts of `definition`, or else the sample-inferred counts.
    pub fn get_function_cfg_counts(&self, definition: DefinitionId) -> Option<&'s CfgCounts> {
        self.snapshot.get_cfg_counts(definition)
    }

    pub fn has_cfg(&self, definition: DefinitionId) -> bool {
        self.snapshot.program.get_origin(definition).has_cfg()
    }
}
