//! `hotlens annotate`.

use std::path::{Path, PathBuf};

use hotlens_ide::format::status::format_status_summary;
use hotlens_project::ProblemKind;
use hotlens_project::fs::display_path;
use hotlens_project::fs::file_kind::is_source;
use hotlens_report::json::annotate::convert_annotations;
use hotlens_report::json::print_json;
use hotlens_report::text::annotate::print_annotated_sources;

use crate::analysis::analyze_files;
use crate::arguments::output::OutputFormat;
use crate::arguments::project::ProjectArguments;
use crate::arguments::resolve_existing_files;
use crate::outcome::{Failure, Outcome, print_message};
use crate::problems::{has_problem, report_problems};

#[derive(clap::Args)]
pub struct Arguments {
    /// Source or header files [default: all files of the project]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    project: ProjectArguments,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: OutputFormat,
    /// With --format json, also list the basic blocks of each function
    #[arg(long)]
    blocks: bool,
}

pub fn run(arguments: Arguments) -> Outcome {
    let files = resolve_existing_files(&arguments.files)?;
    let snapshot = analyze_files(arguments.project, &files)?;
    report_problems(&snapshot)?;

    let has_compile_errors = has_problem(&snapshot, &[ProblemKind::Compiler, ProblemKind::Unit]);
    let (covered, missing): (Vec<&Path>, Vec<&Path>) =
        files.iter().map(PathBuf::as_path).partition(|file| snapshot.covers_file(file));
    if !has_compile_errors {
        for file in &missing {
            let path = display_path(&snapshot.root, file);
            print_message(&format!("{path} has no code in any unit of the build."));
        }
    }
    let paths = if files.is_empty() { snapshot.iter_source_paths().collect() } else { covered };
    if paths.is_empty() && has_compile_errors {
        return Err(Failure::Reported);
    }
    match arguments.format {
        OutputFormat::Json => {
            print_json(&convert_annotations(&snapshot, &paths, arguments.blocks))?
        }
        OutputFormat::Text => {
            print_message(&format_status_summary(&snapshot.status));
            print_annotated_sources(&snapshot, &paths)?;
        }
    }
    // A header without code is not an error.
    if missing.iter().any(|file| has_compile_errors || is_source(file)) {
        return Err(Failure::Reported);
    }
    Ok(())
}
