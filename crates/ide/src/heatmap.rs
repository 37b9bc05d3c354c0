//! The heatmap (the hotness of each line) and hot spots (the hottest line of each range of hot
//! lines).

use std::ops::RangeInclusive;
use std::path::Path;

use hotlens_analysis::Snapshot;
use hotlens_analysis::query::file::{FileView, LineReport};
use hotlens_analysis::query::ranking::{RankingMetric, iter_ranking_metrics};
use hotlens_analysis::query::source_location::SourceLocation;
use hotlens_engine::model::profile_summary::Hotness;

use crate::document::text::Text;
use crate::inlay_hints::HintStyle;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

pub(crate) fn find_hot_spots(view: &FileView, ranking: RankingMetric) -> Vec<LineReport> {
    let lines = view.build_line_reports(&(1..=u32::MAX));
    let is_hot = |line: &LineReport| ranking.get_hotness(&line.metrics) >= Some(Hotness::Hot);
    let line_ranges = lines.chunk_by(|a, b| is_hot(a) == is_hot(b) && !b.starts_function);
    let peaks = line_ranges.filter_map(|line_range| {
        line_range
            .iter()
            .rev()
            .max_by_key(|line| (!line.starts_function, ranking.compute_weights(&line.metrics).0))
    });
    peaks.filter(|line| is_hot(line)).cloned().collect()
}

/// Returns the `lines` of `text` that are warm or hotter, with their styles. Uses the time profile
/// if there is one.
pub fn compute_heatmap(
    snapshot: &Snapshot,
    path: &Path,
    text: &Text,
    lines: RangeInclusive<u32>,
) -> Vec<(u32, HintStyle)> {
    let Some((view, ranking)) =
        FileView::new(snapshot, path).zip(iter_ranking_metrics(snapshot).last())
    else {
        return Vec::new();
    };
    let line_map = text.map_lines_to(&view.file.source);
    let reports = line_map.to_compiled_lines(lines).map(|lines| view.build_line_reports(&lines));
    let warm_lines = reports.into_iter().flatten().filter_map(|line| {
        let hotness =
            ranking.get_hotness(&line.metrics).filter(|&hotness| hotness >= Hotness::Warm)?;
        Some((line_map.to_current_line(line.line)?, HintStyle::from_hotness(Some(hotness))))
    });
    warm_lines.collect()
}

/// Returns the first hot spot after `line` of `text` in `direction`. Continues in the next file,
/// and wraps around after the last file.
pub fn find_next_hot_spot(
    snapshot: &Snapshot,
    path: &Path,
    text: &Text,
    line: u32,
    direction: Direction,
) -> Option<SourceLocation> {
    let ranking = iter_ranking_metrics(snapshot).last()?;
    let is_forward = direction == Direction::Forward;
    let spots = |path: &Path| {
        let mut spots =
            FileView::new(snapshot, path).map_or(Vec::new(), |view| find_hot_spots(&view, ranking));
        if !is_forward {
            spots.reverse();
        }
        spots.into_iter().map(|spot| spot.line)
    };
    let next_in_file = snapshot.program.get_file(path).and_then(|file| {
        let line_map = text.map_lines_to(&file.source);
        spots(path).find(|&spot| {
            let spot = line_map.to_nearest_line(spot);
            if is_forward { spot > line } else { spot < line }
        })
    });
    let mut files: Vec<&Path> = snapshot.iter_source_paths().collect();
    let preceding_file_count =
        files.partition_point(|&other| other < path || is_forward && other == path);
    files.rotate_left(preceding_file_count);
    if !is_forward {
        files.reverse();
    }
    next_in_file.map(|spot| SourceLocation::from_line(path, spot)).or_else(|| {
        files
            .into_iter()
            .find_map(|path| Some(SourceLocation::from_line(path, spots(path).next()?)))
    })
}
