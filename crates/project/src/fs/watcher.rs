//! Watches directories and reports changed paths in debounced batches. Not all editors report file
//! changes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use notify::event::{AccessKind, AccessMode, MetadataKind, ModifyKind};
use notify::{
    Config, Event, EventHandler, EventKind, PollWatcher, RecommendedWatcher, RecursiveMode,
    Watcher as _,
};

use super::file_kind::has_extension;
use crate::problem::environment::EnvironmentError;
use crate::problem::{Cause, Problem};

/// A batch ends after this long without an event.
const DEBOUNCE_INTERVAL: Duration = Duration::from_millis(10);
/// The debounce interval after a writer has closed its file.
const DEBOUNCE_INTERVAL_AFTER_CLOSE: Duration = Duration::from_millis(1);
/// The maximum duration of a batch during a continuous stream of events.
const MAX_BATCH_DURATION: Duration = Duration::from_millis(100);

/// The polling interval for directories that the system cannot watch.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

pub struct Watcher {
    native_watcher: Option<RecommendedWatcher>,
    /// Created on first use, because it polls continuously.
    poller: Option<PollWatcher>,
    polled_directories: BTreeSet<PathBuf>,
    events: Sender<Event>,
    pub problem: Option<Problem>,
}

impl Watcher {
    /// If events were lost, `root` is among the changed paths.
    pub fn new(root: &Path, on_change: impl Fn(BTreeSet<PathBuf>) + Send + 'static) -> Watcher {
        let (sender, events) = crossbeam_channel::unbounded();
        let native_watcher = notify::recommended_watcher(create_event_forwarder(&sender));
        let root_path = root.to_path_buf();
        std::thread::spawn(move || {
            while let Ok(first) = events.recv() {
                on_change(collect_batch(first, &events, &root_path));
            }
        });
        let problem = native_watcher.as_ref().err().map(|error| create_watch_problem(root, error));
        Watcher {
            native_watcher: native_watcher.ok(),
            poller: None,
            polled_directories: BTreeSet::new(),
            events: sender,
            problem,
        }
    }

    /// Watches `directory`, non-recursively.
    pub fn watch(&mut self, directory: &Path) {
        match self
            .native_watcher
            .as_mut()
            .map(|native_watcher| native_watcher.watch(directory, RecursiveMode::NonRecursive))
        {
            Some(Err(error)) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => {
                self.problem.get_or_insert_with(|| create_watch_problem(directory, &error));
            }
            Some(_) => return,
            None => {}
        }
        if self.poller.is_none() {
            let config = Config::default().with_poll_interval(POLL_INTERVAL);
            self.poller = PollWatcher::new(create_event_forwarder(&self.events), config).ok();
        }
        if let Some(poller) = &mut self.poller
            && !self.polled_directories.contains(directory)
            && poller.watch(directory, RecursiveMode::NonRecursive).is_ok()
        {
            self.polled_directories.insert(directory.into());
        }
    }
}

/// Returns the paths of `first` and of the `events` that follow it within the debounce interval.
fn collect_batch(first: Event, events: &Receiver<Event>, root: &Path) -> BTreeSet<PathBuf> {
    let start_time = Instant::now();
    let mut paths = BTreeSet::new();
    let mut event = first;
    loop {
        // A GCC-instrumented program writes its `.gcda` files one after another.
        let is_gcda_event = event.paths.iter().any(|path| has_extension(path, &["gcda"]));
        let debounce_interval = if matches!(event.kind, EventKind::Access(_)) && !is_gcda_event {
            DEBOUNCE_INTERVAL_AFTER_CLOSE
        } else {
            DEBOUNCE_INTERVAL
        };
        if event.need_rescan() {
            paths.insert(root.into());
        }
        paths.extend(event.paths);
        if start_time.elapsed() >= MAX_BATCH_DURATION {
            return paths;
        }
        let Ok(next) = events.recv_timeout(debounce_interval) else { return paths };
        event = next;
    }
}

fn create_event_forwarder(sender: &Sender<Event>) -> impl EventHandler + use<> {
    let sender = sender.clone();
    move |event: notify::Result<Event>| {
        if let Ok(event) = event
            && is_change(&event)
        {
            _ = sender.send(event);
        }
    }
}

fn is_change(event: &Event) -> bool {
    match event.kind {
        EventKind::Access(access) => access == AccessKind::Close(AccessMode::Write),
        // Changes inside a directory have their own events.
        EventKind::Modify(ModifyKind::Metadata(MetadataKind::WriteTime)) => {
            !event.paths.iter().all(|path| path.is_dir())
        }
        _ => true,
    }
}

fn create_watch_problem(directory: &Path, error: &notify::Error) -> Problem {
    EnvironmentError::WatchFailed { directory: directory.into(), cause: error.to_string() }
        .into_problem(directory)
}
