//! Owns the server's analysis session and its latest snapshot.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use hotlens_analysis::Snapshot;
use hotlens_project::build::find_root;
use hotlens_project::config::trust::load_decision;
use hotlens_session::{Scope, Session, SessionOptions};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;

/// How long `stop_session` waits for canceled what-if builds to remove their temporary files.
const STOP_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(crate) struct Workspace {
    state: Mutex<WorkspaceState>,
    snapshots: watch::Sender<Arc<Snapshot>>,
}

#[derive(Default)]
struct WorkspaceState {
    running: Option<(PathBuf, Session)>,
    settings: Value,
    trusted: bool,
    stopped: bool,
    /// The cancellation flag of each what-if build. A flag lives as long as the build's compilers
    /// run.
    what_if_flags: Vec<Weak<AtomicBool>>,
    started_what_if_count: u64,
}

/// Cancels a what-if build when dropped.
pub(crate) struct WhatIfGuard {
    pub id: u64,
    canceled: Weak<AtomicBool>,
}

impl Drop for WhatIfGuard {
    fn drop(&mut self) {
        set_cancellation_flag(&self.canceled);
    }
}

fn set_cancellation_flag(flag: &Weak<AtomicBool>) {
    if let Some(flag) = flag.upgrade() {
        flag.store(true, Ordering::Relaxed);
    }
}

impl Workspace {
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshots.borrow().clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Snapshot>> {
        self.snapshots.subscribe()
    }

    /// Does nothing if a session has been started before.
    pub fn start_session(&self, root: &Path) {
        let mut state = self.state.lock();
        if state.running.is_none() && !state.stopped {
            state.trusted |= load_decision(root) == Some(true);
            let snapshots = self.snapshots.clone();
            let options = SessionOptions {
                root: root.into(),
                overrides: state.settings.clone(),
                trusted: state.trusted,
                scope: Scope::Live,
            };
            state.running = Some((
                root.into(),
                Session::start(options, move |snapshot| _ = snapshots.send_replace(snapshot)),
            ));
        }
    }

    /// Opens `real_path` in the session. Without a workspace folder, the first opened file
    /// determines the root.
    pub fn open_file(&self, real_path: &Path) {
        let directory = real_path.with_file_name("");
        if self.state.lock().running.is_none() {
            self.start_session(&find_root(&directory).unwrap_or(directory));
        }
        self.with_session(|session| session.open_file(real_path.into()));
        self.reload_trust();
    }

    pub fn with_session(&self, action: impl FnOnce(&Session)) {
        if let Some((_, session)) = &self.state.lock().running {
            action(session);
        }
    }

    pub fn start_what_if(&self) -> (WhatIfGuard, Arc<AtomicBool>) {
        let mut state = self.state.lock();
        let canceled = Arc::<AtomicBool>::default();
        state.what_if_flags.retain(|flag| flag.strong_count() > 0);
        state.what_if_flags.push(Arc::downgrade(&canceled));
        state.started_what_if_count += 1;
        (
            WhatIfGuard { id: state.started_what_if_count, canceled: Arc::downgrade(&canceled) },
            canceled,
        )
    }

    /// Rereads the stored trust decision, since `hotlens trust` may have run after the session
    /// started.
    pub fn reload_trust(&self) {
        let state = self.state.lock();
        let granted = !state.trusted
            && state.running.as_ref().is_some_and(|(root, _)| load_decision(root) == Some(true));
        drop(state);
        if granted {
            self.grant_trust();
        }
    }

    pub fn grant_trust(&self) {
        let mut state = self.state.lock();
        state.trusted = true;
        if let Some((_, session)) = &state.running {
            session.trust_workspace();
        }
    }

    /// Applies the client's `settings`. A value that is not an object is ignored.
    pub fn update_settings(&self, settings: Value) {
        let mut state = self.state.lock();
        if settings.is_object() && settings != state.settings {
            if let Some((_, session)) = &state.running {
                session.set_overrides(settings.clone());
            }
            state.settings = settings;
        }
    }

    /// Stops the session and its compilers. Returns whether it was already stopped.
    pub fn stop_session(&self) -> bool {
        let mut state = self.state.lock();
        state.what_if_flags.iter().for_each(set_cancellation_flag);
        state.running = None;
        let started = Instant::now();
        while state.what_if_flags.iter().any(|flag| flag.strong_count() > 0)
            && started.elapsed() < STOP_TIMEOUT
        {
            std::thread::sleep(Duration::from_millis(2));
        }
        std::mem::replace(&mut state.stopped, true)
    }
}
