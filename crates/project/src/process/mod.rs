//! Runs a child process at low priority with a timeout, and ensures that it does not outlive this
//! process.

mod group;
pub mod reaper;
pub(crate) mod sandbox;
pub(crate) mod temp_directory;

use std::io;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use self::group::{kill_group, spawn_in_new_process_group};
use self::reaper::{CleanupGuard, Resource};
use self::sandbox::Sandbox;

const POLL_INTERVAL: Duration = Duration::from_millis(2);
#[cfg(unix)]
const LOW_PRIORITY: i32 = 10;

#[derive(Clone)]
pub(crate) struct ProcessLimits {
    pub timeout: Duration,
    pub cancelled: Arc<AtomicBool>,
    /// Called with the name of the item that a long job is processing.
    pub on_progress: Arc<dyn Fn(&str) + Send + Sync>,
}

pub(crate) enum Termination {
    Exited(ExitStatus),
    /// The child was killed because `should_stop` returned `true`.
    StoppedEarly,
    Cancelled,
    TimedOut,
}

pub(crate) fn run_process(
    command: &mut Command,
    limits: &ProcessLimits,
    should_stop: impl FnMut() -> bool,
) -> io::Result<Termination> {
    run_sandboxed(command, limits, &Sandbox::default(), should_stop)
}

pub(crate) fn run_sandboxed(
    command: &mut Command,
    limits: &ProcessLimits,
    sandbox: &Sandbox,
    mut should_stop: impl FnMut() -> bool,
) -> io::Result<Termination> {
    let mut child = spawn_with_low_priority(command.stdin(Stdio::null()), sandbox)?;
    let _cleanup_guard = CleanupGuard::new(Resource::ProcessGroup(child.id()));
    let start_time = Instant::now();
    let termination = loop {
        if let Some(status) = child.try_wait()? {
            return Ok(Termination::Exited(status));
        } else if limits.cancelled.load(Ordering::Relaxed) {
            break Termination::Cancelled;
        } else if should_stop() {
            break Termination::StoppedEarly;
        } else if start_time.elapsed() > limits.timeout {
            break Termination::TimedOut;
        }
        std::thread::sleep(POLL_INTERVAL);
    };
    kill_group(child.id());
    child.wait()?;
    Ok(termination)
}

/// Spawns from a new thread, because on Linux a child inherits the priority and the Landlock domain
/// of its parent thread. A `pre_exec` hook could set them too, but would force a fork that copies
/// this process's page tables for each child.
#[cfg(target_os = "linux")]
fn spawn_with_low_priority(command: &mut Command, sandbox: &Sandbox) -> io::Result<Child> {
    let spawn = || {
        // SAFETY: the call takes no pointers.
        unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, LOW_PRIORITY) };
        sandbox.restrict_current_thread()?;
        spawn_in_new_process_group(command)
    };
    std::thread::scope(|scope| scope.spawn(spawn).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

#[cfg(not(target_os = "linux"))]
fn spawn_with_low_priority(command: &mut Command, _: &Sandbox) -> io::Result<Child> {
    let child = spawn_in_new_process_group(command)?;
    #[cfg(unix)]
    // SAFETY: the call takes no pointers.
    unsafe {
        libc::setpriority(libc::PRIO_PGRP, child.id(), LOW_PRIORITY)
    };
    Ok(child)
}

/// On Linux, makes the kernel kill this process when its parent exits.
pub(crate) fn set_current_parent_death_signal() {
    #[cfg(target_os = "linux")]
    // SAFETY: this request takes no pointers.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL)
    };
}

/// On Linux, makes the kernel kill the child of `command` when the thread that spawned it exits.
#[cfg_attr(windows, expect(unused_variables))]
pub fn set_parent_death_signal(command: &mut Command) {
    #[cfg(unix)]
    // SAFETY: the closure only makes a system call, which is allowed between fork and exec.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            set_current_parent_death_signal();
            Ok(())
        })
    };
}
