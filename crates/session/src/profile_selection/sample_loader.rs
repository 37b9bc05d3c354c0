//! Loads sample profiles on a worker thread, so that a large `perf.data` delays no other event.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use crossbeam_channel::Sender;
use hotlens_project::config::settings::Settings;
use hotlens_project::profiles::sampled::{
    LoadedSampleProfile, SampleProfileFile, load_sample_profiles,
};
use hotlens_project::{Cause, Problem};

use crate::problem::SessionProblem;
use crate::supervisor::get_panic_message;

type LoadResult = Result<Arc<LoadedSampleProfile>, Problem>;

struct LoadJob {
    files: Vec<SampleProfileFile>,
    settings: Settings,
    is_cancelled: AtomicBool,
    result: OnceLock<LoadResult>,
}

/// Dropping the handle cancels the load.
pub(super) struct LoadHandle(Arc<LoadJob>);

impl LoadHandle {
    pub fn files(&self) -> &[SampleProfileFile] {
        &self.0.files
    }

    /// Returns `None` until the load has finished.
    pub fn result(&self) -> Option<&LoadResult> {
        self.0.result.get()
    }
}

impl Drop for LoadHandle {
    fn drop(&mut self) {
        self.0.is_cancelled.store(true, Ordering::Relaxed);
    }
}

/// Runs one load at a time, which bounds the memory. The worker ends after the loader is dropped.
pub(super) struct SampleProfileLoader {
    jobs: Sender<Arc<LoadJob>>,
}

impl SampleProfileLoader {
    /// `on_finish` is called on the worker thread after each result is stored.
    pub fn new(root: &Path, on_finish: impl Fn() + Send + 'static) -> SampleProfileLoader {
        let (jobs, queue) = crossbeam_channel::unbounded::<Arc<LoadJob>>();
        let root = root.to_path_buf();
        std::thread::spawn(move || {
            for job in queue {
                if let Some(result) = run_job(&root, &job) {
                    job.result.get_or_init(|| result);
                    on_finish();
                }
            }
        });
        SampleProfileLoader { jobs }
    }

    pub fn start_load(&self, settings: &Settings, files: Vec<SampleProfileFile>) -> LoadHandle {
        let job = Arc::new(LoadJob {
            files,
            settings: settings.clone(),
            is_cancelled: AtomicBool::new(false),
            result: OnceLock::new(),
        });
        self.jobs.send(job.clone()).expect("the worker runs until the loader is dropped");
        LoadHandle(job)
    }
}

/// Returns `None` if `job` was cancelled.
fn run_job(root: &Path, job: &LoadJob) -> Option<LoadResult> {
    let load = || load_sample_profiles(root, &job.settings, &job.files, &job.is_cancelled);
    let result = catch_unwind(AssertUnwindSafe(load)).unwrap_or_else(|payload| {
        let file = &job.files[0];
        let problem = SessionProblem::ProfileLoadPanic {
            profile: file.format_display_name(root),
            message: get_panic_message(&*payload).into(),
        };
        Err(problem.into_problem(&file.path))
    });
    (!job.is_cancelled.load(Ordering::Relaxed)).then(|| result.map(Arc::new))
}
