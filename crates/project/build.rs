//! Derives the cache version from the code that produces cached data, so that all binaries built
//! from the same sources share a cache.

use std::path::{Path, PathBuf};
use std::{fs, io};

use xxhash_rust::xxh3::Xxh3;

/// Relative to this package. A published package contains only `src`, and its version identifies
/// the other inputs.
const INPUTS: [&str; 5] =
    ["src", "../engine/src", "../formats/src", "../lowering/src", "../../Cargo.lock"];

fn hash_tree(path: &Path, hasher: &mut Xxh3) -> io::Result<()> {
    if path.is_file() {
        hasher.update(path.as_os_str().as_encoded_bytes());
        hasher.update(&fs::read(path)?);
    } else if path.is_dir() {
        let mut entries = Vec::new();
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            // Editors and file managers leave hidden files.
            if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                entries.push(entry.path());
            }
        }
        entries.sort_unstable();
        entries.iter().try_for_each(|entry| hash_tree(entry, hasher))?;
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let mut hasher = Xxh3::new();
    hasher.update(env!("CARGO_PKG_VERSION").as_bytes());
    for input in INPUTS.map(PathBuf::from).iter().filter(|input| input.exists()) {
        println!("cargo::rerun-if-changed={}", input.display());
        hash_tree(input, &mut hasher)?;
    }
    println!("cargo::rustc-env=HOTLENS_CACHE_VERSION={}", hasher.digest());
    Ok(())
}
