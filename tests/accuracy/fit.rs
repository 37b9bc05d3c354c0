//! Trains the branch probability model with Adam, to maximize the overlap of estimated and measured
//! block frequencies.

use std::collections::{BTreeMap, BTreeSet};

use hotlens_engine::branch_probability::model::{BranchModel, HIDDEN_WIDTH};
use hotlens_engine::branch_probability::predictor::{PredictionInput, iter_input_indices};
use hotlens_engine::counts::solver::FlowSolver;
use hotlens_engine::frequency::block::compute_block_frequencies;
use hotlens_engine::model::cfg_counts::CfgElement;
use hotlens_engine::{BlockId, Count, EdgeId, hash_u64};
use oxc_index::IndexVec;

use crate::samples::ProfiledFunction;

/// The number of small networks that are trained independently, in disjoint weight columns, and
/// then averaged.
const ENSEMBLE_SIZE: usize = 3;
const EPOCH_COUNT: usize = 5;
const BATCH_SIZE: usize = 64;
const LEARNING_RATE: f32 = 0.01;
const WEIGHT_DECAY: f32 = 0.4;
/// The fraction of the inputs that each step drops.
const DROPOUT_RATE: f32 = 0.15;
/// The weight of the branch cross-entropy in the loss. The overlap term alone would push every
/// probability close to 0 or 1.
const CROSS_ENTROPY_WEIGHT: f64 = 0.2;
/// The exponent of the smoothed minimum in the overlap: how sharply the loss bends where a block's
/// estimated fraction equals its measured fraction.
const SOFT_MIN_EXPONENT: i32 = 8;
/// The gradient clipping bound. A deep loop nest has an unbounded gradient, and would dominate all
/// other examples.
const MAX_GRADIENT: f64 = 0.5;

/// One function of the training set.
pub struct TrainingExample<'a> {
    pub input: PredictionInput<'a>,
    /// Each block's fraction of the sum of all block counts.
    block_fractions: IndexVec<BlockId, f64>,
    /// The measured count of each edge of `input.graph`, where the block counts determine it.
    edge_counts: IndexVec<EdgeId, Option<u64>>,
    weight: f64,
}

impl<'a> TrainingExample<'a> {
    pub fn new(sample: &'a ProfiledFunction, weight: f64) -> TrainingExample<'a> {
        let graph = &sample.function.graph;
        let input = PredictionInput::new(graph, &sample.function.summary);
        let mut solver = FlowSolver::new(graph);
        for (block, &count) in graph.blocks().zip(&sample.counts) {
            solver.add_constraint(CfgElement::Block(block), Count::measured(count as u64));
        }
        solver.solve(&[]);
        let mut edge_counts: IndexVec<EdgeId, _> =
            graph.edges().map(|edge| solver.get_known_count(CfgElement::Edge(edge))).collect();
        for path in input.threadable_paths {
            let last = path[path.len() - 1];
            edge_counts[last] = edge_counts[last]
                .zip(edge_counts[path[0]])
                .map(|(total_count, threaded)| total_count.saturating_sub(threaded));
        }
        let total: f64 = sample.counts.iter().sum();
        TrainingExample {
            input,
            block_fractions: sample.counts.iter().map(|count| count / total).collect(),
            edge_counts,
            weight,
        }
    }

    /// Adds the gradient of this example's loss with respect to each weight to `gradient`.
    fn accumulate_gradient(&self, model: &BranchModel, gradient: &mut BranchModel) {
        let PredictionInput { graph, loops, threadable_paths: threaded_paths, branches, .. } =
            &self.input;
        let (probabilities, score_gradients) = self.input.compute_probabilities(model);
        let frequencies = compute_block_frequencies(graph, loops, &probabilities);
        let mut total_frequencies = frequencies.clone();
        for path in threaded_paths.iter() {
            let threaded = frequencies[graph.source(path[0])] * probabilities[path[0]];
            for &edge in &path[1..] {
                total_frequencies[graph.source(edge)] += threaded;
            }
        }
        // Raising a block's frequency improves the overlap only while its fraction is below the
        // measured fraction.
        let total: f64 = total_frequencies.iter().sum();
        let underestimation = |block: BlockId| {
            let [estimated, measured] =
                [total_frequencies[block] / total, self.block_fractions[block]]
                    .map(|fraction| fraction.powi(SOFT_MIN_EXPONENT));
            measured / (estimated + measured).max(f64::MIN_POSITIVE)
        };
        let mean: f64 = graph
            .blocks()
            .map(|block| underestimation(block) * total_frequencies[block] / total)
            .sum();
        let cost = |block| (mean - underestimation(block)) / total;
        let mut edge_costs = graph.create_edge_map(0.0);
        for path in threaded_paths.iter() {
            edge_costs[path[0]] = path[1..].iter().map(|&edge| cost(graph.source(edge))).sum();
        }
        let costs_to_exit = self.compute_costs_to_exit(&probabilities, |block| {
            cost(block)
                + graph
                    .outgoing(block)
                    .map(|edge| probabilities[edge] * edge_costs[edge])
                    .sum::<f64>()
        });

        let mut score_gradients = score_gradients.iter();
        for successors in branches {
            let branch_block = graph.source(successors[0].edge);
            // Loop exits are not calibrated: the cross-entropy would fit the mean exit probability,
            // which the shortest loops dominate.
            let is_calibrated =
                !successors.iter().any(|successor| loops.is_exit_edge(graph, successor.edge));
            let cost = |edge: EdgeId| edge_costs[edge] + costs_to_exit[graph.target(edge)];
            let total_probability: f64 =
                successors.iter().map(|successor| probabilities[successor.edge]).sum();
            let expected_cost = successors
                .iter()
                .map(|successor| probabilities[successor.edge] * cost(successor.edge))
                .sum::<f64>()
                / total_probability;
            let branch_count = successors
                .iter()
                .map(|successor| self.edge_counts[successor.edge])
                .sum::<Option<u64>>()
                .filter(|&sum| sum > 0);
            for ((index, successor), score_gradient) in
                successors.iter().enumerate().zip(&mut score_gradients)
            {
                let probability = probabilities[successor.edge];
                let measured = self.edge_counts[successor.edge]
                    .zip(branch_count)
                    .map(|(edge_count, total_count)| edge_count as f64 / total_count as f64);
                let residual = measured
                    .filter(|_| is_calibrated)
                    .map_or(0.0, |measured| probability / total_probability - measured);
                let loss = (frequencies[branch_block]
                    * probability
                    * (cost(successor.edge) - expected_cost))
                    .clamp(-MAX_GRADIENT, MAX_GRADIENT);
                let scale = (self.weight
                    * (loss + CROSS_ENTROPY_WEIGHT * residual / (branches.len() as f64).sqrt()))
                    as f32;
                for input in iter_input_indices(successors, index).filter(|_| scale.is_finite()) {
                    for (sum, score_gradient) in gradient.rows[input].iter_mut().zip(score_gradient)
                    {
                        *sum += scale * score_gradient;
                    }
                }
            }
        }
    }

    /// Returns the expected sum of `cost` from each block to the exit. A backward pass expresses
    /// each block's value in terms of the targets of back edges, and a forward pass substitutes
    /// their values.
    fn compute_costs_to_exit(
        &self,
        probabilities: &IndexVec<EdgeId, f64>,
        cost: impl Fn(BlockId) -> f64,
    ) -> IndexVec<BlockId, f64> {
        let graph = &self.input.graph;
        let order = self.input.loops.dominators.reverse_postorder();
        let mut order_indices = graph.create_block_map(0);
        for (index, &block) in order.iter().enumerate() {
            order_indices[block] = index;
        }
        let mut equations = vec![(0.0, BTreeMap::<usize, f64>::new()); order.len()];
        for (index, &block) in order.iter().enumerate().rev() {
            let mut constant = cost(block);
            let mut terms = BTreeMap::<usize, f64>::new();
            for edge in graph.outgoing(block) {
                *terms.entry(order_indices[graph.target(edge)]).or_default() += probabilities[edge];
            }
            while let Some((later, factor)) = terms
                .last_entry()
                .filter(|last| *last.key() > index)
                .map(|last| last.remove_entry())
            {
                constant += factor * equations[later].0;
                for (&other, coefficient) in &equations[later].1 {
                    *terms.entry(other).or_default() += factor * coefficient;
                }
            }
            let exit_probability = (1.0 - terms.remove(&index).unwrap_or(0.0)).max(1e-9);
            for factor in terms.values_mut() {
                *factor /= exit_probability;
            }
            equations[index] = (constant / exit_probability, terms);
        }
        let mut costs_to_exit = graph.create_block_map(0.0);
        for (&block, (constant, terms)) in order.iter().zip(equations) {
            costs_to_exit[block] = constant
                + terms
                    .iter()
                    .map(|(&other, factor)| factor * costs_to_exit[order[other]])
                    .sum::<f64>();
        }
        costs_to_exit
    }
}

/// Trains the ensemble. The result is deterministic for given `examples`.
pub fn train_model(examples: &[&TrainingExample]) -> BranchModel {
    let mut mean = BranchModel::empty();
    for member in 0..ENSEMBLE_SIZE {
        let member_values = train_member(examples.to_vec(), member);
        for (mean, member_values) in
            iter_weights_mut(&mut mean).zip(member_values.rows.as_flattened())
        {
            *mean += member_values / ENSEMBLE_SIZE as f32;
        }
    }
    // Round the weights to the precision of `weights.txt`.
    BranchModel::parse(&mean.to_string())
}

fn train_member(mut examples: Vec<&TrainingExample>, member: usize) -> BranchModel {
    let mut noise = ((member as u64) << 40..).map(|seed| hash_u64(seed) as f32 / u64::MAX as f32);
    examples.retain(|example| !example.input.branches.is_empty());
    let branches = examples.iter().flat_map(|example| &example.input.branches);
    let used_inputs: BTreeSet<_> = branches
        .flat_map(|successors| {
            (0..successors.len()).flat_map(|index| iter_input_indices(successors, index))
        })
        .collect();
    // A column that is initialized to zero gets no gradient.
    let mut model = BranchModel::empty();
    let width = (HIDDEN_WIDTH - 1) / ENSEMBLE_SIZE;
    for input in used_inputs {
        let member_weights = model.rows[input][1 + member * width..].iter_mut().take(width);
        for (weight, noise) in member_weights.zip(&mut noise) {
            *weight = 0.2 * noise - 0.1;
        }
    }

    let mut first_moment = BranchModel::empty();
    let mut second_moment = BranchModel::empty();
    let steps = EPOCH_COUNT * examples.len().div_ceil(BATCH_SIZE);
    let mut step = 0;
    for _ in 0..EPOCH_COUNT {
        examples.sort_by_cached_key(|_| noise.next().map(f32::to_bits));
        for batch in examples.chunks(BATCH_SIZE) {
            let dropout_mask = noise.by_ref().take(model.rows.len());
            let dropout_mask: Vec<_> = dropout_mask
                .map(|noise| f32::from(noise >= DROPOUT_RATE) / (1.0 - DROPOUT_RATE))
                .collect();
            let apply_dropout = |model: &BranchModel| BranchModel {
                rows: model
                    .rows
                    .iter()
                    .zip(&dropout_mask)
                    .map(|(row, dropout_mask)| row.map(|weight| weight * dropout_mask))
                    .collect(),
            };
            let masked_model = apply_dropout(&model);
            let mut gradient = BranchModel::empty();
            for example in batch {
                example.accumulate_gradient(&masked_model, &mut gradient);
            }
            gradient = apply_dropout(&gradient);

            step += 1;
            let learning_rate =
                LEARNING_RATE * (1.0 - step as f32 / steps as f32).min(step as f32 / 20.0);
            let bias_correction = 1.0 - 0.995f32.powi(step);
            let moments =
                iter_weights_mut(&mut first_moment).zip(iter_weights_mut(&mut second_moment));
            for ((weight, &mut derivative), (first_moment, second_moment)) in
                iter_weights_mut(&mut model).zip(iter_weights_mut(&mut gradient)).zip(moments)
            {
                *first_moment += 0.1 * (derivative - *first_moment);
                *second_moment += 0.005 * (derivative * derivative - *second_moment);
                *weight -= learning_rate
                    * (*first_moment / ((*second_moment / bias_correction).sqrt() + 0.002)
                        + WEIGHT_DECAY * *weight);
            }
        }
    }
    model
}

fn iter_weights_mut(model: &mut BranchModel) -> impl Iterator<Item = &mut f32> {
    model.rows.as_flattened_mut().iter_mut()
}
