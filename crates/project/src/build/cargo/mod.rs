//! Cargo workspaces: their root, their output directories and the options of their builds.

pub mod build_detection;
mod fingerprint;
mod options;

use std::path::{Path, PathBuf};

pub use self::options::{CargoAction, CargoOptions};
use crate::config::settings::CargoSettings;
use crate::fs::{canonicalize_path, read_text};

pub(crate) const MANIFEST: &str = "Cargo.toml";
pub(crate) const LOCK_FILE: &str = "Cargo.lock";

/// Whether a change to this path can change what cargo builds.
pub fn is_input(root: &Path, path: &Path) -> bool {
    const NAMES: [&str; 5] =
        [MANIFEST, LOCK_FILE, "config.toml", "rust-toolchain", "rust-toolchain.toml"];
    let is_build_output =
        path.strip_prefix(root).is_ok_and(|path| path.iter().any(|part| part == "target"));
    !is_build_output && (is_source(path) || NAMES.iter().any(|name| path.ends_with(name)))
}

pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rs")
}

/// Returns the workspace root of the package in `directory`. Does not ask cargo, which would run
/// the toolchain that the possibly untrusted project names.
pub(crate) fn find_workspace_root(directory: &Path) -> PathBuf {
    let includes_package = |ancestor: &&Path| {
        let manifest: Option<toml::Table> =
            read_text(&ancestor.join(MANIFEST)).ok().and_then(|text| text.parse().ok());
        manifest.as_ref().and_then(|manifest| manifest.get("workspace")).is_some_and(|workspace| {
            let mut excluded =
                workspace.get("exclude").and_then(toml::Value::as_array).into_iter().flatten();
            !excluded.any(|path| {
                path.as_str().is_some_and(|path| directory.starts_with(ancestor.join(path)))
            })
        })
    };
    directory.ancestors().find(includes_package).unwrap_or(directory).into()
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Workspace {
    /// The canonical path of the manifest in the project's root.
    pub manifest: PathBuf,
    pub settings: CargoSettings,
}

impl Workspace {
    pub fn get_directory(&self) -> &Path {
        self.manifest.parent().unwrap_or(&self.manifest)
    }

    /// Returns the user's configured target directory, without running a process.
    pub fn find_output_directories(&self) -> Vec<PathBuf> {
        let config = cargo_config2::Config::load_with_cwd(self.get_directory()).ok();
        let directory = config.and_then(|config| config.build.target_dir);
        Vec::from_iter(directory.as_deref().map(canonicalize_path))
    }

    /// Returns the user's `build.build-dir`. If that contains `{workspace-path-hash}`, whose value
    /// only cargo can compute, returns the directory above the hash.
    fn find_intermediate_directory(&self) -> Option<PathBuf> {
        let config = cargo_config2::Config::load_with_cwd(self.get_directory()).ok()?;
        let mut directory = PathBuf::new();
        for component in config.build.build_dir.as_ref()? {
            let mut name = component.to_str()?.to_owned();
            if name.contains("{workspace-path-hash}") {
                break;
            }
            name = name
                .replace("{workspace-root}", find_workspace_root(self.get_directory()).to_str()?);
            if name.contains("{cargo-cache-home}") {
                name = name.replace("{cargo-cache-home}", config.cargo_home()?.to_str()?);
            }
            directory.push(name);
        }
        Some(canonicalize_path(&directory))
    }
}
