//! The complete input of one partition's inline plan.

use std::sync::Arc;

use hotlens_engine::inliner::InlineLimits;
use hotlens_engine::model::function::{CallId, Function};
use hotlens_engine::model::profile_summary::ProfileSummary;
use rustc_hash::FxHashMap;

use crate::counts::ProgramCounts;
use crate::matching::RecordMatch;
use crate::program::{PartitionFunction, UnitId};
use crate::remarks::compilation::CompilationRemarks;
use crate::remarks::index::RemarkIndex;

#[derive(PartialEq)]
pub(crate) struct PartitionInput {
    pub(super) units: Vec<UnitInput>,
    pub(super) summary: ProfileSummary,
    pub(super) limits: InlineLimits,
}

#[derive(PartialEq)]
pub(super) struct UnitInput {
    pub compiled: UnitId,
    pub remarks: Option<Arc<CompilationRemarks>>,
    /// For each instrumented function: a number that is equal for the copies of one link-once body
    /// in the partition, and the matching record.
    pub bodies: Vec<(usize, RecordMatch)>,
}

impl UnitInput {
    /// Returns `None` if the unit was compiled with a profile: the plan must be independent of the
    /// compiler's PGO decisions.
    pub fn get_non_pgo_remarks(&self) -> Option<&CompilationRemarks> {
        self.remarks.as_deref().filter(|remarks| !remarks.uses_profile())
    }
}

impl PartitionInput {
    pub(super) fn new(
        counts: &ProgramCounts,
        remarks: &RemarkIndex,
        limits: InlineLimits,
        partition: usize,
    ) -> PartitionInput {
        let program = &counts.program;
        let mut body_numbers = FxHashMap::default();
        let mut units = Vec::new();
        for &unit in &program.partitions[partition] {
            let compiled = program.get_unit_id(unit);
            let remarks = remarks.get_compilation(&compiled.origin.source).cloned();
            let bodies = program.get_unit_bodies(unit).iter().map(|&body| {
                let next_number = body_numbers.len();
                (
                    *body_numbers.entry(body).or_insert(next_number),
                    counts.matching.bodies[body].clone(),
                )
            });
            units.push(UnitInput { compiled, remarks, bodies: bodies.collect() });
        }
        // Only GCC's threshold depends on `max_count`, which changes with nearly every profile.
        let summary = if units.iter().any(|unit| unit.compiled.origin.is_gcc()) {
            counts.summary
        } else {
            ProfileSummary { max_count: u64::MAX, ..counts.summary }
        };
        PartitionInput { units, summary, limits }
    }

    pub(super) fn get_function(&self, id: PartitionFunction) -> &Function {
        &self.units[id.unit].compiled.value.functions[id.function]
    }

    /// Maps `call` to the source function that contains the call expression: a MIR-inlined function
    /// if one has the call, and `id` otherwise.
    pub(super) fn resolve_source_call(
        &self,
        id: PartitionFunction,
        call: CallId,
    ) -> (PartitionFunction, CallId) {
        for inlinee in &self.get_function(id).mir_inlinees {
            if let Some(&(_, inlinee_call)) = inlinee.calls.iter().find(|ids| ids.0 == call) {
                return (PartitionFunction { function: inlinee.function, ..id }, inlinee_call);
            }
        }
        (id, call)
    }
}
