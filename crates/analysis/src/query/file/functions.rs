//! Queries the metrics of functions and of their basic blocks.

use std::ops::RangeInclusive;
use std::path::Path;

use super::FileView;
use super::overlap::{OverlapReference, compute_function_overlap};
use crate::program::DefinitionId;
use crate::program::demangle::format_full_name;
use crate::program::file_index::{Located, slice_by_lines};
use crate::query::metrics::ExecutionMetrics;
use crate::snapshot::Snapshot;

#[derive(Debug, Clone, PartialEq)]
pub struct FunctionReport {
    pub name: String,
    pub symbol: String,
    pub line: u32,
    pub metrics: ExecutionMetrics,
    /// The overlap of the static estimate with the measured counts.
    pub overlap: Option<f64>,
    definition: DefinitionId,
}

#[derive(Debug, Clone, PartialEq)]
pub struct BlockReport {
    /// The block's lines in the file that defines its function.
    pub lines: Vec<u32>,
    pub metrics: ExecutionMetrics,
}

impl FileView<'_> {
    pub fn build_function_reports(&self, lines: &RangeInclusive<u32>) -> Vec<FunctionReport> {
        let identity = |function: &Located<()>| {
            (function.line, &self.snapshot.program.get_function(function.definition).symbol)
        };
        let mut functions = slice_by_lines(&self.index.functions, lines).to_vec();
        functions.sort_by_key(identity);
        let report = |variants: &[Located<()>]| FunctionReport {
            name: format_full_name(self.snapshot.program.get_function(variants[0].definition)),
            symbol: identity(&variants[0]).1.clone(),
            line: variants[0].line,
            definition: variants[0].definition,
            metrics: self.compute_entry_metrics(variants.iter().map(|variant| variant.definition)),
            overlap: variants.iter().find_map(|variant| {
                compute_function_overlap(self, variant.definition, OverlapReference::Estimate)
            }),
        };
        functions.chunk_by(|a, b| identity(a) == identity(b)).map(report).collect()
    }
}

/// Returns the blocks of `function` in the compiler's order, before optimization. Empty if it has
/// no CFG.
pub fn build_block_reports(
    snapshot: &Snapshot,
    path: &Path,
    function: &FunctionReport,
) -> Vec<BlockReport> {
    let definition = function.definition;
    let Some(view) = FileView::new(snapshot, path).filter(|view| view.has_cfg(definition)) else {
        return Vec::new();
    };
    let function = snapshot.program.get_function(definition);
    let mut blocks = function.graph.create_block_map(Vec::new());
    for (line, block) in function.iter_lines_in_defining_file() {
        blocks[block].push(line);
    }
    let report = |(block, lines)| BlockReport {
        lines,
        metrics: view.sum_metrics([view.build_block_count_source(definition, block)].into_iter()),
    };
    blocks.into_iter_enumerated().map(report).collect()
}
