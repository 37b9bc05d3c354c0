//! Converts the analysis results that several handlers or notifications send to protocol types.

use std::path::Path;

use hotlens_analysis::status::{DiscoveredProfile, ProfileState, Status};
use hotlens_ide::format::markdown::{MarkupFormat, render_rich_text};
use hotlens_ide::format::rich_text::RichText;
use hotlens_ide::format::status::{format_omissions, format_status_label, format_status_summary};
use hotlens_ide::format::text::sanitize_control_characters;
use hotlens_ide::inlay_hints::HintStyle;
use hotlens_report::json::profiles::{convert_profile, convert_sample_profile};
use tower_lsp_server::gen_lsp_types::{MarkupContent, MarkupKind};

use crate::capabilities::ClientCapabilities;
use crate::ext::{ProfileCandidate, ProfileStanding, ServerStatus, Tone, WeightedProfile};

/// Breaks up `[text](target)` in `message`. Some editors render it as a link, and a target can be a
/// command.
pub(crate) fn escape_markdown_links(message: &str) -> String {
    message.replace("](", "] (")
}

pub(crate) fn to_markup_content(
    rich_text: &RichText,
    capabilities: ClientCapabilities,
) -> MarkupContent {
    let (kind, format) = if capabilities.supports_markdown {
        (MarkupKind::Markdown, MarkupFormat::Markdown)
    } else {
        (MarkupKind::PlainText, MarkupFormat::Plain)
    };
    MarkupContent { kind, value: render_rich_text(rich_text, format) }
}

pub(crate) fn to_tone(style: HintStyle) -> Tone {
    match style {
        HintStyle::Estimated => Tone::Estimated,
        HintStyle::Cold => Tone::Cold,
        HintStyle::Warm => Tone::Warm,
        HintStyle::Hot => Tone::Hot,
        HintStyle::Hottest => Tone::Hottest,
        HintStyle::Inlined => Tone::Inlined,
        HintStyle::Missed => Tone::Missed,
    }
}

pub(crate) fn to_server_status(status: &Status) -> ServerStatus {
    let sanitize = |text: &str| sanitize_control_characters(text).into_owned();
    let format_path = |path: &Path| path.to_string_lossy().into_owned();
    ServerStatus {
        label: sanitize(&format_status_label(status)),
        summary: sanitize(&format_status_summary(status)),
        needs_trust: status.needs_trust,
        units: status.units,
        jobs_left: status.remaining_jobs,
        instrumented_build_command: status.instrumented_build_command.as_deref().map(sanitize),
        is_cargo: status.cargo.is_some(),
        profile: status.profile.as_ref().map(|profile| convert_profile(profile, format_path)),
        time: status
            .sample_profile
            .as_ref()
            .map(|profile| convert_sample_profile(profile, format_path)),
        is_chosen: status.is_profile_selected,
        baseline: status.baseline.clone(),
        candidates: status.candidates.iter().map(to_profile_candidate).collect(),
        hints: status.hints,
        omissions: format_omissions(status),
        problems: status.problems.iter().map(|problem| sanitize(&problem.text)).collect(),
    }
}

fn to_profile_candidate(profile: &DiscoveredProfile) -> ProfileCandidate {
    let paths = profile.paths.iter().map(|input| WeightedProfile {
        path: input.path.to_string_lossy().into(),
        weight: input.weight.get(),
    });
    ProfileCandidate {
        name: sanitize_control_characters(&profile.name).into(),
        standing: match profile.state {
            ProfileState::Active => ProfileStanding::Active,
            ProfileState::Baseline => ProfileStanding::Baseline,
            ProfileState::Mismatched => ProfileStanding::Mismatched,
            ProfileState::Unused => ProfileStanding::Unused,
        },
        paths: paths.collect(),
    }
}
