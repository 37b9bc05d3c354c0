//! File system and process access: build descriptions, compilers, the cache, profile files, file
//! watching and workspace trust.
//!
//! Each module imports only those before it: `plural`, `problem`, `fs`, `process`, `config`,
//! `cache`, `build`, `index`, `toolchain`, `profiles`.
//!
//! This crate never writes to the user's sources, build directories or profiles.

pub mod build;
mod cache;
pub mod config;
pub mod fs;
pub mod index;
pub mod plural;
mod problem;
pub mod process;
pub mod profiles;
pub mod toolchain;

pub use self::problem::{Cause, Problem, ProblemKind};
pub use self::process::set_parent_death_signal;
