//! The options that make a build optimize with a profile.

use std::path::{Path, PathBuf};

use crate::fs::canonicalize_path;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct ProfileUse {
    /// The flags in command-line order, negations included, so that the compiler applies its own
    /// precedence.
    pub flags: Vec<String>,
    /// The value of the `-fprofile-use` in effect, which may be empty.
    instrumentation: Option<String>,
    uses_samples: bool,
    uses_branch_probabilities: bool,
    /// GCC's `-fprofile-dir` and `-fprofile-prefix-path`.
    data_directory: Option<String>,
    prefix_path: Option<String>,
}

impl ProfileUse {
    /// Records `flag` if it is a profile-use option, and returns whether it is.
    pub fn add_flag(&mut self, flag: &str) -> bool {
        let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
        match name {
            "-fprofile-use" | "-fprofile-instr-use" => self.instrumentation = Some(value.into()),
            "-fno-profile-use" | "-fno-profile-instr-use" => self.instrumentation = None,
            "-fprofile-sample-use" | "-fauto-profile" => self.uses_samples = true,
            "-fno-profile-sample-use" | "-fno-auto-profile" => self.uses_samples = false,
            "-fbranch-probabilities" => self.uses_branch_probabilities = true,
            "-fno-branch-probabilities" => self.uses_branch_probabilities = false,
            "-fprofile-dir" => self.data_directory = Some(value.into()),
            "-fprofile-prefix-path" => self.prefix_path = Some(value.into()),
            "-fprofile-correction"
            | "-fno-profile-correction"
            | "-fprofile-partial-training"
            | "-fno-profile-partial-training"
            | "-fprofile-values"
            | "-fno-profile-values"
            | "-fprofile-reorder-functions"
            | "-fno-profile-reorder-functions"
            | "-fprofile-reproducible"
            | "-fprofile-sample-accurate"
            | "-fno-profile-sample-accurate"
            | "-fprofile-remapping-file" => {}
            _ => return false,
        }
        self.flags.push(flag.into());
        true
    }

    pub fn is_active(&self) -> bool {
        self.instrumentation.is_some() || self.uses_samples || self.uses_branch_probabilities
    }

    /// The indexed profile that clang reads.
    pub fn find_indexed_profile(&self, directory: &Path) -> Option<PathBuf> {
        let path = canonicalize_path(&directory.join(self.instrumentation.as_ref()?));
        Some(if path.is_dir() { path.join("default.profdata") } else { path })
    }

    /// The paths at which GCC may look for the `.gcda` file of the object named `base`.
    pub fn list_gcda_paths(&self, directory: &Path, base: &str) -> Vec<PathBuf> {
        if self.instrumentation.is_none() && !self.uses_branch_probabilities {
            return Vec::new();
        }
        let mut paths = vec![directory.join(format!("{base}.gcda"))];
        for profile_path in self.instrumentation.iter().chain(&self.data_directory) {
            let profile_path = directory.join(profile_path);
            let prefix = self.prefix_path.as_deref();
            paths.extend([
                profile_path.join(format!("{base}.gcda")),
                get_gcda_path(&profile_path, directory, base, prefix),
                profile_path,
            ]);
        }
        paths
    }
}

/// Returns the path of the `.gcda` file in `profile_directory`. GCC names it after the object's
/// full path without `prefix`.
pub(crate) fn get_gcda_path(
    profile_directory: &Path,
    directory: &Path,
    base: &str,
    prefix: Option<&str>,
) -> PathBuf {
    let name = match base.strip_prefix('/') {
        Some(absolute) => absolute.into(),
        None => {
            let path = format!("{}/{base}", directory.display());
            let stripped = prefix.and_then(|prefix| path.strip_prefix(prefix));
            let parts = stripped.map_or(&*path, |rest| rest.trim_start_matches('/')).split('/');
            parts.map(|part| if part == ".." { "^" } else { part }).collect::<Vec<_>>().join("#")
        }
    };
    profile_directory.join(name + ".gcda")
}
