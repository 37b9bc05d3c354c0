//! Finds compiler executables without running them.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::compile_command::CompileCommand;
use super::compile_flags::launcher::is_caching_launcher;
use crate::fs::canonicalize_path;
use crate::problem::compile::{CompileError, CompilerError, UnitError};

/// The major versions of clang from the oldest that is supported to the newest that is known.
pub(crate) const CLANG_VERSIONS: RangeInclusive<u32> = 14..=23;

/// Returns the first installed compiler, for source files without a known command. `prefers_gcc`
/// tries GCC before clang.
pub(crate) fn find_default_compiler(prefers_gcc: bool) -> String {
    let mut names = Vec::new();
    if prefers_gcc {
        names.push("gcc".into());
    }
    names.push("clang".into());
    names.extend(CLANG_VERSIONS.rev().map(|major| format!("clang-{major}")));
    names.push("gcc".into());
    names.into_iter().find(|name| which::which(name).is_ok()).unwrap_or("clang".into())
}

/// Returns the path of the compiler of `command`. Also checks that the working directory exists, to
/// give a clearer error than the spawn would.
pub(crate) fn locate_compiler(command: &CompileCommand) -> Result<PathBuf, CompileError> {
    if !command.directory.is_dir() {
        return Err(
            UnitError::MissingWorkingDirectory { directory: command.directory.clone() }.into()
        );
    }
    let path_assignment = command.flags.environment.iter().rfind(|(name, _)| name == "PATH");
    let search_path = path_assignment
        .and_then(|(_, value)| value.as_ref().map(Into::into))
        .or(std::env::var_os("PATH"));
    let find_all = |name: &Path| {
        which::which_in_all(name.to_path_buf(), search_path.clone(), command.directory.clone())
            .into_iter()
            .flatten()
    };
    let is_compiler = |program: &PathBuf| !is_caching_launcher(&canonicalize_path(program));
    let name = Path::new(&command.flags.compiler);
    let found = find_all(name).next().and_then(|program| {
        if is_compiler(&program) {
            return Some(program);
        }
        // A launcher that is installed under a compiler's name runs the next one on the PATH.
        find_all(name.file_name()?.as_ref()).find(is_compiler)
    });
    found.ok_or(CompilerError::CompilerNotFound.into())
}
