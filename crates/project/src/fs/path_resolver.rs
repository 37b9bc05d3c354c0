//! Resolves a source path that a compiler reported, in IR, remarks, dumps or DWARF, to a file.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::canonicalize_path;
use super::project_scope::is_system_path;
use super::walk::list_files;

/// One `--remap-path-prefix` or `-fdebug-prefix-map`: the compiler reports `from` as `to`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PrefixMap {
    pub from: PathBuf,
    pub to: PathBuf,
}

/// Resolves a path reported by a compilation that ran on this machine in `directory`, and reverses
/// `prefix_maps`, of which the last has priority. Returns the path of an existing file, which may
/// contain symlinks.
pub(crate) fn resolve_reported_path(
    reported: &Path,
    directory: &Path,
    prefix_maps: &[PrefixMap],
) -> Option<PathBuf> {
    let unmapped = prefix_maps
        .iter()
        .rev()
        .filter_map(|map| Some(map.from.join(reported.strip_prefix(&map.to).ok()?)));
    unmapped.chain([reported.into()]).map(|path| directory.join(path)).find(|path| path.is_file())
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum PathResolution {
    /// The file is at the path that the build used.
    Exact(PathBuf),
    /// The `path_map` setting names the file.
    Mapped(PathBuf),
    /// The only project file that shares the longest suffix with the reported path.
    BySuffix(PathBuf),
    /// Several project files share that suffix.
    Ambiguous(Vec<PathBuf>),
    /// It is not a file of the project.
    External,
}

/// Resolves the paths in stored reports, whose compile may have run in an unknown directory, with
/// unknown prefix maps or on another machine.
#[derive(Debug)]
pub struct PathResolver {
    pub(crate) root: PathBuf,
    path_map: BTreeMap<PathBuf, PathBuf>,
    files_by_name: OnceLock<BTreeMap<OsString, Vec<PathBuf>>>,
}

impl PartialEq for PathResolver {
    fn eq(&self, other: &PathResolver) -> bool {
        (&self.root, &self.path_map) == (&other.root, &other.path_map)
    }
}

impl Eq for PathResolver {}

impl PathResolver {
    pub fn new(root: &Path, path_map: &BTreeMap<PathBuf, PathBuf>) -> Arc<PathResolver> {
        Arc::new(PathResolver {
            root: root.into(),
            path_map: path_map.clone(),
            files_by_name: OnceLock::new(),
        })
    }

    /// `report` is the file that holds `reported`: a record, a `.gcno` file or a profile.
    pub(crate) fn resolve(&self, reported: &Path, report: &Path) -> PathResolution {
        let normalized = path_clean::clean(reported);
        // Of the prefixes that apply, the longest sorts last.
        let mapped = self.path_map.iter().rev().find_map(|(from, to)| {
            Some(self.root.join(to).join(normalized.strip_prefix(from).ok()?))
        });
        if let Some(path) = mapped {
            return PathResolution::Mapped(path);
        }
        // A record is written in or below the compiler's working directory, and clang reports an
        // absolute path relative to the prefix that it shares with that directory.
        let exact = report
            .ancestors()
            .skip(1)
            .filter_map(|directory| resolve_reported_path(reported, directory, &[]))
            .map(|path| canonicalize_path(&path))
            .find(|path| path.starts_with(&self.root));
        if let Some(path) = exact {
            return PathResolution::Exact(path);
        }
        let is_system_header = is_system_path(&normalized)
            && normalized.components().any(|part| part.as_os_str() == "include");
        if is_system_header {
            PathResolution::External
        } else {
            self.resolve_by_suffix(&normalized)
        }
    }

    fn resolve_by_suffix(&self, reported: &Path) -> PathResolution {
        let files_by_name = self.files_by_name.get_or_init(|| {
            let mut files_by_name = BTreeMap::<_, Vec<_>>::new();
            for path in list_files(&self.root, usize::MAX, |_| true) {
                let name = path.file_name().unwrap_or_default().into();
                files_by_name.entry(name).or_default().push(path);
            }
            files_by_name
        });
        let get_suffix_length = |path: &PathBuf| {
            let names =
                reported.components().rev().take_while(|part| matches!(part, Component::Normal(_)));
            names.zip(path.components().rev()).take_while(|(a, b)| a == b).count()
        };
        let mut candidates = files_by_name
            .get(reported.file_name().unwrap_or_default())
            .cloned()
            .unwrap_or_default();
        let longest = candidates.iter().map(get_suffix_length).max();
        candidates.retain(|path| Some(get_suffix_length(path)) == longest);
        candidates.sort_unstable();
        match candidates.len() {
            0 => PathResolution::External,
            1 => PathResolution::BySuffix(candidates.remove(0)),
            _ => PathResolution::Ambiguous(candidates),
        }
    }
}
