//! `hotlens top`.

use hotlens_analysis::Snapshot;
use hotlens_analysis::query::ranking::{iter_ranking_metrics, rank_hot_spots};
use hotlens_ide::format::status::format_status_summary;
use hotlens_report::json::print_json;
use hotlens_report::json::top::convert_rankings;
use hotlens_report::text::top::print_rankings;

use crate::analysis::analyze_files;
use crate::arguments::output::{ListOptions, OutputFormat};
use crate::arguments::project::ProjectArguments;
use crate::outcome::{Outcome, print_message};
use crate::problems::{report_problems, require_profile};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    project: ProjectArguments,
    #[command(flatten)]
    list_options: ListOptions,
}

pub fn run(arguments: Arguments) -> Outcome {
    let snapshot = analyze_files(arguments.project, &[])?;
    report_problems(&snapshot)?;
    print_hot_spots(&snapshot, arguments.list_options)
}

/// Prints the ranked lists of each active profile. Fails if there is none.
pub fn print_hot_spots(snapshot: &Snapshot, list_options: ListOptions) -> Outcome {
    require_profile(snapshot)?;
    let limit = list_options.limit.get();
    let rankings: Vec<_> = iter_ranking_metrics(snapshot)
        .map(|metric| (metric, rank_hot_spots(snapshot, metric, limit)))
        .collect();
    match list_options.format {
        OutputFormat::Json => print_json(&convert_rankings(snapshot, &rankings, limit))?,
        OutputFormat::Text => {
            print_message(&format_status_summary(&snapshot.status));
            print_rankings(snapshot, &rankings, limit)?;
        }
    }
    Ok(())
}
