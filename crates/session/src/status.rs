//! Builds the `Status` of a snapshot.

use std::collections::BTreeSet;

use hotlens_analysis::status::Status;
use hotlens_project::Problem;
use hotlens_project::build::BuildDescription;

use crate::state::SessionState;

/// Leaves `omissions` empty, because they are computed from the finished snapshot.
pub(crate) fn build_status(state: &SessionState) -> Status {
    let SessionState { client, configuration, scheduler, profiles, .. } = state;
    let root = &client.options.root;
    let build = &configuration.build;
    let settings = &configuration.settings;
    let executes_commands = matches!(build.description, BuildDescription::BuildSystems(_))
        || build.inputs.values().any(|input| input.executes_commands());
    let is_whole_project = scheduler.count_units() == build.inputs.len();
    let sample_roles = [&profiles.sampled.active, &profiles.sampled.baseline];
    let mut other_jobs: Vec<String> = sample_roles
        .iter()
        .filter_map(|role| role.get_loading_file())
        .map(|file| format!("reading {}", file.format_display_name(root)))
        .collect();
    if state.command_deriver.is_running() {
        other_jobs.push("deriving compile commands".into());
    }
    Status {
        has_crashed: false,
        needs_trust: executes_commands && !client.options.trusted && !state.defers_compiles(),
        units: scheduler.count_units(),
        unit_counts: scheduler.count_units_by_state(),
        jobs: scheduler.count_jobs() + other_jobs.len(),
        remaining_jobs: scheduler.count_pending_jobs() + other_jobs.len(),
        activity: scheduler.activity.as_ref().or(other_jobs.first()).cloned(),
        build_description: build.description.clone(),
        instrumented_build_command: configuration.instrumented_build_command.clone(),
        reads_artifacts: build.inputs.values().any(|input| !input.executes_commands()),
        cargo: scheduler.get_cargo_options(profiles.instrumented.configuration.as_ref()),
        candidates: profiles.list_selectable_profiles(&state.file_tracker.catalog),
        profile: profiles.instrumented.describe_active_profile(is_whole_project),
        sample_profile: profiles.sampled.active.describe_profile(root),
        baseline: profiles.format_baseline_name(root),
        is_profile_selected: !settings.profiles.is_empty(),
        has_named_profiles: !settings.profiles.is_empty() || !settings.baseline.is_empty(),
        hints: settings.hints,
        problems: list_problems(state),
        omissions: Vec::new(),
    }
}

/// Returns the first problem of each kind for each subject.
fn list_problems(state: &SessionState) -> Vec<Problem> {
    let has_all_cfgs =
        state.scheduler.has_all_cfgs(state.profiles.instrumented.configuration.as_ref());
    let mut problems = state.configuration.problems.clone();
    problems.extend(state.scheduler.list_problems());
    problems.extend(state.file_tracker.list_problems());
    problems.extend(state.profiles.list_problems(&state.client.options.root, has_all_cfgs));
    let mut seen = BTreeSet::new();
    problems.retain(|problem| seen.insert((problem.kind, problem.subject.clone())));
    problems
}
