//! A private view of the user's directories, in which a build tool can create and rewrite files.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::build::compilation_database::DatabaseEntry;
use crate::fs::create_symlink;
use crate::fs::file_kind::{is_linker_input, is_source};
use crate::fs::walk::{is_excluded_from_search, list_children};
use crate::problem::build::DerivationError;

/// A larger file is symlinked instead of copied. The files that a build tool rewrites at startup
/// are small.
const MAX_COPIED_BYTES: u64 = 1 << 20;
const MAX_COPIED_TOTAL_BYTES: u64 = 1 << 30;
const MAX_ENTRIES: usize = 1_000_000;

/// Mirrors `/a/b` at `prefix/a/b`, so that relative paths resolve as in the original tree.
pub(super) struct Overlay {
    prefix: PathBuf,
}

impl Overlay {
    /// Replicates `directories` below `prefix`, and symlinks their siblings and those of their
    /// ancestors.
    pub fn create(prefix: &Path, directories: &[&Path]) -> io::Result<Overlay> {
        let overlay = Overlay { prefix: prefix.into() };
        // The ancestors are queued first, because an ancestor may not be readable.
        let ancestors: BTreeSet<&Path> =
            directories.iter().flat_map(|top_directory| top_directory.ancestors()).collect();
        let mut pending: Vec<PathBuf> = ancestors.iter().map(PathBuf::from).collect();
        let mut entry_count = 0;
        let mut copied_bytes = 0;
        while let Some(directory) = pending.pop() {
            fs::create_dir_all(overlay.map_path(&directory))?;
            let is_inside =
                directories.iter().any(|top_directory| directory.starts_with(top_directory));
            for path in list_children(&directory)
                .filter(|path| path != prefix && !ancestors.contains(path.as_path()))
            {
                entry_count += 1;
                if entry_count > MAX_ENTRIES {
                    return Err(io::Error::other(format!(
                        "the project has more than {MAX_ENTRIES} files"
                    )));
                }
                let Ok(metadata) = path.symlink_metadata() else { continue };
                let replica = overlay.map_path(&path);
                let may_be_rewritten = is_inside
                    && metadata.is_file()
                    && metadata.len() <= MAX_COPIED_BYTES
                    && !is_source(&path)
                    && !is_linker_input(&path);
                if is_inside && metadata.is_dir() && !is_excluded_from_search(&path) {
                    pending.push(path);
                } else if is_inside && metadata.is_symlink() {
                    create_symlink(&path.read_link()?, &replica)?;
                } else if may_be_rewritten
                    && copied_bytes < MAX_COPIED_TOTAL_BYTES
                    && let Ok(size) = fs::copy(&path, &replica)
                {
                    copied_bytes += size;
                    File::open(&replica)?.set_modified(metadata.modified()?)?;
                } else {
                    create_symlink(&path, &replica)?;
                }
            }
        }
        Ok(overlay)
    }

    pub fn map_path(&self, path: &Path) -> PathBuf {
        self.prefix.join(path.iter().skip(1).collect::<PathBuf>())
    }

    /// Replaces each overlay path in `text` with the original path.
    pub fn restore_paths(&self, text: &str) -> String {
        text.replace(&*self.prefix.to_string_lossy(), "")
    }

    pub fn restore_entry(&self, entry: &DatabaseEntry) -> DatabaseEntry {
        let restore = |path: &Path| self.restore_paths(&path.to_string_lossy());
        let arguments = entry.arguments.iter().flatten().map(|word| self.restore_paths(word));
        DatabaseEntry::new(
            restore(&entry.directory).as_ref(),
            &restore(&entry.file),
            arguments.collect(),
        )
    }

    pub fn restore_error(&self, mut error: DerivationError) -> DerivationError {
        if let DerivationError::ToolFailed { message, .. } = &mut error {
            *message = self.restore_paths(message);
        }
        error
    }

    /// Replaces the replicas with a symlink to `directory`, so that overlay paths in generated
    /// files resolve to the user's files.
    pub fn replace_with_link(&self, directory: &Path) -> io::Result<()> {
        let link = self.map_path(directory);
        fs::remove_dir_all(&self.prefix)?;
        fs::create_dir_all(link.parent().unwrap_or(&self.prefix))?;
        create_symlink(directory, &link)
    }
}
