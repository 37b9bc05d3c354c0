//! The ways in which a `.gcda` file can disagree with its unit.

use hotlens_project::plural::format_and_more;
use hotlens_project::{Cause, ProblemKind};
use strum::IntoStaticStr;

/// Each message continues a sentence that starts with the name of the `.gcda` file.
#[derive(Debug, thiserror::Error, IntoStaticStr)]
#[strum(serialize_all = "kebab-case", prefix = "gcda-mismatched-")]
pub(super) enum GcdaMismatch {
    #[error(
        "has another version: it is from {written_by}, and {unit} from {compiled_by}. Record it \
         again with this build's compiler"
    )]
    Version { unit: String, written_by: String, compiled_by: String },
    #[error(
        "has another stamp than {unit}: they come from different compiles. Delete it and run the \
         program again"
    )]
    Stamp { unit: String },
    #[error(
        "has another checksum for `{function}`{}: {unit} or its flags have changed since. Rebuild \
         the instrumented program and run it again",
        format_and_more(*.function_count)
    )]
    Checksum { unit: String, function: String, function_count: usize },
}

impl Cause for GcdaMismatch {
    fn kind(&self) -> ProblemKind {
        ProblemKind::MismatchedFile
    }
}
