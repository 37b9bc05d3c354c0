//! Errors in reading or deriving the compile commands.

use std::io;

use strum::IntoStaticStr;
use thiserror::Error;

use super::{Cause, ProblemKind};

#[derive(Debug, Error, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum BuildError {
    #[error("{name} {cause}.")]
    UnusableBuildFile { name: String, cause: BuildFileError },
    #[error(
        "{database}: entry {number}{} is skipped: {cause}.",
        .file.as_ref().map(|file| format!(", for {file},")).unwrap_or_default()
    )]
    MalformedEntry { database: String, number: usize, file: Option<String>, cause: EntryError },
    #[error("compile_flags.txt: {0}.")]
    InvalidFlags(EntryError),
    #[error(
        "{name} has its own {script}, so its sources get no default flags. Open it as the \
         project, or set `compile_commands = \"{name}\"` in hotlens.toml."
    )]
    Subproject { name: String, script: &'static str },
    #[error(
        "There is no compile_commands.json, and the commands cannot be derived from {script}: \
         {}. Run `{export_command}`.",
        .cause.to_string().trim_end_matches('.')
    )]
    DerivationFailed { script: String, cause: DerivationError, export_command: String },
}

impl Cause for BuildError {
    fn kind(&self) -> ProblemKind {
        match self {
            Self::UnusableBuildFile { .. } | Self::InvalidFlags(_) => ProblemKind::Build,
            Self::MalformedEntry { .. } => ProblemKind::Unit,
            Self::Subproject { .. } | Self::DerivationFailed { .. } => ProblemKind::MissingCommands,
        }
    }
}

/// The message follows the name of a compilation database or a flags file.
#[derive(Debug, Error)]
pub(crate) enum BuildFileError {
    #[error("cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    #[error("is not a compilation database: {0}. Generate it again")]
    Malformed(#[from] serde_json::Error),
}

/// Why one compile command cannot be parsed.
#[derive(Debug, Error)]
pub(crate) enum EntryError {
    #[error(transparent)]
    InvalidFields(#[from] serde_json::Error),
    #[error("it has neither `command` nor `arguments`")]
    MissingCommand,
    #[error("its command is empty")]
    EmptyCommand,
    /// `name` is that of a field or a file.
    #[error("{name} has an unterminated quote")]
    UnterminatedQuote { name: String },
    #[error("{name} cannot be read: {error}")]
    UnreadableConfigurationFile { name: String, error: io::Error },
    #[error("{argument} exceeds the limit of {limit} response files; does it include itself?")]
    TooManyResponseFiles { argument: String, limit: usize },
}

/// Why a build system gives no compile commands.
#[derive(Debug, Error)]
pub(crate) enum DerivationError {
    #[error("Hotlens does not run it")]
    UnsupportedSystem,
    #[error("it was cancelled")]
    Cancelled,
    #[error("a temporary directory cannot be created: {0}")]
    TempDirectory(io::Error),
    #[error("a private copy cannot be created: {0}")]
    PrivateCopy(io::Error),
    #[error("a private build directory cannot be created: {0}")]
    PrivateBuildDirectory(io::Error),
    #[error("`{tool}` cannot be run: {error}")]
    Spawn { tool: String, error: io::Error },
    #[error("`{tool}` fails: {message}")]
    ToolFailed { tool: String, message: String },
    #[error("`{tool}` printed more than {} GiB", .max_bytes >> 30)]
    OutputTooLarge { tool: String, max_bytes: u64 },
    #[error("`{tool}` was still running after {seconds} seconds (`timeout_seconds`)")]
    Timeout { tool: String, seconds: u64 },
    #[error("the output of `ninja -t compdb` is malformed: {0}")]
    MalformedNinjaOutput(serde_json::Error),
    #[error("the generated compilation database {0}")]
    UnusableDatabase(#[from] BuildFileError),
    #[error(transparent)]
    MalformedEntry(#[from] EntryError),
    #[error("it has no command that compiles C or C++")]
    NoCommands,
    #[error("it has no target that compiles C or C++")]
    NoTargets,
    #[error("`make --dry-run` prints no command that compiles C or C++")]
    EmptyDryRun,
    #[error("the build's outputs are from `{}`, which it does not use", .overrides.join(" "))]
    IgnoredOverrides { overrides: Vec<String> },
    #[error(
        "{output} was built by {producer}, which is neither `{compiler}` nor on the PATH. Name \
         it with `make_arguments = [\"{variable}=…\"]` in hotlens.toml"
    )]
    UnknownProducer { output: String, producer: String, compiler: String, variable: &'static str },
}
