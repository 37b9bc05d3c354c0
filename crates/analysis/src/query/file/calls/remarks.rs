//! Attributes the compiler's inline remarks to the calls at a call site.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use hotlens_engine::Count;
use hotlens_engine::model::origin::UnitSource;
use hotlens_engine::model::remark::inline::{InlineDecision, RemarkReason};

use super::{CallInstances, CallReport};
use crate::program::demangle::format_unqualified_name;
use crate::query::file::FileView;
use crate::remarks::index::RemarkWithOrigin;
use crate::remarks::inline::{
    InlineOutcome, InlineReport, combine_inline_remarks, matches_recorded_name,
};

pub(super) type RemarksByCallee<'s> = BTreeMap<&'s str, Vec<RemarkWithOrigin<'s>>>;

impl<'s> FileView<'s> {
    /// Returns the inline remarks on `lines`, keyed by line and column.
    pub(super) fn group_remarks_by_site(
        &self,
        lines: &RangeInclusive<u32>,
    ) -> BTreeMap<(u32, u32), RemarksByCallee<'s>> {
        let mut sites = BTreeMap::<_, RemarksByCallee>::new();
        for unit_remark in
            self.snapshot.remarks.find_inline_remarks_on_lines(&self.file.source, lines)
        {
            let InlineDecision { position, callee, .. } = unit_remark.remark;
            let site = sites.entry((position.line, position.column)).or_default();
            site.entry(callee).or_default().push(unit_remark);
        }
        sites
    }

    /// Sets the inline decisions of the `reports` of `site`. Appends a report for each callee that
    /// only a remark names.
    pub(super) fn attach_remarks(
        &self,
        site: CallInstances,
        reports: &mut Vec<CallReport>,
        remarks_by_callee: RemarksByCallee,
    ) {
        let remarks_by_symbol = resolve_remark_callees(remarks_by_callee, reports);
        for (callee, remarks) in &remarks_by_symbol {
            let index = reports.iter().position(|report| report.callee.as_ref() == Some(callee));
            let index = index.unwrap_or_else(|| {
                let callee_count = remarks_by_symbol.len();
                reports.push(self.build_rewritten_call_report(site, reports, callee, callee_count));
                reports.len() - 1
            });
            reports[index].inlining = combine_inline_remarks(remarks, &reports[index].caller);
        }
        for report in reports {
            if let Some(inlining) = &report.inlining
                && inlining.outcome == InlineOutcome::DeferredToLto
                && let Some(mut link_time_inlining) = self.infer_link_time_miss(report)
            {
                let early_inlines = inlining.remarks.iter().filter(|remark| remark.inlined);
                link_time_inlining.remarks.extend(early_inlines.cloned());
                if link_time_inlining.remarks.len() > 1 {
                    link_time_inlining.outcome = InlineOutcome::Mixed;
                }
                report.inlining = Some(link_time_inlining);
            }
        }
    }

    /// Builds the report of a call that has a remark but is not in the source: the compiler
    /// devirtualized an indirect call, or replaced `printf` with `puts`.
    fn build_rewritten_call_report(
        &self,
        site: CallInstances,
        reports: &[CallReport],
        callee: &str,
        remarked_callee_count: usize,
    ) -> CallReport {
        let mut report = CallReport {
            callee: Some(callee.into()),
            in_project: self.is_project_symbol(callee),
            ..self.build_call_report(site)
        };
        let is_only_callee =
            reports.len() == 1 && remarked_callee_count == 1 && !report.is_indirect;
        if !is_only_callee && let Ok(total) = report.metrics.count {
            report.metrics =
                self.compute_partial_metrics(&report.metrics, Count { low: 0, ..total });
        }
        report
    }

    /// Infers a missed inline from GCC's link-time record, which has locations only for inlined
    /// calls. If the record covers the file and does not have `call`, the call was not inlined.
    fn infer_link_time_miss(&self, call: &CallReport) -> Option<InlineReport> {
        let callee = call.callee.as_deref()?;
        let without_location = self.snapshot.remarks.find_link_remarks_without_location(
            &self.file.source,
            &format_unqualified_name(callee),
        )?;
        let mut callee_remarks =
            without_location.filter(|remark| matches_recorded_name(&remark.callee, callee));
        if callee_remarks.clone().any(|remark| remark.inlined) {
            return None;
        }
        let reason = callee_remarks
            .find(|remark| matches_recorded_name(&remark.caller, &call.caller))
            .map(|remark| remark.reason.clone());
        let default_reason = if self.snapshot.program.find_definitions(callee).is_empty() {
            RemarkReason::NoDefinition
        } else {
            RemarkReason::LinkTime
        };
        let position = self.get_call(self.iter_calls_at_site(call).next()?).position?;
        let remark = InlineDecision::new(
            position,
            &call.caller,
            callee,
            false,
            reason.unwrap_or(default_reason),
        );
        Some(InlineReport {
            outcome: InlineOutcome::NotInlined,
            remarks: vec![remark],
            at_link_time: true,
        })
    }
}

/// Keys the remarks by the symbols of the callees in `reports`. An optimization record may name a
/// callee by its source name, which can denote several symbols.
fn resolve_remark_callees<'s>(
    remarks_by_callee: RemarksByCallee<'s>,
    reports: &[CallReport],
) -> BTreeMap<String, Vec<RemarkWithOrigin<'s>>> {
    let source_callees = reports.iter().filter_map(|report| report.callee.as_deref());
    let is_from_opt_record = |unit_remark: &RemarkWithOrigin| {
        matches!(unit_remark.origin.unit_source, UnitSource::OptRecord | UnitSource::LtoOptRecord)
    };
    let mut remarks_by_symbol = BTreeMap::<String, Vec<_>>::new();
    for (callee, remarks) in remarks_by_callee {
        let mut symbols = Vec::new();
        if remarks.iter().any(is_from_opt_record)
            && source_callees.clone().all(|symbol| symbol != callee)
        {
            symbols.extend(
                source_callees.clone().filter(|symbol| matches_recorded_name(callee, symbol)),
            );
        }
        if symbols.is_empty() {
            symbols.push(callee);
        }
        for symbol in symbols {
            remarks_by_symbol.entry(symbol.into()).or_default().extend(&remarks);
        }
    }
    remarks_by_symbol
}
