//! The `hotlens` command. Results go to standard output, and everything else to standard error.

mod analysis;
mod arguments;
mod commands;
mod interrupts;
mod outcome;
mod problems;
mod workload;

use std::process::ExitCode;

use clap::Parser;
use hotlens_project::process::reaper;
use hotlens_project::toolchain::cargo::rustc_wrapper;
use tracing_subscriber::EnvFilter;

use crate::commands::{Command, CommandLine, run_command};
use crate::outcome::{print_message, report_outcome};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    if reaper::run_if_requested() {
        return ExitCode::SUCCESS;
    }
    match rustc_wrapper::run_if_requested() {
        Some(Ok(status)) => {
            let code = status.code().and_then(|code| u8::try_from(code).ok());
            code.map_or(ExitCode::FAILURE, ExitCode::from)
        }
        Some(Err(error)) => {
            print_message(&format!("error: {error}"));
            ExitCode::FAILURE
        }
        None => {
            let command = CommandLine::parse().command;
            initialize_logging(&command);
            report_outcome(run_command(command))
        }
    }
}

fn initialize_logging(command: &Command) {
    let level = if matches!(command, Command::Lsp { .. }) { "warn,hotlens=info" } else { "warn" };
    let filter = EnvFilter::try_from_env("HOTLENS_LOG").unwrap_or_else(|_| level.into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_writer(std::io::stderr)
        // Reporting a failed write would panic, since the report goes to the same closed stream.
        .log_internal_errors(false)
        .init();
}
