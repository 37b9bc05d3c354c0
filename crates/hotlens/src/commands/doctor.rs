//! `hotlens doctor`.

use std::io::Write;

use hotlens_ide::doctor::format_doctor_report;
use hotlens_project::config::trust::load_decision;

use crate::analysis::analyze_files;
use crate::arguments::project::ProjectArguments;
use crate::outcome::{Failure, Outcome};

/// Prints the report. Fails if there is a problem, or neither a unit nor a sample profile.
pub fn run(project: ProjectArguments) -> Outcome {
    let snapshot = analyze_files(project, &[])?;
    let trust = match load_decision(&snapshot.root) {
        Some(true) => "The server may compile it.",
        Some(false) => "The server may not compile it. `hotlens trust` changes that.",
        None => "The server will ask before it compiles it, unless the editor trusts it.",
    };
    std::io::stdout().write_all(format_doctor_report(&snapshot, trust).as_bytes())?;
    let status = &snapshot.status;
    let has_data = status.units > 0 || status.sample_profile.is_some();
    if status.problems.is_empty() && has_data { Ok(()) } else { Err(Failure::Reported) }
}
