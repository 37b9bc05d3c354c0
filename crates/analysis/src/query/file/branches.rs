//! Queries the counts and probabilities of source branches.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use hotlens_engine::branch_probability::PredictionReason;
use hotlens_engine::model::cfg_counts::CfgCounts;
use hotlens_engine::model::function::{Branch, BranchKind, Function};
use hotlens_engine::{Count, EdgeId};

use super::FileView;
use super::aggregation::CountSource;
use crate::program::DefinitionId;
use crate::program::file_index::{Located, slice_by_lines};
use crate::query::metrics::ExecutionMetrics;

#[derive(Debug, Clone, PartialEq)]
pub struct BranchReport {
    pub line: u32,
    pub column: u32,
    pub kind: BranchKind,
    /// How often the branch executed.
    pub metrics: ExecutionMetrics,
    /// The cases of a switch; otherwise only the arm that is taken when the condition holds.
    pub arms: Vec<ArmReport>,
    /// The reasons for the static prediction, each with the index in `arms` that it applies to.
    pub reasons: Vec<(PredictionReason, Option<usize>)>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ArmReport {
    pub line: Option<u32>,
    pub metrics: ExecutionMetrics,
}

impl BranchReport {
    /// Returns the measured or inferred probability of `arm`, or `None` if the branch has no
    /// nonzero count.
    pub fn compute_probability(&self, arm: &ArmReport) -> Option<f64> {
        let taken = arm.metrics.get_relative_count()?;
        let total = self.metrics.get_relative_count()?;
        (total > 0).then(|| (taken as f64 / total as f64).min(1.0))
    }

    /// Returns the sample-inferred probability of `arm`, or `None` if the function has too few
    /// samples.
    pub fn compute_sampled_probability(&self, arm: &ArmReport) -> Option<f64> {
        if self.metrics.sampled?.has_sufficient_samples() {
            self.compute_probability(arm)
        } else {
            None
        }
    }

    pub fn compute_estimated_probability(&self, arm: &ArmReport) -> f64 {
        if self.metrics.estimate > 0.0 {
            (arm.metrics.estimate / self.metrics.estimate).min(1.0)
        } else {
            0.0
        }
    }
}

impl FileView<'_> {
    fn get_branch(&self, located: &Located<usize>) -> (&Function, &Branch) {
        let function = self.snapshot.program.get_function(located.definition);
        (function, &function.branches[located.item])
    }

    pub fn build_branch_reports(&self, lines: &RangeInclusive<u32>) -> Vec<BranchReport> {
        // All branches of a macro expansion have one location. They are matched across copies by
        // ordinal.
        let mut numbered = Vec::new();
        let has_same_location = |a: &Located<usize>, b: &Located<usize>| {
            (a.line, a.column, a.definition) == (b.line, b.column, b.definition)
        };
        for copy_branches in slice_by_lines(&self.index.branches, lines).chunk_by(has_same_location)
        {
            numbered.extend(copy_branches.iter().enumerate().map(|(ordinal, located)| {
                let branch = self.get_branch(located).1;
                ((located.line, located.column, ordinal, branch.kind, branch.arms.len()), *located)
            }));
        }
        numbered.sort_unstable();
        let copies = numbered
            .chunk_by(|a, b| a.0 == b.0)
            .map(|copies| copies.iter().map(|copy| copy.1).collect::<Vec<_>>());
        copies.map(|copies| self.build_branch_report(&copies)).collect()
    }

    /// Returns the count source for the sum of `edges`.
    pub fn build_edge_count_source<'e>(
        &self,
        definition: DefinitionId,
        edges: &'e [EdgeId],
    ) -> CountSource<impl Fn(&CfgCounts) -> Count + use<'e>> {
        let Function { graph, estimate, .. } = self.snapshot.program.get_function(definition);
        // If conditions were merged, the count of the target block may be known although no edge
        // count is.
        let target = graph.target(edges[0]);
        let covers_all_incoming = graph.incoming(target).len() == edges.len()
            && edges.iter().all(|&edge| graph.target(edge) == target);
        CountSource {
            definition,
            read_count: move |counts: &CfgCounts| {
                if covers_all_incoming {
                    counts.blocks[target]
                } else {
                    edges.iter().map(|&edge| counts.edges[edge]).sum()
                }
            },
            estimate: edges.iter().map(|&edge| estimate.get_edge_frequency(graph, edge)).sum(),
        }
    }

    fn build_branch_report(&self, copies: &[Located<usize>]) -> BranchReport {
        let metrics = self.sum_metrics(copies.iter().map(|copy| {
            let (function, branch) = self.get_branch(copy);
            let estimate = function.estimate.frequencies[branch.head];
            CountSource {
                definition: copy.definition,
                read_count: |counts: &CfgCounts| counts.blocks[branch.head],
                estimate,
            }
        }));
        let arm_metrics = |arm: usize| {
            self.sum_metrics(copies.iter().map(|copy| {
                self.build_edge_count_source(
                    copy.definition,
                    &self.get_branch(copy).1.arms[arm].edges,
                )
            }))
        };
        let (function, branch) = self.get_branch(&copies[0]);
        BranchReport {
            line: copies[0].line,
            column: copies[0].column,
            kind: branch.kind,
            metrics,
            arms: branch
                .arms
                .iter()
                .enumerate()
                .map(|(index, arm)| ArmReport { line: arm.line, metrics: arm_metrics(index) })
                .collect(),
            reasons: collect_prediction_reasons(function, branch),
        }
    }
}

fn collect_prediction_reasons(
    function: &Function,
    branch: &Branch,
) -> Vec<(PredictionReason, Option<usize>)> {
    let graph = &function.graph;
    let arms = branch.arms.iter().enumerate();
    let edges: BTreeMap<_, _> =
        arms.flat_map(|(index, arm)| arm.edges.iter().map(move |edge| (edge, index))).collect();
    let tests: BTreeSet<_> = edges.keys().map(|&&edge| graph.source(edge)).collect();
    let get_test_reasons = |test| function.estimate.get_branch_reasons(graph, test);
    let all_reasons = tests
        .into_iter()
        .flat_map(get_test_reasons)
        .map(|(edge, reason)| (*reason, edges.get(edge).copied()));
    let mut seen = BTreeSet::new();
    all_reasons.filter(|&reason| seen.insert(reason)).collect()
}
