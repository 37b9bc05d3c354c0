//! The problems that a session detects, and their wording.

use std::fmt;
use std::path::PathBuf;

use hotlens_analysis::matching::MatchStatistics;
use hotlens_project::plural::{format_and_more, format_count_with_noun};
use hotlens_project::{Cause, ProblemKind};
use strum::IntoStaticStr;

/// `profile` and `baseline` are display names.
#[derive(IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum SessionProblem {
    TooManySources {
        root: PathBuf,
    },
    CargoBuildMismatch {
        profile: String,
    },
    CompilerMismatch {
        profile: String,
    },
    ProgramMismatch {
        profile: String,
    },
    FunctionHashMismatch {
        profile: String,
        matched_count: usize,
        function_count: usize,
    },
    BaselineMismatch {
        baseline: String,
    },
    StaleProfile {
        profile: String,
        example_function: String,
        function_count: usize,
        has_transferred_counts: bool,
        is_rust: bool,
    },
    PartialMerge {
        profile: String,
        example_function: String,
        function_count: usize,
    },
    InsufficientSamples {
        profile: String,
        sample_count: u64,
    },
    ProfileLoadPanic {
        profile: String,
        message: String,
    },
    DerivationPanic,
    SessionPanic {
        message: String,
    },
}

impl SessionProblem {
    /// Returns the most likely reason why `profile` does not match the build.
    pub fn from_match_statistics(profile: String, statistics: &MatchStatistics) -> SessionProblem {
        if statistics.is_rust {
            Self::CargoBuildMismatch { profile }
        } else if statistics.has_compiler_mismatch {
            Self::CompilerMismatch { profile }
        } else if statistics.mismatched.is_empty() {
            Self::ProgramMismatch { profile }
        } else {
            let matched_count = statistics.matched;
            let function_count = matched_count + statistics.mismatched.len();
            Self::FunctionHashMismatch { profile, matched_count, function_count }
        }
    }
}

impl Cause for SessionProblem {
    fn kind(&self) -> ProblemKind {
        match self {
            Self::TooManySources { .. } | Self::SessionPanic { .. } => ProblemKind::Build,
            Self::CargoBuildMismatch { .. }
            | Self::CompilerMismatch { .. }
            | Self::ProgramMismatch { .. }
            | Self::FunctionHashMismatch { .. }
            | Self::BaselineMismatch { .. }
            | Self::StaleProfile { .. } => ProblemKind::BuildMismatch,
            Self::PartialMerge { .. } => ProblemKind::PartialMerge,
            Self::InsufficientSamples { .. } => ProblemKind::InsufficientSamples,
            Self::ProfileLoadPanic { .. } => ProblemKind::UnreadableProfile,
            Self::DerivationPanic => ProblemKind::MissingCommands,
        }
    }
}

impl fmt::Display for SessionProblem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::TooManySources { root } => write!(
                f,
                "{} has no compile_commands.json. Generate one, or name the files to analyze.",
                root.display()
            ),
            Self::CargoBuildMismatch { profile } => write!(
                f,
                "{profile} is from another build: its profile, features, target or rustc differ \
                 from all that were tried. Make one with `hotlens record`."
            ),
            Self::CompilerMismatch { profile } => write!(
                f,
                "{profile} comes from another version of clang, which places counters \
                 differently. Record it again with this build's compiler, or name that clang as \
                 `compiler` in hotlens.toml."
            ),
            Self::ProgramMismatch { profile } => write!(
                f,
                "{profile} is from another program: none of the analyzed functions ran in it. \
                 Run an instrumented build of this code."
            ),
            Self::FunctionHashMismatch { profile, matched_count, function_count } => write!(
                f,
                "{profile} is from another build: only {matched_count} of {function_count} \
                 functions match. Rebuild with the same sources, -O level and -D flags as the \
                 compile commands, and run it again."
            ),
            Self::BaselineMismatch { baseline } => write!(
                f,
                "The baseline {baseline} is not from the build of the active profile. Record both \
                 with the same compiler and flags."
            ),
            Self::StaleProfile {
                profile,
                example_function,
                function_count,
                has_transferred_counts,
                is_rust,
            } => {
                write!(
                    f,
                    "{profile} does not match `{example_function}`{}: the code or its flags have \
                     changed since. ",
                    format_and_more(*function_count)
                )?;
                if *has_transferred_counts {
                    f.write_str("The old counts are carried over, and marked ≈. ")?;
                }
                f.write_str(if *is_rust {
                    "Record it again."
                } else {
                    "Rebuild the instrumented program and run it again."
                })
            }
            Self::PartialMerge { profile, example_function, function_count } => write!(
                f,
                "{profile}: function hash mismatch for `{example_function}`{}. The mismatched \
                 counters were not merged.",
                format_and_more(*function_count)
            ),
            Self::InsufficientSamples { profile, sample_count } => write!(
                f,
                "{profile} has {} in the project's code, too few for significant results. Record \
                 a longer run, or raise the sampling frequency (perf's -F).",
                format_count_with_noun(*sample_count as usize, "sample")
            ),
            Self::ProfileLoadPanic { profile, message } => {
                write!(f, "{profile} cannot be read because of a bug in Hotlens ({message}).")
            }
            Self::DerivationPanic => f.write_str(
                "The compile commands cannot be derived, because of a bug in Hotlens. The log has \
                 the details.",
            ),
            Self::SessionPanic { message } => write!(
                f,
                "The analysis stopped because of a bug in Hotlens ({message}). The log has the \
                 details. Restart Hotlens to try again."
            ),
        }
    }
}
