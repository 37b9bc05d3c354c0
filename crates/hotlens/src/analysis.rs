//! Runs a one-shot analysis session, with a progress bar.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use hotlens_analysis::Snapshot;
use hotlens_project::config::settings::NamedProfile;
use hotlens_session::{Scope, Session, SessionOptions};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::arguments::project::{ProjectArguments, find_root};
use crate::interrupts::get_interrupt_receiver;

/// The keys of `hotlens.toml` that options override.
#[derive(Serialize)]
struct SettingsOverrides {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    profiles: Vec<NamedProfile>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    baseline: Vec<NamedProfile>,
    event: Option<String>,
}

/// Analyzes the units needed to report on `files`, or all units if `files` is empty.
pub fn analyze_files(
    project: ProjectArguments,
    files: &[PathBuf],
) -> anyhow::Result<Arc<Snapshot>> {
    run_session(project, files, false)
}

/// Analyzes the whole project that contains `files`, as the server does.
pub fn analyze_whole_project(
    project: ProjectArguments,
    files: &[PathBuf],
) -> anyhow::Result<Arc<Snapshot>> {
    run_session(project, files, true)
}

/// Runs a session until it is idle. Invoking a command implies trust, as running a build does.
fn run_session(
    project: ProjectArguments,
    files: &[PathBuf],
    whole_build: bool,
) -> anyhow::Result<Arc<Snapshot>> {
    let ProjectArguments { root, profiles, baseline, event, no_compile } = project;
    let options = SessionOptions {
        overrides: serde_json::to_value(SettingsOverrides { profiles, baseline, event })?,
        root: find_root(root, files.first())?,
        trusted: !no_compile,
        scope: Scope::Once { files: files.into(), whole_build },
    };

    let style = ProgressStyle::with_template("Compiling [{bar:30}] {pos}/{len} {elapsed} {msg}")?;
    let bar = ProgressBar::no_length().with_style(style.progress_chars("=> "));
    bar.enable_steady_tick(Duration::from_millis(250));
    let interrupts = get_interrupt_receiver()?;
    let (sender, snapshots) = crossbeam_channel::unbounded();
    let _session = Session::start(options, move |snapshot| _ = sender.send(snapshot));
    loop {
        let received = crossbeam_channel::select! {
            recv(snapshots) -> received => received,
            recv(interrupts) -> _ => bail!("interrupted"),
        };
        let snapshot = received.context("the analysis stopped, because of a bug in Hotlens")?;
        let status = &snapshot.status;
        bar.set_length(status.jobs as u64);
        bar.set_position((status.jobs - status.remaining_jobs) as u64);
        bar.set_message(status.activity.clone().unwrap_or_default());
        if status.is_idle() {
            bar.finish_and_clear();
            // Leak the snapshot: dropping it would only delay the exit.
            std::mem::forget(snapshot.clone());
            return Ok(snapshot);
        }
    }
}
