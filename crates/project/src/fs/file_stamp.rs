//! Detects changes to a file from its metadata.

use std::fs::Metadata;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// The tolerance of timestamp comparisons. Copying or unpacking a directory writes its files in any
/// order.
pub(crate) const TIMESTAMP_TOLERANCE: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct FileStamp {
    pub modified: SystemTime,
    pub size: u64,
}

impl FileStamp {
    /// Returns `None` unless `path` is a regular file. Reading a pipe would block.
    pub fn from_path(path: &Path) -> Option<FileStamp> {
        let metadata = path.metadata().ok().filter(Metadata::is_file)?;
        Some(FileStamp { modified: metadata.modified().ok()?, size: metadata.len() })
    }
}

/// Returns the ctime on Unix, because `cp -p` preserves the mtime. Returns the mtime elsewhere.
pub(crate) fn get_change_time(path: &Path) -> Option<SystemTime> {
    let metadata = path.metadata().ok().filter(Metadata::is_file)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let since_epoch =
            Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec() as u32);
        SystemTime::UNIX_EPOCH.checked_add(since_epoch)
    }
    #[cfg(not(unix))]
    metadata.modified().ok()
}

/// Returns whether `path` is unchanged since `start`. A change time in the future comes from
/// another clock, and is ignored.
pub(crate) fn is_unchanged_since(path: &Path, start: SystemTime) -> bool {
    get_change_time(path).is_some_and(|time| !(start..=SystemTime::now()).contains(&time))
}
