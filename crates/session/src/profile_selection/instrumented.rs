//! Evaluates instrumentation profiles by matching them with the program, searches for the build
//! configuration that produced them, and computes the counts of the selected ones.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use hotlens_analysis::counts::ProgramCounts;
use hotlens_analysis::matching::gcda::ResolvedProfile;
use hotlens_analysis::matching::{ChangedFunction, ProfileMatching, has_common_strong_symbol};
use hotlens_analysis::program::Program;
use hotlens_analysis::program::demangle::{format_record_name, format_short_name};
use hotlens_analysis::status::ActiveProfile;
use hotlens_project::build::cargo::build_detection::detect_build_options;
use hotlens_project::build::cargo::{CargoAction, Workspace};
use hotlens_project::config::settings::NamedProfile;
use hotlens_project::fs::display_path;
use hotlens_project::profiles::candidate::ProfileCandidate;
use hotlens_project::profiles::store::ProfileStore;
use hotlens_project::toolchain::BuildConfiguration;
use hotlens_project::{Cause, Problem, ProblemKind};
use rustc_hash::FxHashMap;

use super::PinnedProfiles;
use super::catalog::{ProfileCatalog, StoredCandidate};
use super::rules::{Candidate, Evaluation, Selection};
use crate::problem::SessionProblem;

impl Candidate for ProfileCandidate {
    fn iter_paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| file.path.as_path())
    }

    fn get_modified_time(&self) -> Option<SystemTime> {
        ProfileCandidate::get_modified_time(self)
    }
}

impl StoredCandidate for ProfileCandidate {
    fn merge_named(store: &ProfileStore, named: &[NamedProfile]) -> Option<Self> {
        store.create_named_candidate(named)
    }

    fn discover_all(store: &ProfileStore, excluded: &[Self]) -> Vec<Self> {
        store.find_candidates(excluded)
    }

    fn get_selection_paths(&self, store: &ProfileStore) -> Vec<NamedProfile> {
        store.get_candidate_paths(self)
    }

    fn format_name(&self, root: &Path) -> String {
        ProfileCandidate::format_name(self, root)
    }
}

/// A candidate whose records have been matched with a program, successfully or not.
struct MatchedProfile {
    candidate: ProfileCandidate,
    resolved: ResolvedProfile,
    matching: ProfileMatching,
}

impl MatchedProfile {
    fn new(
        root: &Path,
        candidate: ProfileCandidate,
        program: &Arc<Program>,
        previous: Option<&ProgramCounts>,
    ) -> Result<MatchedProfile, Problem> {
        let resolved = ResolvedProfile::new(&candidate, program, root)?;
        let modified_time = candidate.get_modified_time();
        let reusable = previous.filter(|previous| {
            Arc::ptr_eq(&previous.program, program)
                && candidate.files.iter().all(|file| !file.is_gcda())
        });
        let updated = reusable.and_then(|previous| {
            let previous = (&previous.matching, &*previous.resolved.profile);
            ProfileMatching::update_records(previous, program, &resolved.profile, modified_time)
        });
        let matching = updated
            .unwrap_or_else(|| ProfileMatching::new(program, &resolved.profile, modified_time));
        Ok(MatchedProfile { candidate, resolved, matching })
    }

    /// Adds the files of `other`, unless they cannot be merged.
    fn merge(self, root: &Path, other: &ProfileCandidate, program: &Arc<Program>) -> Self {
        let files = [&self.candidate.files[..], &other.files[..]].concat();
        MatchedProfile::new(root, ProfileCandidate::from_files(files), program, None)
            .unwrap_or(self)
    }

    fn compute_counts(
        self,
        program: &Arc<Program>,
        previous: Option<&ProgramCounts>,
    ) -> ProgramCounts {
        ProgramCounts::new(program.clone(), &self.candidate, self.resolved, self.matching, previous)
    }
}

/// Records that a candidate did not match after all units were compiled.
struct Mismatch {
    candidate: ProfileCandidate,
    /// The configuration that was tried. `None` rejects the candidate for every configuration.
    configuration: Option<BuildConfiguration>,
    /// Empty while the candidate has untried configurations.
    problems: Vec<Problem>,
    changed_functions: Vec<ChangedFunction>,
}

#[derive(Clone, Copy)]
pub(crate) struct CompileProgress {
    /// Whether there are units, and each has been compiled or has failed.
    pub is_complete: bool,
    pub has_failures: bool,
}

/// The inputs of a selection, other than its candidates.
struct SelectionInputs {
    program: Arc<Program>,
    progress: CompileProgress,
    /// The configuration that `progress` refers to.
    configuration: Option<BuildConfiguration>,
}

#[derive(Default)]
pub(crate) struct InstrumentedProfiles {
    root: PathBuf,
    pub(super) active: Selection<ProfileCandidate>,
    pub(super) baseline: Selection<ProfileCandidate>,
    pub active_counts: Option<Arc<ProgramCounts>>,
    pub baseline_counts: Option<Arc<ProgramCounts>>,
    /// `None` if `active` is outdated.
    active_inputs: Option<SelectionInputs>,
    baseline_program: Arc<Program>,
    /// The build configuration that the active profile requires. If `None`, the build decides.
    pub configuration: Option<BuildConfiguration>,
    /// Without these, two mismatched profiles from different builds would cause alternating
    /// recompiles.
    mismatches: Vec<Mismatch>,
    /// Cached by program signature, because finding them reads executables.
    configurations_by_program: FxHashMap<u64, Vec<BuildConfiguration>>,
}

impl InstrumentedProfiles {
    pub(super) fn new(root: &Path) -> InstrumentedProfiles {
        InstrumentedProfiles { root: root.into(), ..Default::default() }
    }

    /// Call this when the sources or their compile commands change.
    pub fn clear_mismatches(&mut self) {
        self.mismatches.clear();
        self.active_inputs = None;
    }

    /// Selects the active profile. Returns whether `configuration` changed.
    pub fn select_active_profile(
        &mut self,
        catalog: &ProfileCatalog,
        program: &Arc<Program>,
        workspace: Option<&Workspace>,
        progress: CompileProgress,
    ) -> bool {
        let candidates: Vec<ProfileCandidate> = catalog.list_active_candidates();
        let mut has_new_profile = false;
        if let Some(old) = &self.active_inputs
            && Arc::ptr_eq(&old.program, program)
        {
            has_new_profile = self.active.candidates != candidates;
            if !has_new_profile
                && old.progress.is_complete == progress.is_complete
                && (!progress.is_complete || old.configuration == self.configuration)
            {
                return false;
            }
        }
        let configuration = self.configuration.take();
        let inputs = SelectionInputs { program: program.clone(), progress, configuration };
        self.mismatches.retain(|mismatch| {
            !mismatch.candidate.is_gcc_profile() && candidates.contains(&mismatch.candidate)
        });

        // A program with code from both compilers writes a profile of each kind.
        self.active = Selection { candidates, ..Selection::default() };
        let llvm_profile = self
            .select_newest_match(false, &inputs, workspace)
            .map(|profile| self.add_shared_library_profiles(profile, program));
        let profile = match (llvm_profile, self.select_newest_match(true, &inputs, workspace)) {
            (Some(llvm), Some(gcc)) => Some(llvm.merge(&self.root, &gcc.candidate, program)),
            (llvm, gcc) => llvm.or(gcc),
        };

        let previous_counts = self.active_counts.take();
        if let Some(profile) = profile {
            let name = profile.candidate.format_name(&self.root);
            self.active.selected = Some(profile.candidate.clone());
            let counts = profile.compute_counts(program, previous_counts.as_deref());
            if has_new_profile {
                let changes = counts.count_changes(previous_counts.as_deref());
                tracing::info!(
                    "profile {name}: counters changed in {} of {} functions; \
                     recomputing {} of {} source functions",
                    changes.bodies,
                    program.bodies.len(),
                    changes.definitions,
                    program.definitions.len()
                );
            }
            self.active_counts = Some(Arc::new(counts));
        }
        let has_new_configuration = self.configuration != inputs.configuration;
        self.active_inputs = Some(inputs);
        has_new_configuration
    }

    /// Returns the newest matching profile of GCC or of LLVM. A test binary without tests writes
    /// only zero counts, and such a profile is skipped.
    fn select_newest_match(
        &mut self,
        is_gcc: bool,
        inputs: &SelectionInputs,
        workspace: Option<&Workspace>,
    ) -> Option<MatchedProfile> {
        let mut profile = None;
        let selection = Selection::select(self.active.candidates.clone(), None, |candidate| {
            let was_executed = || candidate.files.iter().any(|file| file.profile.was_executed());
            if candidate.is_gcc_profile() != is_gcc || !was_executed() {
                return Evaluation::Skipped;
            }
            profile = self.match_candidate(candidate, inputs, workspace);
            match self.find_final_mismatch(candidate) {
                _ if profile.is_some() => Evaluation::Matched(candidate.clone()),
                Some(mismatch) => Evaluation::Mismatched(mismatch.problems.clone()),
                None => Evaluation::Skipped,
            }
        });
        self.active.rejections.extend(selection.rejections);
        profile
    }

    /// Returns the profile if it matches, and records a conclusive mismatch otherwise. Unless a
    /// newer candidate has set `configuration`, sets it to the one that `candidate` needs next.
    fn match_candidate(
        &mut self,
        candidate: &ProfileCandidate,
        inputs: &SelectionInputs,
        workspace: Option<&Workspace>,
    ) -> Option<MatchedProfile> {
        let is_gcc = candidate.is_gcc_profile();
        let mut untried = self.list_untried_configurations(candidate, workspace);
        if !is_gcc && untried.is_empty() {
            return None;
        }
        let mut mismatch = Mismatch {
            candidate: candidate.clone(),
            configuration: None,
            problems: Vec::new(),
            changed_functions: Vec::new(),
        };
        let previous = self.active_counts.as_deref();
        let profile =
            match MatchedProfile::new(&self.root, candidate.clone(), &inputs.program, previous) {
                Ok(profile) => profile,
                Err(problem) => {
                    self.mismatches.push(Mismatch { problems: vec![problem], ..mismatch });
                    return None;
                }
            };
        let current_index =
            untried.iter().position(|untried| inputs.configuration.as_ref() == Some(untried));
        if profile.matching.statistics.matches_build() {
            let configuration = untried.into_iter().nth(current_index.unwrap_or(0));
            self.configuration = self.configuration.take().or(configuration);
            return Some(profile);
        }

        // Functions that the program lacks may be in units that failed to compile.
        let statistics = profile.matching.statistics;
        let file_problems = if is_gcc { profile.resolved.problems } else { Vec::new() };
        let has_evidence =
            if is_gcc { !file_problems.is_empty() } else { !statistics.mismatched.is_empty() };
        let is_conclusive =
            inputs.progress.is_complete && (has_evidence || !inputs.progress.has_failures);
        if is_conclusive && (is_gcc || current_index.is_some()) {
            mismatch.configuration = current_index.map(|index| untried.remove(index));
            mismatch.problems = file_problems;
            if untried.is_empty() && mismatch.problems.is_empty() {
                let name = candidate.format_name(&self.root);
                let problem = SessionProblem::from_match_statistics(name, &statistics);
                mismatch.problems.push(problem.into_problem(candidate.get_first_path()));
            }
            mismatch.changed_functions = statistics.changed_functions;
            self.mismatches.push(mismatch);
        }
        self.configuration = self.configuration.take().or(untried.into_iter().next());
        None
    }

    /// Returns the build configurations that may have produced `candidate`, most likely first. GCC
    /// has one instrumentation kind, so its profiles have none.
    fn list_untried_configurations(
        &mut self,
        candidate: &ProfileCandidate,
        workspace: Option<&Workspace>,
    ) -> Vec<BuildConfiguration> {
        if candidate.is_gcc_profile() {
            return Vec::new();
        }
        let file = &candidate.files[0];
        let instrumentation_kind = file.profile.instrumentation;
        let create_configuration = |cargo| BuildConfiguration { instrumentation_kind, cargo };
        let recorded = file.recording.as_ref().and_then(|recording| recording.cargo.clone());
        let mut configurations = match workspace {
            Some(workspace) if recorded.is_none() => {
                let detect_configurations = || {
                    let options = detect_build_options(workspace, &file.path, &file.profile);
                    options.into_iter().map(Some).map(create_configuration).collect()
                };
                let signature = file.profile.compute_program_signature();
                let entry = self.configurations_by_program.entry(signature);
                entry.or_insert_with(detect_configurations).clone()
            }
            _ => vec![create_configuration(recorded)],
        };
        for mismatch in self.mismatches.iter().filter(|mismatch| mismatch.candidate == *candidate) {
            configurations.retain(|configuration| {
                mismatch.configuration.as_ref().is_some_and(|tried| tried != configuration)
            });
        }
        configurations
    }

    fn find_final_mismatch(&self, candidate: &ProfileCandidate) -> Option<&Mismatch> {
        self.mismatches
            .iter()
            .find(|mismatch| mismatch.candidate == *candidate && !mismatch.problems.is_empty())
    }

    /// Merges into `profile` the matching profiles in its directory. Each shared library of a
    /// program writes its own file, for different code. The test binaries of a workspace count as
    /// one run, although they share code.
    fn add_shared_library_profiles(
        &self,
        mut profile: MatchedProfile,
        program: &Arc<Program>,
    ) -> MatchedProfile {
        let cargo = self.configuration.as_ref().and_then(|build| build.cargo.as_ref());
        let is_test_suite = cargo.is_some_and(|cargo| cargo.action != CargoAction::Build);
        let first = profile.candidate.clone();
        for other in &self.active.candidates {
            let added = &other.files[0].profile;
            let mut files = profile.candidate.files.iter();
            if !other.is_in_same_directory(&first)
                || *other == first
                || !is_test_suite
                    && files.any(|file| has_common_strong_symbol(program, &file.profile, added))
            {
                continue;
            }
            let statistics =
                ProfileMatching::new(program, added, other.get_modified_time()).statistics;
            // A profile from an older build of a test binary has function hash mismatches.
            if statistics.matches_build() && !(is_test_suite && statistics.has_changed_code) {
                profile = profile.merge(&self.root, other, program);
            }
        }
        profile
    }

    /// Selects the baseline, which must match the program as built for the active profile.
    pub fn select_baseline(
        &mut self,
        catalog: &ProfileCatalog,
        pinned: &PinnedProfiles,
        program: &Arc<Program>,
    ) {
        let candidates = catalog.list_baseline_candidates(pinned.instrumented.as_ref());
        if candidates == self.baseline.candidates && Arc::ptr_eq(&self.baseline_program, program) {
            return;
        }
        self.baseline_program = program.clone();
        let previous_counts = self.baseline_counts.take();
        let previous = previous_counts.as_deref();
        self.baseline =
            Selection::select(candidates, None, |candidate| {
                match MatchedProfile::new(&self.root, candidate.clone(), program, previous) {
                    Ok(profile) if profile.matching.statistics.matches_build() => {
                        let counts = profile.compute_counts(program, previous);
                        self.baseline_counts = Some(Arc::new(counts));
                        Evaluation::Matched(candidate.clone())
                    }
                    Ok(_) => {
                        let baseline = candidate.format_name(&self.root);
                        let problem = SessionProblem::BaselineMismatch { baseline };
                        Evaluation::Mismatched(vec![
                            problem.into_problem(candidate.get_first_path()),
                        ])
                    }
                    Err(problem) => Evaluation::Unreadable(problem),
                }
            });
    }

    fn get_active_profile(&self) -> Option<(&ProfileCandidate, &ProgramCounts)> {
        self.active.selected.as_ref().zip(self.active_counts.as_deref())
    }

    fn is_program_complete(&self) -> bool {
        self.active_inputs.as_ref().is_some_and(|inputs| inputs.progress.is_complete)
    }

    /// Unless `is_whole_project`, the functions of units that are not analyzed are excluded.
    pub fn describe_active_profile(&self, is_whole_project: bool) -> Option<ActiveProfile> {
        let (candidate, counts) = self.get_active_profile()?;
        let statistics = &counts.matching.statistics;
        let (executed, unknown_example) = if is_whole_project {
            (statistics.executed, statistics.unknown_example.as_deref())
        } else {
            (statistics.matched + statistics.mismatched.len(), None)
        };
        Some(ActiveProfile {
            name: candidate.format_name(&self.root),
            files: candidate.iter_paths().map(PathBuf::from).collect(),
            executed,
            matched: statistics.matched,
            changed: statistics.mismatched.iter().map(|name| format_record_name(name)).collect(),
            unknown_example: unknown_example.map(format_record_name),
        })
    }

    /// Returns the name of the active profile, or else of the newest candidate, with the functions
    /// that changed after it was recorded.
    pub fn get_stale_functions(&self) -> Option<(String, Vec<ChangedFunction>)> {
        let (candidate, changed_functions) = match self.get_active_profile() {
            Some(_) if !self.is_program_complete() => return None,
            Some((candidate, counts)) => (candidate, &counts.matching.statistics.changed_functions),
            None => {
                let newest = self.active.candidates.first()?;
                (newest, &self.find_final_mismatch(newest)?.changed_functions)
            }
        };
        Some((candidate.format_name(&self.root), changed_functions.clone()))
    }

    pub(super) fn list_problems(&self, has_all_cfgs: bool) -> Vec<Problem> {
        let mut problems = self.active.get_problems().to_vec();
        if let Some((candidate, counts)) = self.get_active_profile() {
            if self.is_program_complete() {
                problems.extend_from_slice(&counts.resolved.problems);
                problems.extend(find_stale_profile_problem(&self.root, candidate, counts));
            }
            problems.extend(find_partial_merge_problem(&self.root, counts));
        }
        // The baseline may still match until the active profile's build has been compiled.
        let is_build_final = has_all_cfgs && self.active.selected.is_some();
        let is_reported =
            |problem: &&Problem| is_build_final || problem.kind != ProblemKind::BuildMismatch;
        problems.extend(self.baseline.get_problems().iter().filter(is_reported).cloned());
        problems
    }
}

/// A GCC profile reports its stale functions for each `.gcda` file instead.
fn find_stale_profile_problem(
    root: &Path,
    candidate: &ProfileCandidate,
    counts: &ProgramCounts,
) -> Option<Problem> {
    if candidate.is_gcc_profile() {
        return None;
    }
    let statistics = &counts.matching.statistics;
    let problem = SessionProblem::StaleProfile {
        profile: candidate.format_name(root),
        example_function: format_record_name(statistics.mismatched.first()?),
        function_count: statistics.mismatched.len(),
        has_transferred_counts: !counts.matching.recovered.is_empty(),
        is_rust: statistics.is_rust,
    };
    Some(problem.into_problem(candidate.get_first_path()))
}

fn find_partial_merge_problem(root: &Path, counts: &ProgramCounts) -> Option<Problem> {
    let excluded = &counts.excluded_files;
    let (path, symbol) =
        excluded.iter().map(|(&id, path)| (path, &counts.program.get_function(id).symbol)).min()?;
    let problem = SessionProblem::PartialMerge {
        profile: display_path(root, path),
        example_function: format_short_name(symbol).to_string(),
        function_count: excluded.values().filter(|&other| other == path).count(),
    };
    Some(problem.into_problem(path))
}
