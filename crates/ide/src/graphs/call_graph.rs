//! The call graph around a function: its hottest callers and callees, and their hot callers and
//! callees.

use std::collections::{BTreeMap, BTreeSet};

use hotlens_analysis::Snapshot;
use hotlens_analysis::query::call_graph::{CallHierarchyEdge, list_callees, list_callers};
use hotlens_analysis::query::functions::SourceFunction;
use hotlens_analysis::query::source_location::SourceLocation;
use hotlens_analysis::remarks::inline::InlineOutcome;

use super::{GraphEdge, GraphNode, GraphView};
use crate::format::labels::get_outcome_label;
use crate::format::metrics::format_metrics;
use crate::inlay_hints::HintStyle;

/// The maximum number of call edges followed from a function, indexed by its distance from the
/// root.
const MAX_FAN_OUT: [usize; 2] = [8, 2];

#[derive(Clone, Copy, PartialEq, Eq)]
enum CallDirection {
    Callers,
    Callees,
}

pub(super) fn build_call_graph(
    graph_view: &mut GraphView,
    snapshot: &Snapshot,
    root: &SourceFunction,
) {
    graph_view.notes.push("A dashed arrow is a call that was inlined.".into());
    let create_node_key =
        |name: &str, function: Option<&SourceFunction>| -> (String, Option<SourceLocation>) {
            (name.into(), function.map(|function| function.location.clone()))
        };
    let mut nodes = BTreeMap::new();
    nodes.insert(
        create_node_key(&root.name, Some(root)),
        graph_view.add_node(GraphNode::from_function(root)),
    );
    let mut added_edges = BTreeSet::new();
    let mut frontier =
        vec![(0, root.clone(), CallDirection::Callers), (0, root.clone(), CallDirection::Callees)];
    for (distance, fan_out) in MAX_FAN_OUT.into_iter().enumerate() {
        for (current_node, function, direction) in std::mem::take(&mut frontier) {
            let (mut call_edges, noun) = match direction {
                CallDirection::Callers => (list_callers(snapshot, &function), "caller"),
                CallDirection::Callees => (list_callees(snapshot, &function), "callee"),
            };
            call_edges.retain(|call_edge| {
                if distance == 0 {
                    root.metrics.is_never_executed() || !call_edge.metrics.is_never_executed()
                } else {
                    call_edge.metrics.is_hot()
                }
            });
            if distance == 0 {
                graph_view.add_omission_note(call_edges.len().saturating_sub(fan_out), noun);
            }
            for call_edge in call_edges.iter().take(fan_out) {
                let key = create_node_key(&call_edge.name, call_edge.function.as_ref());
                let neighbor_node = *nodes.entry(key).or_insert_with(|| {
                    let neighbor_node = graph_view.add_node(create_node(call_edge));
                    if let Some(function) = &call_edge.function {
                        frontier.push((neighbor_node, function.clone(), direction));
                    }
                    neighbor_node
                });
                let (from, to) = if direction == CallDirection::Callers {
                    (neighbor_node, current_node)
                } else {
                    (current_node, neighbor_node)
                };
                if added_edges.insert((from, to)) {
                    graph_view.edges.push(create_edge(from, to, call_edge));
                }
            }
        }
    }
}

fn create_node(call_edge: &CallHierarchyEdge) -> GraphNode {
    call_edge.function.as_ref().map(GraphNode::from_function).unwrap_or_else(|| GraphNode {
        lines: vec![call_edge.name.clone()],
        style: HintStyle::Estimated,
        location: call_edge.sites.first().map(|site| site.location.clone()),
        function: None,
    })
}

fn create_edge(from: usize, to: usize, call_edge: &CallHierarchyEdge) -> GraphEdge {
    let outcome = call_edge.get_inline_outcome();
    let uncertain_outcome = outcome
        .filter(|outcome| matches!(outcome, InlineOutcome::Mixed | InlineOutcome::DeferredToLto));
    GraphEdge {
        from,
        to,
        label: format_metrics(&call_edge.metrics)
            + &uncertain_outcome
                .map_or(String::new(), |outcome| format!(", {}", get_outcome_label(outcome))),
        style: HintStyle::from_metrics(&call_edge.metrics),
        is_dashed: outcome == Some(InlineOutcome::Inlined),
        location: call_edge.sites.first().map(|site| site.location.clone()),
    }
}
