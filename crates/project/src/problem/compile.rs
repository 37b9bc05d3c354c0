//! Errors in compiling a C or C++ unit, in reading a build artifact, and in what-if builds.

use std::io;
use std::path::PathBuf;

use strum::IntoStaticStr;
use thiserror::Error;

use super::environment::ReadError;
use super::{Cause, ProblemKind};

#[derive(Debug, Error)]
pub(crate) enum CompileError {
    #[error("was cancelled")]
    Cancelled,
    #[error(transparent)]
    Compiler(#[from] CompilerError),
    #[error(transparent)]
    Unit(#[from] UnitError),
}

impl From<io::Error> for CompileError {
    fn from(error: io::Error) -> CompileError {
        CompilerError::CompilerNotRunnable(error).into()
    }
}

impl From<hotlens_formats::Error> for CompileError {
    fn from(error: hotlens_formats::Error) -> CompileError {
        UnitError::UnreadableCompilerOutput(error).into()
    }
}

/// The compiler is unusable for all units. The message follows its name.
#[derive(Debug, Error, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum CompilerError {
    #[error("was not found. Install it, or name another as `compiler` in hotlens.toml")]
    CompilerNotFound,
    #[error("cannot be run: {0}")]
    CompilerNotRunnable(io::Error),
    #[error(
        "{cause}. Build with clang {min_clang} or GCC {min_gcc} or later, or name one as \
         `compiler` in hotlens.toml"
    )]
    UnsupportedCompiler { cause: UnsupportedCompiler, min_clang: u32, min_gcc: u32 },
    #[error("has no disk space for its output in {directory}. Free some, or set TMPDIR")]
    LowDiskSpace { directory: PathBuf },
}

#[derive(Debug, Error)]
pub(crate) enum UnsupportedCompiler {
    #[error("does not work as a C compiler")]
    ProbeFailed,
    #[error("is clang {major}")]
    OldClang { major: u32 },
    #[error("is GCC {major}")]
    OldGcc { major: u32 },
    #[error("is neither clang nor GCC")]
    Unknown,
}

impl Cause for CompilerError {
    fn kind(&self) -> ProblemKind {
        ProblemKind::Compiler
    }
}

/// One input failed. The message follows the name of its source file or artifact.
#[derive(Debug, Error, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum UnitError {
    #[error(
        "is compiled in {directory}, which does not exist. Generate the compile commands again"
    )]
    MissingWorkingDirectory { directory: PathBuf },
    #[error(
        "is built with {profile}, which does not exist. Its inline decisions return once it does"
    )]
    MissingPgoProfile { profile: PathBuf },
    #[error("does not compile: {diagnostic}. Its hints return once it does")]
    CompileFailed { diagnostic: String },
    #[error(
        "cannot be replayed: {diagnostic}. Hotlens does not let the compiler write in the \
         project, so remove the flag that names this file"
    )]
    WriteDenied { diagnostic: String },
    #[error("was still compiling after {seconds} seconds. Raise `timeout_seconds` in hotlens.toml")]
    CompileTimeout { seconds: u64 },
    #[error("cannot be analyzed: the compiler's output {0}")]
    UnreadableCompilerOutput(hotlens_formats::Error),
    #[error(
        "cannot be analyzed: the compiler printed no instrumented code. Is the legacy pass \
         manager on?"
    )]
    MissingInstrumentedIr,
    #[error("cannot be analyzed, because of a bug in Hotlens. The log has the details")]
    InternalError,
    #[error("uses C++20 modules, which Hotlens replays only with clang")]
    UnsupportedModules,
    #[error("imports module `{module}`, which {cause}")]
    ImportFailed { module: String, cause: Box<UnitError> },
    #[error(transparent)]
    UnreadableArtifact(#[from] ReadError),
    #[error(transparent)]
    MalformedArtifact(#[from] hotlens_formats::Error),
    #[error("is older than {source_file}, and is not used for it. Build again")]
    StaleArtifact { source_file: String },
    #[error(
        "names {reported}, which is ambiguous: it matches {}. Set `path_map` in hotlens.toml",
        .matches.join(" and ")
    )]
    AmbiguousSourcePath { reported: String, matches: Vec<String> },
    #[error(
        "has {count} malformed {} skipped, so inline decisions can be missing. Check that no two \
         compiles write this file, and build again",
        if *.count == 1 { "remark, which is" } else { "remarks, which are" }
    )]
    MalformedRemarks { count: usize },
}

impl Cause for UnitError {
    fn kind(&self) -> ProblemKind {
        ProblemKind::Unit
    }
}

#[derive(Debug, Error, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum WhatIfError {
    #[error("The what-if build cannot be set up: {0}.")]
    WhatIfSetupFailed(io::Error),
    #[error("The what-if build was cancelled.")]
    WhatIfCancelled,
    #[error("rustc cannot optimize with this kind of profile. Make one with `hotlens record`.")]
    UnsupportedRustcProfile,
    #[error("rustc cannot force a single call inline.")]
    UnsupportedRustcCallSite,
}

impl Cause for WhatIfError {
    fn kind(&self) -> ProblemKind {
        ProblemKind::Unit
    }
}
