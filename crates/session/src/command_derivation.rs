//! Derives compile commands on a worker thread, and keeps the last result.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use hotlens_project::build::derivation::{DerivedCommands, derive_commands};
use hotlens_project::build::{Build, BuildSystem};
use hotlens_project::config::settings::Settings;
use hotlens_project::{Cause, Problem};

use crate::problem::SessionProblem;

/// The inputs of a derivation, other than file contents.
#[derive(Clone, PartialEq, Eq)]
struct DerivationRequest {
    systems: Vec<BuildSystem>,
    compiler: Option<String>,
    make_arguments: Vec<String>,
    /// A script may glob the sources.
    source_revision: u64,
}

struct DerivationWorker {
    is_cancelled: Arc<AtomicBool>,
    thread: JoinHandle<Result<DerivedCommands, Problem>>,
    has_finished: Arc<AtomicBool>,
}

/// Calls its function when dropped, which is also after a panic.
struct FinishGuard<F: Fn()>(F);

impl<F: Fn()> Drop for FinishGuard<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

pub(crate) struct CommandDeriver {
    root: PathBuf,
    on_finish: Arc<dyn Fn() + Send + Sync>,
    /// The request of `worker` if there is one, and otherwise of `result`. `None` if it is
    /// outdated.
    request: Option<DerivationRequest>,
    worker: Option<DerivationWorker>,
    result: Option<Result<DerivedCommands, Problem>>,
}

impl CommandDeriver {
    pub fn new(root: &Path, on_finish: impl Fn() + Send + Sync + 'static) -> CommandDeriver {
        CommandDeriver {
            root: root.into(),
            on_finish: Arc::new(on_finish),
            request: None,
            worker: None,
            result: None,
        }
    }

    /// Returns the last result, and starts a derivation if that is outdated. Only one runs at a
    /// time, so that a build which keeps changing files starts no more than it can finish.
    pub fn update(
        &mut self,
        systems: &[BuildSystem],
        settings: &Settings,
        source_revision: u64,
    ) -> Option<&Result<DerivedCommands, Problem>> {
        if let Some(worker) =
            self.worker.take_if(|worker| worker.has_finished.load(Ordering::Acquire))
        {
            let result = worker.thread.join();
            let report_panic = |_| Err(SessionProblem::DerivationPanic.into_problem(&self.root));
            self.result = Some(result.unwrap_or_else(report_panic));
        }
        let request = DerivationRequest {
            systems: systems.into(),
            compiler: settings.compiler.clone(),
            make_arguments: settings.make_arguments.clone(),
            source_revision,
        };
        if self.worker.is_none() && self.request.as_ref() != Some(&request) {
            self.worker = Some(self.start_worker(&request, settings));
            self.request = Some(request);
        }
        self.result.as_ref()
    }

    fn start_worker(&self, request: &DerivationRequest, settings: &Settings) -> DerivationWorker {
        let is_cancelled = Arc::<AtomicBool>::default();
        let has_finished = Arc::<AtomicBool>::default();
        let thread = std::thread::spawn({
            let root = self.root.clone();
            let settings = settings.clone();
            let systems = request.systems.clone();
            let is_cancelled = is_cancelled.clone();
            let has_finished = has_finished.clone();
            let on_finish = self.on_finish.clone();
            move || {
                let _guard = FinishGuard(|| {
                    has_finished.store(true, Ordering::Release);
                    on_finish();
                });
                derive_commands(&root, &settings, &systems, is_cancelled)
            }
        });
        DerivationWorker { is_cancelled, thread, has_finished }
    }

    /// Returns whether a change to `path` makes the result outdated.
    pub fn invalidate(&mut self, path: &Path) -> bool {
        let is_input = Build::is_derivation_input(path)
            || self.result.iter().flatten().any(|derived| derived.inputs.contains(path));
        is_input && self.request.take().is_some()
    }

    pub fn is_running(&self) -> bool {
        self.worker.is_some()
    }

    /// Stops the worker and its processes, and discards the result.
    pub fn clear(&mut self) {
        if let Some(worker) = self.worker.take() {
            worker.is_cancelled.store(true, Ordering::Relaxed);
            _ = worker.thread.join();
        }
        self.request = None;
        self.result = None;
    }
}

impl Drop for CommandDeriver {
    fn drop(&mut self) {
        self.clear();
    }
}
