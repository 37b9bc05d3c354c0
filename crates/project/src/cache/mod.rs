//! The user's cache directory. Anything in it that is not locked can be deleted at any time.

pub(crate) mod private_directory;
pub(crate) mod store;

use std::io;
use std::path::PathBuf;

use etcetera::BaseStrategy;

use crate::fs::canonicalize_path;

/// A hash of the code that produces cached data, from `build.rs`.
pub(crate) const VERSION: u64 = match u64::from_str_radix(env!("HOTLENS_CACHE_VERSION"), 10) {
    Ok(version) => version,
    Err(_) => panic!("HOTLENS_CACHE_VERSION is not a decimal number"),
};

pub(crate) fn get_cache_directory() -> io::Result<PathBuf> {
    Ok(canonicalize_path(
        &etcetera::choose_base_strategy().map_err(io::Error::other)?.cache_dir().join("hotlens"),
    ))
}
