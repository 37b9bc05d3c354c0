//! Maps each source line of a frame to the blocks that have code on it.

use hotlens_engine::BlockId;
use hotlens_engine::model::function::Position;
use hotlens_formats::llvm::ir::Opcode;
use oxc_index::{IndexVec, index_vec};
use rustc_hash::FxHashSet;

use super::function_context::{FunctionContext, get_block_base_name};
use super::inline_frames::{FrameId, ROOT_FRAME};

/// The first suspension state of a Rust coroutine. States 0 to 2 are unresumed, returned and
/// panicked.
const FIRST_SUSPENSION_STATE: usize = 3;

pub(super) type LineBlocks = Vec<(Position, BlockId)>;

/// Returns the sorted lines of each displayed frame. Columns are 0.
pub(super) fn collect_lines(context: &FunctionContext) -> IndexVec<FrameId, LineBlocks> {
    let FunctionContext { body, frames, loops, headers, entry_blocks, .. } = context;
    let mut code = index_vec![LineBlocks::new(); frames.list.len()];
    let mut jumps = index_vec![LineBlocks::new(); frames.list.len()];
    let awaits = find_await_positions(context);
    let to_line_position = |position| Position { column: 0, ..position };
    for (block, instruction, location) in
        frames.iter_code(body).filter(|&(block, ..)| loops.dominators.is_reachable(block))
    {
        if headers[location.frame].is_none() || awaits.contains(&location.position) {
            continue;
        }
        if instruction.opcode == Opcode::Jump {
            jumps[location.frame].extend(
                find_block_for_jump(context, block)
                    .map(|block| (to_line_position(location.position), block)),
            );
        } else {
            code[location.frame].push((to_line_position(location.position), block));
        }
    }
    // An already inlined call executes as often as its callee's entry block.
    for ((id, frame), &entry) in frames.list.iter_enumerated().zip(entry_blocks) {
        code[id].extend(headers[id].zip(entry));
        if let Some(call) = frame.call
            && let Some(entry) = entry
            && headers[call.frame].is_some()
            && !awaits.contains(&call.position)
        {
            code[call.frame].push((to_line_position(call.position), entry));
        }
    }
    for (lines, jumps) in code.iter_mut().zip(jumps) {
        // The jump that ends a statement reuses one of its lines. A jump counts only on a line
        // without other code, as for `break`.
        let with_code: FxHashSet<Position> = lines.iter().map(|&(line, _)| line).collect();
        lines.extend(jumps.into_iter().filter(|(line, _)| !with_code.contains(line)));
        lines.sort_unstable();
        lines.dedup();
    }
    if context.is_coroutine {
        // The header line belongs to the `async fn`, which is called once however often its
        // coroutine is polled.
        code[ROOT_FRAME].retain(|&(line, _)| Some(line) != headers[ROOT_FRAME]);
    }
    code
}

/// Returns the positions of the `.await` expressions. Their code executes at every poll, and
/// the rest of their line only once.
fn find_await_positions(context: &FunctionContext) -> FxHashSet<Position> {
    if !context.is_coroutine {
        return FxHashSet::default();
    }
    let dispatch = context
        .body
        .graph
        .blocks()
        .find(|&block| context.body.get_terminator(block).opcode == Opcode::Switch);
    let states = dispatch.map_or(&[][..], |block| context.body.get_label_edges(block));
    // The first label is the switch's default.
    let resumed =
        states.iter().skip(1 + FIRST_SUSPENSION_STATE).map(|&edge| context.body.graph.target(edge));
    resumed
        .filter_map(|block| {
            context.frames.find_position_in_frame(
                ROOT_FRAME,
                (*context.frames.get_block_locations(context.body, block).last()?)?,
            )
        })
        .collect()
}

/// Returns the block whose count applies to the line of the jump that ends `block`.
fn find_block_for_jump(context: &FunctionContext, block: BlockId) -> Option<BlockId> {
    let target = context.body.graph.successors(block).next()?;
    let base_name = get_block_base_name(context.body, target);
    // The only code of `do`, `for (;;)` and `loop` is the jump into the loop, so their line
    // gets the iteration count.
    if context.loops.is_header(target)
        && (context.is_rust
            || matches!(base_name, "do.body" | "for.cond" | "while.body" | "skipcount"))
    {
        let is_loop_entry = !context.loops.dominators.dominates(target, block);
        let has_latch_at_same_position = || {
            context.body.graph.predecessors(target).any(|latch| {
                latch != block
                    && get_jump_position(context, latch) == get_jump_position(context, block)
            })
        };
        return Some(if is_loop_entry && (!context.is_rust || has_latch_at_same_position()) {
            target
        } else {
            block
        });
    }
    // The jump past the counter of a `case` keeps the location of the statement before it.
    (base_name != "skipcount").then_some(block)
}

fn get_jump_position(context: &FunctionContext, block: BlockId) -> Option<Position> {
    context
        .frames
        .get_block_locations(context.body, block)
        .last()?
        .map(|location| location.position)
}
