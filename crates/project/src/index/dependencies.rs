//! The dependencies of a compilation: the files that it read, and the absence of files that would
//! shadow them.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use memchr::memmem;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::fs::canonicalize_path;
use crate::fs::file_stamp::is_unchanged_since;
use crate::fs::source_cache::SourceCache;
use crate::fs::source_file::SourceFile;

/// Bounds the search below an include directory, which may have symlink cycles.
const MAX_INCLUDE_DEPTH: usize = 8;
/// Directives that name a file that the compiler's header list omits, or that need not exist.
const PROBING_DIRECTIVES: [&str; 2] = ["__has_include", "embed"];

/// The hash of a file name or a directory name.
type NameHash = u64;

fn hash_name(name: &OsStr) -> NameHash {
    xxh3_64(name.as_encoded_bytes())
}

/// The names of the files that a compilation looked up. A new file with one of these names may
/// change its result.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct IncludedNames(Vec<NameHash>);

impl IncludedNames {
    fn new<'p>(names: impl Iterator<Item = &'p OsStr>) -> IncludedNames {
        IncludedNames(names.map(hash_name).collect::<BTreeSet<_>>().into_iter().collect())
    }

    pub fn contains_file_name(&self, path: &Path) -> bool {
        path.file_name().is_some_and(|name| self.0.binary_search(&hash_name(name)).is_ok())
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Dependencies {
    /// Each path as the compiler reported it, with the digest of its content.
    files: Vec<(PathBuf, u128)>,
    pub file_names: IncludedNames,
    directory_names: IncludedNames,
    /// The include path, and the directory of each file that can include another relative to
    /// itself.
    pub search_directories: BTreeSet<PathBuf>,
    /// The digest of the paths below `search_directories` that consist of `directory_names` and
    /// `file_names`.
    candidates_digest: u128,
}

/// Reads each file and lists each directory once for all units.
#[derive(Default)]
pub struct FileCache {
    pub sources: SourceCache,
    listings: Mutex<FxHashMap<PathBuf, (SystemTime, Arc<DirectoryListing>)>>,
}

type DirectoryListing = FxHashMap<NameHash, PathBuf>;

impl FileCache {
    /// Drops the cached listing of the parent of each path in `changed`. A modification time may be
    /// too coarse to show the change.
    pub fn invalidate_listings(&self, changed: &BTreeSet<PathBuf>) {
        let mut listings = self.listings.lock();
        for directory in changed.iter().filter_map(|path| path.parent()) {
            listings.remove(directory);
        }
    }

    fn list_directory(&self, directory: &Path) -> Option<Arc<DirectoryListing>> {
        let modified =
            directory.metadata().ok().filter(|metadata| metadata.is_dir())?.modified().ok()?;
        if let Some((_, listing)) =
            self.listings.lock().get(directory).filter(|cached| cached.0 == modified)
        {
            return Some(listing.clone());
        }
        let entries = directory.read_dir().ok()?.flatten();
        let listing = Arc::new(
            entries
                .map(|entry| (hash_name(&entry.file_name()), entry.path()))
                .collect::<DirectoryListing>(),
        );
        self.listings.lock().insert(directory.into(), (modified, listing.clone()));
        Some(listing)
    }
}

impl Dependencies {
    /// Collects the dependencies of a compilation that began at `start_time` and read `paths`. Also
    /// returns the current versions of the files, and whether all are unchanged since `start_time`.
    pub fn collect(
        mut paths: BTreeSet<PathBuf>,
        include_path: BTreeSet<PathBuf>,
        start_time: SystemTime,
        cache: &FileCache,
    ) -> (Dependencies, Vec<Arc<SourceFile>>, bool) {
        let probed: Vec<PathBuf> = paths.iter().flat_map(|path| find_probed_paths(path)).collect();
        let parents: BTreeSet<_> = paths.iter().filter_map(|path| path.parent()).collect();
        let iter_named_paths = || paths.iter().chain(&probed);
        let mut dependencies = Dependencies {
            file_names: IncludedNames::new(iter_named_paths().filter_map(|path| path.file_name())),
            directory_names: IncludedNames::new(
                iter_named_paths().filter_map(|path| path.parent()).flatten(),
            ),
            search_directories: include_path
                .iter()
                .map(PathBuf::as_path)
                .chain(parents)
                .map(canonicalize_path)
                .collect(),
            ..Dependencies::default()
        };
        let candidates = dependencies.find_candidates(cache);
        dependencies.candidates_digest = digest_paths(&candidates);
        for path in &probed {
            paths.extend(
                dependencies.search_directories.iter().map(|directory| directory.join(path)),
            );
        }

        let files;
        (dependencies.files, files) = paths
            .into_iter()
            .filter_map(|path| {
                cache.sources.load_current(&path).map(|file| ((path, file.digest), file))
            })
            .unzip::<_, _, _, Vec<_>>();
        let existing_candidates = candidates.iter().filter(|path| path.is_file());
        let is_current = files
            .iter()
            .map(|file| &file.path)
            .chain(existing_candidates)
            .all(|path| is_unchanged_since(path, start_time));
        (dependencies, files, is_current)
    }

    pub fn iter_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().map(|(path, _)| path)
    }

    /// Returns the files, or `None` if one has changed or an `#include` could now resolve to
    /// another file.
    pub fn verify(&self, cache: &FileCache) -> Option<Vec<Arc<SourceFile>>> {
        let get_unchanged = |(path, digest): &(PathBuf, u128)| {
            cache.sources.load_current(path).filter(|file| file.digest == *digest)
        };
        let files = self.files.iter().map(get_unchanged).collect::<Option<_>>()?;
        (digest_paths(&self.find_candidates(cache)) == self.candidates_digest).then_some(files)
    }

    /// Returns a superset of the paths that an `#include` of the compilation could resolve to.
    fn find_candidates(&self, cache: &FileCache) -> Vec<PathBuf> {
        let mut candidates = Vec::new();
        let mut visited = self.search_directories.clone();
        let mut pending: Vec<_> = visited.iter().map(|directory| (directory.clone(), 0)).collect();
        while let Some((directory, depth)) = pending.pop() {
            let Some(listing) = cache.list_directory(&directory) else { continue };
            candidates
                .extend(self.file_names.0.iter().filter_map(|name| listing.get(name)).cloned());
            for child in self.directory_names.0.iter().filter_map(|name| listing.get(name)) {
                if depth < MAX_INCLUDE_DEPTH && visited.insert(child.clone()) {
                    pending.push((child.clone(), depth + 1));
                }
            }
        }
        candidates
    }
}

fn digest_paths(paths: &[PathBuf]) -> u128 {
    paths.iter().fold(0, |digest, path| digest ^ xxh3_128(path.as_os_str().as_encoded_bytes()))
}

/// The operands of `__has_include`, `__has_embed` and `#embed` in the file at `path`.
fn find_probed_paths(path: &Path) -> Vec<PathBuf> {
    let content = if path.is_file() { std::fs::read(path).unwrap_or_default() } else { Vec::new() };
    let parse_operand = |start: usize| {
        let rest = &content[start..];
        let rest = rest.strip_prefix(b"_next").unwrap_or(rest).trim_ascii_start();
        let rest = rest.strip_prefix(b"(").unwrap_or(rest).trim_ascii_start();
        let rest = rest.strip_prefix(b"\"").or(rest.strip_prefix(b"<"))?;
        let operand = &rest[..memchr::memchr3(b'"', b'>', b'\n', rest)?];
        Some(PathBuf::from(str::from_utf8(operand).ok()?))
    };
    let starts = PROBING_DIRECTIVES.iter().flat_map(|directive| {
        memmem::find_iter(&content, directive).map(|index| index + directive.len())
    });
    starts.filter_map(parse_operand).collect()
}
