//! Formats the status of an analysis and of its profiles.

use hotlens_analysis::status::{ActiveSampleProfile, Status};
use hotlens_formats::sampling::is_time_event;
use hotlens_project::ProblemKind;
use hotlens_project::plural::format_thousands;

use super::omissions::format_unit_ratio;
use crate::format::numbers::{format_compact, format_percent};
use crate::format::omissions::describe_omission;
use crate::format::text::sanitize_control_characters;

pub fn format_omissions(status: &Status) -> Vec<String> {
    status
        .omissions
        .iter()
        .map(|omission| sanitize_control_characters(&describe_omission(omission)).into_owned())
        .collect()
}

/// Returns a short label for a status bar.
pub fn format_status_label(status: &Status) -> String {
    if status.has_crashed {
        return "crashed".into();
    }
    let file_name =
        |name: &str| name.rsplit(std::path::MAIN_SEPARATOR).next().unwrap_or_default().into();
    describe_profiles(status, file_name)
        .unwrap_or(if status.needs_trust { "not trusted" } else { "no profile" }.into())
}

/// Returns one line that names the active profiles and how well they match.
pub fn format_status_summary(status: &Status) -> String {
    let baseline_suffix =
        status.baseline.as_ref().map_or(String::new(), |name| format!(", against {name}"));
    let fallback = if status.has_crashed {
        "the analysis has crashed"
    } else if status.needs_trust {
        "the directory is not trusted"
    } else if status.problems.iter().any(|problem| problem.kind == ProblemKind::MissingCommands) {
        "no compile commands"
    } else {
        "no profile, showing estimates"
    };
    let summary = describe_profiles(status, str::to_owned)
        .map_or(fallback.into(), |profiles| profiles + &baseline_suffix);
    match status.unit_counts.failed {
        0 => summary,
        failed => {
            format!("{summary}; {} failed", format_unit_ratio(failed, status.unit_counts.total))
        }
    }
}

fn describe_profiles(status: &Status, format_name: impl Fn(&str) -> String) -> Option<String> {
    let counts = status.profile.iter().map(|profile| {
        format!(
            "{}, {} matched",
            format_name(&profile.name),
            format_percent(profile.compute_matched_fraction())
        )
    });
    let samples = status.sample_profile.iter().map(|profile| {
        let noun = match profile.samples {
            _ if profile.is_counted => &profile.event,
            1 => "sample",
            _ => "samples",
        };
        format!(
            "{}, {} {noun}, {} in the project",
            format_name(&profile.name),
            format_compact(profile.samples as f64),
            format_percent(profile.project_fraction)
        )
    });
    counts.chain(samples).reduce(|counts, samples| format!("{counts}; {samples}"))
}

/// Describes the total that cost fractions refer to, such as "all time".
pub fn describe_total(profile: &ActiveSampleProfile) -> String {
    match &*profile.event {
        event if is_time_event(event) => "all time".into(),
        "Ir" => "all instructions".into(),
        // Removes characters that could be parsed as Markdown.
        event => format!(
            "all {}",
            event.replace(|character: char| !character.is_alphanumeric() && character != '-', " ")
        ),
    }
}

pub fn format_sample_count(profile: &ActiveSampleProfile, samples: u64) -> String {
    let noun = if profile.is_counted { "event" } else { "sample" };
    format!("{} {noun}{}", format_thousands(samples), if samples == 1 { "" } else { "s" })
}
