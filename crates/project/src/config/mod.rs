//! Settings and workspace trust.

pub mod settings;
pub mod trust;
