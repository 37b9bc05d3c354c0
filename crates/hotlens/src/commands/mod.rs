//! Defines the subcommands, and dispatches to their modules.

mod annotate;
mod blocks;
mod diagnostics;
mod diff;
mod doctor;
mod explain;
mod graph;
mod merge;
mod overlap;
mod record;
mod top;
mod trust;
mod what_if;

use std::io::Write;

use clap::{CommandFactory, Parser, Subcommand};

use crate::arguments::project::ProjectArguments;
use crate::interrupts::get_interrupt_receiver;
use crate::outcome::{Failure, Outcome};

/// Block frequencies, hot calls and inline decisions, from your own compiler and its PGO, gcov or
/// perf profiles
#[derive(Parser)]
#[command(version)]
pub struct CommandLine {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the language server on standard input and output
    Lsp {
        /// Accepted because some clients always pass it
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Print source files with execution counts, hot calls and inline decisions
    Annotate(annotate::Arguments),
    /// Run a workload, store its profile and print the hottest code
    Record(record::Arguments),
    /// Print the hottest functions, lines and calls, and the hot calls that were not inlined
    Top(top::Arguments),
    /// Explain the counts and inline decisions of a line or a call, as the editor's hover does
    Explain(explain::Arguments),
    /// Print a function's CFG, inline tree or call graph in Graphviz DOT format
    Graph(graph::Arguments),
    /// Print the most significant missed inlines, dominant indirect call targets and annotations
    /// that the profile contradicts
    Diagnostics(diagnostics::Arguments),
    /// Compile a temporary copy with a forced inline or with PGO, and print the changed decisions
    #[command(subcommand)]
    WhatIf(what_if::Arguments),
    /// Print the block count overlap of a profile with the static estimate or with another profile
    Overlap(overlap::Arguments),
    /// Compare two profiles: code that became hotter or colder, and changes in the inline plan
    Diff(diff::Arguments),
    /// Merge LLVM instrumentation profiles into one .profdata file for -fprofile-use
    Merge(merge::Arguments),
    /// Report the detected build and profiles, their match rate, and how to fix problems
    Doctor(ProjectArguments),
    /// Print the block frequencies of textual LLVM IR
    Blocks(blocks::Arguments),
    /// Print a shell completion script
    Completions { shell: clap_complete::Shell },
    /// Allow the language server to run a project's compile commands
    Trust(trust::Arguments),
}

pub fn run_command(command: Command) -> Outcome {
    match command {
        Command::Lsp { .. } => run_server(),
        Command::Annotate(arguments) => annotate::run(arguments),
        Command::Record(arguments) => record::run(arguments),
        Command::Top(arguments) => top::run(arguments),
        Command::Explain(arguments) => explain::run(arguments),
        Command::Graph(arguments) => graph::run(arguments),
        Command::Diagnostics(arguments) => diagnostics::run(arguments),
        Command::WhatIf(arguments) => what_if::run(arguments),
        Command::Overlap(arguments) => overlap::run(arguments),
        Command::Diff(arguments) => diff::run(arguments),
        Command::Merge(arguments) => merge::run(arguments),
        Command::Doctor(project) => doctor::run(project),
        Command::Blocks(arguments) => blocks::run(arguments),
        Command::Completions { shell } => print_completions(shell),
        Command::Trust(arguments) => trust::run(arguments),
    }
}

/// As LSP specifies, an exit without a `shutdown` request is a failure.
fn run_server() -> Outcome {
    let interrupts = get_interrupt_receiver()?;
    let was_shut_down = hotlens_lsp::serve(move || _ = interrupts.recv())?;
    if was_shut_down { Ok(()) } else { Err(Failure::Reported) }
}

fn print_completions(shell: clap_complete::Shell) -> Outcome {
    // `clap_complete` panics on a write error, so generate into a buffer.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut CommandLine::command(), "hotlens", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
