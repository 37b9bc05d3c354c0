//! Recovers source-level branches from GIMPLE's conditional jumps.

use std::collections::BTreeSet;

use hotlens_engine::model::function::{Arm, Branch, BranchKind, Position};
use hotlens_engine::{BlockId, EdgeId};
use hotlens_formats::gcc::gimple::statement::{GimpleLocation, StatementKind};

use super::analysis::GimpleAnalysis;

/// The maximum number of conditional jumps in one source condition. Handwritten code stays below
/// it.
const MAX_CONDITION_BLOCKS: usize = 64;

pub(super) fn find_branches<'a>(
    analysis: &GimpleAnalysis<'_, 'a>,
    position: &mut impl FnMut(GimpleLocation<'a>) -> Position,
) -> Vec<Branch> {
    let graph = &analysis.graph;
    let mut branches = Vec::new();
    let mut is_visited = analysis.graph.create_block_map(false);
    let arm = |edges: Vec<EdgeId>| Arm {
        line: find_first_location(analysis, graph.target(edges[0])).map(|location| location.line),
        edges,
    };
    for &head in analysis.loops.dominators.reverse_postorder() {
        let Some(last) = analysis.get_statements(head).last() else { continue };
        let Some(location) = last.location else { continue };
        if last.kind == StatementKind::Switch && graph.outgoing(head).len() > 1 {
            let arms = graph.outgoing(head).map(|edge| arm(vec![edge])).collect();
            branches.push(Branch {
                kind: BranchKind::Switch,
                position: position(location),
                head,
                arms,
            });
        } else if !is_visited[head]
            && let Some(condition_blocks) = find_condition_blocks(analysis, head)
        {
            for &condition_block in &condition_blocks {
                is_visited[condition_block] = true;
            }
            let Some(true_successor) = find_true_successor(analysis, &condition_blocks) else {
                continue;
            };
            let edges = graph
                .incoming(true_successor)
                .iter()
                .copied()
                .filter(|&edge| condition_blocks.contains(&graph.source(edge)))
                .collect();
            // GCC emits a loop's condition after its body.
            let kind = if true_successor <= head
                && (analysis.loops.is_header(head)
                    || analysis.loops.get_enclosing_loop(head).is_some())
            {
                BranchKind::Loop
            } else {
                BranchKind::If
            };
            branches.push(Branch {
                kind,
                position: position(location),
                head,
                arms: vec![arm(edges)],
            });
        }
    }
    branches
}

fn find_first_location<'a>(
    analysis: &GimpleAnalysis<'_, 'a>,
    block: BlockId,
) -> Option<GimpleLocation<'a>> {
    analysis
        .get_statements(block)
        .iter()
        .filter(|statement| statement.kind != StatementKind::Prediction)
        .find_map(|statement| statement.location)
}

/// Returns the longest chain of conditional blocks from `head` that has two outcomes and starts no
/// new source statement.
fn find_condition_blocks(analysis: &GimpleAnalysis, head: BlockId) -> Option<Vec<BlockId>> {
    let graph = &analysis.graph;
    let mut outcomes: BTreeSet<BlockId> =
        analysis.get_conditional_edges(head)?.map(|edge| graph.target(edge)).into();
    let mut condition_blocks = vec![head];
    let mut complete_length = 1;
    while condition_blocks.len() < MAX_CONDITION_BLOCKS {
        let continues_condition = |&&block: &&BlockId| {
            !condition_blocks.contains(&block)
                && analysis.get_conditional_edges(block).is_some()
                && analysis
                    .get_statements(block)
                    .iter()
                    .all(|statement| statement.kind != StatementKind::BeginStatement)
                && graph.predecessors(block).all(|from| condition_blocks.contains(&from))
        };
        let Some(&next) = outcomes.iter().find(continues_condition) else { break };
        outcomes.remove(&next);
        outcomes.extend(graph.successors(next));
        condition_blocks.push(next);
        if outcomes.len() == 2 {
            complete_length = condition_blocks.len();
        }
    }
    condition_blocks.truncate(complete_length);
    Some(condition_blocks)
}

/// Returns the successor for a true condition. GCC may swap the arms of `?:` and negate its
/// condition, so the arm that comes first in the source is the true arm.
fn find_true_successor(analysis: &GimpleAnalysis, condition_blocks: &[BlockId]) -> Option<BlockId> {
    let graph = &analysis.graph;
    let [first, second] =
        analysis.get_conditional_edges(*condition_blocks.last()?)?.map(|edge| graph.target(edge));
    let get_arm_start = |arm: BlockId| {
        let is_exclusive = arm > condition_blocks[0]
            && graph.predecessors(arm).all(|from| condition_blocks.contains(&from));
        if !is_exclusive {
            return None;
        }
        find_first_location(analysis, arm).map(|start| (start.line, start.column))
    };
    match (get_arm_start(first), get_arm_start(second)) {
        (Some(first_start), Some(second_start)) if first_start > second_start => Some(second),
        _ => Some(first),
    }
}
