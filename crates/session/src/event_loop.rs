//! Handles a session's events in batches, and publishes a snapshot after each batch.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError};
use hotlens_analysis::Snapshot;
use hotlens_project::build::BuildDescription;
use hotlens_project::fs::source_file::SourceFile;
use hotlens_project::toolchain::job_pool::{FinishedJob, JobEvent};

use crate::compile_scheduler::is_urgent;
use crate::configuration::{is_unit_only_while_open, reload_configuration, widen_scope};
use crate::profile_selection::PinnedProfiles;
use crate::state::SessionState;
use crate::update::update_snapshot;
use crate::{BaselineSelection, SessionEvent};

/// Runs until the session stops. The first batch of events is handled before any job is submitted,
/// so the reports of a previous state's pool match no job.
pub(crate) fn run_event_loop(
    state: &mut SessionState,
    events: &Receiver<SessionEvent>,
    publish: impl Fn(Arc<Snapshot>),
) -> ControlFlow<()> {
    loop {
        events.try_iter().try_for_each(|event| handle_event(state, event))?;
        if std::mem::take(&mut state.configuration.is_stale) {
            reload_configuration(state);
            // Reloading is slow, and a file that was opened in the meantime must be compiled first.
            events.try_iter().try_for_each(|event| handle_event(state, event))?;
        }
        update_snapshot(state);
        if widen_scope(state) {
            reload_configuration(state);
            update_snapshot(state);
        }
        publish(state.snapshot.clone());
        match receive_event(state, events) {
            Ok(event) => handle_event(state, event)?,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return ControlFlow::Break(()),
        }
    }
}

/// Blocks until there is an event, or until deferred work is due.
fn receive_event(
    state: &SessionState,
    events: &Receiver<SessionEvent>,
) -> Result<SessionEvent, RecvTimeoutError> {
    if state.configuration.is_stale {
        events.recv_timeout(Duration::ZERO)
    } else if state.scheduler.has_pending_results() {
        events.recv_deadline(state.linker.throttle.get_next_link_time())
    } else {
        Ok(events.recv()?)
    }
}

fn handle_event(state: &mut SessionState, event: SessionEvent) -> ControlFlow<()> {
    match event {
        SessionEvent::FileOpened(path) => {
            let adds_unit = is_unit_only_while_open(state, &path);
            let was_closed = state.client.open_files.insert(path);
            state.configuration.is_stale |= was_closed && adds_unit;
            state.scheduler.prioritize_open_files(&state.client.open_files);
            state.linker.throttle.is_urgent = true;
        }
        SessionEvent::FileClosed(path) => {
            let was_open = state.client.open_files.remove(&path);
            state.configuration.is_stale |= was_open && is_unit_only_while_open(state, &path);
        }
        SessionEvent::SettingsChanged(overrides) => {
            state.client.options.overrides = overrides;
            state.configuration.is_stale = true;
        }
        SessionEvent::ProfilesSelected(profiles) => {
            state.client.selected_profiles = Some(profiles);
            state.configuration.is_stale = true;
        }
        SessionEvent::BaselineSelected(selection) => {
            let (files, pinned) = match selection {
                BaselineSelection::Files(files) => (files, PinnedProfiles::default()),
                BaselineSelection::Active => (Vec::new(), state.profiles.pin_active_profiles()),
            };
            state.client.selected_baseline = Some(files);
            state.client.pinned_baseline = pinned;
            state.file_tracker.catalog.release_baseline_runs();
            state.configuration.is_stale = true;
        }
        SessionEvent::Trusted => {
            state.client.options.trusted = true;
            state.configuration.is_stale |=
                matches!(state.configuration.build.description, BuildDescription::BuildSystems(_));
        }
        SessionEvent::CommandsDerived => state.configuration.is_stale = true,
        SessionEvent::FilesChanged(paths) => handle_file_changes(state, &paths),
        SessionEvent::CompileReported(JobEvent::Progress(activity)) => {
            state.scheduler.activity = Some(activity);
        }
        SessionEvent::CompileReported(JobEvent::Finished(job)) => {
            state.linker.throttle.is_urgent |= affects_open_file(state, &job);
            let new_inputs = state.scheduler.finish_job(*job);
            state.file_tracker.watch_files(new_inputs.iter().map(PathBuf::as_path));
        }
        // `update_snapshot` collects the result.
        SessionEvent::SampleProfileLoaded => {}
        SessionEvent::Stop => return ControlFlow::Break(()),
    }
    ControlFlow::Continue(())
}

/// Returns whether `job` compiled an open source, or is the first compile to include the current
/// version of an open header.
fn affects_open_file(state: &SessionState, job: &FinishedJob) -> bool {
    let open_files = &state.client.open_files;
    let is_new = |input: &SourceFile| {
        let linked_file = state.linker.program.get_file(&input.path);
        linked_file.is_none_or(|linked_file| linked_file.source.digest != input.digest)
    };
    is_urgent(&job.source, open_files)
        || job.result.inputs.iter().any(|input| open_files.contains(&input.path) && is_new(input))
}

fn handle_file_changes(state: &mut SessionState, paths: &BTreeSet<PathBuf>) {
    tracing::debug!("changed on disk: {paths:?}");
    let SessionState { client, configuration, file_tracker, .. } = state;
    let previous_source_revision = file_tracker.source_revision;
    let changed_files = file_tracker.apply_changes(paths);
    let database =
        configuration.settings.compile_commands.as_ref().map(|path| client.options.root.join(path));
    for path in &changed_files {
        configuration.is_stale |= state.command_deriver.invalidate(path)
            || configuration.build.depends_on(path)
            || database.as_ref() == Some(path);
    }
    let lists_sources = matches!(
        configuration.build.description,
        BuildDescription::Database(_) | BuildDescription::Cargo
    );
    configuration.is_stale |=
        !lists_sources && previous_source_revision != file_tracker.source_revision;
    // The profile kinds determine whether build artifacts are read.
    configuration.is_stale |= !file_tracker.artifacts.is_empty()
        && configuration.profile_kinds != file_tracker.catalog.get_profile_kinds();
    if state.scheduler.invalidate_changed_inputs(&changed_files) {
        state.profiles.instrumented.clear_mismatches();
    }
}
