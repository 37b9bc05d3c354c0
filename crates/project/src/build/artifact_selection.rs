//! Decides which build artifacts are read, in addition to the compile commands or instead of them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::artifact::{Artifact, ArtifactKind};
use super::compiler_locator::locate_compiler;
use super::{Build, BuildDescription, BuildInput, CompileCommand};
use crate::config::settings::Settings;
use crate::fs::canonicalize_path;
use crate::fs::path_resolver::PathResolver;

/// Which kinds of instrumentation profile a project has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ProfileKinds {
    pub has_gcda: bool,
    pub has_llvm: bool,
}

impl ProfileKinds {
    /// Returns whether reading the profiles requires the CFGs from a compilation. `has_gcno` is
    /// whether `.gcno` files exist.
    pub fn needs_compiled_cfgs(self, has_gcno: bool) -> bool {
        self.has_llvm || self.has_gcda && !has_gcno
    }
}

impl Build {
    /// Adds the artifacts among `paths` that provide data that no compile command does. `profiles`
    /// are the kinds of profile that were found.
    pub fn add_artifacts<'p>(
        &mut self,
        root: &Path,
        settings: &Settings,
        paths: impl Iterator<Item = &'p PathBuf>,
        profiles: ProfileKinds,
    ) {
        let resolver = PathResolver::new(root, &settings.path_map);
        let mut found_artifacts: Vec<_> =
            paths.filter_map(|path| Artifact::new(path, &resolver)).collect();
        // A database that was copied from another machine is unusable.
        let has_commands =
            matches!(self.description, BuildDescription::FlagsFile(_) | BuildDescription::Cargo)
                || self.iter_commands().any(|command| command.directory.is_dir());
        // A Makefile's defaults, or a private configuration, may not be what built the project.
        let has_no_producing_command = |artifact: &Artifact| match artifact.kind {
            ArtifactKind::Gcno => !self.iter_commands().any(|command| command.flags.writes_gcno),
            ArtifactKind::OptRecord => {
                !self.iter_commands().any(|command| command.flags.writes_opt_record)
            }
            ArtifactKind::LtoOptRecord => false,
        };
        let is_from_other_build =
            self.derived_from.as_ref().is_some_and(|system| !system.is_configured())
                && settings.make_arguments.is_empty()
                && found_artifacts.iter().any(has_no_producing_command);

        if has_commands && !is_from_other_build {
            let gcno_paths = self.assign_clang_gcno_files(&found_artifacts, profiles);
            let uses_lto = self.iter_commands().any(|command| command.flags.uses_lto);
            found_artifacts.retain(|artifact| {
                uses_lto && artifact.kind == ArtifactKind::LtoOptRecord
                    || gcno_paths.contains(&artifact.path)
            });
        } else if has_commands
            && profiles.needs_compiled_cfgs(
                found_artifacts.iter().any(|artifact| artifact.kind == ArtifactKind::Gcno),
            )
        {
            self.update_commands(|command| command.is_guessed = true);
        } else if !found_artifacts.is_empty() {
            self.inputs.retain(|_, input| input.as_workspace().is_some());
            self.derived_from = None;
        }
        for artifact in found_artifacts {
            self.inputs.insert(artifact.path.clone(), Arc::new(BuildInput::Artifact(artifact)));
        }
    }

    /// Marks the commands whose counts are in clang's `.gcda` files, and returns their `.gcno`
    /// files.
    fn assign_clang_gcno_files(
        &mut self,
        artifacts: &[Artifact],
        profiles: ProfileKinds,
    ) -> BTreeSet<PathBuf> {
        let mut used_paths = BTreeSet::new();
        if !profiles.has_gcda
            || profiles.has_llvm
            || !self.iter_commands().any(|command| command.flags.writes_gcno)
        {
            return used_paths;
        }
        let existing: BTreeSet<_> = artifacts.iter().map(|artifact| &artifact.path).collect();
        self.update_commands(|command| {
            let stem = Path::new(&command.flags.source).file_stem().unwrap_or_default();
            // Before version 17, a command that also links names the file after the source alone.
            let gcno_path = [&*command.flags.auxiliary_base, &stem.to_string_lossy()]
                .into_iter()
                .map(|base| canonicalize_path(&command.directory.join(format!("{base}.gcno"))))
                .find(|path| existing.contains(path));
            if let Some(gcno_path) = gcno_path
                && command.flags.writes_gcno
                && let Ok(program) = locate_compiler(command)
                && canonicalize_path(&program).to_string_lossy().contains("clang")
            {
                command.has_clang_gcno = true;
                used_paths.insert(gcno_path);
            }
        });
        used_paths
    }

    fn update_commands(&mut self, mut update: impl FnMut(&mut CompileCommand)) {
        for input in self.inputs.values_mut() {
            if let BuildInput::Unit(command) = Arc::make_mut(input) {
                update(command);
            }
        }
    }

    pub fn has_artifact(&self, kind: ArtifactKind) -> bool {
        self.inputs.values().any(
            |input| matches!(&**input, BuildInput::Artifact(artifact) if artifact.kind == kind),
        )
    }
}
