//! Prints the problems of an analysis, and decides which of them fail a command.

use anyhow::anyhow;
use hotlens_analysis::Snapshot;
use hotlens_analysis::query::ranking::{RankingMetric, iter_ranking_metrics};
use hotlens_ide::doctor::format_profiling_advice;
use hotlens_ide::format::omissions::describe_omission;
use hotlens_project::ProblemKind;

use crate::outcome::{Failure, Outcome, print_message};

pub fn has_problem(snapshot: &Snapshot, kinds: &[ProblemKind]) -> bool {
    snapshot.status.problems.iter().any(|problem| kinds.contains(&problem.kind))
}

/// Prints every problem, and fails if there is nothing to report on.
pub fn report_problems(snapshot: &Snapshot) -> Outcome {
    use ProblemKind::*;
    let status = &snapshot.status;
    for problem in &status.problems {
        print_message(&problem.text);
    }
    for omission in status.omissions.iter().filter(|omission| omission.explains_mismatch()) {
        print_message(&describe_omission(omission));
    }
    let has_sources = snapshot.iter_source_paths().next().is_some();
    if has_problem(snapshot, &[Settings, Build])
        || status.has_named_profiles && has_problem(snapshot, &[UnreadableProfile, EmptyProfile])
        || !has_sources && has_problem(snapshot, &[MissingCommands, Compiler, Unit])
    {
        return Err(Failure::Reported);
    }
    if status.units == 0 && status.sample_profile.is_none() {
        let root = snapshot.root.display();
        return Err(anyhow!("{root} has no C, C++ or Rust sources to analyze.").into());
    }
    Ok(())
}

/// Fails unless a profile is active. Returns its metric, preferring counts to time.
pub fn require_profile(snapshot: &Snapshot) -> Outcome<RankingMetric> {
    if let Some(metric) = iter_ranking_metrics(snapshot).next() {
        return Ok(metric);
    }
    let mut message = String::from("No profile matches the build.");
    // A profile that was found but rejected has already been reported with its own advice.
    if !has_problem(snapshot, &[ProblemKind::BuildMismatch, ProblemKind::UnreadableProfile]) {
        message += &format!(" {}", format_profiling_advice(snapshot));
    }
    Err(anyhow!(message).into())
}

/// Fails unless a baseline is active. `report_problems` has already printed the cause.
pub fn require_baseline(snapshot: &Snapshot) -> Outcome {
    if snapshot.status.baseline.is_some() { Ok(()) } else { Err(Failure::Reported) }
}
