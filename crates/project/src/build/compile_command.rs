//! The command that compiles one C or C++ translation unit.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use hotlens_engine::model::origin::{CompilerKind, Language, LtoScope, Origin, UnitSource};

use super::compile_flags::CompileFlags;
use crate::fs::canonicalize_path;

/// A module interface or partition that the build has a command for.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Module {
    pub name: String,
    /// The command of the interface. Its `imports` field is empty.
    pub command: CompileCommand,
    /// The names of all the modules that it imports, directly or not.
    pub imported_names: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CompileCommand {
    /// The canonical path of the source file.
    pub source: PathBuf,
    pub directory: PathBuf,
    pub(crate) flags: CompileFlags,
    /// The transitively imported modules, dependencies first.
    pub(crate) imports: Vec<Arc<Module>>,
    /// Whether the compiler or the flags may differ from the build's.
    pub(crate) is_guessed: bool,
    /// Whether the CFGs come from the `.gcno` file of clang's `--coverage`, which a replay cannot
    /// reproduce.
    pub(crate) has_clang_gcno: bool,
}

impl CompileCommand {
    /// Returns the canonical path of the object file or executable that the build's command writes.
    pub(crate) fn get_output(&self) -> Option<PathBuf> {
        let default_object = || Some(format!("{}.o", self.flags.auxiliary_base));
        Some(canonicalize_path(
            &self.directory.join(self.flags.output.clone().or_else(default_object)?),
        ))
    }

    /// Returns a `Command` for `program` with this command's working directory and environment.
    pub(crate) fn create_process(&self, program: &Path) -> Command {
        let mut process = Command::new(program);
        process.current_dir(&self.directory).env("PWD", &self.directory);
        for (name, value) in &self.flags.environment {
            match value {
                Some(value) => process.env(name, value),
                None => process.env_remove(name),
            };
        }
        process
    }

    pub(crate) fn get_origin(&self, compiler: CompilerKind) -> Origin {
        Origin {
            compiler: Some(compiler),
            language: Some(if self.flags.is_c() { Language::C } else { Language::Cxx }),
            unit_source: if self.is_guessed {
                UnitSource::DefaultFlags
            } else {
                UnitSource::Command
            },
            source: self.source.clone(),
            crate_name: None,
            is_test: false,
            has_link_time_inlining: self.flags.uses_lto,
            lto_scope: if self.flags.uses_lto { LtoScope::Program } else { LtoScope::Unit },
            uses_profile: self.flags.profile_use.is_active(),
        }
    }
}
