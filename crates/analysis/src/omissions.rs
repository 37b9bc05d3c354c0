//! Counts the inputs that were read, attributed and dropped, so that missing data is reported
//! instead of appearing as an empty result.

use std::path::Path;

use hotlens_engine::model::origin::UnitSource;
use hotlens_engine::model::remark::Remarks;
use hotlens_project::ProblemKind;
use hotlens_project::build::{Build, BuildDescription, BuildSystem};
use hotlens_project::fs::source_file::SourceFile;
use hotlens_project::index::compiled::Compiled;
use rayon::prelude::*;

use crate::program::file_index::slice_by_lines;
use crate::query::file::FileView;
use crate::snapshot::Snapshot;
use crate::status::Omission;

/// Counts of inline remarks by disposition. Only the final remark on a call in one caller is
/// counted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RemarkCounts {
    /// Remarks attributed to a call in the project.
    pub attributed: usize,
    /// Remarks in system headers and dependencies.
    pub external: usize,
    /// Remarks on compiler-generated calls.
    pub without_location: usize,
    /// Remarks at a location where the function's CFG has no call.
    pub without_call: usize,
    /// Remarks in a file version that no CFG covers.
    pub without_graph: usize,
    pub unresolved_path: usize,
    pub malformed: usize,
}

impl RemarkCounts {
    fn add_counts(mut self, other: RemarkCounts) -> RemarkCounts {
        self.attributed += other.attributed;
        self.external += other.external;
        self.without_location += other.without_location;
        self.without_call += other.without_call;
        self.without_graph += other.without_graph;
        self.malformed += other.malformed;
        self
    }
}

/// Counts the remarks of `snapshot`. This indexes every file that has remarks, so it is too slow to
/// run for each snapshot.
pub fn count_remarks(snapshot: &Snapshot) -> RemarkCounts {
    let units = snapshot.remarks.units().par_iter();
    let mut counts = units
        .map(|unit| count_unit_remarks(snapshot, unit))
        .reduce(RemarkCounts::default, RemarkCounts::add_counts);
    counts.unresolved_path = snapshot.status.unit_counts.unresolved_paths.values().sum();
    counts.external = counts.external.saturating_sub(counts.unresolved_path);
    counts
}

fn count_unit_remarks(snapshot: &Snapshot, unit: &Compiled<Remarks>) -> RemarkCounts {
    let skipped = unit.value.skipped;
    let mut counts = RemarkCounts {
        without_location: skipped.without_location,
        malformed: skipped.malformed,
        external: skipped.external,
        ..RemarkCounts::default()
    };
    let create_view = |file: &SourceFile| {
        FileView::new(snapshot, &file.path).filter(|view| view.file.source.digest == file.digest)
    };
    let views: Vec<_> = unit.files.iter().map(|file| file.as_deref().map(create_view)).collect();
    for position in unit.value.items.iter().map(|remark| remark.position()) {
        match &views[position.file as usize] {
            None => counts.external += 1,
            Some(None) => counts.without_graph += 1,
            Some(Some(view)) => {
                let calls = slice_by_lines(&view.index.calls, &(position.line..=position.line));
                match calls.binary_search_by_key(&position.column, |call| call.column) {
                    Ok(_) => counts.attributed += 1,
                    Err(_) => counts.without_call += 1,
                }
            }
        }
    }
    counts
}

/// Returns the shell command that makes the project's build system write compile commands.
pub fn format_export_command(build: &Build, root: &Path) -> Option<String> {
    let BuildDescription::BuildSystems(systems) = &build.description else { return None };
    Some(build.derived_from.as_ref().or(systems.first())?.format_export_command(root))
}

/// Returns the omissions of `snapshot`, whose status must be current except for `omissions`.
pub fn list_omissions(snapshot: &Snapshot) -> Vec<Omission> {
    let Snapshot { status, build, program, .. } = snapshot;
    let units = &status.unit_counts;
    let export_command = format_export_command(build, &snapshot.root);
    let has_gcno_unit =
        program.units.iter().any(|unit| unit.compiled.origin.unit_source == UnitSource::Gcno);
    let remark_units = snapshot.remarks.units();
    let has_link_record =
        remark_units.iter().any(|unit| unit.origin.unit_source == UnitSource::LtoOptRecord);
    let malformed_remarks = remark_units.iter().map(|unit| unit.value.skipped.malformed).sum();
    let has_commands = build.inputs.values().any(|input| input.executes_commands());

    let mut omissions = Vec::new();
    if status.needs_trust {
        omissions.push(Omission::CompilingNotAllowed);
    } else if !status.is_idle() {
        omissions.push(Omission::PendingJobs(status.remaining_jobs));
    } else if !has_commands
        && (status.units > 0 || status.sample_profile.is_some() || export_command.is_some())
    {
        omissions.push(Omission::NoCompileCommands { export_command });
    } else if units.guessed > 0 {
        omissions.push(Omission::GuessedFlags { unit_count: units.guessed, export_command });
    }
    if build.entry_counts.malformed > 0 {
        omissions.push(Omission::MalformedEntries(build.entry_counts.malformed));
    }
    if units.without_graphs > 0 {
        omissions
            .push(Omission::UnitsWithoutGraphs { count: units.without_graphs, total: units.total });
    }
    if units.without_remarks > 0 {
        omissions.push(Omission::UnitsWithoutRemarks {
            count: units.without_remarks,
            total: units.total,
        });
    }
    if units.has_cargo_failure {
        omissions.push(Omission::CargoFailure);
    }
    if let Some(example_path) = units.unresolved_paths.keys().next() {
        let count = units.unresolved_paths.values().sum();
        omissions.push(Omission::UnresolvedRemarks { count, example_path: example_path.clone() });
    }
    if malformed_remarks > 0 {
        omissions.push(Omission::MalformedRemarks(malformed_remarks));
    }
    if units.link_time_optimized > 0 && !has_link_record {
        omissions.push(Omission::NoLinkRecord { unit_count: units.link_time_optimized });
    }
    if let Some(profile) = &status.profile
        && status.is_idle()
        && profile.matched < profile.executed
    {
        omissions.push(Omission::UnmatchedRecords {
            count: profile.executed - profile.matched,
            executed: profile.executed,
        });
    }
    let has_mismatch = status.problems.iter().any(|problem| {
        matches!(problem.kind, ProblemKind::BuildMismatch | ProblemKind::MismatchedFile)
    });
    if has_mismatch
        && let Some(system) = &build.derived_from
        && !system.is_configured()
    {
        let is_makefile = matches!(system, BuildSystem::Make(_));
        omissions.push(Omission::DefaultConfiguration {
            script: system.format_script(&snapshot.root),
            is_makefile,
        });
    }
    if has_mismatch && build.entry_counts.duplicate > 0 {
        omissions.push(Omission::DuplicateCommands(build.entry_counts.duplicate));
    }
    if status.profile.is_some() && has_gcno_unit {
        omissions.push(Omission::NoCallCounts);
    }
    if status.profile.is_none()
        && status.sample_profile.as_ref().is_some_and(|profile| !profile.has_stacks)
    {
        omissions.push(Omission::NoStacks);
    }
    omissions
}
