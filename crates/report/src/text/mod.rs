//! The terminal output of the command line.

pub mod annotate;
pub mod blocks;
pub mod diagnostics;
pub mod diff;
pub mod overlap;
mod table;
pub mod top;

use std::io::Write;
use std::path::Path;

use anyhow::Context;
use hotlens_analysis::Snapshot;
use hotlens_ide::document::text::Text;
use hotlens_ide::format::markdown::{MarkupFormat, render_rich_text};
use hotlens_ide::format::rich_text::RichText;
use hotlens_project::fs::display_path;

pub fn print_rich_text(rich_text: &RichText) -> std::io::Result<()> {
    writeln!(std::io::stdout(), "{}", render_rich_text(rich_text, MarkupFormat::Plain))
}

pub fn read_source(snapshot: &Snapshot, path: &Path) -> anyhow::Result<Text> {
    Text::read(path)
        .with_context(|| format!("{} cannot be read", display_path(&snapshot.root, path)))
}
