//! The active profiles, in the output of `hotlens annotate` and in the server's status.

use std::path::Path;

use hotlens_analysis::status::{ActiveProfile, ActiveSampleProfile};
use hotlens_ide::format::numbers::round_float_error;
use serde::{Deserialize, Serialize};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ProfileJson {
    files: Vec<String>,
    executed: usize,
    matched: usize,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SampleProfileJson {
    files: Vec<String>,
    event: String,
    samples: u64,
    in_project: f64,
    has_stacks: bool,
}

pub fn convert_profile(
    profile: &ActiveProfile,
    format_path: impl Fn(&Path) -> String,
) -> ProfileJson {
    ProfileJson {
        files: profile.files.iter().map(|path| format_path(path)).collect(),
        executed: profile.executed,
        matched: profile.matched,
    }
}

pub fn convert_sample_profile(
    profile: &ActiveSampleProfile,
    format_path: impl Fn(&Path) -> String,
) -> SampleProfileJson {
    SampleProfileJson {
        files: profile.files.iter().map(|path| format_path(path)).collect(),
        event: profile.event.clone(),
        samples: profile.samples,
        in_project: round_float_error(profile.project_fraction),
        has_stacks: profile.has_stacks,
    }
}
