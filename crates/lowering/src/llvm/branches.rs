//! Recovers source-level branches from an IR CFG. Clang's block names identify each construct.
//! rustc's blocks have no such names, so each of its branches is modeled as a switch between target
//! lines.

use hotlens_engine::model::function::{Arm, Branch, BranchKind};
use hotlens_engine::{BlockId, EdgeId};
use hotlens_formats::llvm::ir::Opcode;

use super::function_context::{FunctionContext, get_block_base_name};
use super::inline_frames::{FrameId, FrameLocation};

/// The maximum number of blocks searched for the first line of an arm.
const MAX_EMPTY_BLOCKS: usize = 4;

/// Returns each source branch with the frame that contains it.
pub(super) fn find_branches(context: &FunctionContext) -> Vec<(FrameId, Branch)> {
    let mut branches = Vec::new();
    for block in context.body.graph.blocks() {
        if context.loops.dominators.is_reachable(block) {
            branches.extend(find_conditional_branch(context, block));
            branches.extend(find_switch_branch(context, block));
        }
    }
    branches
}

fn find_displayed_location(context: &FunctionContext, head: BlockId) -> Option<FrameLocation> {
    context
        .frames
        .get_block_locations(context.body, head)
        .last()?
        .filter(|location| context.headers[location.frame].is_some())
}

/// Returns the `if` or loop branch whose true edges lead to `arm`.
fn find_conditional_branch(context: &FunctionContext, arm: BlockId) -> Option<(FrameId, Branch)> {
    let kind = match get_block_base_name(context.body, arm) {
        "if.then" | "cond.true" => BranchKind::If,
        "for.body" | "while.body" | "do.body" => BranchKind::Loop,
        _ => return None,
    };
    let graph = &context.body.graph;
    let dominators = &context.loops.dominators;
    let is_conditional_edge = |&edge: &EdgeId| {
        let source = graph.source(edge);
        context.body.get_terminator(source).opcode == Opcode::Branch
            && dominators.is_reachable(source)
    };
    let edges: Vec<EdgeId> =
        graph.incoming(arm).iter().copied().filter(is_conditional_edge).collect();
    let last_condition = graph.source(*edges.last()?);
    let false_successor = graph.successors(last_condition).find(|&successor| successor != arm)?;

    let mut head = last_condition;
    if kind == BranchKind::If {
        // The first of several conditional blocks dominates both outcomes.
        while !(dominators.dominates(head, arm) && dominators.dominates(head, false_successor)) {
            head = dominators.get_immediate_dominator(head)?;
        }
    }
    let FrameLocation { frame, position, .. } = find_displayed_location(context, head)?;
    let arms = vec![Arm { edges, line: find_first_line(context, frame, arm) }];
    Some((frame, Branch { kind, position, head, arms }))
}

fn find_switch_branch(context: &FunctionContext, head: BlockId) -> Option<(FrameId, Branch)> {
    let graph = &context.body.graph;
    let terminator = context.body.get_terminator(head);
    let is_statement = if context.is_rust {
        matches!(terminator.opcode, Opcode::Branch | Opcode::Switch)
            && terminator.get_first_local_operand().is_some()
            && context.is_normal[head]
    } else {
        // Clang also emits switches to resume after cleanups, and for the orderings of atomics.
        terminator.opcode == Opcode::Switch
            && !terminator
                .get_first_local_operand()
                .is_some_and(|value| value.starts_with("cleanup.dest"))
            && graph.successors(head).any(|block| {
                matches!(get_block_base_name(context.body, block), "sw.bb" | "sw.default")
            })
    };
    if !is_statement {
        return None;
    }
    let FrameLocation { frame, position, .. } = find_displayed_location(context, head)?;
    // The checks that rustc adds are not the user's branches.
    let edges = graph
        .outgoing(head)
        .filter(|&edge| !context.is_rust || !context.is_failed_check(graph.target(edge)));
    let arms: Vec<Arm> = edges
        .map(|edge| Arm {
            edges: vec![edge],
            line: find_first_line(context, frame, graph.target(edge)),
        })
        .collect();
    (arms.len() > 1).then_some((frame, Branch { kind: BranchKind::Switch, position, head, arms }))
}

fn find_first_line(context: &FunctionContext, frame: FrameId, block: BlockId) -> Option<u32> {
    let next = |&block: &BlockId| {
        let is_forwarding =
            context.is_rust && context.body.get_terminator(block).opcode == Opcode::Jump;
        if is_forwarding { context.body.graph.successors(block).next() } else { None }
    };
    for block in std::iter::successors(Some(block), next).take(MAX_EMPTY_BLOCKS) {
        let locations = context.frames.get_block_locations(context.body, block);
        for (instruction, &location) in context.body.get_instructions(block).iter().zip(locations) {
            if instruction.is_code()
                && let Some(location) = location
                && let Some(position) = context.frames.find_position_in_frame(frame, location)
            {
                return Some(position.line);
            }
        }
    }
    None
}
