//! An immutable snapshot of the analysis state of a project.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hotlens_engine::model::cfg_counts::CfgCounts;
use hotlens_engine::model::instrumentation_profile::Profile;
use hotlens_project::build::Build;
use hotlens_project::config::settings::Settings;
use hotlens_project::toolchain::BuildConfiguration;

use crate::counts::ProgramCounts;
use crate::inline_plan::{InlinePlans, PlanCache};
use crate::matching::ChangedFunction;
use crate::memo::{Derived, Shared, share};
use crate::program::{DefinitionId, Program};
use crate::remarks::index::RemarkIndex;
use crate::samples::ProgramSamples;
use crate::status::{Omission, Status};

#[derive(Clone, Default)]
pub struct Snapshot {
    pub root: PathBuf,
    pub status: Status,
    pub program: Arc<Program>,
    pub counts: Option<Arc<ProgramCounts>>,
    pub remarks: Arc<RemarkIndex>,
    pub samples: Option<Arc<ProgramSamples>>,
    pub plan_cache: PlanCache,
    pub plans: Derived<Option<InlinePlans>>,
    /// The same project under the baseline profile.
    pub baseline: Option<Arc<Snapshot>>,
    /// The name of a profile, and the functions that have changed since it was recorded.
    pub stale: Option<Arc<(String, Vec<ChangedFunction>)>>,
    pub build: Arc<Build>,
    pub build_configuration: Option<BuildConfiguration>,
    pub settings: Arc<Settings>,
    /// Whether units are missing that may contain more copies of functions defined in headers.
    pub has_missing_units: bool,
}

impl Snapshot {
    /// Returns the sorted paths of the sources and headers that have code.
    pub fn iter_source_paths(&self) -> impl Iterator<Item = &Path> {
        self.program.iter_paths()
    }

    /// Returns the names and versions of the compilers.
    pub fn list_compilers(&self) -> BTreeSet<&str> {
        self.program
            .units
            .iter()
            .map(|unit| unit.compiled.value.producer.as_str())
            .filter(|name| !name.is_empty())
            .collect()
    }

    /// Returns the inline plans under the instrumentation profile, or else under the counts that
    /// are inferred from samples.
    pub fn get_inline_plans(&self) -> Option<&InlinePlans> {
        let create_plans = || {
            let counts = match &self.counts {
                Some(counts) => counts,
                None => self.samples.as_ref()?.get_synthetic_counts(),
            };
            Some(InlinePlans::new(counts, &self.remarks, self.settings.plan, &self.plan_cache))
        };
        self.plans.0.get_or_init(create_plans).as_ref()
    }

    /// Returns the CFG counts of `definition`, inferred from samples if there is no instrumentation
    /// profile.
    pub(crate) fn get_cfg_counts(&self, definition: DefinitionId) -> Option<&CfgCounts> {
        match &self.counts {
            Some(counts) => Some(&counts.get_function_counts(definition).ok()?.flow),
            None => Some(&self.samples.as_ref()?.get_sampled_counts(definition)?.counts),
        }
    }

    pub fn has_profile(&self) -> bool {
        self.counts.is_some() || self.samples.is_some()
    }

    /// Returns whether `path` has code in any unit.
    pub fn covers_file(&self, path: &Path) -> bool {
        self.program.get_file(path).is_some()
    }

    /// Returns the sum of the active LLVM profiles. If their files do not identify the compiler
    /// version, it is taken from the build.
    pub fn get_merged_llvm_profile(&self) -> Option<Arc<Profile>> {
        let mut profile = self.counts.as_ref()?.resolved.llvm_profile.clone()?;
        if profile.compiler_versions.is_none() {
            let mut units = self
                .program
                .units
                .iter()
                .filter(|unit| unit.compiled.value.instrumentation == profile.instrumentation);
            let compilers = units.find_map(|unit| unit.compiled.value.compiler_versions.clone());
            Arc::make_mut(&mut profile).compiler_versions = compilers;
        }
        Some(profile)
    }

    /// Returns whether hints, views or diagnostics can differ from those of `other`.
    pub fn needs_refresh(&self, other: &Snapshot) -> bool {
        self.get_inputs() != other.get_inputs()
    }

    /// The pattern is exhaustive, so that a new field does not compile until it is listed here.
    pub(crate) fn get_inputs(&self) -> SnapshotInputs {
        let Snapshot {
            status,
            program,
            counts,
            remarks,
            samples,
            baseline,
            stale,
            settings,
            has_missing_units,
            // These are constant, derived, or read only when a what-if build starts.
            root: _,
            plan_cache: _,
            plans: _,
            build: _,
            build_configuration: _,
        } = self;
        SnapshotInputs {
            program: share(program),
            counts: counts.as_ref().map(share),
            remarks: share(remarks),
            samples: samples.as_ref().map(share),
            baseline: baseline.as_ref().map(|baseline| {
                (baseline.counts.as_ref().map(share), baseline.samples.as_ref().map(share))
            }),
            stale: stale.clone(),
            settings: settings.clone(),
            has_missing_units: *has_missing_units,
            final_omissions: status.is_idle().then(|| status.omissions.clone()),
        }
    }
}

/// Everything that the result of a query on a snapshot depends on.
#[derive(PartialEq)]
pub(crate) struct SnapshotInputs {
    program: Shared<Program>,
    pub counts: Option<Shared<ProgramCounts>>,
    remarks: Shared<RemarkIndex>,
    samples: Option<Shared<ProgramSamples>>,
    baseline: Option<BaselineInputs>,
    stale: Option<Arc<(String, Vec<ChangedFunction>)>>,
    settings: Arc<Settings>,
    has_missing_units: bool,
    /// `None` while jobs are pending.
    final_omissions: Option<Vec<Omission>>,
}

type BaselineInputs = (Option<Shared<ProgramCounts>>, Option<Shared<ProgramSamples>>);
