//! The natural loop forest. An irreducible cycle is not a natural loop: its blocks belong to the
//! enclosing loop.

use oxc_index::IndexVec;

use super::dominators::DominatorTree;
use super::graph::{BlockId, EdgeId, Graph};

/// The natural loops of a CFG, each identified by its header.
pub struct LoopInfo {
    pub dominators: DominatorTree,
    is_header: IndexVec<BlockId, bool>,
    enclosing: IndexVec<BlockId, Option<BlockId>>,
    depth: IndexVec<BlockId, u32>,
}

impl LoopInfo {
    pub fn new(graph: &Graph) -> LoopInfo {
        let dominators = DominatorTree::new(graph);
        let mut is_header = graph.create_block_map(false);
        let mut enclosing = graph.create_block_map(None);
        // Inner loops are found first. From then on, the header represents all blocks of its loop.
        let mut outermost: IndexVec<BlockId, BlockId> = graph.blocks().collect();
        let mut worklist = Vec::new();
        for &header in dominators.reverse_postorder().iter().rev() {
            worklist.extend(
                graph.predecessors(header).filter(|&block| dominators.dominates(header, block)),
            );
            is_header[header] = !worklist.is_empty();
            while let Some(mut block) = worklist.pop() {
                while outermost[block] != block {
                    outermost[block] = outermost[outermost[block]];
                    block = outermost[block];
                }
                if block != header && dominators.is_reachable(block) {
                    enclosing[block] = Some(header);
                    outermost[block] = header;
                    worklist.extend(graph.predecessors(block));
                }
            }
        }
        let mut depth = graph.create_block_map(0);
        for &block in dominators.reverse_postorder() {
            let parent_depth = enclosing[block].map_or(0, |header| depth[header]);
            depth[block] = parent_depth + u32::from(is_header[block]);
        }
        LoopInfo { dominators, is_header, enclosing, depth }
    }

    pub fn is_header(&self, block: BlockId) -> bool {
        self.is_header[block]
    }

    /// Returns the header of the innermost loop that contains `block` and is not headed by it.
    pub fn get_enclosing_loop(&self, block: BlockId) -> Option<BlockId> {
        self.enclosing[block]
    }

    /// Returns the header of the innermost loop that contains `block`, which may be `block` itself.
    pub fn get_innermost_loop(&self, block: BlockId) -> Option<BlockId> {
        if self.is_header[block] { Some(block) } else { self.enclosing[block] }
    }

    pub fn is_back_edge(&self, graph: &Graph, edge: EdgeId) -> bool {
        self.dominators.dominates(graph.target(edge), graph.source(edge))
    }

    pub fn is_exit_edge(&self, graph: &Graph, edge: EdgeId) -> bool {
        let target = graph.target(edge);
        let enters_loop = self.is_header[target] && !self.is_back_edge(graph, edge);
        self.depth[target] - u32::from(enters_loop) < self.depth[graph.source(edge)]
    }
}
