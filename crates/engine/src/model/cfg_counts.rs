//! The execution counts of the entry, blocks and edges of a CFG.

use oxc_index::IndexVec;
use serde::{Deserialize, Serialize};

use super::count::Count;
use crate::cfg::graph::{BlockId, EdgeId, Graph};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum CfgElement {
    Entry,
    Block(BlockId),
    Edge(EdgeId),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CfgCounts {
    pub entry: Count,
    pub blocks: IndexVec<BlockId, Count>,
    pub edges: IndexVec<EdgeId, Count>,
}

impl CfgCounts {
    pub fn uniform(graph: &Graph, count: Count) -> CfgCounts {
        CfgCounts {
            entry: count,
            blocks: graph.create_block_map(count),
            edges: graph.create_edge_map(count),
        }
    }

    pub fn get_count(&self, element: CfgElement) -> Count {
        match element {
            CfgElement::Entry => self.entry,
            CfgElement::Block(block) => self.blocks[block],
            CfgElement::Edge(edge) => self.edges[edge],
        }
    }

    pub fn iter_counts_mut(&mut self) -> impl Iterator<Item = &mut Count> {
        std::iter::once(&mut self.entry).chain(&mut self.blocks).chain(&mut self.edges)
    }
}
