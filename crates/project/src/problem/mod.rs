//! Problems that the user must fix, and the wording of this crate's errors.
//!
//! Each error is an enum variant that carries its values. A variant of a `Cause` has a code, which
//! is its name in kebab case, so renaming it changes the code.

pub(crate) mod build;
pub(crate) mod cargo;
pub(crate) mod compile;
pub(crate) mod environment;
pub(crate) mod profile;

use std::fmt;
use std::path::PathBuf;

use strum::IntoStaticStr;

/// An error that the user can fix. `text` names the file, the cause and the remedy.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    pub kind: ProblemKind,
    /// The file or program at fault. At most one message is shown for each subject.
    pub subject: PathBuf,
    pub text: String,
    /// A stable identifier of the cause, in kebab case.
    pub code: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum ProblemKind {
    Settings,
    Build,
    /// A build system was detected, but provides no compile commands.
    MissingCommands,
    Compiler,
    Unit,
    /// The profile is empty. A program truncates it at startup and writes it at exit.
    EmptyProfile,
    UnreadableProfile,
    BuildMismatch,
    PartialMerge,
    InsufficientSamples,
    /// A mismatch in one `.gcda` file of a GCC profile, or in a file that a sample profile refers
    /// to.
    MismatchedFile,
    FileWatcher,
}

/// An error that is reported as a `Problem`. It converts into its code.
pub trait Cause: fmt::Display + Into<&'static str> {
    fn kind(&self) -> ProblemKind;

    /// Creates the problem for an error whose message is a whole sentence.
    fn into_problem(self, subject: impl Into<PathBuf>) -> Problem {
        let problem = Problem::new(self.kind(), subject, self.to_string());
        Problem { code: self.into(), ..problem }
    }

    /// Creates the problem for an error whose message continues a sentence that starts with `name`.
    fn into_named_problem(self, subject: impl Into<PathBuf>, name: &str) -> Problem {
        let problem = Problem::new(self.kind(), subject, format!("{name} {self}."));
        Problem { code: self.into(), ..problem }
    }
}

impl Problem {
    /// Creates a problem whose code is that of `kind`.
    pub fn new(kind: ProblemKind, subject: impl Into<PathBuf>, text: impl Into<String>) -> Problem {
        Problem { kind, subject: subject.into(), text: text.into(), code: kind.into() }
    }

    /// Appends the text of `other`, which has the same subject.
    pub(crate) fn append(self, other: Problem) -> Problem {
        Problem { text: format!("{self} {other}"), ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Problem {}

#[cfg(test)]
mod tests {
    use super::compile::UnitError;
    use super::*;

    #[test]
    fn takes_the_kind_code_and_text_from_the_cause() {
        let problem = UnitError::CompileTimeout { seconds: 5 }.into_named_problem("/p/a.c", "a.c");
        assert_eq!((problem.kind, problem.code), (ProblemKind::Unit, "compile-timeout"));
        assert!(problem.text.starts_with("a.c was still compiling after 5 seconds."), "{problem}");
    }

    #[test]
    fn takes_the_code_from_the_kind_without_a_cause() {
        assert_eq!(Problem::new(ProblemKind::BuildMismatch, "a", "text").code, "build-mismatch");
    }
}
