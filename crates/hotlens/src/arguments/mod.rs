//! The arguments that several subcommands share.

pub mod location;
pub mod output;
pub mod profile;
pub mod project;

use std::path::{Path, PathBuf};

use anyhow::ensure;
use hotlens_project::fs::canonicalize_path;

/// Returns the real path of `file`, or an error if it is not an existing file.
pub fn resolve_existing_file(file: &Path) -> anyhow::Result<PathBuf> {
    ensure!(file.exists(), "{} does not exist.", file.display());
    ensure!(file.is_file(), "{} is not a file.", file.display());
    Ok(canonicalize_path(file))
}

pub fn resolve_existing_files(files: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    files.iter().map(|file| resolve_existing_file(file)).collect()
}
