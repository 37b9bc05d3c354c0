//! Compiled units, the dependencies that invalidate them, and their earlier versions.

pub mod compiled;
pub mod dependencies;
pub mod history;
