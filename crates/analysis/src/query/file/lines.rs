//! Queries the metrics of source lines.

use std::ops::RangeInclusive;

use hotlens_engine::model::cfg_counts::CfgCounts;
use hotlens_engine::{BlockId, Count};

use super::FileView;
use super::aggregation::CountSource;
use crate::matching::MissingCountReason;
use crate::program::file_index::{Located, slice_by_lines};
use crate::query::metrics::ExecutionMetrics;

#[derive(Debug, Clone, PartialEq)]
pub struct LineReport {
    pub line: u32,
    pub metrics: ExecutionMetrics,
    pub starts_function: bool,
    /// If false, the line is known only from a sample profile, and has no frequency.
    pub is_in_cfg: bool,
}

impl FileView<'_> {
    /// Returns the reports of the `lines` that have code, and of any other that has samples, such
    /// as a closing brace.
    pub fn build_line_reports(&self, lines: &RangeInclusive<u32>) -> Vec<LineReport> {
        let build_report = |line: u32, metrics, is_in_cfg| {
            let starts_function = !slice_by_lines(&self.index.functions, &(line..=line)).is_empty();
            LineReport { line, metrics, starts_function, is_in_cfg }
        };
        let with_code = slice_by_lines(&self.index.lines, lines).chunk_by(|a, b| a.line == b.line);
        let mut reports: Vec<_> = with_code
            .map(|blocks| {
                build_report(
                    blocks[0].line,
                    self.compute_line_metrics(blocks),
                    self.has_cfg(blocks[0].definition),
                )
            })
            .collect();
        if let Some(file_samples) = self.get_file_samples() {
            let missing_reason = if self.snapshot.counts.is_some() {
                MissingCountReason::NotInProfile
            } else {
                MissingCountReason::NoProfile
            };
            let sampled_lines = file_samples.lines.range(lines.clone()).map(|(&line, _)| line);
            let functions = slice_by_lines(&self.index.functions, lines);
            for line in sampled_lines.chain(functions.iter().map(|function| function.line)) {
                if slice_by_lines(&self.index.lines, &(line..=line)).is_empty() {
                    let metrics = ExecutionMetrics::without_count(missing_reason, 0.0);
                    reports.push(build_report(line, self.attach_line_time(metrics, line), false));
                }
            }
            reports.sort_by_key(|report| report.line);
            reports.dedup_by_key(|report| report.line);
        }
        reports
    }

    /// Returns the metrics of the line of `blocks`. The instances of one function are summed. For
    /// distinct functions, such as a closure and the enclosing statement, the maximum is used.
    pub fn compute_line_metrics(&self, blocks: &[Located<BlockId>]) -> ExecutionMetrics {
        let function_key = |blocks: &&[Located<BlockId>]| {
            let function = self.snapshot.program.get_function(blocks[0].definition);
            (function.position.map(|position| position.line), function.split_name().0)
        };
        let mut copies: Vec<_> = blocks.chunk_by(|a, b| a.definition == b.definition).collect();
        copies.sort_by_key(function_key);
        let instance_groups = copies.chunk_by(|a, b| function_key(a) == function_key(b));
        let hottest = instance_groups
            .map(|copies| {
                self.sum_metrics(copies.iter().map(|blocks| self.build_line_count_source(blocks)))
            })
            .reduce(select_hotter_metrics);
        let metrics =
            hottest.unwrap_or(ExecutionMetrics::without_count(MissingCountReason::NoProfile, 0.0));
        blocks.first().map_or(metrics, |block| self.attach_line_time(metrics, block.line))
    }

    /// Returns the count source of a line, whose count is the maximum over its `blocks`.
    pub fn build_line_count_source<'b>(
        &self,
        blocks: &'b [Located<BlockId>],
    ) -> CountSource<impl Fn(&CfgCounts) -> Count + use<'b>> {
        let definition = blocks[0].definition;
        let frequencies = &self.snapshot.program.get_function(definition).estimate.frequencies;
        CountSource {
            definition,
            read_count: move |counts: &CfgCounts| {
                blocks.iter().map(|block| counts.blocks[block.item]).fold(Count::ZERO, Count::max)
            },
            estimate: blocks.iter().map(|block| frequencies[block.item]).fold(0.0, f64::max),
        }
    }
}

/// Returns the metrics of the hotter of two functions on one line. Its count interval also bounds
/// the count of the other function.
fn select_hotter_metrics(first: ExecutionMetrics, second: ExecutionMetrics) -> ExecutionMetrics {
    let get_rank = |metrics: &ExecutionMetrics| (metrics.count.is_ok(), metrics.get_sort_key());
    let (hotter, colder) =
        if get_rank(&first) >= get_rank(&second) { (first, second) } else { (second, first) };
    let colder_count = match colder.count {
        Ok(count) => count,
        Err(reason) if reason > MissingCountReason::NotInProfile => Count::UNBOUNDED,
        Err(_) => Count::ZERO,
    };
    ExecutionMetrics { count: hotter.count.map(|count| count.max(colder_count)), ..hotter }
}
