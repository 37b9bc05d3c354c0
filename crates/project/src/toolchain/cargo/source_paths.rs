//! Maps the source paths that rustc reports to files, and separates the project's from the others.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::fs::canonicalize_path;
use crate::fs::path_resolver::{PrefixMap, resolve_reported_path};
use crate::fs::project_scope::{OtherFiles, ProjectScope};

/// What determines the paths that one rustc invocation reports.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct SourcePaths {
    working_directory: PathBuf,
    prefix_maps: Vec<PrefixMap>,
    scope: ProjectScope,
}

impl SourcePaths {
    /// `target_directory` holds the sources that build scripts generate.
    pub fn new(
        working_directory: &Path,
        prefix_maps: &[PrefixMap],
        target_directory: &Path,
    ) -> SourcePaths {
        // The IR reader joins a relative path to the working directory, after rustc has mapped it.
        let with_absolute = |map: &PrefixMap| {
            let from = working_directory.join(&map.from);
            [PrefixMap { from, to: working_directory.join(&map.to) }, map.clone()]
        };
        SourcePaths {
            working_directory: working_directory.into(),
            prefix_maps: prefix_maps.iter().flat_map(with_absolute).collect(),
            scope: ProjectScope {
                generated_directory: Some(target_directory.into()),
                other_files: OtherFiles::ExceptRustDependencies {
                    working_directory: Some(working_directory.into()),
                },
                ..ProjectScope::default()
            },
        }
    }

    /// Returns the canonical path of `reported`, or `None` if it matches no existing file.
    pub fn resolve(&self, reported: &str) -> Option<PathBuf> {
        resolve_reported_path(Path::new(reported), &self.working_directory, &self.prefix_maps)
            .map(|path| canonicalize_path(&path))
    }

    /// Replaces each path in `files` that can be resolved with its canonical path.
    pub fn resolve_all(&self, files: &mut [String]) {
        for file in files {
            if let Some(path) = self.resolve(file) {
                *file = path.to_string_lossy().into_owned();
            }
        }
    }

    /// Whether `text` starts with the path of a generated file, or of a file in the standard
    /// library or a downloaded crate.
    pub fn is_external(&self, text: &str) -> bool {
        !self.scope.contains(Path::new(text))
    }

    pub fn is_project_file(&self, reported: &str) -> bool {
        self.resolve(reported).is_some_and(|path| self.scope.contains(&path))
    }
}
