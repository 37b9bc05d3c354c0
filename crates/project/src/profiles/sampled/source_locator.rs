//! Resolves the source paths of a profile to project files that are unchanged since the build.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use md5::{Digest, Md5};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::FileResolver;
use crate::fs::canonicalize_path;
use crate::fs::file_stamp::{FileStamp, TIMESTAMP_TOLERANCE};
use crate::fs::path_resolver::{PathResolution, PathResolver};
use crate::fs::project_scope::{OtherFiles, ProjectScope};
use crate::fs::source_file::SourceFile;
use crate::problem::profile::SampleError;

/// The raw path, its MD5 checksum if known, and the build time.
type SourceKey = (PathBuf, Option<[u8; 16]>, SystemTime);

pub(super) struct SourceLocator<'a> {
    root: &'a Path,
    scope: ProjectScope,
    resolver: Arc<PathResolver>,
    cache: Mutex<FxHashMap<SourceKey, Option<u32>>>,
    files: Mutex<Vec<Arc<SourceFile>>>,
}

impl<'a> SourceLocator<'a> {
    pub fn new(root: &'a Path, map: &BTreeMap<PathBuf, PathBuf>) -> SourceLocator<'a> {
        SourceLocator {
            root,
            scope: ProjectScope {
                generated_directory: None,
                directories: FxHashMap::from_iter([(root.into(), true)]),
                other_files: OtherFiles::ExceptRustDependencies { working_directory: None },
            },
            resolver: PathResolver::new(root, map),
            cache: Mutex::default(),
            files: Mutex::default(),
        }
    }

    pub fn finish(self) -> Vec<Arc<SourceFile>> {
        self.files.into_inner()
    }

    fn intern_file(&self, file: SourceFile) -> u32 {
        let mut files = self.files.lock();
        let existing = files.iter().position(|existing| existing.path == file.path);
        existing.unwrap_or_else(|| {
            files.push(Arc::new(file));
            files.len() - 1
        }) as u32
    }
}

impl FileResolver<'_> {
    /// Returns the file index of `raw_path`, if it is a project source that is unchanged since the
    /// build. Without a `checksum`, the source must not be newer than `build_time`.
    pub(super) fn resolve_project_source(
        &self,
        raw_path: &Path,
        checksum: Option<&[u8; 16]>,
        build_time: SystemTime,
    ) -> Option<u32> {
        let cache = &self.context.sources.cache;
        let key = (raw_path.into(), checksum.copied(), build_time);
        let cached = cache.lock().get(&key).copied();
        cached.unwrap_or_else(|| {
            let file_index = self.find_source(raw_path, checksum, build_time);
            *cache.lock().entry(key).or_insert(file_index)
        })
    }

    fn find_source(
        &self,
        raw_path: &Path,
        checksum: Option<&[u8; 16]>,
        build_time: SystemTime,
    ) -> Option<u32> {
        let sources = &self.context.sources;
        if !sources.scope.contains(raw_path) {
            return None;
        }
        let (path, has_moved) = match sources.resolver.resolve(raw_path, &self.file.path) {
            PathResolution::Exact(path) => (path, false),
            PathResolution::Mapped(path) => (path, true),
            // A binary contains code from many libraries, so a matching file name alone is
            // insufficient.
            PathResolution::BySuffix(path)
                if path_clean::clean(raw_path).ends_with(path.strip_prefix(sources.root).ok()?) =>
            {
                (path, true)
            }
            _ => return None,
        };
        let is_unchanged = |path: &Path, tolerance| {
            FileStamp::from_path(path).is_some_and(|stamp| stamp.modified <= build_time + tolerance)
        };
        let content = FileStamp::from_path(&path).and_then(|_| std::fs::read(&path).ok())?;
        let matches_build = || match checksum {
            Some(checksum) => Md5::digest(&content)[..] == checksum[..],
            None if !has_moved => is_unchanged(&path, Default::default()),
            None if is_unchanged(raw_path, Default::default()) => {
                std::fs::read(raw_path).is_ok_and(|original| original == content)
            }
            None => {
                is_unchanged(&path, TIMESTAMP_TOLERANCE)
                    || matches!(
                        sources.resolver.resolve(raw_path, &self.file.path),
                        PathResolution::Mapped(_)
                    )
            }
        };
        let (matches_build, file) =
            rayon::join(matches_build, || SourceFile::new(canonicalize_path(&path), &content));
        if !matches_build {
            self.report_problem(
                &path,
                SampleError::ChangedSource { file: self.display_path(&path) },
            );
            return None;
        }
        Some(sources.intern_file(file))
    }
}
