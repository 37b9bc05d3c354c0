//! The reasons why a what-if build cannot run.

use hotlens_project::Problem;

#[derive(Debug, thiserror::Error)]
pub enum WhatIfError {
    #[error("The project directory is not trusted, so no compiler may run.")]
    Untrusted,
    #[error("{location} has no direct call to a function of the build, and none starts there.")]
    NoInlineTarget { location: String },
    #[error(
        "Cannot add an attribute to `{function}`: the project's sources have no declaration with \
         that name."
    )]
    NoDeclaration { function: String },
    #[error("No unit with a compile command has such a direct call to force inline.")]
    NoCompiledCall,
    #[error("No profile matches the build. Make one with `hotlens record`.")]
    NoProfile,
    #[error("No unit of the build has code from those files.")]
    NoUnits,
    #[error("The profile has no counters for any unit that has a compile command.")]
    NoCounters,
    #[error(transparent)]
    Build(#[from] Problem),
}
