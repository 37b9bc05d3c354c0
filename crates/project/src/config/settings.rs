//! Loads `hotlens.toml` and applies the editor's overrides.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use hotlens_engine::inliner::InlineLimits;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::fs::read_text;
use crate::problem::environment::EnvironmentError;
use crate::problem::{Cause, Problem};

pub const FILE_NAME: &str = "hotlens.toml";
const DEFAULT_TIMEOUT_SECONDS: u32 = 900;

/// Paths are relative to the root.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The compilation database, or the directory that contains it.
    pub compile_commands: Option<PathBuf>,
    /// Replaces the compiler that the build names.
    pub compiler: Option<String>,
    /// Added to every compile command.
    pub flags: Vec<String>,
    /// The variables and goals that the user gives make, for deriving commands from a Makefile.
    pub make_arguments: Vec<String>,
    /// The files or directories to merge, instead of selecting a profile automatically.
    pub profiles: Vec<NamedProfile>,
    /// Like `profiles`, for the profile that the active one is compared with.
    pub baseline: Vec<NamedProfile>,
    /// The event to show from a profile that has several.
    pub event: Option<String>,
    /// Maps the directories of the machine that produced `.gcno` files or optimization records to
    /// local directories.
    pub path_map: BTreeMap<PathBuf, PathBuf>,
    pub jobs: Option<NonZeroUsize>,
    pub timeout_seconds: Option<NonZeroU32>,
    pub cargo: CargoSettings,
    pub hints: HintsConfig,
    pub diagnostics: DiagnosticsConfig,
    pub plan: InlineLimits,
}

/// A profile file, or a directory of them. Its counts are multiplied by `weight`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "ProfileSetting")]
pub struct NamedProfile {
    pub path: PathBuf,
    pub weight: NonZeroU64,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a profile is a path, or a table of `path` and a whole `weight` from 1 up"
)]
enum ProfileSetting {
    Plain(PathBuf),
    Weighted { path: PathBuf, weight: NonZeroU64 },
}

impl From<ProfileSetting> for NamedProfile {
    fn from(setting: ProfileSetting) -> NamedProfile {
        match setting {
            ProfileSetting::Plain(path) => NamedProfile { path, weight: NonZeroU64::MIN },
            ProfileSetting::Weighted { path, weight } => NamedProfile { path, weight },
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DiagnosticsConfig {
    pub missed_inlining: bool,
    pub dominant_target: bool,
    pub wrong_annotation: bool,
    pub stale_profile: bool,
    /// The maximum number of diagnostics of each kind in the project.
    pub limit: usize,
}

impl Default for DiagnosticsConfig {
    fn default() -> DiagnosticsConfig {
        DiagnosticsConfig {
            missed_inlining: true,
            dominant_target: true,
            wrong_annotation: true,
            stale_profile: true,
            limit: 10,
        }
    }
}

/// The cargo build to record, and to analyze when no profile selects another.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CargoSettings {
    pub profile: Option<String>,
    /// Cargo's arguments for packages, targets and features.
    pub arguments: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HintsConfig {
    pub frequencies: bool,
    pub time: bool,
    pub branches: bool,
    pub calls: bool,
    pub inlining: bool,
    pub lenses: bool,
}

impl Default for HintsConfig {
    fn default() -> HintsConfig {
        HintsConfig {
            frequencies: true,
            time: true,
            branches: true,
            calls: true,
            inlining: true,
            lenses: true,
        }
    }
}

impl Settings {
    /// Returns the maximum number of concurrent compiler processes.
    pub fn get_job_count(&self) -> usize {
        let cores = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        self.jobs.map_or(cores, |jobs| jobs.min(cores)).get()
    }

    pub fn get_timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.map_or(DEFAULT_TIMEOUT_SECONDS, u32::from).into())
    }

    /// Loads the settings file in `root`. `overrides` has the same keys as the file, and takes
    /// precedence.
    pub fn load(root: &Path, overrides: &Value) -> Result<Settings, Problem> {
        let path = root.join(FILE_NAME);
        let text = match read_text(&path) {
            Ok(text) => text,
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            Err(error) => {
                return Err(EnvironmentError::UnreadableSettings(error).into_problem(path));
            }
        };
        let convert_toml_error = |error: toml::de::Error| {
            let line = error.span().map_or(1, |span| text[..span.start].split('\n').count());
            EnvironmentError::InvalidSettings { line, error }.into_problem(&path)
        };
        // The file is first parsed without the overrides, so that errors have a line number.
        toml::from_str::<Settings>(&text).map_err(convert_toml_error)?;
        let mut merged = toml::from_str(&text).map_err(convert_toml_error)?;
        apply_overrides(&mut merged, overrides);
        Settings::deserialize(merged)
            .map_err(|error| EnvironmentError::InvalidEditorSettings(error).into_problem(path))
    }
}

fn apply_overrides(base: &mut Value, overrides: &Value) {
    match overrides {
        Value::Null => {}
        Value::Object(fields) => {
            if !base.is_object() {
                *base = Value::Object(Default::default());
            }
            for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
                apply_overrides(&mut base[key], value);
            }
        }
        _ => *base = overrides.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn load_settings(file: &str, overrides: Value) -> Result<Settings, String> {
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join(FILE_NAME), file).unwrap();
        Settings::load(root.path(), &overrides).map_err(|problem| problem.text)
    }

    #[test]
    fn editor_overrides_individual_keys() {
        let file =
            "\u{feff}compiler = 'clang-22'\r\n[hints]\r\ncalls = false\r\ninlining = false\r\n";
        let settings =
            load_settings(file, json!({"hints": {"calls": true}, "compiler": null})).unwrap();
        assert_eq!(settings.compiler.as_deref(), Some("clang-22"));
        assert_eq!(settings.hints, HintsConfig { inlining: false, ..HintsConfig::default() });
    }

    #[test]
    fn reports_name_of_unknown_setting() {
        let error = load_settings("jobs = 2\nprofile = 'a'\n", Value::Null).unwrap_err();
        assert!(error.starts_with("hotlens.toml:2: unknown field `profile`"), "{error}");
        assert!(
            load_settings("", json!({"hint": {}})).unwrap_err().contains("unknown field `hint`")
        );
    }

    #[test]
    fn rejects_trusted_key_in_project_settings() {
        assert!(
            load_settings("trusted = true", Value::Null)
                .unwrap_err()
                .contains("unknown field `trusted`")
        );
    }
}
