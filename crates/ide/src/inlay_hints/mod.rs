//! Inlay hints for a range of lines. Labels are short; tooltips and hovers have the details.

mod branch;
mod call;
pub(crate) mod frequency;
mod time;

use std::ops::RangeInclusive;
use std::path::Path;

use hotlens_analysis::Snapshot;
use hotlens_analysis::query::file::FileView;
use hotlens_analysis::query::metrics::ExecutionMetrics;
use hotlens_analysis::query::source_location::SourceLocation;
use hotlens_engine::model::profile_summary::Hotness;

use self::branch::compute_branch_hints;
use self::call::compute_call_hints;
use self::frequency::compute_frequency_hints;
use self::time::compute_time_hints;
use crate::document::text::{Point, Text};
use crate::format::metrics::format_metrics_change;
use crate::format::rich_text::RichText;

#[derive(Debug, Clone, PartialEq)]
pub struct Hint {
    pub point: Point,
    pub kind: HintKind,
    pub label: String,
    pub style: HintStyle,
    /// The callee's name, for clients that do not render the hint next to its call.
    pub callee_name: Option<String>,
    /// The location of the callee's definition.
    pub target: Option<SourceLocation>,
    pub tooltip: RichText,
}

/// The variants are in the display order of hints at the same point.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum HintKind {
    Call,
    Inlining,
    Frequency,
    Time,
    Branch,
}

/// The highlight class of a hint, for clients that support color.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HintStyle {
    Estimated,
    Cold,
    Warm,
    Hot,
    Hottest,
    Inlined,
    Missed,
}

impl HintKind {
    pub fn name(self) -> &'static str {
        match self {
            HintKind::Call => "call",
            HintKind::Inlining => "inlining",
            HintKind::Frequency => "frequency",
            HintKind::Time => "time",
            HintKind::Branch => "branch",
        }
    }
}

impl HintStyle {
    pub fn name(self) -> &'static str {
        match self {
            HintStyle::Estimated => "estimated",
            HintStyle::Cold => "cold",
            HintStyle::Warm => "warm",
            HintStyle::Hot => "hot",
            HintStyle::Hottest => "hottest",
            HintStyle::Inlined => "inlined",
            HintStyle::Missed => "missed",
        }
    }

    pub(crate) fn from_metrics(metrics: &ExecutionMetrics) -> HintStyle {
        HintStyle::from_hotness(metrics.hotness)
    }

    pub(crate) fn from_hotness(hotness: Option<Hotness>) -> HintStyle {
        match hotness {
            None => HintStyle::Estimated,
            Some(Hotness::Cold) => HintStyle::Cold,
            Some(Hotness::Warm) => HintStyle::Warm,
            Some(Hotness::Hot) => HintStyle::Hot,
            Some(Hotness::Hottest) => HintStyle::Hottest,
        }
    }
}

fn get_hotness_bar(hotness: Hotness) -> char {
    match hotness {
        Hotness::Hottest => '▇',
        Hotness::Hot => '▅',
        Hotness::Warm => '▃',
        Hotness::Cold => '▁',
    }
}

fn append_baseline_change(label: String, metrics: &ExecutionMetrics) -> String {
    match format_metrics_change(metrics) {
        Some(change) => format!("{label} {change}"),
        None => label,
    }
}

/// Returns the hints on `lines` of `text`, the current content of the file at `path`. Lines that
/// differ from the compiled file get no hints.
pub fn compute_inlay_hints(
    snapshot: &Snapshot,
    path: &Path,
    text: &Text,
    lines: RangeInclusive<u32>,
) -> Vec<Hint> {
    let Some(view) = FileView::new(snapshot, path) else { return Vec::new() };
    let line_map = text.map_lines_to(&view.file.source);
    let Some(lines) = line_map.to_compiled_lines(lines) else { return Vec::new() };

    let mut hints = Vec::new();
    let has_samples = view.get_file_samples().is_some();
    // Hide estimated frequencies if the file has samples but no counts.
    if snapshot.settings.hints.frequencies && (snapshot.counts.is_some() || !has_samples) {
        hints.extend(compute_frequency_hints(&view, &line_map, &lines));
    }
    if snapshot.settings.hints.time && has_samples {
        hints.extend(compute_time_hints(&view, &line_map, &lines));
    }
    if snapshot.settings.hints.branches {
        hints.extend(compute_branch_hints(&view.build_branch_reports(&lines), &line_map));
    }
    if snapshot.settings.hints.calls || snapshot.settings.hints.inlining {
        let is_enabled = |hint: &Hint| {
            if hint.kind == HintKind::Call {
                snapshot.settings.hints.calls
            } else {
                snapshot.settings.hints.inlining
            }
        };
        hints.extend(
            compute_call_hints(&view, &view.build_call_reports(&lines), &line_map)
                .into_iter()
                .filter(is_enabled),
        );
    }
    hints.sort_by_key(|hint| (hint.point, hint.kind >= HintKind::Frequency));
    hints
}
