//! Infers block frequencies from samples.
//!
//! A line's sample count is proportional to the frequency of its blocks and to its code size, with
//! high noise. Iteratively reweighted least squares finds the conserved flow that fits best. Each
//! iteration solves an electrical network: an arc carries its target flow, plus its variance times
//! the potential difference between its endpoints, and conservation determines the potentials.
//! Control-equivalent blocks thus pool their samples, and the static estimate decides what the
//! samples leave undetermined.

use oxc_index::IndexVec;

use crate::cfg::graph::{BlockId, EdgeId, Graph};
use crate::cfg::loops::LoopInfo;
use crate::frequency::block::{EdgeWeights, compute_block_frequencies};
use crate::frequency::markov::MarkovChain;
use crate::model::cfg_counts::CfgCounts;
use crate::model::count::{Count, Quality};
use crate::model::sample_profile::LineSamples;

const MAX_ITERATIONS: usize = 16;
/// The line search's step sizes, as fractions of the distance to an iteration's solution.
const STEP_SIZES: [f64; 4] = [1.0, 0.5, 0.2, 0.05];
/// The minimum log-likelihood improvement for a step to be accepted.
const MIN_IMPROVEMENT: f64 = 1e-3;

/// The weight of a branch's static estimate, in samples.
const PRIOR_SAMPLES: f64 = 0.25;
/// The relative variance (variance over squared flow) of an arc without observations.
const UNOBSERVED_VARIANCE: f64 = 100.0;
/// The maximum factor by which one iteration changes an edge's flow. Least squares would otherwise
/// overshoot to negative values.
const MAX_STEP_FACTOR: f64 = 4.0;
const MIN_PROBABILITY: f64 = 1e-9;

/// The samples of a line, and the blocks that have code on it.
#[derive(Debug, Clone)]
pub struct LineObservation {
    pub blocks: Vec<BlockId>,
    pub line_samples: LineSamples,
    /// The relative variance of the line's time per unit of code size. Must be positive.
    pub dispersion: f64,
}

/// A conserved flow.
#[derive(Debug, Clone, PartialEq)]
pub struct InferredFlow {
    /// The entry frequency in samples per unit of code size. It is comparable across functions, but
    /// is not an execution count.
    pub entries: f64,
    /// Executions per function entry.
    pub frequencies: IndexVec<BlockId, f64>,
    pub probabilities: IndexVec<EdgeId, f64>,
    /// The approximate effective sample size behind each block's frequency.
    pub support: IndexVec<BlockId, f64>,
}

impl InferredFlow {
    /// Converts the frequencies to counts for a function that is entered `entries` times.
    pub fn to_counts(&self, graph: &Graph, entries: f64, quality: Quality) -> CfgCounts {
        let count = |frequency: f64| Count::new((frequency * entries).round() as u64, quality);
        let edge_frequency = |edge| self.frequencies[graph.source(edge)] * self.probabilities[edge];
        CfgCounts {
            entry: count(1.0),
            blocks: self.frequencies.iter().copied().map(count).collect(),
            edges: graph.edges().map(edge_frequency).map(count).collect(),
        }
    }
}

/// Returns the flow that best fits `observations`. `prior` is the estimated probability of each
/// edge.
pub fn infer_flow(
    graph: &Graph,
    prior: &EdgeWeights,
    observations: &[LineObservation],
) -> InferredFlow {
    if observations.iter().all(|observation| observation.line_samples.samples == 0.0) {
        let frequencies = graph.create_block_map(0.0);
        let support = graph.create_block_map(0.0);
        return InferredFlow { entries: 0.0, frequencies, probabilities: prior.to_vec(), support };
    }
    let problem = InferenceProblem { graph, loops: LoopInfo::new(graph), prior, observations };
    let (mut flow, mut loss) = problem.evaluate_weights(prior.to_vec());
    for _ in 0..MAX_ITERATIONS {
        let target =
            refit_edge_flows(graph, prior, &flow, &distribute_samples(graph, &flow, observations));
        // Loops amplify the overshoot of a step, so a shorter step may fit better.
        let mut candidates = STEP_SIZES.iter().map(|&step| {
            let interpolate =
                |(&current, target): (&f64, &f64)| current.powf(1.0 - step) * target.powf(step);
            problem
                .evaluate_weights(flow.probabilities.iter().zip(&target).map(interpolate).collect())
        });
        let Some(better) = candidates.find(|&(_, new_loss)| new_loss < loss - MIN_IMPROVEMENT)
        else {
            break;
        };
        (flow, loss) = better;
    }
    InferredFlow {
        support: compute_support(&flow, &distribute_samples(graph, &flow, observations)),
        ..flow
    }
}

/// Returns the prior for sample inference: the squared and normalized `estimate`. Static estimates
/// are conservative, while hot branches are usually strongly biased.
pub fn sharpen_prior(graph: &Graph, estimate: &EdgeWeights) -> IndexVec<EdgeId, f64> {
    let mut squares: IndexVec<EdgeId, f64> =
        estimate.iter().map(|probability| probability * probability).collect();
    normalize_weights(graph, &mut squares);
    squares
}

fn normalize_weights(graph: &Graph, weights: &mut EdgeWeights) {
    for block in graph.blocks() {
        let total: f64 = graph.outgoing(block).map(|edge| weights[edge]).sum();
        for edge in graph.outgoing(block) {
            // `max` also replaces the NaN of 0/0.
            weights[edge] = (weights[edge] / total).max(MIN_PROBABILITY);
        }
    }
}

impl LineObservation {
    /// Returns the expected sample count for an entry frequency of 1.
    fn compute_expected_samples(&self, frequencies: &IndexVec<BlockId, f64>) -> f64 {
        let sum: f64 = self.blocks.iter().map(|&block| frequencies[block]).sum();
        self.line_samples.size * sum / self.blocks.len() as f64
    }
}

struct InferenceProblem<'a> {
    graph: &'a Graph,
    loops: LoopInfo,
    prior: &'a EdgeWeights,
    observations: &'a [LineObservation],
}

impl InferenceProblem<'_> {
    /// Returns the flow for the edge weights `probabilities`, and its negative log-likelihood.
    /// Samples are negative binomial, and the static estimate is a Dirichlet prior.
    fn evaluate_weights(&self, mut probabilities: IndexVec<EdgeId, f64>) -> (InferredFlow, f64) {
        normalize_weights(self.graph, &mut probabilities);
        let cross_entropy = |(prior, probability): (&f64, &f64)| -prior * probability.ln();
        let mut loss =
            PRIOR_SAMPLES * self.prior.iter().zip(&probabilities).map(cross_entropy).sum::<f64>();
        let frequencies = compute_block_frequencies(self.graph, &self.loops, &probabilities);
        let lines = self.observations.iter().map(|observation| {
            (
                observation.line_samples.samples,
                observation.compute_expected_samples(&frequencies),
                observation.dispersion,
            )
        });
        let lines: Vec<_> = lines.filter(|&(_, expected, _)| expected > 0.0).collect();
        // Starting from 0, the first iteration gives the unweighted ratio of the sums.
        let entries = (0..MAX_ITERATIONS).fold(0.0, |entries, _| {
            let sums = lines.iter().fold((0.0, 0.0), |sums, &(samples, expected, dispersion)| {
                let discount = 1.0 + dispersion * entries * expected;
                (sums.0 + samples / discount, sums.1 + expected / discount)
            });
            (sums.0 / sums.1).max(0.0)
        });
        for (samples, expected, dispersion) in lines {
            loss += (samples + 1.0 / dispersion) * (dispersion * entries * expected).ln_1p()
                - samples * (entries * expected).ln();
        }
        (InferredFlow { entries, frequencies, probabilities, support: IndexVec::new() }, loss)
    }
}

/// A block's fraction of the samples of its lines. Both fields are discounted to effective samples,
/// so that their ratio is the correction factor and `expected` is its precision.
#[derive(Clone, Copy, Default)]
struct BlockSamples {
    observed: f64,
    expected: f64,
}

fn distribute_samples(
    graph: &Graph,
    flow: &InferredFlow,
    observations: &[LineObservation],
) -> IndexVec<BlockId, BlockSamples> {
    let mut block_samples = graph.create_block_map(BlockSamples::default());
    for observation in observations {
        let LineObservation { blocks, line_samples, dispersion } = observation;
        let expected = flow.entries * observation.compute_expected_samples(&flow.frequencies);
        let total_frequency: f64 = blocks.iter().map(|&block| flow.frequencies[block]).sum();
        if total_frequency > 0.0 {
            for &block in blocks {
                let fraction =
                    flow.frequencies[block] / total_frequency / (1.0 + dispersion * expected);
                block_samples[block].observed += line_samples.samples * fraction;
                block_samples[block].expected += expected * fraction;
            }
        }
    }
    block_samples
}

/// Returns each block's effective sample size. Blocks of similar frequency are mostly control
/// equivalent, so they pool their samples.
fn compute_support(
    flow: &InferredFlow,
    block_samples: &IndexVec<BlockId, BlockSamples>,
) -> IndexVec<BlockId, f64> {
    let bucket = |frequency: f64| (frequency.log2() * 4.0).round() as i32;
    let mut support_by_bucket = rustc_hash::FxHashMap::<i32, f64>::default();
    for (&frequency, samples) in flow.frequencies.iter().zip(block_samples) {
        *support_by_bucket.entry(bucket(frequency)).or_default() += samples.expected;
    }
    flow.frequencies.iter().map(|&frequency| support_by_bucket[&bucket(frequency)]).collect()
}

/// The target flow of an arc between two vertices. An endpoint of `None` is outside the function.
struct NetworkArc {
    endpoints: [Option<usize>; 2],
    target: f64,
    variance: f64,
}

/// Runs one least-squares iteration, and returns the new flow of each edge per function entry.
fn refit_edge_flows(
    graph: &Graph,
    prior: &EdgeWeights,
    flow: &InferredFlow,
    block_samples: &IndexVec<BlockId, BlockSamples>,
) -> IndexVec<EdgeId, f64> {
    let start = |block: BlockId| Some(2 * block.index());
    let end = |block: BlockId| (!graph.is_exit(block)).then(|| 2 * block.index() + 1);
    let edge_frequency = |edge| flow.frequencies[graph.source(edge)] * flow.probabilities[edge];
    let unobserved_arc = |endpoints, current: f64| NetworkArc {
        endpoints,
        target: current,
        variance: UNOBSERVED_VARIANCE * current * current,
    };
    let edges = graph.edges().map(|edge| {
        let source = graph.source(edge);
        let current = edge_frequency(edge);
        let endpoints = [end(source), start(graph.target(edge))];
        let source_frequency = flow.frequencies[source];
        if graph.outgoing(source).len() == 1 {
            return unobserved_arc(endpoints, current);
        }
        NetworkArc {
            endpoints,
            target: prior[edge] * source_frequency,
            variance: current * source_frequency / PRIOR_SAMPLES,
        }
    });
    let blocks = graph.blocks().map(|block| {
        let endpoints = [start(block), end(block)];
        let current = flow.frequencies[block];
        let BlockSamples { observed, expected } = block_samples[block];
        if expected <= 1.0 / UNOBSERVED_VARIANCE && observed <= expected {
            return unobserved_arc(endpoints, current);
        }
        NetworkArc {
            endpoints,
            target: current * observed / expected,
            variance: current * current / expected,
        }
    });
    let arcs: Vec<NetworkArc> =
        edges.chain(blocks).chain([unobserved_arc([None, start(Graph::ENTRY)], 1.0)]).collect();
    let potentials = compute_potentials(&arcs, 2 * graph.block_count());
    let fitted = |(edge, arc): (EdgeId, &NetworkArc)| {
        let [from, to] =
            arc.endpoints.map(|vertex| vertex.map_or(0.0, |vertex| potentials[vertex]));
        let current = edge_frequency(edge);
        (arc.target + arc.variance * (from - to))
            .max(current / MAX_STEP_FACTOR)
            .min(current * MAX_STEP_FACTOR)
    };
    graph.edges().zip(&arcs).map(fitted).collect()
}

/// Returns each vertex's potential: its expected visits divided by its conductance, in a random
/// walk that starts at each vertex with that vertex's excess.
fn compute_potentials(arcs: &[NetworkArc], vertex_count: usize) -> Vec<f64> {
    let mut excess = vec![0.0; vertex_count];
    let mut conductance = vec![0.0; vertex_count];
    let half_arcs = || {
        let half_arcs = |arc| {
            let &NetworkArc { endpoints: [from, to], target, variance } = arc;
            [(from, to, -target, variance), (to, from, target, variance)]
        };
        let conducting = arcs.iter().filter(|arc| arc.variance > 0.0).flat_map(half_arcs);
        conducting.filter_map(|(from_vertex, to_vertex, inflow, variance)| {
            Some((from_vertex?, to_vertex, inflow, variance))
        })
    };
    for (vertex, _, inflow, variance) in half_arcs() {
        excess[vertex] += inflow;
        conductance[vertex] += variance;
    }
    let mut chain = MarkovChain::new(vertex_count);
    for (from_vertex, to_vertex, _, variance) in half_arcs() {
        chain.add_transition(from_vertex, to_vertex, variance / conductance[from_vertex]);
    }
    let visits = chain.solve(&excess).per_state.into_iter().zip(conductance);
    visits
        .map(|(visits, conductance)| if conductance > 0.0 { visits / conductance } else { 0.0 })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A loop around a branch. The second arm and the latch have no code in the binary.
    #[test]
    fn infers_unsampled_blocks_by_conservation() {
        let successors = [vec![1], vec![2, 3], vec![4], vec![4], vec![1, 5], vec![]];
        let graph = Graph::new(successors.map(|targets| targets.into_iter().map(BlockId::new)));
        let create_observation = |block, samples, size| LineObservation {
            blocks: vec![BlockId::new(block)],
            line_samples: LineSamples { samples, size },
            dispersion: 0.1,
        };
        let observations = [
            create_observation(0, 100.0, 10.0),
            create_observation(1, 10_000.0, 10.0),
            create_observation(2, 5_000.0, 50.0),
        ];
        let flow = infer_flow(&graph, &graph.create_edge_map(0.5), &observations);
        let [_, head, rare, common, latch, exit] = flow.frequencies.raw[..] else { panic!() };
        assert!(
            (rare + common - head).abs() < 1e-6
                && (latch - head).abs() < 1e-6
                && (exit - 1.0).abs() < 1e-6
        );
        assert!(head > 30.0 && (0.05..0.25).contains(&(rare / head)), "{flow:?}");
    }
}
