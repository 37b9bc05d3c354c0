//! Determines whether the absence of a source block after optimization proves that it was
//! unreachable.
//!
//! Code that leaves no instruction was either folded into its surroundings or found unreachable. A
//! call with side effects cannot be folded, so a missing block that contains one never executed.

use hotlens_engine::BlockId;
use hotlens_engine::model::function::FunctionId;
use hotlens_engine::model::instrumented::Confidence;
use hotlens_formats::llvm::ir::{IrBody, IrInstruction, IrModule, Opcode};
use oxc_index::{IndexVec, index_vec};

use super::source_functions::{IrAnalysis, SourceModule};

/// Deeper call chains are assumed to be removable, which only leaves counts unknown.
const MAX_CALL_DEPTH: usize = 12;

pub(super) struct DeadCodeAnalysis {
    /// For each block, the confidence that it never executed if none of its instructions remain.
    pub blocks: IndexVec<FunctionId, IndexVec<BlockId, Option<Confidence>>>,
}

impl DeadCodeAnalysis {
    pub fn new(source: &SourceModule, optimized: &IrModule) -> DeadCodeAnalysis {
        let create_empty_table = |analysis: &IrAnalysis| analysis.body.graph.create_block_map(None);
        let mut blocks: IndexVec<FunctionId, _> =
            source.analyses.iter().map(create_empty_table).collect();
        let mut internal_calls = Vec::new();
        for (function, analysis) in source.analyses.iter_enumerated() {
            let calls = analysis.body.iter_function_calls();
            for (block, call) in calls.filter(|(_, call)| !is_removable(source, optimized, call)) {
                match call.get_direct_callee().and_then(|name| source.find_function(name)) {
                    Some(callee) => internal_calls.push((function, block, callee)),
                    None => blocks[function][block] = Some(Confidence::Removed),
                }
            }
        }

        let mut call_confidence = index_vec![None; blocks.len()];
        let mut changed: Vec<FunctionId> = blocks.indices().collect();
        for _ in 0..MAX_CALL_DEPTH {
            for function in changed.drain(..) {
                call_confidence[function] =
                    classify_removed_call(source.analyses[function].body, &blocks[function]);
            }
            for &(caller, block, callee) in &internal_calls {
                if call_confidence[callee] > blocks[caller][block] {
                    blocks[caller][block] = call_confidence[callee];
                    changed.push(caller);
                }
            }
            changed.dedup();
        }
        DeadCodeAnalysis { blocks }
    }
}

/// Returns the confidence that a call of this function never executed if none of its instructions
/// remain.
fn classify_removed_call(
    body: &IrBody,
    blocks: &IndexVec<BlockId, Option<Confidence>>,
) -> Option<Confidence> {
    let graph = &body.graph;
    let may_be_folded = |block: BlockId| blocks[block] != Some(Confidence::Removed);
    let reached = graph.find_reachable_blocks(|edge| may_be_folded(graph.source(edge)));
    let returns = |block: BlockId| body.get_terminator(block).opcode == Opcode::Return;
    if graph.blocks().any(|block| reached[block] && may_be_folded(block) && returns(block)) {
        blocks.iter().any(Option::is_some).then_some(Confidence::ProbablyRemoved)
    } else {
        Some(Confidence::Removed)
    }
}

/// Returns whether `call` may be deleted without its callee being inlined.
fn is_removable(source: &SourceModule, optimized: &IrModule, call: &IrInstruction) -> bool {
    let Some(name) = call.get_direct_callee() else { return false };
    let attributes = source.module.get_call_attributes(call);
    attributes.is_removable
        || match optimized.find_function(name) {
            Some(declared) => optimized.functions[declared].attributes.is_removable,
            // The optimizer folds calls of known library functions, such as `fputs("", file)`, and
            // drops the declaration with the last call.
            None => source.find_function(name).is_none() && !attributes.no_return,
        }
}
