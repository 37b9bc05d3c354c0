//! The private build directories in the cache directory.
//!
//! A process holds a shared lock on each directory that it uses. A directory is removed only under
//! the exclusive lock.

use std::cmp::Reverse;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use crate::fs::file_stamp::FileStamp;

const LOCK_FILE: &str = "directory.lock";

fn open_lock_file(directory: &Path) -> io::Result<File> {
    let path = directory.join(LOCK_FILE);
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// Creates the directory `name` in `parent`, and returns its shared lock. Beyond `max_count`, the
/// least recently used directories in `parent` are removed unless they are locked.
pub(crate) fn lock_and_evict(parent: &Path, name: &str, max_count: usize) -> io::Result<File> {
    fs::create_dir_all(parent)?;
    // Keeps other processes from removing the directory before it is locked.
    let parent_lock = open_lock_file(parent)?;
    let parent_locked = parent_lock.lock();

    let directory = parent.join(name);
    fs::create_dir_all(&directory)?;
    let lock = open_lock_file(&directory)?;
    lock.set_modified(SystemTime::now())?;
    match parent_locked.and_then(|()| lock.lock_shared()) {
        Ok(()) => evict_unused(parent, max_count)?,
        Err(error) => tracing::warn!(
            "cannot lock {}, so unused build directories are not removed: {error}",
            directory.display()
        ),
    }
    Ok(lock)
}

fn evict_unused(parent: &Path, max_count: usize) -> io::Result<()> {
    let mut directories: Vec<PathBuf> =
        fs::read_dir(parent)?.flatten().map(|entry| entry.path()).collect();
    directories.retain(|path| path.is_dir());
    directories.sort_by_cached_key(|directory| {
        Reverse(FileStamp::from_path(&directory.join(LOCK_FILE)).map(|stamp| stamp.modified))
    });
    for directory in directories.iter().skip(max_count) {
        // The lock on `parent` keeps the directory unused after this test.
        let is_unused = open_lock_file(directory).is_ok_and(|lock| lock.try_lock().is_ok());
        if is_unused && let Err(error) = fs::remove_dir_all(directory) {
            tracing::warn!("cannot remove {}: {error}", directory.display());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const MAX_DIRECTORY_COUNT: usize = 6;

    #[test]
    fn evicts_the_least_recently_used_directories_that_are_not_locked() {
        let parent = tempfile::tempdir().unwrap();
        let acquire = |index: usize| {
            let lock =
                lock_and_evict(parent.path(), &index.to_string(), MAX_DIRECTORY_COUNT).unwrap();
            lock.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(index as u64)).unwrap();
            lock
        };
        let exists = |index: usize| parent.path().join(index.to_string()).exists();

        let oldest_lock = acquire(0);
        for index in 1..=MAX_DIRECTORY_COUNT + 1 {
            acquire(index).unlock().unwrap();
        }
        assert_eq!([0, 1, 2].map(exists), [true, false, true]);

        oldest_lock.unlock().unwrap();
        acquire(2);
        assert_eq!([0, 2, 3].map(exists), [false, true, true]);
    }
}
