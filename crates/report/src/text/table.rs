//! Formats ranked lists of source locations as tables.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

use anstyle::Style;
use hotlens_analysis::Snapshot;
use hotlens_analysis::query::metrics::ExecutionMetrics;
use hotlens_analysis::query::ranking::{RankedEntry, RankingMetric};
use hotlens_analysis::status::Omission;
use hotlens_ide::document::text::Text;
use hotlens_ide::format::metrics::format_time;
use hotlens_ide::format::numbers::format_compact_count;
use hotlens_ide::format::omissions::describe_omission;
use hotlens_ide::format::text::{format_excerpt, sanitize_control_characters};
use hotlens_project::fs::display_path;

const MAX_EXCERPT_CHARS: usize = 70;

pub(super) struct TableFormatter<'s> {
    snapshot: &'s Snapshot,
    /// The metric in the first column.
    metric: RankingMetric,
    /// The maximum number of rows in a table.
    limit: usize,
    texts: RefCell<HashMap<PathBuf, Option<Text>>>,
}

impl<'s> TableFormatter<'s> {
    pub fn new(snapshot: &'s Snapshot, metric: RankingMetric, limit: usize) -> TableFormatter<'s> {
        TableFormatter { snapshot, metric, limit, texts: RefCell::default() }
    }

    pub fn get_source_excerpt<T>(&self, entry: &RankedEntry<T>) -> String {
        let mut texts = self.texts.borrow_mut();
        let text = texts.entry(entry.path.clone()).or_insert_with(|| Text::read(&entry.path).ok());
        text.as_ref()
            .map(|text| format_excerpt(text.line(entry.line - 1), MAX_EXCERPT_CHARS))
            .unwrap_or_default()
    }

    /// Formats a list that does not depend on calls or their inline decisions.
    pub fn format_count_table<T>(
        &self,
        title: &str,
        entries: &[RankedEntry<T>],
        describe: impl Fn(&RankedEntry<T>) -> String,
    ) -> String {
        self.format_table(title, entries, describe, Omission::affects_counts)
    }

    pub fn format_call_table<T>(
        &self,
        title: &str,
        entries: &[RankedEntry<T>],
        describe: impl Fn(&RankedEntry<T>) -> String,
    ) -> String {
        self.format_table(title, entries, describe, |_| true)
    }

    /// An empty table lists the omissions that affect it, and says "none" only if there are none.
    fn format_table<T>(
        &self,
        title: &str,
        entries: &[RankedEntry<T>],
        describe: impl Fn(&RankedEntry<T>) -> String,
        is_affected_by: fn(&Omission) -> bool,
    ) -> String {
        let mut rows = self.format_rows(&entries[..entries.len().min(self.limit)], describe);
        if rows.is_empty() {
            let omissions =
                self.snapshot.status.omissions.iter().filter(|omission| is_affected_by(omission));
            rows.extend(
                omissions.map(|omission| format!("    unknown. {}", describe_omission(omission))),
            );
        }
        if rows.is_empty() {
            rows.push("    none".into());
        }
        let bold = Style::new().bold();
        let mut table = format!("{bold}{title}{bold:#}\n");
        for row in rows {
            table.push_str(&sanitize_control_characters(&row));
            table.push('\n');
        }
        table
    }

    /// Each row starts with the entry's value and location.
    fn format_rows<T>(
        &self,
        entries: &[RankedEntry<T>],
        describe: impl Fn(&RankedEntry<T>) -> String,
    ) -> Vec<String> {
        let locations: Vec<String> = entries
            .iter()
            .map(|entry| {
                format!("{}:{}", display_path(&self.snapshot.root, &entry.path), entry.line)
            })
            .collect();
        let width = locations.iter().map(|location| location.chars().count()).max().unwrap_or(0);
        let rows = entries.iter().zip(locations).map(|(entry, location)| {
            let value = self.format_value(&entry.metrics);
            format!("{value:>8}  {location:width$}  {}", describe(entry))
        });
        rows.collect()
    }

    fn format_value(&self, metrics: &ExecutionMetrics) -> String {
        match self.metric {
            RankingMetric::Counts => {
                metrics.get_known_count().map_or("?".into(), format_compact_count)
            }
            RankingMetric::Time => metrics.time.map_or(String::new(), |time| format_time(&time)),
        }
    }
}

pub(super) fn print_sections(sections: &[String]) -> std::io::Result<()> {
    anstream::stdout().write_all(sections.join("\n").as_bytes())
}
