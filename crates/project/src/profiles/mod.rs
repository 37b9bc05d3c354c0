//! Finds, reads and groups profile files.

pub mod candidate;
mod detect;
pub mod file;
pub mod grouping;
pub mod recordings;
pub mod sampled;
pub mod store;
