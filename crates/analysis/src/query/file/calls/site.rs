//! Looks up the calls, callees and unit of a reported call site.

use hotlens_engine::model::function::{Call, CallId};
use hotlens_engine::model::origin::Origin;

use super::CallReport;
use crate::program::DefinitionId;
use crate::program::demangle::is_rust_std_symbol;
use crate::program::file_index::{Located, slice_by_lines};
use crate::query::file::FileView;
use crate::query::source_location::SourceLocation;
use crate::remarks::inline::{InlineOutcome, InlineReport};

impl<'s> FileView<'s> {
    pub fn get_call(&self, located: &Located<CallId>) -> &'s Call {
        &self.snapshot.program.get_function(located.definition).calls[located.item]
    }

    /// Returns the calls of all function instances at the location of `report`, regardless of
    /// callee.
    pub fn iter_calls_at_site(
        &self,
        report: &CallReport,
    ) -> impl Iterator<Item = &'s Located<CallId>> {
        let on_line = slice_by_lines(&self.index.calls, &(report.line..=report.line));
        let tail = &on_line[on_line.partition_point(|call| call.column < report.column)..];
        tail.iter().take_while(|call| call.column == report.column)
    }

    pub fn get_call_origin(&self, call: &CallReport) -> Option<&'s Origin> {
        Some(self.snapshot.program.get_origin(self.iter_calls_at_site(call).next()?.definition))
    }

    /// Returns the definitions of the callee, excluding same-named functions at other locations.
    pub fn find_callee_definitions(&self, call: &CallReport) -> Vec<DefinitionId> {
        let program = &self.snapshot.program;
        let symbol = call.callee.as_deref().unwrap_or_default();
        let resolved = self
            .iter_calls_at_site(call)
            .find_map(|located| program.resolve_callee(located.definition, symbol));
        let location = resolved.map(|resolved| program.get_location(resolved));
        program
            .find_definitions(symbol)
            .iter()
            .copied()
            .filter(|&id| Some(program.get_location(id)) == location)
            .collect()
    }

    /// Returns the location of the callee's definition, or `None` if it is outside the project.
    pub fn get_callee_location(&self, call: &CallReport) -> Option<SourceLocation> {
        let (path, line) =
            self.snapshot.program.get_location(*self.find_callee_definitions(call).first()?)?;
        Some(SourceLocation::from_function(path, line, call.callee.as_deref()?))
    }

    /// Returns whether `call` targets a library function that is compiled into the unit, such as
    /// `vector::size` or `Iterator::next`. Such a call has no cost that the user can change, unless
    /// a remark shows that it was not inlined.
    pub fn is_trivial_library_call(&self, call: &CallReport) -> bool {
        let has_missed_remark = |inlining: &InlineReport| {
            inlining.outcome != InlineOutcome::Inlined && !inlining.remarks.is_empty()
        };
        let has_body = |callee: &str| {
            !self.snapshot.program.find_definitions(callee).is_empty() || is_rust_std_symbol(callee)
        };
        let is_inlined = call
            .inlining
            .as_ref()
            .is_some_and(|inlining| inlining.outcome == InlineOutcome::Inlined);
        let is_drop_glue =
            call.callee.as_deref().is_some_and(|callee| callee.contains("drop_in_place"));
        let has_visible_body = !call.is_indirect && call.callee.as_deref().is_some_and(has_body);
        !call.in_project
            && (is_inlined
                || is_drop_glue
                || has_visible_body && !call.inlining.as_ref().is_some_and(has_missed_remark))
    }

    pub(super) fn is_project_symbol(&self, symbol: &str) -> bool {
        let program = &self.snapshot.program;
        program
            .find_definitions(symbol)
            .iter()
            .any(|&definition| program.get_location(definition).is_some())
    }
}
