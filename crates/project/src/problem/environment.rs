//! Errors in settings and in file system access.

use std::io;
use std::path::PathBuf;

use strum::IntoStaticStr;
use thiserror::Error;

use super::{Cause, ProblemKind};

/// The message follows the name of the file.
#[derive(Debug, Error)]
pub(crate) enum ReadError {
    #[error("is larger than the limit of {} GiB", .max_bytes >> 30)]
    TooLarge { max_bytes: u64 },
    #[error("cannot be read: {0}")]
    Io(#[from] io::Error),
}

#[derive(Debug, Error, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum EnvironmentError {
    #[error("hotlens.toml cannot be read: {0}.")]
    UnreadableSettings(io::Error),
    #[error("hotlens.toml:{line}: {}.", .error.message())]
    InvalidSettings { line: usize, error: toml::de::Error },
    #[error("The editor's Hotlens settings are invalid: {0}.")]
    InvalidEditorSettings(serde_json::Error),
    #[error(
        "{directory} cannot be watched, so changes take a few seconds to show: {cause}. On \
         Linux, raise the limits under fs.inotify."
    )]
    WatchFailed { directory: PathBuf, cause: String },
}

impl Cause for EnvironmentError {
    fn kind(&self) -> ProblemKind {
        match self {
            EnvironmentError::WatchFailed { .. } => ProblemKind::FileWatcher,
            _ => ProblemKind::Settings,
        }
    }
}
