//! Writes a graph in Graphviz's DOT language. Nodes and edges have a `class`, so that CSS can
//! restyle them.

use super::{GraphEdge, GraphKind, GraphNode, GraphView};
use crate::format::text::sanitize_control_characters;
use crate::inlay_hints::HintStyle;

pub(super) fn format_node_id(index: usize) -> String {
    format!("n{index}")
}

pub(super) fn format_edge_id(index: usize) -> String {
    format!("e{index}")
}

/// Escapes `text` for a quoted label, in which Graphviz interprets both backslash escapes and
/// entities.
fn escape_label(text: &str) -> String {
    let text = sanitize_control_characters(text).replace('\\', "\\\\").replace('"', "\\\"");
    text.replace('&', "&amp;").replace('\t', " ")
}

/// Joins `lines`, ending each with `\l`, which aligns it to the left.
fn format_label<'l>(lines: impl IntoIterator<Item = &'l String>) -> String {
    lines.into_iter().map(|line| escape_label(line) + "\\l").collect()
}

/// Returns the fill color and pen width. Hotter is darker and thicker, so the graph is readable
/// without hue.
fn get_fill_and_pen_width(style: HintStyle) -> (&'static str, f32) {
    match style {
        HintStyle::Hottest => ("#f7a65f", 3.0),
        HintStyle::Hot => ("#fcd5aa", 2.0),
        HintStyle::Warm => ("#fef3e4", 1.0),
        _ => ("#ffffff", 1.0),
    }
}

fn format_node((index, GraphNode { lines, style, .. }): (usize, &GraphNode)) -> String {
    let id = format_node_id(index);
    let class = style.name();
    let (fill, width) = get_fill_and_pen_width(*style);
    let peripheries = if index == 0 { 2 } else { 1 };
    let label = format_label(lines);
    format!(
        "  {id} [id={id}, class={class}, fillcolor=\"{fill}\", penwidth={width}, \
         peripheries={peripheries}, label=\"{label}\"];\n"
    )
}

fn format_edge((index, edge): (usize, &GraphEdge)) -> String {
    let [from, to] = [edge.from, edge.to].map(format_node_id);
    let id = format_edge_id(index);
    let class = edge.style.name();
    let (_, width) = get_fill_and_pen_width(edge.style);
    // Graphviz draws an edge with a larger weight shorter and straighter.
    let weight = width.powi(3);
    let line_style = if edge.is_dashed { "dashed" } else { "solid" };
    let label = escape_label(&edge.label);
    format!(
        "  {from} -> {to} [id={id}, class={class}, penwidth={width}, weight={weight}, \
         style={line_style}, label=\" {label} \"];\n"
    )
}

impl GraphView {
    /// Returns the DOT source. With `has_caption`, the title and notes are above the graph.
    pub fn to_dot(&self, has_caption: bool) -> String {
        let direction = if self.kind == GraphKind::ControlFlow { "TB" } else { "LR" };
        let caption = if has_caption {
            format_label([&self.title].into_iter().chain(&self.notes))
        } else {
            String::new()
        };
        let font = "fontname=Courier, fontsize=10";
        let header = format!(
            "digraph hotlens {{\n  \
             graph [rankdir={direction}, nodesep=0.2, ranksep=0.25, {font}, labelloc=t, \
             labeljust=l, label=\"{caption}\"];\n  \
             node [shape=box, style=\"rounded,filled\", height=0.3, {font}];\n  \
             edge [arrowsize=0.6, {font}];\n"
        );
        let nodes = self.nodes.iter().enumerate().map(format_node);
        let edges = self.edges.iter().enumerate().map(format_edge);
        [header].into_iter().chain(nodes).chain(edges).chain(["}\n".into()]).collect()
    }
}
