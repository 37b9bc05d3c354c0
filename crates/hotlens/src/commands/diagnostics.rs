//! `hotlens diagnostics`.

use hotlens_analysis::findings::{FindingCache, compute_findings};
use hotlens_ide::format::status::{format_omissions, format_status_summary};
use hotlens_report::json::diagnostics::convert_diagnostics;
use hotlens_report::json::print_json;
use hotlens_report::text::diagnostics::print_diagnostics;

use crate::analysis::analyze_files;
use crate::arguments::output::OutputFormat;
use crate::arguments::project::ProjectArguments;
use crate::outcome::{Outcome, print_message};
use crate::problems::report_problems;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    project: ProjectArguments,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: OutputFormat,
}

pub fn run(Arguments { project, format }: Arguments) -> Outcome {
    let snapshot = analyze_files(project, &[])?;
    report_problems(&snapshot)?;
    let findings = compute_findings(&snapshot, &mut FindingCache::default());
    let report = convert_diagnostics(&snapshot, &findings);
    match format {
        OutputFormat::Json => print_json(&report)?,
        OutputFormat::Text => {
            print_message(&format_status_summary(&snapshot.status));
            for omission in format_omissions(&snapshot.status) {
                print_message(&omission);
            }
            print_diagnostics(&report)?;
        }
    }
    Ok(())
}
