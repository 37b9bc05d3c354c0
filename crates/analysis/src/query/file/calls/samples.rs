//! Attributes sampled time to calls, with the inline decisions that the binary's debug information
//! shows.

use hotlens_engine::model::remark::inline::{InlineDecision, RemarkReason};
use hotlens_engine::model::sample_profile::{Cost, Costs, DwarfCallSite};
use rustc_hash::{FxHashMap, FxHashSet};

use super::CallReport;
use crate::matching::MissingCountReason;
use crate::program::demangle::format_name_with_parent;
use crate::query::file::FileView;
use crate::query::file::time::CALL_HOTNESS_THRESHOLDS;
use crate::query::metrics::ExecutionMetrics;
use crate::remarks::inline::{InlineOutcome, InlineReport, matches_recorded_name};
use crate::samples::{CallSiteSamples, FileSamples, ProgramSamples};

fn build_call_costs(cost: Cost) -> Costs {
    Costs { self_cost: Cost::default(), self_with_inlined_library: cost, total_cost: cost }
}

impl FileView<'_> {
    /// Adds time metrics to `calls`, which are on one line. Appends a report for each target that
    /// call stacks show for an indirect call.
    pub(super) fn attach_call_site_times(&self, calls: &mut Vec<CallReport>) {
        let Some((program_samples, file)) = self.samples else { return };
        let Some(line) = calls.first().map(|call| call.line) else { return };
        for (&(_, column), site) in iter_call_sites_on_line(file, line) {
            for &callee in site.costs.keys() {
                let symbol = program_samples.get_symbol(callee);
                calls.extend(self.build_sampled_target_report(calls, column, symbol));
            }
        }
        calls.sort_by(|a, b| (a.column, &a.callee).cmp(&(b.column, &b.callee)));
        for index in 0..calls.len() {
            let time =
                self.compute_time_metrics(CALL_HOTNESS_THRESHOLDS, |program_samples, file| {
                    build_call_costs(compute_call_cost(index, calls, program_samples, file))
                });
            let call = &mut calls[index];
            call.metrics = self.attach_time(call.metrics, time);
            let copies = find_dwarf_copies(call, program_samples, file);
            if let Some(inlining) =
                merge_dwarf_inlining(call.inlining.as_ref(), &copies, program_samples)
            {
                call.inlining = Some(inlining);
            }
        }
    }

    /// Returns a report for `symbol` as a target of the indirect call at `column`, unless `calls`
    /// has a call to it there. A `column` of 0 matches all calls.
    fn build_sampled_target_report(
        &self,
        calls: &[CallReport],
        column: u32,
        symbol: &str,
    ) -> Option<CallReport> {
        let mut candidates = calls.iter().filter(|call| column == 0 || call.column == column);
        if candidates.clone().any(|call| is_call_to(call, symbol)) {
            return None;
        }
        let indirect_call = candidates.find(|call| call.is_indirect)?;
        let reason = indirect_call.metrics.count.err().unwrap_or(MissingCountReason::NotInProfile);
        Some(CallReport {
            callee: Some(symbol.into()),
            in_project: self.is_project_symbol(symbol),
            metrics: ExecutionMetrics::without_count(reason, 0.0),
            inlining: None,
            ..indirect_call.clone()
        })
    }
}

/// Returns the copies of `call` that the binary's debug information lists.
fn find_dwarf_copies<'f>(
    call: &CallReport,
    program_samples: &ProgramSamples,
    file: &'f FileSamples,
) -> Vec<&'f DwarfCallSite> {
    let site =
        file.call_sites.get(&(call.line, call.column)).or(file.call_sites.get(&(call.line, 0)));
    let mut is_callee_cache = FxHashMap::default();
    let mut is_callee = |callee| {
        *is_callee_cache
            .entry(callee)
            .or_insert_with(|| is_call_to(call, program_samples.get_symbol(callee)))
    };
    site.into_iter()
        .flat_map(|site| &site.dwarf_call_sites)
        .filter(|copy| copy.site.callee.is_some_and(&mut is_callee))
        // An indirect call has an inline decision only if the compiler devirtualized it.
        .filter(|copy| !call.is_indirect || copy.inlined || copy.has_all_call_sites)
        .collect()
}

fn iter_call_sites_on_line(
    file: &FileSamples,
    line: u32,
) -> impl Iterator<Item = (&(u32, u32), &CallSiteSamples)> {
    file.call_sites.range((line, 0)..=(line, u32::MAX))
}

fn is_call_to(call: &CallReport, symbol: &str) -> bool {
    call.callee
        .as_deref()
        .is_some_and(|callee| callee == symbol || matches_recorded_name(symbol, callee))
}

/// Returns the cost of `calls[index]`. Each cost is attributed to one call. After a tail call the
/// stack shows a different callee, so a cost that matches no callee goes to the only call at its
/// location.
fn compute_call_cost(
    index: usize,
    calls: &[CallReport],
    program_samples: &ProgramSamples,
    file: &FileSamples,
) -> Cost {
    let mut sum = Cost::default();
    for (&(_, column), site) in iter_call_sites_on_line(file, calls[index].line)
        .filter(|(location, _)| [0, calls[index].column].contains(&location.1))
    {
        let candidates = || {
            calls.iter().enumerate().filter(move |(_, call)| column == 0 || call.column == column)
        };
        for (&callee, &cost) in &site.costs {
            let symbol = program_samples.get_symbol(callee);
            let owner = candidates()
                .find(|(_, call)| call.callee.as_deref() == Some(symbol))
                .or_else(|| candidates().find(|(_, call)| is_call_to(call, symbol)))
                .or_else(|| if candidates().count() == 1 { candidates().next() } else { None });
            if owner.is_some_and(|(owner, _)| owner == index) {
                sum += cost;
            }
        }
    }
    sum
}

/// Combines the binary's inline decisions with the remarks that agree with them, which supply the
/// reasons. If the debug information may not list every copy, the remarks on the other copies are
/// kept.
fn merge_dwarf_inlining(
    inlining: Option<&InlineReport>,
    copies: &[&DwarfCallSite],
    program_samples: &ProgramSamples,
) -> Option<InlineReport> {
    if copies.is_empty() {
        return None;
    }
    let remarks = inlining.map_or(&[][..], |inlining| &inlining.remarks);
    let mut remarks_by_caller = FxHashMap::default();
    for remark in remarks.iter().rev() {
        remarks_by_caller.insert((format_name_with_parent(&remark.caller), remark.inlined), remark);
    }
    let decision = |copy: &&DwarfCallSite| {
        let caller = program_samples.get_symbol(copy.containing_function);
        let callee = copy.site.callee.map_or("", |callee| program_samples.get_symbol(callee));
        let caller_remark =
            remarks_by_caller.get(&(format_name_with_parent(caller), copy.inlined)).copied();
        match caller_remark.or_else(|| remarks.iter().find(|remark| remark.inlined == copy.inlined))
        {
            Some(remark) => InlineDecision { caller: caller.into(), ..remark.clone() },
            None => InlineDecision::new(
                copy.site.position,
                caller,
                callee,
                copy.inlined,
                RemarkReason::DebugInfo,
            ),
        }
    };
    let is_complete = copies.iter().any(|copy| copy.has_all_call_sites)
        || inlining.is_some_and(|inlining| inlining.outcome == InlineOutcome::DeferredToLto);
    let mut decisions: Vec<InlineDecision> = copies.iter().map(decision).collect();
    if !is_complete {
        let caller = |decision: &InlineDecision| format_name_with_parent(&decision.caller);
        let listed: FxHashSet<_> = decisions.iter().map(caller).collect();
        decisions
            .extend(remarks.iter().filter(|remark| !listed.contains(&caller(remark))).cloned());
    }
    decisions.sort_by(|a, b| (a.inlined, &a.caller).cmp(&(b.inlined, &b.caller)));
    decisions.dedup_by(|a, b| (a.inlined, &a.caller) == (b.inlined, &b.caller));
    let outcome = InlineOutcome::from_remark(decisions.first()?)
        .combine_with(InlineOutcome::from_remark(decisions.last()?));
    Some(InlineReport {
        outcome,
        remarks: decisions,
        at_link_time: inlining.is_some_and(|inlining| inlining.at_link_time),
    })
}
