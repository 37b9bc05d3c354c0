//! Queries the count, the targets and the compiler's inline decision of each call site.

mod counts;
mod inline_plan;
mod remarks;
mod samples;
mod site;

use std::ops::RangeInclusive;
use std::path::Path;

use hotlens_engine::model::function::CallId;
use hotlens_engine::model::origin::Language;

pub use self::inline_plan::PlanReport;
use self::remarks::RemarksByCallee;
use super::FileView;
use crate::program::DefinitionId;
use crate::program::file_index::{Located, slice_by_lines};
use crate::query::metrics::ExecutionMetrics;
use crate::query::source_location::{LocationTarget, SourceLocation};
use crate::remarks::inline::InlineReport;

/// The report on the calls with one line, column and callee.
#[derive(Debug, Clone, PartialEq)]
pub struct CallReport {
    pub line: u32,
    pub column: u32,
    /// The symbol of the function instance that makes the call most often.
    pub caller: String,
    /// `None` for the unknown targets of an indirect call.
    pub callee: Option<String>,
    pub is_indirect: bool,
    /// Whether the callee is defined in the project.
    pub in_project: bool,
    /// Whether the call is known only from an optimization record, which has no frequencies.
    pub is_from_opt_record: bool,
    pub language: Option<Language>,
    /// The crate that the call is compiled in.
    pub crate_name: Option<String>,
    pub metrics: ExecutionMetrics,
    /// Estimated calls per run of the program.
    pub estimated_total: f64,
    pub inlining: Option<InlineReport>,
    pub plan: Option<PlanReport>,
}

impl CallReport {
    /// Returns this target's fraction of the count of the indirect calls in `site`.
    pub fn compute_target_fraction(&self, site: &[CallReport]) -> Option<f64> {
        let total: f64 = site
            .iter()
            .filter(|call| call.is_indirect)
            .map(|call| call.metrics.get_count_or_lower_bound() as f64)
            .sum();
        let (count, _) = self.metrics.get_point_estimate()?;
        (total > 0.0).then(|| count as f64 / total)
    }
}

impl SourceLocation {
    pub fn from_call(path: &Path, call: &CallReport) -> SourceLocation {
        let callee = if call.is_indirect { None } else { call.callee.clone() };
        let target = LocationTarget::Call { column: call.column, callee };
        SourceLocation { path: path.into(), line: call.line, target }
    }
}

/// The calls at one location, in all instances of the caller.
type CallInstances<'a> = &'a [Located<CallId>];

impl FileView<'_> {
    pub fn build_call_reports(&self, lines: &RangeInclusive<u32>) -> Vec<CallReport> {
        self.build_filtered_call_reports(lines, |_| true)
    }

    /// Returns the reports of the calls on `lines` whose caller satisfies `is_caller`. A macro can
    /// define several functions at one location.
    pub(crate) fn build_filtered_call_reports(
        &self,
        lines: &RangeInclusive<u32>,
        is_caller: impl Fn(DefinitionId) -> bool,
    ) -> Vec<CallReport> {
        let mut remarks = self.group_remarks_by_site(lines);
        let mut reports = Vec::new();
        for site in slice_by_lines(&self.index.calls, lines)
            .chunk_by(|a, b| (a.line, a.column) == (b.line, b.column))
        {
            let mut remarks_by_callee =
                remarks.remove(&(site[0].line, site[0].column)).unwrap_or_default();
            let (selected, others): (Vec<_>, Vec<_>) =
                site.iter().partition(|call| is_caller(call.definition));
            let has_callee = |calls: CallInstances, callee: &str| {
                calls.iter().any(|call| self.get_call(call).callee.as_deref() == Some(callee))
            };
            remarks_by_callee
                .retain(|callee, _| !has_callee(&others, callee) || has_callee(&selected, callee));
            if !selected.is_empty() {
                reports.extend(self.build_site_reports(selected, remarks_by_callee));
            }
        }
        if self.get_file_samples().is_none() {
            return reports;
        }
        let with_samples = reports.chunk_by(|a, b| a.line == b.line).flat_map(|on_line| {
            let mut on_line = on_line.to_vec();
            self.attach_call_site_times(&mut on_line);
            on_line
        });
        with_samples.collect()
    }

    /// Returns one report for each callee at `site`. A macro or a template can call several
    /// functions at one location.
    fn build_site_reports(
        &self,
        mut site: Vec<Located<CallId>>,
        remarks_by_callee: RemarksByCallee,
    ) -> Vec<CallReport> {
        site.sort_by_key(|located| &self.get_call(located).callee);
        let mut reports = Vec::new();
        for calls in site.chunk_by(|a, b| self.get_call(a).callee == self.get_call(b).callee) {
            let report = self.build_call_report(calls);
            if report.is_indirect {
                reports.extend(self.split_call_by_target(calls, report));
            } else {
                reports.push(report);
            }
        }
        self.attach_remarks(&site, &mut reports, remarks_by_callee);
        // One macro expansion can have an indirect and a direct call to the same function.
        reports.sort_by(|a, b| a.callee.cmp(&b.callee));
        reports.dedup_by(|later, kept| {
            let is_same_callee = later.callee == kept.callee;
            if is_same_callee
                && let (Ok(added), Ok(count)) = (later.metrics.count, kept.metrics.count)
            {
                kept.metrics = self.compute_partial_metrics(&kept.metrics, count + added);
            }
            is_same_callee
        });
        reports
    }
}
