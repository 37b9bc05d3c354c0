//! Polling that fails soon after the processes under test have stopped working, however long they
//! work. No test measures time.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

/// Exceeds the server's longest timer, which is 3 seconds.
const IDLE_TIMEOUT: Duration = Duration::from_secs(6);
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(5);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Returns the timeout of a wait for processes that stay busy. It covers the slowest compile on a
/// loaded machine.
pub fn get_timeout() -> Duration {
    let milliseconds = std::env::var("HOTLENS_TEST_TIMEOUT_MS");
    Duration::from_millis(milliseconds.map_or(600_000, |text| text.parse().unwrap()))
}

/// Decides when a wait has failed, by sampling the descendant processes of the current thread. A
/// process that waits for a CPU is runnable, so system load does not count as idle time.
pub(crate) struct Watchdog {
    start_time: Instant,
    idle_time: Duration,
}

impl Watchdog {
    pub fn start() -> Watchdog {
        Watchdog { start_time: Instant::now(), idle_time: Duration::ZERO }
    }

    /// The interval grows, so that a long wait does not compete with the processes under test.
    pub fn get_poll_interval(&self) -> Duration {
        (self.start_time.elapsed() / 8).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL)
    }

    /// Takes a sample after a sleep of `interval`. Returns the cause if the wait has failed.
    pub fn check_expiry(&mut self, interval: Duration) -> Result<(), String> {
        // An idle process still wakes for its timers, so one busy sample does not reset the total.
        if has_busy_descendant(Path::new("/proc/thread-self")) {
            self.idle_time /= 2;
        } else {
            self.idle_time += interval;
        }
        if self.idle_time > IDLE_TIMEOUT {
            Err(format!("the processes under test were idle for {IDLE_TIMEOUT:?}"))
        } else if self.start_time.elapsed() > get_timeout() {
            Err(format!("timed out after {:?}", get_timeout()))
        } else {
            Ok(())
        }
    }
}

/// `thread` is a thread's directory in `/proc`. Returns `true` if its children are unknown.
fn has_busy_descendant(thread: &Path) -> bool {
    let Ok(children) = fs::read_to_string(thread.join("children")) else {
        return true;
    };
    children.split_whitespace().any(|process_id| {
        let threads = fs::read_dir(format!("/proc/{process_id}/task")).into_iter().flatten();
        let mut threads = threads.flatten().map(|entry| entry.path());
        threads.any(|thread| is_runnable(&thread) || has_busy_descendant(&thread))
            || is_waiting_for_file_lock(process_id)
    })
}

/// Uninterruptible disk I/O counts as runnable.
fn is_runnable(thread: &Path) -> bool {
    let stat = fs::read_to_string(thread.join("stat")).unwrap_or_default();
    stat.rsplit_once(") ").is_some_and(|(_, fields)| fields.starts_with(['R', 'D']))
}

/// Cargo waits for the package cache while the cargo of another test holds its lock.
fn is_waiting_for_file_lock(process_id: &str) -> bool {
    let locks = fs::read_to_string("/proc/locks").unwrap_or_default();
    let mut waiters = locks.lines().filter_map(|line| line.split_once("->"));
    waiters.any(|(_, fields)| fields.split_whitespace().nth(3) == Some(process_id))
}

/// Polls `check` until it returns `Ok`. Panics with the last error once the processes that this
/// thread started have been idle for a few seconds, or after the timeout.
#[track_caller]
pub fn wait_until<T>(mut check: impl FnMut() -> Result<T, String>) -> T {
    let mut watchdog = Watchdog::start();
    let mut expiry = Ok(());
    loop {
        match (check(), expiry) {
            (Ok(value), _) => return value,
            (Err(error), Err(cause)) => panic!("{cause}: {error}"),
            (Err(_), Ok(())) => {}
        }
        let interval = watchdog.get_poll_interval();
        std::thread::sleep(interval);
        expiry = watchdog.check_expiry(interval);
    }
}

/// Polls `condition` until it holds. `description` states the condition in the failure message.
#[track_caller]
pub fn wait_for_condition(description: &str, mut condition: impl FnMut() -> bool) {
    wait_until(|| if condition() { Ok(()) } else { Err(format!("expected that {description}")) });
}
