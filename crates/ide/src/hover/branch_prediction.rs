//! Hover text with the heuristics and features behind a static branch prediction.

use hotlens_analysis::query::file::BranchReport;
use hotlens_engine::branch_probability::PredictionReason;
use hotlens_engine::branch_probability::features::{
    BlockEffect, Feature, LoopProperty, Relation, SuccessorProperty, TestedValue,
};
use hotlens_engine::model::function::BranchKind;
use hotlens_project::plural::format_count_with_noun;

use crate::document::text::LineMap;
use crate::format::numbers::format_percent;
use crate::format::rich_text::{Paragraph, create_text};

/// A compound condition has several reasons for each comparison.
const MAX_REASONS: usize = 4;

pub(super) fn explain_branch_prediction(
    branch: &BranchReport,
    line_map: &LineMap,
) -> Option<Paragraph> {
    let clauses = branch.reasons.iter().filter_map(|&(reason, arm)| {
        let is_about_arm = !matches!(reason, PredictionReason::SiblingFeature { .. });
        if branch.kind != BranchKind::Switch {
            let edge = if arm.is_some() && is_about_arm { "if taken, " } else { "if not taken, " };
            let effect = if reason.favors_edge() == arm.is_some() { "raises" } else { "lowers" };
            return Some(format!("{} ({effect} it)", describe_reason(reason, edge)));
        }
        let line = line_map.to_current_line(branch.arms[arm?].line?)? + 1;
        let effect = if reason.favors_edge() { "more" } else { "less" };
        is_about_arm
            .then(|| format!("line {line} is {effect} likely ({})", describe_reason(reason, "")))
    });
    let reasons = clauses.take(MAX_REASONS).collect::<Vec<_>>().join("; ");
    if branch.kind == BranchKind::Switch {
        return (!reasons.is_empty())
            .then(|| create_text(format!("Static prediction: {reasons}.")));
    }
    let probability = format_percent(branch.compute_estimated_probability(&branch.arms[0]));
    Some(create_text(if reasons.is_empty() {
        format!("Static prediction: {probability} taken. No single heuristic dominates.")
    } else {
        format!("Static prediction: {probability} taken. Heuristics: {reasons}.")
    }))
}

/// `edge_prefix` names the edge, and precedes the description of a feature of that edge.
fn describe_reason(reason: PredictionReason, edge_prefix: &str) -> String {
    let format_iterations = |count| format_count_with_noun(count as usize, "iteration");
    match reason {
        PredictionReason::Annotation => "the source has a likely or unlikely annotation".into(),
        PredictionReason::TripCount(count) => {
            format!("the loop's bounds allow {}", format_iterations(count))
        }
        PredictionReason::Period(count) => {
            format!("an induction variable has that remainder once in {}", format_iterations(count))
        }
        PredictionReason::LoopExit => "a loop usually iterates again".into(),
        PredictionReason::ColdCall => "calls to cold functions are rare".into(),
        PredictionReason::NoReturn => "paths that never return are rare".into(),
        PredictionReason::Exception => "exceptions are rare".into(),
        PredictionReason::JumpThreadable => {
            "some paths have just set the value that is tested".into()
        }
        PredictionReason::Feature { feature, .. }
        | PredictionReason::SiblingFeature { feature, .. } => match feature {
            Feature::Condition(operand, comparison) => {
                let is_pointer = matches!(operand, TestedValue::Pointer | TestedValue::Allocation);
                let comparison = match comparison {
                    Relation::Zero if is_pointer => "null",
                    Relation::NotZero if is_pointer => "not null",
                    _ => describe_relation(comparison),
                };
                format!("{edge_prefix}{} is {comparison}", describe_operand(operand))
            }
            Feature::Effect(effect) => format!("{edge_prefix}it {}", describe_block_effect(effect)),
            Feature::Successor(property) => {
                format!("{edge_prefix}{}", describe_successor_property(property))
            }
            Feature::ExitsLoop(kind) => {
                format!("{edge_prefix}it exits {}", describe_loop_property(kind))
            }
            Feature::EntersLoop(kind) => {
                format!("{edge_prefix}it enters {}", describe_loop_property(kind))
            }
            Feature::Context(_) => "the surrounding code".into(),
        },
    }
}

fn describe_operand(operand: TestedValue) -> &'static str {
    match operand {
        TestedValue::Any => "a value",
        TestedValue::Pointer => "a pointer",
        TestedValue::Float => "a floating-point value",
        TestedValue::Byte => "a byte",
        TestedValue::Flag => "a flag",
        TestedValue::Parameter => "a parameter",
        TestedValue::Variable => "a variable",
        TestedValue::Counter => "an induction variable",
        TestedValue::Stride => "a strided value",
        TestedValue::LoopCarried => "a loop-carried value",
        TestedValue::CallResult => "a call's result",
        TestedValue::OutParameter => "an output parameter",
        TestedValue::Allocation => "an allocation",
        TestedValue::CompareResult => "a string comparison's result",
        TestedValue::Field => "a field",
        TestedValue::Element => "an array element",
        TestedValue::Global => "a global",
        TestedValue::Pointee => "a value loaded through a pointer",
        TestedValue::Bits => "a masked value",
        TestedValue::Remainder => "a remainder",
        TestedValue::Computed => "a computed value",
    }
}

fn describe_relation(relation: Relation) -> &'static str {
    match relation {
        Relation::Zero => "zero",
        Relation::NotZero => "not zero",
        Relation::Negative => "negative",
        Relation::NotNegative => "not negative",
        Relation::Positive => "positive",
        Relation::NotPositive => "not positive",
        Relation::Constant => "equal to a constant",
        Relation::NotConstant => "not equal to a constant",
        Relation::BelowSmall => "below a small limit",
        Relation::AboveSmall => "above a small limit",
        Relation::BelowLarge => "below a large limit",
        Relation::AboveLarge => "above a large limit",
        Relation::BelowHuge => "below a huge limit",
        Relation::AboveHuge => "above a huge limit",
        Relation::Equal => "equal to another value",
        Relation::NotEqual => "not equal to another value",
        Relation::Less => "less than another value",
        Relation::NotLess => "not less than another value",
        Relation::Greater => "greater than another value",
        Relation::NotGreater => "not greater than another value",
    }
}

fn describe_block_effect(effect: BlockEffect) -> &'static str {
    match effect {
        BlockEffect::Calls => "makes a call",
        BlockEffect::CallsIndirectly => "makes an indirect call",
        BlockEffect::CallsRecursively => "calls itself",
        BlockEffect::CallsVariadic => "calls a variadic function",
        BlockEffect::CallsCold => "calls a cold function",
        BlockEffect::NeverReturns => "calls a function that never returns",
        BlockEffect::PassesString => "passes a string literal",
        BlockEffect::Allocates => "allocates",
        BlockEffect::Frees => "frees memory",
        BlockEffect::Copies => "copies memory",
        BlockEffect::Stores => "writes to memory",
        BlockEffect::Indexes => "uses an array",
        BlockEffect::UsesFloats => "uses floating point",
        BlockEffect::UsesVectors => "uses vectors",
        BlockEffect::UsesArithmetic => "does arithmetic",
        BlockEffect::Catches => "handles an exception",
        BlockEffect::Returns => "returns",
        BlockEffect::ReturnsZero => "returns zero, null or false",
        BlockEffect::ReturnsNegative => "returns a negative number",
        BlockEffect::ReturnsOne => "returns one or true",
        BlockEffect::ReturnsConstant => "returns a constant",
    }
}

fn describe_loop_property(kind: LoopProperty) -> &'static str {
    match kind {
        LoopProperty::Any => "a loop",
        LoopProperty::Small => "a small loop",
        LoopProperty::Large => "a large loop",
        LoopProperty::StraightLine => "a loop with no branch in it",
        LoopProperty::Calls => "a loop with calls",
        LoopProperty::HasLoop => "a loop nest",
        LoopProperty::HasExits => "a loop with several exits",
        LoopProperty::Stores => "a loop that writes to memory",
        LoopProperty::Indexes => "a loop over an array",
        LoopProperty::UsesFloats => "a loop with floating point",
        LoopProperty::UsesVectors => "a loop with vectors",
        LoopProperty::UsesArithmetic => "a loop with arithmetic",
        LoopProperty::Counted => "a counted loop",
        LoopProperty::FollowsLoop => "a loop that follows another",
    }
}

fn describe_successor_property(property: SuccessorProperty) -> &'static str {
    match property {
        SuccessorProperty::LoopExitAtHeader => "the loop exits at its header",
        SuccessorProperty::LoopExitAtLatch => "the loop exits at its latch",
        SuccessorProperty::Breaks => "the loop exits early",
        SuccessorProperty::NextIteration => "the next iteration starts",
        SuccessorProperty::StartsLoop => "a loop starts",
        SuccessorProperty::HasCall => "it runs code with calls",
        SuccessorProperty::Return => "the function returns",
        SuccessorProperty::AnotherTest => "another test follows",
        SuccessorProperty::SkipsSibling => "it skips some code",
        SuccessorProperty::ShortCircuit => "it short-circuits a condition",
        SuccessorProperty::SharedTarget => "it joins other paths",
        SuccessorProperty::Reconverges => "it soon rejoins the other successor",
        SuccessorProperty::EmptyRegion => "it runs no code before the join",
        SuccessorProperty::SmallRegion => "it runs a small region",
        SuccessorProperty::MediumRegion => "it runs a medium-sized region",
        SuccessorProperty::LargeRegion => "it runs a large region",
        SuccessorProperty::HugeRegion => "it runs a very large region",
        SuccessorProperty::ShorterPath => "the remaining path is shorter",
        SuccessorProperty::MuchShorterPath => "the remaining path is much shorter",
        SuccessorProperty::TrueEdge => "it follows the true edge",
        SuccessorProperty::Fallthrough => "it falls through",
        SuccessorProperty::Default => "it is the default case",
        SuccessorProperty::MultipleCases => "several cases share it",
        SuccessorProperty::Conjunction => "several conditions must hold",
        SuccessorProperty::UsesTestedValue => "it uses the tested value",
        SuccessorProperty::WritesTestedValue => "it changes the tested value",
        SuccessorProperty::Retests => "it tests the same value again",
        SuccessorProperty::JumpThreadable => "jump-threadable paths take the same edge",
    }
}
