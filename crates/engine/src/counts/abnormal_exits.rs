//! Finds the counts affected by abnormal exits: an exception, `longjmp` or `exit` in a callee.
//!
//! The compiler places counters on the assumption that a plain call returns. If one does not, the
//! counts derived by flow conservation are wrong, usually without any inconsistency in the
//! function.

use oxc_index::IndexVec;

use super::solver::solve_counters;
use crate::cfg::graph::{BlockId, Graph};
use crate::model::cfg_counts::CfgElement;
use crate::model::instrumentation_profile::Record;
use crate::model::instrumented::InstrumentedFunction;

/// Returns the blocks whose counts are unreliable if the calls in `abnormal_exits` may not have
/// returned.
pub fn find_unreliable_blocks(
    instrumented: &InstrumentedFunction,
    record: &Record,
    abnormal_exits: &[BlockId],
) -> IndexVec<BlockId, bool> {
    let graph = &instrumented.graph;
    if abnormal_exits.is_empty() || instrumented.returns_twice {
        return graph.create_block_map(!abnormal_exits.is_empty());
    }
    let mut has_abnormal_exit = graph.create_block_map(false);
    for &block in abnormal_exits {
        has_abnormal_exit[block] = true;
    }
    let virtual_exit = BlockId::new(graph.block_count());
    let successors = |block| {
        graph.successors(block).chain(has_abnormal_exit[block].then_some(virtual_exit)).collect()
    };
    let augmented_graph = Graph::new(graph.blocks().map(successors).chain([Vec::new()]));

    let solver = solve_counters(&augmented_graph, instrumented, record);
    // Within the call's block, the code after the call executed less often than the code before it.
    let is_unreliable = |block| {
        solver
            .get_known_count(CfgElement::Block(block))
            .is_none_or(|count| count > 0 && has_abnormal_exit[block])
    };
    graph.blocks().map(is_unreliable).collect()
}
