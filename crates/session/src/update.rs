//! Applies the effects of the handled events, and builds the next snapshot.

use std::sync::Arc;

use hotlens_analysis::Snapshot;
use hotlens_analysis::omissions::list_omissions;

use crate::configuration::reload_configuration;
use crate::profile_selection::CompileProgress;
use crate::state::SessionState;
use crate::status::build_status;

pub(crate) fn update_snapshot(state: &mut SessionState) {
    select_sample_profiles(state);
    link_and_select_active_profile(state);
    submit_compile_jobs(state);
    apply_remaining_profiles(state);
    state.snapshot = Arc::new(build_snapshot(state));
}

/// A sample profile with source locations affects which sources are compiled, and adds a stub unit.
fn select_sample_profiles(state: &mut SessionState) {
    let sampled = &mut state.profiles.sampled;
    let was_resolved = sampled.active.get_resolved_profile().is_some();
    let has_changed = sampled.select_profiles(
        &state.file_tracker.catalog,
        &state.client.pinned_baseline,
        &state.configuration.settings,
    );
    if has_changed {
        if was_resolved != sampled.active.get_resolved_profile().is_some() {
            reload_configuration(state);
        }
        state.linker.replace_stub_unit(state.profiles.sampled.active.get_resolved_profile());
    }
}

/// The active instrumentation profile determines the build configuration, and a candidate can be
/// rejected only under a configuration that is fully compiled, so this repeats until it is stable.
fn link_and_select_active_profile(state: &mut SessionState) {
    let SessionState { configuration, file_tracker, scheduler, linker, profiles, .. } = state;
    loop {
        linker.link_pending_results(scheduler, profiles.sampled.active.get_resolved_profile());
        let progress = CompileProgress {
            is_complete: !linker.program.units.is_empty()
                && scheduler.has_all_cfgs(profiles.instrumented.configuration.as_ref()),
            has_failures: scheduler.has_failures(),
        };
        let has_new_configuration = profiles.instrumented.select_active_profile(
            &file_tracker.catalog,
            &linker.program,
            configuration.build.find_workspace(),
            progress,
        );
        if !has_new_configuration {
            return;
        }
    }
}

fn submit_compile_jobs(state: &mut SessionState) {
    let may_execute = state.client.options.trusted && !state.defers_compiles();
    let configuration = state.profiles.instrumented.configuration.as_ref();
    state.scheduler.submit_jobs(configuration, &state.client.open_files, may_execute);
}

/// These profiles do not affect the compile jobs, so they are applied while the jobs run.
fn apply_remaining_profiles(state: &mut SessionState) {
    let SessionState { client, file_tracker, linker, profiles, .. } = state;
    let catalog = &file_tracker.catalog;
    profiles.instrumented.select_baseline(catalog, &client.pinned_baseline, &linker.program);
    profiles.sampled.active.apply_to_program(&linker.program);
    profiles.sampled.baseline.apply_to_program(&linker.program);
}

fn build_snapshot(state: &SessionState) -> Snapshot {
    let instrumented = &state.profiles.instrumented;
    let sampled = &state.profiles.sampled;
    let build_configuration = instrumented.configuration.clone();
    let status = build_status(state);
    let has_unmatched_functions =
        status.profile.as_ref().is_some_and(|profile| profile.matched < profile.executed);
    let previous = &*state.snapshot;
    let mut snapshot = Snapshot {
        root: state.client.options.root.clone(),
        status,
        program: state.linker.program.clone(),
        remarks: state.linker.remarks.clone(),
        stale: instrumented.get_stale_functions().map(Arc::new),
        build: state.configuration.build.clone(),
        settings: state.configuration.settings.clone(),
        has_missing_units: state.scheduler.is_partial(build_configuration.as_ref())
            || state.scheduler.has_failures() && has_unmatched_functions,
        build_configuration,
        counts: instrumented.active_counts.clone(),
        samples: sampled.active.get_samples(),
        plan_cache: previous.plan_cache.clone(),
        ..Snapshot::default()
    };
    snapshot.status.omissions = list_omissions(&snapshot);

    let counts = instrumented.baseline_counts.clone();
    let samples = sampled.baseline.get_samples();
    if counts.is_some() || samples.is_some() {
        let plan_cache = previous
            .baseline
            .as_ref()
            .map(|baseline| baseline.plan_cache.clone())
            .unwrap_or_default();
        let baseline = Snapshot { counts, samples, plan_cache, ..snapshot.clone() };
        snapshot.baseline = Some(Arc::new(baseline));
    }
    snapshot
}
