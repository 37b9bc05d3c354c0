//! Read-only queries on a snapshot.

pub mod call_graph;
pub mod diff;
pub mod file;
pub mod functions;
pub mod metrics;
pub(crate) mod missed_inline;
pub mod overlap;
pub mod ranking;
mod ranking_metric;
pub mod source_location;
