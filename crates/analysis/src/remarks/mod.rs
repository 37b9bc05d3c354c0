//! Optimization remarks, indexed by source location.

pub(crate) mod compilation;
pub mod index;
pub mod inline;
