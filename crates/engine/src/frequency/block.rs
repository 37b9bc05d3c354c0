//! Computes block frequencies from branch weights, by mass distribution.
//!
//! Loops are visited innermost first. The header gets the full mass, which propagates through the
//! body in reverse postorder. The exit mass gives the loop scale, and the loop is then packaged as
//! one node whose outflow equals its inflow. A body that is still cyclic is irreducible, and is
//! solved as a Markov chain.
//!
//! Mass is floating-point and is only added, multiplied and divided. Fixed point would round the
//! mass of a block behind four one-in-a-million branches to zero, and lose the loop scale with it.

use oxc_index::{IndexSlice, IndexVec};

use super::markov::MarkovChain;
use super::{INFINITE_LOOP_SCALE, MAX_FREQUENCY};
use crate::cfg::graph::{BlockId, EdgeId, Graph};
use crate::cfg::loops::LoopInfo;

pub type EdgeWeights = IndexSlice<EdgeId, [f64]>;

/// Returns each block's executions per function entry. `weights` need not be normalized.
pub fn compute_block_frequencies(
    graph: &Graph,
    loops: &LoopInfo,
    weights: &EdgeWeights,
) -> IndexVec<BlockId, f64> {
    let order = loops.dominators.reverse_postorder();
    let mut distribution = MassDistribution {
        graph,
        loops,
        probabilities: compute_edge_probabilities(graph, weights),
        index_in_body: graph.create_block_map(0),
        mass: graph.create_block_map(0.0),
        scale: graph.create_block_map(1.0),
        exits: graph.create_block_map(Vec::new()),
    };
    let mut bodies = graph.create_block_map(Vec::new());
    let mut outermost = Vec::new();
    for &block in order {
        if loops.is_header(block) {
            bodies[block].push(block);
        }
        let body =
            loops.get_enclosing_loop(block).map_or(&mut outermost, |header| &mut bodies[header]);
        distribution.index_in_body[block] = body.len();
        body.push(block);
    }
    for &header in order.iter().rev().filter(|&&block| loops.is_header(block)) {
        distribution.package_loop(header, &bodies[header]);
    }
    distribution.distribute_mass(None, &outermost);

    let MassDistribution { mass: mut frequencies, scale, .. } = distribution;
    for &block in order {
        let parent_frequency =
            loops.get_enclosing_loop(block).map_or(1.0, |header| frequencies[header]);
        frequencies[block] =
            (parent_frequency * frequencies[block] * scale[block]).min(MAX_FREQUENCY);
    }
    frequencies
}

fn compute_edge_probabilities(graph: &Graph, weights: &EdgeWeights) -> IndexVec<EdgeId, f64> {
    let exits = graph.blocks().filter(|&block| graph.is_exit(block));
    let can_reach_exit = graph.find_blocks_reaching(exits, |edge| weights[edge] > 0.0);
    let mut probabilities = weights.to_vec();
    for block in graph.blocks() {
        let total: f64 = graph.outgoing(block).map(|edge| weights[edge]).sum();
        for edge in graph.outgoing(block).filter(|&edge| weights[edge] == 0.0) {
            // A loop with exit edges eventually exits, even if their weights are all zero.
            if total == 0.0 {
                probabilities[edge] = 1.0;
            } else if !can_reach_exit[block] {
                probabilities[edge] = total / (INFINITE_LOOP_SCALE - 1.0);
            }
        }
        let total: f64 = graph.outgoing(block).map(|edge| probabilities[edge]).sum();
        for edge in graph.outgoing(block) {
            probabilities[edge] /= total;
        }
    }
    probabilities
}

/// A target block and its mass. The target is `None` for a return or a loop with no exit.
type MassTransfer = (Option<BlockId>, f64);

struct MassDistribution<'a> {
    graph: &'a Graph,
    loops: &'a LoopInfo,
    probabilities: IndexVec<EdgeId, f64>,
    /// Each block's index in the body of its enclosing loop.
    index_in_body: IndexVec<BlockId, usize>,
    /// The mass that reaches each block, or enters the loop that it heads, per iteration of the
    /// enclosing loop.
    mass: IndexVec<BlockId, f64>,
    scale: IndexVec<BlockId, f64>,
    exits: IndexVec<BlockId, Vec<MassTransfer>>,
}

impl MassDistribution<'_> {
    /// Collapses the loop at `header` into one node.
    fn package_loop(&mut self, header: BlockId, body: &[BlockId]) {
        let mut exits = self.distribute_mass(Some(header), body);
        exits.sort_by_key(|&(target, _)| target);
        exits.dedup_by(|later, kept| {
            let is_same_target = later.0 == kept.0;
            if is_same_target {
                kept.1 += later.1;
            }
            is_same_target
        });
        let exit_mass: f64 = exits.iter().map(|&(_, mass)| mass).sum();
        if exit_mass > 0.0 {
            for (_, mass) in &mut exits {
                *mass /= exit_mass;
            }
            self.scale[header] = (1.0 / exit_mass).min(MAX_FREQUENCY);
            self.exits[header] = exits;
        } else {
            self.scale[header] = INFINITE_LOOP_SCALE;
            self.exits[header] = vec![(None, 1.0)];
        }
    }

    /// Propagates the full mass once through the `body` of a loop, or of the function if `header`
    /// is `None`. Returns the exit masses.
    fn distribute_mass(&mut self, header: Option<BlockId>, body: &[BlockId]) -> Vec<MassTransfer> {
        let mut transitions = Vec::new();
        for (from, &block) in body.iter().enumerate() {
            if self.loops.is_header(block) && Some(block) != header {
                transitions.extend(
                    std::mem::take(&mut self.exits[block]).into_iter().map(|exit| (from, exit)),
                );
            } else if self.graph.is_exit(block) {
                transitions.push((from, (None, 1.0)));
            } else {
                let probability = |edge| (Some(self.graph.target(edge)), self.probabilities[edge]);
                transitions
                    .extend(self.graph.outgoing(block).map(|edge| (from, probability(edge))));
            }
        }
        let find_body_index = |target: Option<BlockId>| {
            target
                .filter(|&block| self.loops.get_enclosing_loop(block) == header)
                .map(|block| self.index_in_body[block])
        };

        let mut exits = Vec::new();
        let is_acyclic = transitions
            .iter()
            .all(|&(from, (to, _))| find_body_index(to).is_none_or(|to| to > from));
        let mass = if is_acyclic {
            let mut mass = vec![0.0; body.len()];
            mass[0] = 1.0;
            for &(from, (target, probability)) in &transitions {
                if let Some(to) = find_body_index(target) {
                    mass[to] += mass[from] * probability;
                }
            }
            mass
        } else {
            let mut chain = MarkovChain::new(body.len());
            for &(from, (target, probability)) in &transitions {
                chain.add_transition(from, find_body_index(target), probability);
            }
            let visits = chain.solve(&[1.0]);
            exits.push((None, visits.trapped_mass));
            visits.per_state
        };
        for (from, (target, probability)) in transitions {
            if find_body_index(target).is_none() && (target.is_none() || target != header) {
                exits.push((target, mass[from] * probability));
            }
        }
        for (&block, mass) in body.iter().zip(mass).filter(|&(&block, _)| Some(block) != header) {
            self.mass[block] = mass;
        }
        exits
    }
}
