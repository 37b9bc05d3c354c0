//! `hotlens explain`.

use anyhow::Context;
use hotlens_ide::hover::explain_location;
use hotlens_project::fs::display_path;
use hotlens_report::text::{print_rich_text, read_source};

use crate::analysis::analyze_whole_project;
use crate::arguments::location::LocationArgument;
use crate::arguments::project::ProjectArguments;
use crate::arguments::resolve_existing_file;
use crate::outcome::Outcome;
use crate::problems::report_problems;

#[derive(clap::Args)]
pub struct Arguments {
    /// The source location. Without a column, the line and each call on it are explained
    #[arg(value_name = "FILE:LINE[:COLUMN]")]
    location: LocationArgument,
    #[command(flatten)]
    project: ProjectArguments,
}

pub fn run(Arguments { location, project }: Arguments) -> Outcome {
    let path = resolve_existing_file(&location.file)?;
    let snapshot = analyze_whole_project(project, std::slice::from_ref(&path))?;
    report_problems(&snapshot)?;
    let displayed_path = display_path(&snapshot.root, &path);
    let text = read_source(&snapshot, &path)?;
    let LocationArgument { line, column, .. } = location;
    let explanation =
        explain_location(&snapshot, &path, &text, line, column).with_context(|| {
            format!("{displayed_path}:{line} has no code in any unit of the build.")
        })?;
    Ok(print_rich_text(&explanation)?)
}
