//! The result of a what-if build, and its text.

use std::path::{Path, PathBuf};

use hotlens_analysis::program::demangle::format_short_name;
use hotlens_analysis::remarks::inline::InlineReport;
use hotlens_engine::Count;
use hotlens_project::fs::display_path;
use hotlens_project::plural::format_count_with_noun;

use crate::format::labels::get_outcome_label;
use crate::format::numbers::{format_compact_count, format_precise_percent};
use crate::format::rich_text::{Paragraph, RichText, create_table_with_limit};

#[derive(Debug, Clone)]
pub struct WhatIfResult {
    /// Describes the change.
    pub title: Paragraph,
    /// The code size in bytes, without the change and with it.
    pub code_size: [u64; 2],
    /// Sorted by call count, descending.
    pub changes: Vec<InlineDecisionChange>,
    /// Whether some inline decisions that could change are missing. `notes` give the cause.
    pub is_incomplete: bool,
    pub notes: Vec<Paragraph>,
}

#[derive(Debug, Clone)]
pub struct InlineDecisionChange {
    pub site: WhatIfCallSite,
    pub count: Option<Count>,
    /// `None` for the target of an indirect call, which only the changed build calls directly.
    pub before: Option<InlineReport>,
    pub after: InlineReport,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct WhatIfCallSite {
    pub path: PathBuf,
    pub line: u32,
    pub column: u32,
    pub callee: String,
}

impl WhatIfResult {
    /// Lists at most `limit` changes, with paths relative to `root`.
    pub fn to_rich_text(&self, root: &Path, limit: usize) -> RichText {
        let [before, after] = self.code_size;
        let format_bytes = |size: u64| format_count_with_noun(size as usize, "byte");
        let size = match after.abs_diff(before) {
            0 => format!("the code would stay at {}", format_bytes(before)),
            difference => format!(
                "the code would {} by {} ({}) to {}",
                if after > before { "grow" } else { "shrink" },
                format_bytes(difference),
                format_precise_percent(difference as f64 / before.max(1) as f64),
                format_bytes(after)
            ),
        };
        let decisions = match self.changes.len() {
            0 if self.is_incomplete => "the effect on verdicts is unknown.".into(),
            0 => "no verdict would change.".into(),
            count => format!(
                "the inliner's verdict would change at {}:",
                format_count_with_noun(count, "call site")
            ),
        };
        let mut rich_text =
            vec![self.title.clone().text(format!(", {size}, and {decisions}")).into()];
        if !self.changes.is_empty() {
            let rows = self.changes.iter().map(|change| format_change_row(change, root));
            rich_text.push(create_table_with_limit(rows.collect(), limit));
        }
        rich_text.extend(self.notes.iter().cloned().map(Into::into));
        rich_text
    }
}

fn format_change_row(change: &InlineDecisionChange, root: &Path) -> (String, String) {
    let InlineDecisionChange { site, count, before, after } = change;
    let label = format!(
        "{}:{}  {}: {} → {}",
        display_path(root, &site.path),
        site.line,
        format_short_name(&site.callee),
        before.as_ref().map_or("indirect", |before| get_outcome_label(before.outcome)),
        get_outcome_label(after.outcome)
    );
    (count.map_or(String::new(), format_compact_count), label)
}
