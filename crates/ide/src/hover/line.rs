//! Hover text for a line: its execution count and its bias.

use hotlens_analysis::program::file_index::Located;
use hotlens_analysis::query::file::FileView;
use hotlens_analysis::query::metrics::ExecutionMetrics;
use hotlens_engine::{BlockId, Count};

use super::count::{create_copy_table, create_count_notes, describe_hotness, format_times};
use super::time::{TimeScope, describe_sampled_frequency, summarize_time};
use crate::format::numbers::format_ratio;
use crate::format::rich_text::{Paragraph, RichText, create_strong_text, create_text};

pub(crate) fn summarize_line(view: &FileView, metrics: &ExecutionMetrics) -> RichText {
    let mut time = summarize_time(view, metrics, TimeScope::Line);
    if view.snapshot.counts.is_none() && !time.is_empty() {
        time.extend(describe_sampled_frequency(metrics).map(Into::into));
        return time;
    }
    let headline = match metrics.get_known_count() {
        Some(Count::ZERO) => create_strong_text("Never ran").text(" in this profile."),
        Some(count) if count.get_point_estimate().is_some() => {
            create_strong_text(format!("Ran {}", format_times(count))).text(format!(
                ", {} per call of the function.{}",
                format_ratio(metrics.frequency),
                describe_hotness(metrics)
            ))
        }
        Some(count) => create_strong_text(format!("Ran {}", format_times(count))).text("."),
        None => create_strong_text(format!("Static estimate: {}×", format_ratio(metrics.estimate)))
            .text(" per call of the function."),
    };
    let mut rich_text = vec![headline.into()];
    rich_text.extend(create_count_notes(view, metrics));
    rich_text.extend(time);
    rich_text
}

pub(super) fn explain_line_count(view: &FileView, blocks: &[Located<BlockId>]) -> RichText {
    let mut rich_text = summarize_line(view, &view.compute_line_metrics(blocks));
    let sources = blocks
        .chunk_by(|a, b| a.definition == b.definition)
        .map(|blocks| view.build_line_count_source(blocks));
    rich_text.extend(create_copy_table(view, sources));
    rich_text
}

/// Describes the ratio of the line's frequency to its frequency under uniform branch probabilities,
/// in the first definition that has `blocks`.
pub(super) fn describe_bias(view: &FileView, blocks: &[Located<BlockId>]) -> Option<Paragraph> {
    let blocks = blocks.chunk_by(|a, b| a.definition == b.definition).next()?;
    let metrics = view.compute_line_metrics(blocks);
    let has_only_bounds =
        metrics.get_known_count().is_some() != metrics.get_point_estimate().is_some();
    if has_only_bounds
        || !view.has_cfg(blocks[0].definition)
        || metrics.sampled.is_some_and(|sampled| !sampled.has_sufficient_samples())
    {
        return None;
    }
    let function = view.snapshot.program.get_function(blocks[0].definition);
    let uniform_frequencies = function.estimate.compute_uniform_frequencies(&function.graph);
    let bias = metrics.frequency
        / blocks.iter().map(|block| uniform_frequencies[block.item]).fold(0.0, f64::max);
    if !bias.is_finite() || bias <= 0.0 || (0.95..1.05).contains(&bias) {
        return None;
    }
    let mut text = format!(
        "This line's frequency is {} times what it would be if every branch took each of its \
         successors equally often.",
        format_ratio(bias)
    );
    if metrics.get_point_estimate().is_some() {
        let estimate = format_ratio(metrics.estimate);
        text += &format!(" Without a profile, the static estimate is {estimate} per call.");
    }
    Some(create_text(text))
}
