//! File system access: canonical paths, bounded reads, source files and watching.

pub(crate) mod cargo_layout;
pub mod file_kind;
pub(crate) mod file_stamp;
pub mod line_kind;
pub(crate) mod path_resolver;
pub(crate) mod project_scope;
pub mod source_cache;
pub mod source_file;
pub mod walk;
pub mod watcher;

use std::path::{Path, PathBuf};

use self::file_stamp::FileStamp;
use self::source_file::BYTE_ORDER_MARK;
use crate::problem::environment::ReadError;

/// Returns the absolute form of `path`, with the symlinks in its existing prefix resolved.
pub fn canonicalize_path(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) if parent != Path::new("") => {
            canonicalize_path(parent).join(name)
        }
        _ => std::path::absolute(path).unwrap_or_else(|_| path.into()),
    })
}

/// Formats `path` relative to `root`, or in full if it is not below `root`.
pub fn display_path(root: &Path, path: &Path) -> String {
    let relative = path.strip_prefix(root).ok().filter(|relative| *relative != Path::new(""));
    relative.unwrap_or(path).display().to_string()
}

/// Reads `path` as lossy UTF-8 without a byte order mark. Rejects pipes and devices, whose reads
/// may block forever.
pub fn read_text(path: &Path) -> std::io::Result<String> {
    if !path.metadata()?.is_file() {
        return Err(std::io::Error::other("it is not a regular file"));
    }
    let bytes = std::fs::read(path)?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches(BYTE_ORDER_MARK).into())
}

pub(crate) fn create_symlink(target: &Path, link: &Path) -> std::io::Result<()> {
    cfg_select! {
        unix => std::os::unix::fs::symlink(target, link),
        windows => {
            use std::os::windows::fs::{symlink_dir, symlink_file};
            if target.is_dir() { symlink_dir(target, link) } else { symlink_file(target, link) }
        }
    }
}

const MAX_FILE_BYTES: u64 = 2 << 30;

/// Reads the file at `path`, unless it exceeds `MAX_FILE_BYTES`.
pub(crate) fn read_file_bounded(path: &Path, stamp: FileStamp) -> Result<Vec<u8>, ReadError> {
    if stamp.size > MAX_FILE_BYTES {
        return Err(ReadError::TooLarge { max_bytes: MAX_FILE_BYTES });
    }
    Ok(std::fs::read(path)?)
}

/// Returns `None` unless `path` is a readable regular file of at most `MAX_FILE_BYTES`.
pub(crate) fn try_read_file(path: &Path) -> Option<Vec<u8>> {
    read_file_bounded(path, FileStamp::from_path(path)?).ok()
}
