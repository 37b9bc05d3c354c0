//! Runs a cargo build, and reads its messages.

use std::fs::File;
use std::io;
use std::time::{Duration, Instant};

use cargo_metadata::diagnostic::DiagnosticLevel;
use cargo_metadata::{Artifact, CompilerMessage, Message};

use super::command::create_cargo_command;
use super::mode::BuildMode;
use crate::build::cargo::{CargoOptions, Workspace};
use crate::fs::read_text;
use crate::problem::cargo::CargoError;
use crate::process::temp_directory::TempDirectory;
use crate::process::{ProcessLimits, Termination, run_process};

/// A whole workspace may take this many times as long as one compile.
const TIMEOUT_FACTOR: u32 = 8;
const ACTIVITY_INTERVAL: Duration = Duration::from_millis(200);

pub(super) struct BuildReport {
    /// The crates that cargo built or found fresh.
    pub artifacts: Vec<Artifact>,
    /// Why `artifacts` is incomplete.
    pub failure: Option<CargoError>,
}

/// Returns `None` if the build was cancelled.
pub(super) fn run_cargo(
    workspace: &Workspace,
    options: &CargoOptions,
    mode: &BuildMode,
    limits: &ProcessLimits,
) -> io::Result<Option<BuildReport>> {
    let temp_directory = TempDirectory::new()?;
    let output = temp_directory.path().join("output");
    let log = temp_directory.path().join("log");
    let (subcommand, no_run_flag) = options.action.get_build_subcommand();
    let mut command = create_cargo_command(workspace, subcommand, options, mode)?;
    command.arg(no_run_flag.unwrap_or("--keep-going"));
    command.args(["--message-format=json", "--color=never"]);
    command.stdout(File::create(&output)?).stderr(File::create(&log)?);

    let mut reported_package = String::new();
    let mut next_poll = Instant::now();
    let report_activity = || {
        if Instant::now() >= next_poll {
            next_poll = Instant::now() + ACTIVITY_INTERVAL;
            let log = read_text(&log).unwrap_or_default();
            let latest = log
                .lines()
                .rev()
                .find_map(|line| line.trim().strip_prefix("Compiling ")?.split(' ').next());
            if let Some(package) = latest.filter(|package| *package != reported_package) {
                reported_package = package.into();
                (limits.on_progress)(package);
            }
        }
        false
    };
    let limits = ProcessLimits { timeout: limits.timeout * TIMEOUT_FACTOR, ..limits.clone() };
    let termination = run_process(&mut command, &limits, report_activity)?;
    let mut report = read_messages(&read_text(&output)?)?;
    match termination {
        Termination::Cancelled | Termination::StoppedEarly => return Ok(None),
        Termination::TimedOut => {
            let seconds = limits.timeout.as_secs();
            report.failure =
                Some(CargoError::CargoTimeout { command: options.to_string(), seconds });
        }
        Termination::Exited(status) if !status.success() && report.failure.is_none() => {
            report.failure = Some(parse_cargo_error(options, &read_text(&log)?));
        }
        Termination::Exited(_) => {}
    }
    Ok(Some(report))
}

fn read_messages(output: &str) -> io::Result<BuildReport> {
    let mut report = BuildReport { artifacts: Vec::new(), failure: None };
    for message in Message::parse_stream(output.as_bytes()) {
        match message? {
            Message::CompilerArtifact(artifact) => report.artifacts.push(artifact),
            Message::CompilerMessage(message)
                if message.message.level == DiagnosticLevel::Error =>
            {
                report.failure.get_or_insert_with(|| convert_compile_error(&message));
            }
            // Procedural macros can print other text.
            Message::TextLine(line) if line.contains(r#""reason":"compiler-artifact""#) => {
                report.failure.get_or_insert(CargoError::MalformedCargoMessage { line });
            }
            _ => {}
        }
    }
    Ok(report)
}

fn convert_compile_error(error: &CompilerMessage) -> CargoError {
    let span = error.message.spans.iter().find(|span| span.is_primary);
    let location =
        span.map(|span| format!("{}:{}:{}: ", span.file_name, span.line_start, span.column_start));
    let diagnostic = format!("{}error: {}", location.unwrap_or_default(), error.message.message);
    CargoError::CrateCompileFailed { name: error.target.name.clone(), diagnostic }
}

fn parse_cargo_error(options: &CargoOptions, log: &str) -> CargoError {
    if log.contains("--locked was passed") {
        return CargoError::OutdatedLockFile;
    }
    let error = log
        .lines()
        .skip_while(|line| !line.starts_with("error"))
        .map(str::trim)
        .filter(|line| !line.is_empty());
    let message = error.take(4).collect::<Vec<_>>().join(" ");
    CargoError::CargoFailed { command: options.to_string(), message }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_a_malformed_artifact_message_and_ignores_other_text() {
        assert!(read_messages("printed by a macro\n").unwrap().failure.is_none());
        let malformed = r#"{"reason":"compiler-artifact","package_id":"app"}"#;
        let failure = read_messages(malformed).unwrap().failure.unwrap();
        assert!(failure.to_string().ends_with(malformed));
    }
}
