//! Indexes the instructions of a source function by debug location.
//!
//! With clang's discriminators a location identifies one block, even within a macro, and
//! optimization preserves them. rustc emits few discriminators, so the instruction kind is often
//! needed too.

use hotlens_engine::model::function::CallId;
use hotlens_engine::{BlockId, EdgeId};
use hotlens_formats::llvm::ir::{IrBody, IrCallee, IrInstruction, Opcode};
use rustc_hash::FxHashMap;

use super::condition::find_condition;
use super::inline_frames::FrameLocation;
use super::source_functions::IrAnalysis;

/// The instruction kinds that optimization preserves.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum InstructionKind<'a> {
    Call(Option<&'a str>),
    Store,
    Compare,
    Branch,
}

impl<'a> InstructionKind<'a> {
    pub fn from_instruction(instruction: &IrInstruction<'a>) -> Option<InstructionKind<'a>> {
        match instruction.opcode {
            Opcode::Store => Some(InstructionKind::Store),
            Opcode::Compare => Some(InstructionKind::Compare),
            Opcode::Branch | Opcode::Switch => Some(InstructionKind::Branch),
            _ => instruction
                .is_function_call()
                .then(|| InstructionKind::Call(instruction.get_direct_callee())),
        }
    }
}

/// All the source instructions with one location.
pub(super) struct SourceSite<'m, 'a> {
    pub block: BlockId,
    pub call: Option<(CallId, IrCallee<'a>)>,
    pub store_count: u32,
    pub terminator: Option<&'m IrInstruction<'a>>,
    /// The comparison at this location that controls a branch or a return, and that use.
    pub comparison: Option<(&'m IrInstruction<'a>, ConditionUse)>,
    is_ambiguous: bool,
}

pub(super) struct LocationIndex<'m, 'a> {
    sites_by_location: FxHashMap<(FrameLocation, Option<InstructionKind<'a>>), SourceSite<'m, 'a>>,
    /// The calls whose result controls a branch or is returned.
    pub call_result_uses: FxHashMap<CallId, ConditionUse>,
}

impl<'m, 'a> LocationIndex<'m, 'a> {
    pub fn new(analysis: &'m IrAnalysis<'m, 'a>) -> LocationIndex<'m, 'a> {
        let body = analysis.body;
        let mut condition_uses = FxHashMap::default();
        for block in body.graph.blocks() {
            let condition = find_condition(body, block);
            for (value, is_true_on_first_edge) in
                condition.comparison.into_iter().chain(condition.call)
            {
                condition_uses.extend(
                    ConditionUse::new(body, block, is_true_on_first_edge)
                        .map(|condition_use| (value.result, condition_use)),
                );
            }
        }
        let mut sites = FxHashMap::<_, SourceSite>::default();
        let mut call_result_uses = FxHashMap::default();
        let mut calls = (0..).map(CallId::new);
        for (block, instruction, location) in analysis.frames.iter_instructions(body) {
            let call = if instruction.is_function_call() {
                calls.next().zip(instruction.get_callee())
            } else {
                None
            };
            let condition_use = condition_uses.get(instruction.result).copied();
            call_result_uses.extend(call.map(|(id, _)| id).zip(condition_use));
            let Some(location) = location else { continue };
            if !instruction.is_code() {
                continue;
            }
            for kind in
                [None].into_iter().chain(InstructionKind::from_instruction(instruction).map(Some))
            {
                let empty_site = SourceSite {
                    block,
                    call: None,
                    store_count: 0,
                    terminator: None,
                    comparison: None,
                    is_ambiguous: false,
                };
                let site = sites.entry((location, kind)).or_insert(empty_site);
                site.is_ambiguous |= site.block != block || site.call.is_some() && call.is_some();
                site.call = site.call.or(call);
                site.store_count += u32::from(instruction.opcode == Opcode::Store);
                site.terminator = instruction.is_terminator().then_some(instruction);
                if instruction.opcode == Opcode::Compare {
                    site.comparison =
                        site.comparison.or(condition_use.map(|usage| (instruction, usage)));
                }
            }
        }
        sites.retain(|_, site| !site.is_ambiguous);
        LocationIndex { sites_by_location: sites, call_result_uses }
    }

    pub fn get(
        &self,
        location: FrameLocation,
        kind: Option<InstructionKind<'a>>,
    ) -> Option<&SourceSite<'m, 'a>> {
        // An indirect call may have become a direct one.
        let was_indirect =
            matches!(kind, Some(InstructionKind::Call(_))).then_some(InstructionKind::Call(None));
        [None, kind, was_indirect]
            .into_iter()
            .find_map(|kind| self.sites_by_location.get(&(location, kind)))
    }
}

/// The use of a Boolean value.
#[derive(Clone, Copy)]
pub(super) enum ConditionUse {
    /// The true edge and the false edge.
    Branch([EdgeId; 2]),
    /// The function's only return yields the value, or its negation.
    Return { is_negated: bool },
}

impl ConditionUse {
    fn new(body: &IrBody, block: BlockId, is_true_on_first_edge: bool) -> Option<ConditionUse> {
        let is_return = |block: &BlockId| body.get_terminator(*block).opcode == Opcode::Return;
        match *body.get_label_edges(block) {
            [first, second] if first != second => {
                Some(ConditionUse::Branch(if is_true_on_first_edge {
                    [first, second]
                } else {
                    [second, first]
                }))
            }
            [] if body.graph.blocks().filter(is_return).count() == 1 => {
                Some(ConditionUse::Return { is_negated: !is_true_on_first_edge })
            }
            _ => None,
        }
    }
}

/// Returns `Some(true)` if the `optimized` comparison is equivalent to `source`, `Some(false)` if
/// it is the negation, and `None` if unknown. The predicates decide, and the value names must
/// agree: the optimizer keeps a name, and appends `.not` or `.inv` when it negates the value.
pub(super) fn has_same_polarity(source: &IrInstruction, optimized: &IrInstruction) -> Option<bool> {
    let (before, after) = (source.parse_comparison()?, optimized.parse_comparison()?);
    let direction = |predicate: &str| {
        Some(match predicate.get(predicate.len().checked_sub(2)?..)? {
            "eq" => ('=', true),
            "ne" => ('=', false),
            "lt" | "le" => ('<', true),
            "gt" | "ge" => ('<', false),
            _ => return None,
        })
    };
    let source_direction = direction(before.predicate)?;
    let optimized_direction = direction(after.predicate)?;
    let is_same_polarity = source_direction.1 == optimized_direction.1;
    // The optimizer can invert a range check by shifting its bound.
    let bounds = before.right.parse::<i128>().ok().zip(after.right.parse::<i128>().ok());
    let is_shifted = bounds.is_some_and(|(before, after)| {
        before.abs_diff(after) > u128::from(source_direction.0 == '<')
    });

    let is_confirmed = if source.result.parse::<u32>().is_ok() {
        // rustc's values have no names. Without a constant, the operands may have been swapped.
        bounds.is_some()
            || source_direction.0 == '='
                && before.right.starts_with('%') == after.right.starts_with('%')
    } else {
        let mut parts = optimized.result.strip_prefix(source.result)?.split('.');
        let is_negation =
            |part: &&str| matches!(part.trim_end_matches(char::is_numeric), "not" | "inv");
        parts.next() == Some("") && (parts.filter(is_negation).count() % 2 == 0) == is_same_polarity
    };
    (source_direction.0 == optimized_direction.0 && !is_shifted && is_confirmed)
        .then_some(is_same_polarity)
}
