//! A size-bounded key-value store in the cache directory, with one file for each entry.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_128;

use super::{VERSION, get_cache_directory};
use crate::fs::file_stamp::FileStamp;

const MAX_CACHE_BYTES: u64 = 2 << 30;

pub(crate) struct Cache {
    directory: Option<PathBuf>,
    max_bytes: u64,
    bytes_since_eviction: AtomicU64,
}

pub(crate) static CACHE: LazyLock<Cache> =
    LazyLock::new(|| Cache::new(get_cache_directory().ok(), MAX_CACHE_BYTES));

impl Cache {
    fn new(directory: Option<PathBuf>, max_bytes: u64) -> Cache {
        // The first write triggers eviction, so that many short-lived processes cannot grow the
        // cache without bound.
        Cache { directory, max_bytes, bytes_since_eviction: AtomicU64::new(max_bytes) }
    }

    fn get_entry_path(&self, key: u128) -> Option<PathBuf> {
        Some(self.directory.as_ref()?.join(format!("{:032x}.entry", key ^ u128::from(VERSION))))
    }

    pub fn get<T: DeserializeOwned>(&self, key: u128) -> Option<T> {
        let path = self.get_entry_path(key)?;
        let bytes = fs::read(&path).ok()?;
        let (checksum, content) = bytes.split_first_chunk()?;
        if u128::from_le_bytes(*checksum) != xxh3_128(content) {
            return None;
        }
        // Eviction is by modification time. If this update fails, the entry is only evicted
        // earlier.
        _ = File::options()
            .write(true)
            .open(&path)
            .and_then(|file| file.set_modified(SystemTime::now()));
        postcard::from_bytes(content).ok()
    }

    /// Stores `value` under `key`. A write error, as from a full disk or a read-only directory, is
    /// only logged.
    pub fn put(&self, key: u128, value: &impl Serialize) {
        if let Err(error) = self.write_entry(key, value) {
            tracing::warn!("cannot write to the cache: {error}");
        }
    }

    fn write_entry(&self, key: u128, value: &impl Serialize) -> io::Result<()> {
        let (Some(directory), Some(path)) = (&self.directory, self.get_entry_path(key)) else {
            return Ok(());
        };
        let content = postcard::to_vec(value).map_err(io::Error::other)?;
        fs::create_dir_all(directory)?;
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(&xxh3_128(&content).to_le_bytes())?;
        file.write_all(&content)?;
        file.persist(path)?;

        let size = content.len() as u64;
        if self.bytes_since_eviction.fetch_add(size, Ordering::Relaxed) + size > self.max_bytes / 16
        {
            self.bytes_since_eviction.store(0, Ordering::Relaxed);
            self.evict_entries(directory)?;
        }
        Ok(())
    }

    /// Removes the least recently used entries of `directory` that exceed `max_bytes`.
    fn evict_entries(&self, directory: &Path) -> io::Result<()> {
        let get_stamped_path =
            |entry: fs::DirEntry| Some((FileStamp::from_path(&entry.path())?, entry.path()));
        let mut entries: Vec<_> =
            fs::read_dir(directory)?.flatten().filter_map(get_stamped_path).collect();
        entries.sort_by_key(|(stamp, _)| std::cmp::Reverse(stamp.modified));
        let mut total_bytes = 0;
        for (stamp, path) in entries {
            total_bytes += stamp.size;
            if total_bytes > self.max_bytes {
                // Another server may have removed it first.
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn treats_corrupt_entry_as_cache_miss() {
        let directory = tempfile::tempdir().unwrap();
        let cache = Cache::new(Some(directory.path().into()), MAX_CACHE_BYTES);
        cache.put(1, &vec![7u8; 100]);
        assert_eq!(cache.get(1), Some(vec![7u8; 100]));
        let mut bytes = fs::read(cache.get_entry_path(1).unwrap()).unwrap();
        bytes[50] ^= 1;
        fs::write(cache.get_entry_path(1).unwrap(), bytes).unwrap();
        assert_eq!(cache.get::<Vec<u8>>(1), None);
    }

    #[test]
    fn evicts_least_recently_used_entry_first() {
        let directory = tempfile::tempdir().unwrap();
        let cache = Cache::new(Some(directory.path().into()), 2500);
        for key in [1, 2] {
            cache.put(key, &vec![0u8; 1000]);
            let file =
                File::options().write(true).open(cache.get_entry_path(key).unwrap()).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(key as u64)).unwrap();
        }
        assert!(cache.get::<Vec<u8>>(1).is_some());
        cache.put(3, &vec![0u8; 1000]);
        assert_eq!([1, 2, 3].map(|key| cache.get::<Vec<u8>>(key).is_some()), [true, false, true]);
    }
}
