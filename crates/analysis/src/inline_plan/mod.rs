//! The inline plans of a program under a profile, computed lazily.
//!
//! Units that the build optimizes together form a partition, which has one plan. It is memoized, so
//! it survives any change to other partitions.

mod call_graph;
mod context;
mod input;
mod partition;

use std::sync::{Arc, OnceLock};

use hotlens_engine::inliner::{InlineLimits, PlanDecision};
use hotlens_engine::model::function::CallId;
use hotlens_engine::model::instrumented::InlineBlocker;
use rayon::prelude::*;

pub use self::context::InlineContext;
use self::input::PartitionInput;
use self::partition::PartitionPlan;
use crate::counts::ProgramCounts;
use crate::memo::{Memo, MemoTable};
use crate::program::{DefinitionId, UnitId};
use crate::remarks::index::RemarkIndex;

/// The plan's outcome for one copy of a call.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PlanOutcome {
    /// Inlined before the profile is read, as in every PGO build.
    EarlyInlined,
    Blocked(InlineBlocker),
    Decided {
        decision: PlanDecision,
        unit_size: i64,
    },
}

impl PlanOutcome {
    pub fn is_inlined(&self) -> bool {
        match self {
            PlanOutcome::EarlyInlined => true,
            PlanOutcome::Blocked(_) => false,
            PlanOutcome::Decided { decision, .. } => decision.outcome.is_ok(),
        }
    }
}

pub(crate) type PlanMemo = Memo<PartitionInput, PartitionPlan>;

/// The plans of the latest snapshots, keyed by the first unit of each partition.
#[derive(Clone, Default)]
pub struct PlanCache(Arc<MemoTable<UnitId, PartitionInput, PartitionPlan>>);

pub struct InlinePlans {
    counts: Arc<ProgramCounts>,
    remarks: Arc<RemarkIndex>,
    limits: InlineLimits,
    cache: PlanCache,
    partitions: Vec<OnceLock<Arc<PlanMemo>>>,
}

impl InlinePlans {
    pub(crate) fn new(
        counts: &Arc<ProgramCounts>,
        remarks: &Arc<RemarkIndex>,
        limits: InlineLimits,
        cache: &PlanCache,
    ) -> InlinePlans {
        let units = counts.program.collect_unit_ids();
        cache.0.retain_ids(|unit| units.contains(unit));
        InlinePlans {
            counts: counts.clone(),
            remarks: remarks.clone(),
            limits,
            cache: cache.clone(),
            partitions: counts.program.partitions.iter().map(|_| OnceLock::new()).collect(),
        }
    }

    /// Returns the memo of partition `index`, without computing its plan.
    pub(crate) fn get_memo(&self, index: usize) -> &Arc<PlanMemo> {
        self.partitions[index].get_or_init(|| {
            let program = &self.counts.program;
            let input = PartitionInput::new(&self.counts, &self.remarks, self.limits, index);
            self.cache.0.get_memo(program.get_unit_id(program.partitions[index][0]), input)
        })
    }

    /// Returns whether the plan of partition `index` is available without planning.
    pub fn is_planned(&self, index: usize) -> bool {
        self.get_memo(index).is_computed()
    }

    fn get_partition_plan(&self, index: usize) -> &PartitionPlan {
        self.get_memo(index).get_or_compute(PartitionPlan::new)
    }

    /// Computes, in parallel, the plans of the partitions that contain `definitions`.
    pub fn precompute_plans(&self, definitions: impl Iterator<Item = DefinitionId>) {
        let mut missing = self.counts.program.list_partitions(definitions);
        missing.retain(|&partition| !self.is_planned(partition));
        missing.into_par_iter().for_each(|partition| _ = self.get_partition_plan(partition));
    }

    /// Returns every copy of `call` in the plans.
    pub fn iter_contexts(
        &self,
        caller: DefinitionId,
        call: CallId,
    ) -> impl Iterator<Item = InlineContext<'_>> {
        let copies = &self.counts.program.definitions[caller].copies;
        copies.chunk_by(|a, b| a.0 == b.0).flat_map(move |copies| {
            let partition_index = copies[0].0;
            let partition = self.get_partition_plan(partition_index);
            let mut indices: Vec<usize> = copies
                .iter()
                .flat_map(|&(_, function)| partition.find_entries(function, call))
                .collect();
            indices.sort_unstable();
            indices.into_iter().map(move |index| InlineContext {
                counts: &self.counts,
                partition_index,
                partition,
                entry: &partition.entries[index],
            })
        })
    }
}
