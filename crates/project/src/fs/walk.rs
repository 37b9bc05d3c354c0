//! Walks the directories of a project. Build directories that version control ignores are included,
//! because profiles are written there.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::cargo_layout::{is_incremental_cache, is_intermediate_directory};

const SKIPPED_DIRECTORIES: [&str; 9] =
    [".git", ".hg", ".svn", ".jj", ".cache", ".tox", ".venv", "__pycache__", "node_modules"];

fn is_skipped(directory: &Path) -> bool {
    SKIPPED_DIRECTORIES.iter().any(|name| directory.ends_with(name))
        || is_incremental_cache(directory)
}

/// Returns whether `directory` is skipped, or holds cargo's documentation or intermediate files,
/// which change throughout a build.
pub fn is_excluded_from_search(directory: &Path) -> bool {
    is_skipped(directory)
        || is_intermediate_directory(directory)
        || directory.ends_with("doc") && directory.with_file_name("CACHEDIR.TAG").exists()
}

/// Returns the entries of `directory`, or none if it cannot be read.
pub(crate) fn list_children(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Returns the files at most `depth` levels below `root`. A directory is listed only after
/// `should_enter` returns `true` for it, so that a watch added by that callback misses no change.
pub fn list_files(
    root: &Path,
    depth: usize,
    mut should_enter: impl FnMut(&Path) -> bool,
) -> Vec<PathBuf> {
    if !should_enter(root) {
        return Vec::new();
    }
    let should_visit = |entry: &DirEntry| {
        !entry.file_type().is_dir()
            || entry.depth() < depth && !is_skipped(entry.path()) && should_enter(entry.path())
    };
    let entries = WalkDir::new(root).min_depth(1).into_iter().filter_entry(should_visit).flatten();
    entries.filter(|entry| !entry.file_type().is_dir()).map(DirEntry::into_path).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::fs::create_symlink;

    fn list_relative_paths(
        root: &Path,
        depth: usize,
        should_enter: impl FnMut(&Path) -> bool,
    ) -> Vec<PathBuf> {
        let mut files = list_files(root, depth, should_enter);
        files.sort_unstable();
        files.iter().map(|file| file.strip_prefix(root).unwrap().into()).collect()
    }

    #[test]
    fn lists_a_directory_after_the_callback_and_within_the_depth() {
        let root = tempfile::tempdir().unwrap();
        for directory in ["a/too_deep", ".git", "rejected"] {
            fs::create_dir_all(root.path().join(directory)).unwrap();
        }
        let files = list_relative_paths(root.path(), 2, |directory| {
            fs::write(directory.join("new"), "").unwrap();
            !directory.ends_with("rejected")
        });
        assert_eq!(files, ["a/new", "new"].map(PathBuf::from));
        assert!(!root.path().join("a/too_deep/new").exists());
    }

    #[test]
    fn follows_a_symlink_only_as_the_root() {
        let root = tempfile::tempdir().unwrap();
        let link = root.path().join("link");
        create_symlink(root.path(), &link).unwrap();
        assert_eq!(list_relative_paths(&link, usize::MAX, |_| true), [Path::new("link")]);
    }
}
