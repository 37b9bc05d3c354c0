//! Derives block and edge counts from counters and samples.

mod abnormal_exits;
pub mod attribution;
mod merge;
pub mod min_cost_flow;
pub mod overlap;
pub mod sample_inference;
pub mod solver;
mod source_counts;
pub mod stale_transfer;
