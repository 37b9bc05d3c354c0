//! Derives the relation that holds on each edge of a conditional branch, and the trip counts of
//! counted loops.

use std::cmp::Ordering;

use hotlens_engine::EdgeId;
use hotlens_engine::branch_probability::features::{
    Feature, Relation, SuccessorProperty, TestedValue,
};

use super::{MAX_SEARCH_DEPTH, PhiNode, SummaryBuilder, ValueDefinition};

const MAX_SMALL_CONSTANT: i128 = 16;
const MAX_LARGE_CONSTANT: i128 = 1 << 16;

/// A comparison operator, as the orderings of its operands for which it is true.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ComparisonOperator {
    less: bool,
    equal: bool,
    greater: bool,
    is_unsigned: bool,
}

impl ComparisonOperator {
    const NOT_EQUAL: ComparisonOperator =
        ComparisonOperator { less: true, equal: false, greater: true, is_unsigned: false };

    /// Parses a C comparison operator. Returns `None` for any other `token`.
    pub fn new(token: &str, is_unsigned: bool) -> Option<ComparisonOperator> {
        let (less, equal, greater) = match token {
            "==" => (false, true, false),
            "!=" => (true, false, true),
            "<" => (true, false, false),
            "<=" => (true, true, false),
            ">" => (false, false, true),
            ">=" => (false, true, true),
            _ => return None,
        };
        Some(ComparisonOperator { less, equal, greater, is_unsigned })
    }

    fn negate(self) -> ComparisonOperator {
        ComparisonOperator { less: !self.less, equal: !self.equal, greater: !self.greater, ..self }
    }

    fn swap_operands(self) -> ComparisonOperator {
        ComparisonOperator { less: self.greater, greater: self.less, ..self }
    }

    fn extend_operand(self, constant: i64) -> i128 {
        if self.is_unsigned { constant.cast_unsigned().into() } else { constant.into() }
    }

    fn evaluate(self, left: i64, right: i64) -> bool {
        match self.extend_operand(left).cmp(&self.extend_operand(right)) {
            Ordering::Less => self.less,
            Ordering::Equal => self.equal,
            Ordering::Greater => self.greater,
        }
    }

    fn classify_relation(self, right: Option<i64>) -> Relation {
        use Relation::*;
        let ComparisonOperator { less, equal, greater, is_unsigned } = self;
        let select = |condition: bool, if_true: Relation, if_false: Relation| {
            if condition { if_true } else { if_false }
        };
        let Some(right) = right.map(|right| self.extend_operand(right)) else {
            return if less == greater {
                select(equal, Equal, NotEqual)
            } else if less == equal {
                select(less, NotGreater, Greater)
            } else {
                select(less, Less, NotLess)
            };
        };
        if less == greater {
            return match right {
                0 => select(equal, Zero, NotZero),
                -1 => select(equal, Negative, NotNegative),
                _ => select(equal, Constant, NotConstant),
            };
        }
        // The smallest left operand on the upper side of the comparison.
        match right + i128::from(less == equal) {
            1 if is_unsigned => select(less, Zero, NotZero),
            ..=0 => select(less, Negative, NotNegative),
            1 => select(less, NotPositive, Positive),
            2..=MAX_SMALL_CONSTANT => select(less, BelowSmall, AboveSmall),
            boundary if boundary <= MAX_LARGE_CONSTANT => select(less, BelowLarge, AboveLarge),
            _ => select(less, BelowHuge, AboveHuge),
        }
    }
}

impl<'a> SummaryBuilder<'_, 'a> {
    /// Adds the features of a branch that takes the first of `edges` if `value` is nonzero.
    pub(super) fn analyze_condition(
        &mut self,
        value: ValueDefinition<'a>,
        edges: [EdgeId; 2],
        depth: usize,
        decides_branch: bool,
    ) {
        self.analyze_comparison(
            value,
            ComparisonOperator::NOT_EQUAL,
            ValueDefinition::Constant(0),
            Some(TestedValue::Flag),
            edges,
            (depth, decides_branch),
        );
    }

    /// Adds the features of a comparison. If `decides_branch` is false, it is one of several that
    /// the branch combines.
    fn analyze_comparison(
        &mut self,
        left: ValueDefinition<'a>,
        operator: ComparisonOperator,
        right: ValueDefinition<'a>,
        kind: Option<TestedValue>,
        edges @ [true_edge, false_edge]: [EdgeId; 2],
        (depth, decides_branch): (usize, bool),
    ) {
        let constant =
            if let ValueDefinition::Constant(constant) = right { Some(constant) } else { None };
        let select_edge = |left: i64, right: i64| {
            if operator.evaluate(left, right) { true_edge } else { false_edge }
        };
        // The edges taken if `left` is a Boolean that is true, and that is false.
        let boolean_edges = constant
            .map(|right| [select_edge(1, right), select_edge(0, right)])
            .filter(|[a, b]| a != b);
        let nested_state = (depth + 1, decides_branch);
        let analyze_flag = |builder: &mut Self, name, edges, decides_branch| {
            builder.analyze_condition(
                builder.resolve_value(name),
                edges,
                depth + 2,
                decides_branch,
            );
        };
        match (&left, boolean_edges, constant) {
            _ if depth > MAX_SEARCH_DEPTH => return,
            (ValueDefinition::Constant(_), _, Some(_)) => return,
            (ValueDefinition::Constant(_), ..) => {
                return self.analyze_comparison(
                    right,
                    operator.swap_operands(),
                    left,
                    kind,
                    edges,
                    nested_state,
                );
            }
            (&ValueDefinition::Copy(name), ..) => {
                return self.analyze_comparison(
                    self.resolve_value(name),
                    operator,
                    right,
                    kind,
                    edges,
                    nested_state,
                );
            }
            (&ValueDefinition::Compare(left, operator, right, kind), Some(edges), _) => {
                self.mark_operand_accesses(left, edges);
                self.mark_operand_accesses(right, edges);
                return self.analyze_comparison(
                    self.resolve_value(left),
                    operator,
                    self.resolve_value(right),
                    kind,
                    edges,
                    nested_state,
                );
            }
            (&ValueDefinition::TripCount(trip_count), Some([_, exit]), _) if decides_branch => {
                self.summary.trip_counts.push((exit, trip_count))
            }
            (&ValueDefinition::Not(name), Some([if_true, if_false]), _) => {
                return analyze_flag(self, name, [if_false, if_true], decides_branch);
            }
            (
                &(ValueDefinition::And(first, second) | ValueDefinition::Or(first, second)),
                Some(edges),
                _,
            ) => {
                let conjunction_edge = edges[usize::from(matches!(left, ValueDefinition::Or(..)))];
                self.summary.edge_features[conjunction_edge]
                    .push(Feature::Successor(SuccessorProperty::Conjunction));
                analyze_flag(self, first, edges, false);
                analyze_flag(self, second, edges, false);
                return;
            }
            (ValueDefinition::Phi(phi), _, Some(constant)) if decides_branch => {
                let remaining = self.thread_jumps(phi, self.graph.source(true_edge), |left| {
                    select_edge(left, constant)
                });
                if let [only] = remaining[..] {
                    return self.analyze_comparison(
                        self.resolve_value(only),
                        operator,
                        right,
                        kind,
                        edges,
                        nested_state,
                    );
                }
            }
            _ => {}
        }
        let mut subjects = vec![TestedValue::Any, self.classify_operand(&left)];
        subjects.extend(kind);
        if let ValueDefinition::Phi(phi) = &left {
            let origin = |source: &(_, &'a str)| {
                if let ValueDefinition::Opaque(subject) = self.resolve_value(source.1) {
                    Some(subject)
                } else {
                    None
                }
            };
            subjects.extend(phi.sources.iter().take(MAX_SEARCH_DEPTH).filter_map(origin));
        }
        let right_subject = constant.is_none().then(|| self.classify_operand(&right));
        for (edge, operator) in [(true_edge, operator), (false_edge, operator.negate())] {
            let features = &mut self.summary.edge_features[edge];
            let relation = operator.classify_relation(constant);
            features.extend(subjects.iter().map(|&subject| Feature::Condition(subject, relation)));
            features.extend(right_subject.map(|subject| {
                Feature::Condition(subject, operator.swap_operands().classify_relation(None))
            }));
        }
        if decides_branch && let Some(constant) = constant {
            self.add_period(&left, operator, constant, edges);
            self.add_trip_count(&left, operator, constant, edges);
        }
    }

    /// Records the period of a branch that compares an induction variable's remainder for equality
    /// with `remainder`.
    fn add_period(
        &mut self,
        left: &ValueDefinition<'a>,
        operator: ComparisonOperator,
        remainder: i64,
        [true_edge, false_edge]: [EdgeId; 2],
    ) {
        if let &ValueDefinition::Remainder(dividend, divisor) = left
            && let Some(period @ 2..) = self.resolve_constant(divisor)
            && operator.less == operator.greater
            && (0..period).contains(&remainder)
            && self.classify_operand(&self.resolve_value(dividend)) == TestedValue::Counter
        {
            let edge = if operator.equal { true_edge } else { false_edge };
            self.summary.periods.push((edge, period.cast_unsigned()));
        }
    }

    /// Records the trip count of a branch that compares an induction variable with `bound`.
    fn add_trip_count(
        &mut self,
        left: &ValueDefinition<'a>,
        operator: ComparisonOperator,
        bound: i64,
        [true_edge, false_edge]: [EdgeId; 2],
    ) {
        let Some((first, step)) = self.find_induction_range(left) else { return };
        let first_outcome = operator.evaluate(first, bound);
        let exits_after = |&trip_count: &i64| {
            let last = trip_count.checked_mul(step).and_then(|delta| delta.checked_add(first));
            trip_count > 0
                && last.is_some_and(|last| operator.evaluate(last, bound) != first_outcome)
        };
        if let Some(distance) = bound.checked_sub(first)
            && let Some(quotient) = distance.checked_div(step)
            && let Some(trip_count) =
                [quotient, quotient.saturating_add(1)].into_iter().find(exits_after)
        {
            let exit = if first_outcome { false_edge } else { true_edge };
            self.summary.trip_counts.push((exit, trip_count.cast_unsigned()));
        }
    }

    pub(super) fn classify_operand(&self, value: &ValueDefinition<'a>) -> TestedValue {
        let classify_phi = |phi: &PhiNode<'a>| {
            if !phi.is_loop_carried {
                return TestedValue::Variable;
            }
            match phi.sources.iter().find_map(|source| self.find_induction_step(phi, source.1)) {
                None => TestedValue::LoopCarried,
                Some(-1 | 1) => TestedValue::Counter,
                Some(_) => TestedValue::Stride,
            }
        };
        match value {
            ValueDefinition::Opaque(subject) => *subject,
            ValueDefinition::Remainder(..) => TestedValue::Remainder,
            ValueDefinition::TripCount(_) => TestedValue::CallResult,
            ValueDefinition::Phi(phi) => classify_phi(phi),
            ValueDefinition::Offset(name, _) => match self.resolve_value(name) {
                ValueDefinition::Phi(phi) if phi.is_loop_carried => classify_phi(&phi),
                _ => TestedValue::Computed,
            },
            _ => TestedValue::Computed,
        }
    }

    /// Returns the constant that `source` adds to the previous value of `phi`.
    fn find_induction_step(&self, phi: &PhiNode, source: &'a str) -> Option<i64> {
        let ValueDefinition::Offset(previous, step) = self.resolve_value(source) else {
            return None;
        };
        let ValueDefinition::Phi(previous_phi) = self.resolve_value(previous) else { return None };
        (previous_phi.variable == phi.variable).then_some(step)
    }

    /// Returns the initial value and the step of an induction variable, if both are constants.
    fn find_induction_range(&self, value: &ValueDefinition<'a>) -> Option<(i64, i64)> {
        let (counter, offset) = match value {
            ValueDefinition::Offset(name, offset) => (&self.resolve_value(name), *offset),
            other => (other, 0),
        };
        let ValueDefinition::Phi(phi @ PhiNode { is_loop_carried: true, sources, .. }) = counter
        else {
            return None;
        };
        let &[(_, first), (_, second)] = &sources[..] else { return None };
        let (start, step) =
            [(first, second), (second, first)].into_iter().find_map(|(start, next)| {
                self.resolve_constant(start).zip(self.find_induction_step(phi, next))
            })?;
        Some((start.checked_add(offset)?, step))
    }
}
