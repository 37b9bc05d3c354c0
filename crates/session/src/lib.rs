//! Keeps the analysis of a project up to date: handles events in order on one thread, and publishes
//! snapshots.

mod command_derivation;
mod compile_scheduler;
mod configuration;
mod event_loop;
mod file_tracker;
mod link_throttle;
mod linker;
mod problem;
mod profile_selection;
mod state;
mod status;
mod supervisor;
mod update;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use crossbeam_channel::Sender;
use hotlens_analysis::Snapshot;
use hotlens_project::config::settings::NamedProfile;
use hotlens_project::fs::canonicalize_path;
use hotlens_project::toolchain::job_pool::JobEvent;
use serde_json::Value;

use crate::event_loop::run_event_loop;
use crate::state::{ClientState, SessionState};
use crate::supervisor::supervise_session;

#[derive(Clone)]
pub struct SessionOptions {
    pub root: PathBuf,
    /// Settings that override `hotlens.toml`.
    pub overrides: Value,
    /// Whether compile commands may run.
    pub trusted: bool,
    pub scope: Scope,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Scope {
    /// Analyzes the whole project, open files first, and watches for changes on disk.
    Live,
    /// Analyzes once the units needed to report on `files`, or all units if `files` is empty.
    Once {
        files: Vec<PathBuf>,
        /// Also analyze the other units, for the callers and callees in them.
        whole_build: bool,
    },
}

#[derive(Debug, Clone)]
pub enum BaselineSelection {
    /// An empty list removes the baseline.
    Files(Vec<NamedProfile>),
    /// The current content of the active profile, even if its files change later.
    Active,
}

enum SessionEvent {
    ProfilesSelected(Vec<NamedProfile>),
    BaselineSelected(BaselineSelection),
    FileOpened(PathBuf),
    FileClosed(PathBuf),
    SettingsChanged(Value),
    Trusted,
    FilesChanged(BTreeSet<PathBuf>),
    CompileReported(JobEvent),
    SampleProfileLoaded,
    CommandsDerived,
    Stop,
}

/// A handle to the session thread. Dropping it stops every compiler that it started.
pub struct Session {
    events: Sender<SessionEvent>,
    thread: Option<JoinHandle<()>>,
}

impl Session {
    pub fn start(
        mut options: SessionOptions,
        publish: impl Fn(Arc<Snapshot>) + Send + 'static,
    ) -> Session {
        let (events, receiver) = crossbeam_channel::unbounded();
        let sender = events.clone();
        let thread = std::thread::spawn(move || {
            options.root = canonicalize_path(&options.root);
            let mut last_state: Option<SessionState> = None;
            supervise_session(&options.root, &publish, || {
                let client = match last_state.take() {
                    Some(crashed) => crashed.client,
                    None => ClientState::new(options.clone()),
                };
                let state = last_state.insert(SessionState::new(client, &sender));
                _ = run_event_loop(state, &receiver, &publish);
            });
        });
        Session { events, thread: Some(thread) }
    }

    /// Prioritizes the file, and analyzes it even if no build system lists sources.
    pub fn open_file(&self, canonical_path: PathBuf) {
        self.send_event(SessionEvent::FileOpened(canonical_path));
    }

    /// Reverts `open_file`.
    pub fn close_file(&self, canonical_path: PathBuf) {
        self.send_event(SessionEvent::FileClosed(canonical_path));
    }

    pub fn set_overrides(&self, overrides: Value) {
        self.send_event(SessionEvent::SettingsChanged(overrides));
    }

    /// Overrides the `profiles` setting. If `profiles` is empty, the newest matching profile is
    /// active.
    pub fn select_profiles(&self, profiles: Vec<NamedProfile>) {
        self.send_event(SessionEvent::ProfilesSelected(profiles));
    }

    /// Overrides the `baseline` setting.
    pub fn select_baseline(&self, selection: BaselineSelection) {
        self.send_event(SessionEvent::BaselineSelected(selection));
    }

    pub fn trust_workspace(&self) {
        self.send_event(SessionEvent::Trusted);
    }

    fn send_event(&self, event: SessionEvent) {
        // It fails only after the supervisor has reported a crash.
        _ = self.events.send(event);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.send_event(SessionEvent::Stop);
        if let Some(thread) = self.thread.take() {
            _ = thread.join();
        }
    }
}
