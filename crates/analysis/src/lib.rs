//! Links units into a program, matches profiles to it, and answers queries on immutable snapshots.

pub mod counts;
pub mod findings;
pub mod inline_plan;
pub mod matching;
mod memo;
pub mod omissions;
pub mod program;
pub mod query;
pub mod remarks;
pub mod samples;
mod snapshot;
pub mod status;

pub use self::snapshot::Snapshot;
