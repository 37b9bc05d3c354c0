//! Graph views of one function: CFG, inline tree and call graph. Each is truncated to fit a screen,
//! with a note on what is omitted.

mod call_graph;
mod cfg;
mod cfg_regions;
mod dot;
mod inline_tree;

use std::str::FromStr;

use hotlens_analysis::Snapshot;
use hotlens_analysis::query::functions::SourceFunction;
use hotlens_analysis::query::source_location::SourceLocation;
use hotlens_project::plural::format_count_with_noun;

use self::call_graph::build_call_graph;
use self::cfg::build_cfg_view;
use self::dot::{format_edge_id, format_node_id};
use self::inline_tree::build_inline_tree;
use crate::document::text::Text;
use crate::format::metrics::{format_call_count, format_time};
use crate::inlay_hints::HintStyle;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GraphKind {
    ControlFlow,
    InlineTree,
    CallGraph,
}

impl FromStr for GraphKind {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<GraphKind, Self::Err> {
        match name {
            "flow" => Ok(GraphKind::ControlFlow),
            "inlining" => Ok(GraphKind::InlineTree),
            "calls" => Ok(GraphKind::CallGraph),
            _ => Err("a graph is flow, inlining or calls"),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct GraphView {
    pub kind: GraphKind,
    pub title: String,
    /// Sentences that explain the notation and what is omitted.
    pub notes: Vec<String>,
    /// The first node represents the function itself.
    nodes: Vec<GraphNode>,
    edges: Vec<GraphEdge>,
}

#[derive(Debug, Clone, PartialEq)]
struct GraphNode {
    lines: Vec<String>,
    style: HintStyle,
    location: Option<SourceLocation>,
    function: Option<SourceFunction>,
}

#[derive(Debug, Clone, PartialEq)]
struct GraphEdge {
    from: usize,
    to: usize,
    label: String,
    style: HintStyle,
    is_dashed: bool,
    location: Option<SourceLocation>,
}

/// A node or edge that links to a source location.
pub struct SourceLink<'p> {
    /// The element's `id` in the DOT source.
    pub id: String,
    pub location: &'p SourceLocation,
    /// The function that the node represents.
    pub function: Option<&'p SourceFunction>,
}

impl GraphNode {
    fn from_function(function: &SourceFunction) -> GraphNode {
        let mut lines = vec![function.name.clone()];
        if function.metrics.get_known_count().is_some() {
            lines.push(format_call_count(&function.metrics));
        }
        if let Some(time) = function.metrics.time.filter(|time| time.has_sufficient_samples()) {
            lines.push(format_time(&time) + " self");
        }
        GraphNode {
            lines,
            style: HintStyle::from_metrics(&function.metrics),
            location: Some(function.location.clone()),
            function: Some(function.clone()),
        }
    }
}

impl GraphView {
    fn add_node(&mut self, node: GraphNode) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// Adds a note that `count` items are omitted, unless `count` is 0. `noun` is singular.
    fn add_omission_note(&mut self, count: usize, noun: &str) {
        if count > 0 {
            let items = format_count_with_noun(count, &format!("colder {noun}"));
            self.notes.push(format!("{items} {} omitted.", if count == 1 { "is" } else { "are" }));
        }
    }

    pub fn iter_source_links(&self) -> impl Iterator<Item = SourceLink<'_>> {
        let nodes = self.nodes.iter().enumerate().filter_map(|(index, node)| {
            let location = node.location.as_ref()?;
            Some(SourceLink {
                id: format_node_id(index),
                location,
                function: node.function.as_ref(),
            })
        });
        let edges = self.edges.iter().enumerate().filter_map(|(index, edge)| {
            Some(SourceLink {
                id: format_edge_id(index),
                location: edge.location.as_ref()?,
                function: None,
            })
        });
        nodes.chain(edges)
    }
}

/// Builds the graph of `kind` for `function`. `text` is the current content of the function's file.
pub fn build_graph_view(
    snapshot: &Snapshot,
    kind: GraphKind,
    function: &SourceFunction,
    text: &Text,
) -> GraphView {
    let subject = match kind {
        GraphKind::ControlFlow => "Control flow of",
        GraphKind::InlineTree => "Inline tree of",
        GraphKind::CallGraph => "Calls around",
    };
    let title = format!("{subject} {}", function.name);
    let mut notes = Vec::from_iter(describe_values(snapshot, kind, function).map(String::from));
    if !snapshot.status.is_idle() {
        notes.push(
            "Compilation is in progress, so calls and inline decisions may be missing.".into(),
        );
    }
    let mut graph_view = GraphView { kind, title, notes, nodes: Vec::new(), edges: Vec::new() };
    match kind {
        GraphKind::ControlFlow => _ = build_cfg_view(&mut graph_view, snapshot, function, text),
        GraphKind::InlineTree => build_inline_tree(&mut graph_view, snapshot, function),
        GraphKind::CallGraph => build_call_graph(&mut graph_view, snapshot, function),
    }
    graph_view
}

/// Returns a note on what the values in the graph mean, or `None` if they are execution counts.
fn describe_values(
    snapshot: &Snapshot,
    kind: GraphKind,
    function: &SourceFunction,
) -> Option<&'static str> {
    let metrics = &function.metrics;
    if metrics.get_known_count().is_some() {
        return None;
    }
    let is_cfg = kind == GraphKind::ControlFlow;
    let has_cfg = snapshot.program.get_origin(function.definitions[0]).has_cfg();
    Some(if is_cfg && metrics.sampled.is_some_and(|sampled| sampled.has_sufficient_samples()) {
        "≈8× means 8 executions per function call, inferred from samples."
    } else if metrics.time.is_some() && !is_cfg {
        "Percentages are of the whole profile."
    } else if metrics.time.is_some() && !has_cfg {
        "The CFG is not available without a compile command."
    } else {
        "No profile covers this function. ~8× is a static estimate of executions per call."
    })
}
