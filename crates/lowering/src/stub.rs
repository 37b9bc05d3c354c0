//! Units and functions that have only calls, for code without a compile command.

use std::collections::{BTreeMap, BTreeSet};

use hotlens_engine::Graph;
use hotlens_engine::branch_probability::Estimate;
use hotlens_engine::model::function::{Call, Function, InlineAttribute, Linkage, Position};
use hotlens_engine::model::remark::Remarks;
use hotlens_engine::model::unit::Unit;
use oxc_index::index_vec;

/// Creates a function that has `calls` and a single-block CFG.
pub fn create_stub_function(
    symbol: &str,
    position: Option<Position>,
    calls: BTreeSet<(Position, Option<&String>)>,
) -> Function {
    let call = |(position, callee): (Position, Option<&String>)| Call {
        block: Graph::ENTRY,
        position: Some(position),
        callee: callee.cloned(),
        inlined_early: false,
    };
    Function {
        symbol: symbol.into(),
        name: String::new(),
        position,
        linkage: Linkage::LinkOnce,
        is_optimized: true,
        inline_attribute: InlineAttribute::None,
        marked_cold: false,
        may_be_optimized_out: false,
        graph: Graph::new([[]]),
        estimate: Estimate { frequencies: index_vec![1.0], ..Estimate::default() },
        lines: Vec::new(),
        branches: Vec::new(),
        calls: calls.into_iter().map(call).collect(),
        unlikely_exits: Vec::new(),
        mir_inlinees: Vec::new(),
    }
}

/// Creates a unit that has only the calls in `remarks`, for when only an optimization record is
/// available.
pub fn create_stub_unit(remarks: &Remarks) -> Unit {
    let mut functions = BTreeMap::<&str, (Option<Position>, BTreeSet<_>)>::new();
    for (symbol, position) in &remarks.definitions {
        functions.entry(symbol).or_default().0 = Some(Position { column: 0, ..*position });
    }
    for decision in remarks.iter_inline_decisions() {
        functions
            .entry(&decision.caller)
            .or_default()
            .1
            .insert((decision.position, Some(&decision.callee)));
    }
    let function = |(symbol, (position, calls))| create_stub_function(symbol, position, calls);
    Unit {
        files: remarks.files.clone(),
        functions: functions.into_iter().map(function).collect(),
        ..Unit::default()
    }
}
