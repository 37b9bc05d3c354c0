//! A set of instrumentation profile files that can be selected as the active profile.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use hotlens_engine::model::instrumentation_profile::Profile;

use super::file::{ProfileFile, get_latest_modified_time};
use super::recordings::get_display_name;
use crate::fs::display_path;
use crate::plural::format_and_more;
use crate::problem::profile::ProfileError;
use crate::problem::{Cause, Problem};

/// A set of files that merge into one profile.
#[derive(Debug, Clone)]
pub struct ProfileCandidate {
    pub files: Vec<Arc<ProfileFile>>,
    /// The weights greater than 1, keyed by path.
    pub weights: BTreeMap<PathBuf, u64>,
}

/// Two candidates are equal if they have the same weights and the same files, and no file was
/// reloaded.
impl PartialEq for ProfileCandidate {
    fn eq(&self, other: &ProfileCandidate) -> bool {
        self.files.iter().map(Arc::as_ptr).eq(other.files.iter().map(Arc::as_ptr))
            && self.weights == other.weights
    }
}

impl ProfileCandidate {
    pub fn from_files(files: Vec<Arc<ProfileFile>>) -> ProfileCandidate {
        ProfileCandidate { files, weights: BTreeMap::new() }
    }

    /// Returns whether both candidates are raw files in one directory, as a program and its shared
    /// libraries write them.
    pub fn is_in_same_directory(&self, other: &ProfileCandidate) -> bool {
        let first = &self.files[0];
        let other = &other.files[0];
        first.program_signature.is_some()
            && other.program_signature.is_some()
            && first.path.parent() == other.path.parent()
    }

    pub fn get_modified_time(&self) -> Option<SystemTime> {
        get_latest_modified_time(&self.files)
    }

    pub fn is_gcc_profile(&self) -> bool {
        self.files.iter().all(|file| file.is_gcda())
    }

    /// Returns the weighted sum of the LLVM profiles, or `None` if there are none.
    pub fn merge_llvm_profiles(&self, root: &Path) -> Result<Option<Arc<Profile>>, Problem> {
        let mut files = self.files.iter().filter(|file| !file.is_gcda());
        let Some(first) = files.next() else { return Ok(None) };
        let apply_weight = |file: &ProfileFile| {
            let weight = self.weights.get(&file.path);
            weight
                .map_or(file.profile.clone(), |&weight| Arc::new(file.profile.scale_counts(weight)))
        };
        let mut sum = apply_weight(first);
        for file in files {
            Arc::make_mut(&mut sum).merge(&apply_weight(file)).map_err(|_| {
                let first = display_path(root, &first.path);
                ProfileError::InstrumentationMismatch { first }
                    .into_named_problem(&file.path, &display_path(root, &file.path))
            })?;
        }
        Ok(Some(sum))
    }

    /// Returns a name for use in a sentence, such as "a.profraw and 3 more".
    pub fn format_name(&self, root: &Path) -> String {
        if self.files.iter().all(|file| file.recording.is_some()) {
            return get_display_name(&self.files[0].path).into();
        }
        let path = &self.files[0].path;
        let weight_prefix =
            self.weights.get(path).map_or(String::new(), |weight| format!("{weight} × "));
        weight_prefix + &display_path(root, path) + &format_and_more(self.files.len())
    }
}
