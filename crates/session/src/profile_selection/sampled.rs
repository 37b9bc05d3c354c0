//! Evaluates sample profiles by loading them, and applies the selected ones to the program.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use hotlens_analysis::program::Program;
use hotlens_analysis::samples::ProgramSamples;
use hotlens_analysis::status::ActiveSampleProfile;
use hotlens_formats::sampling::SampleFormat;
use hotlens_project::config::settings::{NamedProfile, Settings};
use hotlens_project::plural::format_and_more;
use hotlens_project::profiles::recordings::get_selection_path;
use hotlens_project::profiles::sampled::{
    LoadedSampleProfile, ResolvedSampleProfile, SampleProfileContent, SampleProfileFile,
    create_foreign_profile_problem,
};
use hotlens_project::profiles::store::ProfileStore;
use hotlens_project::{Cause, Problem, ProblemKind};

use super::PinnedProfiles;
use super::catalog::{ProfileCatalog, StoredCandidate};
use super::rules::{Candidate, Evaluation, Selection};
use super::sample_loader::{LoadHandle, SampleProfileLoader};
use crate::problem::SessionProblem;

/// With fewer samples in the project's code, almost no line has a significant number.
const MIN_PROJECT_SAMPLE_COUNT: u64 = 100;

#[derive(Clone)]
pub(super) struct SampleCandidate {
    files: Vec<SampleProfileFile>,
    /// `Some` once the candidate has been selected.
    loaded: Option<Arc<LoadedSampleProfile>>,
}

impl Candidate for SampleCandidate {
    fn iter_paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| file.path.as_path())
    }

    fn get_modified_time(&self) -> Option<SystemTime> {
        self.files.iter().map(SampleProfileFile::modified).max()
    }
}

impl StoredCandidate for SampleCandidate {
    fn merge_named(store: &ProfileStore, named: &[NamedProfile]) -> Option<Self> {
        let files = if named.is_empty() { Vec::new() } else { store.list_sample_profiles(named) };
        (!files.is_empty()).then_some(SampleCandidate { files, loaded: None })
    }

    fn discover_all(store: &ProfileStore, excluded: &[Self]) -> Vec<Self> {
        let mut files = store.list_sample_profiles(&[]);
        files.retain(|file| !excluded.iter().any(|other| other.contains_path(&file.path)));
        files.into_iter().map(|file| SampleCandidate { files: vec![file], loaded: None }).collect()
    }

    fn get_selection_paths(&self, _: &ProfileStore) -> Vec<NamedProfile> {
        let file = &self.files[0];
        let run = if file.is_recording { get_selection_path(&file.path) } else { None };
        vec![NamedProfile { path: run.unwrap_or(&file.path).into(), weight: NonZeroU64::MIN }]
    }

    fn format_name(&self, root: &Path) -> String {
        self.files[0].format_display_name(root) + &format_and_more(self.files.len())
    }
}

/// The sample profile of one role.
#[derive(Default)]
pub(crate) struct SampleRole {
    pub(super) selection: Selection<SampleCandidate>,
    /// The selected profile, applied to the program.
    samples: Option<Arc<ProgramSamples>>,
}

impl SampleRole {
    fn get_loaded_profile(&self) -> Option<&Arc<LoadedSampleProfile>> {
        self.selection.selected.as_ref()?.loaded.as_ref()
    }

    /// Returns `None` for an AutoFDO profile, whose line offsets need compiled units.
    pub fn get_resolved_profile(&self) -> Option<&ResolvedSampleProfile> {
        match &self.get_loaded_profile()?.content {
            SampleProfileContent::Resolved(resolved) => Some(resolved),
            SampleProfileContent::AutoFdo(_) => None,
        }
    }

    /// Returns the first file of the candidate that is loading.
    pub fn get_loading_file(&self) -> Option<&SampleProfileFile> {
        self.selection.loading.as_ref()?.files.first()
    }

    pub fn apply_to_program(&mut self, program: &Arc<Program>) {
        if !self.samples.as_ref().is_some_and(|samples| Arc::ptr_eq(&samples.program, program)) {
            self.samples = self
                .get_loaded_profile()
                .map(|loaded| Arc::new(ProgramSamples::new(&loaded.content, program)));
        }
    }

    /// Returns `None` if no sample is in the program.
    pub fn get_samples(&self) -> Option<Arc<ProgramSamples>> {
        self.samples.clone().filter(|samples| !samples.get_profile().lines.is_empty())
    }

    pub fn describe_profile(&self, root: &Path) -> Option<ActiveSampleProfile> {
        let candidate = self.selection.selected.as_ref()?;
        let samples = self.get_samples()?;
        let profile = samples.get_profile();
        Some(ActiveSampleProfile {
            name: candidate.format_name(root),
            files: candidate.iter_paths().map(PathBuf::from).collect(),
            event: profile.event.clone(),
            is_counted: candidate.files[0].format == SampleFormat::Callgrind,
            samples: profile.total_cost.samples,
            project_fraction: samples.compute_fraction(samples.sum_project_cost()),
            has_stacks: profile.has_stacks,
        })
    }

    pub(super) fn list_problems(&self, root: &Path, has_all_cfgs: bool) -> Vec<Problem> {
        let mut problems = self.selection.get_problems().to_vec();
        let Some(SampleCandidate { files, loaded: Some(loaded) }) = &self.selection.selected else {
            return problems;
        };
        problems.extend_from_slice(&loaded.problems);
        if has_all_cfgs || self.get_resolved_profile().is_some() {
            match self.get_samples().map(|samples| samples.sum_project_cost().samples) {
                None => problems.push(create_foreign_profile_problem(root, &files[0], None)),
                Some(sample_count @ ..MIN_PROJECT_SAMPLE_COUNT) => {
                    let profile = files[0].format_display_name(root);
                    let problem = SessionProblem::InsufficientSamples { profile, sample_count };
                    problems.push(problem.into_problem(&files[0].path));
                }
                Some(_) => {}
            }
        }
        problems
    }
}

pub(crate) struct SampleProfiles {
    pub active: SampleRole,
    pub baseline: SampleRole,
    loader: SampleProfileLoader,
    /// The finished and running loads of the evaluated candidates.
    loads: Vec<LoadHandle>,
    /// The settings that `loads` depend on: `event` and `path_map`.
    load_settings: (Option<String>, BTreeMap<PathBuf, PathBuf>),
}

impl SampleProfiles {
    pub(super) fn new(root: &Path, on_load: impl Fn() + Send + 'static) -> SampleProfiles {
        SampleProfiles {
            active: SampleRole::default(),
            baseline: SampleRole::default(),
            loader: SampleProfileLoader::new(root, on_load),
            loads: Vec::new(),
            load_settings: Default::default(),
        }
    }

    /// Returns whether the active profile changed. Call this again when a load has finished.
    pub fn select_profiles(
        &mut self,
        catalog: &ProfileCatalog,
        pinned: &PinnedProfiles,
        settings: &Settings,
    ) -> bool {
        let load_settings = (settings.event.clone(), settings.path_map.clone());
        if load_settings != self.load_settings {
            self.load_settings = load_settings;
            self.loads.clear();
        }
        let previous_active = self.active.get_loaded_profile().cloned();
        let mut unused_loads = std::mem::take(&mut self.loads);
        for (role, candidates) in [
            (&mut self.baseline, catalog.list_baseline_candidates(pinned.sampled.as_ref())),
            (&mut self.active, catalog.list_active_candidates()),
        ] {
            let previous = role.selection.selected.take();
            role.selection = Selection::select(candidates, previous.as_ref(), |candidate| {
                if candidate.loaded.is_some() {
                    return Evaluation::Matched(candidate.clone());
                }
                let files = &candidate.files;
                self.loads.extend(unused_loads.extract_if(.., |load| load.files() == files));
                let load = match self.loads.iter().find(|load| load.files() == files) {
                    Some(load) => load,
                    None => self.loads.push_mut(self.loader.start_load(settings, files.clone())),
                };
                evaluate_load(load)
            });
            let previous = previous.and_then(|previous| previous.loaded);
            if !is_same_profile(previous.as_ref(), role.get_loaded_profile()) {
                role.samples = None;
            }
        }
        // The candidate that is loading may be rejected, so keep the results of the older ones.
        let Selection { candidates, loading, .. } = &self.active.selection;
        if loading.is_some() {
            self.loads.extend(unused_loads.into_iter().filter(|load| {
                load.result().is_some()
                    && candidates.iter().any(|older| older.files == load.files())
            }));
        }
        !is_same_profile(previous_active.as_ref(), self.active.get_loaded_profile())
    }
}

fn is_same_profile<T>(first: Option<&Arc<T>>, second: Option<&Arc<T>>) -> bool {
    first.map(Arc::as_ptr) == second.map(Arc::as_ptr)
}

fn evaluate_load(load: &LoadHandle) -> Evaluation<SampleCandidate> {
    match load.result().cloned() {
        None => Evaluation::Loading,
        Some(Ok(loaded)) => Evaluation::Matched(SampleCandidate {
            files: load.files().into(),
            loaded: Some(loaded),
        }),
        Some(Err(problem)) if problem.kind == ProblemKind::BuildMismatch => {
            Evaluation::Mismatched(vec![problem])
        }
        Some(Err(problem)) => Evaluation::Unreadable(problem),
    }
}
