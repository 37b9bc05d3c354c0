//! Maps the statements of an instrumented function to their source blocks.
//!
//! A dump gives a statement's location, but not its inline stack. Each inlined body starts with an
//! `INLINE_ENTRY` marker, so a statement belongs to the nearest dominating copy whose function
//! contains that location.

use hotlens_engine::cfg::dominators::DominatorTree;
use hotlens_engine::model::function::{CallId, FunctionId};
use hotlens_engine::model::instrumented::{
    BlockCorrespondence, BlockMapping, BodyCopy, BranchConstraint, Confidence, CopyId,
    OptimizedMapping, TakenCountSource,
};
use hotlens_engine::{BlockId, Graph};
use hotlens_formats::gcc::gimple::GimpleFunction;
use hotlens_formats::gcc::gimple::statement::{GimpleLocation, StatementKind};
use oxc_index::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};

use super::analysis::{GimpleAnalysis, build_cfg, normalize_kind};
use super::arcs::InstrumentedCfg;
use super::source_functions::GimpleSourceUnit;
use crate::source_graph::find_removed_back_edges;

/// The maximum number of copies added for inlined calls that left no statement.
const MAX_ELIMINATED_COPIES: usize = 4096;
/// The maximum number of dominating copies searched for a statement's location.
const MAX_SEARCHED_COPIES: usize = 64;

pub(super) struct GimpleMapping {
    pub copies: IndexVec<CopyId, BodyCopy>,
    /// The source call of each instrumented call, keyed by block number and statement index.
    pub origins: FxHashMap<(u32, usize), (CopyId, CallId)>,
}

/// A statement of the instrumented function: the block's index in the dump, and the statement's
/// index in the block.
type StatementIndex = (usize, usize);

struct CopyBuilder<'a> {
    function: FunctionId,
    call: Option<(CopyId, CallId)>,
    /// The copy that was entered last before this one.
    previous: Option<CopyId>,
    occurrences: FxHashMap<(GimpleLocation<'a>, StatementKind<'a>), Vec<StatementIndex>>,
    /// The instrumented blocks in which the copy starts.
    entry_blocks: Vec<BlockId>,
    /// The source calls that remain calls (`None`), or whose inlined copy was found.
    matched_calls: FxHashMap<CallId, Option<CopyId>>,
    /// The location of the copy's most recently visited statement.
    last_location: Option<GimpleLocation<'a>>,
}

/// The state of the traversal: the current copy, and the copy that was entered last.
#[derive(Clone, Copy)]
struct TraversalState {
    current: CopyId,
    last_entered: CopyId,
}

pub(super) fn map_blocks<'a>(
    source: &GimpleSourceUnit<'_, 'a>,
    function: FunctionId,
    body: &GimpleFunction<'a>,
    instrumented: &InstrumentedCfg,
) -> GimpleMapping {
    let mut mapper = BlockMapper {
        source,
        body,
        instrumented,
        builders: IndexVec::new(),
        unmapped_callees: FxHashSet::default(),
        origins: FxHashMap::default(),
    };
    mapper.add_copy(function, None, None);
    mapper.walk_dominator_tree();
    let mut mapping: IndexVec<CopyId, _> =
        mapper.builders.indices().map(|copy| mapper.build_mapping(copy)).collect();
    mapper.add_eliminated_copies(&mut mapping);
    let copy = |(builder, mapping): (CopyBuilder, OptimizedMapping)| BodyCopy {
        function: builder.function,
        call: builder.call,
        block_mapping: BlockMapping::Optimized(mapping),
        target_sites: Vec::new(),
    };
    GimpleMapping {
        copies: mapper.builders.into_iter().zip(mapping).map(copy).collect(),
        origins: mapper.origins,
    }
}

struct BlockMapper<'x, 'u, 'a> {
    source: &'x GimpleSourceUnit<'u, 'a>,
    body: &'x GimpleFunction<'a>,
    instrumented: &'x InstrumentedCfg,
    builders: IndexVec<CopyId, CopyBuilder<'a>>,
    /// Functions that are called or inlined at a call site that could not be mapped.
    unmapped_callees: FxHashSet<FunctionId>,
    origins: FxHashMap<(u32, usize), (CopyId, CallId)>,
}

impl<'x, 'u, 'a> BlockMapper<'x, 'u, 'a> {
    fn get_analysis(&self, copy: CopyId) -> &'x GimpleAnalysis<'u, 'a> {
        &self.source.analyses[self.builders[copy].function]
    }

    fn add_copy(
        &mut self,
        function: FunctionId,
        call: Option<(CopyId, CallId)>,
        previous: Option<CopyId>,
    ) -> CopyId {
        let copy = self.builders.push(CopyBuilder {
            function,
            call,
            previous,
            occurrences: FxHashMap::default(),
            entry_blocks: Vec::new(),
            matched_calls: FxHashMap::default(),
            last_location: None,
        });
        if let Some((caller, call)) = call {
            self.builders[caller].matched_calls.insert(call, Some(copy));
        }
        copy
    }

    /// Visits the dominator tree in preorder, with siblings in dump order.
    fn walk_dominator_tree(&mut self) {
        let blocks = &self.body.blocks;
        let graph = build_cfg(self.body);
        let dominators = DominatorTree::new(&graph);
        let mut children = graph.create_block_map(Vec::new());
        for block in graph.blocks() {
            if let Some(parent) = dominators.get_immediate_dominator(block) {
                children[parent].push(block);
            }
        }
        let root = CopyId::new(0);
        let mut pending =
            vec![(Graph::ENTRY, TraversalState { current: root, last_entered: root })];
        while let Some((block, mut state)) = pending.pop() {
            for index in 0..blocks[block.index()].statements.len() {
                self.visit_statement((block.index(), index), &mut state);
            }
            pending.extend(children[block].iter().rev().map(|&child| (child, state)));
        }
    }

    fn visit_statement(&mut self, statement_index: StatementIndex, state: &mut TraversalState) {
        let block = &self.body.blocks[statement_index.0];
        let statement = block.statements[statement_index.1];
        if let StatementKind::InlineEntry(symbol) = statement.kind {
            if let Some(callee) = self.source.find_function(symbol) {
                let copy = self.enter_inlined_copy(callee, *state);
                self.builders[copy].entry_blocks.push(BlockId::from_raw(block.number));
                *state = TraversalState { current: copy, last_entered: copy };
            }
            return;
        }
        let callee = if let StatementKind::Call(name) = statement.kind {
            self.source.resolve_callee(name)
        } else {
            None
        };
        let owner = statement.location.and_then(|location| {
            let dominating_copies = std::iter::successors(Some(state.last_entered), |&copy| {
                self.builders[copy].previous
            })
            .take(MAX_SEARCHED_COPIES);
            let owner = self
                .iter_enclosing_copies(state.current)
                .chain(dominating_copies)
                .find(|&copy| self.get_analysis(copy).locations.contains(&location))?;
            Some((owner, location))
        });
        let Some((owner, location)) = owner else {
            self.add_unmapped_callee(callee);
            return;
        };
        // A statement of an already exited copy was sunk, and does not re-enter that copy.
        if self.iter_enclosing_copies(state.current).any(|copy| copy == owner)
            || statement.kind == StatementKind::BeginStatement
        {
            state.current = owner;
        }
        self.builders[owner].last_location = Some(location);
        if matches!(statement.kind, StatementKind::Call(_)) {
            let Some(call) = self.find_source_call(owner, location, callee) else {
                self.add_unmapped_callee(callee);
                return;
            };
            self.builders[owner].matched_calls.entry(call).or_default();
            self.origins.insert((block.number, statement_index.1), (owner, call));
        }
        self.builders[owner]
            .occurrences
            .entry((location, normalize_kind(statement.kind)))
            .or_default()
            .push(statement_index);
    }

    fn add_unmapped_callee(&mut self, callee: Option<&str>) {
        self.unmapped_callees.extend(callee.and_then(|callee| self.source.find_function(callee)));
    }

    /// Iterates over `copy` and the copies that contain it, innermost first.
    fn iter_enclosing_copies(&self, copy: CopyId) -> impl Iterator<Item = CopyId> {
        std::iter::successors(Some(copy), |&copy| {
            self.builders[copy].call.map(|call| call.0).or(self.builders[copy].previous)
        })
    }

    /// Returns the first unmatched source call at `location`, or else the matched call that was
    /// duplicated.
    fn find_source_call(
        &self,
        copy: CopyId,
        location: GimpleLocation<'a>,
        callee: Option<&str>,
    ) -> Option<CallId> {
        let calls = &self.source.functions[self.builders[copy].function].calls;
        let calls_at_location = self
            .get_analysis(copy)
            .sites
            .get(&(location, StatementKind::Call("")))?
            .iter()
            .filter_map(|site| site.call);
        let same_callee =
            calls_at_location.clone().filter(|&call| calls[call].callee.as_deref() == callee);
        let promoted_indirect = calls_at_location.filter(|&call| calls[call].callee.is_none());
        let mut candidates = same_callee.chain(promoted_indirect);
        candidates
            .clone()
            .find(|call| !self.builders[copy].matched_calls.contains_key(call))
            .or(candidates.next())
    }

    /// Returns the copy of `callee` that starts at an inline marker. Its call site is the first
    /// unmatched call at or after the last visited statement.
    fn enter_inlined_copy(&mut self, callee: FunctionId, state: TraversalState) -> CopyId {
        let symbol = self.source.analyses[callee].body.symbol;
        let calls_in = |copy: CopyId| {
            let calls = self.source.functions[self.builders[copy].function].calls.iter_enumerated();
            calls.filter(move |(_, call)| call.callee.as_deref() == Some(symbol))
        };
        let find_unmatched_call = |copy: CopyId| {
            let builder = &self.builders[copy];
            let line = builder.last_location.map_or(0, |last_location| last_location.line);
            let unmatched =
                calls_in(copy).filter(|(id, _)| !builder.matched_calls.contains_key(id));
            let distance = |call_line: u32| (call_line < line, call_line.abs_diff(line));
            let (call, _) = unmatched
                .min_by_key(|(_, call)| call.position.map(|position| distance(position.line)))?;
            Some((copy, call))
        };
        let call = self.iter_enclosing_copies(state.current).find_map(find_unmatched_call);
        if let Some(call) = call {
            return self.add_copy(callee, Some(call), Some(state.last_entered));
        }
        // The marker was cloned with its block.
        let existing_copy = self.iter_enclosing_copies(state.current).find_map(|copy| {
            calls_in(copy).filter_map(|(id, _)| *self.builders[copy].matched_calls.get(&id)?).max()
        });
        existing_copy.unwrap_or_else(|| {
            self.unmapped_callees.insert(callee);
            self.add_copy(callee, None, Some(state.last_entered))
        })
    }

    fn build_mapping(&mut self, copy: CopyId) -> OptimizedMapping {
        let analysis = self.get_analysis(copy);
        let builder = &self.builders[copy];
        let instrumented_block = |statement_index: &StatementIndex| {
            BlockId::from_raw(self.body.blocks[statement_index.0].number)
        };
        let mut mapping = OptimizedMapping::default();
        let mut add_correspondence =
            |block: BlockId, has_side_effect: bool, mut instrumented_blocks: Vec<BlockId>| {
                instrumented_blocks.sort_unstable();
                instrumented_blocks.dedup();
                mapping.correspondences.push(BlockCorrespondence {
                    block,
                    confidence: if has_side_effect {
                        Confidence::SideEffect
                    } else {
                        analysis.confidence[block]
                    },
                    instrumented_blocks,
                });
            };
        let mut calls = FxHashMap::<CallId, Vec<BlockId>>::default();
        for (key @ (_, kind), statement_indices) in &builder.occurrences {
            if let StatementKind::Call(_) = kind {
                let origin = |statement_index: &StatementIndex| {
                    self.origins[&(self.body.blocks[statement_index.0].number, statement_index.1)].1
                };
                for statement_index in statement_indices {
                    calls
                        .entry(origin(statement_index))
                        .or_default()
                        .push(instrumented_block(statement_index));
                }
                continue;
            }
            if matches!(kind, StatementKind::Jump | StatementKind::Prediction) {
                continue;
            }
            let Some(sites) = analysis.sites.get(key) else { continue };
            let mut statement_indices = statement_indices.clone();
            statement_indices.sort_unstable();
            // A macro expands to many statements at one location. If none was removed, they keep
            // their order.
            let pairs: Vec<(BlockId, Vec<StatementIndex>)> =
                if sites.len() == statement_indices.len() {
                    sites
                        .iter()
                        .zip(statement_indices)
                        .map(|(site, statement_index)| (site.block, vec![statement_index]))
                        .collect()
                } else if sites.len() == 1 && *kind != StatementKind::Other {
                    vec![(sites[0].block, statement_indices)]
                } else if sites.iter().all(|site| site.block == sites[0].block) {
                    statement_indices
                        .into_iter()
                        .map(|statement_index| (sites[0].block, vec![statement_index]))
                        .collect()
                } else {
                    continue;
                };
            for (block, statement_indices) in pairs {
                add_correspondence(
                    block,
                    false,
                    statement_indices.iter().map(instrumented_block).collect(),
                );
                if let (StatementKind::Conditional, Some([edge, _]), &[statement_index]) =
                    (kind, analysis.get_conditional_edges(block), &statement_indices[..])
                {
                    // A negated condition keeps the order of its arcs.
                    let first = self.body.blocks[statement_index.0].arcs.start;
                    if let Some(&Some(taken)) = self.instrumented.edges.get(first) {
                        mapping.branch_constraints.push(BranchConstraint {
                            edge,
                            instrumented_block: instrumented_block(&statement_index),
                            taken: TakenCountSource::Edge(taken),
                        });
                    }
                }
            }
        }
        let function = &self.source.functions[builder.function];
        for (call, blocks) in calls {
            add_correspondence(function.calls[call].block, true, blocks);
        }
        for (&call, &inlined) in &builder.matched_calls {
            if let Some(inlined) = inlined {
                add_correspondence(
                    function.calls[call].block,
                    false,
                    self.builders[inlined].entry_blocks.clone(),
                );
            }
        }
        let is_eliminated_tail_call = |call: CallId| {
            function.calls[call].callee.as_ref() == Some(&function.symbol)
                && !builder.matched_calls.contains_key(&call)
        };
        mapping.has_eliminated_tail_recursion =
            function.calls.indices().any(is_eliminated_tail_call);
        self.add_removed_blocks(copy, &mut mapping);
        mapping.correspondences.sort_by(|a, b| {
            (a.confidence, b.block, &a.instrumented_blocks).cmp(&(
                b.confidence,
                a.block,
                &b.instrumented_blocks,
            ))
        });
        mapping.correspondences.dedup();
        mapping.branch_constraints.sort_by_key(|constraint| constraint.edge);

        mapping
    }

    /// Marks a block as probably removed if none of its statements remain, although it calls a
    /// function of another unit.
    fn add_removed_blocks(&self, copy: CopyId, mapping: &mut OptimizedMapping) {
        let analysis = self.get_analysis(copy);
        let function = &self.source.functions[self.builders[copy].function];
        let mapped_blocks: FxHashSet<BlockId> =
            mapping.correspondences.iter().map(|correspondence| correspondence.block).collect();
        let is_mappable = |callee: &str| {
            self.source
                .find_function(callee)
                .is_none_or(|callee| !self.unmapped_callees.contains(&callee))
                && callee != function.symbol
        };
        let removed_calls = function.calls.iter().filter(|call| {
            !mapped_blocks.contains(&call.block) && call.callee.as_deref().is_none_or(is_mappable)
        });
        let removed_calls = removed_calls.filter(|call| {
            analysis
                .get_statements(call.block)
                .iter()
                .any(|statement| statement.kind == StatementKind::BeginStatement)
        });
        mapping.correspondences.extend(removed_calls.map(|call| BlockCorrespondence {
            block: call.block,
            confidence: Confidence::ProbablyRemoved,
            instrumented_blocks: Vec::new(),
        }));
        // GCC also deletes loops without side effects, so back edges count as removed only in a
        // copy without any code.
        if mapped_blocks.is_empty() {
            mapping.removed_edges =
                find_removed_back_edges(&analysis.graph, &analysis.loops, std::iter::empty());
        }
    }

    /// Adds a copy for each call that was inlined and then folded away entirely.
    fn add_eliminated_copies(&mut self, mapping: &mut IndexVec<CopyId, OptimizedMapping>) {
        let mut next = CopyId::new(0);
        let limit = self.builders.len() + MAX_ELIMINATED_COPIES;
        while next < self.builders.len().min(limit) {
            for (id, call) in
                self.source.functions[self.builders[next].function].calls.iter_enumerated()
            {
                if let Some(callee) =
                    call.callee.as_deref().and_then(|callee| self.source.find_function(callee))
                    && !self.builders[next].matched_calls.contains_key(&id)
                    && !self.unmapped_callees.contains(&callee)
                    && self
                        .iter_enclosing_copies(next)
                        .all(|copy| self.builders[copy].function != callee)
                {
                    self.add_copy(callee, Some((next, id)), None);
                    mapping.push(OptimizedMapping::default());
                }
            }
            next += 1;
        }
    }
}
