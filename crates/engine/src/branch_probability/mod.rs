//! Static branch prediction: branch probabilities without a profile, and the reasons for each.
//!
//! Heuristics decide the nearly certain branches: failure paths, explicit weights, counted loops,
//! and tests of a value that was just assigned. A small trained model scores the features of every
//! other branch. Many of the features derive from Ball and Larus, "Branch Prediction for Free".

mod cfg_features;
pub mod features;
pub mod function_summary;
pub mod model;
pub mod predictor;

use oxc_index::IndexVec;
use serde::{Deserialize, Serialize};

use self::features::Feature;
use self::function_summary::FunctionSummary;
use self::model::TRAINED_MODEL;
use self::predictor::PredictionInput;
use crate::cfg::graph::{BlockId, EdgeId, Graph};
use crate::cfg::loops::LoopInfo;
use crate::frequency::block::compute_block_frequencies;

/// The reason for an edge's estimated probability. The failure variants are ordered by decreasing
/// probability.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum PredictionReason {
    Annotation,
    /// The edge exits a loop with this trip count.
    TripCount(u64),
    /// The edge is taken once in this many iterations.
    Period(u64),
    /// The edge exits a loop with an unknown trip count.
    LoopExit,
    ColdCall,
    NoReturn,
    Exception,
    /// Some paths assign the tested value so that the edge is taken.
    JumpThreadable,
    Feature {
        feature: Feature,
        favors_edge: bool,
    },
    /// A feature of the sibling edge of a two-way branch.
    SiblingFeature {
        feature: Feature,
        favors_edge: bool,
    },
}

impl PredictionReason {
    /// Returns the odds of the edge if a heuristic determines them, and otherwise 1.
    fn get_odds(self) -> f64 {
        match self {
            PredictionReason::TripCount(iteration_count) => 1.0 / iteration_count as f64,
            PredictionReason::Period(iteration_count) => 1.0 / (iteration_count - 1) as f64,
            PredictionReason::LoopExit => 1.0 / 5.0,
            PredictionReason::ColdCall => 1.0 / 100.0,
            PredictionReason::NoReturn => 1.0 / 2000.0,
            PredictionReason::Exception => 1e-6,
            _ => 1.0,
        }
    }

    /// Returns whether the reason increases the probability of its edge.
    pub fn favors_edge(self) -> bool {
        matches!(
            self,
            PredictionReason::JumpThreadable
                | PredictionReason::Feature { favors_edge: true, .. }
                | PredictionReason::SiblingFeature { favors_edge: true, .. }
        )
    }

    /// Converts a `Feature` reason to the equivalent reason for the sibling edge. Returns `None`
    /// for other variants.
    pub fn to_sibling_reason(self) -> Option<PredictionReason> {
        let PredictionReason::Feature { feature, favors_edge } = self else { return None };
        Some(PredictionReason::SiblingFeature { feature, favors_edge: !favors_edge })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub probabilities: IndexVec<EdgeId, f64>,
    /// Each block's executions per function entry.
    pub frequencies: IndexVec<BlockId, f64>,
    /// Sorted by the edge's source block, then strongest first.
    pub reasons: Vec<(EdgeId, PredictionReason)>,
}

impl Estimate {
    pub fn new(graph: &Graph, summary: &FunctionSummary) -> Estimate {
        if graph.blocks().all(|block| graph.outgoing(block).len() < 2) {
            let probabilities = graph.create_edge_map(1.0);
            let frequencies =
                compute_block_frequencies(graph, &LoopInfo::new(graph), &probabilities);
            return Estimate { probabilities, frequencies, reasons: Vec::new() };
        }
        PredictionInput::new(graph, summary).predict(&TRAINED_MODEL)
    }

    /// Returns the block frequencies under uniform branch probabilities, the baseline for a block's
    /// bias. Exception and no-return edges stay unlikely, or every call and check would halve the
    /// frequency of the code after it.
    pub fn compute_uniform_frequencies(&self, graph: &Graph) -> IndexVec<BlockId, f64> {
        let mut weights = graph.create_edge_map(1.0);
        let failures = self.reasons.iter().filter(|(_, reason)| {
            matches!(reason, PredictionReason::Exception | PredictionReason::NoReturn)
        });
        for &(edge, reason) in failures {
            weights[edge] = reason.get_odds();
        }
        compute_block_frequencies(graph, &LoopInfo::new(graph), &weights)
    }

    /// Returns the reasons for the prediction of the branch that terminates `block`.
    pub fn get_branch_reasons(
        &self,
        graph: &Graph,
        block: BlockId,
    ) -> &[(EdgeId, PredictionReason)] {
        let from_block =
            &self.reasons[self.reasons.partition_point(|&(edge, _)| graph.source(edge) < block)..];
        &from_block[..from_block.partition_point(|&(edge, _)| graph.source(edge) == block)]
    }

    pub fn get_edge_frequency(&self, graph: &Graph, edge: EdgeId) -> f64 {
        self.frequencies[graph.source(edge)] * self.probabilities[edge]
    }
}
