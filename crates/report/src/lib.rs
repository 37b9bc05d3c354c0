//! Renders query results as JSON and as terminal text.

pub mod json;
pub mod text;
