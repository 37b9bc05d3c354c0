//! The reaper: a helper process that kills compiler process groups and removes temporary
//! directories after the main process is killed.
//!
//! Each resource is registered over a pipe. The reaper releases those that are still registered
//! when the pipe closes.

use std::collections::BTreeSet;
use std::io;
use std::io::Write;
use std::path::PathBuf;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::LazyLock;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::group::{kill_group, spawn_in_new_process_group};

const REAPER_ARGUMENT: &str = "--reaper";

/// A resource that the reaper releases. The variants are declared in release order.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Resource {
    ProcessGroup(u32),
    Directory(PathBuf),
}

/// Keeps a resource registered with the reaper until it is dropped.
pub(crate) struct CleanupGuard(Resource);

impl CleanupGuard {
    pub fn new(resource: Resource) -> CleanupGuard {
        notify_reaper(&resource, true);
        CleanupGuard(resource)
    }
}

impl Drop for CleanupGuard {
    fn drop(&mut self) {
        notify_reaper(&self.0, false);
    }
}

fn notify_reaper(resource: &Resource, exists: bool) {
    static PIPE: LazyLock<io::Result<Mutex<ChildStdin>>> = LazyLock::new(|| {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .arg(REAPER_ARGUMENT)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut reaper = spawn_in_new_process_group(&mut command)?;
        reaper.stdin.take().map(Mutex::new).ok_or(io::ErrorKind::BrokenPipe.into())
    });
    // If the reaper is unavailable, resources leak only when this process is killed.
    if let (Ok(pipe), Ok(line)) = (&*PIPE, serde_json::to_string(&(resource, exists))) {
        _ = pipe.lock().write_all((line + "\n").as_bytes());
    }
}

/// If this process was started as the reaper, runs it to completion and returns `true`.
pub fn run_if_requested() -> bool {
    if std::env::args_os().nth(1).is_none_or(|first| first != REAPER_ARGUMENT) {
        return false;
    }
    let mut registered = BTreeSet::<Resource>::new();
    for line in io::stdin().lines().map_while(Result::ok) {
        match serde_json::from_str(&line) {
            Ok((resource, true)) => _ = registered.insert(resource),
            Ok((resource, false)) => _ = registered.remove(&resource),
            Err(_) => {}
        }
    }
    for resource in registered {
        match resource {
            Resource::ProcessGroup(leader) => kill_group(leader),
            Resource::Directory(path) => _ = std::fs::remove_dir_all(path),
        }
    }
    true
}
