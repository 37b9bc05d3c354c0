//! The inputs of compile jobs.

use std::path::Path;

use super::artifact::Artifact;
use super::cargo::Workspace;
use super::compile_command::CompileCommand;

/// The input of one compile job.
#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(clippy::large_enum_variant, reason = "nearly all are units")]
pub enum BuildInput {
    Unit(CompileCommand),
    Workspace(Workspace),
    Artifact(Artifact),
}

impl BuildInput {
    /// Returns the path of the source file, the manifest or the artifact.
    pub fn path(&self) -> &Path {
        match self {
            BuildInput::Unit(command) => &command.source,
            BuildInput::Workspace(workspace) => &workspace.manifest,
            BuildInput::Artifact(artifact) => &artifact.path,
        }
    }

    pub fn executes_commands(&self) -> bool {
        !matches!(self, BuildInput::Artifact(_))
    }

    pub fn has_guessed_flags(&self) -> bool {
        matches!(self, BuildInput::Unit(command) if command.is_guessed)
    }

    pub fn is_link_time_optimized(&self) -> bool {
        matches!(self, BuildInput::Unit(command) if command.flags.uses_lto)
    }

    /// Returns whether a report on this source file needs no other input. LTO and the importers of
    /// a module place copies of its code in other units.
    pub fn is_self_contained(&self) -> bool {
        let BuildInput::Unit(CompileCommand { flags, has_clang_gcno, .. }) = self else {
            return false;
        };
        !flags.uses_lto && !flags.provides_module() && !has_clang_gcno
    }

    /// Returns the indexed profile that the unit is optimized with.
    pub fn get_pgo_profile(&self) -> Option<&Path> {
        match self {
            BuildInput::Unit(command) => command.flags.pgo_profile.as_deref(),
            _ => None,
        }
    }

    pub fn as_workspace(&self) -> Option<&Workspace> {
        if let BuildInput::Workspace(workspace) = self { Some(workspace) } else { None }
    }
}
