//! Tracks the directories that a session searches and watches, and the profiles, sources and
//! artifacts in them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hotlens_project::Problem;
use hotlens_project::build::{
    ArtifactKind, Build, BuildDescription, is_project, is_source_directory,
};
use hotlens_project::config::settings::Settings;
use hotlens_project::fs::walk::{is_excluded_from_search, list_files};
use hotlens_project::fs::watcher::Watcher;
use hotlens_project::fs::{canonicalize_path, file_kind};
use hotlens_project::profiles::recordings::{RecordingKind, get_runs_directory};

use crate::profile_selection::catalog::ProfileCatalog;

/// Without a build system, the root may be a home directory, which is too large to search
/// completely.
const MAX_DEPTH_WITHOUT_BUILD_SYSTEM: usize = 3;
/// GCC's `.gcda` files are nested as deeply in the build directory as the sources are in the source
/// tree.
const MAX_PROFILE_DIRECTORY_DEPTH: usize = 16;
/// A recordings directory has one subdirectory for each run.
const RECORDINGS_DIRECTORY_DEPTH: usize = 2;

pub(crate) struct FileTracker {
    root: PathBuf,
    watcher: Option<Watcher>,
    /// The directories to search, each with its maximum depth.
    search_roots: Vec<(PathBuf, usize)>,
    /// Watched files outside `search_roots`. They need not exist yet.
    external_files: BTreeSet<PathBuf>,
    /// The profiles that the build optimizes with.
    pgo_profiles: BTreeSet<PathBuf>,
    pub catalog: ProfileCatalog,
    pub sources: BTreeSet<PathBuf>,
    /// Incremented whenever a source is added or removed.
    pub source_revision: u64,
    /// The `.gcno` files and optimization records that builds have written.
    pub artifacts: BTreeSet<PathBuf>,
}

impl FileTracker {
    pub fn new(
        root: &Path,
        on_change: Option<impl Fn(BTreeSet<PathBuf>) + Send + 'static>,
    ) -> FileTracker {
        let mut watcher = on_change.map(|on_change| Watcher::new(root, on_change));
        // Start watching before the settings and the build are first read, so that no change is
        // missed.
        if let Some(watcher) = &mut watcher {
            watcher.watch(root);
        }
        FileTracker {
            root: root.into(),
            watcher,
            search_roots: Vec::new(),
            external_files: BTreeSet::new(),
            pgo_profiles: BTreeSet::new(),
            catalog: ProfileCatalog::new(root),
            sources: BTreeSet::new(),
            source_revision: 0,
            artifacts: BTreeSet::new(),
        }
    }

    /// Updates the search roots from `build` and `settings`, and scans the new ones.
    pub fn update_search_roots(&mut self, build: &Build, settings: &Settings) {
        self.catalog.set_named_profiles(settings);
        let search_roots = self.prepare_search_roots(build);
        let pgo_profiles: BTreeSet<PathBuf> = build
            .inputs
            .values()
            .filter_map(|input| input.get_pgo_profile())
            .map(PathBuf::from)
            .collect();
        let mut new_paths: BTreeSet<PathBuf> = &pgo_profiles - &self.pgo_profiles;
        for search_root in &search_roots {
            if !self.search_roots.contains(search_root) {
                new_paths.insert(search_root.0.clone());
            }
        }
        let mut named_files: Vec<PathBuf> =
            self.catalog.iter_named_paths().chain(&pgo_profiles).cloned().collect();
        if let Some(database) = &settings.compile_commands {
            named_files.push(canonicalize_path(&self.root.join(database)));
        }
        self.search_roots = search_roots;
        self.pgo_profiles = pgo_profiles;
        self.watch_files(named_files.iter().map(PathBuf::as_path));
        self.apply_changes(&new_paths);
    }

    /// Returns the search roots, and creates the recordings directories if they are to be watched.
    fn prepare_search_roots(&self, build: &Build) -> Vec<(PathBuf, usize)> {
        let is_unknown = build.description == BuildDescription::None && !is_project(&self.root);
        let depth = if is_unknown { MAX_DEPTH_WITHOUT_BUILD_SYSTEM } else { usize::MAX };
        let mut search_roots = vec![(self.root.clone(), depth)];
        for directory in build.find_output_directories() {
            if !directory.starts_with(&self.root) {
                let depth = if self.root.starts_with(&directory) { 1 } else { usize::MAX };
                search_roots.push((directory, depth));
            }
        }
        let kinds = [RecordingKind::Instrumentation, RecordingKind::Sampled];
        for directory in kinds.into_iter().flat_map(|kind| get_runs_directory(&self.root, kind)) {
            // Only an existing directory can be watched. If it cannot be created, there will be no
            // recordings either.
            if self.watcher.is_some() {
                _ = std::fs::create_dir_all(&directory);
            }
            search_roots.push((directory, RECORDINGS_DIRECTORY_DEPTH));
        }
        for path in self.catalog.iter_named_paths() {
            search_roots.push((path.clone(), MAX_PROFILE_DIRECTORY_DEPTH));
        }
        search_roots
    }

    /// Watches `files`, including those outside the search roots.
    pub fn watch_files<'p>(&mut self, files: impl Iterator<Item = &'p Path>) {
        for file in files {
            if !self.is_searched(file) && self.external_files.insert(file.into()) {
                self.watch_nearest_ancestor(file);
            }
        }
    }

    fn watch_nearest_ancestor(&mut self, file: &Path) {
        if let Some(watcher) = &mut self.watcher
            && let Some(directory) = file.ancestors().skip(1).find(|ancestor| ancestor.is_dir())
        {
            watcher.watch(directory);
        }
    }

    fn is_searched(&self, file: &Path) -> bool {
        file.parent().is_some_and(|directory| self.get_search_depth(directory) > 0)
    }

    /// Returns the number of levels that are searched from `directory` down, or 0 if it is not
    /// searched.
    fn get_search_depth(&self, directory: &Path) -> usize {
        let get_remaining_depth = |(search_directory, depth): &(PathBuf, usize)| {
            let levels = directory.strip_prefix(search_directory).ok()?.components().count();
            (!directory.ancestors().take(levels).any(is_excluded_from_search))
                .then(|| depth.saturating_sub(levels))
        };
        self.search_roots.iter().filter_map(get_remaining_depth).max().unwrap_or(0)
    }

    /// Returns the `changed` paths and all files that they affect, such as the contents of a
    /// directory. Watches the new directories among them.
    fn expand_changed_paths(&mut self, changed: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
        let mut paths = changed.clone();
        for path in changed {
            for external_file in list_paths_under(&self.external_files, path) {
                self.watch_nearest_ancestor(&external_file);
                paths.insert(external_file);
            }
            paths.extend(self.catalog.store.find_affected_paths(path));
            paths.extend(list_paths_under(&self.sources, path));
            paths.extend(list_paths_under(&self.artifacts, path));
        }
        for path in paths.clone() {
            let depth = self.get_search_depth(&path);
            if depth > 0 && path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
                paths.extend(list_files(&path, depth, |directory| {
                    let should_enter = directory == path || !is_excluded_from_search(directory);
                    if should_enter && let Some(watcher) = &mut self.watcher {
                        watcher.watch(directory);
                    }
                    should_enter
                }));
            }
        }
        paths
    }

    /// Updates the tracked files. Returns the `changed` paths and all files that they affect.
    pub fn apply_changes(&mut self, changed: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
        let paths = self.expand_changed_paths(changed);
        let mut has_profile_changed = false;
        let mut source_directories = BTreeMap::new();
        for path in &paths {
            let is_named = self.catalog.iter_named_paths().any(|named| named == path)
                || self.pgo_profiles.contains(path);
            if is_named || self.is_searched(path) {
                has_profile_changed |= self.catalog.store.refresh(path, is_named);
            }
            if ArtifactKind::from_path(path).is_some() && path.is_file() {
                self.artifacts.insert(path.clone());
            } else {
                self.artifacts.remove(path);
            }
            let is_source = file_kind::is_source(path)
                && path.parent().is_some_and(|directory| {
                    *source_directories
                        .entry(directory)
                        .or_insert_with(|| is_source_directory(&self.root, directory))
                });
            let has_changed = if is_source && path.is_file() {
                self.sources.insert(canonicalize_path(path))
            } else {
                self.sources.remove(path)
            };
            self.source_revision += u64::from(has_changed);
        }
        if has_profile_changed {
            let targets: Vec<PathBuf> =
                self.catalog.store.iter_canonical_paths().map(PathBuf::from).collect();
            self.watch_files(targets.iter().map(PathBuf::as_path));
        }
        paths
    }

    pub fn list_problems(&self) -> Vec<Problem> {
        let mut problems = self.catalog.list_problems();
        problems.extend(self.watcher.as_ref().and_then(|watcher| watcher.problem.clone()));
        problems
    }
}

/// Returns the elements of `paths` that are `prefix` or its descendants.
fn list_paths_under(paths: &BTreeSet<PathBuf>, prefix: &Path) -> Vec<PathBuf> {
    let following = paths.range(prefix.to_path_buf()..);
    following.take_while(|path| path.starts_with(prefix)).cloned().collect()
}
