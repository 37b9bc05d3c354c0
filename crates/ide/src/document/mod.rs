//! An editor's buffer, and its mapping to the compiled source.

pub mod ranges;
pub(crate) mod syntax;
pub mod text;
mod unchanged_ranges;
