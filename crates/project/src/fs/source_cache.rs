//! A cache of source files, with content digests and line fingerprints.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::canonicalize_path;
use super::file_stamp::FileStamp;
use super::source_file::SourceFile;

/// One version of a file, read lazily on first access.
struct SourceCacheEntry {
    canonical_path: PathBuf,
    stamp: FileStamp,
    file: OnceLock<Option<Arc<SourceFile>>>,
}

/// Reads each file once, regardless of how many units include it and by which paths.
#[derive(Default)]
pub struct SourceCache {
    by_path: Mutex<FxHashMap<PathBuf, Arc<SourceCacheEntry>>>,
}

impl SourceCache {
    /// Returns the current on-disk version of the file at `path`.
    pub fn load_current(&self, path: &Path) -> Option<Arc<SourceFile>> {
        let stamp = FileStamp::from_path(path)?;
        let is_current = |entry: &Arc<SourceCacheEntry>| {
            entry.stamp == stamp && entry.file.get().is_none_or(Option::is_some)
        };
        let cached = self.by_path.lock().get(path).cloned().filter(is_current);
        let entry = cached.unwrap_or_else(|| {
            let canonical_path = canonicalize_path(path);
            let mut entries = self.by_path.lock();
            let entry =
                entries.get(&canonical_path).cloned().filter(is_current).unwrap_or_else(|| {
                    Arc::new(SourceCacheEntry {
                        canonical_path: canonical_path.clone(),
                        stamp,
                        file: OnceLock::new(),
                    })
                });
            entries.extend([path.into(), canonical_path].map(|key| (key, entry.clone())));
            entry
        });
        let read =
            || Some(SourceFile::new(entry.canonical_path.clone(), &std::fs::read(path).ok()?));
        entry.file.get_or_init(|| read().map(Arc::new)).clone()
    }

    /// Drops the files whose path satisfies `has_changed`. A timestamp may be too coarse to show
    /// the change.
    pub fn invalidate(&self, has_changed: impl Fn(&Path) -> bool) {
        self.by_path.lock().retain(|_, entry| !has_changed(&entry.canonical_path));
    }
}
