//! `hotlens diff`.

use std::path::PathBuf;

use anyhow::Context;
use hotlens_analysis::query::diff::diff_against_baseline;
use hotlens_ide::format::status::format_status_summary;
use hotlens_project::config::settings::NamedProfile;
use hotlens_report::json::diff::convert_diff;
use hotlens_report::json::print_json;
use hotlens_report::text::diff::print_diff;

use crate::analysis::analyze_files;
use crate::arguments::output::{ListOptions, OutputFormat};
use crate::arguments::profile::NamedProfileParser;
use crate::arguments::project::ProjectArguments;
use crate::outcome::{Outcome, print_message};
use crate::problems::{report_problems, require_baseline, require_profile};

#[derive(clap::Args)]
pub struct Arguments {
    /// The baseline profile, or a directory of profiles
    #[arg(value_name = "A", value_parser = NamedProfileParser)]
    before: NamedProfile,
    /// The profile to compare with A, or a directory of profiles
    #[arg(value_name = "B", value_parser = NamedProfileParser)]
    after: NamedProfile,
    /// The project root [default: found upward from the working directory]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    #[command(flatten)]
    list_options: ListOptions,
}

pub fn run(Arguments { before, after, root, list_options }: Arguments) -> Outcome {
    let project = ProjectArguments {
        root,
        profiles: vec![after],
        baseline: vec![before],
        ..ProjectArguments::default()
    };
    let snapshot = analyze_files(project, &[])?;
    report_problems(&snapshot)?;
    let metric = require_profile(&snapshot)?;
    require_baseline(&snapshot)?;
    let diff = diff_against_baseline(&snapshot, metric).context(
        "Counts cannot be compared with time. `hotlens overlap` compares their frequencies.",
    )?;
    let limit = list_options.limit.get();
    match list_options.format {
        OutputFormat::Json => print_json(&convert_diff(&snapshot.root, &diff, metric, limit))?,
        OutputFormat::Text => {
            print_message(&format_status_summary(&snapshot.status));
            print_diff(&snapshot, &diff, metric, limit)?;
        }
    }
    Ok(())
}
