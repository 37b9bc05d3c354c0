//! Selects an instrumentation profile and a sample profile for each role: active and baseline.
//!
//! `catalog` lists the candidates, and `rules` chooses among them. `instrumented` and `sampled`
//! evaluate a candidate of their kind, and apply the selected one to the program.

pub(crate) mod catalog;
mod instrumented;
mod rules;
mod sample_loader;
mod sampled;

use std::path::Path;

use hotlens_analysis::status::DiscoveredProfile;
use hotlens_project::Problem;
use hotlens_project::profiles::candidate::ProfileCandidate;

use self::catalog::ProfileCatalog;
pub(crate) use self::instrumented::CompileProgress;
use self::instrumented::InstrumentedProfiles;
use self::sampled::{SampleCandidate, SampleProfiles};

/// A copy of the active profiles, which later changes to their files do not affect.
#[derive(Default)]
pub(crate) struct PinnedProfiles {
    instrumented: Option<ProfileCandidate>,
    sampled: Option<SampleCandidate>,
}

pub(crate) struct ProfileSelection {
    pub instrumented: InstrumentedProfiles,
    pub sampled: SampleProfiles,
}

impl ProfileSelection {
    /// `on_load` is called on a worker thread when a sample profile has been loaded.
    pub fn new(root: &Path, on_load: impl Fn() + Send + 'static) -> ProfileSelection {
        ProfileSelection {
            instrumented: InstrumentedProfiles::new(root),
            sampled: SampleProfiles::new(root, on_load),
        }
    }

    pub fn pin_active_profiles(&self) -> PinnedProfiles {
        PinnedProfiles {
            instrumented: self.instrumented.active.selected.clone(),
            sampled: self.sampled.active.selection.selected.clone(),
        }
    }

    pub fn list_selectable_profiles(&self, catalog: &ProfileCatalog) -> Vec<DiscoveredProfile> {
        let mut profiles = catalog.list_selectable_profiles(&self.instrumented.active);
        profiles.extend(catalog.list_selectable_profiles(&self.sampled.active.selection));
        profiles
    }

    pub fn format_baseline_name(&self, root: &Path) -> Option<String> {
        let instrumented = self.instrumented.baseline.selected.as_ref();
        let name = instrumented.map(|baseline| baseline.format_name(root));
        name.or_else(|| Some(self.sampled.baseline.describe_profile(root)?.name))
    }

    /// `has_all_cfgs` is whether every unit has been compiled or has failed.
    pub fn list_problems(&self, root: &Path, has_all_cfgs: bool) -> Vec<Problem> {
        let mut problems = self.instrumented.list_problems(has_all_cfgs);
        problems.extend(self.sampled.active.list_problems(root, has_all_cfgs));
        problems.extend(self.sampled.baseline.list_problems(root, has_all_cfgs));
        problems
    }
}
