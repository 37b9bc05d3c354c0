//! The compiler-independent summary of a function, which is the input of static branch prediction.

use oxc_index::IndexVec;

use super::features::{BlockEffect, BlockEffectSet, ContextFeature, Feature};
use crate::cfg::graph::{BlockId, EdgeId, Graph};

/// The maximum depth of wrapper functions through which no-return and cold attributes propagate.
const MAX_WRAPPER_DEPTH: usize = 6;

#[derive(Debug, Clone, Default)]
pub struct FunctionSummary {
    /// The features that apply to the whole function.
    pub context_features: Vec<ContextFeature>,
    pub blocks: IndexVec<BlockId, BlockSummary>,
    /// The features of each edge that derive from instructions.
    pub edge_features: IndexVec<EdgeId, Vec<Feature>>,
    /// Branch weights from annotations or a profile, set for all edges of a block or for none.
    pub explicit_weights: IndexVec<EdgeId, Option<f64>>,
    /// Jump-threadable paths: the first edge assigns a constant that determines every later branch
    /// of the path.
    pub threadable_paths: Vec<Vec<EdgeId>>,
    /// The exit edge of each counted loop, with its trip count.
    pub trip_counts: Vec<(EdgeId, u64)>,
    /// Each edge that a test of an induction variable's remainder takes periodically, with the
    /// period in iterations.
    pub periods: Vec<(EdgeId, u64)>,
    /// The calls to other functions of the unit: the call's block and the callee's index.
    pub calls: Vec<(BlockId, usize)>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct BlockSummary {
    pub effects: BlockEffectSet,
    /// The number of operations that would survive basic optimization.
    pub size: u32,
    /// The number of those operations that are arithmetic.
    pub arithmetic_count: u32,
}

impl FunctionSummary {
    pub fn new(graph: &Graph) -> FunctionSummary {
        FunctionSummary {
            blocks: graph.create_block_map(BlockSummary::default()),
            edge_features: graph.create_edge_map(Vec::new()),
            explicit_weights: graph.create_edge_map(None),
            ..FunctionSummary::default()
        }
    }

    pub(super) fn has_effect(&self, block: BlockId, effect: BlockEffect) -> bool {
        self.blocks[block].effects.contains(effect)
    }

    /// Returns the blocks that reach a block satisfying `is_target` on a path with no exception
    /// edge and none of `effects`.
    pub(super) fn find_blocks_reaching(
        &self,
        graph: &Graph,
        is_target: impl Fn(BlockId) -> bool,
        effects: &[BlockEffect],
    ) -> IndexVec<BlockId, bool> {
        let lacks_effects = |block| effects.iter().all(|&effect| !self.has_effect(block, effect));
        graph.find_blocks_reaching(
            graph.blocks().filter(|&block| is_target(block) && lacks_effects(block)),
            |edge| {
                lacks_effects(graph.source(edge))
                    && !self.has_effect(graph.target(edge), BlockEffect::Catches)
            },
        )
    }

    fn has_effect_on_all_paths(&self, graph: &Graph, effects: &[BlockEffect]) -> bool {
        !self.find_blocks_reaching(
            graph,
            |block| self.has_effect(block, BlockEffect::Returns),
            effects,
        )[Graph::ENTRY]
    }
}

/// Adds the features that need the whole unit: inferred callee attributes and unit-wide context.
pub fn add_interprocedural_features(functions: &mut [(&Graph, FunctionSummary)]) {
    propagate_failure_effects(functions);
    let blocks = || functions.iter().flat_map(|(_, summary)| &summary.blocks);
    let fraction = |metric: fn(&BlockSummary) -> u32| {
        blocks().map(|block| f64::from(metric(block))).sum::<f64>()
            / blocks().map(|block| f64::from(block.size)).sum::<f64>()
    };
    let context_features = [
        (fraction(|block| block.arithmetic_count) > 0.08).then_some(ContextFeature::ArithmeticUnit),
        (fraction(|block| block.effects.contains(BlockEffect::Calls).into()) > 0.2)
            .then_some(ContextFeature::CallHeavyUnit),
    ];
    for (_, summary) in functions.iter_mut() {
        summary.context_features.extend(context_features.iter().flatten());
    }
}

/// Marks calls to functions that lack the attribute but never return, or return only after a cold
/// call.
fn propagate_failure_effects(functions: &mut [(&Graph, FunctionSummary)]) {
    let mut inherited = vec![BlockEffectSet::default(); functions.len()];
    let mut is_dirty = vec![true; functions.len()];
    for _ in 0..MAX_WRAPPER_DEPTH {
        for (index, (graph, summary)) in functions.iter().enumerate() {
            if !is_dirty[index] {
                continue;
            }
            let is_cold = summary.has_effect_on_all_paths(
                graph,
                &[BlockEffect::NeverReturns, BlockEffect::CallsCold],
            );
            inherited[index].insert_if(BlockEffect::CallsCold, is_cold);
            inherited[index].insert_if(
                BlockEffect::NeverReturns,
                is_cold && summary.has_effect_on_all_paths(graph, &[BlockEffect::NeverReturns]),
            );
        }
        for ((_, summary), is_dirty) in functions.iter_mut().zip(&mut is_dirty) {
            *is_dirty = false;
            for &(block, callee) in &summary.calls {
                let effects = &mut summary.blocks[block].effects;
                let before = *effects;
                effects.insert_all(inherited[callee]);
                *is_dirty |= *effects != before;
            }
        }
    }
}
