//! Code actions: what-if builds and inline attribute edits for the call or function at the cursor.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hotlens_analysis::Snapshot;
use hotlens_analysis::program::demangle::format_generic_name;
use hotlens_analysis::query::file::FileView;
use hotlens_analysis::remarks::inline::InlineOutcome;
use hotlens_engine::model::function::InlineAttribute;
use hotlens_engine::model::remark::inline::RemarkReason;

use crate::cursor::{InlineTarget, find_inline_target};
use crate::document::text::{Point, Text};
pub use crate::inline_attribute::AttributeEdit;
use crate::inline_attribute::{SourceInlineAttribute, create_attribute_edit};

#[derive(Debug, Clone)]
pub struct EditorAction {
    pub title: String,
    pub kind: EditorActionKind,
}

#[derive(Debug, Clone)]
pub enum EditorActionKind {
    /// A what-if build that forces inlining. `line` and `column` are the compiler's, 1-based.
    WhatIfForceInline {
        line: u32,
        column: Option<u32>,
    },
    WhatIfProfileUse,
    /// An edit of the callee's file. `text` is the content that `edit` was computed for.
    Edit {
        path: PathBuf,
        text: Arc<Text>,
        edit: AttributeEdit,
    },
}

/// Returns the code actions at `point`. `get_text` returns the current content of a file.
pub fn compute_code_actions(
    snapshot: &Snapshot,
    path: &Path,
    point: Point,
    get_text: impl Fn(&Path) -> Option<Arc<Text>>,
) -> Vec<EditorAction> {
    let mut actions = Vec::new();
    let Some((view, text)) = FileView::new(snapshot, path).zip(get_text(path)) else {
        return actions;
    };
    let line_map = text.map_lines_to(&view.file.source);
    let Some(line) =
        line_map.to_compiled_lines(point.line..=point.line).map(|lines| *lines.start())
    else {
        return actions;
    };
    let Some(InlineTarget { callees, call }) =
        find_inline_target(&view, &line_map, line, Some(point))
    else {
        return actions;
    };

    let callee = callees[0];
    let function = snapshot.program.get_function(callee);
    let origin = snapshot.program.get_origin(callee);
    let name = format_generic_name(&function.symbol);
    let inlining = call.as_ref().and_then(|call| call.inlining.as_ref());
    let lacks_definition = inlining
        .and_then(|inlining| inlining.remarks.first())
        .is_some_and(|decision| decision.reason == RemarkReason::NoDefinition);
    let is_inline_candidate = inlining
        .is_none_or(|inlining| inlining.outcome != InlineOutcome::Inlined)
        && function.inline_attribute != InlineAttribute::Always;
    let attribute = match (origin.is_rust(), lacks_definition) {
        (true, true) if function.inline_attribute == InlineAttribute::None => {
            SourceInlineAttribute::RustInline
        }
        (true, _) => SourceInlineAttribute::RustInlineAlways,
        (false, _) => SourceInlineAttribute::AlwaysInline,
    };
    // In C, `noinline` often comes from a macro, and combining it with `always_inline` is an error.
    let accepts_attribute = origin.is_rust()
        || !lacks_definition && function.inline_attribute != InlineAttribute::Never;
    let edit = if is_inline_candidate && accepts_attribute {
        create_attribute_edit(snapshot, callee, attribute, false, &get_text)
    } else {
        None
    };
    let can_force_call_site = origin.can_force_call_site();
    let can_force_inline =
        if can_force_call_site { is_inline_candidate && !lacks_definition } else { edit.is_some() };
    if origin.has_command() && can_force_inline {
        let scope = if call.is_some() && can_force_call_site { "here" } else { "everywhere" };
        let kind = EditorActionKind::WhatIfForceInline {
            line,
            column: call.as_ref().map(|call| call.column),
        };
        actions
            .push(EditorAction { title: format!("What if: force inline `{name}` {scope}"), kind });
    }
    if origin.has_command() && snapshot.counts.is_some() {
        actions.push(EditorAction {
            title: "What if: build with this profile".into(),
            kind: EditorActionKind::WhatIfProfileUse,
        });
    }
    if let Some((path, text, edit)) = edit {
        actions.push(EditorAction {
            title: format!("Mark `{name}` {}", attribute.name()),
            kind: EditorActionKind::Edit { path, text, edit },
        });
    }
    actions
}
