//! Statistics on how well a profile matches a program, and the test for a profile of another build.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hotlens_engine::model::instrumentation_profile::{InstrumentationKind, Profile, Record};

use super::record_matcher::RecordMatcher;
use crate::program::demangle::format_record_name;
use crate::program::{BodyId, DefinitionId, Program};

/// The file, first line and name of a function whose structural hash differs in the profile.
pub type ChangedFunction = (PathBuf, u32, String);

/// Statistics on the records of executed functions.
#[derive(Debug, Clone, Default)]
pub struct MatchStatistics {
    pub executed: usize,
    pub matched: usize,
    /// The number of unmatched records that match a previous version of a unit.
    pub recovered: usize,
    /// The sorted names of the records whose structural hash differs from the program's.
    pub mismatched: Vec<Arc<str>>,
    /// The sorted locations of the `mismatched` functions.
    pub changed_functions: Vec<ChangedFunction>,
    /// Matched plus recovered minus mismatched records, over executed functions with more than one
    /// counter.
    match_balance: isize,
    /// Whether only the hash of `main` links the profile to the analyzed units.
    only_main_matched: bool,
    /// Whether a record matches a body that contains project code.
    matches_project_code: bool,
    /// Whether any record, executed or not, belongs to a function whose structural hash has
    /// changed.
    pub has_changed_code: bool,
    /// The alphabetically first executed function that the program does not define.
    pub unknown_example: Option<Arc<str>>,
    pub is_rust: bool,
    /// Whether some unit's compiler cannot have written the profile.
    pub has_compiler_mismatch: bool,
}

impl MatchStatistics {
    /// Returns the statistics of `profile` before any record is matched.
    pub(super) fn new(program: &Program, profile: &Profile) -> MatchStatistics {
        let has_compiler_mismatch =
            program.units.iter().map(|unit| &unit.compiled.value).any(|unit| {
                unit.instrumentation != InstrumentationKind::Gcov
                    && !profile.is_compatible_with(unit.compiler_versions.as_ref())
            });
        MatchStatistics {
            executed: profile.records.values().filter(|record| record.was_executed()).count(),
            only_main_matched: true,
            is_rust: program.units.iter().any(|unit| unit.compiled.origin.is_rust()),
            has_compiler_mismatch,
            ..MatchStatistics::default()
        }
    }

    pub(super) fn add_match(&mut self, matcher: &RecordMatcher, body: BodyId, record: &Record) {
        let program = matcher.program;
        let is_in_project = |&id: &DefinitionId| program.get_location(id).is_some();
        self.matches_project_code = self.matches_project_code
            || program.bodies[body].contained_definitions.iter().any(is_in_project);
        if record.was_executed() {
            self.matched += 1;
            self.match_balance += isize::from(record.counters.len() > 1);
            let instrumented = program.get_instrumented_function(body);
            self.only_main_matched &= instrumented.name == "main"
                && instrumented.ident.is_none()
                && !matcher.calls_executed_external_function(instrumented);
        }
    }

    /// Counts the executed `record` of a changed function, which is defined at `location`.
    pub(super) fn add_mismatch(
        &mut self,
        name: &Arc<str>,
        location: Option<(&Path, u32)>,
        record: &Record,
        is_recovered: bool,
    ) {
        self.mismatched.push(name.clone());
        if let Some((path, line)) = location {
            self.changed_functions.push((path.into(), line, format_record_name(name)));
        }
        if record.counters.len() > 1 {
            self.match_balance += if is_recovered { 1 } else { -1 };
        }
    }

    pub(super) fn add_unknown_function(&mut self, name: &Arc<str>) {
        if self.unknown_example.as_ref().is_none_or(|example| name < example) {
            self.unknown_example = Some(name.clone());
        }
    }

    pub(super) fn sort_mismatches(&mut self) {
        self.mismatched.sort_unstable();
        self.changed_functions.sort_unstable();
        self.changed_functions.dedup();
    }

    /// Returns whether the profile comes from this build. A function without branches has the same
    /// hash under any flags, even if other calls were inlined into it, so functions with branches
    /// must match too. A match of only `main` is no evidence, because every program has one.
    pub fn matches_build(&self) -> bool {
        let is_coincidental = self.only_main_matched
            && self.recovered == 0
            && self.executed > 1 + self.mismatched.len();
        // The dependencies of a workspace can match while the workspace itself does not.
        let matches_project = self.matches_project_code
            || self.recovered > 0
            || self.matched > 0 && self.matched == self.executed;
        // A workspace is analyzed completely, and another build of it has different symbols too.
        let unmatched_count =
            if self.is_rust { self.executed - self.matched } else { self.mismatched.len() };
        matches_project
            && self.matched + self.recovered >= unmatched_count.saturating_sub(self.recovered)
            && self.match_balance >= 0
            && !is_coincidental
    }
}
