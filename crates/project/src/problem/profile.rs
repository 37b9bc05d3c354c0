//! Errors in reading and merging profiles.

use strum::IntoStaticStr;
use thiserror::Error;

use super::environment::ReadError;
use super::{Cause, ProblemKind};

pub const NOT_LLVM_PROFILE_MESSAGE: &str =
    "Only LLVM's profiles of counts can be merged into a file. For GCC's, use `gcov-tool merge`.";

/// The message follows the name of the profile, except that of `NoLlvmProfile`.
#[derive(Debug, Error, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum ProfileError {
    #[error("does not exist. Run the instrumented program, or name another profile")]
    MissingProfile,
    #[error("holds no profile. Run the instrumented program, or name another profile")]
    EmptyProfileDirectory,
    #[error("is empty. A program writes its profile when it exits normally")]
    EmptyProfile,
    #[error(transparent)]
    UnreadableProfile(#[from] ReadError),
    #[error(transparent)]
    InvalidProfile(#[from] hotlens_formats::Error),
    #[error("{0}. Delete it and run the program again")]
    CorruptProfile(hotlens_formats::Error),
    #[error("{0}, nor a .gcda file, perf.data, or a pprof, callgrind or LLVM sample profile")]
    UnknownProfileFormat(hotlens_formats::Error),
    #[error("was not read: the load was cancelled")]
    LoadCancelled,
    #[error(
        "cannot be added to {first}: they come from differently instrumented builds. Name only \
         one"
    )]
    InstrumentationMismatch { first: String },
    #[error("cannot be added to {first}")]
    SampleFormatMismatch { first: String },
    #[error(
        "has no samples in this project's code. Record a program that is built from it with -g, \
         or set `path_map` in hotlens.toml"
    )]
    NoProjectSamples,
    #[error("{NOT_LLVM_PROFILE_MESSAGE}")]
    NoLlvmProfile,
}

impl Cause for ProfileError {
    fn kind(&self) -> ProblemKind {
        match self {
            Self::EmptyProfile | Self::InvalidProfile(hotlens_formats::Error::Unfinished) => {
                ProblemKind::EmptyProfile
            }
            Self::NoProjectSamples => ProblemKind::BuildMismatch,
            _ => ProblemKind::UnreadableProfile,
        }
    }
}

/// Why part of a sample profile is omitted. The message follows the name of the profile.
#[derive(Debug, Error, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum SampleError {
    #[error("{0}")]
    ReaderWarning(String),
    #[error(
        "has samples in {binary}, which no longer exists. Put it in the project, or record again"
    )]
    MissingBinary { binary: String },
    #[error("was recorded with another build of {binary}. Record it again")]
    RebuiltBinary { binary: String },
    #[error("needs {binary}, which {cause}")]
    UnreadableBinary { binary: String, cause: ReadError },
    #[error("needs {binary}, which {cause}")]
    MalformedBinary { binary: String, cause: hotlens_formats::Error },
    #[error(
        "has samples in {binary}, which has no debug information for this project's sources. \
         Build it with -g (for cargo, set `debug = true` in the profile), and record it again"
    )]
    MissingDebugInformation { binary: String },
    #[error(
        "lacks function names and calls, since {file}, the supplementary debug file of {binary}, \
         is missing or has another id. Put it in the project, or build without dwz and record \
         again"
    )]
    MissingSupplementaryFile { file: String, binary: String },
    #[error(
        "lacks inlined calls, since {file} is missing or is of another build than {binary}. \
         Build and record it again"
    )]
    MissingDwoFile { file: String, binary: String },
    #[error(
        "is not used for {file}, which has changed since the program was built. Build and record \
         it again"
    )]
    ChangedSource { file: String },
}

impl Cause for SampleError {
    fn kind(&self) -> ProblemKind {
        ProblemKind::MismatchedFile
    }
}
