//! Compares the inline decisions of the two what-if builds.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

use hotlens_analysis::Snapshot;
use hotlens_analysis::program::demangle::demangle_symbol;
use hotlens_analysis::query::file::FileView;
use hotlens_analysis::remarks::index::RemarkWithOrigin;
use hotlens_analysis::remarks::inline::{InlineOutcome, InlineReport, combine_inline_remarks};
use hotlens_engine::Count;
use hotlens_project::fs::display_path;
use hotlens_project::toolchain::what_if::{WhatIfChange, WhatIfOutput};

use super::result::{InlineDecisionChange, WhatIfCallSite, WhatIfResult};
use super::spec::WhatIfSpec;
use crate::format::labels::get_inline_reason;
use crate::format::omissions::describe_omission;
use crate::format::rich_text::{Paragraph, create_text};
use crate::inline_attribute::AttributeEdit;

type DecisionsBySite = BTreeMap<WhatIfCallSite, InlineReport>;

pub(super) fn compare_builds(
    snapshot: &Snapshot,
    spec: WhatIfSpec,
    before: &WhatIfOutput,
    after: &WhatIfOutput,
) -> WhatIfResult {
    let code_size = [before.code_size, after.code_size];
    let decisions_before = collect_inline_decisions(before, None);
    let decisions_after = collect_inline_decisions(after, spec.edit.as_ref());
    let mut notes = create_notes(snapshot, &spec, &decisions_after);
    let omission_notes = create_omission_notes(snapshot, &spec, &decisions_after);
    let is_incomplete = !omission_notes.is_empty();
    notes.extend(omission_notes);

    let mut changes = Vec::new();
    for (site, after) in decisions_after {
        let before = find_same_call(&decisions_before, &site);
        if before.map_or(InlineOutcome::NotInlined, |before| before.outcome) != after.outcome {
            let count = get_call_site_count(snapshot, &site);
            changes.push(InlineDecisionChange { site, count, before: before.cloned(), after });
        }
    }
    changes.sort_by_key(|change| Reverse(change.count.map(|count| count.low)));
    WhatIfResult { title: spec.title, code_size, changes, is_incomplete, notes }
}

fn is_forced_call(spec: &WhatIfSpec, site: &WhatIfCallSite) -> bool {
    spec.callees.contains(&site.callee)
        && spec.call_position.is_none_or(|position| position == (site.line, site.column))
}

fn create_notes(snapshot: &Snapshot, spec: &WhatIfSpec, after: &DecisionsBySite) -> Vec<Paragraph> {
    let mut notes = Vec::new();
    let missed_inline = after.iter().find(|(site, inlining)| {
        is_forced_call(spec, site) && inlining.outcome != InlineOutcome::Inlined
    });
    if let Some((site, inlining)) = missed_inline {
        notes.push(
            create_text("The compiler still does not inline it at ")
                .code(&format!("{}:{}", display_path(&snapshot.root, &site.path), site.line))
                .text(": ")
                .code(get_inline_reason(inlining))
                .text("."),
        );
    }
    let cargo = snapshot.build_configuration.as_ref().and_then(|build| build.cargo.as_ref());
    if cargo.is_some_and(|cargo| cargo.for_recording)
        && matches!(spec.change, WhatIfChange::Profile { .. })
    {
        notes.push(create_text(
            "Both builds disable rustc's MIR inliner, because a recorded profile matches only \
             a build with the flags of the recording.",
        ));
    }
    notes
}

/// Returns one note for each cause of missing inline decisions.
fn create_omission_notes(
    snapshot: &Snapshot,
    spec: &WhatIfSpec,
    after: &DecisionsBySite,
) -> Vec<Paragraph> {
    let mut notes = Vec::new();
    if spec.origins.iter().any(|origin| origin.has_link_time_inlining) {
        notes.push(
            create_text("Both were compiled without ")
                .code("-flto")
                .text(", so link-time inlining is not included."),
        );
    }
    if !after.keys().any(|site| spec.callees.is_empty() || is_forced_call(spec, site)) {
        notes.push(create_text(
            "The compiler emitted no inline remark for these calls in the project's files.",
        ));
    }
    // Each unit that could not be analyzed may contain a copy of the call.
    let omissions = snapshot.status.omissions.iter().filter(|omission| omission.affects_counts());
    notes.extend(omissions.map(|omission| create_text(describe_omission(omission))));
    notes
}

fn get_call_site_count(snapshot: &Snapshot, site: &WhatIfCallSite) -> Option<Count> {
    let calls = FileView::new(snapshot, &site.path)?.build_call_reports(&(site.line..=site.line));
    calls
        .iter()
        .find(|call| call.column == site.column && call.callee.as_ref() == Some(&site.callee))?
        .metrics
        .get_known_count()
}

/// Returns the decision for `site`. Falls back to the demangled name, because a Rust symbol
/// includes the instantiating crate, which can differ between the builds.
fn find_same_call<'v>(
    decisions: &'v DecisionsBySite,
    site: &WhatIfCallSite,
) -> Option<&'v InlineReport> {
    let first = WhatIfCallSite { callee: String::new(), ..site.clone() };
    let mut at_location = decisions.range(first..).take_while(|(other, _)| {
        (&other.path, other.line, other.column) == (&site.path, site.line, site.column)
    });
    decisions.get(site).or_else(|| {
        let name = demangle_symbol(&site.callee);
        Some(at_location.find(|(other, _)| demangle_symbol(&other.callee) == name)?.1)
    })
}

/// Returns the inline decision for each call site in the project's files, with the columns that the
/// file has without `edit`.
fn collect_inline_decisions(
    output: &WhatIfOutput,
    edit: Option<&(PathBuf, AttributeEdit)>,
) -> DecisionsBySite {
    let mut remarks_by_site = BTreeMap::<_, Vec<_>>::new();
    for unit in &output.remarks {
        for decision in unit.value.iter_inline_decisions() {
            let Some(file) = &unit.files[decision.position.file as usize] else { continue };
            let line = decision.position.line;
            let mut column = decision.position.column as usize;
            if let Some((path, AttributeEdit { range, text })) = edit
                && *path == file.path
                && range.start.line + 1 == line
                && column > range.start.column + text.len()
            {
                column = column + range.end.column - range.start.column - text.len();
            }
            remarks_by_site
                .entry((&file.path, line, column as u32, &decision.callee))
                .or_default()
                .push(RemarkWithOrigin { remark: decision, origin: &unit.origin });
        }
    }
    let decisions =
        remarks_by_site.into_iter().filter_map(|((path, line, column, callee), remarks)| {
            let site = WhatIfCallSite { path: path.clone(), line, column, callee: callee.clone() };
            Some((site, combine_inline_remarks(&remarks, "")?))
        });
    decisions.collect()
}
