//! Control-flow graphs, their dominators and their loops.

pub mod dominators;
pub(crate) mod graph;
pub mod loops;
