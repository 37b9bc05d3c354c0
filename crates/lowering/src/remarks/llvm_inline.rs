//! Reduces the remarks of LLVM's inliner to one final decision per call and caller.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use hotlens_engine::model::function::Position;
use hotlens_engine::model::remark::inline::{InlineCost, InlineDecision, RemarkReason};
use hotlens_engine::model::remark::{Remark, Remarks};
use hotlens_formats::Result;
use hotlens_formats::file_names::FileNames;
use hotlens_formats::llvm::remarks::{
    LlvmRemark, ParsedRemark, parse_printed_remarks, parse_yaml_remarks,
};
use rustc_hash::FxHashMap;

use super::inline_cause::classify_reason;

const INSTRUCTION_COST: i64 = 5;
/// A cost at or below this value includes the last-call-to-static bonus, and does not indicate the
/// callee's size.
const MIN_COST_WITHOUT_BONUS: i64 = -500;

/// Reads the YAML of `-fsave-optimization-record`.
pub fn read_remarks(text: &str) -> Result<Remarks> {
    parse_yaml_remarks(text, false).map(collect_final_decisions)
}

/// Like [`read_remarks`], but also returns where each function is defined, for units with no other
/// source of that.
pub fn read_remarks_with_definitions(text: &str) -> Result<Remarks> {
    parse_yaml_remarks(text, true).map(collect_final_decisions)
}

/// Reads remarks that were printed as diagnostics.
pub fn read_printed_remarks<'a>(messages: impl IntoIterator<Item = &'a str>) -> Remarks {
    collect_final_decisions(parse_printed_remarks(messages))
}

fn lower_decision(remark: &LlvmRemark, position: Position) -> InlineDecision {
    let reason = match (remark.name, &remark.reason) {
        ("TooCostly", None) => RemarkReason::TooCostly,
        ("NoDefinition", _) => RemarkReason::NoDefinition,
        ("IncreaseCostInOtherContexts", _) => RemarkReason::CallerWouldGrow,
        (_, Some(reason_text)) => classify_reason(reason_text),
        ("Inlined", None) => RemarkReason::BelowThreshold,
        (name, None) => classify_reason(name),
    };
    InlineDecision {
        position,
        caller: strip_lto_suffix(&remark.caller).into(),
        callee: strip_lto_suffix(&remark.callee).into(),
        inlined: remark.inlined,
        reason,
        cost: remark.cost,
        threshold: remark.threshold,
        inline_cost: compute_inline_cost(remark),
        gcc_metrics: None,
    }
}

fn compute_inline_cost(remark: &LlvmRemark) -> Option<InlineCost> {
    let to_instruction_count = |cost: i64| i32::try_from(cost.div_euclid(INSTRUCTION_COST)).ok();
    let cost = remark.cost.filter(|&cost| cost > MIN_COST_WITHOUT_BONUS)?;
    Some(InlineCost {
        growth: to_instruction_count(cost)?,
        threshold: to_instruction_count(remark.threshold?.saturating_sub(1))?,
    })
}

/// Returns the final decision for each call in each caller: inlined if any remark says so,
/// otherwise the last missed remark.
fn collect_final_decisions<'a>(remarks: impl IntoIterator<Item = ParsedRemark<'a>>) -> Remarks {
    let mut result = Remarks::default();
    let mut files = FileNames::default();
    let mut decisions = Vec::<InlineDecision>::new();
    let mut decision_indices = FxHashMap::default();
    let mut definitions = BTreeMap::new();
    for remark in remarks {
        let Some(remark) = remark.ok().filter(|remark| !remark.callee.is_empty()) else {
            result.skipped.malformed += 1;
            continue;
        };
        if remark.line == 0 {
            result.skipped.without_location += 1;
            continue;
        }
        // A function that is only declared has line 0, in the file of its declaration.
        for (symbol, file, line) in remark.definitions.iter().filter(|(.., line)| *line > 0) {
            definitions.entry(symbol.clone()).or_insert_with(|| Position {
                file: files.intern(file),
                line: *line,
                column: 0,
            });
        }
        let position =
            Position { file: files.intern(&remark.file), line: remark.line, column: remark.column };
        match decision_indices.entry((position, remark.caller.clone(), remark.callee.clone())) {
            Entry::Vacant(vacant) => {
                vacant.insert(decisions.len());
                decisions.push(lower_decision(&remark, position));
            }
            Entry::Occupied(index) if !decisions[*index.get()].inlined => {
                decisions[*index.get()] = lower_decision(&remark, position);
            }
            Entry::Occupied(_) => {}
        }
    }
    let definitions = definitions
        .into_iter()
        .map(|(symbol, position)| (strip_lto_suffix(&symbol).into(), position))
        .collect();
    let items = decisions.into_iter().map(Remark::Inline).collect();
    Remarks { files: files.into_vec(), items, definitions, ..result }
}

/// Strips the suffixes that LTO appends to the local functions that it promotes or clones. The hash
/// after `.__uniq` comes from the front end, and is part of the symbol.
fn strip_lto_suffix(mut name: &str) -> &str {
    while let Some((stem, suffix)) = name.rsplit_once('.')
        && !stem.ends_with(".__uniq")
        && (matches!(suffix, "llvm" | "specialized")
            || suffix.bytes().all(|byte| byte.is_ascii_digit()))
    {
        name = stem;
    }
    name
}
