//! The editor features, as free functions over a [`Snapshot`](hotlens_analysis::Snapshot).
//!
//! A feature returns plain data, independent of any protocol. It only reads the snapshot, so it
//! never waits for a compilation. The exception is [`what_if`], which runs the compiler.

// Buffers, cursor positions and rich text, which the features share.
pub mod cursor;
pub mod document;
pub mod format;
mod inline_attribute;

// Features of one document.
pub mod code_actions;
pub mod code_lens;
pub mod diagnostics;
pub mod graphs;
pub mod heatmap;
pub mod hover;
pub mod inlay_hints;

// Features of the whole project.
pub mod doctor;
pub mod hot_spots;
pub mod what_if;
