//! `hotlens overlap`: compares two profiles, or a profile with the static estimate.

use hotlens_analysis::query::file::OverlapReference;
use hotlens_analysis::query::overlap::compute_project_overlap;
use hotlens_ide::format::status::format_status_summary;
use hotlens_project::config::settings::NamedProfile;
use hotlens_report::json::overlap::convert_overlap;
use hotlens_report::json::print_json;
use hotlens_report::text::overlap::print_overlap;

use crate::analysis::analyze_files;
use crate::arguments::output::{ListOptions, OutputFormat};
use crate::arguments::profile::NamedProfileParser;
use crate::arguments::project::ProjectArguments;
use crate::outcome::{Outcome, print_message};
use crate::problems::{report_problems, require_baseline, require_profile};

#[derive(clap::Args)]
pub struct Arguments {
    /// Two profiles to compare [default: the static estimate and the active profile]
    #[arg(num_args = 2, value_names = ["A", "B"], value_parser = NamedProfileParser)]
    #[arg(conflicts_with_all = ["profiles", "baseline"])]
    pair: Vec<NamedProfile>,
    #[command(flatten)]
    project: ProjectArguments,
    #[command(flatten)]
    list_options: ListOptions,
}

pub fn run(Arguments { pair, mut project, list_options }: Arguments) -> Outcome {
    if let [before, after] = &pair[..] {
        project.baseline = vec![before.clone()];
        project.profiles = vec![after.clone()];
    }
    let reference = if project.baseline.is_empty() {
        OverlapReference::Estimate
    } else {
        OverlapReference::Baseline
    };
    let snapshot = analyze_files(project, &[])?;
    report_problems(&snapshot)?;
    let metric = require_profile(&snapshot)?;
    if reference == OverlapReference::Baseline {
        require_baseline(&snapshot)?;
    }
    let report = compute_project_overlap(&snapshot, reference);
    let limit = list_options.limit.get();
    match list_options.format {
        OutputFormat::Json => print_json(&convert_overlap(&snapshot.root, &report, limit))?,
        OutputFormat::Text => {
            print_message(&format_status_summary(&snapshot.status));
            print_overlap(&snapshot, &report, reference, metric, limit)?;
        }
    }
    Ok(())
}
