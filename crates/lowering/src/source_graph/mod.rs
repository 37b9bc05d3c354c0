//! Compiler-independent analyses and transformations of source CFGs.

pub(crate) mod inlined_function;

use hotlens_engine::cfg::loops::LoopInfo;
use hotlens_engine::model::instrumented::Confidence;
use hotlens_engine::{BlockId, EdgeId, Graph};
use oxc_index::IndexVec;
use rustc_hash::FxHashSet;

/// Returns, for each block, the confidence that its remaining side-effect-free code executes as
/// often as the block.
pub(crate) fn compute_block_confidence(
    graph: &Graph,
    loops: &LoopInfo,
) -> IndexVec<BlockId, Confidence> {
    let mut confidence = graph.create_block_map(Confidence::SideEffectFree);
    for &block in loops.dominators.reverse_postorder() {
        confidence[block] = match *graph.incoming(block) {
            _ if loops.is_header(block) => Confidence::LoopHeader,
            // The optimizer merges a straight-line sequence into one block.
            [edge] if graph.outgoing(graph.source(edge)).len() == 1 => {
                confidence[graph.source(edge)]
            }
            [] | [_] => Confidence::SideEffectFree,
            _ => Confidence::Join,
        };
    }
    confidence
}

/// Returns the back edges of the loops that contain none of `surviving_blocks`.
pub(crate) fn find_removed_back_edges(
    graph: &Graph,
    loops: &LoopInfo,
    surviving_blocks: impl Iterator<Item = BlockId>,
) -> Vec<EdgeId> {
    let mut has_code = FxHashSet::default();
    for block in surviving_blocks {
        let mut enclosing = Some(block);
        while let Some(block) = enclosing.filter(|&block| has_code.insert(block)) {
            enclosing = loops.get_enclosing_loop(block);
        }
    }
    graph
        .edges()
        .filter(|&edge| loops.is_back_edge(graph, edge) && !has_code.contains(&graph.target(edge)))
        .collect()
}

/// Returns whether the C++ constructor or destructor variant `symbol` calls another variant.
/// Variants share their source lines, and only the one with the body may be counted on them.
pub(crate) fn is_delegating_variant<'c>(
    symbol: &str,
    mut callees: impl Iterator<Item = &'c str>,
) -> bool {
    let symbol_bytes = symbol.as_bytes();
    let is_variant = |other: &[u8]| {
        let digit =
            symbol_bytes.iter().zip(other).position(|(a, b)| a != b).filter(|&digit| digit > 2);
        digit.is_some_and(|digit| {
            matches!(
                (symbol_bytes[digit - 1], symbol_bytes[digit], other[digit]),
                (b'C' | b'D', b'0' | b'1', b'1' | b'2')
            ) && symbol_bytes[digit + 1..] == other[digit + 1..]
                && matches!(symbol_bytes.get(digit + 1), Some(b'E' | b'I' | b'B'))
        })
    };
    symbol_bytes.starts_with(b"_Z") && callees.any(|callee| is_variant(callee.as_bytes()))
}
