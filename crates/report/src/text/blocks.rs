//! The text output of `hotlens blocks`.

use std::io::{BufWriter, Write};

use hotlens_ide::format::text::sanitize_control_characters;
use hotlens_project::plural::format_thousands;

use crate::json::blocks::BlocksJson;

const MAX_NAME_COLUMN_WIDTH: usize = 40;

pub fn print_block_frequencies(report: &BlocksJson) -> std::io::Result<()> {
    let mut stdout = BufWriter::new(std::io::stdout().lock());
    for function in &report.functions {
        writeln!(stdout, "{}", sanitize_control_characters(&function.symbol))?;
        let longest_name = function.blocks.iter().map(|block| block.name.len()).max();
        let width = longest_name.unwrap_or(0).min(MAX_NAME_COLUMN_WIDTH);
        for block in &function.blocks {
            let name = sanitize_control_characters(&block.name);
            write!(stdout, "  {name:width$}  {:>16}", format_frequency(block.frequency))?;
            if let Some(count) = block.count {
                write!(stdout, "  count {}", format_thousands(count))?;
            }
            writeln!(stdout)?;
        }
    }
    stdout.flush()
}

fn format_frequency(frequency: f64) -> String {
    if frequency != 0.0 && !(1e-3..1e15).contains(&frequency) {
        return format!("{frequency:.3e}");
    }
    format!("{frequency:.5}").trim_end_matches('0').trim_end_matches('.').into()
}
