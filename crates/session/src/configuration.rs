//! Loads a session's settings and build, and decides which units it compiles.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hotlens_project::build::{ArtifactKind, Build, BuildDescription, may_define_main};
use hotlens_project::config::settings::Settings;
use hotlens_project::fs::file_kind::is_source;
use hotlens_project::{Cause, Problem, ProblemKind};

use crate::Scope;
use crate::problem::SessionProblem;
use crate::state::{Configuration, SessionState};

/// Without a build system, a directory with more sources than this is not compiled with default
/// flags, because it is unlikely to be one program.
const MAX_SOURCES_WITHOUT_BUILD_SYSTEM: usize = 200;

/// Reloads the settings and the compile commands.
pub(crate) fn reload_configuration(state: &mut SessionState) {
    load_settings_and_build(state);
    let is_live = state.client.options.scope == Scope::Live;
    let has_errors = !state.configuration.problems.is_empty();
    if !has_errors || is_live {
        add_derived_commands(state);
    }
    state.file_tracker.watch_files(state.configuration.build.response_files());
    add_artifacts(state);
    let lacks_build_system = state.configuration.build.description == BuildDescription::None;
    if has_errors && !is_live {
        state.configuration.build = Arc::default();
    } else if !(has_errors && lacks_build_system)
        && let Err(problem) = add_unlisted_sources(state)
    {
        state.configuration.problems.push(problem);
    }

    let options = &state.client.options;
    let Configuration { settings, build, problems, instrumented_build_command, .. } =
        &mut state.configuration;
    problems.extend_from_slice(&build.entry_problems);
    *instrumented_build_command = build.format_instrumented_build_command(&options.root, settings);
    if state.scheduler.set_commands(build, &options.scope, settings) {
        state.profiles.instrumented.clear_mismatches();
    }
}

fn load_settings_and_build(state: &mut SessionState) {
    let client = &state.client;
    let Configuration { settings, build, problems, .. } = &mut state.configuration;
    problems.clear();
    match Settings::load(&client.options.root, &client.options.overrides) {
        Ok(loaded) => *settings = Arc::new(loaded),
        Err(problem) => problems.push(problem),
    }
    if let Some(profiles) = &client.selected_profiles {
        Arc::make_mut(settings).profiles.clone_from(profiles);
    }
    if let Some(baseline) = &client.selected_baseline {
        Arc::make_mut(settings).baseline.clone_from(baseline);
    }
    match Build::load(&client.options.root, settings) {
        Ok(loaded) => *build = Arc::new(loaded),
        Err(problem) => problems.push(problem),
    }
    state.file_tracker.update_search_roots(build, settings);
}

fn add_derived_commands(state: &mut SessionState) {
    let SessionState { client, command_deriver, file_tracker, .. } = state;
    let Configuration { settings, build, problems, .. } = &mut state.configuration;
    let build = Arc::make_mut(build);
    let BuildDescription::BuildSystems(systems) = &build.description else {
        return command_deriver.clear();
    };
    // A Makefile may be that of a project in any language.
    if file_tracker.sources.is_empty() && !systems.iter().any(|system| system.is_configured()) {
        build.description = BuildDescription::None;
        return command_deriver.clear();
    }
    if client.options.trusted {
        match command_deriver.update(systems, settings, file_tracker.source_revision) {
            Some(Ok(derived)) => {
                build.add_derived_commands(&client.options.root, settings, derived)
            }
            Some(Err(problem)) => problems.push(problem.clone()),
            None => {}
        }
    }
}

fn add_artifacts(state: &mut SessionState) {
    let Configuration { settings, build, profile_kinds, .. } = &mut state.configuration;
    *profile_kinds = state.file_tracker.catalog.get_profile_kinds();
    let root = &state.client.options.root;
    let artifacts = state.file_tracker.artifacts.iter();
    Arc::make_mut(build).add_artifacts(root, settings, artifacts, *profile_kinds);
}

fn add_unlisted_sources(state: &mut SessionState) -> Result<(), Problem> {
    let SessionState { client, file_tracker, profiles, .. } = state;
    let Configuration { settings, build, profile_kinds, .. } = &mut state.configuration;
    let root = &client.options.root;
    let lacks_build_system = build.description == BuildDescription::None;
    // Build artifacts are more accurate than a compile with default flags, so compile only if a
    // profile needs CFGs.
    let needs_cfgs = profile_kinds.needs_compiled_cfgs(build.has_artifact(ArtifactKind::Gcno));
    let has_build_outputs = profiles.sampled.active.get_resolved_profile().is_some()
        || build.inputs.values().any(|input| !input.executes_commands());
    if lacks_build_system && has_build_outputs && !needs_cfgs {
        return Ok(());
    }
    // A header has code only through the sources that include it.
    let needs_all_sources = match &client.options.scope {
        Scope::Once { files, .. } => files.is_empty() || !files.iter().all(|file| is_source(file)),
        Scope::Live => false,
    };
    let has_too_many_sources = file_tracker.sources.len() > MAX_SOURCES_WITHOUT_BUILD_SYSTEM;
    if lacks_build_system && needs_all_sources && has_too_many_sources {
        return Err(SessionProblem::TooManySources { root: root.clone() }.into_problem(root));
    }
    let mut sources: Vec<&PathBuf> = client.open_files.iter().collect();
    if needs_all_sources || !lacks_build_system {
        sources.extend(&file_tracker.sources);
    }
    let prefers_gcc = profile_kinds.has_gcda && !profile_kinds.has_llvm;
    let build = Arc::make_mut(build);
    sources.into_iter().try_for_each(|source| build.add_source(root, settings, source, prefers_gcc))
}

/// Returns whether `path` is a source that the build system does not list.
pub(crate) fn is_unit_only_while_open(state: &SessionState, path: &Path) -> bool {
    match state.configuration.build.description {
        BuildDescription::None => true,
        BuildDescription::FlagsFile(_) => {
            is_source(path) && !state.file_tracker.sources.contains(path)
        }
        _ => false,
    }
}

/// Extends the scope to the whole build if the profile does not match and a requested file may
/// define `main`. Every program has a `main`, so identifying the profile can require the other
/// units. Returns whether the scope changed.
pub(crate) fn widen_scope(state: &mut SessionState) -> bool {
    let status = &state.snapshot.status;
    let Scope::Once { files, whole_build } = &mut state.client.options.scope else { return false };
    let is_needed = !*whole_build
        && status.is_idle()
        && status.units < state.configuration.build.inputs.len()
        && status.profile.is_none()
        && status.problems.iter().any(|problem| problem.kind == ProblemKind::BuildMismatch)
        && files.iter().any(|file| may_define_main(file));
    *whole_build |= is_needed;
    is_needed
}
