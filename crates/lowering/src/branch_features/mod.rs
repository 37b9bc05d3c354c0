//! Builds the function summary for static branch prediction: what each branch compares, and where
//! the operands come from. Each compiler's reader supplies only the definitions of values.

mod comparison;
mod library_functions;

use hotlens_engine::branch_probability::features::{
    BlockEffect, ContextFeature, Feature, Relation, SuccessorProperty, TestedValue,
};
use hotlens_engine::branch_probability::function_summary::FunctionSummary;
use hotlens_engine::cfg::loops::LoopInfo;
use hotlens_engine::{BlockId, EdgeId, Graph};

pub(crate) use self::comparison::ComparisonOperator;
pub(crate) use self::library_functions::{
    classify_call_effect, classify_call_result, is_range_next,
};

/// The maximum number of definitions followed for a value, and of blocks followed for a path.
pub(crate) const MAX_SEARCH_DEPTH: usize = 8;
/// The number of instructions at the start of a successor that are searched for the compared value.
pub(crate) const MAX_SCANNED_INSTRUCTIONS: usize = 16;
/// A phi with more incoming values is treated as an opaque variable.
pub(crate) const MAX_PHI_SOURCES: usize = 64;

/// A function with its summary for branch prediction, and the name of each block.
pub struct SummarizedFunction {
    pub symbol: String,
    pub graph: Graph,
    pub summary: FunctionSummary,
    pub block_names: Vec<String>,
}

/// How a value is defined. Operands are names, as the compiler prints them.
#[derive(Clone)]
pub(crate) enum ValueDefinition<'a> {
    /// A null pointer is 0.
    Constant(i64),
    Copy(&'a str),
    Not(&'a str),
    Offset(&'a str, i64),
    Remainder(&'a str, &'a str),
    /// Includes the type of the operands, if it is a feature.
    Compare(&'a str, ComparisonOperator, &'a str, Option<TestedValue>),
    And(&'a str, &'a str),
    Or(&'a str, &'a str),
    Phi(PhiNode<'a>),
    /// Nonzero for this many iterations, and then zero.
    TripCount(u64),
    Opaque(TestedValue),
}

/// A variable whose value depends on the incoming path.
#[derive(Clone)]
pub(crate) struct PhiNode<'a> {
    pub variable: &'a str,
    /// Each incoming value with the block that assigns it. An unknown value has an empty name.
    pub sources: Vec<(BlockId, &'a str)>,
    /// Whether some values come from the previous iteration of a loop.
    pub is_loop_carried: bool,
}

/// The terminator of a block.
pub(crate) enum Terminator<'a> {
    /// The first edge is taken if the value is not zero.
    Conditional(ValueDefinition<'a>),
    /// The operand, the default edge, and the value and edge of each case.
    Switch(&'a str, EdgeId, Vec<(Option<i64>, EdgeId)>),
    Return(&'a str),
    Other,
}

/// The name of a variable or field, and for a field also the name of its type.
pub(crate) type MemoryLocation<'a> = (&'a str, &'a str);

/// Compiler-specific access to the values and terminators of a function.
pub(crate) trait ValueDefinitions<'a> {
    fn get_definition(&self, name: &'a str) -> ValueDefinition<'a>;
    fn get_terminator(&self, block: BlockId) -> Terminator<'a>;
    /// Returns the variable or field that the value `name` is a copy or a part of.
    fn get_memory_location(&self, name: &'a str) -> MemoryLocation<'a>;
    /// Returns whether the first instructions of `block` read `location`, and whether they write
    /// it.
    fn find_accesses(&self, block: BlockId, location: MemoryLocation<'a>) -> [bool; 2];
}

/// Adds the value-based features to `summary`, which already has its blocks and explicit branch
/// weights.
pub(crate) fn add_value_features<'a>(
    mut summary: FunctionSummary,
    symbol: &str,
    graph: &Graph,
    loops: &LoopInfo,
    definitions: &dyn ValueDefinitions<'a>,
) -> FunctionSummary {
    let has_rust_hash = symbol.ends_with('E') && symbol.bytes().rev().skip(17).take(3).eq(*b"h71");
    if has_rust_hash || symbol.starts_with("_R") {
        summary.context_features.push(ContextFeature::Rust);
    } else if symbol.starts_with("_Z") {
        summary.context_features.push(ContextFeature::Cxx);
    }
    let mut builder = SummaryBuilder {
        graph,
        loops,
        definitions,
        summary,
        is_threaded: vec![false; graph.edge_count()],
        compared_locations: Vec::new(),
    };
    for block in graph.blocks() {
        match (
            definitions.get_terminator(block),
            graph.outgoing(block).collect::<Vec<_>>().as_slice(),
        ) {
            (Terminator::Conditional(value), &[true_edge, false_edge]) => {
                builder.analyze_condition(value, [true_edge, false_edge], 0, true)
            }
            (Terminator::Switch(name, default, cases), [_, _, ..]) => {
                builder.analyze_switch(name, default, cases)
            }
            (Terminator::Return(name), _) => builder.analyze_return(block, name),
            _ => {}
        }
    }
    builder.mark_repeated_comparisons();
    builder.summary
}

struct SummaryBuilder<'s, 'a> {
    graph: &'s Graph,
    loops: &'s LoopInfo,
    definitions: &'s dyn ValueDefinitions<'a>,
    summary: FunctionSummary,
    /// For each edge, whether a jump-threadable path starts there.
    is_threaded: Vec<bool>,
    compared_locations: Vec<(MemoryLocation<'a>, BlockId)>,
}

impl<'a> SummaryBuilder<'_, 'a> {
    /// Returns the definition of `name`, following copies.
    fn resolve_value(&self, name: &'a str) -> ValueDefinition<'a> {
        let copied = |value: &ValueDefinition<'a>| match value {
            ValueDefinition::Copy(name) => Some(self.definitions.get_definition(name)),
            _ => None,
        };
        let chain =
            std::iter::successors(Some(ValueDefinition::Copy(name)), copied).take(MAX_SEARCH_DEPTH);
        chain
            .last()
            .filter(|last| !matches!(last, ValueDefinition::Copy(_)))
            .unwrap_or(ValueDefinition::Opaque(TestedValue::Variable))
    }

    fn resolve_constant(&self, name: &'a str) -> Option<i64> {
        if let ValueDefinition::Constant(constant) = self.resolve_value(name) {
            Some(constant)
        } else {
            None
        }
    }

    /// Returns the straight-line paths from `source` to `target` on which no other source of `phi`
    /// assigns the variable.
    fn find_straight_paths(
        &self,
        phi: &PhiNode,
        source: BlockId,
        target: BlockId,
    ) -> Vec<Vec<EdgeId>> {
        let graph = self.graph;
        let next_edge = |&edge: &EdgeId| {
            let block = graph.target(edge);
            let is_pass_through = block != target
                && graph.outgoing(block).len() == 1
                && !self.loops.is_header(block)
                && phi.sources.iter().all(|other| other.0 != block);
            if is_pass_through { graph.outgoing(block).next() } else { None }
        };
        let path = |first| {
            let path: Vec<_> =
                std::iter::successors(Some(first), next_edge).take(MAX_SEARCH_DEPTH).collect();
            (graph.target(*path.last()?) == target).then_some(path)
        };
        graph.outgoing(source).take(MAX_PHI_SOURCES).filter_map(path).collect()
    }

    /// Threads the constant sources of `phi` through the branch at `branch_block`. Returns the
    /// remaining sources.
    fn thread_jumps(
        &mut self,
        phi: &PhiNode<'a>,
        branch_block: BlockId,
        outcome: impl Fn(i64) -> EdgeId,
    ) -> Vec<&'a str> {
        let has_explicit_weights = self
            .graph
            .outgoing(branch_block)
            .take(1)
            .any(|edge| self.summary.explicit_weights[edge].is_some());
        if has_explicit_weights || phi.is_loop_carried || self.loops.is_header(branch_block) {
            return phi.sources.iter().map(|&(_, name)| name).collect();
        }
        let mut remaining = Vec::new();
        for &(source, name) in &phi.sources {
            let Some(constant) = self.resolve_constant(name) else {
                remaining.push(name);
                continue;
            };
            let paths = self.find_straight_paths(phi, source, branch_block);
            if paths.is_empty() {
                remaining.push(name);
            }
            let taken = outcome(constant);
            for mut path in paths {
                if !std::mem::replace(&mut self.is_threaded[path[0].index()], true) {
                    path.push(taken);
                    self.summary.threadable_paths.push(path);
                    self.summary.edge_features[taken]
                        .push(Feature::Successor(SuccessorProperty::JumpThreadable));
                }
            }
        }
        remaining
    }

    fn analyze_switch(
        &mut self,
        name: &'a str,
        default: EdgeId,
        mut cases: Vec<(Option<i64>, EdgeId)>,
    ) {
        let mut value = self.resolve_value(name);
        if let ValueDefinition::Phi(phi) = &value
            && cases.iter().all(|case| case.0.is_some())
        {
            let outcome = |constant| {
                cases.iter().find(|case| case.0 == Some(constant)).map_or(default, |case| case.1)
            };
            if let [only] = self.thread_jumps(phi, self.graph.source(default), outcome)[..] {
                value = self.resolve_value(only);
            }
        }
        let subject = self.classify_operand(&value);
        self.summary.edge_features[default].push(Feature::Successor(SuccessorProperty::Default));
        cases.sort_by_key(|case| case.1);
        for edge_cases in cases.chunk_by(|a, b| a.1 == b.1) {
            let relation =
                if edge_cases[0].0 == Some(0) { Relation::Zero } else { Relation::Constant };
            let features = &mut self.summary.edge_features[edge_cases[0].1];
            features.extend(
                [TestedValue::Any, subject].map(|subject| Feature::Condition(subject, relation)),
            );
            if edge_cases.len() > 1 {
                features.push(Feature::Successor(SuccessorProperty::MultipleCases));
            }
        }
    }

    /// Adds features for whether each successor reads or writes the compared value `name`.
    fn mark_operand_accesses(&mut self, name: &'a str, edges: [EdgeId; 2]) {
        if self.resolve_constant(name).is_some() {
            return;
        }
        let location = self.definitions.get_memory_location(name);
        self.compared_locations.push((location, self.graph.source(edges[0])));
        for edge in edges {
            let [reads, writes] = self.definitions.find_accesses(self.graph.target(edge), location);
            let features = &mut self.summary.edge_features[edge];
            if reads {
                features.push(Feature::Successor(SuccessorProperty::UsesTestedValue));
            }
            if writes {
                features.push(Feature::Successor(SuccessorProperty::WritesTestedValue));
            }
        }
    }

    fn mark_repeated_comparisons(&mut self) {
        self.compared_locations.sort_unstable();
        for comparisons in self.compared_locations.chunk_by(|a, b| a.0 == b.0) {
            for edge in
                comparisons.iter().flat_map(|&(_, branch_block)| self.graph.outgoing(branch_block))
            {
                let is_compared_again = comparisons
                    .binary_search_by_key(&self.graph.target(edge), |&(_, block)| block)
                    .is_ok();
                if is_compared_again {
                    self.summary.edge_features[edge]
                        .push(Feature::Successor(SuccessorProperty::Retests));
                }
                if comparisons.len() > 2 {
                    self.summary.edge_features[edge]
                        .push(Feature::Context(ContextFeature::OftenTested));
                }
            }
        }
    }

    /// Marks the blocks and edges that lead to a constant return value.
    fn analyze_return(&mut self, block: BlockId, name: &'a str) {
        let effect = |constant: i64| match constant {
            ..0 => BlockEffect::ReturnsNegative,
            0 => BlockEffect::ReturnsZero,
            1 => BlockEffect::ReturnsOne,
            _ => BlockEffect::ReturnsConstant,
        };
        match self.resolve_value(name) {
            ValueDefinition::Constant(constant) => {
                self.summary.blocks[block].effects.insert(effect(constant))
            }
            ValueDefinition::Phi(phi) => {
                for &(source, name) in &phi.sources {
                    let Some(effect) = self.resolve_constant(name).map(effect) else { continue };
                    if self.graph.outgoing(source).len() == 1 {
                        self.summary.blocks[source].effects.insert(effect);
                    }
                    for path in self.find_straight_paths(&phi, source, block) {
                        self.summary.edge_features[path[0]].push(Feature::Effect(effect));
                    }
                }
            }
            _ => {}
        }
    }
}
