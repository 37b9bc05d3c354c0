//! Maps the instructions of an optimized function to their source blocks.

use std::sync::OnceLock;

use hotlens_engine::model::function::{CallId, FunctionId};
use hotlens_engine::model::instrumented::{
    BlockCorrespondence, BlockMapping, BodyCopy, BranchConstraint, Confidence, CopyId,
    OptimizedMapping, TakenCountSource,
};
use hotlens_engine::{BlockId, EdgeId, Graph};
use hotlens_formats::llvm::ir::{IrBody, IrCallee, IrInstruction, IrModule, Opcode};
use oxc_index::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};

use super::dead_code::DeadCodeAnalysis;
use super::inline_frames::{
    FrameId, FrameLocation, LocationResolver, MAX_INLINE_DEPTH, ROOT_FRAME,
};
use super::intrinsics::{CounterLayout, INCREMENT_STEP_INTRINSIC, parse_target_site};
use super::location_index::{
    ConditionUse, InstructionKind, LocationIndex, SourceSite, has_same_polarity,
};
use super::source_functions::SourceModule;
use crate::source_graph::find_removed_back_edges;

/// The maximum number of copies added below one surviving copy for inlined calls that left no
/// instruction.
const MAX_ELIMINATED_COPIES: usize = 256;

pub(super) struct IrMapping {
    /// The copies of source functions in the optimized function.
    pub copies: IndexVec<CopyId, BodyCopy>,
    /// The source call of each non-intrinsic call, in order.
    pub call_origins: Vec<Option<(CopyId, CallId)>>,
}

pub(super) struct ModuleMapper<'m, 'a> {
    source: &'m SourceModule<'m, 'a>,
    resolver: LocationResolver<'m, 'a>,
    location_indexes: IndexVec<FunctionId, OnceLock<LocationIndex<'m, 'a>>>,
    dead_code: DeadCodeAnalysis,
    layout: CounterLayout,
}

impl<'m, 'a> ModuleMapper<'m, 'a> {
    pub fn new(
        source: &'m SourceModule<'m, 'a>,
        optimized: &'m IrModule<'a>,
        layout: CounterLayout,
    ) -> ModuleMapper<'m, 'a> {
        ModuleMapper {
            source,
            resolver: LocationResolver::new(optimized, &source.files),
            location_indexes: source.analyses.iter().map(|_| OnceLock::new()).collect(),
            dead_code: DeadCodeAnalysis::new(source, optimized),
            layout,
        }
    }

    /// Maps the blocks of `body`, which is the optimized form of `function`.
    pub fn map_function(&self, function: FunctionId, body: &IrBody<'a>) -> IrMapping {
        let mut function_mapper = FunctionMapper {
            module_mapper: self,
            body,
            builders: IndexVec::new(),
            frames_by_call_location: FxHashMap::default(),
            unmapped_callees: FxHashSet::default(),
        };
        function_mapper.add_copy(function, None);
        let call_origins = function_mapper.map_instructions();
        function_mapper.map_branches();
        function_mapper.propagate_entries_to_callers();
        function_mapper.add_eliminated_copies();
        IrMapping {
            copies: function_mapper
                .builders
                .into_iter()
                .map(|builder| self.build_copy(builder))
                .collect(),
            call_origins,
        }
    }

    fn get_location_index(&self, function: FunctionId) -> &LocationIndex<'m, 'a> {
        self.location_indexes[function]
            .get_or_init(|| LocationIndex::new(&self.source.analyses[function]))
    }

    /// Returns whether a source call of `callee` can have become a call or an inlined copy of
    /// `name`.
    fn can_resolve_to(&self, callee: IrCallee, name: &str) -> bool {
        let module = self.source.module;
        match callee {
            IrCallee::Direct(called) => module.resolve_alias(called) == module.resolve_alias(name),
            _ => true,
        }
    }

    /// Returns whether `instruction` in `block` executes at most as often as the source block of
    /// `site`.
    fn is_lower_bound(
        &self,
        body: &IrBody,
        block: BlockId,
        instruction: &IrInstruction,
        site: &SourceSite,
    ) -> bool {
        match instruction.opcode {
            Opcode::Hoistable => false,
            // A switch formed from a chain of comparisons has the location of any of them.
            Opcode::Switch => {
                site.terminator.is_some_and(|terminator| terminator.opcode == Opcode::Switch)
            }
            Opcode::Jump => {
                // The jump in a split edge has the location of the branch that it came from.
                let was_jump =
                    site.terminator.is_some_and(|terminator| terminator.opcode == Opcode::Jump);
                // Identical cases are merged into one of them.
                let is_case = body
                    .graph
                    .predecessors(block)
                    .any(|from| body.get_terminator(from).opcode == Opcode::Switch);
                was_jump && !is_case
            }
            // All instructions inlined from a callee without debug information have the location of
            // the call.
            _ => !site.call.is_some_and(|(_, callee)| self.has_branches_without_debug_info(callee)),
        }
    }

    fn has_branches_without_debug_info(&self, callee: IrCallee) -> bool {
        let IrCallee::Direct(name) = callee else { return false };
        let module = self.source.module;
        let function = module.find_function(name).map(|index| &module.functions[index]);
        function.is_some_and(|callee_function| {
            callee_function.subprogram.is_none()
                && callee_function.body.as_ref().is_some_and(|body| body.blocks.len() > 1)
        })
    }

    fn build_copy(&self, builder: CopyBuilder) -> BodyCopy {
        let CopyBuilder { function, call, occurrences, branch_constraints, target_sites, .. } =
            builder;
        let analysis = &self.source.analyses[function];
        let removed = self.dead_code.blocks[function]
            .iter_enumerated()
            .filter(|(block, _)| !occurrences.contains_key(block));
        let mut correspondences: Vec<BlockCorrespondence> = removed
            .filter_map(|(block, &confidence)| {
                Some(BlockCorrespondence {
                    block,
                    confidence: confidence?,
                    instrumented_blocks: Vec::new(),
                })
            })
            .collect();
        // No loop is unrolled or deleted before instrumentation. A loop without remaining code was
        // therefore proven never to take its back edge.
        let removed_edges = find_removed_back_edges(
            &analysis.body.graph,
            &analysis.loops,
            occurrences.keys().copied(),
        );
        for (block, block_occurrences) in occurrences {
            let confidence = analysis.confidence[block];
            let BlockOccurrences { mut side_effects, mut pure_code } = block_occurrences;
            side_effects.sort_unstable();
            side_effects.dedup();
            pure_code.sort_unstable();
            pure_code.dedup();
            pure_code.retain(|block| !side_effects.iter().any(|effect| effect.contains(block)));
            correspondences.extend(pure_code.into_iter().map(|instrumented| BlockCorrespondence {
                block,
                confidence,
                instrumented_blocks: vec![instrumented],
            }));
            correspondences.extend(side_effects.into_iter().map(|instrumented| {
                BlockCorrespondence {
                    block,
                    confidence: Confidence::SideEffect,
                    instrumented_blocks: instrumented,
                }
            }));
        }
        correspondences.sort_by_key(|correspondence| {
            (correspondence.confidence, std::cmp::Reverse(correspondence.block))
        });
        BodyCopy {
            function,
            call,
            block_mapping: BlockMapping::Optimized(OptimizedMapping {
                correspondences,
                branch_constraints,
                removed_edges,
                has_eliminated_tail_recursion: false,
            }),
            target_sites,
        }
    }
}

/// The instrumented blocks that contain the code of one source block.
#[derive(Default, Clone)]
struct BlockOccurrences {
    /// For each call or store, the instrumented blocks that contain it. There are several if it was
    /// duplicated.
    side_effects: Vec<Vec<BlockId>>,
    pure_code: Vec<BlockId>,
}

struct CopyBuilder {
    function: FunctionId,
    call: Option<(CopyId, CallId)>,
    occurrences: FxHashMap<BlockId, BlockOccurrences>,
    /// The source calls that remain calls (`None`), or whose inlined copy was found.
    matched_calls: FxHashMap<CallId, Option<CopyId>>,
    branch_constraints: Vec<BranchConstraint>,
    target_sites: Vec<(CallId, u32)>,
}

struct FunctionMapper<'x, 'm, 'a> {
    module_mapper: &'x ModuleMapper<'m, 'a>,
    body: &'x IrBody<'a>,
    builders: IndexVec<CopyId, CopyBuilder>,
    frames_by_call_location: FxHashMap<(u32, u32), Option<(CopyId, FrameId)>>,
    /// Functions that are called or inlined at a call site that could not be mapped.
    unmapped_callees: FxHashSet<FunctionId>,
}

impl<'x, 'm, 'a> FunctionMapper<'x, 'm, 'a> {
    fn add_copy(&mut self, function: FunctionId, call: Option<(CopyId, CallId)>) -> CopyId {
        if let Some((caller, call)) = call {
            let copy = self.builders.next_idx();
            self.builders[caller].matched_calls.insert(call, Some(copy));
        }
        self.builders.push(CopyBuilder {
            function,
            call,
            occurrences: FxHashMap::default(),
            matched_calls: FxHashMap::default(),
            branch_constraints: Vec::new(),
            target_sites: Vec::new(),
        })
    }

    /// Returns the copy that the debug location `node` belongs to, and the location within that
    /// copy's function.
    fn resolve_location(&mut self, node: u32, depth: usize) -> Option<(CopyId, FrameLocation)> {
        let resolver = &self.module_mapper.resolver;
        if depth >= MAX_INLINE_DEPTH {
            return None;
        }
        // An instruction merged from two locations has no line, and belongs to neither.
        let location = resolver.module.metadata.parse_location(node)?;
        let (copy, frame) = match location.inlined_at.map(|call| (call, location.subprogram)) {
            None => (CopyId::new(0), ROOT_FRAME),
            Some(key) if self.frames_by_call_location.contains_key(&key) => {
                self.frames_by_call_location[&key]?
            }
            Some(key) => {
                let inlined = self.resolve_inlined_at(key, depth);
                (*self.frames_by_call_location.entry(key).or_insert(inlined))?
            }
        };
        Some((copy, resolver.to_frame_location(frame, &location)?))
    }

    /// Resolves an `inlinedAt` link to a frame of the caller's source function, or else to a copy
    /// of another function.
    fn resolve_inlined_at(
        &mut self,
        (call, subprogram): (u32, u32),
        depth: usize,
    ) -> Option<(CopyId, FrameId)> {
        let symbol =
            self.module_mapper.resolver.module.metadata.parse_subprogram(subprogram)?.symbol;
        let (caller, frame_location) = self.resolve_location(call, depth + 1)?;
        match self.module_mapper.source.analyses[self.builders[caller].function]
            .frames
            .find_frame_called_at(frame_location, symbol)
        {
            Some(frame) => Some((caller, frame)),
            None => Some((self.get_or_add_copy(caller, frame_location, symbol)?, ROOT_FRAME)),
        }
    }

    fn get_or_add_copy(
        &mut self,
        caller: CopyId,
        frame_location: FrameLocation,
        symbol: &'a str,
    ) -> Option<CopyId> {
        let module_mapper = self.module_mapper;
        let function = module_mapper.source.find_function(symbol)?;
        let site = module_mapper
            .get_location_index(self.builders[caller].function)
            .get(frame_location, Some(InstructionKind::Call(Some(symbol))));
        let call = site.and_then(|site| site.call);
        if let Some((call, _)) =
            call.filter(|&(_, callee)| module_mapper.can_resolve_to(callee, symbol))
        {
            match self.builders[caller].matched_calls.get(&call) {
                None => return Some(self.add_copy(function, Some((caller, call)))),
                // The call was cloned before it was inlined.
                Some(&Some(copy)) if self.builders[copy].function == function => return Some(copy),
                Some(_) => {}
            }
        }
        self.unmapped_callees.insert(function);
        Some(self.add_copy(function, None))
    }

    fn find_source_site(
        &mut self,
        instruction: &IrInstruction<'a>,
    ) -> Option<(CopyId, &'x SourceSite<'m, 'a>)> {
        let (copy, frame_location) = self.resolve_location(instruction.location?, 0)?;
        Some((
            copy,
            self.module_mapper
                .get_location_index(self.builders[copy].function)
                .get(frame_location, InstructionKind::from_instruction(instruction))?,
        ))
    }

    /// Records where each source block's instructions occur. Returns the source call of each
    /// non-intrinsic call.
    fn map_instructions(&mut self) -> Vec<Option<(CopyId, CallId)>> {
        let module_mapper = self.module_mapper;
        // Keyed by the address of the site, which groups the duplicates of one instruction.
        let mut side_effects = FxHashMap::<(CopyId, BlockId, usize, bool), Vec<BlockId>>::default();
        let mut pending_site = None;
        let mut call_origins = Vec::new();
        for (block, instruction) in self.body.iter_instructions() {
            pending_site = parse_target_site(instruction).or(pending_site);
            if !instruction.is_code() {
                continue;
            }
            let is_call = instruction.is_function_call();
            let recorded_site = if is_call { pending_site.take() } else { None };
            let origin = self.find_source_site(instruction);
            let same_call = origin.and_then(|(_, site)| site.call).filter(|&(_, callee)| {
                is_call
                    && instruction
                        .get_direct_callee()
                        .is_none_or(|name| module_mapper.can_resolve_to(callee, name))
            });
            if is_call {
                call_origins.push(origin.zip(same_call).map(|((copy, _), (call, _))| (copy, call)));
            }
            if same_call.is_none() {
                self.unmapped_callees.extend(
                    instruction
                        .get_direct_callee()
                        .and_then(|name| module_mapper.source.find_function(name)),
                );
            }
            let Some((copy, site)) = origin else { continue };
            let builder = &mut self.builders[copy];
            if let Some((call, _)) = same_call {
                builder.matched_calls.entry(call).or_default();
                builder.target_sites.extend(recorded_site.map(|index| (call, index)));
            }
            let block_occurrences = builder.occurrences.entry(site.block).or_default();

            let has_side_effect = match instruction.opcode {
                Opcode::Store => site.store_count == 1 && site.call.is_none(),
                _ => {
                    same_call.is_some()
                        && !module_mapper
                            .resolver
                            .module
                            .get_call_attributes(instruction)
                            .is_removable
                }
            };
            if has_side_effect {
                let clones = side_effects
                    .entry((copy, site.block, std::ptr::from_ref(site).addr(), is_call))
                    .or_default();
                if clones.last() != Some(&block) {
                    clones.push(block);
                }
            } else if same_call.is_some()
                || module_mapper.is_lower_bound(self.body, block, instruction, site)
            {
                block_occurrences.pure_code.push(block);
            }
        }
        for ((copy, block, ..), clones) in side_effects {
            self.builders[copy].occurrences.entry(block).or_default().side_effects.push(clones);
        }
        call_origins
    }

    /// Finds the branches, selects and switches that still evaluate the condition of a source
    /// branch.
    fn map_branches(&mut self) {
        let body = self.body;
        let is_condition = |instruction: &&IrInstruction| {
            matches!(instruction.opcode, Opcode::Compare | Opcode::Extend)
        };
        let defined =
            body.iter_instructions().map(|(_, instruction)| instruction).filter(is_condition);
        let values: FxHashMap<&str, &IrInstruction> =
            defined.map(|value| (value.result, value)).collect();
        let value = |name: Option<&str>| values.get(name?).copied();

        for (block, instruction) in body.iter_instructions() {
            let condition = match (instruction.opcode, body.get_label_edges(block)) {
                (Opcode::Branch, &[first, second]) if first != second => {
                    value(instruction.get_first_local_operand())
                        .zip(Some(TakenCountSource::Edge(first)))
                }
                (Opcode::Call, _)
                    if instruction.get_intrinsic_name() == Some(INCREMENT_STEP_INTRINSIC) =>
                {
                    let step = value(instruction.get_local_argument(4));
                    value(step.and_then(IrInstruction::get_first_local_operand)).zip(
                        self.module_mapper
                            .layout
                            .get_index(instruction)
                            .map(TakenCountSource::Counter),
                    )
                }
                (Opcode::Switch, _) => {
                    self.map_switch(block, instruction);
                    None
                }
                _ => None,
            };
            if let Some((comparison, taken)) = condition
                && let Some((copy, site)) = self.find_source_site(comparison)
                && let Some((original, condition_use)) = site.comparison
                && let Some(is_same_polarity) = has_same_polarity(original, comparison)
                && let Some((copy, [true_edge, false_edge])) =
                    self.find_controlled_branch(copy, condition_use)
            {
                self.builders[copy].branch_constraints.push(BranchConstraint {
                    edge: if is_same_polarity { true_edge } else { false_edge },
                    instrumented_block: block,
                    taken,
                });
            }
        }
    }

    /// Follows a Boolean value through the inlined copies that return it, and returns the true and
    /// false edges of the branch that it controls.
    fn find_controlled_branch(
        &self,
        mut copy: CopyId,
        mut condition_use: ConditionUse,
    ) -> Option<(CopyId, [EdgeId; 2])> {
        let mut is_negated = false;
        loop {
            match condition_use {
                ConditionUse::Branch([true_edge, false_edge]) => {
                    return Some((
                        copy,
                        if is_negated { [false_edge, true_edge] } else { [true_edge, false_edge] },
                    ));
                }
                ConditionUse::Return { is_negated: negated } => {
                    let (caller, call) = self.builders[copy].call?;
                    is_negated ^= negated;
                    let index =
                        self.module_mapper.get_location_index(self.builders[caller].function);
                    condition_use = *index.call_result_uses.get(&call)?;
                    copy = caller;
                }
            }
        }
    }

    /// Matches the edges of the optimized and the source switch that have the same case values. If
    /// the optimizer shifted the values or merged other comparisons, the sets differ and no edge
    /// matches.
    fn map_switch(&mut self, block: BlockId, switch: &IrInstruction<'a>) -> Option<()> {
        let (copy, site) = self.find_source_site(switch)?;
        let original = site.terminator.filter(|terminator| terminator.opcode == Opcode::Switch)?;
        let source_body = self.module_mapper.source.analyses[self.builders[copy].function].body;
        let source_edges = index_edges_by_cases(original, source_body.get_label_edges(site.block));
        let optimized_edges = index_edges_by_cases(switch, self.body.get_label_edges(block));
        let values: FxHashSet<&str> = original.iter_case_values().collect();
        if switch.iter_case_values().all(|value| values.contains(value)) {
            let matching_edges = optimized_edges
                .iter()
                .filter_map(|(cases, &taken)| Some((*source_edges.get(cases)?, taken)));
            let branch_constraints = matching_edges.map(|(edge, taken)| BranchConstraint {
                edge,
                instrumented_block: block,
                taken: TakenCountSource::Edge(taken),
            });
            self.builders[copy].branch_constraints.extend(branch_constraints);
        }
        Some(())
    }

    /// Adds the occurrences of each callee's entry block to the block of its call, because both
    /// have the same execution count.
    fn propagate_entries_to_callers(&mut self) {
        for copy in self.builders.indices().rev() {
            let Some((caller, call)) = self.builders[copy].call else { continue };
            let entry = self.find_entry_occurrences(&self.builders[copy]).unwrap_or_default();
            let caller_function =
                &self.module_mapper.source.functions[self.builders[caller].function];
            let block = caller_function.calls[call].block;
            let block_occurrences = self.builders[caller].occurrences.entry(block).or_default();
            block_occurrences.side_effects.extend(entry.side_effects);
            block_occurrences.pure_code.extend(entry.pure_code);
        }
    }

    /// Returns the occurrences of a copy's entry block. If the branches at its start were folded,
    /// the first remaining block outside any loop is used.
    fn find_entry_occurrences(&self, builder: &CopyBuilder) -> Option<BlockOccurrences> {
        let loops = &self.module_mapper.source.analyses[builder.function].loops;
        let mut order = loops.dominators.reverse_postorder().iter();
        let (&first, block_occurrences) =
            order.find_map(|block| builder.occurrences.get_key_value(block))?;
        if first == Graph::ENTRY {
            return Some(block_occurrences.clone());
        }
        let pure_code = block_occurrences
            .pure_code
            .iter()
            .chain(block_occurrences.side_effects.iter().flatten())
            .copied()
            .collect();
        (!loops.is_header(first) && loops.get_enclosing_loop(first).is_none())
            .then_some(BlockOccurrences { side_effects: Vec::new(), pure_code })
    }

    /// Adds a copy for each call that was inlined and then folded away entirely.
    fn add_eliminated_copies(&mut self) {
        for surviving_copy in self.builders.indices() {
            let first = self.builders.len();
            self.add_eliminated_callees(surviving_copy);
            let mut next = first;
            while next < self.builders.len().min(first + MAX_ELIMINATED_COPIES) {
                self.add_eliminated_callees(CopyId::new(next));
                next += 1;
            }
        }
    }

    fn add_eliminated_callees(&mut self, copy: CopyId) {
        let source = self.module_mapper.source;
        let function = self.builders[copy].function;
        for (index, (block, call)) in
            source.analyses[function].body.iter_function_calls().enumerate()
        {
            let builder = &self.builders[copy];
            let id = CallId::new(index);
            let is_unreachable = self.module_mapper.dead_code.blocks[function][block]
                == Some(Confidence::Removed)
                && !builder.occurrences.contains_key(&block);
            if let Some(callee) =
                call.get_direct_callee().and_then(|name| source.find_function(name))
                && !is_unreachable
                && !builder.matched_calls.contains_key(&id)
                && !self.unmapped_callees.contains(&callee)
            {
                self.add_copy(callee, Some((copy, id)));
            }
        }
    }
}

/// Returns the non-default edges of `switch`, keyed by their sorted case values.
fn index_edges_by_cases<'a>(
    switch: &IrInstruction<'a>,
    labels: &[EdgeId],
) -> FxHashMap<Vec<&'a str>, EdgeId> {
    let mut cases = FxHashMap::<EdgeId, Vec<&str>>::default();
    for (value, &edge) in switch.iter_case_values().zip(labels.iter().skip(1)) {
        if edge != labels[0] {
            cases.entry(edge).or_default().push(value);
        }
    }
    for values in cases.values_mut() {
        values.sort_unstable();
    }
    cases.into_iter().map(|(edge, values)| (values, edge)).collect()
}
