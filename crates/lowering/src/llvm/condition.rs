//! Finds the condition of a conditional branch, looking through the casts and negations that front
//! ends wrap it in.

use hotlens_engine::BlockId;
use hotlens_formats::llvm::ir::{IrBody, IrInstruction, Opcode};

#[derive(Default)]
pub(super) struct BranchCondition<'b, 'a> {
    /// The innermost comparison, and whether the branch takes its first edge when the comparison is
    /// true.
    pub comparison: Option<(&'b IrInstruction<'a>, bool)>,
    /// The call whose result is the condition, and whether the branch takes its first edge when the
    /// result is true.
    pub call: Option<(&'b IrInstruction<'a>, bool)>,
    /// Whether `__builtin_expect` or a similar hint predicts the first edge.
    pub expected: Option<bool>,
}

/// Returns the condition of the terminator of `block`. A return is treated as a branch whose first
/// edge returns true.
pub(super) fn find_condition<'b, 'a>(
    body: &'b IrBody<'a>,
    block: BlockId,
) -> BranchCondition<'b, 'a> {
    let mut condition = BranchCondition::default();
    let terminator = body.get_terminator(block);
    if !matches!(terminator.opcode, Opcode::Branch | Opcode::Return) {
        return condition;
    }
    let mut operand_name = terminator.get_first_local_operand();
    let mut is_true_on_first_edge = true;
    // A comparison with zero is only a wrapper if its operand turns out to be a Boolean value.
    let mut operand_polarity = true;
    // The result of an invoke is used in the next block.
    let predecessor_terminator =
        body.graph.predecessors(block).take(1).map(|from| body.get_terminator(from));
    for instruction in body.get_instructions(block).iter().rev().chain(predecessor_terminator) {
        if operand_name != Some(instruction.result) {
            continue;
        }
        let is_expect_intrinsic =
            instruction.get_intrinsic_name().is_some_and(|name| name.starts_with("llvm.expect"));
        operand_name = match instruction.opcode {
            Opcode::Extend => instruction.get_first_local_operand(),
            Opcode::Xor if instruction.get_operand(1) == "true" => {
                is_true_on_first_edge ^= true;
                instruction.get_first_local_operand()
            }
            Opcode::Call if is_expect_intrinsic => {
                let value = instruction.iter_argument_values().nth(1);
                let expected_value = value
                    .filter(|value| !value.starts_with('%'))
                    .map(|value| !matches!(value, "0" | "false"));
                condition.expected = expected_value.map(|expected_value| {
                    expected_value == (is_true_on_first_edge == operand_polarity)
                });
                instruction.get_local_argument(0)
            }
            Opcode::Compare => {
                is_true_on_first_edge = is_true_on_first_edge == operand_polarity;
                condition.comparison = Some((instruction, is_true_on_first_edge));
                let zero_comparison =
                    instruction.parse_comparison().filter(|comparison| comparison.right == "0");
                let predicate = zero_comparison.map(|comparison| comparison.predicate);
                operand_polarity = predicate == Some("ne");
                match predicate {
                    Some("ne" | "eq") => instruction.get_first_local_operand(),
                    _ => None,
                }
            }
            _ => {
                condition.call = instruction
                    .is_function_call()
                    .then_some((instruction, is_true_on_first_edge == operand_polarity));
                None
            }
        };
    }
    condition
}
