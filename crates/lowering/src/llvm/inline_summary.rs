//! Computes the inline summary of a function: its size, and what blocks inlining it.

use hotlens_engine::model::instrumented::{InlineBlocker, InlineSummary};
use hotlens_engine::{Graph, hash_u64};
use hotlens_formats::llvm::ir::{IrBody, IrFunction, IrInstruction, Opcode};
use rustc_hash::FxHashSet;

/// The call, the return, and the register saves around them.
const CALL_SIZE: u32 = 6;
/// The range check and the jump through a table.
const SWITCH_SIZE: u32 = 4;

pub(super) fn estimate_call_size(call: &IrInstruction) -> u32 {
    CALL_SIZE + call.iter_arguments().count() as u32
}

pub(super) fn build_inline_summary(
    function: &IrFunction,
    body: &IrBody,
    returns_twice: bool,
    is_address_taken: bool,
) -> InlineSummary {
    let entry = body.get_instructions(Graph::ENTRY).iter();
    let slots: FxHashSet<&str> =
        entry.filter(|slot| slot.opcode == Opcode::Alloca).map(|slot| slot.result).collect();
    let size = |instruction: &IrInstruction| match instruction.opcode {
        _ if !instruction.is_code() => 0,
        _ if instruction.is_function_call() => estimate_call_size(instruction),
        Opcode::Switch => SWITCH_SIZE + instruction.iter_case_values().count() as u32,
        // These are folded into other instructions.
        Opcode::Hoistable | Opcode::Extend | Opcode::Jump | Opcode::Return => 0,
        // A local variable is promoted to a register.
        Opcode::Move | Opcode::Store if !slots.is_empty() => u32::from(
            !instruction.get_second_local_operand().is_some_and(|address| slots.contains(address)),
        ),
        _ => 1,
    };
    let find_blocker = |(block, instruction): (_, &IrInstruction)| match instruction.opcode {
        Opcode::ComputedJump => Some(InlineBlocker::ComputedGoto),
        Opcode::Alloca
            if block != Graph::ENTRY || instruction.get_second_local_operand().is_some() =>
        {
            Some(InlineBlocker::DynamicAlloca)
        }
        _ => instruction
            .get_intrinsic_name()?
            .starts_with("llvm.va_start")
            .then_some(InlineBlocker::Variadic),
    };
    let features =
        function.attributes.features.split(',').filter_map(|name| name.strip_prefix('+'));
    let hash =
        |name: &str| name.bytes().fold(0, |hash, byte| hash_u64(hash ^ u64::from(byte))) as u32;
    InlineSummary {
        sizes: body
            .graph
            .blocks()
            .map(|block| body.get_instructions(block).iter().map(size).sum())
            .collect(),
        blocker: (function.is_interposable.then_some(InlineBlocker::Interposable))
            .or(returns_twice.then_some(InlineBlocker::ReturnsTwice))
            .or_else(|| body.iter_instructions().find_map(find_blocker)),
        discardable: function.is_discardable && !is_address_taken,
        features: features.map(hash).collect(),
    }
}
