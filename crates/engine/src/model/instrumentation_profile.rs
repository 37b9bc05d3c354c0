//! Instrumentation profiles: the counters of one or more program runs.

use std::hash::BuildHasher;
use std::ops::RangeInclusive;
use std::sync::Arc;

use indexmap::IndexMap;
use indexmap::map::Entry;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

/// How a build was instrumented. Counters are meaningless under another kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum InstrumentationKind {
    /// LLVM's `-fprofile-generate`: counters on the IR after early optimization.
    Ir { counts_entry: bool, counts_loop_entries: bool },
    /// Clang's `-fprofile-instr-generate`: counters on source statements.
    Frontend,
    /// GCC: counters on arcs, with fake arcs for calls that do not return. They conserve flow
    /// unless threads raced on them.
    Gcov,
}

impl InstrumentationKind {
    /// Returns whether the counters conserve flow even if a call does not return, so that an
    /// inconsistency can only come from a data race.
    pub fn conserves_flow_at_abnormal_exits(self) -> bool {
        self == InstrumentationKind::Gcov
    }
}

impl Default for InstrumentationKind {
    fn default() -> InstrumentationKind {
        InstrumentationKind::Ir { counts_entry: false, counts_loop_entries: false }
    }
}

/// The hash of a function's PGO name.
pub type NameHash = u64;

/// Identifies a record. One name can have several records, for versions of a function with
/// different CFG hashes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RecordKey {
    pub name: NameHash,
    pub cfg_hash: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Record {
    pub counters: Vec<u64>,
    /// For each indirect call, its targets and how often each was called, sorted by target.
    pub targets: ValueSites,
    /// The same for the size argument of each memory intrinsic, such as `memcpy`. Only the compiler
    /// uses them.
    pub memop_sizes: ValueSites,
}

pub type ValueSites = Vec<Vec<(u64, u64)>>;

impl Record {
    pub fn was_executed(&self) -> bool {
        self.counters.iter().any(|&count| count > 0)
    }

    /// Adds the counters of another run of the same function. Fails if the counter counts differ.
    fn merge(&mut self, other: &Record) -> Result<(), CounterMismatch> {
        if self.counters.len() != other.counters.len() {
            return Err(CounterMismatch);
        }
        for (sum, &count) in self.counters.iter_mut().zip(&other.counters) {
            *sum = sum.saturating_add(count);
        }
        for (sites, others) in
            [(&mut self.targets, &other.targets), (&mut self.memop_sizes, &other.memop_sizes)]
        {
            sites.resize(sites.len().max(others.len()), Vec::new());
            for (site, added) in sites.iter_mut().zip(others) {
                site.extend(added);
                merge_duplicate_targets(site);
            }
        }
        Ok(())
    }
}

/// Sorts `targets` by name hash, and sums the counts of duplicates.
pub fn merge_duplicate_targets(targets: &mut Vec<(NameHash, u64)>) {
    targets.sort_unstable();
    targets.dedup_by(|later, kept| {
        let is_same_target = later.0 == kept.0;
        if is_same_target {
            kept.1 = kept.1.saturating_add(later.1);
        }
        is_same_target
    });
}

/// Two sets of counters cannot be merged, because their counter layouts differ.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CounterMismatch;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Profile {
    pub instrumentation: InstrumentationKind,
    /// The major compiler versions that can have written the profile, if the file indicates them.
    pub compiler_versions: Option<RangeInclusive<u32>>,
    /// In file order, which is also the order in memory, so that iteration is cache-friendly.
    pub records: IndexMap<RecordKey, Arc<Record>, FxBuildHasher>,
    /// Shared between the runs of one program.
    pub names: Arc<IndexMap<NameHash, Arc<str>, FxBuildHasher>>,
}

impl Profile {
    pub fn add_record(
        &mut self,
        key: RecordKey,
        record: Arc<Record>,
    ) -> Result<(), CounterMismatch> {
        match self.records.entry(key) {
            Entry::Occupied(mut sum) => Arc::make_mut(sum.get_mut()).merge(&record),
            Entry::Vacant(vacant) => {
                vacant.insert(record);
                Ok(())
            }
        }
    }

    /// Adds the counters of another run.
    pub fn merge(&mut self, other: &Profile) -> Result<(), CounterMismatch> {
        if self.instrumentation != other.instrumentation
            || !other.is_compatible_with(self.compiler_versions.as_ref())
        {
            return Err(CounterMismatch);
        }
        self.compiler_versions = self.compiler_versions.take().or(other.compiler_versions.clone());
        if !Arc::ptr_eq(&self.names, &other.names) {
            Arc::make_mut(&mut self.names)
                .extend(other.names.iter().map(|(&name, text)| (name, text.clone())));
        }
        other.records.iter().try_for_each(|(&key, record)| self.add_record(key, record.clone()))
    }

    /// Returns the changed records as `[old, new]` pairs, or `None` if the profiles differ in their
    /// functions or counter layouts.
    pub fn find_changed_records<'p>(
        &'p self,
        old: &'p Profile,
    ) -> Option<Vec<[&'p Arc<Record>; 2]>> {
        let layout = |profile: &Profile| {
            (
                profile.instrumentation,
                profile.compiler_versions.clone(),
                profile.records.len(),
                Arc::as_ptr(&profile.names),
            )
        };
        if layout(self) != layout(old) {
            return None;
        }
        let mut changes = Vec::new();
        for (index, (key, record)) in self.records.iter().enumerate() {
            let before = old.find_record_with_hint(index, key)?;
            if Arc::ptr_eq(before, record) {
                continue;
            }
            if before.counters.len() != record.counters.len() {
                return None;
            }
            changes.push([before, record]);
        }
        Some(changes)
    }

    /// Looks up `key`, trying `index` first: another run of the same program has each record at the
    /// same index.
    pub fn find_record_with_hint(&self, index: usize, key: &RecordKey) -> Option<&Arc<Record>> {
        let at_index = self.records.get_index(index).filter(|(found, _)| *found == key);
        at_index.map(|(_, record)| record).or_else(|| self.records.get(key))
    }

    /// Returns a copy with every count multiplied by `weight`.
    pub fn scale_counts(&self, weight: u64) -> Profile {
        let mut weighted = self.clone();
        for Record { counters, targets, memop_sizes } in
            weighted.records.values_mut().map(Arc::make_mut)
        {
            let values = targets.iter_mut().chain(memop_sizes).flatten().map(|(_, count)| count);
            for count in counters.iter_mut().chain(values) {
                *count = count.saturating_mul(weight);
            }
        }
        weighted
    }

    pub fn was_executed(&self) -> bool {
        self.records.values().any(|record| record.was_executed())
    }

    /// Returns a hash of the record keys and counter layouts, but not the counts. It is equal for
    /// all runs of one program.
    pub fn compute_program_signature(&self) -> u64 {
        let records = self
            .records
            .iter()
            .map(|(key, record)| FxBuildHasher.hash_one((key, record.counters.len())));
        records.fold(
            FxBuildHasher.hash_one((self.instrumentation, &self.compiler_versions)),
            u64::wrapping_add,
        )
    }

    /// Returns whether one of `compiler_versions` can have written the profile. Equal CFG hashes do
    /// not imply equal counter placement across compiler versions.
    pub fn is_compatible_with(&self, compiler_versions: Option<&RangeInclusive<u32>>) -> bool {
        match (&self.compiler_versions, compiler_versions) {
            (Some(versions), Some(other))
                if self.instrumentation != InstrumentationKind::Frontend =>
            {
                versions.start() <= other.end() && other.start() <= versions.end()
            }
            _ => true,
        }
    }
}
