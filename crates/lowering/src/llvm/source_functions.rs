//! Builds the source-level functions of an IR module: lines, calls and estimates.

use hotlens_engine::BlockId;
use hotlens_engine::branch_probability::Estimate;
use hotlens_engine::branch_probability::function_summary::FunctionSummary;
use hotlens_engine::cfg::loops::LoopInfo;
use hotlens_engine::model::function::{Call, CallId, Function, FunctionId, MirInlinedFunction};
use hotlens_engine::model::instrumented::Confidence;
use hotlens_formats::file_names::FileNames;
use hotlens_formats::llvm::ir::{IrBody, IrInstruction, IrModule, Opcode, unescape};
use oxc_index::IndexVec;
use rayon::prelude::*;

use super::branch_features::build_summaries;
use super::branches::find_branches;
use super::function_context::FunctionContext;
use super::inline_frames::{
    FrameId, FrameLocation, InlineFrame, InlineFrames, LocationResolver, ROOT_FRAME,
};
use super::lines::collect_lines;
use crate::source_graph::compute_block_confidence;
use crate::source_graph::inlined_function::{FrameContents, extract_inlined_function};

pub(super) struct SourceModule<'m, 'a> {
    pub module: &'m IrModule<'a>,
    pub files: FileNames,
    /// The functions that the module defines, followed by their MIR-inlined functions.
    pub functions: IndexVec<FunctionId, Function>,
    /// Only for the functions that the module defines.
    pub analyses: IndexVec<FunctionId, IrAnalysis<'m, 'a>>,
    /// Indexed by the function's index in the module, which includes declarations.
    ids: Vec<Option<FunctionId>>,
}

/// The data of a source function that only block mapping needs.
pub(super) struct IrAnalysis<'m, 'a> {
    pub body: &'m IrBody<'a>,
    pub loops: LoopInfo,
    pub frames: InlineFrames<'a>,
    /// The frame of each MIR-inlined function.
    pub inlined_function_frames: Vec<FrameId>,
    /// For each block, the confidence that its remaining side-effect-free code executes as often as
    /// the block.
    pub confidence: IndexVec<BlockId, Confidence>,
}

impl<'m, 'a> SourceModule<'m, 'a> {
    pub fn new(
        module: &'m IrModule<'a>,
        file_filter: impl Fn(&str) -> bool,
    ) -> SourceModule<'m, 'a> {
        let mut file_names = FileNames::default();
        for (_, path) in module.metadata.iter_files() {
            file_names.intern(&path);
        }
        let is_file_displayed: Vec<bool> =
            file_names.0.iter().map(|file| file_filter(file)).collect();
        let mut defined = (0..).map(FunctionId::new);
        let ids = module
            .functions
            .iter()
            .map(|function| function.body.as_ref().and_then(|_| defined.next()))
            .collect();
        let mut source = SourceModule {
            module,
            files: file_names,
            functions: IndexVec::new(),
            analyses: IndexVec::new(),
            ids,
        };

        let resolver = LocationResolver::new(module, &source.files);
        let summarized: Vec<_> = module.iter_definitions().zip(build_summaries(module)).collect();
        let lowered = summarized.into_par_iter().map(|((function, body), summary)| {
            lower_function(
                FunctionContext::new(&resolver, function, body, &is_file_displayed),
                &summary,
            )
        });
        let lowered: Vec<_> = lowered.collect();
        let defined = lowered.len();
        let mut all_inlinees = Vec::new();
        for (mut function, inlinees, analysis) in lowered {
            for (inlinee, mapping) in inlinees {
                function.mir_inlinees.push(MirInlinedFunction {
                    function: FunctionId::new(defined + all_inlinees.len()),
                    ..mapping
                });
                all_inlinees.push(inlinee);
            }
            source.functions.push(function);
            source.analyses.push(analysis);
        }
        source.functions.extend(all_inlinees);
        source
    }

    pub fn find_function(&self, name: &str) -> Option<FunctionId> {
        self.ids[self.module.find_function(name)?]
    }
}

fn lower_function<'m, 'a>(
    context: FunctionContext<'_, 'm, 'a>,
    summary: &FunctionSummary,
) -> (Function, Vec<(Function, MirInlinedFunction)>, IrAnalysis<'m, 'a>) {
    let module = context.resolver.module;
    let graph = &context.body.graph;
    let mut frame_contents = collect_frame_contents(&context);
    let root = std::mem::take(&mut frame_contents[ROOT_FRAME]);
    // Every non-intrinsic call keeps its `CallId`, but a call in a MIR-inlined function is
    // displayed only in that function.
    let build_call_without_position =
        |(block, call, location): (BlockId, &IrInstruction, Option<FrameLocation>)| {
            let is_in_inlinee = location.is_some_and(|location| {
                location.frame != ROOT_FRAME && context.headers[location.frame].is_some()
            });
            call.is_function_call().then(|| Call {
                block,
                position: None,
                callee: if is_in_inlinee { None } else { resolve_callee(&context, call) },
                inlined_early: false,
            })
        };
    let mut calls: IndexVec<CallId, Call> = context
        .frames
        .iter_instructions(context.body)
        .filter_map(build_call_without_position)
        .collect();
    for (call, id) in root.calls {
        match id {
            Some(id) => calls[id] = call,
            None => _ = calls.push(call),
        }
    }
    let function = Function {
        symbol: root.symbol,
        name: root.name,
        position: root.position,
        linkage: context.function.linkage,
        is_optimized: !context.function.attributes.is_optnone
            && (!context.is_rust || module.metadata.is_optimized()),
        inline_attribute: context.function.attributes.inline_attribute,
        marked_cold: context.function.attributes.is_cold,
        may_be_optimized_out: false,
        graph: graph.clone(),
        estimate: Estimate::new(graph, summary),
        lines: root.lines,
        branches: root.branches,
        calls,
        unlikely_exits: find_unlikely_exits(&context),
        mir_inlinees: Vec::new(),
    };
    let displayed =
        frame_contents.into_iter_enumerated().filter(|(_, contents)| contents.position.is_some());
    let (inlined_function_frames, inlinees) = displayed
        .map(|(frame, contents)| {
            (frame, extract_inlined_function(&function, context.entry_blocks[frame], contents))
        })
        .unzip();
    let confidence = compute_block_confidence(graph, &context.loops);
    let FunctionContext { body, loops, frames, .. } = context;
    (function, inlinees, IrAnalysis { body, loops, frames, inlined_function_frames, confidence })
}

fn resolve_callee(context: &FunctionContext, call: &IrInstruction) -> Option<String> {
    call.get_direct_callee()
        .map(|name| unescape(context.resolver.module.resolve_alias(name)).into_owned())
}

fn collect_frame_contents(context: &FunctionContext) -> IndexVec<FrameId, FrameContents> {
    let is_listed = |frame: FrameId| frame == ROOT_FRAME || context.headers[frame].is_some();
    let contents = |((id, frame), lines): ((FrameId, &InlineFrame), _)| {
        let displayed = context.headers[id].and(frame.subprogram);
        let subprogram =
            displayed.and_then(|node| context.resolver.module.metadata.parse_subprogram(node));
        let name =
            subprogram.map_or(String::new(), |subprogram| unescape(subprogram.name).into_owned());
        let symbol =
            if is_listed(id) { unescape(frame.symbol).into_owned() } else { String::new() };
        FrameContents {
            symbol,
            name,
            position: context.headers[id],
            lines,
            ..FrameContents::default()
        }
    };
    let mut frame_contents: IndexVec<FrameId, FrameContents> =
        context.frames.list.iter_enumerated().zip(collect_lines(context)).map(contents).collect();
    for (frame, branch) in find_branches(context) {
        frame_contents[frame].branches.push(branch);
    }

    for (block, instruction, location) in context.frames.iter_code(context.body) {
        let is_failure = context.body.get_terminator(block).opcode == Opcode::Unreachable;
        frame_contents[location.frame].has_side_effect |=
            instruction.is_function_call() && !is_failure;
    }
    for frame in context.frames.list.indices().rev() {
        let has_side_effect = frame_contents[frame].has_side_effect;
        if let Some(parent) = context.frames.get_parent(frame) {
            frame_contents[parent].has_side_effect |= has_side_effect;
        }
    }

    let calls = context
        .frames
        .iter_instructions(context.body)
        .filter(|(_, instruction, _)| instruction.is_function_call());
    for (id, (block, call, location)) in calls.enumerate() {
        if let Some(location) = location.filter(|location| is_listed(location.frame)) {
            let call = Call {
                block,
                position: Some(location.position),
                callee: resolve_callee(context, call),
                inlined_early: false,
            };
            frame_contents[location.frame].calls.push((call, Some(CallId::new(id))));
        }
    }
    for (frame, &entry) in context.frames.list.iter().zip(&context.entry_blocks) {
        if let Some(location) = frame.call
            && context.headers[location.frame].is_some()
            && let Some(block) = entry
        {
            let call = Call {
                block,
                position: Some(location.position),
                callee: Some(unescape(frame.symbol).into_owned()),
                inlined_early: true,
            };
            frame_contents[location.frame].calls.push((call, None));
        }
    }
    frame_contents
}

/// Returns the exits that only an exception or a panic reaches, the most likely first.
fn find_unlikely_exits(context: &FunctionContext) -> Vec<BlockId> {
    let graph = &context.body.graph;
    let is_unlikely = |&block: &BlockId| {
        graph.is_exit(block)
            && context.body.get_terminator(block).opcode != Opcode::Return
            && (context.is_rust || !context.is_normal[block])
    };
    let mut exits: Vec<BlockId> = graph.blocks().filter(is_unlikely).collect();
    exits.sort_by_key(|&block| {
        !context.is_normal[block]
            || graph.predecessors(block).chain([block]).any(|block| context.is_failed_check(block))
    });
    exits
}
