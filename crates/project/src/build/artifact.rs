//! Build artifacts that describe the code: `.gcno` files and optimization records.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::fs::file_stamp::FileStamp;
use crate::fs::path_resolver::PathResolver;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ArtifactKind {
    Gcno,
    /// The optimization record of one compilation.
    OptRecord,
    LtoOptRecord,
}

impl ArtifactKind {
    pub fn from_path(path: &Path) -> Option<ArtifactKind> {
        let name = path.file_name()?.to_str()?;
        if let Some(stem) = name.strip_suffix(".opt-record.json.gz") {
            Some(if stem.ends_with(".ltrans") || stem.ends_with(".wpa") || stem.ends_with(".lto") {
                ArtifactKind::LtoOptRecord
            } else {
                ArtifactKind::OptRecord
            })
        } else if name.ends_with(".yaml") && name.contains("opt.ld.yaml") {
            Some(ArtifactKind::LtoOptRecord)
        } else if name.ends_with(".opt.yaml") {
            Some(ArtifactKind::OptRecord)
        } else if name.ends_with(".gcno") {
            Some(ArtifactKind::Gcno)
        } else {
            None
        }
    }
}

/// A build artifact. Two values for one path are equal while the file is unchanged.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Artifact {
    pub path: PathBuf,
    pub kind: ArtifactKind,
    pub(crate) stamp: FileStamp,
    pub(crate) resolver: Arc<PathResolver>,
}

impl Artifact {
    pub(super) fn new(path: &Path, resolver: &Arc<PathResolver>) -> Option<Artifact> {
        Some(Artifact {
            path: path.into(),
            kind: ArtifactKind::from_path(path)?,
            stamp: FileStamp::from_path(path)?,
            resolver: resolver.clone(),
        })
    }
}
