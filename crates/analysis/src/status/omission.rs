//! The kinds of expected data that an analysis can lack, and the unit counts that show them.

use std::collections::BTreeMap;

use super::Status;

/// Counts of the C and C++ units or, without compile commands, of the build artifacts.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct UnitCounts {
    pub total: usize,
    /// Units whose two compilations both succeeded.
    pub analyzed: usize,
    /// Units for which either compilation failed.
    pub failed: usize,
    /// Units whose compilation for the CFGs failed.
    pub without_graphs: usize,
    /// Units whose compilation for the inline remarks failed.
    pub without_remarks: usize,
    /// Units compiled with flags that may differ from the build's.
    pub guessed: usize,
    /// Units whose final inline decisions are made at link time.
    pub link_time_optimized: usize,
    pub has_cargo_failure: bool,
    /// For each path that remarks name and that is not a file, the number of those remarks.
    pub unresolved_paths: BTreeMap<String, usize>,
}

/// Expected data that is missing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Omission {
    CompilingNotAllowed,
    PendingJobs(usize),
    /// `export_command` is the shell command that writes compile commands, if a build system was
    /// detected.
    NoCompileCommands {
        export_command: Option<String>,
    },
    GuessedFlags {
        unit_count: usize,
        export_command: Option<String>,
    },
    MalformedEntries(usize),
    UnitsWithoutGraphs {
        count: usize,
        total: usize,
    },
    UnitsWithoutRemarks {
        count: usize,
        total: usize,
    },
    CargoFailure,
    UnresolvedRemarks {
        count: usize,
        example_path: String,
    },
    MalformedRemarks(usize),
    NoLinkRecord {
        unit_count: usize,
    },
    UnmatchedRecords {
        count: usize,
        executed: usize,
    },
    /// The profile does not match, and may be from commands that are not replayed.
    DuplicateCommands(usize),
    /// The profile does not match commands that are a build system's defaults.
    DefaultConfiguration {
        script: String,
        is_makefile: bool,
    },
    /// The counts are from `.gcno` files.
    NoCallCounts,
    NoStacks,
}

impl Omission {
    /// Returns whether execution counts are affected. Otherwise only calls and their inline
    /// decisions are.
    pub fn affects_counts(&self) -> bool {
        use Omission::*;
        matches!(
            self,
            PendingJobs(_)
                | MalformedEntries(_)
                | UnitsWithoutGraphs { .. }
                | CargoFailure
                | UnmatchedRecords { .. }
        )
    }

    /// Returns whether this is a likely cause of a profile mismatch, which is reported as a
    /// separate problem.
    pub fn explains_mismatch(&self) -> bool {
        matches!(self, Omission::DefaultConfiguration { .. } | Omission::DuplicateCommands(_))
    }

    /// Returns whether a problem or the suggested next step already reports this omission.
    pub fn is_reported_elsewhere(&self, status: &Status) -> bool {
        use Omission::*;
        match self {
            UnmatchedRecords { count, .. } => {
                status.profile.as_ref().is_some_and(|profile| profile.changed.len() == *count)
            }
            NoCompileCommands { export_command } => {
                export_command.is_some() && !status.problems.is_empty()
            }
            GuessedFlags { .. }
            | DefaultConfiguration { .. }
            | DuplicateCommands(_)
            | UnresolvedRemarks { .. }
            | NoLinkRecord { .. }
            | NoCallCounts
            | NoStacks => false,
            MalformedRemarks(_) => status.reads_artifacts,
            CompilingNotAllowed
            | PendingJobs(_)
            | MalformedEntries(_)
            | UnitsWithoutGraphs { .. }
            | UnitsWithoutRemarks { .. }
            | CargoFailure => true,
        }
    }
}
