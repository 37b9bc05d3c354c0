//! Finds the instrumented function that produced a record among the previous versions of the units.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use hotlens_engine::model::function::FunctionId;
use hotlens_engine::model::instrumentation_profile::{Profile, Record};
use hotlens_engine::model::instrumented::InstrumentedFunction;
use hotlens_engine::model::unit::Unit;
use hotlens_project::index::history::{
    RecordIndex, UnitVersion, VersionHistory, compute_record_id, compute_record_ids,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::block_matching::has_same_block_order;
use super::gcda::parse_record_identifier;
use crate::program::{BodyId, Program};

/// The maximum number of changed units that are searched for a removed function.
const MAX_SEARCHED_UNITS: usize = 64;

pub(super) struct UnitHistory<'p> {
    program: &'p Program,
    by_history_key: BTreeMap<u128, PreviousVersions<'p>>,
}

struct PreviousVersions<'p> {
    history: &'p VersionHistory,
    /// The index of a current unit that has this history.
    unit: usize,
    /// The instrumented functions at the time that the profile was written, by record ID.
    profiled_bodies: FxHashMap<u64, (Arc<UnitVersion>, usize)>,
    index: OnceCell<RecordIndex>,
}

impl<'p> UnitHistory<'p> {
    pub fn new(
        program: &'p Program,
        profile: &Profile,
        recorded_at: Option<SystemTime>,
    ) -> UnitHistory<'p> {
        let load_previous_versions = |unit, history: &'p VersionHistory| {
            let mut profiled_bodies = FxHashMap::default();
            for version in recorded_at.into_iter().flat_map(|time| history.load_versions_at(time)) {
                for (body, instrumented) in version.unit.instrumented_functions.iter().enumerate() {
                    profiled_bodies.extend(
                        compute_record_ids(&version.unit, instrumented)
                            .map(|id| (id, (version.clone(), body))),
                    );
                }
            }
            PreviousVersions { history, unit, profiled_bodies, index: OnceCell::new() }
        };
        let mut by_history_key = BTreeMap::new();
        for (unit, linked) in program.units.iter().enumerate() {
            let Some(history) = linked.compiled.history.as_deref() else { continue };
            if !history.has_earlier_versions() {
                continue;
            }
            let PreviousVersions { profiled_bodies, .. } = by_history_key
                .entry(history.key)
                .or_insert_with(|| load_previous_versions(unit, history));
            // A file can be saved again unchanged, so its modification time is not conclusive.
            let current = &linked.compiled.value;
            let is_new = |instrumented: &InstrumentedFunction| {
                profile.records.contains_key(&instrumented.key)
                    && compute_record_ids(current, instrumented)
                        .all(|id| !profiled_bodies.contains_key(&id))
            };
            if !profiled_bodies.is_empty() && current.instrumented_functions.iter().any(is_new) {
                profiled_bodies.clear();
            }
        }
        UnitHistory { program, by_history_key }
    }

    fn get_previous_versions(&self, unit: usize) -> Option<&PreviousVersions<'p>> {
        self.by_history_key.get(&self.program.units[unit].compiled.history.as_ref()?.key)
    }

    /// Returns the bodies whose code was reordered after the profile was written, without a change
    /// of structural hash. Their counters now denote different blocks.
    pub fn find_reordered_bodies(&self) -> FxHashSet<BodyId> {
        let program = self.program;
        let mut is_reordered_cache = FxHashMap::default();
        let mut is_reordered = |&body: &BodyId| {
            let unit = program.bodies[body].unit;
            let instrumented = program.get_instrumented_function(body);
            let id = compute_record_ids(program.get_unit(unit), instrumented).next();
            let Some((version, old)) =
                id.and_then(|id| self.get_previous_versions(unit)?.profiled_bodies.get(&id))
            else {
                return false;
            };
            let before =
                list_copied_functions(&version.unit, &version.unit.instrumented_functions[*old]);
            let after = list_copied_functions(program.get_unit(unit), instrumented);
            before.len() != after.len()
                || before.into_iter().zip(after).any(|((old_symbol, old), (symbol, new))| {
                    let id = program.get_definition_id(unit, new);
                    let has_moved = || !has_same_block_order(version, old, program, id);
                    old_symbol != symbol || *is_reordered_cache.entry(id).or_insert_with(has_moved)
                })
        };
        let is_edited = |&unit: &usize| {
            self.get_previous_versions(unit)
                .is_some_and(|previous| !previous.profiled_bodies.is_empty())
        };
        let bodies = (0..program.units.len())
            .filter(is_edited)
            .flat_map(|unit| program.get_unit_bodies(unit));
        bodies.copied().filter(|body| is_reordered(body)).collect()
    }

    /// Finds the previous version that produced `record`. `units` are those that define `name`. If
    /// it is empty, the function was removed, and any edited unit may have defined it.
    pub fn recover_record(
        &self,
        name: &str,
        cfg_hash: u64,
        record: &Arc<Record>,
        units: &[usize],
    ) -> Option<RecoveredRecord> {
        let id = compute_record_id(parse_record_identifier(name), cfg_hash, record.counters.len());
        let edited =
            self.by_history_key.values().filter(|previous| !previous.profiled_bodies.is_empty());
        let fallback = edited.take(if units.is_empty() { MAX_SEARCHED_UNITS } else { 0 });
        units.iter().filter_map(|&unit| self.get_previous_versions(unit)).chain(fallback).find_map(
            |previous| {
                let latest =
                    || previous.index.get_or_init(|| previous.history.load_index()).find(id);
                let (version, instrumented_index) =
                    previous.profiled_bodies.get(&id).cloned().or_else(latest)?;
                Some(RecoveredRecord {
                    version,
                    instrumented_index,
                    record: record.clone(),
                    unit: previous.unit,
                })
            },
        )
    }

    /// Returns the loaded versions, so that matching the next profile need not read them again.
    pub fn into_versions(self) -> Vec<Arc<UnitVersion>> {
        let bodies = self
            .by_history_key
            .into_values()
            .flat_map(|previous| previous.profiled_bodies.into_values());
        let by_address: FxHashMap<_, _> =
            bodies.map(|(version, _)| (Arc::as_ptr(&version), version)).collect();
        by_address.into_values().collect()
    }
}

/// Returns the symbol and function ID of each copy in `instrumented`.
fn list_copied_functions<'u>(
    unit: &'u Unit,
    instrumented: &InstrumentedFunction,
) -> Vec<(&'u str, FunctionId)> {
    instrumented
        .copies
        .iter()
        .map(|copy| (&*unit.functions[copy.function].symbol, copy.function))
        .collect()
}

/// A stale record, with the previous unit version and the instrumented function that produced it.
#[derive(Clone)]
pub struct RecoveredRecord {
    pub version: Arc<UnitVersion>,
    pub instrumented_index: usize,
    pub record: Arc<Record>,
    /// The index of a current unit that descends from `version`.
    pub unit: usize,
}
