//! `hotlens merge`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use hotlens_formats::llvm::instrprof::{ProfileEncoding, detect_encoding, write_indexed};
use hotlens_project::config::settings::NamedProfile;
use hotlens_project::fs::canonicalize_path;
use hotlens_project::profiles::store::{NOT_LLVM_PROFILE_MESSAGE, merge_profiles};

use crate::analysis::analyze_files;
use crate::arguments::profile::NamedProfileParser;
use crate::arguments::project::ProjectArguments;
use crate::outcome::Outcome;
use crate::problems::{report_problems, require_profile};

#[derive(clap::Args)]
pub struct Arguments {
    /// Profiles, or directories of profiles [default: the project's active profile]
    #[arg(value_name = "[WEIGHT,]PATH", value_parser = NamedProfileParser)]
    inputs: Vec<NamedProfile>,
    /// The .profdata file to write
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// The project root [default: found upward from the working directory]
    #[arg(long, value_name = "DIR", conflicts_with = "inputs")]
    root: Option<PathBuf>,
}

pub fn run(Arguments { inputs, output, root }: Arguments) -> Outcome {
    let displayed_path = output.display();
    let path = canonicalize_path(&output);
    if path.exists() && !is_replaceable(&path) {
        let advice = "Choose another output file.";
        return Err(
            anyhow!("{displayed_path} exists, and is not a .profdata file. {advice}").into()
        );
    }
    let profile = if inputs.is_empty() {
        let project = ProjectArguments { root, ..ProjectArguments::default() };
        let snapshot = analyze_files(project, &[])?;
        report_problems(&snapshot)?;
        require_profile(&snapshot)?;
        snapshot.get_merged_llvm_profile().context(NOT_LLVM_PROFILE_MESSAGE)?
    } else {
        merge_profiles(&canonicalize_path(&std::env::current_dir()?), &inputs)?
    };
    // The output file may be one of the inputs.
    write_atomically(&path, &write_indexed(&profile))
        .with_context(|| format!("{displayed_path} cannot be written"))?;
    Ok(())
}

fn is_replaceable(path: &Path) -> bool {
    path.is_file()
        && std::fs::read(path).is_ok_and(|content| {
            content.is_empty() || detect_encoding(&content) == Some(ProfileEncoding::Indexed)
        })
}

fn write_atomically(path: &Path, content: &[u8]) -> std::io::Result<()> {
    let mut file = tempfile::Builder::new()
        .make_in(path.with_file_name(""), |path| std::fs::File::create_new(path))?;
    file.write_all(content)?;
    file.persist(path)?;
    Ok(())
}
