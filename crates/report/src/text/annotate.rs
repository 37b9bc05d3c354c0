//! Prints annotated sources: frequency and time hints in the margin, and other hints at the end of
//! the line.

use std::fmt::Write as _;
use std::io::Write as _;
use std::ops::Range;
use std::path::Path;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use hotlens_analysis::Snapshot;
use hotlens_ide::document::text::Text;
use hotlens_ide::format::text::sanitize_control_characters;
use hotlens_ide::inlay_hints::{Hint, HintKind, HintStyle, compute_inlay_hints};
use hotlens_project::fs::display_path;
use rayon::prelude::*;

use super::read_source;

const FREQUENCY_MARGIN_WIDTH: usize = 13;
const TIME_MARGIN_WIDTH: usize = 9;
/// The extra margin width for the change relative to the baseline.
const BASELINE_CHANGE_WIDTH: usize = 7;
/// The number of lines that one parallel task formats.
const LINES_PER_CHUNK: u32 = 4096;
const DIMMED: Style = Style::new().dimmed();
const BOLD: Style = Style::new().bold();

fn get_terminal_style(hint_style: HintStyle) -> Style {
    match hint_style {
        HintStyle::Estimated => DIMMED.italic(),
        HintStyle::Cold => AnsiColor::Blue.on_default(),
        HintStyle::Warm => AnsiColor::Cyan.on_default(),
        HintStyle::Hot => AnsiColor::Yellow.on_default(),
        HintStyle::Hottest => AnsiColor::Red.on_default().bold(),
        HintStyle::Inlined => AnsiColor::Green.on_default(),
        HintStyle::Missed => AnsiColor::Magenta.on_default().bold(),
    }
}

pub fn print_annotated_sources(snapshot: &Snapshot, paths: &[&Path]) -> anyhow::Result<()> {
    let printer = Printer {
        snapshot,
        use_color: AutoStream::choice(&std::io::stdout()) != ColorChoice::Never,
    };
    let files = paths
        .par_iter()
        .map(|path| printer.format_chunks(path))
        .collect::<anyhow::Result<Vec<_>>>()?;
    let mut stdout = std::io::stdout().lock();
    for (index, chunks) in files.iter().enumerate() {
        if index > 0 {
            writeln!(stdout)?;
        }
        for chunk in chunks {
            stdout.write_all(chunk.as_bytes())?;
        }
    }
    Ok(())
}

struct Printer<'s> {
    snapshot: &'s Snapshot,
    use_color: bool,
}

impl Printer<'_> {
    fn write_styled(
        &self,
        chunk: &mut String,
        style: Style,
        text: std::fmt::Arguments,
    ) -> std::fmt::Result {
        if self.use_color { write!(chunk, "{style}{text}{style:#}") } else { chunk.write_fmt(text) }
    }

    fn format_chunks(&self, path: &Path) -> anyhow::Result<Vec<String>> {
        let displayed_path = display_path(&self.snapshot.root, path);
        let text = read_source(self.snapshot, path)?;
        let ends_with_newline = text.line(text.line_count() - 1).is_empty();
        let line_count = text.line_count() - u32::from(ends_with_newline);
        let format_chunk = |chunk_index: u32| {
            let lines =
                chunk_index * LINES_PER_CHUNK..line_count.min((chunk_index + 1) * LINES_PER_CHUNK);
            let mut chunk = String::new();
            if chunk_index == 0 {
                self.write_styled(
                    &mut chunk,
                    BOLD,
                    format_args!("{}", sanitize_control_characters(&displayed_path)),
                )?;
                chunk.push('\n');
            }
            let hints =
                compute_inlay_hints(self.snapshot, path, &text, lines.start..=lines.end - 1);
            self.write_lines(&mut chunk, &text, lines, &hints)?;
            Ok(chunk)
        };
        (0..line_count.div_ceil(LINES_PER_CHUNK)).into_par_iter().map(format_chunk).collect()
    }

    fn write_lines(
        &self,
        chunk: &mut String,
        text: &Text,
        lines: Range<u32>,
        mut hints: &[Hint],
    ) -> std::fmt::Result {
        let status = &self.snapshot.status;
        let change_width = if status.baseline.is_some() { BASELINE_CHANGE_WIDTH } else { 0 };
        let mut margins = Vec::new();
        if status.sample_profile.is_none() || status.profile.is_some() {
            margins.push((HintKind::Frequency, FREQUENCY_MARGIN_WIDTH + change_width));
        }
        if status.sample_profile.is_some() {
            margins.push((HintKind::Time, TIME_MARGIN_WIDTH + change_width));
        }
        let is_in_margin = |hint: &Hint| margins.iter().any(|&(kind, _)| kind == hint.kind);
        let width = text.line_count().to_string().len();
        let blank = " ".repeat(FREQUENCY_MARGIN_WIDTH + change_width);
        for line in lines {
            let line_hints = hints
                .split_off(..hints.partition_point(|hint| hint.point.line == line))
                .unwrap_or_default();
            for &(kind, margin) in &margins {
                match line_hints.iter().find(|hint| hint.kind == kind) {
                    Some(hint) => self.write_styled(
                        chunk,
                        get_terminal_style(hint.style),
                        format_args!("{:>margin$}", hint.label),
                    )?,
                    None => chunk.push_str(&blank[..margin]),
                }
            }
            self.write_styled(chunk, DIMMED, format_args!(" {:>width$} │ ", line + 1))?;
            chunk.push_str(&sanitize_control_characters(text.line(line).trim_matches('\u{c}')));

            let mut previous_call = None;
            for hint in line_hints.iter().filter(|hint| !is_in_margin(hint)) {
                // The two hints of a call have the same callee, which is printed once.
                let call = (hint.point, &hint.callee_name);
                if previous_call.replace(call) != Some(call) {
                    chunk.push_str("  ");
                    if let Some(callee) = &hint.callee_name {
                        self.write_styled(chunk, DIMMED, format_args!(" {callee}"))?;
                    }
                }
                self.write_styled(
                    chunk,
                    get_terminal_style(hint.style),
                    format_args!(" {}", hint.label),
                )?;
            }
            chunk.push('\n');
        }
        Ok(())
    }
}
