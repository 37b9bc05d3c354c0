//! Number formatting, labels, rich text, and the phrases that several features share.

pub mod labels;
pub mod markdown;
pub mod metrics;
pub mod numbers;
pub mod omissions;
pub mod rich_text;
pub mod status;
pub mod text;

use hotlens_analysis::query::metrics::TimeMetrics;
use hotlens_analysis::status::ActiveProfile;
use hotlens_project::plural::{format_count_with_noun, format_thousands};

/// Formats "5 of the 6 functions that ran match". The caller appends the object.
pub(crate) fn format_match_summary(profile: &ActiveProfile) -> String {
    format!(
        "{} of the {} that ran {}",
        format_thousands(profile.matched as u64),
        format_count_with_noun(profile.executed, "function"),
        if profile.matched == 1 { "matches" } else { "match" }
    )
}

/// Returns whether the total time differs from the self time at the displayed precision of 0.1%.
pub(crate) fn has_visible_callee_time(time: &TimeMetrics) -> bool {
    let round = |fraction: f64| (fraction > 0.0, (fraction * 1000.0).round());
    round(time.total_fraction) != round(time.fraction)
}
