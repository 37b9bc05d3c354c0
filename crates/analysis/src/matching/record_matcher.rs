//! Finds the bodies that a record can belong to, and selects one among same-named functions.

use std::borrow::Cow;
use std::path::{Component, Path};
use std::sync::Arc;

use hotlens_engine::model::function::Linkage;
use hotlens_engine::model::instrumentation_profile::{
    InstrumentationKind, NameHash, Profile, Record, RecordKey,
};
use hotlens_engine::model::instrumented::{InstrumentedCallTarget, InstrumentedFunction};
use hotlens_engine::model::unit::Unit;
use oxc_index::{IndexVec, index_vec};
use rustc_hash::FxHashSet;

use super::{MissingCountReason, RecordMatch};
use crate::program::demangle::split_record_name;
use crate::program::{BodyId, DefinitionId, Program};

pub(super) struct RecordMatcher<'a> {
    pub program: &'a Program,
    pub profile: &'a Profile,
    pub bodies: IndexVec<BodyId, RecordMatch>,
    reordered_bodies: FxHashSet<BodyId>,
    /// For each unit, whether its instrumentation kind and compiler version match the profile's.
    compatible: Vec<bool>,
    unit_scores: Vec<UnitScore>,
}

/// The numbers of a unit's bodies, excluding link-once functions.
#[derive(Clone, Copy, Default)]
struct UnitScore {
    matched: usize,
    total: usize,
}

/// A record whose function hash or counter count matches none of `same_named_bodies`.
pub(super) struct UnmatchedRecord<'a> {
    pub key: RecordKey,
    pub record: &'a Arc<Record>,
    pub same_named_bodies: Cow<'a, [BodyId]>,
}

impl<'a> RecordMatcher<'a> {
    pub fn new(
        program: &'a Program,
        profile: &'a Profile,
        reordered_bodies: FxHashSet<BodyId>,
    ) -> RecordMatcher<'a> {
        let is_compatible = |unit: &Unit| {
            // `.gcda` files were already checked individually.
            unit.instrumentation == InstrumentationKind::Gcov
                || unit.instrumentation == profile.instrumentation
                    && profile.is_compatible_with(unit.compiler_versions.as_ref())
        };
        RecordMatcher {
            program,
            profile,
            bodies: index_vec![Err(MissingCountReason::NotInProfile); program.bodies.len()],
            reordered_bodies,
            compatible: program
                .units
                .iter()
                .map(|unit| is_compatible(&unit.compiled.value))
                .collect(),
            unit_scores: vec![UnitScore::default(); program.units.len()],
        }
    }

    /// Returns each pair of a record and a body that it matches, grouped by record, and the records
    /// that match no body. Scores the units by those pairs, for `assign_record`.
    pub fn find_candidates(&mut self) -> (Vec<(RecordKey, BodyId)>, Vec<UnmatchedRecord<'a>>) {
        let mut candidate_pairs = Vec::with_capacity(self.profile.records.len());
        let mut unmatched_records = Vec::new();
        for (&key, record) in &self.profile.records {
            let previous_length = candidate_pairs.len();
            let same_named_bodies = self.find_bodies(key.name);
            for &body in same_named_bodies.iter() {
                if self.matches_record(body, key, record) {
                    candidate_pairs.push((key, body));
                }
            }
            if candidate_pairs.len() == previous_length {
                unmatched_records.push(UnmatchedRecord { key, record, same_named_bodies });
            }
        }
        self.score_units(&candidate_pairs);
        (candidate_pairs, unmatched_records)
    }

    fn find_bodies(&self, name: NameHash) -> Cow<'a, [BodyId]> {
        let program = self.program;
        if let Some(bodies) = program.bodies_by_name.get(&name) {
            return bodies.into();
        }
        // The profiled build may have used a different path for the unit of a local function.
        let Some((Some(path), symbol)) =
            self.profile.names.get(&name).map(|name| split_record_name(name))
        else {
            return Vec::new().into();
        };
        let candidates = program.find_definitions(symbol).iter().flat_map(|&definition| {
            let candidates =
                program.definitions[definition].containing_bodies.iter().map(|&(body, _)| body);
            candidates.filter(move |&body| program.bodies[body].definition == definition)
        });
        let is_match = |&body: &BodyId| {
            self.is_path_of_unit(path, program.bodies[body].unit)
                && !self
                    .profile
                    .names
                    .contains_key(&program.get_instrumented_function(body).key.name)
        };
        candidates.filter(is_match).collect()
    }

    /// Returns whether `path` denotes the source of `unit`. A relative path must be a suffix of the
    /// source path. An absolute path may be from another checkout, so an equal file name suffices
    /// if no other unit has that name.
    fn is_path_of_unit(&self, path: &str, unit: usize) -> bool {
        let origin = &self.program.units[unit].compiled.origin;
        let path = Path::new(path);
        let source = &origin.source;
        // rustc names a local function after its codegen unit, and an edit renumbers those.
        if origin.is_rust() {
            return true;
        }
        if path.is_relative() {
            let names =
                path.components().rev().take_while(|part| matches!(part, Component::Normal(_)));
            return names
                .zip(source.components().rev())
                .all(|(recorded, actual)| recorded == actual);
        }
        let same_named_units = self
            .program
            .units
            .iter()
            .filter(|unit| unit.compiled.origin.source.file_name() == path.file_name());
        path == source || source.file_name() == path.file_name() && same_named_units.count() == 1
    }

    pub fn find_record_definitions(&self, name: &str) -> Vec<DefinitionId> {
        let (path, symbol) = split_record_name(name);
        let is_match = |&id: &DefinitionId| {
            let is_local = self.program.get_function(id).linkage == Linkage::Internal;
            path.map_or(!is_local, |path| {
                is_local && self.is_path_of_unit(path, self.program.definitions[id].unit)
            })
        };
        self.program.find_definitions(symbol).iter().copied().filter(is_match).collect()
    }

    fn matches_record(&self, body: BodyId, key: RecordKey, record: &Record) -> bool {
        let instrumented = self.program.get_instrumented_function(body);
        self.compatible[self.program.bodies[body].unit]
            && !self.reordered_bodies.contains(&body)
            && instrumented.key.cfg_hash == key.cfg_hash
            && instrumented.counter_count as usize == record.counters.len()
    }

    /// Returns whether `caller` directly calls an executed function that no analyzed unit defines.
    /// When only some units are analyzed, that is the evidence that the profile belongs to their
    /// program.
    pub fn calls_executed_external_function(&self, caller: &InstrumentedFunction) -> bool {
        let external_callees: FxHashSet<NameHash> = caller
            .calls
            .iter()
            .filter_map(|call| match call.target {
                InstrumentedCallTarget::Direct(name) => Some(name),
                InstrumentedCallTarget::Indirect(_) => None,
            })
            .filter(|name| !self.program.bodies_by_name.contains_key(name))
            .collect();
        let mut records = self.profile.records.iter();
        records.any(|(key, record)| external_callees.contains(&key.name) && record.was_executed())
    }

    fn score_units(&mut self, candidate_pairs: &[(RecordKey, BodyId)]) {
        let program = self.program;
        let get_owning_unit = |body: BodyId| {
            let body = &program.bodies[body];
            (program.get_function(body.definition).linkage != Linkage::LinkOnce)
                .then_some(body.unit)
        };
        for unit in candidate_pairs.iter().filter_map(|&(_, body)| get_owning_unit(body)) {
            self.unit_scores[unit].matched += 1;
        }
        for unit in program.bodies.indices().filter_map(get_owning_unit) {
            self.unit_scores[unit].total += 1;
        }
    }

    /// Assigns `record` to the candidate whose unit is in the profiled program, and returns that
    /// body. If several qualify, marks them as ambiguous and returns `None`.
    pub fn assign_record(
        &mut self,
        candidates: &[(RecordKey, BodyId)],
        record: &Arc<Record>,
    ) -> Option<BodyId> {
        let likely = self.select_likely_bodies(candidates);
        if let [owner] = likely[..]
            && self.bodies[owner] == Err(MissingCountReason::NotInProfile)
        {
            self.bodies[owner] = Ok(record.clone());
            return Some(owner);
        }
        for body in likely {
            self.bodies[body] = Err(MissingCountReason::Ambiguous);
        }
        None
    }

    /// Returns the `candidates` whose units are most likely in the profiled program. A single
    /// candidate needs no such evidence unless it is `main`, whose name every program has.
    fn select_likely_bodies(&self, candidates: &[(RecordKey, BodyId)]) -> Vec<BodyId> {
        let program = self.program;
        if let &[(_, body)] = candidates {
            let instrumented = program.get_instrumented_function(body);
            if instrumented.name != "main"
                || instrumented.ident.is_some()
                || program.get_origin(program.bodies[body].definition).is_rust()
            {
                return vec![body];
            }
        }
        let filter_by_score = |predicate: fn(UnitScore) -> bool| -> Vec<BodyId> {
            let bodies = candidates.iter().map(|&(_, body)| body);
            bodies.filter(|&body| predicate(self.unit_scores[program.bodies[body].unit])).collect()
        };
        let in_fully_matched_units =
            filter_by_score(|score| score.matched > 1 && score.matched == score.total);
        if in_fully_matched_units.is_empty() {
            filter_by_score(|score| score.matched > 1 || score.total <= 1)
        } else {
            in_fully_matched_units
        }
    }

    /// Handles a record that matches none of `same_named_bodies`: marks them as changed and returns
    /// `true`. Returns `false` if there are none, or if one matches another record, in which case
    /// this record is only another variant.
    pub fn mark_changed(&mut self, same_named_bodies: &[BodyId]) -> bool {
        let changed = !same_named_bodies.is_empty()
            && same_named_bodies.iter().all(|&body| self.bodies[body].is_err());
        if changed {
            for &body in same_named_bodies {
                self.bodies[body] = Err(MissingCountReason::Changed);
            }
        }
        changed
    }
}
