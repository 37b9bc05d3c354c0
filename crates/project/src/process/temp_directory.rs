//! Temporary directories that are removed after a crash too.

use std::io;
use std::path::Path;

use tempfile::TempDir;

use super::reaper::{CleanupGuard, Resource};

/// A temporary directory that is removed even if the process is killed.
pub(crate) struct TempDirectory {
    directory: TempDir,
    _cleanup_guard: CleanupGuard,
}

impl TempDirectory {
    pub fn new() -> io::Result<TempDirectory> {
        let directory = tempfile::Builder::new().prefix("hotlens-").tempdir()?;
        Ok(TempDirectory {
            _cleanup_guard: CleanupGuard::new(Resource::Directory(directory.path().into())),
            directory,
        })
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }
}
