//! Extracts branch features from the CFG: where each successor edge leads, and the context of the
//! branch.

use oxc_index::IndexVec;

use super::features::{
    BlockEffect, BlockEffectSet, ContextFeature, Feature, LoopProperty, SuccessorProperty,
    TestedValue,
};
use super::function_summary::{BlockSummary, FunctionSummary};
use crate::cfg::graph::{BlockId, EdgeId, Graph};
use crate::cfg::loops::LoopInfo;

/// The maximum number of straight-line blocks that are inspected after an edge.
const MAX_LOOKAHEAD_BLOCKS: usize = 8;

#[derive(Clone, Copy, Default)]
struct RegionSummary {
    size: u32,
    arithmetic_count: u32,
    branch_count: u32,
    effects: BlockEffectSet,
    /// The header of the region's first loop.
    first_loop: Option<BlockId>,
}

impl RegionSummary {
    fn merge(&mut self, other: RegionSummary) {
        self.size = self.size.saturating_add(other.size);
        self.arithmetic_count = self.arithmetic_count.saturating_add(other.arithmetic_count);
        self.branch_count += other.branch_count;
        self.effects.insert_all(other.effects);
        self.first_loop = other.first_loop.or(self.first_loop);
    }
}

#[derive(Clone, Copy, Default)]
struct LoopSummary {
    region: RegionSummary,
    exit_count: u32,
    is_counted: bool,
}

pub(super) struct CfgFeatureExtractor<'a> {
    graph: &'a Graph,
    loops: &'a LoopInfo,
    summary: &'a FunctionSummary,
    /// The edges that no heuristic has made unlikely.
    is_candidate: &'a IndexVec<EdgeId, bool>,
    /// The target of each block's only candidate edge, or `None` if it has zero or several.
    unique_successor: IndexVec<BlockId, Option<BlockId>>,
    /// The number of candidate edges into each block, excluding back edges.
    in_degree: IndexVec<BlockId, u32>,
    /// The summary of each block's dominator subtree.
    regions: IndexVec<BlockId, RegionSummary>,
    /// Indexed by loop header.
    loop_summaries: IndexVec<BlockId, LoopSummary>,
    /// The size of the longest acyclic path from each block.
    longest_path_size: IndexVec<BlockId, u32>,
    /// The number of branches among each block's dominators, and whether a loop header is among the
    /// dominators.
    dominator_stats: IndexVec<BlockId, (u32, bool)>,
}

impl<'a> CfgFeatureExtractor<'a> {
    pub fn new(
        graph: &'a Graph,
        loops: &'a LoopInfo,
        summary: &'a FunctionSummary,
        is_candidate: &'a IndexVec<EdgeId, bool>,
    ) -> CfgFeatureExtractor<'a> {
        let mut extractor = CfgFeatureExtractor {
            graph,
            loops,
            summary,
            is_candidate,
            unique_successor: graph.create_block_map(None),
            in_degree: graph.create_block_map(0),
            regions: graph.create_block_map(RegionSummary::default()),
            loop_summaries: graph.create_block_map(Default::default()),
            longest_path_size: graph.create_block_map(0),
            dominator_stats: graph.create_block_map((0, false)),
        };
        let is_normally_reached = graph.find_reachable_blocks(|edge| is_candidate[edge]);
        let order = loops.dominators.reverse_postorder();
        for &block in order.iter().rev() {
            extractor.summarize_block(block, is_normally_reached[block]);
        }
        for &block in order {
            if let Some(dominator) = loops.dominators.get_immediate_dominator(block) {
                let (branch_count, has_loop) = extractor.dominator_stats[dominator];
                extractor.dominator_stats[block] = (
                    branch_count + u32::from(extractor.unique_successor[dominator].is_none()),
                    has_loop || loops.is_header(dominator),
                );
            }
        }
        extractor
    }

    fn iter_candidate_edges(
        &self,
        block: BlockId,
    ) -> impl Iterator<Item = EdgeId> + Clone + use<'a> {
        let is_candidate = self.is_candidate;
        self.graph.outgoing(block).filter(move |&edge| is_candidate[edge])
    }

    /// Summarizes `block`. Must be called in postorder.
    fn summarize_block(&mut self, block: BlockId, is_normally_reached: bool) {
        let CfgFeatureExtractor { graph, loops, summary, .. } = *self;
        let mut successors = self.iter_candidate_edges(block).map(|edge| graph.target(edge));
        self.unique_successor[block] = match (successors.next(), successors.next()) {
            (successor, None) => successor,
            _ => None,
        };
        if !is_normally_reached {
            return;
        }
        let BlockSummary { effects, size, arithmetic_count } = summary.blocks[block];
        let block_region = RegionSummary {
            size,
            arithmetic_count,
            branch_count: self.iter_candidate_edges(block).nth(1).is_some().into(),
            effects,
            first_loop: None,
        };
        let first_loop = loops.is_header(block).then_some(block);
        let mut longest_path = 0;
        for edge in
            self.iter_candidate_edges(block).filter(|&edge| !loops.is_back_edge(graph, edge))
        {
            self.in_degree[graph.target(edge)] += 1;
            longest_path = longest_path.max(self.longest_path_size[graph.target(edge)]);
        }
        self.longest_path_size[block] = longest_path.saturating_add(size);
        self.regions[block].merge(RegionSummary { first_loop, ..block_region });
        if let Some(dominator) = loops.dominators.get_immediate_dominator(block) {
            let region = self.regions[block];
            self.regions[dominator].merge(region);
        }
        if let Some(header) = self.loops.get_innermost_loop(block) {
            self.loop_summaries[header].region.merge(block_region);
            for exit in
                self.iter_candidate_edges(block).filter(|&edge| loops.is_exit_edge(graph, edge))
            {
                let tests_induction_variable = |feature: &Feature| {
                    matches!(
                        feature,
                        Feature::Condition(TestedValue::Counter | TestedValue::Stride, _)
                    )
                };
                self.loop_summaries[header].exit_count += 1;
                self.loop_summaries[header].is_counted |=
                    summary.edge_features[exit].iter().any(tests_induction_variable);
            }
        }
        if loops.is_header(block)
            && let Some(outer) = loops.get_enclosing_loop(block)
        {
            let inner = self.loop_summaries[block].region;
            self.loop_summaries[outer].region.merge(RegionSummary { first_loop, ..inner });
        }
    }

    /// Iterates over the blocks that always execute after `edge`, up to the next branch or loop
    /// header.
    fn iter_straight_line_blocks(&self, edge: EdgeId) -> impl Iterator<Item = BlockId> + Clone {
        let next = |&block: &BlockId| {
            if self.loops.is_header(block) { None } else { self.unique_successor[block] }
        };
        std::iter::successors(Some(self.graph.target(edge)), next).take(MAX_LOOKAHEAD_BLOCKS)
    }

    fn is_exclusive_to_edge(&self, edge: EdgeId, block: BlockId) -> bool {
        self.in_degree[block] <= 1
            && !self.loops.dominators.dominates(block, self.graph.source(edge))
    }

    /// Returns the first block on the straight-line path after `edge` that other edges also lead
    /// to.
    fn find_join_block(&self, edge: EdgeId) -> Option<BlockId> {
        self.iter_straight_line_blocks(edge).find(|&block| !self.is_exclusive_to_edge(edge, block))
    }

    fn continues_loop(&self, edge: EdgeId) -> bool {
        let header = self.loops.get_innermost_loop(self.graph.source(edge));
        self.iter_straight_line_blocks(edge).any(|block| Some(block) == header)
    }

    /// Appends the features of `edge` to `features`. `sibling` is the other edge of a two-way
    /// branch.
    pub fn collect_edge_features(
        &self,
        edge: EdgeId,
        sibling: Option<EdgeId>,
        features: &mut Vec<Feature>,
    ) {
        let CfgFeatureExtractor { graph, loops, summary, .. } = *self;
        let (source, target) = (graph.source(edge), graph.target(edge));
        let is_exclusive = self.is_exclusive_to_edge(edge, target);
        let join = self.find_join_block(edge);
        let mut effects = BlockEffectSet::default();
        let exclusive_blocks = self
            .iter_straight_line_blocks(edge)
            .take_while(|&block| self.is_exclusive_to_edge(edge, block));
        for block in exclusive_blocks {
            effects.insert_all(summary.blocks[block].effects);
        }
        features.extend(
            effects.iter().filter(|&effect| effect != BlockEffect::Returns).map(Feature::Effect),
        );
        features.extend(&summary.edge_features[edge]);

        let exits_loop = loops.is_exit_edge(graph, edge);
        let is_header_test = || {
            let header = self.loops.get_innermost_loop(source);
            header.is_some_and(|header| {
                self.dominator_stats[source].0 == self.dominator_stats[header].0
            })
        };
        let is_latch_edge = |sibling| {
            self.continues_loop(sibling)
                && (!is_header_test() || loops.is_back_edge(graph, sibling))
        };
        let exit = match sibling {
            _ if !exits_loop => None,
            Some(sibling) if is_latch_edge(sibling) => Some(SuccessorProperty::LoopExitAtLatch),
            Some(_) if is_header_test() => Some(SuccessorProperty::LoopExitAtHeader),
            _ => Some(SuccessorProperty::Breaks),
        };
        let region = if is_exclusive { self.regions[target] } else { RegionSummary::default() };
        let size_class = match region.size {
            _ if !is_exclusive => SuccessorProperty::SharedTarget,
            0 => SuccessorProperty::EmptyRegion,
            1..4 => SuccessorProperty::SmallRegion,
            4..16 => SuccessorProperty::MediumRegion,
            16..64 => SuccessorProperty::LargeRegion,
            _ => SuccessorProperty::HugeRegion,
        };
        let last = self.iter_straight_line_blocks(edge).last().unwrap_or(target);
        let sibling_satisfies = |predicate: &dyn Fn(EdgeId) -> bool| sibling.is_some_and(predicate);
        let is_shorter = |factor: u32| {
            sibling_satisfies(&|sibling| {
                (self.longest_path_size[target] + 1).saturating_mul(factor)
                    <= self.longest_path_size[graph.target(sibling)]
            })
        };
        let may_reach_target = |sibling| {
            let branch_block = self
                .iter_straight_line_blocks(sibling)
                .last()
                .filter(|&branch_block| self.unique_successor[branch_block].is_none());
            branch_block.is_some_and(|branch_block| {
                graph.successors(branch_block).take(2).any(|next| next == target)
            })
        };
        let properties = [
            (SuccessorProperty::NextIteration, self.continues_loop(edge)),
            (
                SuccessorProperty::StartsLoop,
                loops.is_header(last) && self.is_exclusive_to_edge(edge, last),
            ),
            (SuccessorProperty::HasCall, region.effects.contains(BlockEffect::Calls)),
            (SuccessorProperty::Return, summary.has_effect(last, BlockEffect::Returns)),
            (
                SuccessorProperty::AnotherTest,
                join.is_none() && self.iter_candidate_edges(last).nth(1).is_some(),
            ),
            (
                SuccessorProperty::SkipsSibling,
                !is_exclusive
                    && sibling_satisfies(&|sibling| self.find_join_block(sibling) == Some(target)),
            ),
            (
                SuccessorProperty::ShortCircuit,
                !is_exclusive && sibling_satisfies(&may_reach_target),
            ),
            (
                SuccessorProperty::Reconverges,
                is_exclusive
                    && join.is_some()
                    && sibling_satisfies(&|sibling| self.find_join_block(sibling) == join),
            ),
            (SuccessorProperty::ShorterPath, is_shorter(2)),
            (SuccessorProperty::MuchShorterPath, is_shorter(8)),
            (
                SuccessorProperty::TrueEdge,
                graph.outgoing(source).len() == 2 && Some(edge) < sibling,
            ),
            (SuccessorProperty::Fallthrough, target == source + 1),
        ];
        features.extend(
            select_applicable(properties).chain(exit).chain([size_class]).map(Feature::Successor),
        );
        if exits_loop {
            let header = loops.get_innermost_loop(source);
            features.extend(self.iter_loop_properties(header).map(Feature::ExitsLoop));
        }
        features.extend(self.iter_loop_properties(region.first_loop).map(Feature::EntersLoop));
    }

    fn iter_loop_properties(&self, header: Option<BlockId>) -> impl Iterator<Item = LoopProperty> {
        let properties = |header: BlockId| {
            let LoopSummary {
                region: RegionSummary { size, branch_count, effects, first_loop, .. },
                exit_count,
                is_counted,
            } = self.loop_summaries[header];
            select_applicable([
                (LoopProperty::Any, true),
                (LoopProperty::Small, size < 8),
                (LoopProperty::Large, size > 48),
                (LoopProperty::StraightLine, branch_count < 2),
                (LoopProperty::Calls, effects.contains(BlockEffect::Calls)),
                (LoopProperty::HasLoop, first_loop.is_some()),
                (LoopProperty::HasExits, exit_count > 1),
                (LoopProperty::Stores, effects.contains(BlockEffect::Stores)),
                (LoopProperty::Indexes, effects.contains(BlockEffect::Indexes)),
                (LoopProperty::UsesFloats, effects.contains(BlockEffect::UsesFloats)),
                (LoopProperty::UsesVectors, effects.contains(BlockEffect::UsesVectors)),
                (LoopProperty::UsesArithmetic, effects.contains(BlockEffect::UsesArithmetic)),
                (LoopProperty::Counted, is_counted),
                (
                    LoopProperty::FollowsLoop,
                    self.dominator_stats[header].1
                        && self.loops.get_enclosing_loop(header).is_none(),
                ),
            ])
        };
        header.into_iter().flat_map(properties)
    }

    pub fn iter_context_features(
        &self,
        block: BlockId,
        edge_count: usize,
    ) -> impl Iterator<Item = Feature> {
        let function_region = self.regions[Graph::ENTRY];
        let (branch_count, follows_loop) = self.dominator_stats[block];
        let header = self.loops.get_innermost_loop(block);

        let context_features = [
            (ContextFeature::Switch, edge_count > 2),
            (ContextFeature::LargeSwitch, edge_count > 8),
            (ContextFeature::FirstTest, branch_count == 0),
            (ContextFeature::EarlyTest, branch_count < 3),
            (ContextFeature::DeepTest, branch_count > 8),
            (ContextFeature::SmallFunction, function_region.size < 16),
            (ContextFeature::LargeFunction, function_region.size > 128),
            (ContextFeature::HasLoops, function_region.first_loop.is_some()),
            (
                ContextFeature::NestedLoop,
                header.and_then(|header| self.loops.get_enclosing_loop(header)).is_some(),
            ),
            (
                ContextFeature::Arithmetic,
                function_region.arithmetic_count > function_region.size / 8,
            ),
            (ContextFeature::Leaf, !function_region.effects.contains(BlockEffect::Calls)),
            (
                ContextFeature::Recursive,
                function_region.effects.contains(BlockEffect::CallsRecursively),
            ),
            (ContextFeature::AfterLoop, header.is_none() && follows_loop),
        ];
        let outer_features = self
            .iter_loop_properties(header)
            .map(ContextFeature::InLoop)
            .chain(self.summary.context_features.iter().copied());
        select_applicable(context_features).chain(outer_features).map(Feature::Context)
    }
}

fn select_applicable<T>(options: impl IntoIterator<Item = (T, bool)>) -> impl Iterator<Item = T> {
    options.into_iter().filter_map(|(option, applies)| applies.then_some(option))
}
