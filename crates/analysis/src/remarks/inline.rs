//! Combines the inline remarks on a call, from every copy and from link time, into one outcome.

use hotlens_engine::model::origin::UnitSource;
use hotlens_engine::model::remark::inline::{InlineDecision, RemarkReason};
use hotlens_engine::model::remark::inline_cause::InlineCause;

use super::index::RemarkWithOrigin;
use crate::program::demangle::{format_name_with_parent, format_unqualified_name};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InlineOutcome {
    Inlined,
    NotInlined,
    /// Some copies are inlined and others are not.
    Mixed,
    /// The compiler did not inline the call, but link-time optimization may.
    DeferredToLto,
}

impl InlineOutcome {
    pub fn from_remark(remark: &InlineDecision) -> InlineOutcome {
        if remark.inlined { InlineOutcome::Inlined } else { InlineOutcome::NotInlined }
    }

    /// Combines the outcomes of two calls, or of two copies of one call.
    pub fn combine_with(self, other: InlineOutcome) -> InlineOutcome {
        match (self, other) {
            _ if self == other => self,
            (InlineOutcome::DeferredToLto, InlineOutcome::NotInlined)
            | (InlineOutcome::NotInlined, InlineOutcome::DeferredToLto) => {
                InlineOutcome::DeferredToLto
            }
            _ => InlineOutcome::Mixed,
        }
    }

    pub fn has_inlined_copy(self) -> bool {
        matches!(self, InlineOutcome::Inlined | InlineOutcome::Mixed)
    }

    /// Returns the value for JSON output, or `None` if the decision is deferred to link time.
    pub fn as_json_value(self) -> Option<&'static str> {
        match self {
            InlineOutcome::Inlined => Some("inlined"),
            InlineOutcome::NotInlined => Some("not-inlined"),
            InlineOutcome::Mixed => Some("mixed"),
            InlineOutcome::DeferredToLto => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct InlineReport {
    pub outcome: InlineOutcome,
    /// One remark for each function that contains a copy of the call. The first is representative,
    /// and is a missed remark if there is one. Empty if optimization is off or the decision is made
    /// only at link time.
    pub remarks: Vec<InlineDecision>,
    pub at_link_time: bool,
}

impl InlineReport {
    pub(crate) fn without_remarks(outcome: InlineOutcome) -> InlineReport {
        InlineReport { outcome, remarks: Vec::new(), at_link_time: false }
    }

    pub fn is_unoptimized(&self) -> bool {
        self.remarks.is_empty() && self.outcome == InlineOutcome::NotInlined
    }
}

/// Combines the `unit_remarks` on one call. Among remarks with the same outcome, the one in
/// `caller` comes first.
pub fn combine_inline_remarks(
    unit_remarks: &[RemarkWithOrigin],
    caller: &str,
) -> Option<InlineReport> {
    let is_forbidden = |remark: &InlineDecision| {
        remark.reason.get_cause().is_some_and(InlineCause::is_noinline_attribute)
    };
    let has_source =
        |source| unit_remarks.iter().any(|unit_remark| unit_remark.origin.unit_source == source);
    let at_link_time = has_source(UnitSource::LtoOptRecord);
    let has_opt_record = has_source(UnitSource::OptRecord);
    let is_deferred_to_lto = |unit_remark: &RemarkWithOrigin| {
        unit_remark.origin.has_link_time_inlining
            && !at_link_time
            && !unit_remark.remark.inlined
            && !is_forbidden(unit_remark.remark)
    };
    let is_superseded = |unit_remark: &&RemarkWithOrigin| {
        // With link-time optimization, rustc decides again when it compiles the last crate.
        let inlines_in_same_caller = |other: &RemarkWithOrigin| {
            other.remark.inlined && other.remark.caller == unit_remark.remark.caller
        };
        let is_decided_again = at_link_time
            && unit_remark.origin.unit_source != UnitSource::LtoOptRecord
            || unit_remark.origin.is_rust() && unit_remarks.iter().any(inlines_in_same_caller);
        !unit_remark.remark.inlined && is_decided_again
            || has_opt_record && unit_remark.origin.unit_source == UnitSource::DefaultFlags
    };
    let mut remarks: Vec<InlineDecision> = unit_remarks
        .iter()
        .filter(|unit_remark| !is_superseded(unit_remark))
        .map(|unit_remark| unit_remark.remark.clone())
        .collect();
    let sort_key = |remark: &InlineDecision| {
        (
            remark.inlined,
            remark.caller != caller,
            remark.caller.clone(),
            remark.reason == RemarkReason::NoDefinition,
        )
    };
    remarks.sort_by_cached_key(sort_key);
    remarks.dedup_by(|a, b| (a.inlined, &a.caller) == (b.inlined, &b.caller));
    let outcome = match (remarks.first()?.inlined, remarks.last()?.inlined) {
        _ if unit_remarks.iter().any(is_deferred_to_lto) => InlineOutcome::DeferredToLto,
        (true, _) => InlineOutcome::Inlined,
        (false, true) => InlineOutcome::Mixed,
        (false, false) => InlineOutcome::NotInlined,
    };
    Some(InlineReport { outcome, remarks, at_link_time })
}

/// Returns whether `recorded`, a function name in an optimization record, can denote `symbol`.
/// GCC's records have no symbols, and at link time they use one name for all constructors and one
/// for all destructors.
pub(crate) fn matches_recorded_name(recorded: &str, symbol: &str) -> bool {
    let unqualified_name = format_unqualified_name(symbol);
    match recorded.get(..5) {
        Some("__ct_") => format_name_with_parent(symbol)
            .split_once("::")
            .is_some_and(|(class, name)| class == name),
        Some("__dt_") => unqualified_name.starts_with('~'),
        _ => unqualified_name == format_unqualified_name(recorded),
    }
}
