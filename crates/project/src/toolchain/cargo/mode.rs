//! The kinds of private build, which differ in the flags that the wrapper adds.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum BuildMode {
    /// Plain `-Cprofile-generate`, as in a build outside Hotlens.
    ProfileGenerate,
    /// `-Cprofile-generate` with options that preserve branches, for profiles that only Hotlens
    /// reads.
    Recording,
    /// Debug information for perf, without instrumentation or analysis.
    Sampling,
    /// `-Cinstrument-coverage`.
    Coverage,
    Remarks,
    /// The inline remarks of a build with one change.
    WhatIf(CargoVariant),
}

impl BuildMode {
    pub(super) fn collects_remarks(&self) -> bool {
        matches!(self, BuildMode::Remarks | BuildMode::WhatIf(_))
    }

    pub(super) fn uses_recording_flags(&self) -> bool {
        *self == BuildMode::Recording
            || matches!(self, BuildMode::WhatIf(variant) if variant.uses_recording_flags())
    }

    pub(super) fn keeps_profile_use_flags(&self) -> bool {
        matches!(
            self,
            BuildMode::Remarks
                | BuildMode::Sampling
                | BuildMode::WhatIf(CargoVariant::Edited { .. })
        )
    }

    /// Cargo does not know of the flags that the wrapper adds, so each mode needs a directory.
    pub(super) fn get_directory_name(&self) -> &'static str {
        match self {
            BuildMode::ProfileGenerate => "profile-generate",
            BuildMode::Recording => "recording",
            BuildMode::Sampling => "sampling",
            BuildMode::Coverage => "coverage",
            BuildMode::Remarks => "remarks",
            BuildMode::WhatIf(variant) => variant.get_directory_name(),
        }
    }

    pub(super) fn get_target_directory(&self, build_directory: &Path) -> PathBuf {
        build_directory.join(self.get_directory_name()).join("target")
    }

    pub(super) fn get_analysis_directory(&self, build_directory: &Path) -> PathBuf {
        build_directory.join(self.get_directory_name()).join("analyses")
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum CargoVariant {
    /// The baseline for a recorded profile, which matches only a build with the recording's flags.
    RecordingBaseline,
    ProfileUse {
        profile: PathBuf,
        uses_recording_flags: bool,
    },
    Edited {
        original: PathBuf,
        copy: PathBuf,
    },
}

impl CargoVariant {
    fn get_directory_name(&self) -> &'static str {
        match self {
            CargoVariant::RecordingBaseline => "recording-baseline",
            CargoVariant::ProfileUse { .. } => "profile-use",
            CargoVariant::Edited { .. } => "edited",
        }
    }

    pub(super) fn uses_recording_flags(&self) -> bool {
        matches!(
            self,
            CargoVariant::RecordingBaseline
                | CargoVariant::ProfileUse { uses_recording_flags: true, .. }
        )
    }

    /// Returns whether a crate's output can differ between two what-if builds of this variant.
    pub(super) fn affects_crate(&self, is_local: bool) -> bool {
        matches!(self, CargoVariant::ProfileUse { .. })
            || is_local && matches!(self, CargoVariant::Edited { .. })
    }
}
