//! Synthesizes the command of a source file that no build system describes.

use std::path::Path;
use std::sync::Arc;

use super::compilation_database::DatabaseEntry;
use super::compiler_locator::find_default_compiler;
use super::systems::find_build_script;
use super::{Build, BuildDescription, BuildInput, CompileCommand};
use crate::config::settings::Settings;
use crate::fs::file_kind::is_source;
use crate::fs::{display_path, read_text};
use crate::problem::build::BuildError;
use crate::problem::{Cause, Problem};

const STANDALONE_FILE_FLAGS: [&str; 1] = ["-O2"];

/// Returns whether `source` contains the token `main` followed by `(`. This text search can give
/// false positives.
pub fn may_define_main(source: &Path) -> bool {
    let text = read_text(source).unwrap_or_default();
    text.match_indices("main").any(|(start, word)| {
        !text[..start].ends_with(|c: char| c.is_alphanumeric() || c == '_')
            && text[start + word.len()..].trim_start().starts_with('(')
    })
}

impl Build {
    /// Synthesizes a command for `source`, unless the build lists its own source files.
    pub fn add_source(
        &mut self,
        root: &Path,
        settings: &Settings,
        source: &Path,
        prefers_gcc: bool,
    ) -> Result<(), Problem> {
        let base_flags = match &self.description {
            _ if !is_source(source) || self.inputs.contains_key(source) => return Ok(()),
            BuildDescription::Database(_)
            | BuildDescription::BuildSystems(_)
            | BuildDescription::Cargo => {
                return Ok(());
            }
            BuildDescription::FlagsFile(flags) => flags.clone(),
            BuildDescription::None if let Some(problem) = find_subproject_problem(root, source) => {
                self.entry_problems.push(problem);
                return Ok(());
            }
            BuildDescription::None => STANDALONE_FILE_FLAGS.map(String::from).into(),
        };
        let source_argument = display_path(root, source);
        let source_argument = if source_argument.starts_with(['-', '@']) {
            format!("./{source_argument}")
        } else {
            source_argument
        };
        let arguments = [find_default_compiler(prefers_gcc)]
            .into_iter()
            .chain(base_flags)
            .chain([source_argument.clone()]);
        let command =
            DatabaseEntry::new(root, &source_argument, arguments.collect()).parse(settings);
        let command =
            command.map_err(|cause| BuildError::InvalidFlags(cause).into_problem(root))?;
        let is_guessed = self.description == BuildDescription::None;
        self.inputs.insert(
            source.into(),
            Arc::new(BuildInput::Unit(CompileCommand { is_guessed, ..command })),
        );
        Ok(())
    }
}

/// Returns a problem if a directory between `root` and `source` has a build script, in which case
/// default flags must not be used.
fn find_subproject_problem(root: &Path, source: &Path) -> Option<Problem> {
    let below_root = source
        .ancestors()
        .skip(1)
        .take_while(|directory| directory.starts_with(root) && *directory != root);
    let (directory, script) = below_root
        .filter_map(|directory| Some((directory, find_build_script(directory)?)))
        .last()?;
    let name = display_path(root, directory);
    Some(BuildError::Subproject { name, script }.into_problem(directory))
}
