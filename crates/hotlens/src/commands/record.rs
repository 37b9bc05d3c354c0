//! `hotlens record`.

use std::path::PathBuf;

use hotlens_project::profiles::recordings::RecordingKind;
use hotlens_report::text::annotate::print_annotated_sources;

use super::top::print_hot_spots;
use crate::analysis::analyze_files;
use crate::arguments::output::ListOptions;
use crate::arguments::project::{ProjectArguments, find_root};
use crate::outcome::Outcome;
use crate::problems::report_problems;
use crate::workload::record_workload;

#[derive(clap::Args)]
pub struct Arguments {
    /// The project root [default: found upward from the working directory]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Print the annotated sources, instead of the hottest code
    #[arg(long)]
    annotate: bool,
    /// Sample an uninstrumented build with perf, instead of running an instrumented build
    #[arg(long)]
    perf: bool,
    /// The workload. In a cargo project: `run` (the default), `test` or `bench`, with cargo's
    /// arguments. Otherwise: a command that runs the program
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub fn run(arguments: Arguments) -> Outcome {
    let root = find_root(arguments.root, None)?;
    let kind = if arguments.perf { RecordingKind::Sampled } else { RecordingKind::Instrumentation };
    record_workload(&root, &arguments.command, kind)?;
    let project = ProjectArguments {
        root: Some(root),
        no_compile: arguments.perf,
        ..ProjectArguments::default()
    };
    let snapshot = analyze_files(project, &[])?;
    report_problems(&snapshot)?;
    if arguments.annotate {
        print_annotated_sources(&snapshot, &snapshot.iter_source_paths().collect::<Vec<_>>())?;
        return Ok(());
    }
    print_hot_spots(&snapshot, ListOptions::default())
}
