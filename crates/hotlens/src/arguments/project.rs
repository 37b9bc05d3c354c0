//! The options that select the project and its profiles.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use hotlens_project::build::{self, has_build_configuration, has_database, is_build_directory};
use hotlens_project::config::settings::NamedProfile;
use hotlens_project::fs::canonicalize_path;

use super::profile::NamedProfileParser;

#[derive(clap::Args, Default)]
pub struct ProjectArguments {
    /// The project root [default: found upward from the working directory]
    #[arg(long, value_name = "DIR")]
    pub root: Option<PathBuf>,
    /// A profile or a directory of profiles. Repeat the option to merge several [default: the
    /// newest profile that matches the build]
    #[arg(long = "profile", value_name = "[WEIGHT,]PATH", value_parser = NamedProfileParser)]
    pub profiles: Vec<NamedProfile>,
    /// A baseline profile to compare the active profile with
    #[arg(long, value_name = "[WEIGHT,]PATH", value_parser = NamedProfileParser)]
    pub baseline: Vec<NamedProfile>,
    /// The event to show, if the sample profile has several, such as cache-misses [default: time]
    #[arg(long, value_name = "NAME")]
    pub event: Option<String>,
    /// Do not run the compiler. Use only profiles, binaries and optimization records
    #[arg(long)]
    pub no_compile: bool,
}

/// Returns `explicit_root` if it is set. Otherwise returns the project that contains the working
/// directory or, if that project does not cover `first_file`, the one that contains the file.
pub fn find_root(
    explicit_root: Option<PathBuf>,
    first_file: Option<&PathBuf>,
) -> anyhow::Result<PathBuf> {
    if let Some(root) = explicit_root {
        ensure!(root.is_dir(), "{} is not a directory.", root.display());
        return Ok(canonicalize_path(&root));
    }
    let working_directory = canonicalize_path(
        &std::env::current_dir().context("the working directory cannot be read")?,
    );
    let enclosing_root = build::find_root(&working_directory);
    let Some(file) = first_file else {
        // A repository without a build system is not a single program.
        return Ok(enclosing_root
            .filter(|root| has_build_configuration(root))
            .unwrap_or(working_directory));
    };
    let file_directory = file.parent().unwrap_or(&working_directory);
    let fallback_root =
        if file.starts_with(&working_directory) { &working_directory } else { file_directory };
    // An out-of-tree build directory still covers the source file.
    let covering_root = enclosing_root.filter(|root| {
        has_database(root)
            || is_build_directory(root)
            || file.starts_with(root) && has_build_configuration(root)
    });
    Ok(covering_root.or_else(|| build::find_root(file_directory)).unwrap_or(fallback_root.into()))
}
