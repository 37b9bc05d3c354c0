//! The execution counts of a program under a profile, computed lazily.
//!
//! Solving the counters of a body is the expensive step, and is memoized across profiles and links.

mod abnormal_exits;
mod stale_inference;
mod stale_transfer;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use hotlens_engine::counts::attribution::{Measurement, attribute_counts, compute_copy_counts};
use hotlens_engine::model::cfg_counts::CfgCounts;
use hotlens_engine::model::function::{CallId, FunctionId};
use hotlens_engine::model::instrumentation_profile::{InstrumentationKind, Profile, Record};
use hotlens_engine::model::instrumented::CopyId;
use hotlens_engine::model::profile_summary::ProfileSummary;
use hotlens_engine::{BlockId, Quality};
use hotlens_project::profiles::candidate::ProfileCandidate;
use oxc_index::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};

use self::abnormal_exits::{NonReturningCalls, find_non_returning_calls};
use self::stale_inference::infer_stale_counts;
use self::stale_transfer::transfer_recovered_counts;
use crate::matching::gcda::ResolvedProfile;
use crate::matching::{MissingCountReason, ProfileMatching};
use crate::memo::{Memo, MemoTable, Shared, share};
use crate::program::demangle::split_record_name;
use crate::program::{BodyId, DefinitionId, LinkedBody, Program, UnitId};

pub struct ProgramCounts {
    pub program: Arc<Program>,
    pub resolved: ResolvedProfile,
    pub matching: ProfileMatching,
    pub summary: ProfileSummary,
    /// Whether some profile files have a merge weight.
    pub is_weighted: bool,
    /// For each function with a structural hash mismatch in some profile files, the path of one
    /// such file.
    pub excluded_files: FxHashMap<DefinitionId, PathBuf>,
    /// The sum of all line counts.
    pub total_line_count: OnceLock<f64>,
    /// Indirect call sites by target symbol.
    indirect_calls: OnceLock<FxHashMap<String, Vec<(DefinitionId, CallId)>>>,
    non_returning_calls: NonReturningCalls,
    /// The counts transferred from records of previous unit versions.
    transferred: OnceLock<FxHashMap<DefinitionId, Measurement>>,
    /// The counts inferred for changed functions that have no usable record.
    inferred: OnceLock<FxHashMap<DefinitionId, Measurement>>,
    memos: Arc<MemoTable<(UnitId, usize), BodyInput, BodyCounts>>,
    bodies: IndexVec<BodyId, OnceLock<Arc<Memo<BodyInput, BodyCounts>>>>,
    definitions: IndexVec<DefinitionId, OnceLock<Result<Box<Measurement>, MissingCountReason>>>,
}

/// The counts of each source function that has a copy in a body.
type BodyCounts = FxHashMap<FunctionId, Measurement>;

#[derive(PartialEq)]
struct BodyInput {
    unit: UnitId,
    instrumented_index: usize,
    record: Arc<Record>,
    non_returning_blocks: Vec<BlockId>,
}

fn solve_body(input: &BodyInput) -> BodyCounts {
    let unit = &input.unit.value;
    let instrumented = &unit.instrumented_functions[input.instrumented_index];
    attribute_counts(unit, instrumented, &input.record, &input.non_returning_blocks)
}

/// Everything that a function's counts depend on, other than the records of its own bodies.
#[derive(PartialEq)]
pub(crate) struct CountsContext {
    non_returning_calls: NonReturningCalls,
    unmatched_definitions: FxHashSet<DefinitionId>,
    excluded_files: FxHashMap<DefinitionId, PathBuf>,
    is_weighted: bool,
    /// Set if code has changed, because the counts of that code can come from any record.
    stale_profile: Option<Shared<Profile>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum StaleCountSource {
    Transferred,
    Inferred,
}

/// The numbers of bodies whose counters differ between two profiles, and of the source functions
/// in them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ChangeCounts {
    pub bodies: usize,
    pub definitions: usize,
}

impl ProgramCounts {
    /// Reuses the results of `previous` for each body whose unit and counters are unchanged.
    pub fn new(
        program: Arc<Program>,
        candidate: &ProfileCandidate,
        resolved: ResolvedProfile,
        matching: ProfileMatching,
        previous: Option<&ProgramCounts>,
    ) -> ProgramCounts {
        let memos = previous.map(|previous| previous.memos.clone()).unwrap_or_default();
        let units = program.collect_unit_ids();
        memos.retain_ids(|(unit, _)| units.contains(unit));
        let counters = resolved.profile.records.values().flat_map(|record| &record.counters);
        ProgramCounts {
            summary: ProfileSummary::new(counters.copied()),
            is_weighted: !candidate.weights.is_empty(),
            excluded_files: matching.find_excluded_files(&program, candidate),
            non_returning_calls: find_non_returning_calls(&program, &matching),
            total_line_count: OnceLock::new(),
            indirect_calls: OnceLock::new(),
            transferred: OnceLock::new(),
            inferred: OnceLock::new(),
            memos,
            bodies: program.bodies.iter().map(|_| OnceLock::new()).collect(),
            definitions: program.definitions.iter().map(|_| OnceLock::new()).collect(),
            program,
            resolved,
            matching,
        }
    }

    /// Counts what differs from `previous`, for the log. Under another program everything does.
    pub fn count_changes(&self, previous: Option<&ProgramCounts>) -> ChangeCounts {
        let program = &self.program;
        let Some(previous) = previous.filter(|previous| Arc::ptr_eq(&previous.program, program))
        else {
            return ChangeCounts {
                bodies: program.bodies.len(),
                definitions: program.definitions.len(),
            };
        };
        let mut bodies = 0;
        let mut definitions = FxHashSet::<DefinitionId>::default();
        for (id, body) in program.bodies.iter_enumerated() {
            if self.matching.bodies[id] != previous.matching.bodies[id] {
                bodies += 1;
                definitions.extend(&body.contained_definitions);
            }
        }
        ChangeCounts { bodies, definitions: definitions.len() }
    }

    pub(crate) fn get_context(&self) -> CountsContext {
        let is_stale =
            self.matching.statistics.has_changed_code || !self.matching.recovered.is_empty();
        CountsContext {
            non_returning_calls: self.non_returning_calls.clone(),
            unmatched_definitions: self.matching.unmatched_definitions.clone(),
            excluded_files: self.excluded_files.clone(),
            is_weighted: self.is_weighted,
            stale_profile: is_stale.then(|| share(&self.resolved.profile)),
        }
    }

    /// Returns the counts of function `id`, summed over all its copies.
    pub fn get_function_counts(
        &self,
        id: DefinitionId,
    ) -> Result<&Measurement, MissingCountReason> {
        let counts = self.definitions[id].get_or_init(|| {
            let counts = match self.sum_function_counts(id) {
                Err(MissingCountReason::Changed) => {
                    self.get_inferred_counts().get(&id).cloned().ok_or(MissingCountReason::Changed)
                }
                other => other,
            };
            counts.map(Box::new)
        });
        counts.as_deref().map_err(|&reason| reason)
    }

    /// Returns how the counts of `id` were derived if it or its callers changed after profiling,
    /// and `None` otherwise.
    pub fn get_stale_count_source(&self, id: DefinitionId) -> Option<StaleCountSource> {
        if self.inferred.get().is_some_and(|inferred| inferred.contains_key(&id)) {
            return Some(StaleCountSource::Inferred);
        }
        self.get_transferred_counts().contains_key(&id).then_some(StaleCountSource::Transferred)
    }

    fn get_transferred_counts(&self) -> &FxHashMap<DefinitionId, Measurement> {
        self.transferred
            .get_or_init(|| transfer_recovered_counts(&self.program, &self.matching.recovered))
    }

    fn get_inferred_counts(&self) -> &FxHashMap<DefinitionId, Measurement> {
        self.inferred.get_or_init(|| infer_stale_counts(self))
    }

    /// Returns the counts of each executed copy of `id`, with the body that contains it.
    pub fn iter_copy_counts(
        &self,
        id: DefinitionId,
    ) -> impl Iterator<Item = (BodyId, &Measurement)> {
        let bodies = self.program.definitions[id].containing_bodies.iter();
        bodies.filter_map(|&(body, function)| {
            Some((body, self.get_body_counts(body)?.get(&function)?))
        })
    }

    /// Returns `None` if no record matches `body`.
    fn get_body_counts(&self, body: BodyId) -> Option<&BodyCounts> {
        let record = self.matching.bodies[body].as_ref().ok()?;
        let memo = self.bodies[body].get_or_init(|| {
            let LinkedBody { unit, instrumented_index, .. } = self.program.bodies[body];
            let input = BodyInput {
                unit: self.program.get_unit_id(unit),
                instrumented_index,
                record: record.clone(),
                non_returning_blocks: self.get_non_returning_blocks(body).to_vec(),
            };
            self.memos.get_memo((input.unit.clone(), instrumented_index), input)
        });
        Some(memo.get_or_compute(solve_body))
    }

    /// Returns the indirect call sites whose value profile has `symbol` as a target.
    pub fn find_indirect_calls_to(&self, symbol: &str) -> &[(DefinitionId, CallId)] {
        let by_target = self.indirect_calls.get_or_init(|| {
            let mut by_target = FxHashMap::<String, Vec<_>>::default();
            let has_indirect_call = |&id: &DefinitionId| {
                self.program.get_function(id).calls.iter().any(|call| call.callee.is_none())
            };
            for caller in self.program.definitions.indices().filter(has_indirect_call) {
                for (&call, targets) in
                    self.get_function_counts(caller).iter().flat_map(|measured| &measured.targets)
                {
                    for name in targets
                        .iter()
                        .filter_map(|(target, _)| self.resolved.profile.names.get(target))
                    {
                        by_target
                            .entry(split_record_name(name).1.into())
                            .or_default()
                            .push((caller, call));
                    }
                }
            }
            by_target
        });
        by_target.get(symbol).map_or(&[], Vec::as_slice)
    }

    /// Returns whether a block of `id` may have executed at least `count` times. This cheap test
    /// has false positives.
    pub fn may_reach_count(&self, id: DefinitionId, count: u64) -> bool {
        let records = self.program.definitions[id]
            .containing_bodies
            .iter()
            .filter_map(|&(body, _)| self.matching.bodies[body].as_ref().ok());
        // No block count exceeds the sum of the counters of its body.
        records
            .flat_map(|record| &record.counters)
            .fold(0u64, |sum, &counter| sum.saturating_add(counter))
            >= count
    }

    /// Returns the counts of each copy in `body`, using the instrumented function at
    /// `instrumented_index` in `unit`.
    pub(crate) fn compute_copy_counts(
        &self,
        body: BodyId,
        unit: usize,
        instrumented_index: usize,
    ) -> Option<IndexVec<CopyId, Option<CfgCounts>>> {
        let unit = self.program.get_unit(unit);
        let record = self.matching.bodies[body].as_ref().ok()?;
        Some(compute_copy_counts(
            unit,
            &unit.instrumented_functions[instrumented_index],
            record,
            self.get_non_returning_blocks(body),
        ))
    }

    fn get_non_returning_blocks(&self, body: BodyId) -> &[BlockId] {
        self.non_returning_calls.get(&body).map_or(&[], Vec::as_slice)
    }

    /// Sums the counts of `id` over its matched records and the records of its previous versions.
    pub fn sum_function_counts(&self, id: DefinitionId) -> Result<Measurement, MissingCountReason> {
        let all_bodies =
            self.program.definitions[id].containing_bodies.iter().map(|&(body, _)| body);
        let current_bodies =
            all_bodies.clone().filter(|body| !self.matching.recovered_bodies.contains(body));
        let transferred = self.get_transferred_counts().get(&id);
        let has_recovered_body = current_bodies.clone().count() < all_bodies.count();
        let is_out_of_line_body = |&body: &BodyId| self.program.bodies[body].definition == id;
        let is_matched = |body: BodyId| self.matching.bodies[body].is_ok();
        let worst_reason = |bodies: &mut dyn Iterator<Item = BodyId>| {
            bodies
                .filter_map(|body| self.matching.bodies[body].as_ref().err().copied())
                .max()
                .unwrap_or(MissingCountReason::NotInProfile)
        };
        let has_unmatched_record = self.matching.unmatched_definitions.contains(&id);
        let out_of_line_reason =
            worst_reason(&mut current_bodies.clone().filter(is_out_of_line_body));
        let overall_reason = worst_reason(&mut current_bodies.clone());
        // If the function itself has changed, a copy that still matches is a coincidence.
        if out_of_line_reason > MissingCountReason::NotInProfile
            && !current_bodies.clone().filter(is_out_of_line_body).any(is_matched)
        {
            return Err(out_of_line_reason);
        }
        if !current_bodies.clone().any(is_matched) && transferred.is_none() {
            return Err(if has_unmatched_record || has_recovered_body {
                MissingCountReason::Changed
            } else {
                overall_reason
            });
        }

        let mut sum = Measurement::zero(&self.program.get_function(id).graph);
        for copy in self.iter_copy_counts(id).map(|(_, copy)| copy).chain(transferred) {
            sum.merge(copy).map_err(|_| MissingCountReason::Changed)?;
        }

        // Front-end instrumentation counts a function wherever it is inlined.
        let may_be_optimized_out = self.program.get_function(id).may_be_optimized_out
            && self.resolved.profile.instrumentation != InstrumentationKind::Frontend;
        if may_be_optimized_out || has_recovered_body || transferred.is_some() {
            sum.flow
                .iter_counts_mut()
                .for_each(|count| *count = count.cap_quality(Quality::Adjusted));
        }
        if has_unmatched_record
            || may_be_optimized_out && sum.flow.entry.low == 0
            || overall_reason > MissingCountReason::NotInProfile
        {
            sum.flow.iter_counts_mut().for_each(|count| count.high = u64::MAX);
        }
        Ok(sum)
    }
}
