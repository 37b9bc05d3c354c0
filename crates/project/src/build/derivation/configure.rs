//! Configures a CMake or Meson project that has no build directory, in the cache directory.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::overlay::Overlay;
use super::{CONFIGURED_DIRECTORY, CommandDeriver};
use crate::build::DATABASE;
use crate::build::compilation_database::{DatabaseEntry, read_entries};
use crate::build::systems::{BuildSystem, is_build_file, list_cmake_options};
use crate::cache::get_cache_directory;
use crate::cache::private_directory::lock_and_evict;
use crate::fs::file_kind::{has_extension, is_source};
use crate::fs::file_stamp::FileStamp;
use crate::fs::read_text;
use crate::fs::walk::{is_excluded_from_search, list_children, list_files};
use crate::problem::build::DerivationError;

/// The number of most recently used projects whose private build directories are kept.
const MAX_CACHED_PROJECTS: usize = 32;
/// The file that stores the digest of the configuration's inputs.
const DIGEST_FILE: &str = "digest";
/// Locked exclusively while a process configures the project or reads the result.
const LOCK_FILE: &str = "configure.lock";
/// The variables that CMake and Meson take the compiler and its flags from.
const TOOLCHAIN_VARIABLES: [&str; 6] =
    ["CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "CMAKE_TOOLCHAIN_FILE"];

impl CommandDeriver<'_> {
    pub(super) fn configure_privately(
        &mut self,
        system: &BuildSystem,
        source_directory: &Path,
    ) -> Result<Vec<DatabaseEntry>, DerivationError> {
        let convert_error = DerivationError::PrivateBuildDirectory;
        let (directory, _locks) = lock_private_directory(self.root).map_err(convert_error)?;
        let build_directory = directory.join("build");
        let digest_file = directory.join(DIGEST_FILE);
        let digest = digest_inputs(self.root, system);
        if !read_text(&digest_file).is_ok_and(|stored| stored == digest) {
            for stale_path in
                list_children(&directory).filter(|path| !has_extension(path, &["lock"]))
            {
                fs::remove_file(&stale_path)
                    .or_else(|_| fs::remove_dir_all(&stale_path))
                    .map_err(convert_error)?;
            }
            let top_directory =
                if source_directory.starts_with(self.root) { self.root } else { source_directory };
            // Some scripts write into the source tree.
            let overlay = Overlay::create(&directory.join("source"), &[top_directory])
                .map_err(convert_error)?;
            self.sandbox.writable.push(directory.clone());
            let mut command =
                create_command(system, &overlay.map_path(source_directory), &build_directory);
            let output = self.run_tool(&mut command);
            overlay.replace_with_link(top_directory).map_err(convert_error)?;
            if let Some(failure) = output?.failure {
                return Err(overlay.restore_error(failure));
            }
            let database = build_directory.join(DATABASE);
            let text = read_text(&database).map_err(|_| DerivationError::NoTargets)?;
            fs::write(&database, overlay.restore_paths(&text)).map_err(convert_error)?;
        }
        fs::write(&digest_file, digest).map_err(convert_error)?;
        Ok(read_entries(&build_directory.join(DATABASE))?.into_iter().collect::<Result<_, _>>()?)
    }
}

/// Hashes the timestamps of the scripts and templates, and the names of the source files, which
/// a script may glob.
fn digest_inputs(root: &Path, system: &BuildSystem) -> String {
    // The `compile_commands` setting can name a source directory outside `root`.
    let external_directory = system.get_directory().filter(|path| !path.starts_with(root));
    let mut files = Vec::new();
    for directory in [root].into_iter().chain(external_directory) {
        files.extend(list_files(directory, usize::MAX, |path| !is_excluded_from_search(path)));
    }
    files.sort_unstable();
    let is_script = |path: &Path| is_build_file(path) || has_extension(path, &["in"]);
    let inputs: Vec<_> = files
        .iter()
        .filter(|path| is_script(path) || is_source(path))
        .map(|path| (path, is_script(path).then(|| FileStamp::from_path(path))))
        .collect();
    // The editor and the terminal have different PATHs, which matter only for the tools that they
    // find.
    let tools = ["cmake", "meson", "cc", "c++"].map(|name| which::which(name).ok());
    let variables = TOOLCHAIN_VARIABLES.map(std::env::var_os);
    format!(
        "{:032x}",
        xxh3_128(format!("{system:?} {inputs:?} {tools:?} {variables:?}").as_bytes())
    )
}

/// Returns the command that configures a release build, with downloads disabled.
fn create_command(system: &BuildSystem, source: &Path, build_directory: &Path) -> Command {
    if matches!(system, BuildSystem::MesonSource(_)) {
        let mut command = Command::new("meson");
        command
            .args(["setup", "--buildtype=release", "--wrap-mode=nodownload"])
            .arg(build_directory)
            .arg(source);
        return command;
    }
    let mut command = Command::new("cmake");
    command.arg("-S").arg(source).arg("-B").arg(build_directory);
    command.args(list_cmake_options()).arg("-DFETCHCONTENT_FULLY_DISCONNECTED=ON");
    command
}

/// Returns the private directory for the project at `root`, and the locks that protect it from
/// eviction and from other writers.
fn lock_private_directory(root: &Path) -> io::Result<(PathBuf, [File; 2])> {
    let parent = get_cache_directory()?.join(CONFIGURED_DIRECTORY);
    let name = format!("{:016x}", xxh3_64(root.as_os_str().as_encoded_bytes()));
    let eviction_lock = lock_and_evict(&parent, &name, MAX_CACHED_PROJECTS)?;
    let directory = parent.join(name);
    let writer_lock = File::create(directory.join(LOCK_FILE))?;
    writer_lock.lock()?;
    Ok((directory, [writer_lock, eviction_lock]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digest_covers_a_source_directory_outside_the_root() {
        let [root, source] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let system = BuildSystem::CMakeSource(source.path().into());
        let script = source.path().join("CMakeLists.txt");
        fs::write(&script, "project(a)").unwrap();
        let original_digest = digest_inputs(root.path(), &system);
        assert_eq!(digest_inputs(root.path(), &system), original_digest);

        fs::write(&script, "project(edited)").unwrap();
        assert_ne!(digest_inputs(root.path(), &system), original_digest);
    }
}
