//! The state of an analysis: its jobs, active profiles and problems.

mod omission;

use std::path::PathBuf;

use hotlens_project::Problem;
use hotlens_project::build::BuildDescription;
use hotlens_project::build::cargo::CargoOptions;
use hotlens_project::config::settings::{HintsConfig, NamedProfile};

pub use self::omission::{Omission, UnitCounts};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Status {
    /// The session has ended after repeated panics. `problems` has the message.
    pub has_crashed: bool,
    /// Whether there are units to compile and the project directory is not trusted.
    pub needs_trust: bool,
    pub units: usize,
    pub unit_counts: UnitCounts,
    /// The number of compilations and sample profile loads since the session was last idle.
    pub jobs: usize,
    pub remaining_jobs: usize,
    /// The crate that cargo is compiling, or the sample profile that is being loaded.
    pub activity: Option<String>,
    pub build_description: BuildDescription,
    /// A shell command to run in the project root, if the build system is known.
    pub instrumented_build_command: Option<String>,
    /// Whether some units come from the build's `.gcno` files or optimization records.
    pub reads_artifacts: bool,
    /// The cargo options of the analyzed workspace build.
    pub cargo: Option<CargoOptions>,
    /// The profiles that were found, newest first.
    pub candidates: Vec<DiscoveredProfile>,
    /// The active instrumentation profile.
    pub profile: Option<ActiveProfile>,
    pub sample_profile: Option<ActiveSampleProfile>,
    /// The name of the profile that the active one is compared with.
    pub baseline: Option<String>,
    /// Whether the user selected the active profile. Otherwise the newest matching profile is
    /// active.
    pub is_profile_selected: bool,
    /// Whether the user has named the active profile or the baseline.
    pub has_named_profiles: bool,
    pub hints: HintsConfig,
    pub problems: Vec<Problem>,
    pub omissions: Vec<Omission>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ActiveProfile {
    /// Such as "a.profraw and 3 more".
    pub name: String,
    pub files: Vec<PathBuf>,
    /// The number of executed functions. `matched` of them match the build.
    pub executed: usize,
    pub matched: usize,
    /// The unmatched functions whose structural hash differs in the build.
    pub changed: Vec<String>,
    /// An executed function that the build does not define.
    pub unknown_example: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ActiveSampleProfile {
    pub name: String,
    pub files: Vec<PathBuf>,
    pub event: String,
    /// Whether every event was counted instead of sampled.
    pub is_counted: bool,
    pub samples: u64,
    /// The fraction of the total cost that is in project code.
    pub project_fraction: f64,
    pub has_stacks: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct DiscoveredProfile {
    pub name: String,
    /// The paths that select this profile as the active one or as the baseline.
    pub paths: Vec<NamedProfile>,
    pub state: ProfileState,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProfileState {
    Active,
    Baseline,
    Mismatched,
    Unused,
}

impl ActiveProfile {
    pub fn compute_matched_fraction(&self) -> f64 {
        self.matched as f64 / self.executed.max(1) as f64
    }
}

impl Status {
    pub fn is_idle(&self) -> bool {
        self.remaining_jobs == 0
    }
}

impl ProfileState {
    /// Returns the value of `standing` in the protocol.
    pub fn as_str(self) -> &'static str {
        match self {
            ProfileState::Active => "active",
            ProfileState::Baseline => "baseline",
            ProfileState::Mismatched => "of another build",
            ProfileState::Unused => "not used",
        }
    }
}
