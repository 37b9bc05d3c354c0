//! Derives the counts of a source CFG from those of its optimized, instrumented code.

use super::solver::FlowSolver;
use crate::cfg::graph::Graph;
use crate::model::cfg_counts::{CfgCounts, CfgElement};
use crate::model::count::{Count, Quality};
use crate::model::function::Function;
use crate::model::instrumentation_profile::Record;
use crate::model::instrumented::{
    BlockCorrespondence, BranchConstraint, Confidence, OptimizedMapping, TakenCountSource,
};

/// Each iteration resolves one more condition of a chain such as `a && b && c`.
const MAX_CONSTRAINT_ITERATIONS: usize = 8;

pub(super) struct InstrumentedCounts<'a> {
    pub flow: CfgCounts,
    pub record: &'a Record,
}

impl InstrumentedCounts<'_> {
    /// Returns the counts of the copy of `function` that `optimized` maps, given its `entry` count.
    pub fn compute_source_counts<'a>(
        &self,
        function: &'a Function,
        entry: Count,
        optimized: &OptimizedMapping,
    ) -> CfgCounts {
        let graph = &function.graph;
        if graph.edge_count() == 0
            && entry.get_exact_value().is_some()
            && !optimized.has_eliminated_tail_recursion
        {
            return CfgCounts::uniform(graph, entry);
        }
        let mut constraints = FlowSolver::new(graph);
        // An unreliable entry count is handled later, by downgrading only the blocks that depend on
        // it.
        let high = if optimized.has_eliminated_tail_recursion { u64::MAX } else { entry.high };
        constraints.add_constraint(
            CfgElement::Entry,
            Count { high, quality: self.flow.entry.quality, ..entry },
        );
        for &edge in &optimized.removed_edges {
            constraints.add_constraint(CfgElement::Edge(edge), Count::ZERO);
        }
        let mut hints = Vec::with_capacity(optimized.correspondences.len());
        for correspondence in &optimized.correspondences {
            let count: Count = correspondence
                .instrumented_blocks
                .iter()
                .map(|&block| self.flow.blocks[block])
                .sum();
            let element = CfgElement::Block(correspondence.block);
            if correspondence.confidence == Confidence::SideEffect {
                constraints.add_constraint(element, count);
            } else if let Some(value) = count.get_exact_value() {
                // Optimization can only reduce the executions of code that keeps its debug
                // location.
                constraints.add_constraint(element, Count { high: u64::MAX, ..count });
                hints.push((element, value));
            }
        }

        let solve = |constraints: &FlowSolver<'a>, hints: &[(CfgElement, u64)]| {
            self.solve_with_branch_constraints(
                constraints.clone(),
                function,
                hints,
                &optimized.branch_constraints,
            )
        };
        let mut solver = solve(&constraints, &hints);
        if solver.is_inconsistent() {
            // Some instrumented code executed less often than its source block. The hard
            // constraints alone may identify it.
            constraints.solve(&[]);
            solver = solve(&constraints, &hints);
            if solver.is_inconsistent() && !constraints.is_inconsistent() {
                return apply_side_effect_free_counts(
                    solve(&constraints, &[]).finish(),
                    &optimized.correspondences,
                    &self.flow,
                );
            }
        }
        solver.finish()
    }

    fn solve_with_branch_constraints<'g>(
        &self,
        mut solver: FlowSolver<'g>,
        function: &Function,
        hints: &[(CfgElement, u64)],
        branch_constraints: &[BranchConstraint],
    ) -> FlowSolver<'g> {
        solver.solve(hints);
        for _ in 0..MAX_CONSTRAINT_ITERATIONS {
            if !self.apply_branch_constraints(&mut solver, &function.graph, branch_constraints) {
                break;
            }
            solver.solve(&[]);
        }
        assume_no_unwinding(&mut solver, function);
        solver
    }

    /// Returns whether any of `branch_constraints` determined a new edge count.
    fn apply_branch_constraints(
        &self,
        solver: &mut FlowSolver,
        graph: &Graph,
        branch_constraints: &[BranchConstraint],
    ) -> bool {
        let mut has_changed = false;
        for constraint in branch_constraints {
            let branch_count =
                solver.get_known_count(CfgElement::Block(graph.source(constraint.edge)));
            let applies = branch_count.is_some()
                && branch_count
                    == self.flow.blocks[constraint.instrumented_block].get_exact_value();
            if applies && solver.get_known_count(CfgElement::Edge(constraint.edge)).is_none() {
                let taken = match constraint.taken {
                    TakenCountSource::Edge(edge) => self.flow.edges[edge],
                    // In a malformed dump, a select can refer to a counter of another record.
                    TakenCountSource::Counter(counter) => {
                        match self.record.counters.get(counter as usize) {
                            Some(&count) => Count::measured(count),
                            None => continue,
                        }
                    }
                };
                solver.add_constraint(CfgElement::Edge(constraint.edge), taken);
                has_changed = true;
            }
        }
        has_changed
    }
}

/// Assumes a count of 0 for each unwinding exit that the counters leave undetermined.
pub(super) fn assume_no_unwinding(solver: &mut FlowSolver, function: &Function) {
    let exits = function.unlikely_exits.iter().map(|&block| CfgElement::Block(block));
    let zero_hints: Vec<_> = exits
        .filter(|&exit| solver.get_known_count(exit).is_none())
        .map(|exit| (exit, 0))
        .collect();
    if !zero_hints.is_empty() {
        solver.solve(&zero_hints);
    }
}

/// Fallback for inconsistent correspondences: a block without a point estimate takes the count of
/// its `SideEffectFree` correspondence, if that equals its lower bound.
fn apply_side_effect_free_counts(
    mut flow: CfgCounts,
    correspondences: &[BlockCorrespondence],
    instrumented: &CfgCounts,
) -> CfgCounts {
    for correspondence in correspondences {
        if correspondence.confidence != Confidence::SideEffectFree {
            continue;
        }
        let count = &mut flow.blocks[correspondence.block];
        let observed = correspondence
            .instrumented_blocks
            .iter()
            .map(|&block| instrumented.blocks[block])
            .sum::<Count>();
        if count.get_point_estimate().is_none()
            && count.low > 0
            && observed.get_exact_value() == Some(count.low)
        {
            *count = observed.cap_quality(Quality::Adjusted);
        }
    }
    flow
}
