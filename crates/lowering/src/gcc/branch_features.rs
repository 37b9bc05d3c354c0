//! Extracts the features for static branch prediction from GIMPLE.

use hotlens_engine::BlockId;
use hotlens_engine::branch_probability::features::{BlockEffect, TestedValue};
use hotlens_engine::branch_probability::function_summary::{
    FunctionSummary, add_interprocedural_features,
};
use hotlens_formats::gcc::gimple::statement::{
    GimpleStatement, StatementKind, is_ssa_name, parse_phi_operands, split_assignment,
    strip_locations,
};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::analysis::{GimpleAnalysis, estimate_size, iter_statements};
use crate::branch_features::{
    ComparisonOperator, MAX_PHI_SOURCES, MAX_SCANNED_INSTRUCTIONS, MAX_SEARCH_DEPTH,
    MemoryLocation, PhiNode, Terminator, ValueDefinition, ValueDefinitions, add_value_features,
    classify_call_effect, classify_call_result,
};

/// The odds that GCC assigns to the expected outcome of `__builtin_expect`.
const BUILTIN_EXPECT_ODDS: f64 = 9.0;

pub(super) fn build_summaries(functions: &[GimpleAnalysis]) -> Vec<FunctionSummary> {
    let ids: FxHashMap<&str, usize> =
        functions.iter().map(|function| function.body.symbol).zip(0..).collect();

    let mut summaries: Vec<_> = functions
        .par_iter()
        .map(|analysis| (&analysis.graph, build_summary(analysis, functions, &ids)))
        .collect();
    add_interprocedural_features(&mut summaries);
    summaries.into_iter().map(|(_, summary)| summary).collect()
}

/// `ids` maps each symbol to its index in `functions`.
fn build_summary(
    analysis: &GimpleAnalysis,
    functions: &[GimpleAnalysis],
    ids: &FxHashMap<&str, usize>,
) -> FunctionSummary {
    let graph = &analysis.graph;
    let mut summary = FunctionSummary::new(&analysis.graph);
    for (block, statement) in iter_statements(analysis.body) {
        let block_summary = &mut summary.blocks[block];
        let kind = statement.kind;
        block_summary.size += u32::from(
            kind != StatementKind::Return && estimate_size(statement) > 0
                || matches!(kind, StatementKind::Builtin(_)),
        );
        let value = split_assignment(statement.text).map_or("", |(_, value)| value);
        let operator_token =
            if kind == StatementKind::Other { value.split(' ').nth(1) } else { None };
        // Most array accesses add a scaled index to a pointer.
        let is_index_scaling = operator_token == Some("*")
            && [" 2;", " 4;", " 8;"].iter().any(|size| value.ends_with(size));
        let is_arithmetic =
            !is_index_scaling && matches!(operator_token, Some("*" | "<<" | ">>" | "^"));
        block_summary.arithmetic_count += u32::from(is_arithmetic);
        block_summary.effects.insert_if(BlockEffect::UsesArithmetic, is_arithmetic);
        block_summary.effects.insert_if(
            BlockEffect::Indexes,
            is_index_scaling || value.ends_with("];") && !value.contains("MEM"),
        );
        block_summary.effects.insert_if(
            BlockEffect::UsesFloats,
            ["e+", "e-", "(float)", "(double)"].iter().any(|pattern| value.contains(pattern)),
        );
        block_summary.effects.insert_if(
            BlockEffect::UsesVectors,
            value.starts_with("__builtin_ia32") || value.contains("<vector("),
        );
        block_summary.effects.insert_if(BlockEffect::Stores, kind == StatementKind::Store);
        block_summary.effects.insert_if(BlockEffect::Returns, kind == StatementKind::Return);
        if let StatementKind::Call(name) | StatementKind::Builtin(name) = kind
            && let Some(effect) = classify_call_effect(name)
        {
            block_summary.effects.insert(effect);
        }
        if let StatementKind::Call(name) = kind {
            let callee = ids.get(name).copied();
            block_summary.effects.insert(BlockEffect::Calls);
            block_summary
                .effects
                .insert_if(BlockEffect::CallsIndirectly, callee.is_none() && is_ssa_name(name));
            block_summary
                .effects
                .insert_if(BlockEffect::CallsRecursively, name == analysis.body.symbol);
            block_summary.effects.insert_if(
                BlockEffect::CallsCold,
                callee.is_some_and(|id| functions[id].body.has_attribute("cold")),
            );
            block_summary
                .effects
                .insert_if(BlockEffect::PassesString, statement.text.contains('"'));
            summary.calls.extend(callee.map(|callee| (block, callee)));
        }
    }
    for block in graph.blocks() {
        let incoming = graph.incoming(block);
        let is_landing_pad =
            !incoming.is_empty() && incoming.iter().all(|&edge| analysis.is_exceptional(edge));
        summary.blocks[block].effects.insert_if(BlockEffect::Catches, is_landing_pad);
        if let Some(([first, second], is_first)) =
            analysis.get_conditional_edges(block).zip(is_first_edge_expected(analysis, block))
        {
            summary.explicit_weights[first] =
                Some(if is_first { BUILTIN_EXPECT_ODDS } else { 1.0 });
            summary.explicit_weights[second] =
                Some(if is_first { 1.0 } else { BUILTIN_EXPECT_ODDS });
        }
    }
    add_value_features(
        summary,
        analysis.body.symbol,
        graph,
        &analysis.loops,
        &GimpleValues::new(analysis),
    )
}

/// Returns whether the source annotates the first edge of `block` as likely, or `None` without an
/// annotation.
fn is_first_edge_expected(analysis: &GimpleAnalysis, block: BlockId) -> Option<bool> {
    let edges = analysis.get_conditional_edges(block)?;
    let statements = analysis.get_statements(block);
    let by_builtin = statements.last()?.parse_comparison().and_then(|[left, operator, right]| {
        let mut expectations = statements.iter().filter_map(GimpleStatement::parse_builtin_expect);
        let (_, is_true) = expectations.find(|expected| expected.0 == left && right == "0")?;
        Some(is_true == (operator == "!="))
    });
    let has_prediction = |edge_index: usize, label| {
        let mut arm = analysis.get_statements(analysis.graph.target(edges[edge_index])).iter();
        arm.any(|statement| {
            statement.kind == StatementKind::Prediction && statement.text.contains(label)
        })
    };
    let is_likely = |edge_index: usize| {
        has_prediction(edge_index, "hot label") || has_prediction(1 - edge_index, "cold label")
    };
    by_builtin.or((is_likely(0) != is_likely(1)).then(|| is_likely(0)))
}

struct GimpleValues<'d, 'u, 'a> {
    analysis: &'d GimpleAnalysis<'u, 'a>,
    /// For each SSA name: its defining block, the statement kind and the right-hand side.
    definitions: FxHashMap<&'a str, (BlockId, StatementKind<'a>, &'a str)>,
}

impl<'d, 'u, 'a> GimpleValues<'d, 'u, 'a> {
    fn new(analysis: &'d GimpleAnalysis<'u, 'a>) -> GimpleValues<'d, 'u, 'a> {
        let assignments = iter_statements(analysis.body)
            .map(|(block, statement)| (block, statement.kind, statement.text));
        let phis = analysis.graph.blocks().flat_map(|block| {
            analysis.body.blocks[block.index()]
                .phis
                .iter()
                .map(move |&text| (block, StatementKind::Other, text))
        });
        let definition = |(block, kind, text)| {
            if kind == StatementKind::Store {
                return None;
            }
            let (name, value) = split_assignment(text)?;
            Some((name, (block, kind, value.trim_end_matches(';'))))
        };
        GimpleValues {
            analysis,
            definitions: assignments.chain(phis).filter_map(definition).collect(),
        }
    }

    fn resolve_phi(
        &self,
        variable: &'a str,
        block: BlockId,
        operands: impl Iterator<Item = (&'a str, u32)>,
    ) -> Option<ValueDefinition<'a>> {
        let GimpleAnalysis { graph, loops, body, .. } = self.analysis;
        let source = |(value, number)| {
            let has_number = |from: &BlockId| body.blocks[from.index()].number == number;
            Some((graph.predecessors(block).find(has_number)?, value))
        };
        (graph.incoming(block).len() <= MAX_PHI_SOURCES).then(|| {
            let sources = operands.filter_map(source).collect();
            ValueDefinition::Phi(PhiNode {
                variable,
                sources,
                is_loop_carried: loops.is_header(block),
            })
        })
    }

    fn is_comparison(&self, name: &str) -> bool {
        let operator =
            self.definitions.get(name).and_then(|definition| definition.2.split(' ').nth(1));
        operator
            .is_some_and(|operator_token| ComparisonOperator::new(operator_token, false).is_some())
    }

    fn parse_expression(&self, text: &'a str) -> ValueDefinition<'a> {
        let text = strip_locations(text);
        let mut words = text.splitn(3, ' ');
        match (words.next().unwrap_or_default(), words.next(), words.next()) {
            (operand, None, _) if is_ssa_name(operand) || parse_number(operand).is_some() => {
                ValueDefinition::Copy(operand)
            }
            (operand, None, _) if operand.starts_with('~') => ValueDefinition::Not(&operand[1..]),
            (cast, ..) if cast.starts_with('(') => {
                ValueDefinition::Copy(text.rsplit(' ').next().unwrap_or(text))
            }
            (left, Some(operator_token), Some(right))
                if is_ssa_name(left) || parse_number(left).is_some() =>
            {
                self.parse_binary_operation(left, operator_token, right)
            }
            _ if text.starts_with('&') || text.contains("_EXPR <") => {
                ValueDefinition::Opaque(TestedValue::Computed)
            }
            _ if text.starts_with("MEM") || text.starts_with('*') => {
                ValueDefinition::Opaque(TestedValue::Pointee)
            }
            _ if text.ends_with(']') => ValueDefinition::Opaque(TestedValue::Element),
            _ if text.contains("->") || text.contains('.') => {
                ValueDefinition::Opaque(TestedValue::Field)
            }
            _ => ValueDefinition::Opaque(TestedValue::Global),
        }
    }

    fn parse_binary_operation(
        &self,
        left: &'a str,
        operator_token: &str,
        right: &'a str,
    ) -> ValueDefinition<'a> {
        let is_float = right.starts_with(|c: char| c.is_ascii_digit()) && right.contains('.');
        let kind = if right == "0B" {
            Some(TestedValue::Pointer)
        } else {
            is_float.then_some(TestedValue::Float)
        };
        match (operator_token, ComparisonOperator::new(operator_token, false), parse_number(right))
        {
            (_, Some(operator), _) => ValueDefinition::Compare(left, operator, right, kind),
            ("&", ..) if self.is_comparison(left) => ValueDefinition::And(left, right),
            ("|", ..) if self.is_comparison(left) => ValueDefinition::Or(left, right),
            ("&", ..) => ValueDefinition::Opaque(TestedValue::Bits),
            ("%", ..) => ValueDefinition::Remainder(left, right),
            // An unsigned counter is decremented by a wrapping addition.
            ("+", _, Some(0xffff_ffff)) => ValueDefinition::Offset(left, -1),
            ("+", _, Some(step)) => ValueDefinition::Offset(left, step),
            _ => ValueDefinition::Opaque(TestedValue::Computed),
        }
    }
}

/// Returns the memory location of `operand`. All SSA versions of a variable share one, and so does
/// a field across all objects.
fn parse_memory_location(operand: &str) -> MemoryLocation<'_> {
    match (operand.rsplit_once("->"), operand.rsplit_once('_')) {
        (Some((_, field)), _) => (field.trim_end_matches(')'), "->"),
        (_, Some((variable, version)))
            if !variable.is_empty() && version.starts_with(|c: char| c.is_ascii_digit()) =>
        {
            (variable, "")
        }
        _ => (operand.trim_end_matches(')'), ""),
    }
}

fn parse_number(name: &str) -> Option<i64> {
    let digits = if name == "0.0" { "0" } else { name.trim_end_matches('B') };
    digits.parse::<i128>().ok().map(|number| number as i64)
}

impl<'a> ValueDefinitions<'a> for GimpleValues<'_, '_, 'a> {
    fn get_definition(&self, name: &'a str) -> ValueDefinition<'a> {
        let defined = match self.definitions.get(name) {
            Some(&(_, StatementKind::Builtin("__builtin_expect"), text)) => {
                text.split(['(', ',']).nth(1).map(ValueDefinition::Copy)
            }
            Some(&(_, StatementKind::Call(callee) | StatementKind::Builtin(callee), _)) => {
                Some(ValueDefinition::Opaque(classify_call_result(callee)))
            }
            Some(&(block, _, text)) => match parse_phi_operands(text) {
                Some(operands) => self.resolve_phi(name, block, operands),
                None => Some(self.parse_expression(text)),
            },
            None if name.ends_with("(D)") => Some(ValueDefinition::Opaque(TestedValue::Parameter)),
            None => parse_number(name).map(ValueDefinition::Constant),
        };
        defined.unwrap_or(ValueDefinition::Opaque(TestedValue::Variable))
    }

    fn get_memory_location(&self, name: &'a str) -> MemoryLocation<'a> {
        let get_base_operand = |&name: &&'a str| {
            let is_temporary = name.starts_with('_') || name.contains('.');
            if !is_temporary {
                return None;
            }
            let &(_, kind, text) = self.definitions.get(name)?;
            let mut words = strip_locations(text).split(' ');
            let base = if text.starts_with('(') { words.next_back() } else { words.next() };
            base.filter(|&base| kind == StatementKind::Other && base != "PHI")
        };
        parse_memory_location(
            std::iter::successors(Some(name), get_base_operand)
                .take(MAX_SEARCH_DEPTH)
                .last()
                .unwrap_or(name),
        )
    }

    fn find_accesses(&self, block: BlockId, location: MemoryLocation<'a>) -> [bool; 2] {
        let code = self
            .analysis
            .get_statements(block)
            .iter()
            .filter(|statement| statement.is_code())
            .take(MAX_SCANNED_INSTRUCTIONS);
        let sides =
            code.map(|statement| split_assignment(statement.text).unwrap_or(("", statement.text)));
        let reads = |text: &str| {
            let operands =
                text.split([' ', ',', ';']).map(|word| word.trim_start_matches(['(', '*', '&']));
            operands
                .flat_map(|word| [word, word.split("->").next().unwrap_or(word)])
                .any(|word| parse_memory_location(word) == location)
        };
        [
            sides.clone().any(|side| reads(side.1)),
            sides
                .into_iter()
                .any(|side| parse_memory_location(strip_locations(side.0)) == location),
        ]
    }

    fn get_terminator(&self, block: BlockId) -> Terminator<'a> {
        let parse_terminator = |last: &GimpleStatement<'a>| match last.kind {
            StatementKind::Conditional => {
                last.parse_comparison().map(|[left, operator_token, right]| {
                    Terminator::Conditional(self.parse_binary_operation(
                        left,
                        operator_token,
                        right,
                    ))
                })
            }
            StatementKind::Return => last.parse_return_operand().map(Terminator::Return),
            StatementKind::Switch => {
                // The default edge comes first. The case labels are not kept.
                let mut edges = self.analysis.graph.outgoing(block);
                let name = last.parse_switch_operand()?;
                Some(Terminator::Switch(
                    name,
                    edges.next()?,
                    edges.map(|edge| (None, edge)).collect(),
                ))
            }
            _ => None,
        };
        self.analysis
            .get_statements(block)
            .last()
            .and_then(parse_terminator)
            .unwrap_or(Terminator::Other)
    }
}
