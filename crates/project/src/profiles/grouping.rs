//! Groups instrumentation profile files by the build that wrote them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::file::{ProfileFile, get_latest_modified_time};
use crate::build::BUILD_DIRECTORY_MARKERS;
use crate::fs::file_kind::is_source;

type ProfileFiles = Vec<Arc<ProfileFile>>;

/// Groups the raw files of one program in one directory, and the files of one recording.
pub(super) fn group_llvm_files(
    files: Vec<&Arc<ProfileFile>>,
) -> impl Iterator<Item = ProfileFiles> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        let group_path = if file.program_signature.is_some() {
            file.path.with_file_name("")
        } else {
            file.path.clone()
        };
        let signature = if file.recording.is_some() { None } else { file.program_signature };
        groups.entry((group_path, signature)).or_default().push(file.clone());
    }
    groups.into_values()
}

/// Returns the name of a source file, or of a file that is named after its object file, without
/// extensions.
pub fn get_unit_name(path: &Path) -> &str {
    let stem = path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
    let name = stem.rsplit('#').next().unwrap_or_default();
    match name.rsplit_once('.') {
        Some((stem, _)) if is_source(Path::new(name)) => stem,
        _ => name,
    }
}

/// Groups `.gcda` files by build. A build may span many directories, but two directories that
/// contain the same unit belong to different builds.
pub(super) fn group_gcda_files(root: &Path, files: Vec<&Arc<ProfileFile>>) -> Vec<ProfileFiles> {
    let mut build_roots = BTreeMap::new();
    let mut by_directory = BTreeMap::<&Path, ProfileFiles>::new();
    for (file, directory) in files.into_iter().filter_map(|file| Some((file, file.path.parent()?)))
    {
        let is_build_root = |ancestor: &&Path| {
            *ancestor != root
                && BUILD_DIRECTORY_MARKERS.iter().any(|marker| ancestor.join(marker).exists())
        };
        let build_root = build_roots
            .entry(directory)
            .or_insert_with(|| directory.ancestors().find(is_build_root).unwrap_or(directory));
        by_directory.entry(build_root).or_default().push(file.clone());
    }
    let mut directory_groups: Vec<ProfileFiles> = by_directory.into_values().collect();
    directory_groups.sort_by_key(|files| Reverse(get_latest_modified_time(files)));
    let mut builds = Vec::<(ProfileFiles, FxHashSet<_>)>::new();
    for files in &directory_groups {
        let iter_functions = || {
            files.iter().flat_map(|file| {
                let name = get_unit_name(&file.path).rsplit('-').next();
                file.profile.records.keys().map(move |key| (name, key.name))
            })
        };
        let is_compatible = |(build_files, known_functions): &&mut (ProfileFiles, FxHashSet<_>)| {
            build_files[0].recording.is_none()
                && files[0].recording.is_none()
                && !iter_functions().any(|function| known_functions.contains(&function))
        };
        match builds.iter_mut().find(is_compatible) {
            Some((build_files, known_functions)) => {
                build_files.extend(files.iter().cloned());
                known_functions.extend(iter_functions());
            }
            None => builds.push((files.clone(), iter_functions().collect())),
        }
    }
    for (files, _) in &mut builds {
        files.sort_by(|a, b| a.path.cmp(&b.path));
    }
    builds.into_iter().map(|(files, _)| files).collect()
}
