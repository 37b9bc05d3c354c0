//! The profile files of a project, reloaded as they change.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use hotlens_engine::model::instrumentation_profile::Profile;
use rustc_hash::FxHashSet;

use super::candidate::ProfileCandidate;
use super::detect::{ProfileKind, identify_profile, may_be_profile};
use super::file::{ProfileFile, read_profile_file};
use super::grouping::{group_gcda_files, group_llvm_files};
use super::recordings::{RecordingMetadata, get_selection_path};
use super::sampled::SampleProfileFile;
use crate::config::settings::NamedProfile;
use crate::fs::file_stamp::FileStamp;
use crate::fs::walk::list_files;
use crate::fs::{canonicalize_path, display_path};
pub use crate::problem::profile::NOT_LLVM_PROFILE_MESSAGE;
use crate::problem::profile::ProfileError;
use crate::problem::{Cause, Problem};

#[derive(Default)]
struct ProfileEntry {
    /// The last version that was read successfully. It is kept when the file becomes unreadable.
    last_valid: Option<Arc<ProfileFile>>,
    /// A sample profile is loaded on demand, because that also loads its binaries.
    sample_file: Option<SampleProfileFile>,
    problem: Option<Problem>,
}

pub struct ProfileStore {
    root: PathBuf,
    /// Keyed by the path at which each file was found, which may be a symlink.
    entries: BTreeMap<PathBuf, ProfileEntry>,
    /// The most recently read file. A new file usually comes from another run of the same program.
    last_read: Weak<ProfileFile>,
}

impl ProfileStore {
    pub fn new(root: &Path) -> ProfileStore {
        ProfileStore { root: root.into(), entries: BTreeMap::new(), last_read: Weak::new() }
    }

    /// Returns the known paths that a change at `changed` may have affected.
    pub fn find_affected_paths(&self, changed: &Path) -> Vec<PathBuf> {
        let resolves_to_changed = |entry: &ProfileEntry| {
            entry.last_valid.as_ref().is_some_and(|file| file.path == changed)
        };
        let affected = self
            .entries
            .iter()
            .filter(|(path, entry)| path.starts_with(changed) || resolves_to_changed(entry));
        affected.map(|(path, _)| path.clone()).collect()
    }

    /// Reloads `path` if it is a profile, or if `is_configured` says that the user named it as one.
    /// Returns whether it is or was a profile.
    pub fn refresh(&mut self, path: &Path, is_configured: bool) -> bool {
        let is_known = self.entries.contains_key(path);
        let is_expected = is_known || is_configured;
        let stamp =
            if is_expected || may_be_profile(path) { FileStamp::from_path(path) } else { None };
        let kind = stamp.and_then(|stamp| identify_profile(path, stamp, is_expected));
        let stamp = match stamp {
            // An expected file of no known format gets the error of the counter readers.
            Some(stamp) if is_expected || kind.is_some() => stamp,
            _ => return self.entries.remove(path).is_some(),
        };
        if let Some(ProfileKind::Sampled(format)) = kind {
            let is_recording = RecordingMetadata::read_for_profile(path).is_some();
            let sample_file = Some(SampleProfileFile {
                path: canonicalize_path(path),
                format,
                is_recording,
                weight: 1,
                stamp,
            });
            self.entries
                .insert(path.into(), ProfileEntry { sample_file, ..ProfileEntry::default() });
            return true;
        }
        let previous_file = self
            .entries
            .get(path)
            .and_then(|entry| entry.last_valid.clone())
            .or(self.last_read.upgrade());
        let result = read_profile_file(path, stamp, previous_file.as_deref())
            .map(Arc::new)
            .map_err(|error| error.into_named_problem(path, &display_path(&self.root, path)));
        let entry = self.entries.entry(path.into()).or_default();
        match result {
            Ok(file) => {
                self.last_read = Arc::downgrade(&file);
                *entry = ProfileEntry { last_valid: Some(file), ..ProfileEntry::default() }
            }
            Err(problem) => entry.problem = Some(problem),
        }
        true
    }

    pub fn iter_canonical_paths(&self) -> impl Iterator<Item = &Path> {
        self.list_files(&[]).into_iter().map(|file| file.path.as_path())
    }

    fn list_entries_under<'s>(&'s self, named: &[PathBuf]) -> Vec<&'s ProfileEntry> {
        let is_selected =
            |path: &Path| named.is_empty() || named.iter().any(|named| path.starts_with(named));
        self.entries.iter().filter(|(path, _)| is_selected(path)).map(|(_, entry)| entry).collect()
    }

    /// Returns the readable files below the `named` paths, or all if `named` is empty. A file with
    /// several symlinks is listed once.
    fn list_files(&self, named: &[PathBuf]) -> Vec<&Arc<ProfileFile>> {
        let mut seen = BTreeSet::new();
        let readable = self
            .list_entries_under(named)
            .into_iter()
            .filter_map(|entry| entry.last_valid.as_ref());
        readable.filter(|file| seen.insert(&file.path)).collect()
    }

    /// Returns the sample profiles among the `named` files and directories, or all if `named` is
    /// empty. The newest is first.
    pub fn list_sample_profiles(&self, named: &[NamedProfile]) -> Vec<SampleProfileFile> {
        let list_files_under = |paths: &[PathBuf], weight: u64| {
            let files = self
                .list_entries_under(paths)
                .into_iter()
                .filter_map(|entry| entry.sample_file.clone());
            files.map(|file| SampleProfileFile { weight, ..file }).collect::<Vec<_>>()
        };
        let mut files = if named.is_empty() {
            list_files_under(&[], 1)
        } else {
            named
                .iter()
                .flat_map(|named| {
                    list_files_under(std::slice::from_ref(&named.path), named.weight.get())
                })
                .collect()
        };
        files.sort_by(|a, b| (b.modified(), &a.path).cmp(&(a.modified(), &b.path)));
        files.dedup_by(|a, b| a.path == b.path);
        files
    }

    /// Returns the problems of the `named` files and directories, or of all profiles if `named` is
    /// empty.
    pub fn list_problems(&self, named: &[PathBuf]) -> Vec<Problem> {
        let missing = named
            .iter()
            .filter(|&path| self.list_entries_under(std::slice::from_ref(path)).is_empty());
        let missing = missing.map(|path| {
            let error = if path.is_dir() {
                ProfileError::EmptyProfileDirectory
            } else {
                ProfileError::MissingProfile
            };
            error.into_named_problem(path, &display_path(&self.root, path))
        });
        self.list_entries_under(named)
            .into_iter()
            .filter_map(|entry| entry.problem.clone())
            .chain(missing)
            .collect()
    }

    /// Returns all candidates, newest first, without the files of the `excluded` candidates.
    pub fn find_candidates(&self, excluded: &[ProfileCandidate]) -> Vec<ProfileCandidate> {
        let excluded_files: FxHashSet<_> =
            excluded.iter().flat_map(|candidate| &candidate.files).map(|file| &file.path).collect();
        let mut files = self.list_files(&[]);
        files.retain(|file| !excluded_files.contains(&file.path));
        let (gcc_files, llvm_files) = files.into_iter().partition(|file| file.is_gcda());
        let mut candidates: Vec<_> = group_llvm_files(llvm_files)
            .chain(group_gcda_files(&self.root, gcc_files))
            .map(ProfileCandidate::from_files)
            .collect();
        candidates.sort_by_cached_key(|candidate| Reverse(candidate.get_modified_time()));
        candidates
    }

    /// Returns the paths that select `candidate`. If it has a directory to itself, returns that
    /// directory, which also selects later runs.
    pub fn get_candidate_paths(&self, candidate: &ProfileCandidate) -> Vec<NamedProfile> {
        let files = &candidate.files;
        let first = &files[0];
        let contains_all_files =
            |directory: &&Path| files.iter().all(|file| file.path.starts_with(directory));
        let is_exclusive_directory = |directory: &&Path| {
            files.len() > 1 && self.list_files(&[directory.into()]).len() == files.len()
        };
        let directory = match first.recording {
            Some(_) => get_selection_path(&first.path),
            None => first.path.ancestors().find(contains_all_files).filter(is_exclusive_directory),
        };
        let paths = directory.map_or_else(
            || files.iter().map(|file| &*file.path).collect(),
            |directory| vec![directory],
        );
        paths
            .into_iter()
            .map(|path| NamedProfile { path: path.into(), weight: NonZeroU64::MIN })
            .collect()
    }

    /// Returns the `named` files as one candidate, or `None` if none is readable. A file that is
    /// named twice counts once.
    pub fn create_named_candidate(&self, named: &[NamedProfile]) -> Option<ProfileCandidate> {
        let mut seen = BTreeSet::new();
        let mut candidate = ProfileCandidate::from_files(Vec::new());
        for NamedProfile { path, weight } in named {
            let found = self.list_files(std::slice::from_ref(path));
            // A merged file in a directory with raw files was made from them, and must not be
            // counted twice.
            let has_raw = found.iter().any(|file| file.program_signature.is_some());
            let selected = found
                .into_iter()
                .filter(|file| file.program_signature.is_some() == has_raw || file.is_gcda());
            for file in selected.filter(|file| seen.insert(&file.path)) {
                candidate.files.push(file.clone());
                if weight.get() > 1 {
                    candidate.weights.insert(file.path.clone(), weight.get());
                }
            }
        }
        candidate.files.sort_by_key(|file| file.is_gcda());
        (!candidate.files.is_empty()).then_some(candidate)
    }
}

/// Reads and merges the `named` files and directories, whose paths are canonical. Does not compare
/// them with a build.
pub fn merge_profiles(root: &Path, named: &[NamedProfile]) -> Result<Arc<Profile>, Problem> {
    let mut profiles = ProfileStore::new(root);
    let paths: Vec<PathBuf> = named.iter().map(|profile| profile.path.clone()).collect();
    for path in &paths {
        profiles.refresh(path, true);
        for file in list_files(path, 1, |_| true) {
            profiles.refresh(&file, false);
        }
    }
    let create_no_profile_problem = || ProfileError::NoLlvmProfile.into_problem(root);
    if let Some(problem) = profiles.list_problems(&paths).into_iter().next() {
        return Err(problem);
    }
    profiles
        .create_named_candidate(named)
        .ok_or_else(create_no_profile_problem)?
        .merge_llvm_profiles(root)?
        .ok_or_else(create_no_profile_problem)
}
