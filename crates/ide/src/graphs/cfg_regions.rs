//! Merges a function's basic blocks into single-entry regions that correspond to its source
//! statements.

use std::collections::{BTreeMap, BTreeSet};

use hotlens_engine::cfg::dominators::DominatorTree;
use hotlens_engine::model::function::Function;
use hotlens_engine::{BlockId, EdgeId, Graph};
use oxc_index::IndexVec;

/// A set of blocks that is entered only through its head block.
#[derive(Default)]
pub(super) struct Region {
    pub lines: BTreeSet<u32>,
    /// The outgoing edges by the head of their target region, which can be this region.
    pub exits: BTreeMap<BlockId, Vec<EdgeId>>,
}

/// Returns the regions by head block. `lines` has the source lines of each block. Blocks that are
/// not `is_visible` are ignored.
pub(super) fn build_regions(
    function: &Function,
    lines: &IndexVec<BlockId, Vec<u32>>,
    is_visible: &IndexVec<BlockId, bool>,
) -> BTreeMap<BlockId, Region> {
    let graph = &function.graph;
    let arms = function.branches.iter().flat_map(|branch| &branch.arms);
    let arms: BTreeSet<EdgeId> = arms.flat_map(|arm| arm.edges.iter().copied()).collect();
    let mut regions = BTreeMap::<BlockId, Region>::new();
    let mut heads = graph.create_block_map(None);
    for &block in
        DominatorTree::new(graph).reverse_postorder().iter().filter(|&&block| is_visible[block])
    {
        let entries =
            || graph.incoming(block).iter().filter(|&&edge| is_visible[graph.source(edge)]);
        let mut sources = entries().map(|&edge| heads[graph.source(edge)]);
        let unique_predecessor =
            sources.next().flatten().filter(|&head| sources.all(|other| other == Some(head)));
        let merge_target = unique_predecessor.filter(|head| {
            let region = &regions[head];
            // The block continues a condition, or belongs to an inlined library function.
            let is_continuation = lines[block].iter().all(|line| Some(line) == region.lines.last())
                && !graph.is_exit(block)
                && !entries().any(|edge| arms.contains(edge));
            region.exits.len() == 1 || is_continuation
        });
        let region =
            regions.entry(*heads[block].insert(merge_target.unwrap_or(block))).or_default();
        region.lines.extend(&lines[block]);
        region.exits.remove(&block);
        for edge in graph.outgoing(block).filter(|&edge| is_visible[graph.target(edge)]) {
            region.exits.entry(graph.target(edge)).or_default().push(edge);
        }
    }
    remove_empty_regions(&mut regions);
    regions
}

/// Removes each region that has no code and one successor, and redirects its incoming edges.
fn remove_empty_regions(regions: &mut BTreeMap<BlockId, Region>) {
    let mut jumps = BTreeMap::new();
    let resolve_jumps = |jumps: &BTreeMap<_, _>, start| {
        std::iter::successors(Some(start), |block| jumps.get(block).copied())
            .last()
            .unwrap_or(start)
    };
    for (&head, region) in regions.iter().rev().filter(|&(&head, _)| head != Graph::ENTRY) {
        if region.lines.is_empty()
            && region.exits.len() == 1
            && let Some(&successor) = region.exits.keys().next()
        {
            let target = resolve_jumps(&jumps, successor);
            if target != head {
                jumps.insert(head, target);
            }
        }
    }
    regions.retain(|head, _| !jumps.contains_key(head));
    for region in regions.values_mut() {
        for (target, edges) in std::mem::take(&mut region.exits) {
            region.exits.entry(resolve_jumps(&jumps, target)).or_default().extend(edges);
        }
    }
}
