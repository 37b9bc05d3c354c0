//! Schedules the compiles of each unit, and keeps the last successful results.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hotlens_analysis::program::LinkedUnit;
use hotlens_analysis::status::UnitCounts;
use hotlens_engine::model::remark::Remarks;
use hotlens_engine::model::unit::Unit;
use hotlens_project::Problem;
use hotlens_project::build::cargo::{CargoOptions, is_input};
use hotlens_project::build::{Build, BuildInput, may_define_main};
use hotlens_project::config::settings::Settings;
use hotlens_project::fs::display_path;
use hotlens_project::fs::file_kind::{is_header, is_source};
use hotlens_project::fs::source_cache::SourceCache;
use hotlens_project::fs::source_file::SourceFile;
use hotlens_project::index::compiled::Compiled;
use hotlens_project::index::dependencies::IncludedNames;
use hotlens_project::toolchain::job_pool::{FinishedJob, JobEvent, JobHandle, JobPool};
use hotlens_project::toolchain::{BuildConfiguration, CompileDriver, CompileTask};
use rustc_hash::FxHashSet;

use crate::Scope;

/// The indices of a unit's two compiles, in the order of `CompileTask::create_pair`.
const CFG_STAGE: usize = 0;
const REMARK_STAGE: usize = 1;

/// The state of one of a unit's two compiles.
#[derive(Default)]
struct CompileStage {
    /// The last submitted task. `None` if the stage must be submitted again.
    requested: Option<CompileTask>,
    job: Option<JobHandle>,
    inputs: Vec<Arc<SourceFile>>,
    included_names: IncludedNames,
    unresolved_paths: BTreeMap<String, usize>,
    problem: Option<Problem>,
}

impl CompileStage {
    fn cancel(&mut self) {
        self.requested = None;
        self.job = None;
    }
}

/// The compile state and results of a unit, or of a workspace with all its crates.
struct UnitState {
    build_input: Arc<BuildInput>,
    stages: [CompileStage; 2],
    units: Vec<Arc<Compiled<Unit>>>,
    remarks: Vec<Arc<Compiled<Remarks>>>,
}

impl UnitState {
    fn has_finished_cfg_stage(&self, configuration: Option<&BuildConfiguration>) -> bool {
        let [task, _] = CompileTask::create_pair(&self.build_input, configuration);
        self.stages[CFG_STAGE].requested == Some(task) && self.stages[CFG_STAGE].job.is_none()
    }
}

/// Replaces `old` with `new`. If `has_failed`, keeps the old results whose origin has no new one.
/// Returns whether anything changed.
fn replace_results<T>(
    old: &mut Vec<Arc<Compiled<T>>>,
    mut new: Vec<Arc<Compiled<T>>>,
    has_failed: bool,
) -> bool {
    let kept: Vec<_> = old
        .iter()
        .filter(|old| has_failed && !new.iter().any(|new| new.origin == old.origin))
        .cloned()
        .collect();
    new.extend(kept);
    let differs = !old.iter().map(Arc::as_ptr).eq(new.iter().map(Arc::as_ptr));
    *old = new;
    differs
}

pub(crate) struct CompileScheduler {
    root: PathBuf,
    // Declared before `pool`, so that dropping cancels the jobs before the pool waits for them.
    unit_states: BTreeMap<PathBuf, UnitState>,
    pool: JobPool,
    driver: Arc<CompileDriver>,
    /// Every path that a compile depended on, and its ancestor directories.
    inputs: FxHashSet<PathBuf>,
    /// The keys of `unit_states` that may have a stage to submit.
    dirty_units: BTreeSet<PathBuf>,
    /// The `configuration` and `may_execute` of the last `submit_jobs`.
    submit_arguments: (Option<BuildConfiguration>, bool),
    /// The crate that cargo is compiling.
    pub activity: Option<String>,
    has_new_units: bool,
    has_new_remarks: bool,
    finished_job_count: usize,
}

impl CompileScheduler {
    pub fn new(
        root: &Path,
        on_event: impl Fn(JobEvent) + Send + Sync + 'static,
    ) -> CompileScheduler {
        let driver = Arc::new(CompileDriver::new(root));
        CompileScheduler {
            root: root.into(),
            unit_states: BTreeMap::new(),
            pool: JobPool::new(driver.clone(), on_event),
            driver,
            inputs: FxHashSet::default(),
            dirty_units: BTreeSet::new(),
            submit_arguments: (None, false),
            activity: None,
            has_new_units: false,
            has_new_remarks: false,
            finished_job_count: 0,
        }
    }

    /// Returns whether any command was added, changed or removed.
    pub fn set_commands(&mut self, build: &Build, scope: &Scope, settings: &Settings) -> bool {
        self.pool.configure(settings);
        let required_commands = select_required_commands(build, scope);
        let previous_count = self.unit_states.len();
        self.unit_states.retain(|source, _| required_commands.contains_key(source));
        let mut changed = self.unit_states.len() < previous_count;
        self.has_new_units |= changed;
        self.has_new_remarks |= changed;
        for (source, command) in required_commands {
            let create_state = || UnitState {
                build_input: command.clone(),
                stages: Default::default(),
                units: Vec::new(),
                remarks: Vec::new(),
            };
            let unit_state = self.unit_states.entry(source.clone()).or_insert_with(create_state);
            let differs =
                std::mem::replace(&mut unit_state.build_input, command.clone()) != *command;
            for stage in &mut unit_state.stages {
                if differs || stage.problem.is_some() || stage.requested.is_none() {
                    stage.requested = None;
                    self.dirty_units.insert(source.clone());
                    changed = true;
                }
            }
        }
        changed
    }

    /// Submits every required compile that has not been submitted yet. Unless `may_execute`, only
    /// build artifacts are read.
    pub fn submit_jobs(
        &mut self,
        configuration: Option<&BuildConfiguration>,
        open_files: &BTreeSet<PathBuf>,
        may_execute: bool,
    ) {
        if self.count_pending_jobs() == 0 {
            self.finished_job_count = 0;
        }
        let arguments = (configuration.cloned(), may_execute);
        if arguments != self.submit_arguments {
            self.submit_arguments = arguments;
            self.dirty_units.extend(self.unit_states.keys().cloned());
        }
        let (urgent, background): (Vec<_>, Vec<_>) = std::mem::take(&mut self.dirty_units)
            .into_iter()
            .partition(|source| is_urgent(source, open_files));
        // Workers start at once, so the most urgent jobs must also be submitted first.
        for (sources, is_urgent) in [(urgent, true), (background, false)] {
            for stage_index in [CFG_STAGE, REMARK_STAGE] {
                for source in &sources {
                    self.submit_stage(source, stage_index, is_urgent);
                }
            }
        }
    }

    fn submit_stage(&mut self, source: &Path, stage_index: usize, is_urgent: bool) {
        let (configuration, may_execute) = &self.submit_arguments;
        let Some(UnitState { build_input, stages, .. }) = self.unit_states.get_mut(source) else {
            return;
        };
        let task = &CompileTask::create_pair(build_input, configuration.as_ref())[stage_index];
        if build_input.executes_commands() && !may_execute
            || stages[stage_index].requested.as_ref() == Some(task)
        {
            return;
        }
        // Cargo uses every core, so a second build would only delay the counts.
        let must_wait = stage_index == REMARK_STAGE
            && build_input.as_workspace().is_some()
            && stages[CFG_STAGE].job.is_some();
        let stage = &mut stages[stage_index];
        if must_wait {
            stage.cancel();
        } else {
            stage.job = Some(self.pool.submit(build_input.clone(), task.clone(), is_urgent));
            stage.requested = Some(task.clone());
        }
    }

    /// Moves the jobs of `open_files` to the front of the queue. If one of their CFG jobs is
    /// waiting, cancels the most recently started background job, which is resubmitted later.
    pub fn prioritize_open_files(&mut self, open_files: &BTreeSet<PathBuf>) {
        let running = self.pool.prioritize_jobs(|source| is_urgent(source, open_files));
        let background_units = self.unit_states.iter_mut().filter(|(source, unit_state)| {
            !is_urgent(source, open_files) && unit_state.build_input.as_workspace().is_none()
        });
        let get_start_order = |stage: &CompileStage| {
            running.iter().position(|&id| stage.job.as_ref().is_some_and(|job| job.id == id))
        };
        let stages = background_units
            .flat_map(|(source, unit)| unit.stages.iter_mut().map(move |stage| (source, stage)))
            .filter(|(_, stage)| get_start_order(stage).is_some());
        if let Some((source, stage)) = stages.max_by_key(|(_, stage)| get_start_order(stage)) {
            stage.cancel();
            self.dirty_units.insert(source.clone());
        }
    }

    /// Stores the result of a job. Returns its input files that no earlier compile depended on.
    pub fn finish_job(
        &mut self,
        FinishedJob { id, source, result: outcome }: FinishedJob,
    ) -> Vec<PathBuf> {
        self.activity = None;
        let Some(unit_state) = self.unit_states.get_mut(&source) else { return Vec::new() };
        let has_job_id =
            |stage: &&mut CompileStage| stage.job.as_ref().is_some_and(|job| job.id == id);
        let Some(stage) = unit_state.stages.iter_mut().find(has_job_id) else { return Vec::new() };
        stage.job = None;
        self.finished_job_count += 1;
        // This stage may be outdated, and the other one may have waited for it.
        self.dirty_units.insert(source.clone());
        if outcome.is_outdated {
            stage.requested = None;
        } else {
            let has_failed = outcome.problem.is_some()
                && (unit_state.build_input.executes_commands()
                    || outcome.units.len() + outcome.remarks.len() == 0);
            let is_cfg_stage =
                stage.requested.as_ref().is_some_and(|task| task.instrumentation_kind.is_some());
            if !has_failed {
                let output = if is_cfg_stage { "graphs" } else { "inline decisions" };
                let origin = if outcome.is_from_cache { "cache" } else { "compiler" };
                let name = display_path(&self.root, &source);
                tracing::info!("{output} of {name} from the {origin}");
            }
            // Keep the last successful results after a compile error, unless the source was
            // deleted.
            let keeps_results = has_failed && source.is_file();
            self.has_new_units |= is_cfg_stage
                && replace_results(&mut unit_state.units, outcome.units, keeps_results);
            self.has_new_remarks |= !is_cfg_stage
                && replace_results(&mut unit_state.remarks, outcome.remarks, keeps_results);
            stage.problem = outcome.problem;
            stage.unresolved_paths = outcome.unresolved_paths;
        }
        stage.inputs = outcome.inputs;
        stage.included_names = outcome.included_names;
        // An input may have changed before it was known as a dependency. For a workspace, every
        // change is tracked.
        if unit_state.build_input.as_workspace().is_none()
            && stage.inputs.iter().any(|input| has_changed(&self.driver.files.sources, input))
        {
            stage.requested = None;
        }
        let paths = stage
            .inputs
            .iter()
            .map(|input| input.path.as_path())
            .chain([&*source])
            .chain(unit_state.build_input.get_pgo_profile());
        let new_inputs: Vec<PathBuf> =
            paths.filter(|path| !self.inputs.contains(*path)).map(PathBuf::from).collect();
        self.inputs.extend(new_inputs.iter().flat_map(|path| path.ancestors()).map(PathBuf::from));
        new_inputs
    }

    /// Marks the compiles that the `changed` files invalidate for resubmission. Returns whether any
    /// CFG compile is invalidated.
    pub fn invalidate_changed_inputs(&mut self, changed: &BTreeSet<PathBuf>) -> bool {
        // A new header may be the one that a failed compile did not find.
        let has_new_header =
            changed.iter().any(|path| is_header(path) && !self.inputs.contains(path));
        let has_cargo_input = changed.iter().any(|path| is_input(&self.root, path));
        self.driver.files.invalidate_listings(changed);
        // A file that no compile read can shadow an included file, or satisfy `__has_include`.
        let unread: Vec<&PathBuf> =
            changed.iter().filter(|path| !self.inputs.contains(*path)).collect();
        let may_be_shadowed = |stage: &CompileStage| {
            unread.iter().any(|path| stage.included_names.contains_file_name(path))
        };
        let changed: FxHashSet<&Path> = changed
            .iter()
            .filter(|path| self.inputs.contains(*path))
            .map(PathBuf::as_path)
            .collect();
        if changed.is_empty()
            && !has_new_header
            && !has_cargo_input
            && !self.iter_stages().any(may_be_shadowed)
        {
            return false;
        }
        let sources = &self.driver.files.sources;
        sources.invalidate(|path| changed.contains(path));
        let is_touched = |path: &Path| path.ancestors().any(|path| changed.contains(path));
        let mut is_any_cfg_outdated = false;
        for (source, UnitState { build_input, stages, .. }) in &mut self.unit_states {
            let may_be_fixed = has_new_header
                || is_touched(build_input.path())
                || build_input.get_pgo_profile().is_some_and(is_touched);
            for stage in stages {
                let is_outdated = stage
                    .inputs
                    .iter()
                    .any(|input| is_touched(&input.path) && has_changed(sources, input));
                if is_outdated
                    || may_be_shadowed(stage)
                    || has_cargo_input && build_input.as_workspace().is_some()
                    || stage.problem.is_some() && may_be_fixed
                {
                    self.dirty_units.insert(source.clone());
                    is_any_cfg_outdated |= stage
                        .requested
                        .take()
                        .is_some_and(|task| task.instrumentation_kind.is_some());
                }
            }
        }
        is_any_cfg_outdated
    }

    pub fn has_pending_results(&self) -> bool {
        self.has_new_units || self.has_new_remarks
    }

    /// Returns all units, or `None` if they are unchanged since the last call.
    pub fn take_new_units(&mut self) -> Option<Vec<LinkedUnit>> {
        let units = self.unit_states.values().flat_map(|unit_state| {
            let stage = &unit_state.stages[CFG_STAGE];
            let is_outdated =
                stage.requested.is_none() || stage.job.is_some() || stage.problem.is_some();
            let units = unit_state.units.iter().cloned();
            units.map(move |compiled| LinkedUnit { compiled, is_outdated })
        });
        std::mem::take(&mut self.has_new_units).then(|| units.collect())
    }

    /// Returns all remarks, or `None` if they are unchanged since the last call.
    pub fn take_new_remarks(&mut self) -> Option<Vec<Arc<Compiled<Remarks>>>> {
        let remarks = self.unit_states.values().flat_map(|unit_state| &unit_state.remarks);
        std::mem::take(&mut self.has_new_remarks).then(|| remarks.cloned().collect())
    }

    /// Returns whether every CFG compile for `configuration` has finished and its results were
    /// taken.
    pub fn has_all_cfgs(&self, configuration: Option<&BuildConfiguration>) -> bool {
        !self.has_new_units
            && self
                .unit_states
                .values()
                .all(|unit_state| unit_state.has_finished_cfg_stage(configuration))
    }

    /// Returns whether some units are still missing from the program. A workspace is never partial,
    /// because its crates arrive together.
    pub fn is_partial(&self, configuration: Option<&BuildConfiguration>) -> bool {
        self.has_new_units
            || self.unit_states.values().any(|unit_state| {
                unit_state.build_input.as_workspace().is_none()
                    && !unit_state.has_finished_cfg_stage(configuration)
            })
    }

    /// Returns the cargo options of the analyzed build, or `None` if there is no workspace.
    pub fn get_cargo_options(
        &self,
        configuration: Option<&BuildConfiguration>,
    ) -> Option<CargoOptions> {
        let unit_state = self
            .unit_states
            .values()
            .find(|unit_state| unit_state.build_input.as_workspace().is_some())?;
        CompileTask::create_pair(&unit_state.build_input, configuration)[CFG_STAGE]
            .get_cargo_options()
            .cloned()
    }

    pub fn has_failures(&self) -> bool {
        self.unit_states.values().any(|unit_state| unit_state.stages[CFG_STAGE].problem.is_some())
    }

    pub fn list_problems(&self) -> impl Iterator<Item = Problem> {
        self.iter_stages().filter_map(|stage| stage.problem.clone())
    }

    pub fn count_units(&self) -> usize {
        self.unit_states.len()
    }

    pub fn count_units_by_state(&self) -> UnitCounts {
        let mut counts = UnitCounts::default();
        let has_commands =
            self.unit_states.values().any(|unit_state| unit_state.build_input.executes_commands());
        for UnitState { build_input, stages, units, remarks } in self.unit_states.values() {
            let [has_cfg_problem, has_remark_problem] =
                stages.each_ref().map(|stage| stage.problem.is_some());
            if build_input.as_workspace().is_some() {
                counts.has_cargo_failure = has_cfg_problem || has_remark_problem;
                continue;
            }
            if has_commands && !build_input.executes_commands() {
                continue;
            }
            // A build artifact can have a problem and still be usable.
            let is_unusable =
                build_input.executes_commands() || units.is_empty() && remarks.is_empty();
            let has_failed = is_unusable && (has_cfg_problem || has_remark_problem);
            let is_finished =
                stages.iter().all(|stage| stage.requested.is_some() && stage.job.is_none());
            counts.total += 1;
            counts.analyzed += usize::from(is_finished && !has_failed);
            counts.failed += usize::from(has_failed);
            counts.without_graphs += usize::from(is_unusable && has_cfg_problem);
            counts.without_remarks += usize::from(is_unusable && has_remark_problem);
            counts.guessed += usize::from(build_input.has_guessed_flags());
            counts.link_time_optimized += usize::from(build_input.is_link_time_optimized());
            for (path, count) in &stages[REMARK_STAGE].unresolved_paths {
                *counts.unresolved_paths.entry(path.clone()).or_default() += count;
            }
        }
        counts
    }

    pub fn count_jobs(&self) -> usize {
        self.finished_job_count + self.count_pending_jobs()
    }

    pub fn count_pending_jobs(&self) -> usize {
        self.iter_stages().filter(|stage| stage.job.is_some()).count()
    }

    fn iter_stages(&self) -> impl Iterator<Item = &CompileStage> {
        self.unit_states.values().flat_map(|unit_state| &unit_state.stages)
    }
}

fn has_changed(sources: &SourceCache, input: &SourceFile) -> bool {
    sources.load_current(&input.path).is_none_or(|current| current.digest != input.digest)
}

/// Returns whether `source` is open, or has the file stem of an open header.
pub(crate) fn is_urgent(source: &Path, open_files: &BTreeSet<PathBuf>) -> bool {
    open_files
        .iter()
        .any(|path| path == source || !is_source(path) && path.file_stem() == source.file_stem())
}

fn select_required_commands<'b>(
    build: &'b Build,
    scope: &Scope,
) -> BTreeMap<&'b PathBuf, &'b Arc<BuildInput>> {
    let all = build.inputs.iter();
    match scope {
        Scope::Once { files, whole_build: false }
            if !files.is_empty()
                && files.iter().all(|file| {
                    build.inputs.get(file).is_some_and(|unit| unit.is_self_contained())
                }) =>
        {
            // Matching a `main` record requires every unit that may define `main`.
            let has_main = files.iter().any(|file| may_define_main(file));
            all.filter(|(source, _)| files.contains(source) || has_main && may_define_main(source))
                .collect()
        }
        _ => all.collect(),
    }
}
