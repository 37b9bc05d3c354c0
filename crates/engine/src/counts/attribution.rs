//! Attributes the counters of a profile record to the source functions in an instrumented function.

use std::collections::hash_map::Entry;

use oxc_index::IndexVec;
use rustc_hash::FxHashMap;

use super::abnormal_exits::find_unreliable_blocks;
use super::merge::{CfgMismatch, MergeOutcome};
use super::min_cost_flow::{ArcTarget, solve_min_cost_flow};
use super::solver::solve_counters;
use super::source_counts::{InstrumentedCounts, assume_no_unwinding};
use crate::cfg::graph::{BlockId, Graph};
use crate::model::cfg_counts::{CfgCounts, CfgElement};
use crate::model::count::{Count, Quality};
use crate::model::function::{CallId, FunctionId, MirInlinedFunction};
use crate::model::instrumentation_profile::{NameHash, Record, merge_duplicate_targets};
use crate::model::instrumented::{BlockCorrespondence, BlockMapping, CopyId, InstrumentedFunction};
use crate::model::unit::Unit;

/// The counts of a source function, summed over some of its copies.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Measurement {
    pub flow: CfgCounts,
    pub targets: FxHashMap<CallId, Vec<(NameHash, u64)>>,
}

impl Measurement {
    pub fn zero(graph: &Graph) -> Measurement {
        Measurement { flow: CfgCounts::uniform(graph, Count::ZERO), targets: FxHashMap::default() }
    }

    /// Merges the counts of another copy of the same function.
    pub fn merge(&mut self, other: &Measurement) -> Result<(), CfgMismatch> {
        match self.flow.merge(&other.flow)? {
            MergeOutcome::Added => {
                for (&call, targets) in &other.targets {
                    self.add_targets(call, targets);
                }
            }
            MergeOutcome::Replaced => self.targets.clone_from(&other.targets),
            MergeOutcome::Kept => {}
        }
        Ok(())
    }

    /// Extracts the counts of the MIR-inlined function `inlinee` from those of its caller.
    pub fn extract_inlinee(&self, inlinee: &MirInlinedFunction) -> Measurement {
        let blocks: IndexVec<BlockId, Count> = inlinee
            .caller_elements
            .iter()
            .map(|element| element.map_or(Count::UNBOUNDED, |element| self.flow.get_count(element)))
            .collect();
        let edges = inlinee.edges.iter().map(|&edge| self.flow.edges[edge]).collect();
        let targets = inlinee.calls.iter().filter_map(|(caller_call, inlinee_call)| {
            Some((*inlinee_call, self.targets.get(caller_call)?.clone()))
        });
        Measurement {
            flow: CfgCounts { entry: blocks[Graph::ENTRY], blocks, edges },
            targets: targets.collect(),
        }
    }

    fn add_targets(&mut self, call: CallId, targets: &[(NameHash, u64)]) {
        let sum = self.targets.entry(call).or_default();
        sum.extend(targets);
        merge_duplicate_targets(sum);
    }
}

/// Returns the counts of the instrumented CFG, as the compiler would derive them.
pub fn compute_instrumented_counts(
    unit: &Unit,
    instrumented: &InstrumentedFunction,
    record: &Record,
) -> CfgCounts {
    let mut solver = solve_counters(&instrumented.graph, instrumented, record);
    let root_copy = &instrumented.copies[CopyId::new(0)];
    if root_copy.block_mapping == BlockMapping::Identity {
        assume_no_unwinding(&mut solver, &unit.functions[root_copy.function]);
    }
    let has_data_race =
        unit.instrumentation.conserves_flow_at_abnormal_exits() && solver.is_inconsistent();
    let flow = solver.finish();
    if has_data_race { repair_counts(instrumented, record, &flow) } else { flow }
}

/// Returns the nearest conserved flow. Data races only lose increments, so increasing a counter
/// costs less than decreasing it.
fn repair_counts(
    instrumented: &InstrumentedFunction,
    record: &Record,
    clamped: &CfgCounts,
) -> CfgCounts {
    let mut counters = instrumented.graph.create_block_map(None);
    for &(counter, block) in &instrumented.counters {
        counters[block] = Some(record.counters[counter as usize]);
    }
    let arc_target = |element| match element {
        CfgElement::Block(block) if let Some(value) = counters[block] => {
            ArcTarget { value, increase_cost: 1, decrease_cost: 2 }
        }
        _ => {
            ArcTarget { value: clamped.get_count(element).low, increase_cost: 0, decrease_cost: 0 }
        }
    };
    solve_min_cost_flow(&instrumented.graph, arc_target, Quality::Adjusted)
}

/// Returns the counts of every source function that has an executed copy in `instrumented`.
/// `abnormal_exits` are the blocks whose calls may not have returned.
pub fn attribute_counts(
    unit: &Unit,
    instrumented: &InstrumentedFunction,
    record: &Record,
    abnormal_exits: &[BlockId],
) -> FxHashMap<FunctionId, Measurement> {
    let mut sums = FxHashMap::<FunctionId, Measurement>::default();
    let copy_counts = compute_copy_counts(unit, instrumented, record, abnormal_exits);
    for (copy, flow) in instrumented.copies.iter().zip(copy_counts) {
        let Some(flow) = flow else { continue };
        let mut measurement = Measurement { flow, targets: FxHashMap::default() };
        for &(call, site) in &copy.target_sites {
            if let Some(targets) = record.targets.get(site as usize) {
                measurement.add_targets(call, targets);
            }
        }
        match sums.entry(copy.function) {
            // All copies of a function have the same CFG, so the merge cannot fail.
            Entry::Occupied(mut sum) => _ = sum.get_mut().merge(&measurement),
            Entry::Vacant(vacant) => _ = vacant.insert(measurement),
        }
    }
    let inlinees = sums.iter().flat_map(|(&caller, sum)| {
        unit.functions[caller]
            .mir_inlinees
            .iter()
            .map(|inlinee| (inlinee.function, sum.extract_inlinee(inlinee)))
    });
    sums.extend(inlinees.collect::<Vec<_>>());
    sums.retain(|&function, _| {
        instrumented.counted_function.is_none_or(|counted_function| counted_function == function)
    });
    sums
}

/// Returns the counts of each copy in `instrumented`, or `None` for a copy that never executed.
pub fn compute_copy_counts(
    unit: &Unit,
    instrumented: &InstrumentedFunction,
    record: &Record,
    abnormal_exits: &[BlockId],
) -> IndexVec<CopyId, Option<CfgCounts>> {
    if !record.was_executed() {
        return instrumented.copies.iter().map(|_| None).collect();
    }
    let observed = InstrumentedCounts {
        flow: compute_instrumented_counts(unit, instrumented, record),
        record,
    };
    let unreliable = find_unreliable_blocks(instrumented, record, abnormal_exits);
    let mut flows = IndexVec::<CopyId, Option<CfgCounts>>::with_capacity(instrumented.copies.len());
    for (id, copy) in instrumented.copies.iter_enumerated() {
        let function = &unit.functions[copy.function];
        let entry = match copy.call {
            Some((caller, call)) => flows[caller].as_ref().map_or(Count::ZERO, |flow| {
                flow.blocks[unit.functions[instrumented.copies[caller].function].calls[call].block]
            }),
            None if id == 0 => observed.flow.entry,
            None => Count::UNBOUNDED,
        };
        if entry == Count::ZERO {
            flows.push(None);
            continue;
        }
        let mut flow = match &copy.block_mapping {
            BlockMapping::Identity => observed.flow.clone(),
            BlockMapping::Optimized(optimized) => {
                observed.compute_source_counts(function, entry, optimized)
            }
        };
        if !abnormal_exits.is_empty() || entry.quality < Quality::Measured {
            // An entry block with its own counter has an exact entry count, even if its calls did
            // not return.
            let has_entry_counter =
                id == 0 && instrumented.counters.iter().any(|&(_, block)| block == Graph::ENTRY);
            let is_entry_unreliable = if id == 0 {
                unreliable[Graph::ENTRY] && !has_entry_counter
            } else {
                entry.quality < Quality::Measured
            };
            downgrade_quality(
                &mut flow,
                &function.graph,
                &copy.block_mapping,
                &unreliable,
                is_entry_unreliable,
            );
        }
        flows.push(Some(flow));
    }
    flows
}

/// Downgrades to `Adjusted` the counts that may depend on an `unreliable` block.
fn downgrade_quality(
    flow: &mut CfgCounts,
    graph: &Graph,
    mapping: &BlockMapping,
    unreliable: &IndexVec<BlockId, bool>,
    is_entry_unreliable: bool,
) {
    let is_affected = match mapping {
        BlockMapping::Identity => unreliable.clone(),
        BlockMapping::Optimized(optimized) => {
            let is_unreliable = |correspondence: &&BlockCorrespondence| {
                correspondence.instrumented_blocks.iter().any(|&block| unreliable[block])
            };
            let mut is_affected = graph.create_block_map(
                is_entry_unreliable
                    || optimized
                        .correspondences
                        .iter()
                        .any(|correspondence| is_unreliable(&correspondence)),
            );
            for correspondence in &optimized.correspondences {
                is_affected[correspondence.block] = false;
            }
            for correspondence in optimized.correspondences.iter().filter(is_unreliable) {
                is_affected[correspondence.block] = true;
            }
            is_affected
        }
    };
    let adjust = |count: &mut Count, is_affected: bool| {
        if is_affected {
            *count = count.cap_quality(Quality::Adjusted);
        }
    };
    adjust(&mut flow.entry, is_entry_unreliable);
    for block in graph.blocks() {
        adjust(&mut flow.blocks[block], is_affected[block]);
    }
    for edge in graph.edges() {
        adjust(
            &mut flow.edges[edge],
            is_affected[graph.source(edge)] && is_affected[graph.target(edge)],
        );
    }
}
