//! The JSON schema of the command line, as specified in `protocol.md`.
//!
//! Field names are released. A `None` is written as null, unless its field is flattened or has
//! `skip_serializing_if`.

pub mod annotate;
pub mod blocks;
pub mod diagnostics;
pub mod diff;
mod entry;
mod inlining;
mod metrics;
pub mod overlap;
pub mod profiles;
pub mod top;
pub mod what_if;

use std::io::Write;

pub fn print_json(value: &impl serde::Serialize) -> std::io::Result<()> {
    let mut stdout = std::io::BufWriter::new(std::io::stdout().lock());
    serde_json::to_writer(&mut stdout, value)?;
    writeln!(stdout)?;
    stdout.flush()
}
