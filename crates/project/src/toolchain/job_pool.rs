//! A bounded pool of worker threads that run compile jobs in priority order.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::driver::CompileDriver;
use super::task::{CompileResult, CompileTask};
use crate::build::BuildInput;
use crate::config::settings::Settings;
use crate::problem::Cause;
use crate::problem::compile::UnitError;
use crate::process::ProcessLimits;

/// A handle to a submitted job. Dropping it cancels the job.
#[derive(Debug)]
pub struct JobHandle {
    pub id: u64,
    cancelled: Arc<AtomicBool>,
}

impl Drop for JobHandle {
    fn drop(&mut self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }
}

#[derive(Debug)]
pub enum JobEvent {
    /// The name of the crate that a long job is compiling.
    Progress(String),
    Finished(Box<FinishedJob>),
}

#[derive(Debug)]
pub struct FinishedJob {
    pub id: u64,
    pub source: PathBuf,
    pub result: CompileResult,
}

struct Job {
    input: Arc<BuildInput>,
    task: CompileTask,
    limits: ProcessLimits,
}

/// Jobs for open files come first. Within each class, CFG jobs come before remark jobs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct JobPriority {
    is_background: bool,
    is_remarks_task: bool,
    id: u64,
}

#[derive(Default)]
struct Queue {
    jobs: BTreeMap<JobPriority, Job>,
    /// The IDs of the running jobs, in start order.
    running: Vec<u64>,
    max_running_jobs: usize,
    is_closed: bool,
}

struct PoolState {
    driver: Arc<CompileDriver>,
    queue: Mutex<Queue>,
    queue_changed: Condvar,
    on_event: Arc<dyn Fn(JobEvent) + Send + Sync>,
}

/// Dropping the pool joins its workers, so drop the job handles first.
pub struct JobPool {
    shared: Arc<PoolState>,
    workers: Vec<JoinHandle<()>>,
    timeout: Duration,
    submitted_count: u64,
}

impl JobPool {
    pub fn new(
        driver: Arc<CompileDriver>,
        on_event: impl Fn(JobEvent) + Send + Sync + 'static,
    ) -> JobPool {
        let shared = PoolState {
            driver,
            queue: Mutex::default(),
            queue_changed: Condvar::new(),
            on_event: Arc::new(on_event),
        };
        let mut pool = JobPool {
            shared: Arc::new(shared),
            workers: Vec::new(),
            timeout: Duration::ZERO,
            submitted_count: 0,
        };
        pool.configure(&Settings::default());
        pool
    }

    pub fn configure(&mut self, settings: &Settings) {
        self.timeout = settings.get_timeout();
        self.shared.queue.lock().max_running_jobs = settings.get_job_count();
        self.shared.queue_changed.notify_all();
    }

    pub fn submit(
        &mut self,
        input: Arc<BuildInput>,
        task: CompileTask,
        is_urgent: bool,
    ) -> JobHandle {
        self.submitted_count += 1;
        let handle = JobHandle { id: self.submitted_count, cancelled: Arc::default() };
        let on_event = self.shared.on_event.clone();
        let on_progress = Arc::new(move |name: &str| on_event(JobEvent::Progress(name.into())));
        let limits = ProcessLimits {
            timeout: self.timeout,
            cancelled: handle.cancelled.clone(),
            on_progress,
        };
        let priority = JobPriority {
            is_background: !is_urgent,
            is_remarks_task: task.instrumentation_kind.is_none(),
            id: handle.id,
        };
        let mut queue = self.shared.queue.lock();
        queue.jobs.insert(priority, Job { input, task, limits });
        if self.workers.len() < queue.max_running_jobs {
            let shared = self.shared.clone();
            self.workers.push(std::thread::spawn(move || shared.run_worker()));
        }
        self.shared.queue_changed.notify_one();
        handle
    }

    /// Moves the queued jobs whose path satisfies `is_urgent` ahead of the background jobs. If that
    /// promotes a CFG job, returns the IDs of the running jobs in start order.
    pub fn prioritize_jobs(&self, is_urgent: impl Fn(&Path) -> bool) -> Vec<u64> {
        let Queue { jobs, running, .. } = &mut *self.shared.queue.lock();
        let urgent_jobs: Vec<_> =
            jobs.extract_if(.., |_, job| is_urgent(job.input.path())).collect();
        let has_promoted_cfg_job = urgent_jobs
            .iter()
            .any(|(priority, _)| priority.is_background && !priority.is_remarks_task);
        jobs.extend(
            urgent_jobs
                .into_iter()
                .map(|(priority, job)| (JobPriority { is_background: false, ..priority }, job)),
        );
        if has_promoted_cfg_job { running.clone() } else { Vec::new() }
    }
}

impl Drop for JobPool {
    fn drop(&mut self) {
        self.shared.queue.lock().is_closed = true;
        self.shared.queue_changed.notify_all();
        for worker in self.workers.drain(..) {
            _ = worker.join();
        }
    }
}

impl PoolState {
    fn run_worker(&self) {
        while let Some((id, Job { input, task, limits })) = self.wait_for_job() {
            if !limits.cancelled.load(Ordering::Relaxed) {
                let result =
                    catch_unwind(AssertUnwindSafe(|| self.driver.run_task(&input, &task, &limits)));
                let result = result.unwrap_or_else(|_| create_panic_result(input.path()));
                (self.on_event)(JobEvent::Finished(Box::new(FinishedJob {
                    id,
                    source: input.path().into(),
                    result,
                })));
            }
            self.queue.lock().running.retain(|&other| other != id);
        }
    }

    fn wait_for_job(&self) -> Option<(u64, Job)> {
        let mut queue = self.queue.lock();
        self.queue_changed.wait_while(&mut queue, |state| {
            !state.is_closed
                && (state.jobs.is_empty() || state.running.len() >= state.max_running_jobs)
        });
        if queue.is_closed {
            return None;
        }
        let (JobPriority { id, .. }, job) = queue.jobs.pop_first()?;
        queue.running.push(id);
        Some((id, job))
    }
}

fn create_panic_result(source: &Path) -> CompileResult {
    let name = source.display().to_string();
    CompileResult::from_problem(UnitError::InternalError.into_named_problem(source, &name))
}
