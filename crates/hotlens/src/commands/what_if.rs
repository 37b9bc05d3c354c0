//! `hotlens what-if`.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hotlens_ide::what_if::{WhatIfRequest, run_what_if};
use hotlens_report::json::print_json;
use hotlens_report::json::what_if::convert_what_if;
use hotlens_report::text::print_rich_text;
use indicatif::ProgressBar;

use crate::analysis::analyze_whole_project;
use crate::arguments::location::LocationArgument;
use crate::arguments::output::{ListOptions, OutputFormat};
use crate::arguments::project::ProjectArguments;
use crate::arguments::{resolve_existing_file, resolve_existing_files};
use crate::interrupts::get_interrupt_receiver;
use crate::outcome::Outcome;
use crate::problems::report_problems;

#[derive(clap::Subcommand)]
pub enum Arguments {
    /// Force a call to be inlined or, given the first line of a function, every call to it
    Inline {
        /// The source location of the call or the function
        #[arg(value_name = "FILE:LINE[:COLUMN]")]
        location: LocationArgument,
        #[command(flatten)]
        common: CommonArguments,
    },
    /// Build with PGO, using the active profile
    Profile {
        /// Build only the units that contain these files [default: all]
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        common: CommonArguments,
    },
}

#[derive(clap::Args)]
pub struct CommonArguments {
    #[command(flatten)]
    project: ProjectArguments,
    #[command(flatten)]
    list_options: ListOptions,
}

pub fn run(arguments: Arguments) -> Outcome {
    let (files, request, CommonArguments { project, list_options }) = match arguments {
        Arguments::Inline { location: LocationArgument { file, line, column }, common } => {
            let path = resolve_existing_file(&file)?;
            (vec![path.clone()], WhatIfRequest::ForceInline { path, line, column }, common)
        }
        Arguments::Profile { files, common } => {
            let files = resolve_existing_files(&files)?;
            (files.clone(), WhatIfRequest::ProfileUse { files }, common)
        }
    };
    let snapshot = analyze_whole_project(project, &files)?;
    report_problems(&snapshot)?;
    let interrupts = get_interrupt_receiver()?;
    let canceled = Arc::<AtomicBool>::default();
    let flag = canceled.clone();
    std::thread::spawn(move || flag.store(interrupts.recv().is_ok(), Ordering::Relaxed));
    let spinner = ProgressBar::new_spinner()
        .with_message("Compiling a temporary copy, with and without the change");
    spinner.enable_steady_tick(Duration::from_millis(100));
    let result = run_what_if(&snapshot, &request, canceled);
    spinner.finish_and_clear();
    let result = result.map_err(anyhow::Error::from)?;
    match list_options.format {
        OutputFormat::Json => print_json(&convert_what_if(&snapshot.root, &result))?,
        OutputFormat::Text => {
            print_rich_text(&result.to_rich_text(&snapshot.root, list_options.limit.get()))?
        }
    }
    Ok(())
}
