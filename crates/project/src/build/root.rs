//! Finds the root of a project, and its compilation database.

use std::path::{Path, PathBuf};

use super::cargo::{MANIFEST, find_workspace_root};
use super::systems::{
    find_build_directories, find_build_script, has_build_directory_name, has_build_script,
    is_build_directory,
};
use super::{DATABASE, FLAGS_FILE};
use crate::config::settings::FILE_NAME;
use crate::fs::canonicalize_path;
use crate::fs::file_kind::is_source;
use crate::fs::walk::{is_excluded_from_search, list_children, list_files};

/// How many levels below the root the project's build script may be.
const MAX_SCRIPT_DIRECTORY_DEPTH: usize = 2;

/// Whether `directory` is in the project, and not in a directory that a build writes to.
pub fn is_source_directory(root: &Path, directory: &Path) -> bool {
    let contains_generated_files = |directory: &Path| {
        directory.ends_with("CMakeFiles")
            || directory == root.join("build")
            || directory.join("CACHEDIR.TAG").exists()
            || is_build_directory(directory) && !has_build_script(directory)
    };
    directory.starts_with(root)
        && !directory
            .ancestors()
            .take_while(|ancestor| *ancestor != root)
            .any(contains_generated_files)
}

/// Returns whether `path` is a source file of the project that no build generated.
pub fn is_project_source(root: &Path, path: &Path) -> bool {
    is_source(path) && path.parent().is_some_and(|directory| is_source_directory(root, directory))
}

/// Returns the nearest ancestor of `start`, inclusive, that has a build description or is a
/// repository root. If only build scripts mark the project, returns the directory of the outermost
/// script.
pub fn find_root(start: &Path) -> Option<PathBuf> {
    let start = canonicalize_path(start);
    let marked_directory = start
        .ancestors()
        .find(|directory| has_build_description(directory) || directory.join(".git").exists());
    if let Some(found) = marked_directory.filter(|found| has_build_configuration(found)) {
        if found.join(MANIFEST).exists() {
            return Some(find_workspace_root(found));
        }
        // A build directory without source files holds the database of its parent project.
        let is_build_only = (found.join(DATABASE).exists() && has_build_directory_name(found)
            || is_build_directory(found)
                && !has_build_script(found)
                && found.parent().is_some_and(has_build_script))
            && !list_children(found).any(|child| is_source(&child));
        return Some(if is_build_only { found.parent().unwrap_or(found) } else { found }.into());
    }
    let home = etcetera::home_dir().ok();
    let candidates = start
        .ancestors()
        .take_while(|directory| Some(*directory) != marked_directory.and_then(Path::parent))
        .take_while(|directory| {
            Some(*directory) != home.as_deref() && !is_shared_directory(directory)
        })
        .filter_map(|directory| Some((directory, find_build_script(directory)?)));
    // A directory without a script may lie between two of the same build system.
    let outermost = candidates.reduce(|inner, outer| {
        if outer.1 == inner.1 || inner.0.parent() == Some(outer.0) { outer } else { inner }
    });
    outermost.map(|(directory, _)| directory).or(marked_directory).map(PathBuf::from)
}

/// Whether all users may add files to `directory`, as to `/tmp`.
fn is_shared_directory(directory: &Path) -> bool {
    cfg_select! {
        unix => {
            use std::os::unix::fs::MetadataExt;
            const STICKY_BIT: u32 = 0o1000;
            directory.metadata().is_ok_and(|metadata| metadata.mode() & STICKY_BIT != 0)
        }
        _ => directory == std::env::temp_dir(),
    }
}

/// Returns whether `directory` is recognizably one project, and so can be searched to any depth.
pub fn is_project(directory: &Path) -> bool {
    [".git", FILE_NAME].iter().any(|name| directory.join(name).exists())
        || has_build_script(directory)
        || list_children(directory).any(|child| has_build_directory_name(&child) && child.is_dir())
}

pub fn has_database(directory: &Path) -> bool {
    find_database(directory).is_some()
}

fn has_build_description(directory: &Path) -> bool {
    [FILE_NAME, FLAGS_FILE, MANIFEST].iter().any(|name| directory.join(name).exists())
        || is_build_directory(directory)
        || has_database(directory)
}

pub fn has_build_configuration(directory: &Path) -> bool {
    has_build_script(directory) || has_build_description(directory)
}

/// Returns the compilation database in `root`, or else the newest one in a build directory.
pub(super) fn find_database(root: &Path) -> Option<PathBuf> {
    let find_newest = |directories: &mut dyn Iterator<Item = PathBuf>| {
        let get_modified_time =
            |path: PathBuf| Some((path.metadata().ok()?.modified().ok()?, path));
        directories
            .filter_map(|directory| get_modified_time(directory.join(DATABASE)))
            .max()
            .map(|(_, path)| path)
    };
    let list_build_directories =
        || list_children(root).filter(|path| has_build_directory_name(path));
    find_newest(&mut [root.to_path_buf()].into_iter())
        .or_else(|| find_newest(&mut list_build_directories()))
        .or_else(|| {
            find_newest(
                &mut list_build_directories().flat_map(|directory| list_children(&directory)),
            )
        })
        .or_else(|| find_newest(&mut find_build_directories(root).into_iter()))
}

/// If `root` has no build script, returns the only subdirectory with the project's script, such as
/// `src/Makefile` or `build/cmake/CMakeLists.txt`. Ignores the scripts of vendored libraries.
pub(super) fn find_script_directory(root: &Path) -> Option<PathBuf> {
    if has_build_script(root) || !is_project(root) {
        return None;
    }
    let mut directories = Vec::new();
    let files = list_files(root, MAX_SCRIPT_DIRECTORY_DEPTH + 1, |directory| {
        let has_script = has_build_script(directory);
        if has_script {
            directories.push(directory.to_path_buf());
        }
        !has_script && !is_build_directory(directory) && !is_excluded_from_search(directory)
    });
    let has_other_sources = files.iter().any(|path| is_source(path));
    let has_conventional_name = |directory: &PathBuf| {
        ["src", "build", "cmake"].iter().any(|name| directory.starts_with(root.join(name)))
    };
    directories.retain(|directory| !has_other_sources || has_conventional_name(directory));
    if directories.len() == 1 { directories.pop() } else { None }
}
