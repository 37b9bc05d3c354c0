//! Errors in building and analyzing a cargo workspace.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;
use thiserror::Error;

use super::{Cause, ProblemKind};

#[derive(Debug, Error, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum CargoError {
    #[error("The cache directory is not writable: {0}.")]
    CacheNotWritable(io::Error),
    #[error("cargo cannot be run: {0}. Install Rust, or put cargo on the PATH.")]
    CargoNotRunnable(io::Error),
    #[error("`{command}` fails: {message}")]
    CargoFailed { command: String, message: String },
    #[error(
        "`{command}` was still running after {seconds} seconds. Raise `timeout_seconds` in \
         hotlens.toml."
    )]
    CargoTimeout { command: String, seconds: u64 },
    #[error("Cargo.lock is out of date, and Hotlens does not write to it. Run `cargo check` once.")]
    OutdatedLockFile,
    #[error("A crate has no hints, because cargo's message is malformed: {line}")]
    MalformedCargoMessage { line: String },
    #[error("Crate {name} does not compile: {diagnostic}. It keeps its last hints until it does.")]
    CrateCompileFailed { name: String, diagnostic: String },
    #[error("Crate {name} lacks hints: {cause}.")]
    IncompleteAnalysis { name: String, cause: AnalysisError },
    #[error("Other crates that lack hints: {}.", .names.join(", "))]
    MoreIncompleteAnalyses { names: Vec<String> },
}

impl Cause for CargoError {
    fn kind(&self) -> ProblemKind {
        match self {
            Self::CacheNotWritable(_) | Self::CargoNotRunnable(_) => ProblemKind::Compiler,
            _ => ProblemKind::Unit,
        }
    }
}

/// Why the analysis of a crate is incomplete although rustc succeeded.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Error, Serialize, Deserialize)]
pub(crate) enum AnalysisError {
    #[error("cargo built it, but its analysis is missing. Delete {build_directory} to rebuild it")]
    Missing { build_directory: PathBuf },
    #[error("its analysis is unreadable ({cause}). Delete {build_directory} to rebuild it")]
    Unreadable { cause: String, build_directory: PathBuf },
    #[error(
        "{file} has changed, but its modification time is too old for cargo to rebuild. Save it \
         again"
    )]
    UndetectedChange { file: String },
    #[error(
        "rustc printed no LLVM IR for it. A `rustc-wrapper` that caches, or a codegen backend \
         other than LLVM, causes that"
    )]
    MissingIr,
    #[error(
        "rustc reports source paths that match no file, such as {example}. If a `rustc-wrapper` \
         adds `--remap-path-prefix`, move that option to `rustflags`"
    )]
    UnresolvedPaths { example: String },
}
