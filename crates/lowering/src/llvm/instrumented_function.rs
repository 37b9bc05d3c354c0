//! Builds the model of an instrumented function: its counters, calls and abnormal exits.

use hotlens_engine::BlockId;
use hotlens_engine::model::function::{CallId, FunctionId, Linkage};
use hotlens_engine::model::instrumentation_profile::{InstrumentationKind, NameHash, RecordKey};
use hotlens_engine::model::instrumented::{
    AbnormalExitKind, BlockMapping, BodyCopy, CopyId, InstrumentedCall, InstrumentedCallTarget,
    InstrumentedFunction,
};
use hotlens_formats::llvm::instrprof::hash_name;
use hotlens_formats::llvm::ir::{
    IrBody, IrFunction, IrInstruction, IrModule, Opcode, unescape_bytes,
};
use oxc_index::index_vec;
use rustc_hash::{FxHashMap, FxHashSet};

use super::block_mapping::{IrMapping, ModuleMapper};
use super::inline_frames::{FrameId, ROOT_FRAME};
use super::inline_summary::{build_inline_summary, estimate_call_size};
use super::intrinsics::{CounterLayout, find_record_name, is_increment, parse_target_site};
use super::source_functions::SourceModule;

pub(super) struct CounterExtractor<'c, 'm, 'a> {
    module: &'m IrModule<'a>,
    source: &'c SourceModule<'m, 'a>,
    mapper: Option<&'c ModuleMapper<'m, 'a>>,
    instrumentation_kind: InstrumentationKind,
    layout: CounterLayout,
    /// For each function of the module, the hash of its record name, whether this unit or another
    /// instruments it.
    names: Vec<NameHash>,
    address_taken_globals: FxHashSet<&'a str>,
}

impl<'c, 'm, 'a> CounterExtractor<'c, 'm, 'a> {
    pub fn new(
        module: &'m IrModule<'a>,
        source: &'c SourceModule<'m, 'a>,
        mapper: Option<&'c ModuleMapper<'m, 'a>>,
        instrumentation_kind: InstrumentationKind,
        layout: CounterLayout,
    ) -> Self {
        let name = |function: &IrFunction| {
            let find_instrumented_name = || {
                let mut instructions = function.body.as_ref()?.iter_instructions();
                let (_, increment) =
                    instructions.find(|(_, instruction)| is_increment(instruction))?;
                find_record_name(module, increment)
            };
            let is_prefixed = function.linkage == Linkage::Internal
                && !(instrumentation_kind == InstrumentationKind::Frontend
                    && module.metadata.is_rust());
            let prefixed_name = if is_prefixed { find_instrumented_name() } else { None };
            hash_name(&prefixed_name.unwrap_or_else(|| unescape_bytes(function.name)))
        };
        CounterExtractor {
            module,
            source,
            mapper,
            instrumentation_kind,
            layout,
            names: module.functions.iter().map(name).collect(),
            address_taken_globals: module.find_address_taken_globals(),
        }
    }

    /// Returns the instrumented function for the record of `function`. With front-end
    /// instrumentation, also returns those of its MIR-inlined functions: rustc inlines a callee
    /// with its counters, and all copies add to one record.
    pub fn build_instrumented_functions(
        &self,
        function: &IrFunction<'a>,
    ) -> Vec<InstrumentedFunction> {
        let Some((body, function_id)) =
            function.body.as_ref().zip(self.source.find_function(function.name))
        else {
            return Vec::new();
        };
        let increments: Vec<_> =
            body.iter_instructions().filter(|(_, instruction)| is_increment(instruction)).collect();
        if self.instrumentation_kind != InstrumentationKind::Frontend {
            return self
                .build_instrumented_function(function_id, function, &increments, None)
                .into_iter()
                .collect();
        }
        let analysis = &self.source.analyses[function_id];
        let mut by_frame = FxHashMap::<FrameId, Vec<_>>::default();
        for (block, instruction, location) in analysis
            .frames
            .iter_instructions(body)
            .filter(|(_, instruction, _)| is_increment(instruction))
        {
            let is_root_counter = || {
                find_record_name(self.module, instruction)
                    .is_some_and(|name| name.ends_with(&unescape_bytes(function.name)))
            };
            let frame = location
                .map(|location| location.frame)
                .or_else(|| is_root_counter().then_some(ROOT_FRAME));
            if let Some(frame) = frame {
                by_frame.entry(frame).or_default().push((block, instruction));
            }
        }
        let inlined_functions = analysis.inlined_function_frames.iter().copied().zip(
            self.source.functions[function_id]
                .mir_inlinees
                .iter()
                .map(|inlined_function| inlined_function.function),
        );
        let mut records = Vec::new();
        for (frame, counted_function) in
            [(ROOT_FRAME, function_id)].into_iter().chain(inlined_functions)
        {
            let Some(increments) = by_frame.get(&frame) else { continue };
            let Some(instrumented) = self.build_instrumented_function(
                function_id,
                function,
                increments,
                Some(counted_function),
            ) else {
                continue;
            };
            // A copy pruned by constant propagation lacks part of the CFG that the record counts.
            let indices: FxHashSet<_> = increments
                .iter()
                .filter_map(|(_, increment)| self.layout.get_index(increment))
                .collect();
            if frame == ROOT_FRAME || indices.len() == instrumented.counter_count as usize {
                records.push(instrumented);
            }
        }
        records
    }

    fn build_instrumented_function(
        &self,
        function_id: FunctionId,
        function: &IrFunction<'a>,
        increments: &[(BlockId, &IrInstruction)],
        counted_function: Option<FunctionId>,
    ) -> Option<InstrumentedFunction> {
        let module = self.module;
        let body = function.body.as_ref()?;
        let (_, first) = increments.first()?;
        let name = find_record_name(module, first)?;
        let mut counters: Vec<_> = increments
            .iter()
            .filter_map(|&(block, instruction)| Some((self.layout.get_index(instruction)?, block)))
            .collect();
        let counter_count = self.layout.get_count(first)?;
        counters.retain(|&(index, _)| index < counter_count);
        // A later counter in a block misses the executions in which an earlier call did not return.
        counters.dedup_by_key(|&mut (_, block)| block);
        // A counter that was duplicated with its block holds the sum over all duplicates.
        counters.sort_unstable();
        let counters = counters
            .chunk_by(|a, b| a.0 == b.0)
            .filter(|clones| clones.len() == 1)
            .flatten()
            .copied()
            .collect();

        let IrMapping { copies, call_origins } = self.mapper.map_or_else(
            || build_identity_mapping(function_id, body),
            |mapper| mapper.map_function(function_id, body),
        );
        let build_call =
            |((block, call, site), origin): ((_, &IrInstruction<'a>, Option<u32>), _)| {
                let direct = call
                    .get_direct_callee()
                    .and_then(|name| module.find_function(name))
                    .map(|callee| InstrumentedCallTarget::Direct(self.names[callee]));
                Some(InstrumentedCall {
                    block,
                    target: direct.or(site.map(InstrumentedCallTarget::Indirect))?,
                    has_landing_pad: call.opcode == Opcode::Invoke,
                    origin,
                    size: estimate_call_size(call),
                    inline_attribute: module.get_call_attributes(call).inline_attribute,
                })
            };
        let is_root_record =
            counted_function.is_none_or(|counted_function| counted_function == function_id);
        let returns_twice = body
            .iter_function_calls()
            .any(|(_, call)| module.get_call_attributes(call).returns_twice);
        let is_address_taken = self.address_taken_globals.contains(function.name);
        let mut abnormal_exits = Vec::new();
        let mut calls = Vec::new();
        if is_root_record {
            abnormal_exits = body
                .graph
                .blocks()
                .filter_map(|block| Some((block, classify_abnormal_exit(module, body, block)?)))
                .collect();
            calls = iter_calls_with_target_sites(body)
                .zip(call_origins)
                .filter_map(build_call)
                .collect();
        }
        Some(InstrumentedFunction {
            key: RecordKey { name: hash_name(&name), cfg_hash: first.get_integer_argument(1)? },
            name: String::from_utf8_lossy(&name).into_owned(),
            ident: None,
            counter_count,
            graph: body.graph.clone(),
            counters,
            copies,
            counted_function,
            abnormal_exits,
            calls,
            returns_twice,
            inline_summary: build_inline_summary(function, body, returns_twice, is_address_taken),
        })
    }
}

fn build_identity_mapping(function: FunctionId, body: &IrBody) -> IrMapping {
    let sites = iter_calls_with_target_sites(body)
        .enumerate()
        .filter_map(|(call, (.., site))| Some((CallId::new(call), site?)));
    let copies = index_vec![BodyCopy {
        function,
        call: None,
        block_mapping: BlockMapping::Identity,
        target_sites: sites.collect()
    }];
    let origins = (0..body.iter_function_calls().count())
        .map(|call| Some((CopyId::new(0), CallId::new(call))));
    IrMapping { copies, call_origins: origins.collect() }
}

/// Iterates over the non-intrinsic calls, each with the index of its value site if it is indirect.
fn iter_calls_with_target_sites<'b, 'a>(
    body: &'b IrBody<'a>,
) -> impl Iterator<Item = (BlockId, &'b IrInstruction<'a>, Option<u32>)> {
    let mut pending = None;
    body.iter_instructions().filter_map(move |(block, instruction)| {
        pending = parse_target_site(instruction).or(pending);
        instruction.is_function_call().then(|| (block, instruction, pending.take()))
    })
}

fn classify_abnormal_exit(
    module: &IrModule,
    body: &IrBody,
    block: BlockId,
) -> Option<AbnormalExitKind> {
    let last_call =
        body.get_instructions(block).iter().rfind(|instruction| instruction.is_function_call());
    match body.get_terminator(block).opcode {
        Opcode::Resume => Some(AbnormalExitKind::Unwind),
        Opcode::Unreachable
            if last_call.is_some_and(|call| !module.get_call_attributes(call).no_unwind) =>
        {
            Some(AbnormalExitKind::Unwind)
        }
        Opcode::Unreachable => Some(AbnormalExitKind::Jump),
        _ => None,
    }
}
