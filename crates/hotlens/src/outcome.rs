//! The outcome of a command, and its messages and exit code.

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use hotlens_ide::format::text::sanitize_control_characters;

pub type Outcome<T = ()> = Result<T, Failure>;

pub enum Failure {
    /// The cause has already been printed, or needs no message.
    Reported,
    Error(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Failure {
        Failure::Error(error.into())
    }
}

/// Prints the error of `outcome`, if it has one, and returns the exit code.
pub fn report_outcome(outcome: Outcome) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure::Reported) => ExitCode::FAILURE,
        // The reader of the output, such as `head`, closed the pipe.
        Err(Failure::Error(error)) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(Failure::Error(error)) => {
            print_message(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}

pub fn print_message(message: &str) {
    // A write error on standard error cannot be reported.
    _ = writeln!(std::io::stderr(), "hotlens: {}", sanitize_control_characters(message));
}
