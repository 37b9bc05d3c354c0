//! The per-function analyses from which lines, branches and calls are derived.

use hotlens_engine::BlockId;
use hotlens_engine::cfg::loops::LoopInfo;
use hotlens_engine::model::function::Position;
use hotlens_formats::llvm::ir::{IrBody, IrFunction, Opcode};
use oxc_index::IndexVec;

use super::inline_frames::{FrameId, InlineFrame, InlineFrames, LocationResolver};
use crate::source_graph::is_delegating_variant;

pub(super) struct FunctionContext<'l, 'm, 'a> {
    pub resolver: &'l LocationResolver<'m, 'a>,
    pub function: &'m IrFunction<'a>,
    pub body: &'m IrBody<'a>,
    pub loops: LoopInfo,
    pub frames: InlineFrames<'a>,
    /// The first line of each frame, or `None` if the frame is not displayed.
    pub headers: IndexVec<FrameId, Option<Position>>,
    pub entry_blocks: IndexVec<FrameId, Option<BlockId>>,
    /// Whether each block is reachable without an exception.
    pub is_normal: IndexVec<BlockId, bool>,
    pub is_rust: bool,
    /// Whether this is the body of a Rust `async fn`.
    pub is_coroutine: bool,
}

impl<'l, 'm, 'a> FunctionContext<'l, 'm, 'a> {
    pub fn new(
        resolver: &'l LocationResolver<'m, 'a>,
        function: &'m IrFunction<'a>,
        body: &'m IrBody<'a>,
        is_file_displayed: &[bool],
    ) -> FunctionContext<'l, 'm, 'a> {
        let metadata = &resolver.module.metadata;
        let loops = LoopInfo::new(&body.graph);
        let frames = InlineFrames::new(
            resolver,
            body,
            InlineFrame { call: None, subprogram: function.subprogram, symbol: function.name },
        );
        let header = |frame| {
            resolver.resolve_header_position(frame).filter(|header| {
                is_file_displayed[header.file as usize]
                    && !is_delegating_variant(
                        function.name,
                        body.iter_function_calls().filter_map(|(_, call)| call.get_direct_callee()),
                    )
            })
        };
        let is_landing_pad = |block| {
            body.get_instructions(block)
                .iter()
                .any(|instruction| instruction.opcode == Opcode::LandingPad)
        };
        let is_normal =
            body.graph.find_reachable_blocks(|edge| !is_landing_pad(body.graph.target(edge)));
        let name = function
            .subprogram
            .and_then(|node| metadata.parse_subprogram(node))
            .map_or("", |subprogram| subprogram.name);
        FunctionContext {
            headers: frames.list.iter().map(header).collect(),
            entry_blocks: frames.find_entry_blocks(body, &loops, &is_normal),
            is_rust: metadata.is_rust(),
            is_coroutine: name.starts_with("{async_"),
            resolver,
            function,
            body,
            loops,
            frames,
            is_normal,
        }
    }

    /// Returns whether a Rust `block` is an impossible case, or the panic of a compiler-inserted
    /// check such as for overflow.
    pub fn is_failed_check(&self, block: BlockId) -> bool {
        const CHECKS: [&str; 4] =
            ["panic_const", "panic_bounds_check", "_pointer_dereference", "panic_invalid_enum"];
        let mut callees = self
            .body
            .get_instructions(block)
            .iter()
            .filter_map(|instruction| instruction.get_direct_callee());
        match callees.next_back() {
            Some(callee) => CHECKS.iter().any(|check| callee.contains(check)),
            None => self.body.get_terminator(block).opcode == Opcode::Unreachable,
        }
    }
}

/// Returns the name of `block` without the numeric suffix that makes it unique.
pub(super) fn get_block_base_name<'b>(body: &'b IrBody, block: BlockId) -> &'b str {
    body.blocks[block].name.trim_end_matches(|c: char| c.is_ascii_digit())
}
