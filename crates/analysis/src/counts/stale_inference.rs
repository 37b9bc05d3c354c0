//! Infers counts for a changed function whose previous CFG is unavailable. Its callers give its
//! entry count, and a callee with no other changed caller gives the count of the calls to it.

use hotlens_engine::counts::attribution::Measurement;
use hotlens_engine::counts::sample_inference::{LineObservation, infer_flow};
use hotlens_engine::model::sample_profile::LineSamples;
use hotlens_engine::{BlockId, Graph, Quality};
use rustc_hash::FxHashMap;

use super::ProgramCounts;
use crate::matching::MissingCountReason;
use crate::program::DefinitionId;
use crate::program::demangle::split_record_name;

/// Each iteration resolves one more function in a call chain of changed functions.
const MAX_ITERATIONS: usize = 4;
/// The tolerated error of an observed count, as the variance divided by the squared count.
const RELATIVE_VARIANCE: f64 = 0.01;

pub(crate) fn infer_stale_counts(counts: &ProgramCounts) -> FxHashMap<DefinitionId, Measurement> {
    let ProgramCounts { program, matching, .. } = counts;
    let changed = matching
        .bodies
        .iter_enumerated()
        .filter(|(_, record)| **record == Err(MissingCountReason::Changed));
    let mut unresolved: Vec<_> = changed
        .flat_map(|(body, _)| &program.bodies[body].contained_definitions)
        .copied()
        .collect();
    unresolved.sort_unstable();
    unresolved.dedup();
    unresolved.retain(|&id| {
        counts.sum_function_counts(id) == Err(MissingCountReason::Changed)
            && program.has_complete_cfg(id)
    });
    if unresolved.is_empty() {
        return FxHashMap::default();
    }
    let mut inference = CallGraphInference {
        counts,
        known_counts: FxHashMap::default(),
        indirect_call_counts: FxHashMap::default(),
    };
    let profile = &counts.resolved.profile;
    for (target, calls) in
        profile.records.values().flat_map(|record| record.targets.iter().flatten())
    {
        if let Some(name) = profile.names.get(target) {
            let sum = inference.indirect_call_counts.entry(split_record_name(name).1).or_default();
            *sum = sum.saturating_add(*calls);
        }
    }
    let mut inferred_counts = FxHashMap::default();
    for _ in 0..MAX_ITERATIONS {
        let resolved: Vec<_> = unresolved
            .iter()
            .filter_map(|&id| Some((id, inference.infer_function_counts(id)?)))
            .collect();
        unresolved.retain(|id| resolved.binary_search_by_key(id, |entry| entry.0).is_err());
        inference
            .known_counts
            .extend(resolved.iter().map(|(id, entry)| (*id, Some(entry.clone()))));
        inferred_counts.extend(resolved);
    }
    inferred_counts
}

struct CallGraphInference<'c> {
    counts: &'c ProgramCounts,
    known_counts: FxHashMap<DefinitionId, Option<Measurement>>,
    /// The number of indirect calls to each symbol.
    indirect_call_counts: FxHashMap<&'c str, u64>,
}

impl CallGraphInference<'_> {
    fn get_block_count(&mut self, id: DefinitionId, block: BlockId) -> Option<u64> {
        let measured = self.known_counts.entry(id).or_insert_with(|| {
            match self.counts.sum_function_counts(id) {
                Err(MissingCountReason::NotInProfile) => {
                    Some(Measurement::zero(&self.counts.program.get_function(id).graph))
                }
                other => other.ok(),
            }
        });
        measured.as_ref()?.flow.blocks[block].get_value()
    }

    /// Returns the number of calls to `callee` from all callers except `excluded_caller`.
    fn count_calls_to(
        &mut self,
        callee: DefinitionId,
        excluded_caller: DefinitionId,
    ) -> Option<u64> {
        let program = &self.counts.program;
        let indirect = self
            .indirect_call_counts
            .get(&*program.get_function(callee).symbol)
            .copied()
            .unwrap_or(0);
        let mut callers = program.definitions[callee]
            .callers
            .iter()
            .filter(|&&(caller, _)| caller != excluded_caller);
        callers.try_fold(indirect, |sum, &(caller, call)| {
            sum.checked_add(
                self.get_block_count(caller, program.get_function(caller).calls[call].block)?,
            )
        })
    }

    fn infer_function_counts(&mut self, id: DefinitionId) -> Option<Measurement> {
        let program = &self.counts.program;
        let function = program.get_function(id);
        let mut sites = FxHashMap::<_, Vec<_>>::default();
        for call in &function.calls {
            if let Some(callee) =
                call.callee.as_deref().and_then(|symbol| program.resolve_callee(id, symbol))
            {
                sites.entry(callee).or_default().push(call.block);
            }
        }
        let is_recursive = sites.remove(&id).is_some();
        let entry_count = self.count_calls_to(id, id).filter(|&calls| calls > 0 && !is_recursive);
        let mut constraints: Vec<_> =
            entry_count.map(|entry_count| (vec![Graph::ENTRY], entry_count)).into_iter().collect();
        for (callee, blocks) in sites {
            let call_count =
                self.get_block_count(callee, Graph::ENTRY).and_then(|callee_entry_count| {
                    callee_entry_count.checked_sub(self.count_calls_to(callee, id)?)
                });
            constraints.extend(call_count.map(|calls| (blocks, calls)));
        }
        constraints.sort_unstable();
        // Inference treats a count as a number of samples, and gives small numbers little weight.
        let min_count =
            constraints.iter().map(|&(_, count)| count).filter(|&count| count > 0).min()?;
        let scale = 100.0 / min_count as f64;
        let observe = |(blocks, count): (Vec<BlockId>, u64)| LineObservation {
            line_samples: LineSamples {
                samples: count as f64 * scale,
                size: blocks.len() as f64 * scale,
            },
            blocks,
            dispersion: RELATIVE_VARIANCE,
        };
        let observations: Vec<_> = constraints.into_iter().map(observe).collect();
        let inferred = infer_flow(&function.graph, &function.estimate.probabilities, &observations);
        let counts = inferred.to_counts(
            &function.graph,
            entry_count.map_or(inferred.entries, |calls| calls as f64),
            Quality::Adjusted,
        );
        Some(Measurement { flow: counts, targets: FxHashMap::default() })
    }
}
