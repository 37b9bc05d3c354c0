//! Matches profile records to instrumented bodies. A body whose record is uncertain gets no
//! counters.

pub(crate) mod block_matching;
pub mod gcda;
mod gcda_mismatch;
mod gcda_units;
pub(crate) mod history;
mod record_matcher;
mod statistics;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use hotlens_engine::model::function::Linkage;
use hotlens_engine::model::instrumentation_profile::{NameHash, Profile, Record};
use hotlens_project::index::history::UnitVersion;
use hotlens_project::profiles::candidate::ProfileCandidate;
use oxc_index::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};

use self::history::{RecoveredRecord, UnitHistory};
use self::record_matcher::{RecordMatcher, UnmatchedRecord};
pub use self::statistics::{ChangedFunction, MatchStatistics};
use crate::program::{BodyId, DefinitionId, Program};

/// Why a function has no counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum MissingCountReason {
    NoProfile,
    /// The function is not part of the profiled program.
    NotInProfile,
    /// Another function has the same name and structural hash, so the record could belong to
    /// either.
    Ambiguous,
    /// The profile has the function with a different structural hash.
    Changed,
}

pub(crate) type RecordMatch = Result<Arc<Record>, MissingCountReason>;

#[derive(Clone, Default)]
pub struct ProfileMatching {
    pub bodies: IndexVec<BodyId, RecordMatch>,
    /// Definitions that executed according to a record that matches no body.
    pub unmatched_definitions: FxHashSet<DefinitionId>,
    /// The stale records that match a previous version of their unit.
    pub recovered: Vec<RecoveredRecord>,
    /// The changed bodies whose records are in `recovered`, or that never executed.
    pub recovered_bodies: FxHashSet<BodyId>,
    /// Previous unit versions, kept in memory for matching the next profile.
    pub versions: Vec<Arc<UnitVersion>>,
    pub statistics: MatchStatistics,
}

impl ProfileMatching {
    /// Reuses `old`, the matching of `previous_profile`, if `profile` differs only in counter
    /// values. Returns `None` if the profile must be matched again.
    pub fn update_records(
        (old, previous_profile): (&ProfileMatching, &Profile),
        program: &Program,
        profile: &Profile,
        recorded_at: Option<SystemTime>,
    ) -> Option<ProfileMatching> {
        let is_current = old.versions.is_empty()
            && old.recovered.is_empty()
            && UnitHistory::new(program, profile, recorded_at).into_versions().is_empty();
        if !is_current {
            return None;
        }
        let mut replacements = FxHashMap::default();
        for [old_record, new_record] in profile.find_changed_records(previous_profile)? {
            if old_record.was_executed() != new_record.was_executed() {
                return None;
            }
            replacements.insert(Arc::as_ptr(old_record), new_record);
        }
        let mut matching = old.clone();
        for record in matching.bodies.iter_mut().flatten() {
            if let Some(new_record) = replacements.get(&Arc::as_ptr(record)) {
                record.clone_from(new_record);
            }
        }
        Some(matching)
    }

    /// Matches `profile` to `program`. `recorded_at` selects the previous unit versions for stale
    /// records.
    pub fn new(
        program: &Program,
        profile: &Profile,
        recorded_at: Option<SystemTime>,
    ) -> ProfileMatching {
        let mut matching = ProfileMatching::default();
        if program.units.is_empty() {
            return matching;
        }
        matching.statistics = MatchStatistics::new(program, profile);
        let history = UnitHistory::new(program, profile, recorded_at);
        let mut matcher = RecordMatcher::new(program, profile, history.find_reordered_bodies());
        let (candidate_pairs, unmatched_records) = matcher.find_candidates();
        for candidates in candidate_pairs.chunk_by(|a, b| a.0 == b.0) {
            let record = &profile.records[&candidates[0].0];
            if let Some(owner) = matcher.assign_record(candidates, record) {
                matching.statistics.add_match(&matcher, owner, record);
            }
        }
        for unmatched in &unmatched_records {
            matching.add_unmatched_record(&mut matcher, &history, unmatched);
        }
        matching.statistics.sort_mismatches();
        ProfileMatching { bodies: matcher.bodies, versions: history.into_versions(), ..matching }
    }

    /// Classifies a record that matches no body as recovered from a previous unit version, as
    /// belonging to a changed function, or as belonging to an unknown function.
    fn add_unmatched_record(
        &mut self,
        matcher: &mut RecordMatcher,
        history: &UnitHistory,
        unmatched: &UnmatchedRecord,
    ) {
        let UnmatchedRecord { key, record, same_named_bodies } = unmatched;
        let program = matcher.program;
        if same_named_bodies.is_empty() && !record.was_executed() {
            return;
        }
        let Some(name) = matcher.profile.names.get(&key.name) else { return };
        let has_hash_mismatch = matcher.mark_changed(same_named_bodies);
        self.statistics.has_changed_code |= has_hash_mismatch;
        if !record.was_executed() {
            // A record without counters stands for a new function, which no `.gcda` file has.
            if has_hash_mismatch && !record.counters.is_empty() {
                self.recovered_bodies.extend(same_named_bodies.iter());
            }
            return;
        }

        let definitions = matcher.find_record_definitions(name);
        let mut is_recovered = false;
        if has_hash_mismatch || same_named_bodies.is_empty() {
            let body_units = same_named_bodies.iter().map(|&body| program.bodies[body].unit);
            let definition_units = definitions.iter().map(|&id| program.definitions[id].unit);
            let units: Vec<usize> = body_units.chain(definition_units).collect();
            if let Some(recovered) = history.recover_record(name, key.cfg_hash, record, &units) {
                is_recovered = true;
                self.recovered.push(recovered);
                self.recovered_bodies.extend(same_named_bodies.iter());
                self.statistics.recovered += 1;
            }
        }

        // A link-once function may also be instrumented in a unit that is not analyzed.
        let is_link_once =
            definitions.iter().all(|&id| program.get_function(id).linkage == Linkage::LinkOnce);
        let is_changed = has_hash_mismatch || same_named_bodies.is_empty() && !is_link_once;
        if is_changed {
            let location = definitions.first().and_then(|&id| program.get_location(id));
            self.statistics.add_mismatch(name, location, record, is_recovered);
        } else {
            self.statistics.add_unknown_function(name);
        }
        if !is_recovered && (is_changed || is_link_once) {
            self.unmatched_definitions.extend(definitions);
        }
    }

    /// Returns each function whose counts exclude a profile file because of a structural hash
    /// mismatch, with the path of one such file.
    pub fn find_excluded_files(
        &self,
        program: &Program,
        candidate: &ProfileCandidate,
    ) -> FxHashMap<DefinitionId, PathBuf> {
        let mut files: Vec<_> = candidate.files.iter().filter(|file| !file.is_gcda()).collect();
        files.dedup_by(|a, b| {
            a.program_signature.is_some() && a.program_signature == b.program_signature
        });
        let mut excluded_files = FxHashMap::default();
        if files.len() <= 1 {
            return excluded_files;
        }
        for file in files {
            let records = &file.profile.records;
            for (key, _) in records.iter().filter(|(_, record)| record.was_executed()) {
                let same_named_bodies = program.bodies_by_name.get(&key.name).into_iter().flatten();
                let matched = same_named_bodies.filter(|&&body| self.bodies[body].is_ok());
                if matched.clone().all(|&body| {
                    !records.contains_key(&program.get_instrumented_function(body).key)
                }) {
                    for &contained in
                        matched.flat_map(|&body| &program.bodies[body].contained_definitions)
                    {
                        excluded_files.entry(contained).or_insert_with(|| file.path.clone());
                    }
                }
            }
        }
        excluded_files
    }
}

/// Returns whether both profiles have a function that only one program or library can define.
pub fn has_common_strong_symbol(program: &Program, first: &Profile, second: &Profile) -> bool {
    let linkages: FxHashMap<NameHash, Linkage> = program
        .bodies
        .iter_enumerated()
        .map(|(id, body)| {
            (
                program.get_instrumented_function(id).key.name,
                program.get_function(body.definition).linkage,
            )
        })
        .collect();
    first.names.iter().filter(|(name, _)| second.names.contains_key(*name)).any(|(name, text)| {
        &**text == "main" || linkages.get(name).is_some_and(|&linkage| linkage != Linkage::LinkOnce)
    })
}
