//! Extracts the features for static branch prediction from LLVM IR.

use hotlens_engine::BlockId;
use hotlens_engine::branch_probability::features::BlockEffect;
use hotlens_engine::branch_probability::function_summary::{
    BlockSummary, FunctionSummary, add_interprocedural_features,
};
use hotlens_engine::cfg::loops::LoopInfo;
use hotlens_formats::llvm::ir::{IrBody, IrCallee, IrFunction, IrInstruction, IrModule, Opcode};
use rayon::prelude::*;

use super::condition::find_condition;
use super::value_definitions::IrValues;
use crate::branch_features::{add_value_features, classify_call_effect};

/// The odds that LLVM assigns to the expected outcome of `__builtin_expect`.
const BUILTIN_EXPECT_ODDS: f64 = 2000.0;

/// Returns a summary for each function that has a body, in order.
pub(super) fn build_summaries(module: &IrModule) -> Vec<FunctionSummary> {
    let mut defined = 0..;
    let ids: Vec<_> = module
        .functions
        .iter()
        .map(|function| function.body.as_ref().and_then(|_| defined.next()))
        .collect();
    let summaries = module.functions.par_iter().filter_map(|function| {
        let body = function.body.as_ref()?;
        Some((&body.graph, build_summary(module, function, body, &ids)))
    });
    let mut summaries: Vec<_> = summaries.collect();
    add_interprocedural_features(&mut summaries);
    summaries.into_iter().map(|(_, summary)| summary).collect()
}

fn build_summary(
    module: &IrModule,
    function: &IrFunction,
    body: &IrBody,
    ids: &[Option<usize>],
) -> FunctionSummary {
    let graph = &body.graph;
    let loops = LoopInfo::new(&body.graph);
    let values = IrValues::new(body, &loops);
    let mut summary = FunctionSummary::new(graph);
    for (block, instruction) in body.iter_instructions() {
        let block_summary = &mut summary.blocks[block];
        let is_access = instruction.mnemonic == "load" || instruction.opcode == Opcode::Store;
        let counts_toward_size = match instruction.opcode {
            _ if is_access => !values.is_stack_access(instruction),
            Opcode::Call | Opcode::Invoke => instruction.is_code(),
            Opcode::Compare | Opcode::Select | Opcode::Switch => true,
            Opcode::Other => !matches!(instruction.mnemonic, "trunc" | "ptrtoint" | "inttoptr"),
            _ => false,
        };
        let uses_floats =
            matches!(instruction.mnemonic, "fadd" | "fsub" | "fmul" | "fdiv" | "fcmp");
        let is_arithmetic =
            uses_floats || matches!(instruction.mnemonic, "mul" | "shl" | "lshr" | "ashr" | "xor");
        block_summary.size += u32::from(counts_toward_size);
        block_summary.arithmetic_count += u32::from(is_arithmetic);
        block_summary.effects.insert_if(BlockEffect::UsesArithmetic, is_arithmetic);
        block_summary.effects.insert_if(BlockEffect::UsesFloats, uses_floats);
        block_summary.effects.insert_if(
            BlockEffect::UsesVectors,
            is_access && instruction.operands.starts_with(" <"),
        );
        block_summary.effects.insert_if(BlockEffect::Indexes, instruction.has_variable_index());
        block_summary.effects.insert_if(
            BlockEffect::Stores,
            counts_toward_size && instruction.opcode == Opcode::Store,
        );
        block_summary.effects.insert_if(BlockEffect::Returns, instruction.opcode == Opcode::Return);
        block_summary
            .effects
            .insert_if(BlockEffect::Catches, instruction.opcode == Opcode::LandingPad);
        if counts_toward_size && let Some(callee) = instruction.get_callee() {
            let index = add_call_effects(module, block_summary, instruction, callee);
            block_summary.effects.insert_if(
                BlockEffect::CallsRecursively,
                callee == IrCallee::Direct(function.name),
            );
            summary.calls.extend(index.and_then(|index| Some((block, ids[index]?))));
        }
    }
    for block in graph.blocks().filter(|&block| graph.outgoing(block).len() > 1) {
        let weights =
            parse_edge_weights(module, body, block).or_else(|| find_expected_weights(body, block));
        for (edge, weight) in graph.outgoing(block).zip(weights.unwrap_or_default()) {
            summary.explicit_weights[edge] = Some(weight);
        }
    }
    add_value_features(summary, function.name, graph, &loops, &values)
}

/// Adds the effects of `call` to `block`. Returns the callee's index in the module, if it has one.
fn add_call_effects(
    module: &IrModule,
    block: &mut BlockSummary,
    call: &IrInstruction,
    callee: IrCallee,
) -> Option<usize> {
    let effects = &mut block.effects;
    if let IrCallee::Direct(name) | IrCallee::Intrinsic(name) = callee
        && let Some(effect) = classify_call_effect(name)
    {
        effects.insert(effect);
    }
    if !call.is_function_call() {
        return None;
    }
    let attributes = module.get_call_attributes(call);
    let index = call.get_direct_callee().and_then(|name| module.find_function(name));

    effects.insert(BlockEffect::Calls);
    effects.insert_if(BlockEffect::CallsIndirectly, callee == IrCallee::Indirect);
    effects.insert_if(BlockEffect::CallsCold, attributes.is_cold);
    effects.insert_if(BlockEffect::NeverReturns, attributes.no_return);
    effects.insert_if(
        BlockEffect::CallsVariadic,
        index.is_some_and(|index| module.functions[index].is_variadic),
    );
    effects.insert_if(
        BlockEffect::PassesString,
        call.iter_globals().any(|global| module.get_global_string(global).is_some()),
    );
    index
}

/// Returns the weights that `__builtin_expect` gives the two edges of `block`.
fn find_expected_weights(body: &IrBody, block: BlockId) -> Option<Vec<f64>> {
    if body.graph.outgoing(block).len() != 2 {
        return None;
    }
    let is_first_expected = find_condition(body, block).expected?;
    Some(if is_first_expected {
        vec![BUILTIN_EXPECT_ODDS, 1.0]
    } else {
        vec![1.0, BUILTIN_EXPECT_ODDS]
    })
}

fn parse_edge_weights(module: &IrModule, body: &IrBody, block: BlockId) -> Option<Vec<f64>> {
    let node = body.get_terminator(block).find_profile_node()?;
    let labels = body.get_label_edges(block);
    let label_weights = module
        .metadata
        .parse_branch_weights(node)
        .filter(|label_weights| label_weights.len() == labels.len())?;
    let mut weights = vec![0.0; body.graph.outgoing(block).len()];
    for (edge, weight) in labels.iter().zip(label_weights) {
        weights[edge.index() - labels[0].index()] += weight;
    }
    Some(weights)
}
