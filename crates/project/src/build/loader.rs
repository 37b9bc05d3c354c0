//! Finds and reads the build description of a project.

use std::cell::LazyCell;
use std::path::Path;
use std::sync::Arc;

use super::cargo::{MANIFEST, Workspace};
use super::compilation_database::{read_entries, select_commands};
use super::root::{find_database, find_script_directory};
use super::systems::{BuildSystem, detect_build_systems, find_build_directories};
use super::{Build, BuildDescription, BuildInput, DATABASE, FLAGS_FILE};
use crate::config::settings::Settings;
use crate::fs::{canonicalize_path, display_path, read_text};
use crate::problem::build::{BuildError, BuildFileError};
use crate::problem::{Cause, Problem};

impl Build {
    pub fn load(root: &Path, settings: &Settings) -> Result<Build, Problem> {
        let mut build = Build::load_commands(root, settings)?;
        let manifest = root.join(MANIFEST);
        if manifest.is_file() {
            if build.description == BuildDescription::None {
                build.description = BuildDescription::Cargo;
            }
            let workspace =
                Workspace { manifest: manifest.clone(), settings: settings.cargo.clone() };
            build.inputs.insert(manifest, Arc::new(BuildInput::Workspace(workspace)));
        }
        Ok(build)
    }

    fn load_commands(root: &Path, settings: &Settings) -> Result<Build, Problem> {
        let create_problem = |path: &Path, cause: BuildFileError| {
            BuildError::UnusableBuildFile { name: display_path(root, path), cause }
                .into_problem(path)
        };
        let create_build = |systems: Vec<BuildSystem>| Build {
            description: if systems.is_empty() {
                BuildDescription::None
            } else {
                BuildDescription::BuildSystems(systems)
            },
            ..Build::default()
        };
        let mut configured_path =
            settings.compile_commands.as_ref().map(|path| canonicalize_path(&root.join(path)));
        if let Some(directory) = configured_path.take_if(|path| path.is_dir()) {
            let database = directory.join(DATABASE);
            if !database.exists()
                && let systems = detect_build_systems(&directory, false)
                && !systems.is_empty()
            {
                return Ok(create_build(systems));
            }
            configured_path = Some(database);
        }
        let is_cargo = root.join(MANIFEST).is_file();
        let has_flags_file = root.join(FLAGS_FILE).exists();
        let script_directory = LazyCell::new(|| {
            if is_cargo || has_flags_file { None } else { find_script_directory(root) }
        });
        if let Some(path) = configured_path
            .or_else(|| find_database(root))
            .or_else(|| find_database(script_directory.as_ref()?))
        {
            let path = canonicalize_path(&path);
            let entries = read_entries(&path).map_err(|cause| create_problem(&path, cause))?;
            let commands = select_commands(root, &display_path(root, &path), entries, settings);
            let mut build =
                Build { description: BuildDescription::Database(path), ..Build::default() };
            build.add_commands(commands);
            return Ok(build);
        }
        let path = root.join(FLAGS_FILE);
        if !has_flags_file {
            // The build directory of a script below the root may be beside it or in the root.
            let systems = match &*script_directory {
                Some(directory) if find_build_directories(root).is_empty() => {
                    detect_build_systems(directory, false)
                }
                _ => detect_build_systems(root, is_cargo),
            };
            return Ok(create_build(systems));
        }
        let text = read_text(&path).map_err(|error| create_problem(&path, error.into()))?;
        let flags = text.lines().map(str::trim).filter(|line| !line.is_empty()).map(String::from);
        Ok(Build { description: BuildDescription::FlagsFile(flags.collect()), ..Build::default() })
    }
}
