//! Stale profile matching: transfers counts from the old CFG of a function to its edited CFG.

use oxc_index::IndexVec;

use super::min_cost_flow::{ArcTarget, solve_min_cost_flow};
use crate::cfg::graph::{BlockId, EdgeId, Graph};
use crate::cfg::loops::LoopInfo;
use crate::frequency::block::{EdgeWeights, compute_block_frequencies};
use crate::model::cfg_counts::{CfgCounts, CfgElement};
use crate::model::count::Quality;

/// The old block that corresponds to a new block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BlockMatch {
    pub old: BlockId,
    /// The blocks have identical code, not just corresponding positions.
    pub is_identical: bool,
    /// If `false`, the blocks share only a line and may have different terminators.
    pub is_full_match: bool,
}

pub type BlockMatches = IndexVec<BlockId, Option<BlockMatch>>;

/// Returns the conserved flow on `graph` that is closest to the `old` counts. `prior` gives the
/// probabilities of new branches.
pub fn transfer_counts(
    (old_graph, old): (&Graph, &CfgCounts),
    graph: &Graph,
    prior: &EdgeWeights,
    block_matches: &BlockMatches,
) -> CfgCounts {
    let has_same_index = |(block, block_match): (BlockId, &Option<BlockMatch>)| {
        block_match.is_some_and(|block_match| block_match.old == block)
    };
    if old_graph == graph && block_matches.iter_enumerated().all(has_same_index) {
        let mut unchanged = old.clone();
        for count in unchanged.iter_counts_mut() {
            *count = count.cap_quality(Quality::Adjusted);
        }
        return unchanged;
    }
    let old_edges = match_edges(old_graph, graph, block_matches);
    let old_edge_count = |edge: EdgeId| old.edges[old_edges[edge]?].get_value();
    let mut probabilities = prior.to_vec();
    for block in graph.blocks() {
        // Matched edges split their total prior probability in the ratio of their old counts.
        let known =
            || graph.outgoing(block).filter_map(|edge| Some((edge, old_edge_count(edge)? as f64)));
        let total_count: f64 = known().map(|(_, old_count)| old_count).sum();
        let total_prior: f64 = known().map(|(edge, _)| prior[edge]).sum();
        if total_count > 0.0 {
            for (edge, old_count) in known() {
                probabilities[edge] = total_prior * old_count / total_count;
            }
        }
    }
    let loops = LoopInfo::new(graph);
    let frequencies = compute_block_frequencies(graph, &loops, &probabilities);
    let old_block_count = |block: BlockId| old.blocks[block_matches[block]?.old].get_value();
    let entry_count = old.entry.get_value().unwrap_or(old.entry.low);

    // An unmatched block is estimated from its nearest matched dominator.
    let mut scales = graph.create_block_map(entry_count as f64);
    for &block in loops.dominators.reverse_postorder() {
        let inherited = loops
            .dominators
            .get_immediate_dominator(block)
            .map_or(entry_count as f64, |dominator| scales[dominator]);
        scales[block] = match old_block_count(block) {
            Some(count) if frequencies[block] > 0.0 => count as f64 / frequencies[block],
            _ => inherited,
        };
    }
    let estimate_count = |block: BlockId| scales[block] * frequencies[block];
    let arc_target = |element| {
        let (value, cost) = match element {
            CfgElement::Entry => {
                (entry_count, if old.entry.get_value().is_some() { 64 } else { 0 })
            }
            CfgElement::Block(block) => match old_block_count(block).zip(block_matches[block]) {
                Some((count, block_match)) => {
                    (count, if block_match.is_identical { 16 } else { 4 })
                }
                None => (estimate_count(block).round() as u64, 0),
            },
            CfgElement::Edge(edge) => {
                let source = graph.source(edge);
                let estimated_count = (estimate_count(source) * probabilities[edge]).round() as u64;
                old_edge_count(edge).map_or((estimated_count, 1), |count| (count, 2))
            }
        };
        ArcTarget { value, increase_cost: cost, decrease_cost: cost }
    };
    solve_min_cost_flow(graph, arc_target, Quality::Adjusted)
}

/// Maps each edge to the old edge between the matches of its endpoints. The remaining edges of a
/// block are paired in order if both blocks have equally many.
fn match_edges(
    old: &Graph,
    graph: &Graph,
    block_matches: &BlockMatches,
) -> IndexVec<EdgeId, Option<EdgeId>> {
    let mut edge_matches = graph.create_edge_map(None);
    let mut edge_to = old.create_block_map(None);
    for block in graph.blocks() {
        let Some(BlockMatch { old: old_block, is_full_match: true, .. }) = block_matches[block]
        else {
            continue;
        };
        for edge in old.outgoing(old_block) {
            edge_to[old.target(edge)] = Some(edge);
        }
        for edge in graph.outgoing(block) {
            edge_matches[edge] =
                block_matches[graph.target(edge)].and_then(|target| edge_to[target.old].take());
        }
        let unmatched_old: Vec<_> =
            old.outgoing(old_block).filter_map(|edge| edge_to[old.target(edge)].take()).collect();
        let unmatched_new: Vec<_> =
            graph.outgoing(block).filter(|&edge| edge_matches[edge].is_none()).collect();
        if unmatched_new.len() == unmatched_old.len() {
            for (edge, old) in unmatched_new.into_iter().zip(unmatched_old) {
                edge_matches[edge] = Some(old);
            }
        }
    }
    edge_matches
}
