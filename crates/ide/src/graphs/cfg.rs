//! A function's control-flow graph, with the count of each region and the probability of each
//! branch.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use hotlens_analysis::Snapshot;
use hotlens_analysis::program::DefinitionId;
use hotlens_analysis::program::demangle::format_instance_name;
use hotlens_analysis::query::file::FileView;
use hotlens_analysis::query::functions::SourceFunction;
use hotlens_analysis::query::metrics::ExecutionMetrics;
use hotlens_analysis::query::source_location::SourceLocation;
use hotlens_engine::model::function::Function;
use hotlens_engine::{BlockId, EdgeId, Graph, Quality};
use oxc_index::IndexVec;

use super::cfg_regions::{Region, build_regions};
use super::{GraphEdge, GraphNode, GraphView};
use crate::document::text::{LineMap, Text};
use crate::format::metrics::format_metrics;
use crate::format::numbers::format_percent;
use crate::format::text::format_excerpt;
use crate::inlay_hints::HintStyle;
use crate::inlay_hints::frequency::format_frequency_label;

const MAX_REGIONS: usize = 48;
/// In a larger graph, unexecuted regions are omitted because they would obscure the executed path.
const MAX_REGIONS_WITH_UNEXECUTED: usize = 20;
const MAX_CODE_CHARS: usize = 34;
const MAX_LINES_PER_REGION: usize = 4;

/// The instances of a function that have the same CFG as its hottest instance.
struct FunctionInstances<'s> {
    view: FileView<'s>,
    function: &'s Function,
    definitions: Vec<DefinitionId>,
}

pub(super) fn build_cfg_view(
    graph_view: &mut GraphView,
    snapshot: &Snapshot,
    source: &SourceFunction,
    text: &Text,
) -> Option<()> {
    let program = &snapshot.program;
    let path = &source.location.path;
    let function = program.get_function(source.definitions[0]);
    let mut definitions = source.definitions.clone();
    definitions.retain(|&id| program.get_function(id).graph == function.graph);
    if definitions.len() < source.definitions.len() {
        let name = format_instance_name(function);
        graph_view
            .notes
            .push(format!("Its copies have different CFGs. This is the CFG of {name}."));
    }
    let instances =
        FunctionInstances { view: FileView::new(snapshot, path)?, function, definitions };
    let line_map = text.map_lines_to(&instances.view.file.source);
    let regions =
        build_regions(function, &instances.collect_block_lines(), &instances.find_visible_blocks());
    let metrics: BTreeMap<_, _> =
        regions.keys().map(|&head| (head, instances.get_block_metrics(head))).collect();

    let mut visible_heads: Vec<BlockId> = regions.keys().copied().collect();
    if visible_heads.len() > MAX_REGIONS_WITH_UNEXECUTED
        && !metrics[&Graph::ENTRY].is_never_executed()
    {
        visible_heads.retain(|head| !metrics[head].is_never_executed());
    }
    visible_heads
        .sort_by_key(|head| (*head != Graph::ENTRY, Reverse(metrics[head].get_sort_key())));
    visible_heads.truncate(MAX_REGIONS);
    visible_heads.sort_unstable();
    let find_node = |head: &BlockId| visible_heads.binary_search(head).ok();
    for (from, head) in visible_heads.iter().enumerate() {
        let region = &regions[head];
        // A region without code ends a scope or the function, so use the line of the closing brace.
        let find_brace_line = || {
            function
                .iter_lines_in_defining_file()
                .filter(|line| line.1 == *head)
                .map(|line| line.0)
                .last()
        };
        let line_numbers: Vec<u32> = if region.lines.is_empty() {
            find_brace_line().into_iter().collect()
        } else {
            region.lines.iter().copied().collect()
        };
        let location = line_numbers.first().map(|&line| SourceLocation::from_line(path, line));
        let mut lines = [
            vec![format_frequency_label(&metrics[head])],
            format_source_lines(&line_numbers, &line_map),
        ]
        .concat();
        if line_numbers.is_empty() {
            lines.push(if region.exits.is_empty() { "(exit)" } else { "(no source line)" }.into());
        }
        let hidden = region.exits.iter().filter(|(target, _)| find_node(target).is_none());
        let hidden: Vec<EdgeId> = hidden.flat_map(|(_, edges)| edges.iter().copied()).collect();
        if !hidden.is_empty() && !instances.sum_edge_metrics(&hidden).is_never_executed() {
            let probability =
                format_edge_probability(&instances.sum_edge_metrics(&hidden), &metrics[head]);
            lines.push(format!("↳ {probability} elsewhere"));
        }
        for (to, edges) in
            region.exits.iter().filter_map(|(to, edges)| Some((find_node(to)?, edges)))
        {
            let taken = instances.sum_edge_metrics(edges);
            let label = match region.exits.len() {
                1 => String::new(),
                _ => format_edge_probability(&taken, &metrics[head]),
            };
            let style = HintStyle::from_metrics(&taken);
            graph_view.edges.push(GraphEdge {
                from,
                to,
                label,
                style,
                is_dashed: false,
                location: None,
            });
        }
        let location = location.or_else(|| Some(source.location.clone()));
        let get_line_hotness =
            |&line: &u32| instances.view.attach_line_time(metrics[head], line).hotness;
        let style = HintStyle::from_hotness(
            metrics[head]
                .hotness
                .or_else(|| line_numbers.iter().filter_map(get_line_hotness).max()),
        );
        graph_view.add_node(GraphNode { lines, style, location, function: None });
    }

    let parents = build_hot_spanning_tree(&regions, &metrics);
    for (to, head) in visible_heads.iter().enumerate() {
        let mut ancestors = std::iter::successors(parents.get(head), |block| parents.get(block));
        if ancestors.next().is_some_and(|parent| find_node(parent).is_none())
            && let Some(from) = ancestors.find_map(find_node)
        {
            graph_view.edges.push(GraphEdge {
                from,
                to,
                label: "…".into(),
                style: HintStyle::Estimated,
                is_dashed: true,
                location: None,
            });
        }
    }
    graph_view.add_omission_note(regions.len() - visible_heads.len(), "region");
    Some(())
}

impl FunctionInstances<'_> {
    fn get_block_metrics(&self, block: BlockId) -> ExecutionMetrics {
        self.view.sum_metrics(
            self.definitions.iter().map(|&id| self.view.build_block_count_source(id, block)),
        )
    }

    fn sum_edge_metrics(&self, edges: &[EdgeId]) -> ExecutionMetrics {
        let sources =
            self.definitions.iter().map(|&id| self.view.build_edge_count_source(id, edges));
        self.view.sum_metrics(sources)
    }

    fn collect_block_lines(&self) -> IndexVec<BlockId, Vec<u32>> {
        let mut lines = self.function.graph.create_block_map(Vec::new());
        for (line, block) in self.function.iter_lines_in_defining_file() {
            if self.view.file.source.has_code(line) {
                lines[block].push(line);
            }
        }
        lines
    }

    /// Returns which blocks to display. Excludes unexecuted exception and panic paths, and exits
    /// without a line, which the compiler adds for unreachable cases.
    fn find_visible_blocks(&self) -> IndexVec<BlockId, bool> {
        let Function { graph, unlikely_exits, .. } = self.function;
        let mut is_normal = graph.create_block_map(false);
        for (_, block) in self.function.iter_lines_in_defining_file() {
            is_normal[block] = true;
        }
        for &exit in unlikely_exits {
            is_normal[exit] = false;
        }
        let exits = |normal| {
            graph
                .blocks()
                .filter(|&block| graph.is_exit(block) && is_normal[block] == normal)
                .collect::<Vec<_>>()
        };
        let [reaches_return, reaches_abnormal_exit] = [true, false]
            .map(|normal| graph.find_blocks_reaching(exits(normal).into_iter(), |_| true));
        graph.find_reachable_blocks(|edge| {
            let block = graph.target(edge);
            reaches_return[block]
                || !reaches_abnormal_exit[block]
                || !reaches_return[Graph::ENTRY]
                || self.get_block_metrics(block).get_count_or_lower_bound() > 0
        })
    }
}

/// Formats `edge / region` with a quality marker: `97%`, `≈97%`, or `~60%` for an estimate.
fn format_edge_probability(edge: &ExecutionMetrics, region: &ExecutionMetrics) -> String {
    let format_with_marker = |marker: &str, edge: f64, region: f64| {
        let probability = (edge / region.max(f64::MIN_POSITIVE)).min(1.0);
        // `<1%` and `>99%` are already approximate.
        let percent = probability * 100.0;
        let is_bound = 0.0 < percent && percent < 1.0 || 99.0 < percent && percent < 100.0;
        format!("{}{}", if is_bound { "" } else { marker }, format_percent(probability))
    };
    match (edge.get_point_estimate(), region.get_point_estimate()) {
        (_, Some((0, _))) => String::new(),
        (Some((taken, edge_quality)), Some((total, region_quality))) => {
            let is_exact = edge_quality == Quality::Measured && region_quality == Quality::Measured;
            format_with_marker(if is_exact { "" } else { "≈" }, taken as f64, total as f64)
        }
        _ if edge.get_known_count().is_some() => format_metrics(edge),
        _ if region.sampled.is_some_and(|sampled| sampled.has_sufficient_samples()) => {
            format_with_marker("≈", edge.frequency, region.frequency)
        }
        _ => format_with_marker("~", edge.estimate, region.estimate),
    }
}

/// Formats the source `lines` of a region. A long region shows its first lines and its last line,
/// which has the branch.
fn format_source_lines(lines: &[u32], line_map: &LineMap) -> Vec<String> {
    let format_line = |&compiled: &u32| match line_map.to_current_line(compiled) {
        Some(line) => {
            format!("{} {}", line + 1, format_excerpt(line_map.text.line(line), MAX_CODE_CHARS))
        }
        None => "(edited)".into(),
    };

    if lines.len() <= MAX_LINES_PER_REGION {
        return lines.iter().map(format_line).collect();
    }
    let start = lines.iter().take(MAX_LINES_PER_REGION - 2).map(format_line);
    start.chain(["…".into()]).chain(lines.last().map(format_line)).collect()
}

/// Returns the parent of each region in a spanning tree from the entry that prefers hot regions.
fn build_hot_spanning_tree(
    regions: &BTreeMap<BlockId, Region>,
    metrics: &BTreeMap<BlockId, ExecutionMetrics>,
) -> BTreeMap<BlockId, BlockId> {
    let mut parents = BTreeMap::new();
    let mut frontier = BinaryHeap::from([((0, 0), Graph::ENTRY)]);
    while let Some((_, head)) = frontier.pop() {
        for &next in regions[&head].exits.keys() {
            if next != Graph::ENTRY && !parents.contains_key(&next) {
                parents.insert(next, head);
                frontier.push((metrics[&next].get_sort_key(), next));
            }
        }
    }
    parents
}
