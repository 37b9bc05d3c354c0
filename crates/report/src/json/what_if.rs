//! The JSON output of `hotlens what-if`, which the server's `hotlens.whatIf` also returns.

use std::path::Path;

use hotlens_engine::Count;
use hotlens_ide::format::labels::get_inline_reason;
use hotlens_ide::format::markdown::{MarkupFormat, render_rich_text};
use hotlens_ide::what_if::{InlineDecisionChange, WhatIfResult};
use hotlens_project::fs::display_path;
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WhatIfJson {
    code_size: CodeSizeJson,
    changes: Vec<DecisionChangeJson>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct CodeSizeJson {
    before: u64,
    after: u64,
}

#[derive(Serialize)]
struct DecisionChangeJson {
    path: String,
    line: u32,
    column: u32,
    callee: String,
    count: Option<u64>,
    before: Option<&'static str>,
    after: Option<&'static str>,
    reason: String,
}

pub fn convert_what_if(root: &Path, result: &WhatIfResult) -> WhatIfJson {
    let [before, after] = result.code_size;
    let notes = result
        .notes
        .iter()
        .map(|note| render_rich_text(&vec![note.clone().into()], MarkupFormat::Plain));
    WhatIfJson {
        code_size: CodeSizeJson { before, after },
        changes: result.changes.iter().map(|change| convert_change(root, change)).collect(),
        notes: notes.collect(),
    }
}

fn convert_change(root: &Path, change: &InlineDecisionChange) -> DecisionChangeJson {
    DecisionChangeJson {
        path: display_path(root, &change.site.path),
        line: change.site.line,
        column: change.site.column,
        callee: change.site.callee.clone(),
        count: change.count.and_then(Count::get_value),
        before: change.before.as_ref().and_then(|before| before.outcome.as_json_value()),
        after: change.after.outcome.as_json_value(),
        reason: get_inline_reason(&change.after).into(),
    }
}
