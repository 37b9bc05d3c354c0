//! Transfers the counts of stale records from the unit version that produced them to the current
//! code.

use std::collections::hash_map::Entry;

use hotlens_engine::counts::attribution::{Measurement, attribute_counts};
use hotlens_engine::counts::stale_transfer::{BlockMatches, transfer_counts};
use hotlens_engine::model::cfg_counts::CfgCounts;
use hotlens_engine::model::function::{Function, FunctionId, Linkage};
use hotlens_engine::{Count, Graph, Quality};
use rustc_hash::FxHashMap;

use crate::matching::block_matching::match_blocks;
use crate::matching::history::RecoveredRecord;
use crate::program::{DefinitionId, Program};

/// Returns the counts that the `recovered` records contribute to each current function.
pub(crate) fn transfer_recovered_counts(
    program: &Program,
    recovered: &[RecoveredRecord],
) -> FxHashMap<DefinitionId, Measurement> {
    let mut sums = FxHashMap::<DefinitionId, Measurement>::default();
    let mut add_contribution = |id, contribution: Measurement| match sums.entry(id) {
        Entry::Occupied(mut sum) => _ = sum.get_mut().merge(&contribution),
        Entry::Vacant(vacant) => _ = vacant.insert(contribution),
    };
    for RecoveredRecord { version, instrumented_index, record, unit } in recovered {
        let old_unit = &version.unit;
        let instrumented = &old_unit.instrumented_functions[*instrumented_index];
        let measured = attribute_counts(old_unit, instrumented, record, &[]);
        let mut functions: Vec<FunctionId> =
            instrumented.copies.iter().map(|copy| copy.function).collect();
        functions.sort_unstable();
        functions.dedup();
        for old_id in instrumented.counted_function.map_or(functions, |only| vec![only]) {
            let old = &old_unit.functions[old_id];
            let Some(id) = find_current_definition(program, *unit, &old.symbol) else { continue };
            let function = program.get_function(id);
            let contribution = match measured.get(&old_id) {
                Some(counts) => transfer_function_counts(
                    (old, counts),
                    function,
                    &match_blocks(version, old_id, program, id),
                    instrumented.counts_outer_function(),
                ),
                None => Measurement::zero(&function.graph),
            };
            if instrumented.counted_function.is_none() {
                for inlinee in &function.mir_inlinees {
                    let inlinee_id =
                        program.get_definition_id(program.definitions[id].unit, inlinee.function);
                    add_contribution(inlinee_id, contribution.extract_inlinee(inlinee));
                }
            }
            add_contribution(id, contribution);
        }
    }
    sums
}

/// Returns the current instrumented definition of `symbol`, preferring one in the same unit or
/// crate as `unit`.
fn find_current_definition(program: &Program, unit: usize, symbol: &str) -> Option<DefinitionId> {
    let history_key =
        |unit: usize| program.units[unit].compiled.history.as_ref().map(|history| history.key);
    let rank = |&id: &DefinitionId| {
        let containing_bodies =
            program.definitions[id].containing_bodies.iter().filter(|&&(body, function)| {
                let instrumented = program.get_instrumented_function(body);
                instrumented.get_function_id() == function
                    || instrumented.copies.iter().any(|copy| copy.function == function)
            });
        containing_bodies
            .map(|&(body, _)| history_key(program.bodies[body].unit) == history_key(unit))
            .max()
    };
    let best = program.find_definitions(symbol).iter().copied().max_by_key(rank)?;
    let is_in_same_unit = rank(&best)?;
    (is_in_same_unit || program.get_function(best).linkage != Linkage::Internal).then_some(best)
}

/// Maps the `counts` of `old` to `function`. `has_complete_cfg` is false for a MIR-inlined
/// function, whose partial CFG does not conserve flow.
fn transfer_function_counts(
    (old, counts): (&Function, &Measurement),
    function: &Function,
    block_matches: &BlockMatches,
    has_complete_cfg: bool,
) -> Measurement {
    let graph = &function.graph;
    let transferred = if has_complete_cfg {
        transfer_counts(
            (&old.graph, &counts.flow),
            graph,
            &function.estimate.probabilities,
            block_matches,
        )
    } else {
        let mut partial =
            CfgCounts::uniform(graph, Count::UNBOUNDED.cap_quality(Quality::Adjusted));
        for block in graph.blocks() {
            if let Some(block_match) = block_matches[block]
                && block_match.is_identical
            {
                partial.blocks[block] =
                    counts.flow.blocks[block_match.old].cap_quality(Quality::Adjusted);
            }
        }
        partial.entry = counts.flow.entry.cap_quality(Quality::Adjusted);
        partial.blocks[Graph::ENTRY] = partial.entry;
        partial
    };
    // Indirect calls are matched by their block and their order within it.
    let mut old_targets = FxHashMap::<_, Vec<_>>::default();
    for (id, call) in old.calls.iter_enumerated().rev().filter(|(_, call)| call.callee.is_none()) {
        old_targets.entry(call.block).or_default().push(counts.targets.get(&id));
    }
    let indirect = function.calls.iter_enumerated().filter(|(_, call)| call.callee.is_none());
    let targets = indirect.filter_map(|(id, call)| {
        let block_match =
            block_matches[call.block].filter(|block_match| block_match.is_identical)?;
        Some((id, old_targets.get_mut(&block_match.old)?.pop()??.clone()))
    });
    Measurement { flow: transferred, targets: targets.collect() }
}
