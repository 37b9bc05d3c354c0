//! Finds how each source of a project is compiled.

pub(crate) mod artifact;
mod artifact_selection;
pub mod cargo;
mod compilation_database;
mod compile_command;
pub(crate) mod compile_flags;
pub(crate) mod compiler_locator;
pub mod derivation;
mod input;
mod loader;
mod modules;
mod precompiled_headers;
mod root;
mod synthesized_commands;
mod systems;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::artifact::ArtifactKind;
pub use self::artifact_selection::ProfileKinds;
use self::cargo::{MANIFEST, Workspace};
use self::compilation_database::{EntryCounts, SelectedCommands, select_commands};
pub use self::compile_command::CompileCommand;
pub(crate) use self::compile_command::Module;
use self::derivation::DerivedCommands;
pub use self::input::BuildInput;
pub use self::root::{
    find_root, has_build_configuration, has_database, is_project, is_project_source,
    is_source_directory,
};
pub use self::synthesized_commands::may_define_main;
pub(crate) use self::systems::BUILD_DIRECTORY_MARKERS;
use self::systems::is_build_file;
pub use self::systems::{BuildSystem, is_build_directory};
use crate::config::settings::{FILE_NAME, Settings};
use crate::fs::file_kind::is_source;
use crate::problem::Problem;

const DATABASE: &str = "compile_commands.json";
const FLAGS_FILE: &str = "compile_flags.txt";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum BuildDescription {
    Database(PathBuf),
    /// The same flags for every source under the root.
    FlagsFile(Vec<String>),
    /// There is no compilation database, and the commands can be derived from these build systems.
    BuildSystems(Vec<BuildSystem>),
    /// There is only a cargo workspace.
    Cargo,
    /// Only files that the user names are compiled.
    #[default]
    None,
}

#[derive(Debug, Clone, Default)]
pub struct Build {
    pub description: BuildDescription,
    /// Keyed by `BuildInput::path`.
    pub inputs: BTreeMap<PathBuf, Arc<BuildInput>>,
    /// The build system that gave the commands, once they are derived.
    pub derived_from: Option<BuildSystem>,
    pub entry_counts: EntryCounts,
    /// One problem for each malformed entry, and for each source file that belongs to a subproject.
    pub entry_problems: Vec<Problem>,
    /// The response files that were expanded into the commands.
    response_files: BTreeSet<PathBuf>,
    has_modules: bool,
}

impl Build {
    pub fn find_workspace(&self) -> Option<&Workspace> {
        self.inputs.values().find_map(|input| input.as_workspace())
    }

    /// The directories that the build writes to. Profiles are searched for there.
    pub fn find_output_directories(&self) -> Vec<PathBuf> {
        let mut directories =
            self.find_workspace().map(Workspace::find_output_directories).unwrap_or_default();
        match &self.description {
            BuildDescription::Database(database) => directories.push(database.with_file_name("")),
            BuildDescription::BuildSystems(systems) => {
                directories.extend(
                    systems.iter().filter_map(BuildSystem::get_directory).map(PathBuf::from),
                );
            }
            _ => {}
        }
        directories
    }

    /// Whether a change to `path` can change how the project is built.
    pub fn depends_on(&self, path: &Path) -> bool {
        let names = [DATABASE, FLAGS_FILE, MANIFEST, FILE_NAME];
        let affects_description = match &self.description {
            BuildDescription::Database(database) => database.starts_with(path),
            BuildDescription::FlagsFile(_) => is_source(path),
            BuildDescription::BuildSystems(_)
            | BuildDescription::Cargo
            | BuildDescription::None => is_build_file(path),
        };
        let may_change_imports = self.has_modules && is_source(path);
        affects_description
            || may_change_imports
            || names.iter().any(|name| path.ends_with(name))
            || self.response_files.contains(path)
            || ArtifactKind::from_path(path).is_some()
    }

    /// Whether a change to `path` can change the commands that a build system gives.
    pub fn is_derivation_input(path: &Path) -> bool {
        is_build_file(path)
    }

    /// Returns the shell command, to be run in `root`, that builds the project with
    /// instrumentation. Returns `None` if the build system is unknown.
    pub fn format_instrumented_build_command(
        &self,
        root: &Path,
        settings: &Settings,
    ) -> Option<String> {
        let system = match &self.description {
            BuildDescription::Database(database) => {
                &BuildSystem::from_directory(database.parent()?)?
            }
            _ => self.derived_from.as_ref()?,
        };
        let find_compiler = |is_c| {
            self.iter_commands()
                .find(|command| command.flags.is_c() == is_c)
                .map(|command| command.flags.compiler.as_str())
        };
        system.format_instrumented_build_command(
            root,
            [find_compiler(true), find_compiler(false)],
            &settings.make_arguments,
        )
    }

    /// Returns whether all units are built with `-fprofile-continuous`.
    pub fn has_continuous_profiles(&self) -> bool {
        self.iter_commands().next().is_some()
            && self.iter_commands().all(|command| command.flags.is_continuous)
    }

    pub fn response_files(&self) -> impl Iterator<Item = &Path> {
        self.response_files.iter().map(PathBuf::as_path)
    }

    pub fn iter_commands(&self) -> impl Iterator<Item = &CompileCommand> {
        self.inputs.values().filter_map(|input| match &**input {
            BuildInput::Unit(command) => Some(command),
            _ => None,
        })
    }

    pub fn add_derived_commands(
        &mut self,
        root: &Path,
        settings: &Settings,
        derived: &DerivedCommands,
    ) {
        let entries = derived.entries.iter().cloned().map(Ok);
        self.add_commands(select_commands(
            root,
            &derived.system.format_script(root),
            entries,
            settings,
        ));
        self.derived_from = Some(derived.system.clone());
    }

    fn add_commands(&mut self, commands: SelectedCommands) {
        self.entry_counts = commands.counts;
        self.entry_problems = commands.problems;
        for (source, command) in commands.by_source {
            self.response_files.extend(command.flags.response_files.iter().cloned());
            self.has_modules |= command.flags.provides_module();
            self.inputs.insert(source, Arc::new(BuildInput::Unit(command)));
        }
    }
}
