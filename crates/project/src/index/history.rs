//! Earlier versions of units, stored in the cache. They provide the CFGs that the records of a
//! stale profile refer to.

use std::sync::{Arc, LazyLock, Weak};
use std::time::SystemTime;

use hotlens_engine::hash_u64;
use hotlens_engine::model::instrumented::InstrumentedFunction;
use hotlens_engine::model::unit::Unit;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::cache::store::CACHE;
use crate::fs::file_stamp::get_change_time;
use crate::fs::source_file::SourceFile;

const MAX_VERSIONS: usize = 1000;
/// The maximum number of records of earlier versions in a `RecordIndex`.
const MAX_HISTORICAL_RECORDS: usize = 20_000;

/// The versions of a file or a crate that were compiled with the same configuration.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct VersionHistory {
    pub key: u128,
    /// Oldest first. The last is the current one.
    versions: Vec<VersionEntry>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct VersionEntry {
    /// The latest change time of the version's files.
    change_time: SystemTime,
    key: u128,
    /// A crate has several codegen units.
    unit_count: u32,
}

#[derive(Serialize, Deserialize)]
pub struct UnitVersion<U = Unit, L = Vec<u32>> {
    pub unit: U,
    /// For each file of the unit, the fingerprints of its lines. Empty for a file outside the
    /// project.
    pub line_fingerprints: Vec<L>,
}

/// For each record ID, the key of a version and the index of the instrumented function in it.
#[derive(Default, Serialize, Deserialize)]
pub struct RecordIndex(Vec<(u64, u128, usize)>);

/// Returns the ID of a profile record. Only the lower 32 bits of `cfg_hash`, the CFG checksum, are
/// used.
pub fn compute_record_id(name: &str, cfg_hash: u64, counter_count: usize) -> u64 {
    xxh3_64(name.as_bytes()) ^ hash_u64(cfg_hash << 32 | counter_count as u64)
}

/// Returns the record IDs of `instrumented`: one for its symbol, and one for its GCC ident if it
/// has one.
pub fn compute_record_ids(
    unit: &Unit,
    instrumented: &InstrumentedFunction,
) -> impl Iterator<Item = u64> + use<> {
    let id = |name: &str| {
        compute_record_id(name, instrumented.key.cfg_hash, instrumented.counter_count as usize)
    };
    let ident_id = instrumented.ident.map(|ident| id(&ident.to_string()));
    [id(&unit.functions[instrumented.get_function_id()].symbol)].into_iter().chain(ident_id)
}

fn load_version(key: u128) -> Option<Arc<UnitVersion>> {
    static LOADED: LazyLock<Mutex<FxHashMap<u128, Weak<UnitVersion>>>> =
        LazyLock::new(Mutex::default);
    let mut loaded = LOADED.lock();
    loaded.retain(|_, version| version.strong_count() > 0);
    let version = loaded.get(&key).and_then(Weak::upgrade).or_else(|| CACHE.get(key))?;
    loaded.insert(key, Arc::downgrade(&version));
    Some(version)
}

impl RecordIndex {
    /// Returns the latest version that has the record `id`, and the index of the instrumented
    /// function in it.
    pub fn find(&self, id: u64) -> Option<(Arc<UnitVersion>, usize)> {
        let (_, key, function_index) =
            self.0[self.0.binary_search_by_key(&id, |entry| entry.0).ok()?];
        Some((load_version(key)?, function_index))
    }
}

impl VersionHistory {
    /// Loads the history for `identity`, and stores `units` as the current version if it is new.
    /// Returns `None` if they have no project file.
    pub(crate) fn load_and_update(
        identity: impl std::fmt::Debug,
        units: &[(Unit, Vec<Option<Arc<SourceFile>>>)],
    ) -> Option<Arc<VersionHistory>> {
        let files = units.iter().flat_map(|(_, files)| files.iter().flatten());
        let digests: Vec<_> = files.clone().map(|file| file.digest).collect();
        let key = xxh3_128(format!("lineage {identity:?}").as_bytes());
        let version = xxh3_128(format!("version {key} {digests:?}").as_bytes());
        let mut history = CACHE.get(key).unwrap_or(VersionHistory { key, versions: Vec::new() });
        if history.versions.last().is_none_or(|last| last.key != version) {
            let change_time = files.filter_map(|file| get_change_time(&file.path)).max()?;
            history.versions.push(VersionEntry {
                change_time,
                key: version,
                unit_count: units.len() as u32,
            });
            history.versions.drain(..history.versions.len().saturating_sub(MAX_VERSIONS));
            let mut entries = Vec::new();
            for (key, (unit, files)) in (0..).map(|unit_index| version ^ unit_index).zip(units) {
                let lines = files
                    .iter()
                    .map(|file| file.as_ref().map_or(&[][..], |file| &file.line_fingerprints));
                CACHE.put(key, &UnitVersion { unit, line_fingerprints: lines.collect() });
                for (function_index, instrumented) in unit.instrumented_functions.iter().enumerate()
                {
                    entries.extend(
                        compute_record_ids(unit, instrumented).map(|id| (id, key, function_index)),
                    );
                }
            }
            // An index that exceeds the limit drops the entries of all earlier versions.
            let previous_entries = history.load_index().0;
            if previous_entries.len() <= entries.len() + MAX_HISTORICAL_RECORDS {
                entries.extend(previous_entries);
            }
            entries.sort_by_key(|entry| entry.0);
            entries.dedup_by_key(|entry| entry.0);

            CACHE.put(!key, &RecordIndex(entries));
            CACHE.put(key, &history);
        }
        Some(Arc::new(history))
    }

    pub fn has_earlier_versions(&self) -> bool {
        self.versions.len() > 1
    }

    pub fn load_index(&self) -> RecordIndex {
        CACHE.get(!self.key).unwrap_or_default()
    }

    /// Returns the units of the version that was current at `time`. Returns none if that is still
    /// the current version.
    pub fn load_versions_at(&self, time: SystemTime) -> Vec<Arc<UnitVersion>> {
        match self.versions.iter().rfind(|version| version.change_time <= time) {
            Some(entry) if self.versions.last().is_some_and(|current| current.key != entry.key) => {
                (0..entry.unit_count)
                    .filter_map(|unit_index| load_version(entry.key ^ u128::from(unit_index)))
                    .collect()
            }
            _ => Vec::new(),
        }
    }
}
