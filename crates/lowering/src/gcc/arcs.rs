//! Converts GCC's arc counters to the engine's block counters by splitting each instrumented arc
//! with a new block.

use hotlens_engine::{BlockId, EdgeId, Graph};
use hotlens_formats::gcc::{ENTRY_BLOCK, EXIT_BLOCK, GcovArc};
use rustc_hash::{FxHashMap, FxHashSet};

/// An instrumented CFG whose block IDs are GCC's block numbers.
pub(super) struct InstrumentedCfg {
    pub graph: Graph,
    pub counters: Vec<(u32, BlockId)>,
    /// The first edge of each input arc, or `None` if the arc was omitted.
    pub edges: Vec<Option<EdgeId>>,
}

impl InstrumentedCfg {
    /// Returns `None` if an arc refers to a nonexistent block, or a counter to a nonexistent arc.
    pub fn new(
        block_count: usize,
        arcs: &[GcovArc],
        instrumented_arcs: &[(u32, u32)],
    ) -> Option<InstrumentedCfg> {
        let counter_indices: FxHashMap<(u32, u32), u32> =
            instrumented_arcs.iter().copied().zip(0..).collect();
        // Fake arcs pass through this block, so that a nonlocal jump into the function does not
        // count as a call.
        let external_block = BlockId::new(block_count);
        let mut successors = vec![Vec::new(); block_count + 1];
        successors[external_block.index()].push(BlockId::from_raw(EXIT_BLOCK));
        let mut counters = Vec::new();
        let mut slots = Vec::new();
        let blocks_with_successor: FxHashSet<u32> =
            arcs.iter().filter(|arc| !arc.is_ignored).map(|arc| arc.from).collect();
        for arc in arcs {
            let is_included = !arc.is_ignored
                && (!arc.is_fake
                    || arc.to == EXIT_BLOCK
                    || blocks_with_successor.contains(&arc.to));
            if arc.from == EXIT_BLOCK || arc.from.max(arc.to) as usize >= block_count {
                return None;
            }
            let resolve_endpoint = |number, boundary_block| {
                if arc.is_fake && number == boundary_block {
                    external_block
                } else {
                    BlockId::from_raw(number)
                }
            };
            let from = resolve_endpoint(arc.from, ENTRY_BLOCK);
            let mut to = resolve_endpoint(arc.to, EXIT_BLOCK);
            if let Some(&counter) = counter_indices.get(&(arc.from, arc.to)) {
                successors.push(vec![to]);
                to = BlockId::new(successors.len() - 1);
                counters.push((counter, to));
            }
            slots.push(is_included.then(|| (from, successors[from.index()].len())));
            if is_included {
                successors[from.index()].push(to);
            }
        }
        let graph = Graph::new(successors);
        let edges = slots
            .into_iter()
            .map(|slot| {
                slot.and_then(|(from, successor_index)| graph.outgoing(from).nth(successor_index))
            })
            .collect();
        (counters.len() == instrumented_arcs.len()).then_some(InstrumentedCfg {
            graph,
            counters,
            edges,
        })
    }
}
