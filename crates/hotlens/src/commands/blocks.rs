//! `hotlens blocks`.

use std::path::PathBuf;

use anyhow::{Context, anyhow};
use hotlens_lowering::llvm::function_views::compute_block_frequencies;
use hotlens_report::json::blocks::convert_block_frequencies;
use hotlens_report::json::print_json;
use hotlens_report::text::blocks::print_block_frequencies;

use crate::arguments::output::OutputFormat;
use crate::outcome::Outcome;

#[derive(clap::Args)]
pub struct Arguments {
    /// Textual LLVM IR. Branches without branch_weights metadata are estimated statically
    #[arg(value_name = "FILE.ll")]
    file: PathBuf,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: OutputFormat,
}

pub fn run(Arguments { file, format }: Arguments) -> Outcome {
    let path = file.display();
    let bytes = std::fs::read(&file).with_context(|| format!("{path} cannot be read"))?;
    if bytes.starts_with(b"BC\xc0\xde") {
        return Err(anyhow!("{path} is bitcode. Turn it into text with llvm-dis.").into());
    }
    let functions = compute_block_frequencies(&String::from_utf8_lossy(&bytes))
        .map_err(|error| anyhow!("{path} {error}."))?;
    let report = convert_block_frequencies(functions);
    match format {
        OutputFormat::Json => print_json(&report)?,
        OutputFormat::Text => print_block_frequencies(&report)?,
    }
    Ok(())
}
