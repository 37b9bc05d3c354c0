//! `hotlens trust`.

use std::path::PathBuf;

use anyhow::{Context, anyhow};
use hotlens_project::build::find_root;
use hotlens_project::config::trust::store_decision;
use hotlens_project::fs::canonicalize_path;

use crate::outcome::{Outcome, print_message};

#[derive(clap::Args)]
pub struct Arguments {
    /// A project root, or a directory of projects [default: the project that contains the working
    /// directory]
    #[arg(value_name = "DIR")]
    directory: Option<PathBuf>,
    /// Revoke trust instead
    #[arg(long)]
    revoke: bool,
}

pub fn run(Arguments { directory, revoke }: Arguments) -> Outcome {
    let working_directory = std::env::current_dir()?;
    let directory = directory.or_else(|| find_root(&working_directory));
    let directory = canonicalize_path(&directory.unwrap_or(working_directory));
    if !directory.is_dir() {
        return Err(anyhow!("{} is not a directory.", directory.display()).into());
    }
    store_decision(&directory, !revoke).context("the trust decision cannot be stored")?;
    let state = if revoke { "not trusted" } else { "trusted" };
    print_message(&format!("{} is {state}.", directory.display()));
    Ok(())
}
