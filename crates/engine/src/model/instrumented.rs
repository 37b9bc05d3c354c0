//! A function as it was when counters were inserted, and its mapping to the source CFG.

use oxc_index::IndexVec;
use serde::{Deserialize, Serialize};

use super::function::{CallId, FunctionId, InlineAttribute};
use super::instrumentation_profile::{NameHash, RecordKey};
use crate::cfg::graph::{BlockId, EdgeId, Graph};

oxc_index::define_index_type! { pub struct CopyId = u32; }

/// A function as it was when counters were inserted. It has a record in the profile.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct InstrumentedFunction {
    /// The record's name. With internal linkage, it starts with the path of the unit.
    pub name: String,
    pub key: RecordKey,
    /// The function's ident in GCC's `.gcda` file.
    pub ident: Option<u32>,
    pub counter_count: u32,
    pub graph: Graph,
    /// The index of each block counter, with its block.
    pub counters: Vec<(u32, BlockId)>,
    /// The function itself, then its inlinees. Callers precede their callees.
    pub copies: IndexVec<CopyId, BodyCopy>,
    /// Set if the record counts only one function: that of the first copy, or one of its MIR
    /// inlinees.
    pub counted_function: Option<FunctionId>,
    /// The exits that do not return to the caller.
    pub abnormal_exits: Vec<(BlockId, AbnormalExitKind)>,
    pub calls: Vec<InstrumentedCall>,
    /// It calls `setjmp`, so a `longjmp` in a callee may return into it.
    pub returns_twice: bool,
    pub inline_summary: InlineSummary,
}

impl InstrumentedFunction {
    pub fn get_function_id(&self) -> FunctionId {
        self.counted_function.unwrap_or(self.copies[CopyId::new(0)].function)
    }

    /// Returns whether the record counts the function itself, rather than one of its MIR inlinees.
    pub fn counts_outer_function(&self) -> bool {
        self.get_function_id() == self.copies[CopyId::new(0)].function
    }
}

/// The inliner's summary of a function, like GCC's `ipa_fn_summary`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct InlineSummary {
    /// The size of each block, in instructions.
    pub sizes: IndexVec<BlockId, u32>,
    pub blocker: Option<InlineBlocker>,
    /// Only direct calls in its own unit need this definition.
    pub discardable: bool,
    /// The hash of each target feature that it may use. A caller must have all of them.
    pub features: Vec<u32>,
}

/// The reason why inlining a call is not legal or viable, regardless of its cost.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum InlineBlocker {
    NoBody,
    NoInlineAttribute,
    Unoptimized,
    Interposable,
    Variadic,
    ComputedGoto,
    ReturnsTwice,
    DynamicAlloca,
    TargetFeatureMismatch,
    /// The target has too small a fraction of an indirect call's count to be promoted.
    RareTarget,
    /// The compiler rejected the call for another reason.
    RejectedByCompiler,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AbnormalExitKind {
    Unwind,
    /// `longjmp` or `exit`, which bypass landing pads.
    Jump,
}

/// A call that was not yet inlined when counters were inserted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct InstrumentedCall {
    pub block: BlockId,
    pub target: InstrumentedCallTarget,
    pub has_landing_pad: bool,
    /// The call in the source, if that is known.
    pub origin: Option<(CopyId, CallId)>,
    /// The size in instructions, including argument setup.
    pub size: u32,
    pub inline_attribute: InlineAttribute,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum InstrumentedCallTarget {
    Direct(NameHash),
    /// An indirect call, with the index of its value site in the record.
    Indirect(u32),
}

/// One copy of a source function within an instrumented function.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BodyCopy {
    pub function: FunctionId,
    /// The call that this copy replaced, if that is known.
    pub call: Option<(CopyId, CallId)>,
    pub block_mapping: BlockMapping,
    /// The index of each indirect call's value site in the record.
    pub target_sites: Vec<(CallId, u32)>,
}

/// How the source blocks of a copy map to instrumented blocks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum BlockMapping {
    /// Nothing was optimized: the instrumented CFG is the source CFG.
    Identity,
    Optimized(OptimizedMapping),
}

/// Maps a source function's CFG to its optimized, instrumented code.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct OptimizedMapping {
    /// Ordered by increasing confidence.
    pub correspondences: Vec<BlockCorrespondence>,
    pub branch_constraints: Vec<BranchConstraint>,
    /// The back edges of loops that were optimized out, and so were never taken.
    pub removed_edges: Vec<EdgeId>,
    /// A self-recursive tail call became a jump, so the body executes more often than the function
    /// is entered.
    pub has_eliminated_tail_recursion: bool,
}

/// States that the count of the source `block` is the sum of the counts of `instrumented_blocks`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BlockCorrespondence {
    pub block: BlockId,
    pub confidence: Confidence,
    pub instrumented_blocks: Vec<BlockId>,
}

/// The confidence that a source block's surviving code executes exactly as often as the block.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Confidence {
    /// A call was optimized out that has a side effect, unless its arguments rule that out.
    ProbablyRemoved,
    /// The block is a join point, and jump threading may have routed some paths around it.
    Join,
    LoopHeader,
    /// The block has a side effect but was optimized out, so it is unreachable.
    Removed,
    /// Code without side effects, which may have been sunk into a successor.
    SideEffectFree,
    /// A call or a store, which is neither moved nor speculated.
    SideEffect,
}

/// Gives the count of a source `edge`, provided that `instrumented_block` executed as often as the
/// edge's branch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BranchConstraint {
    pub edge: EdgeId,
    pub instrumented_block: BlockId,
    pub taken: TakenCountSource,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum TakenCountSource {
    Edge(EdgeId),
    /// The counter of a `select` instruction.
    Counter(u32),
}
