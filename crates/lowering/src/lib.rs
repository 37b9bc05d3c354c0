//! Lowers parsed compiler dumps to the engine's model: units and remarks.
//!
//! Nothing here starts a process or opens a file.

pub mod branch_features;
pub mod gcc;
pub mod llvm;
pub mod remarks;
mod source_graph;
pub mod stub;
