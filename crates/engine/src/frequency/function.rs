//! Propagates estimated function frequencies over the call graph.

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

/// Recursion terminates, so on average a function makes fewer than one call into its own strongly
/// connected component (SCC). Larger estimates are scaled down to this value.
const MAX_RECURSIVE_CALLS: f64 = 0.9;
const CONVERGENCE_TOLERANCE: f64 = 1e-9;
const MAX_FUNCTION_FREQUENCY: f64 = 1e150;

#[derive(Debug, Clone, Copy)]
pub struct CallEdge {
    pub caller: usize,
    pub callee: usize,
    /// Calls per invocation of the caller.
    pub frequency: f64,
}

/// Returns the frequency of each function. Every function or SCC without a caller is entered once.
pub fn compute_function_frequencies(function_count: usize, calls: &[CallEdge]) -> Vec<f64> {
    let mut graph = DiGraph::<(), f64>::with_capacity(function_count, calls.len());
    for _ in 0..function_count {
        graph.add_node(());
    }
    for call in calls {
        graph.add_edge(NodeIndex::new(call.caller), NodeIndex::new(call.callee), call.frequency);
    }
    let calls_from =
        |caller: NodeIndex| graph.edges(caller).map(|edge| (edge.target().index(), *edge.weight()));

    let mut frequencies = vec![0.0; function_count];
    let mut inflow = vec![0.0; function_count];
    let mut scc_indices = vec![usize::MAX; function_count];
    for (scc, members) in petgraph::algo::kosaraju_scc(&graph).iter().rev().enumerate() {
        for member in members {
            scc_indices[member.index()] = scc;
        }
        let sum_inflow =
            |inflow: &[f64]| members.iter().map(|member| inflow[member.index()]).sum::<f64>();
        if sum_inflow(&inflow) == 0.0 {
            for member in members {
                inflow[member.index()] = 1.0 / members.len() as f64;
            }
        }
        // Each iteration propagates at most `MAX_RECURSIVE_CALLS` of the pending inflow, so the
        // loop terminates.
        let tolerance = sum_inflow(&inflow) * CONVERGENCE_TOLERANCE;
        while sum_inflow(&inflow) > tolerance {
            for &member in members {
                let entry_frequency = std::mem::take(&mut inflow[member.index()]);
                frequencies[member.index()] += entry_frequency;
                let recursive =
                    || calls_from(member).filter(|&(callee, _)| scc_indices[callee] == scc);
                let total: f64 = recursive().map(|(_, frequency)| frequency).sum();
                let damping = (MAX_RECURSIVE_CALLS / total).min(1.0);
                for (callee, frequency) in recursive() {
                    inflow[callee] += entry_frequency * (frequency * damping);
                }
            }
        }
        for &member in members {
            for (callee, frequency) in calls_from(member).filter(|&(to, _)| scc_indices[to] != scc)
            {
                inflow[callee] = (inflow[callee] + frequencies[member.index()] * frequency)
                    .min(MAX_FUNCTION_FREQUENCY);
            }
        }
    }
    frequencies
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_frequencies(calls: &[(usize, usize, f64)], expected: &[f64]) {
        let calls: Vec<_> = calls
            .iter()
            .map(|&(caller, callee, frequency)| CallEdge { caller, callee, frequency })
            .collect();
        let frequencies = compute_function_frequencies(expected.len(), &calls);
        let is_close = frequencies.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-6 * b);
        assert!(is_close, "{frequencies:?} is not {expected:?}");
    }

    #[test]
    fn multiplies_along_calls_and_sums_over_callers() {
        assert_frequencies(&[(2, 1, 8.0), (1, 0, 0.5), (2, 0, 1.0)], &[5.0, 8.0, 1.0]);
    }

    #[test]
    fn sums_recursion_as_geometric_series() {
        assert_frequencies(
            &[(0, 1, 1.0), (1, 2, 1.0 / 2.0), (2, 1, 0.5)],
            &[1.0, 4.0 / 3.0, 2.0 / 3.0],
        );
    }

    #[test]
    fn damps_unbounded_recursion() {
        assert_frequencies(&[(0, 1, 1.0), (1, 1, 2.0), (1, 2, 1.0)], &[1.0, 10.0, 10.0]);
    }

    #[test]
    fn handles_long_call_chain_without_stack_overflow() {
        let calls: Vec<_> = (0..100_000).map(|caller| (caller, caller + 1, 1.0)).collect();
        assert_frequencies(&calls, &vec![1.0; 100_001]);
    }
}
