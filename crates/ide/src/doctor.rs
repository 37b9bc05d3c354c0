//! The `hotlens doctor` report: the detected build, compilers and profiles, match statistics and
//! advice.

use std::collections::BTreeSet;

use hotlens_analysis::Snapshot;
use hotlens_analysis::omissions::{count_remarks, format_export_command};
use hotlens_analysis::status::{ActiveProfile, ActiveSampleProfile, DiscoveredProfile, Status};
use hotlens_project::build::{BuildDescription, BuildSystem};
use hotlens_project::fs::display_path;
use hotlens_project::plural::{format_count_with_noun, format_thousands};

use crate::format::format_match_summary;
use crate::format::numbers::format_percent;
use crate::format::omissions::{describe_omission, list_dropped_remarks};
use crate::format::status::format_sample_count;
use crate::format::text::sanitize_control_characters;

const MAX_LIST_ITEMS: usize = 8;

/// Returns the report as plain text. `trust` is a sentence that states whether the server may
/// compile the project.
pub fn format_doctor_report(snapshot: &Snapshot, trust: &str) -> String {
    let status = &snapshot.status;
    let sections = [
        ("Project", vec![snapshot.root.display().to_string(), trust.into()]),
        ("Build", format_build_section(snapshot)),
        ("Compilers", snapshot.list_compilers().into_iter().map(parse_compiler_name).collect()),
        ("Inline remarks", format_remark_counts(snapshot)),
        ("Profiles", format_profiles_section(status)),
        ("Match", status.profile.as_ref().map(format_match_section).unwrap_or_default()),
        ("Time", status.sample_profile.as_ref().map(format_time_section).unwrap_or_default()),
        ("To do", format_advice_section(snapshot)),
    ];
    let format_section = |(title, lines): &(&str, Vec<String>)| {
        let lines: String =
            lines.iter().map(|line| format!("  {}\n", sanitize_control_characters(line))).collect();
        format!("{title}\n{lines}")
    };
    sections.iter().filter(|(_, lines)| !lines.is_empty()).map(format_section).collect()
}

fn format_build_section(snapshot: &Snapshot) -> Vec<String> {
    let (status, root) = (&snapshot.status, &snapshot.root);
    let counts = &status.unit_counts;
    let units = format_count_with_noun(counts.total, "unit");
    let origin = match (&status.build_description, &snapshot.build.derived_from) {
        (BuildDescription::Database(path), _) => {
            Some(format!("{}, with {units}", display_path(root, path)))
        }
        (BuildDescription::FlagsFile(_), _) => Some(format!("compile_flags.txt, for {units}")),
        (BuildDescription::Cargo, _) => None,
        (_, Some(system)) => {
            let method = match system {
                BuildSystem::CMakeSource(_) | BuildSystem::MesonSource(_) => {
                    "a private release configuration of "
                }
                BuildSystem::Ninja(_) => "",
                _ => "a dry run of ",
            };
            Some(format!("Derived from {method}{}, with {units}", system.format_script(root)))
        }
        _ if status.reads_artifacts => Some(format!(
            "No compile commands; using {} from the build (.gcno or optimization records)",
            format_count_with_noun(counts.total, "file")
        )),
        _ if counts.total > 0 => {
            Some(format!("No compile commands; using default flags for {units}"))
        }
        _ if status.sample_profile.is_some() => Some(
            "No compile commands; using only the samples and the binary's debug information".into(),
        ),
        _ => Some("No compile commands".into()),
    };
    let entries = snapshot.build.entry_counts;
    let skipped = format_counts([
        (entries.duplicate, "for an already listed source file"),
        (entries.precompiled_headers, "for a precompiled header"),
        (entries.other_language, "not C or C++"),
        (entries.malformed, "malformed"),
    ]);
    let failed = format_counts([
        (counts.without_graphs, "without CFGs"),
        (counts.without_remarks, "without inline decisions"),
    ]);
    let crates: BTreeSet<_> = snapshot
        .program
        .units
        .iter()
        .map(|unit| &unit.compiled.origin)
        .filter(|origin| origin.is_rust())
        .collect();

    let mut lines = Vec::from_iter(origin);
    if !skipped.is_empty() {
        lines.push(format!(
            "Skipped, of {}: {skipped}",
            format_count_with_noun(entries.read, "command")
        ));
    }
    if counts.analyzed < counts.total {
        let causes = if failed.is_empty() { failed } else { format!("; {failed}") };
        lines.push(format!(
            "{} of {units} analyzed{causes}",
            format_thousands(counts.analyzed as u64)
        ));
    }
    if let Some(selection) = &status.cargo {
        lines.push(format!("{selection}, with {}", format_count_with_noun(crates.len(), "crate")));
    }
    lines.push(format!(
        "{} with code",
        format_count_with_noun(snapshot.iter_source_paths().count(), "file")
    ));
    lines
}

/// Formats the nonzero `counts`, each with its label, as a comma-separated list.
fn format_counts(counts: impl IntoIterator<Item = (usize, &'static str)>) -> String {
    let nonzero = counts.into_iter().filter(|(count, _)| *count > 0);
    nonzero
        .map(|(count, label)| format!("{} {label}", format_thousands(count as u64)))
        .collect::<Vec<_>>()
        .join(", ")
}

fn format_remark_counts(snapshot: &Snapshot) -> Vec<String> {
    if snapshot.remarks.units().is_empty() {
        return Vec::new();
    }
    let counts = count_remarks(snapshot);
    let read =
        counts.attributed + list_dropped_remarks(&counts).map(|(count, _)| count).sum::<usize>();
    let mut lines = vec![format!(
        "{} read, {} shown on calls",
        format_thousands(read as u64),
        format_thousands(counts.attributed as u64)
    )];
    if read > counts.attributed {
        lines.push(format!("Not shown: {}", format_counts(list_dropped_remarks(&counts))));
    }
    lines
}

/// Extracts the compiler name from the debug information's `producer`. rustc writes `clang LLVM
/// (<name>)`.
fn parse_compiler_name(producer: &str) -> String {
    producer
        .strip_prefix("clang LLVM (")
        .and_then(|name| name.strip_suffix(')'))
        .unwrap_or(producer)
        .into()
}

fn truncate_list(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > MAX_LIST_ITEMS {
        let omitted_count = lines.split_off(MAX_LIST_ITEMS).len();
        lines.push(format!("and {omitted_count} more"));
    }
    lines
}

fn format_profiles_section(status: &Status) -> Vec<String> {
    let format_line =
        |profile: &DiscoveredProfile| format!("{}: {}", profile.name, profile.state.as_str());
    if status.candidates.is_empty() {
        vec!["None found".into()]
    } else {
        truncate_list(status.candidates.iter().map(format_line).collect())
    }
}

fn format_match_section(profile: &ActiveProfile) -> Vec<String> {
    let mut lines = vec![format!(
        "{} the build ({})",
        format_match_summary(profile),
        format_percent(profile.compute_matched_fraction())
    )];
    if !profile.changed.is_empty() {
        lines.push(format!(
            "Changed since the profile was recorded (function hash mismatch): {}",
            profile.changed.len()
        ));
        lines.extend(truncate_list(profile.changed.clone()).iter().map(|name| format!("  {name}")));
    }
    let unmatched_count = profile.executed - profile.matched - profile.changed.len();
    if unmatched_count > 0 {
        let example = profile
            .unknown_example
            .as_ref()
            .map_or(String::new(), |name| format!(", such as {name}"));
        lines.push(format!(
            "Unmatched (not in an analyzed unit, or ambiguous name): {unmatched_count}{example}"
        ));
    }
    lines
}

fn format_time_section(time: &ActiveSampleProfile) -> Vec<String> {
    let stacks = if time.has_stacks {
        "It has call stacks."
    } else {
        "It has no call stacks, so time is attributed only to inlined calls."
    };
    let size = format!(
        "{} of {}, {} in the project's code",
        format_sample_count(time, time.samples),
        time.event,
        format_percent(time.project_fraction)
    );
    vec![size, stacks.into()]
}

fn format_advice_section(snapshot: &Snapshot) -> Vec<String> {
    let status = &snapshot.status;
    let omissions =
        status.omissions.iter().filter(|omission| !omission.is_reported_elsewhere(status));
    let mut lines: Vec<String> = status
        .problems
        .iter()
        .map(ToString::to_string)
        .chain(omissions.map(describe_omission))
        .collect();
    let next_step = if status.has_crashed {
        None
    } else if status.needs_trust {
        Some("Trust the project directory in the editor, or run `hotlens trust`.".into())
    } else if !status.is_idle() {
        Some("Wait for the remaining compilations.".into())
    } else if status.sample_profile.is_some() || status.profile.is_some() {
        lines.is_empty().then(|| "Nothing.".into())
    } else if status.units > 0 {
        Some(format_profiling_advice(snapshot))
    } else {
        let has_build_system = format_export_command(&snapshot.build, &snapshot.root).is_some();
        (!has_build_system).then(|| {
            "Run this in a directory with a Cargo.toml, a build system or C or C++ sources.".into()
        })
    };
    lines.extend(next_step);
    lines
}

/// Returns instructions for recording an instrumentation profile with this project's build system.
pub fn format_profiling_advice(snapshot: &Snapshot) -> String {
    if snapshot.status.cargo.is_some() {
        return "For counts, run `hotlens record`, or `hotlens record test`.".into();
    }
    match &snapshot.status.instrumented_build_command {
        Some(command) => {
            format!("For counts, run `{command}`, and then the program that it builds.")
        }
        None => {
            "For counts, build with -fprofile-generate, and run `hotlens record ./PROGRAM`.".into()
        }
    }
}
