//! A symlink overlay of one of the user's directories.

use std::path::Path;
use std::{fs, io};

use crate::fs::{canonicalize_path, create_symlink};

/// The overlay has the content of `copy` at the location of `original`, which is a canonical path.
#[derive(Clone, Copy)]
pub(super) struct Replacement<'a> {
    pub original: &'a Path,
    pub copy: &'a Path,
}

/// Links each entry of `directory` into `overlay`. Entries that `overlay` has already are kept.
pub(super) fn create_overlay(
    directory: &Path,
    overlay: &Path,
    replacement: Option<Replacement>,
) -> io::Result<()> {
    fs::create_dir_all(overlay)?;
    let real_directory = canonicalize_path(directory);
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let real_entry = canonicalize_path(&entry.path());
        let link = overlay.join(entry.file_name());
        // Following a symlink to an ancestor would recurse infinitely.
        let is_ancestor = real_directory.starts_with(&real_entry);
        match replacement {
            Some(Replacement { original, copy }) if original == real_entry => {
                fs::copy(copy, link)?;
            }
            Some(Replacement { original, .. })
                if original.starts_with(&real_entry) && !is_ancestor =>
            {
                create_overlay(&real_entry, &link, replacement)?;
            }
            _ => match create_symlink(&entry.path(), &link) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                result => result?,
            },
        }
    }
    Ok(())
}
