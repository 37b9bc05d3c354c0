//! Summarizes the inline plan's outcome for a call over all its copies.

use std::ops::RangeInclusive;

use hotlens_engine::model::function::CallId;
use hotlens_engine::model::instrumented::InlineBlocker;

use super::CallReport;
use crate::inline_plan::{InlineContext, PlanOutcome};
use crate::program::DefinitionId;
use crate::program::file_index::slice_by_lines;
use crate::query::file::FileView;
use crate::remarks::inline::InlineOutcome;

/// The outcome is mixed only if the inlined and the non-inlined copies each have at least this
/// fraction of the calls.
const MIN_MIXED_FRACTION: f64 = 0.1;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PlanReport {
    pub outcome: InlineOutcome,
    /// The outcome of the representative copy: the hottest inlined copy if `outcome` is `Inlined`,
    /// and the hottest non-inlined copy otherwise.
    pub representative: PlanOutcome,
    /// The fraction of the executed calls that is in inlined copies.
    pub inlined_fraction: f64,
    pub copies_differ: bool,
}

impl<'s> FileView<'s> {
    /// Returns the call reports with their plans. Inlay hints omit the plans, so that planning
    /// never delays them.
    pub fn build_call_reports_with_plans(&self, lines: &RangeInclusive<u32>) -> Vec<CallReport> {
        let callers = slice_by_lines(&self.index.calls, lines).iter().map(|call| call.definition);
        if let Some(plans) = self.snapshot.get_inline_plans() {
            plans.precompute_plans(callers);
        }
        let mut calls = self.build_call_reports(lines);
        for call in &mut calls {
            call.plan = self.build_plan_report(call);
        }
        calls
    }

    pub fn collect_inline_contexts(&self, call: &CallReport) -> Vec<InlineContext<'s>> {
        let (Some(plans), Some(callee)) =
            (self.snapshot.get_inline_plans(), call.callee.as_deref())
        else {
            return Vec::new();
        };
        let mut contexts = Vec::new();
        for located in self.iter_calls_at_site(call) {
            let source_callee = self.get_call(located).callee.as_deref();
            let targets_callee = |context: &InlineContext| {
                source_callee.or_else(|| context.get_callee_symbol()) == Some(callee)
            };
            contexts.extend(
                plans.iter_contexts(located.definition, located.item).filter(targets_callee),
            );
        }
        contexts
    }

    pub(crate) fn build_plan_report(&self, call: &CallReport) -> Option<PlanReport> {
        if !self.iter_calls_at_site(call).any(|located| self.has_cfg(located.definition)) {
            return None;
        }
        let total = match call.metrics.count {
            Ok(count) => count.low,
            // A function without samples is cold, and is planned as such.
            Err(_) if call.metrics.time.is_some() && self.snapshot.counts.is_none() => {
                call.metrics.get_relative_count().unwrap_or(0)
            }
            Err(_) => return None,
        };
        let contexts = self.collect_inline_contexts(call);
        let is_inlined_by_front_end = self
            .iter_calls_at_site(call)
            .map(|located| self.get_call(located))
            .any(|source_call| source_call.inlined_early && source_call.callee == call.callee);
        if contexts.is_empty()
            && !is_inlined_by_front_end
            && self.snapshot.program.find_definitions(call.callee.as_deref()?).is_empty()
        {
            // The optimizer has replaced a library call with other code.
            return summarize_copy_outcomes(&[(
                PlanOutcome::Blocked(InlineBlocker::NoBody),
                total as f64,
            )]);
        }
        summarize_copy_outcomes(&collect_copy_outcomes(
            contexts.into_iter(),
            is_inlined_by_front_end,
            total,
        ))
    }

    /// Returns the plan report of a direct `call` in any file that executed `count` times.
    pub fn build_direct_call_plan_report(
        &self,
        caller: DefinitionId,
        call: CallId,
        count: u64,
    ) -> Option<PlanReport> {
        let is_inlined_by_front_end =
            self.snapshot.program.get_function(caller).calls[call].inlined_early;
        summarize_copy_outcomes(&collect_copy_outcomes(
            self.snapshot.get_inline_plans()?.iter_contexts(caller, call),
            is_inlined_by_front_end,
            count,
        ))
    }
}

/// Returns the outcome and count of each copy. The early-inlined copies form one entry, whose count
/// is the remainder of `total`.
fn collect_copy_outcomes<'p>(
    contexts: impl Iterator<Item = InlineContext<'p>>,
    mut has_early_inlined_copy: bool,
    total: u64,
) -> Vec<(PlanOutcome, f64)> {
    let mut copies = Vec::new();
    for context in contexts {
        match context.get_planned_count() {
            Some(count) => copies.push((context.get_outcome(), count)),
            None => has_early_inlined_copy = true,
        }
    }
    if has_early_inlined_copy {
        let remainder = total as f64 - copies.iter().map(|copy| copy.1).sum::<f64>();
        copies.push((PlanOutcome::EarlyInlined, remainder.max(0.0)));
    }
    copies
}

fn summarize_copy_outcomes(copies: &[(PlanOutcome, f64)]) -> Option<PlanReport> {
    let is_executed = copies.iter().any(|copy| copy.1 > 0.0);
    let filter_copies =
        |inlined: bool| copies.iter().filter(move |copy| copy.0.is_inlined() == inlined);
    let weight = |inlined| {
        filter_copies(inlined).map(|copy| if is_executed { copy.1 } else { 1.0 }).sum::<f64>()
    };
    let inlined_fraction = weight(true) / (weight(true) + weight(false));
    let outcome = if inlined_fraction > 1.0 - MIN_MIXED_FRACTION {
        InlineOutcome::Inlined
    } else if inlined_fraction < MIN_MIXED_FRACTION {
        InlineOutcome::NotInlined
    } else {
        InlineOutcome::Mixed
    };
    let (representative, _) = *filter_copies(outcome == InlineOutcome::Inlined)
        .rev()
        .max_by(|a, b| a.1.total_cmp(&b.1))?;
    let copies_differ =
        filter_copies(true).next().is_some() && filter_copies(false).next().is_some();
    Some(PlanReport { outcome, representative, inlined_fraction, copies_differ })
}
