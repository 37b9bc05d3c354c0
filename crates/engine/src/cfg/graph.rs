//! A control-flow graph in flat arrays.

use oxc_index::{IndexVec, index_vec};
use serde::{Deserialize, Serialize};

oxc_index::define_index_type! { pub struct BlockId = u32; }
oxc_index::define_index_type! { pub struct EdgeId = u32; }

/// A control-flow graph. Block 0 is the entry. A block's outgoing edges have consecutive ids, in
/// successor order.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Graph {
    endpoints: IndexVec<EdgeId, (BlockId, BlockId)>,
    first_outgoing: Vec<u32>,
    first_incoming: Vec<u32>,
    incoming: Vec<EdgeId>,
}

impl Graph {
    pub const ENTRY: BlockId = BlockId::from_raw_unchecked(0);

    /// Builds the graph from each block's successors. There must be at least one block.
    pub fn new<S: IntoIterator<Item = BlockId>>(successors: impl IntoIterator<Item = S>) -> Graph {
        let mut endpoints = IndexVec::<EdgeId, _>::new();
        let mut first_outgoing = vec![0];
        for (block, targets) in successors.into_iter().enumerate() {
            endpoints.extend(targets.into_iter().map(|target| (BlockId::new(block), target)));
            first_outgoing.push(endpoints.len() as u32);
        }
        let mut first_incoming = vec![0; first_outgoing.len()];
        for (_, target) in &endpoints {
            first_incoming[target.index() + 1] += 1;
        }
        for block in 1..first_incoming.len() {
            first_incoming[block] += first_incoming[block - 1];
        }
        let mut incoming: Vec<EdgeId> = endpoints.indices().collect();
        incoming.sort_by_key(|&edge| endpoints[edge].1);
        Graph { endpoints, first_outgoing, first_incoming, incoming }
    }

    pub fn block_count(&self) -> usize {
        self.first_outgoing.len() - 1
    }

    pub fn edge_count(&self) -> usize {
        self.endpoints.len()
    }

    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = BlockId> + Clone + use<> {
        (0..self.block_count()).map(BlockId::new)
    }

    pub fn edges(&self) -> impl Iterator<Item = EdgeId> + use<> {
        (0..self.edge_count()).map(EdgeId::new)
    }

    pub fn source(&self, edge: EdgeId) -> BlockId {
        self.endpoints[edge].0
    }

    pub fn target(&self, edge: EdgeId) -> BlockId {
        self.endpoints[edge].1
    }

    pub fn outgoing(
        &self,
        block: BlockId,
    ) -> impl ExactSizeIterator<Item = EdgeId> + Clone + use<> {
        let block = block.index();
        (self.first_outgoing[block]..self.first_outgoing[block + 1]).map(EdgeId::from_raw)
    }

    pub fn incoming(&self, block: BlockId) -> &[EdgeId] {
        let block = block.index();
        &self.incoming[self.first_incoming[block] as usize..self.first_incoming[block + 1] as usize]
    }

    pub fn successors(&self, block: BlockId) -> impl ExactSizeIterator<Item = BlockId> + Clone {
        self.outgoing(block).map(|edge| self.target(edge))
    }

    pub fn predecessors(&self, block: BlockId) -> impl ExactSizeIterator<Item = BlockId> + Clone {
        self.incoming(block).iter().map(|&edge| self.source(edge))
    }

    pub fn is_exit(&self, block: BlockId) -> bool {
        self.outgoing(block).len() == 0
    }

    /// Returns a vector with a copy of `value` for each block.
    pub fn create_block_map<T: Clone>(&self, value: T) -> IndexVec<BlockId, T> {
        index_vec![value; self.block_count()]
    }

    /// Returns a vector with a copy of `value` for each edge.
    pub fn create_edge_map<T: Clone>(&self, value: T) -> IndexVec<EdgeId, T> {
        index_vec![value; self.edge_count()]
    }

    /// Returns the blocks reachable from the entry over edges that satisfy `edge_filter`.
    pub fn find_reachable_blocks(
        &self,
        edge_filter: impl Fn(EdgeId) -> bool,
    ) -> IndexVec<BlockId, bool> {
        self.mark_reachable(vec![Graph::ENTRY], |block| {
            self.outgoing(block).filter(|&edge| edge_filter(edge)).map(|edge| self.target(edge))
        })
    }

    /// Returns the blocks that reach one of `targets` over edges that satisfy `edge_filter`.
    pub fn find_blocks_reaching(
        &self,
        targets: impl Iterator<Item = BlockId>,
        edge_filter: impl Fn(EdgeId) -> bool,
    ) -> IndexVec<BlockId, bool> {
        self.mark_reachable(targets.collect(), |block| {
            self.incoming(block)
                .iter()
                .filter(|&&edge| edge_filter(edge))
                .map(|&edge| self.source(edge))
        })
    }

    fn mark_reachable<I: Iterator<Item = BlockId>>(
        &self,
        mut worklist: Vec<BlockId>,
        neighbors: impl Fn(BlockId) -> I,
    ) -> IndexVec<BlockId, bool> {
        let mut reached = self.create_block_map(false);
        while let Some(block) = worklist.pop() {
            if !std::mem::replace(&mut reached[block], true) {
                worklist.extend(neighbors(block));
            }
        }
        reached
    }
}
