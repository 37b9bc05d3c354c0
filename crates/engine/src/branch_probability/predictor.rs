//! Predicts the branches of a function: applies the heuristics, extracts the features of the
//! remaining branches, and scores them with the model.

use std::borrow::Cow;

use enum_map::Enum;
use oxc_index::IndexVec;

use super::cfg_features::CfgFeatureExtractor;
use super::features::{BlockEffect, Feature, SuccessorProperty};
use super::function_summary::FunctionSummary;
use super::model::{BranchModel, ModelInput, WeightRow};
use super::{Estimate, PredictionReason};
use crate::cfg::graph::{BlockId, EdgeId, Graph};
use crate::cfg::loops::LoopInfo;
use crate::frequency::block::compute_block_frequencies;

/// The maximum difference between the log-odds of two edges. Only heuristics assign lower
/// probabilities.
const MAX_SCORE_GAP: f32 = 7.0;
/// The model's weight in a loop's log-odds. Learned trip counts generalize poorly across programs.
const LOOP_MODEL_WEIGHT: f64 = 0.35;
const MAX_REASONS_PER_BRANCH: usize = 3;
/// The minimum contribution, in log-odds, for a feature to be reported as a reason.
const MIN_CONTRIBUTION: f32 = 0.15;

pub struct PredictionInput<'a> {
    original_graph: &'a Graph,
    /// The same blocks and edges, but the first edge of each threadable path leads directly to the
    /// path's end.
    pub graph: Cow<'a, Graph>,
    pub loops: LoopInfo,
    pub threadable_paths: &'a [Vec<EdgeId>],
    /// The candidate edges of each branch that the model predicts.
    pub branches: Vec<Vec<CandidateEdge>>,
    /// Edge weights, on a scale where the candidate edges of a branch sum to 1.
    weights: IndexVec<EdgeId, f64>,
    reasons: Vec<(EdgeId, PredictionReason)>,
}

pub struct CandidateEdge {
    pub edge: EdgeId,
    features: Vec<Feature>,
}

/// Iterates over the model input indices of `candidates[index]`.
pub fn iter_input_indices(
    candidates: &[CandidateEdge],
    index: usize,
) -> impl Iterator<Item = usize> + Clone {
    let sibling_features =
        if candidates.len() == 2 { &candidates[1 - index].features[..] } else { &[] };
    let sibling_features =
        sibling_features.iter().filter(|feature| !matches!(feature, Feature::Context(_)));
    let edge_inputs =
        candidates[index].features.iter().map(|&feature| ModelInput::ThisEdge(feature));
    edge_inputs
        .chain(sibling_features.map(|&feature| ModelInput::SiblingEdge(feature)))
        .map(ModelInput::into_usize)
}

impl<'a> PredictionInput<'a> {
    pub fn new(original_graph: &'a Graph, summary: &'a FunctionSummary) -> PredictionInput<'a> {
        let mut graph = Cow::Borrowed(original_graph);
        if !summary.threadable_paths.is_empty() {
            let mut last: IndexVec<EdgeId, EdgeId> = original_graph.edges().collect();
            for path in &summary.threadable_paths {
                last[path[0]] = path[path.len() - 1];
            }
            let targets = |block| {
                original_graph.outgoing(block).map(|edge| original_graph.target(last[edge]))
            };
            graph = Cow::Owned(Graph::new(original_graph.blocks().map(targets)));
        }
        let mut input = PredictionInput {
            original_graph,
            loops: LoopInfo::new(&graph),
            graph,
            threadable_paths: &summary.threadable_paths,
            branches: Vec::new(),
            weights: original_graph.create_edge_map(1.0),
            reasons: Vec::new(),
        };
        let is_candidate = input.apply_failure_heuristics(summary);
        let is_decided = input.apply_known_weights(summary, &is_candidate);
        let extractor =
            CfgFeatureExtractor::new(&input.graph, &input.loops, summary, &is_candidate);
        let extract_candidates = |block| {
            let candidate_edges: Vec<_> =
                original_graph.outgoing(block).filter(|&edge| is_candidate[edge]).collect();
            let candidate = |(index, &edge): (usize, &EdgeId)| {
                let mut features = Vec::with_capacity(24);
                extractor.collect_edge_features(
                    edge,
                    (candidate_edges.len() == 2).then(|| candidate_edges[1 - index]),
                    &mut features,
                );
                features.sort_unstable();
                features.dedup();
                features.extend(extractor.iter_context_features(block, candidate_edges.len()));
                CandidateEdge { edge, features }
            };
            (candidate_edges.len() > 1)
                .then(|| candidate_edges.iter().enumerate().map(candidate).collect())
        };
        let needs_model = |&block: &BlockId| {
            original_graph.outgoing(block).len() > 1
                && !is_decided[block]
                && input.loops.dominators.is_reachable(block)
        };
        input.branches =
            original_graph.blocks().filter(needs_model).filter_map(extract_candidates).collect();
        input
    }

    /// Assigns low weights to the edges that lead only to failure. Returns which edges remain
    /// candidates.
    fn apply_failure_heuristics(&mut self, summary: &FunctionSummary) -> IndexVec<EdgeId, bool> {
        let graph = &*self.graph;
        let loops = &self.loops;
        let is_target =
            |block| summary.has_effect(block, BlockEffect::Returns) || loops.is_header(block);
        let can_continue =
            summary.find_blocks_reaching(graph, is_target, &[BlockEffect::NeverReturns]);
        let avoids_cold_call = summary.find_blocks_reaching(
            graph,
            is_target,
            &[BlockEffect::NeverReturns, BlockEffect::CallsCold],
        );
        let returns = |block| summary.has_effect(block, BlockEffect::Returns);
        // A program's main loop may be followed by `exit`, and still terminates.
        let can_return = summary.find_blocks_reaching(
            graph,
            returns,
            &[BlockEffect::NeverReturns, BlockEffect::CallsCold],
        )[Graph::ENTRY];
        let exits_loop = |edge| {
            let block = graph.source(edge);
            loops.is_exit_edge(graph, edge)
                && graph.outgoing(block).len() == 2
                && (loops.is_header(block)
                    || graph.outgoing(block).any(|edge| loops.is_back_edge(graph, edge)))
        };
        // A block's edges with the least severe failure reason remain candidates.
        let classify_edge = |edge| match graph.target(edge) {
            target if summary.has_effect(target, BlockEffect::Catches) => {
                Some(PredictionReason::Exception)
            }
            target if avoids_cold_call[target] || exits_loop(edge) && !can_return => None,
            target if can_continue[target] => Some(PredictionReason::ColdCall),
            _ => Some(PredictionReason::NoReturn),
        };
        let mut is_candidate = graph.create_edge_map(true);
        let mut unlikely_edges = Vec::new();
        for block in graph.blocks().filter(|&block| graph.outgoing(block).len() > 1) {
            let best = graph.outgoing(block).map(classify_edge).min().flatten();
            let worse =
                |edge| Some((edge, classify_edge(edge).filter(|&reason| Some(reason) > best)?));
            unlikely_edges.extend(graph.outgoing(block).filter_map(worse));
        }
        for (edge, reason) in unlikely_edges {
            is_candidate[edge] = false;
            if summary.explicit_weights[edge].is_none() {
                self.weights[edge] = reason.get_odds();
                self.reasons.push((edge, reason));
            }
        }
        is_candidate
    }

    /// Applies explicit branch weights, trip counts and periods. Returns the blocks whose branches
    /// they decide.
    fn apply_known_weights(
        &mut self,
        summary: &FunctionSummary,
        is_candidate: &IndexVec<EdgeId, bool>,
    ) -> IndexVec<BlockId, bool> {
        let graph = &*self.graph;
        let mut is_decided = graph.create_block_map(false);
        for block in graph.blocks() {
            let explicit_weights = graph
                .outgoing(block)
                .filter_map(|edge| Some((edge, summary.explicit_weights[edge]?)));
            let max_weight = explicit_weights.clone().map(|(_, weight)| weight).fold(0.0, f64::max);
            for (edge, weight) in explicit_weights {
                self.weights[edge] = if max_weight > 0.0 { weight } else { 1.0 };
                if weight < max_weight {
                    self.reasons.push((edge, PredictionReason::Annotation));
                }
                is_decided[block] = true;
            }
        }
        let exits =
            summary.trip_counts.iter().filter(|&&(edge, _)| self.loops.is_exit_edge(graph, edge));
        let periods = summary
            .periods
            .iter()
            .map(|&(edge, iteration_count)| (edge, PredictionReason::Period(iteration_count)));
        for (edge, reason) in exits
            .map(|&(edge, iteration_count)| (edge, PredictionReason::TripCount(iteration_count)))
            .chain(periods)
        {
            let branch_block = graph.source(edge);
            if !is_decided[branch_block]
                && graph.outgoing(branch_block).all(|edge| is_candidate[edge])
            {
                self.weights[edge] = reason.get_odds();
                self.reasons.push((edge, reason));
                is_decided[branch_block] = true;
            }
        }
        is_decided
    }

    /// Returns the probabilities of the edges of `graph`, and the gradient of each candidate edge's
    /// score in the order of `branches`.
    pub fn compute_probabilities(
        &self,
        model: &BranchModel,
    ) -> (IndexVec<EdgeId, f64>, Vec<WeightRow>) {
        let mut weights = self.weights.clone();
        let mut gradients = Vec::new();
        let mut scores = Vec::new();
        for candidates in &self.branches {
            scores.clear();
            for index in 0..candidates.len() {
                let (score, gradient) = model.compute_score(iter_input_indices(candidates, index));
                scores.push(score);
                gradients.push(gradient);
            }
            let best = scores.iter().copied().fold(f32::MIN, f32::max);
            for score in &mut scores {
                *score = (*score - best).max(-MAX_SCORE_GAP).exp();
            }
            let total: f32 = scores.iter().sum();
            for (candidate, odds) in candidates.iter().zip(&scores) {
                weights[candidate.edge] = (odds / total).into();
            }
        }
        normalize_weights(self.original_graph, &mut weights);
        (weights, gradients)
    }

    pub fn predict(&self, model: &BranchModel) -> Estimate {
        let graph = self.original_graph;
        let (mut probabilities, gradients) = self.compute_probabilities(model);

        let mut reasons = self.reasons.clone();
        let mut gradients = &gradients[..];
        for candidates in &self.branches {
            let branch_gradients = gradients.split_off(..candidates.len()).unwrap_or_default();
            let exits_loop = |candidate: &&CandidateEdge| {
                [SuccessorProperty::LoopExitAtHeader, SuccessorProperty::LoopExitAtLatch]
                    .iter()
                    .any(|&property| candidate.features.contains(&Feature::Successor(property)))
            };
            let mut max_reasons = MAX_REASONS_PER_BRANCH;
            if let Some(exit) = candidates.iter().find(exits_loop)
                && graph.outgoing(graph.source(exit.edge)).len() == 2
            {
                for candidate in candidates {
                    probabilities[candidate.edge] =
                        probabilities[candidate.edge].powf(LOOP_MODEL_WEIGHT);
                }
                probabilities[exit.edge] *=
                    PredictionReason::LoopExit.get_odds().powf(1.0 - LOOP_MODEL_WEIGHT);
                reasons.push((exit.edge, PredictionReason::LoopExit));
                max_reasons = 1;
            }
            reasons.extend(
                find_strongest_features(model, candidates, branch_gradients).take(max_reasons),
            );
        }
        normalize_weights(graph, &mut probabilities);
        let mut frequencies = compute_block_frequencies(&self.graph, &self.loops, &probabilities);
        if !self.threadable_paths.is_empty() {
            let flow = |edge| frequencies[graph.source(edge)] * probabilities[edge];
            let mut flows: IndexVec<EdgeId, f64> = graph.edges().map(flow).collect();
            for path in self.threadable_paths {
                for &edge in &path[1..] {
                    flows[edge] += flow(path[0]);
                }
                reasons.push((path[path.len() - 1], PredictionReason::JumpThreadable));
            }
            for (flow, &probability) in flows.iter_mut().zip(&probabilities) {
                // An unreachable branch keeps its predicted probabilities.
                *flow += probability * f64::MIN_POSITIVE.sqrt();
            }
            normalize_weights(graph, &mut flows);
            frequencies = compute_block_frequencies(graph, &LoopInfo::new(graph), &flows);
            probabilities = flows;
        }
        reasons.sort_by_key(|&(edge, _)| graph.source(edge));
        reasons.dedup();
        Estimate { probabilities, frequencies, reasons }
    }
}

fn normalize_weights(graph: &Graph, weights: &mut IndexVec<EdgeId, f64>) {
    for block in graph.blocks() {
        let total: f64 = graph.outgoing(block).map(|edge| weights[edge]).sum();
        for edge in graph.outgoing(block) {
            weights[edge] /= total;
        }
    }
}

fn find_strongest_features(
    model: &BranchModel,
    candidates: &[CandidateEdge],
    gradients: &[WeightRow],
) -> impl Iterator<Item = (EdgeId, PredictionReason)> {
    let mut contributions = Vec::new();
    for (index, candidate) in candidates.iter().enumerate() {
        let is_discriminating = |feature: &&Feature| {
            !candidates.iter().take(8).all(|other| other.features.contains(feature))
        };
        for &feature in candidate.features.iter().filter(is_discriminating) {
            let sibling_contribution = match gradients {
                [_, _] => model
                    .compute_contribution(ModelInput::SiblingEdge(feature), &gradients[1 - index]),
                _ => 0.0,
            };
            contributions.push((
                model.compute_contribution(ModelInput::ThisEdge(feature), &gradients[index])
                    - sibling_contribution,
                candidate.edge,
                feature,
            ));
        }
    }
    contributions.retain(|(contribution, ..)| contribution.abs() >= MIN_CONTRIBUTION);
    contributions.sort_by(|a, b| b.0.abs().total_cmp(&a.0.abs()));
    let reason = |(contribution, edge, feature): (f32, _, _)| {
        (edge, PredictionReason::Feature { feature, favors_edge: contribution > 0.0 })
    };
    contributions.into_iter().map(reason)
}
