//! Property tests that compare the solvers with simple, independent reference implementations on
//! seeded random graphs.

use hotlens_engine::cfg::dominators::DominatorTree;
use hotlens_engine::cfg::loops::LoopInfo;
use hotlens_engine::counts::min_cost_flow::{ArcTarget, solve_min_cost_flow};
use hotlens_engine::counts::solver::FlowSolver;
use hotlens_engine::counts::stale_transfer::{BlockMatch, transfer_counts};
use hotlens_engine::frequency::block::compute_block_frequencies;
use hotlens_engine::model::cfg_counts::{CfgCounts, CfgElement};
use hotlens_engine::{BlockId, Count, Graph, Quality, hash_u64};
use oxc_index::IndexVec;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Each block's successors, with weights.
type WeightedCfg = Vec<Vec<(usize, u32)>>;

fn build_graph(cfg: &WeightedCfg) -> Graph {
    Graph::new(cfg.iter().map(|edges| edges.iter().map(|&(target, _)| BlockId::new(target))))
}

fn compute_frequencies(cfg: &WeightedCfg) -> Vec<f64> {
    let graph = build_graph(cfg);
    let weights: IndexVec<_, f64> =
        cfg.iter().flatten().map(|&(_, weight)| f64::from(weight)).collect();
    compute_block_frequencies(&graph, &LoopInfo::new(&graph), &weights).raw
}

fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    for (block, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        let is_close = (actual - expected).abs() <= tolerance * expected;
        assert!(is_close, "block {block}: expected {expected}, got {actual}");
    }
}

/// Generates graphs in which every block can reach the last block. Most are irreducible.
fn generate_cfgs(weight: impl Strategy<Value = u32> + Clone) -> impl Strategy<Value = WeightedCfg> {
    let edge = (any::<usize>(), weight);
    vec(vec(edge, 1..4), 1..60).prop_map(|mut cfg: WeightedCfg| {
        let last = cfg.len();
        for (block, edges) in cfg.iter_mut().enumerate() {
            edges[0].0 = (block + 1 + edges[0].0 % 3).min(last);
            for edge in &mut edges[1..] {
                edge.0 %= last + 1;
            }
        }
        cfg.push(Vec::new());
        cfg
    })
}

/// Solves `frequency = entry + frequency * probabilities` in exact integer arithmetic.
fn solve_linear_system(cfg: &WeightedCfg) -> Vec<f64> {
    use num_bigint::BigInt;
    use num_traits::{ToPrimitive, Zero};

    // Each block's variable is its frequency divided by the sum of its weights.
    let size = cfg.len();
    let totals: Vec<u64> = cfg
        .iter()
        .map(|edges| edges.iter().map(|&(_, weight)| u64::from(weight)).sum::<u64>().max(1))
        .collect();
    let mut rows = vec![vec![BigInt::zero(); size + 1]; size];
    rows[0][size] += 1;
    for (block, edges) in cfg.iter().enumerate() {
        rows[block][block] += totals[block];
        for &(target, weight) in edges {
            rows[target][block] -= weight;
        }
    }
    // Bareiss elimination, whose divisions leave no remainder.
    let mut previous = BigInt::from(1);
    for pivot in 0..size {
        let pivot_row = rows[pivot].clone();
        for (_, row) in rows.iter_mut().enumerate().filter(|&(index, _)| index != pivot) {
            let factor = row[pivot].clone();
            for (cell, pivot_cell) in row.iter_mut().zip(&pivot_row).skip(pivot) {
                *cell = (&*cell * &pivot_row[pivot] - &factor * pivot_cell) / &previous;
            }
        }
        previous = pivot_row[pivot].clone();
    }
    let quotient =
        |numerator: BigInt| ((numerator << 500u32) / &previous).to_f64().unwrap() / 2f64.powi(500);
    rows.iter().zip(totals).map(|(row, total)| quotient(&row[size] * total)).collect()
}

/// Returns the counts of walks from the entry to the exit, with successors selected by `choices`.
fn simulate_executions(graph: &Graph, choices: &[usize]) -> CfgCounts {
    let mut flow = CfgCounts::uniform(graph, Count::ZERO);
    let mut choices = choices.iter().peekable();
    while choices.peek().is_some() {
        let mut block = Graph::ENTRY;
        flow.entry += Count::measured(1);
        flow.blocks[block] += Count::measured(1);
        while !graph.is_exit(block) {
            let choice = choices.next().unwrap_or(&0) % graph.outgoing(block).len();
            let edge = graph.outgoing(block).nth(choice).unwrap();
            block = graph.target(edge);
            flow.edges[edge] += Count::measured(1);
            flow.blocks[block] += Count::measured(1);
        }
    }
    flow
}

fn create_config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(create_config(150))]

    #[test]
    fn frequencies_match_linear_system_solution(cfg in generate_cfgs(1..100u32)) {
        assert_close(&compute_frequencies(&cfg), &solve_linear_system(&cfg), 1e-12);
    }

    #[test]
    fn extreme_weights_lose_no_precision(
        cfg in generate_cfgs((0..31u32).prop_map(|bits| 1 << bits)),
    ) {
        assert_close(&compute_frequencies(&cfg), &solve_linear_system(&cfg), 1e-12);
    }

    #[test]
    fn dominators_match_reachability_definition(cfg in generate_cfgs(Just(1))) {
        let graph = build_graph(&cfg);
        let dominators = DominatorTree::new(&graph);
        let reachable = graph.find_reachable_blocks(|_| true);
        for dominator in graph.blocks() {
            let avoiding = graph.find_reachable_blocks(|edge| graph.source(edge) != dominator);
            for below in graph.blocks() {
                let expected = reachable[below] && (below == dominator || !avoiding[below]);
                prop_assert_eq!(dominators.dominates(dominator, below), expected);
            }
        }
    }

    #[test]
    fn solved_bounds_contain_reference_counts(
        cfg in generate_cfgs(Just(1)),
        choices in vec(0..6usize, 0..300),
        observed in vec(any::<bool>(), 61),
    ) {
        let graph = build_graph(&cfg);
        let mut reference = simulate_executions(&graph, &choices);
        let mut solver = FlowSolver::new(&graph);
        for block in graph.blocks().filter(|block| observed[block.index()]) {
            solver.add_constraint(CfgElement::Block(block), reference.blocks[block]);
        }
        solver.solve(&[]);
        for (solved, reference) in
            solver.finish().iter_counts_mut().zip(reference.iter_counts_mut())
        {
            prop_assert!((solved.low..=solved.high).contains(&reference.low));
            prop_assert_eq!(solved.quality, Quality::Measured);
        }
    }

    #[test]
    fn hints_for_all_edges_determine_all_counts(
        cfg in generate_cfgs(Just(1)),
        choices in vec(0..6usize, 0..300),
    ) {
        let graph = build_graph(&cfg);
        let reference = simulate_executions(&graph, &choices);
        let edges = graph.edges().map(|edge| (CfgElement::Edge(edge), reference.edges[edge].low));
        // The wrong entry hint has the lowest confidence, so it is never used.
        let hints: Vec<_> = [(CfgElement::Entry, 12345)].into_iter().chain(edges).collect();
        let mut solver = FlowSolver::new(&graph);
        solver.solve(&hints);
        prop_assert_eq!(solver.finish(), reference);
    }
}

#[test]
fn multiplies_nested_loop_scales_without_cap() {
    let latch = |header, exit| vec![(exit, 1), (header, 4000)];
    let next = |block| vec![(block, 1)];
    let cfg = vec![next(1), next(2), next(3), latch(3, 4), latch(2, 5), latch(1, 6), vec![]];
    let expected = [1.0, 4001.0, 16_008_001.0, 64_048_012_001.0, 16_008_001.0, 4001.0, 1.0];
    assert_close(&compute_frequencies(&cfg), &expected, 1e-12);
}

#[test]
fn top_tested_loop_executes_header_once_more_than_body() {
    let header = |body, exit| vec![(exit, 1), (body, 4000)];
    let cfg = vec![
        vec![(1, 1)],
        header(2, 7),
        header(3, 6),
        header(4, 5),
        vec![(3, 1)],
        vec![(2, 1)],
        vec![(1, 1)],
        vec![],
    ];
    let expected = [1.0, 4001.0, 16_004_000.0, 64_016_000_000.0, 64e9, 16e6, 4000.0, 1.0];
    assert_close(&compute_frequencies(&cfg), &expected, 1e-12);
}

#[test]
fn assigns_default_scale_to_infinite_loop() {
    let cfg = vec![vec![(1, 1), (2, 1)], vec![(1, 1)], vec![]];
    assert_close(&compute_frequencies(&cfg), &[1.0, 2048.0, 0.5], 1e-12);
    let irreducible = vec![vec![(1, 1), (2, 1)], vec![(2, 1)], vec![(1, 1)]];
    assert_close(&compute_frequencies(&irreducible), &[1.0, 4096.0, 4096.0], 1e-3);
}

#[test]
fn takes_zero_weight_edge_only_without_other_exit() {
    assert_close(
        &compute_frequencies(&vec![vec![(1, 0), (2, 5)], vec![(2, 1)], vec![]]),
        &[1.0, 0.0, 1.0],
        0.0,
    );
    let cfg = vec![vec![(1, 1)], vec![(1, 9), (2, 0)], vec![]];
    assert_close(&compute_frequencies(&cfg), &[1.0, 4096.0, 1.0], 1e-12);
}

#[test]
fn handles_huge_cfg_without_stack_overflow() {
    let last = 200_000;
    let mut cfg: WeightedCfg = (0..last).map(|block| vec![(block + 1, 9), (last, 1)]).collect();
    cfg.push(Vec::new());
    assert_close(&compute_frequencies(&cfg)[last..], &[1.0], 1e-9);
}

#[test]
fn conserves_flow_in_large_irreducible_cfg() {
    let size = 5000;
    for exit_weight in [1, 1 << 20] {
        let random_edge = |seed: usize| (1 + hash_u64(seed as u64) as usize % size, 1 << 20);
        let mut cfg: WeightedCfg = (0..=size)
            .map(|block| vec![random_edge(2 * block), random_edge(2 * block + 1)])
            .collect();
        for edges in cfg.iter_mut().step_by(50).skip(1) {
            edges.push((size + 1, exit_weight));
        }
        cfg.push(Vec::new());
        let actual = compute_frequencies(&cfg);
        let mut inflow = vec![0.0; cfg.len()];
        inflow[0] = 1.0;
        for (edges, frequency) in cfg.iter().zip(&actual) {
            let total: u32 = edges.iter().map(|edge| edge.1).sum();
            for &(to, weight) in edges {
                inflow[to] += frequency * f64::from(weight) / f64::from(total);
            }
        }
        assert_close(&actual, &inflow, 1e-6);
        assert_close(&actual[size + 1..], &[1.0], 1e-6);
    }
}

#[test]
fn repairs_inconsistent_counters_and_marks_them_adjusted() {
    let graph = build_graph(&vec![vec![(1, 1), (2, 1)], vec![(3, 1)], vec![(3, 1)], vec![]]);
    let mut solver = FlowSolver::new(&graph);
    solver.add_constraint(CfgElement::Block(BlockId::new(0)), Count::measured(10));
    solver.add_constraint(CfgElement::Block(BlockId::new(1)), Count::measured(12));
    solver.solve(&[]);
    assert_eq!(solver.finish().blocks[BlockId::new(2)], Count::new(0, Quality::Adjusted));
}

proptest! {
    #![proptest_config(create_config(300))]

    /// The repaired flow must be at least as close to the lossy counters as the reference flow that
    /// they were taken from.
    #[test]
    fn repaired_flow_is_conserved_and_at_least_as_close_as_reference(
        cfg in generate_cfgs(Just(1)),
        choices in vec(0..9usize, 200),
        losses in vec(prop_oneof![3 => Just(0), 1 => 0..20u64], 61),
    ) {
        let graph = build_graph(&cfg);
        let reference: IndexVec<BlockId, u64> =
            simulate_executions(&graph, &choices).blocks.iter().map(|count| count.low).collect();
        let counter_value = |block: BlockId| reference[block].saturating_sub(losses[block.index()]);
        let arc_target = |element| match element {
            CfgElement::Block(block) => {
                ArcTarget { value: counter_value(block), increase_cost: 1, decrease_cost: 1 }
            }
            _ => ArcTarget { value: 0, increase_cost: 0, decrease_cost: 0 },
        };
        let flow = solve_min_cost_flow(&graph, arc_target, Quality::Adjusted);
        for block in graph.blocks() {
            let inflow =
                graph.incoming(block).iter().map(|&edge| flow.edges[edge].low).sum::<u64>()
                    + if block == Graph::ENTRY { flow.entry.low } else { 0 };
            prop_assert_eq!(inflow, flow.blocks[block].low);
            let outflow: u64 = graph.outgoing(block).map(|edge| flow.edges[edge].low).sum();
            prop_assert!(graph.is_exit(block) || outflow == inflow);
        }
        let distance = |count: &dyn Fn(BlockId) -> u64| {
            graph.blocks().map(|block| count(block).abs_diff(counter_value(block))).sum::<u64>()
        };
        let reference_distance = distance(&|block| reference[block]);
        prop_assert!(distance(&|block| flow.blocks[block].low) <= reference_distance);
    }

    #[test]
    fn edge_splitting_preserves_block_and_edge_counts(
        cfg in generate_cfgs(Just(1)),
        choices in vec(0..9usize, 200),
        splits in vec(any::<usize>(), 1..6),
    ) {
        let old_graph = build_graph(&cfg);
        let old = simulate_executions(&old_graph, &choices);
        let mut edited = cfg.clone();
        for split in splits {
            let new = edited.len();
            let edge = edited.iter_mut().flatten().nth(split % old_graph.edge_count()).unwrap();
            let original_edge = std::mem::replace(edge, (new, 1));
            edited.push(vec![original_edge]);
        }
        let graph = build_graph(&edited);
        let block_match = |old: BlockId| {
            (old < cfg.len()).then_some(BlockMatch { old, is_identical: true, is_full_match: true })
        };
        let flow = transfer_counts(
            (&old_graph, &old),
            &graph,
            &graph.create_edge_map(0.5),
            &graph.blocks().map(block_match).collect(),
        );
        for block in old_graph.blocks() {
            prop_assert_eq!(flow.blocks[block], old.blocks[block].cap_quality(Quality::Adjusted));
        }
        for block in graph.blocks().skip(cfg.len()) {
            prop_assert_eq!(flow.blocks[block], flow.edges[graph.incoming(block)[0]]);
        }
    }
}
