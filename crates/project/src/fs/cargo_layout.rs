//! Recognizes the directories of the user's own cargo builds. Cargo does not document their layout,
//! so every function here may find nothing.

use std::path::Path;

/// Cargo creates one of these in a profile's directory before it builds.
const LOCK_FILES: [&str; 2] = [".cargo-lock", ".cargo-build-lock"];
const TARGET_MARKERS: [&str; 2] = [".rustc_info.json", "CACHEDIR.TAG"];
const INTERMEDIATE_DIRECTORIES: [&str; 4] = ["build", "deps", "incremental", ".fingerprint"];

fn is_profile_directory(directory: &Path) -> bool {
    LOCK_FILES.iter().any(|name| directory.join(name).exists())
}

/// Whether cargo keeps intermediate files in `directory`, which change throughout a build.
pub(crate) fn is_intermediate_directory(directory: &Path) -> bool {
    INTERMEDIATE_DIRECTORIES.iter().any(|name| directory.ends_with(name))
        && directory.parent().is_some_and(is_profile_directory)
}

pub(crate) fn is_incremental_cache(directory: &Path) -> bool {
    directory.ends_with("incremental") && is_intermediate_directory(directory)
}

/// Returns the innermost target directory that contains `file`.
pub(crate) fn find_target_directory(file: &Path) -> Option<&Path> {
    file.ancestors()
        .find(|directory| TARGET_MARKERS.iter().any(|name| directory.join(name).exists()))
}

pub(crate) fn find_profile_directory(file: &Path) -> Option<&Path> {
    file.ancestors().skip(1).find(|directory| is_profile_directory(directory))
}

/// Returns the cargo profile under which `file` was built.
pub(crate) fn find_profile_name(file: &Path) -> Option<&str> {
    let name = find_profile_directory(file)?.file_name()?.to_str()?;
    Some(if name == "debug" { "dev" } else { name })
}
