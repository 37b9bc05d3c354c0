//! What the server requires of the session thread. These tests need no compiler.

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use hotlens_analysis::Snapshot;
use hotlens_session::{Scope, Session, SessionOptions};
use serde_json::{Value, json};

const TIMEOUT: Duration = Duration::from_secs(120);

fn create_options(root: &Path) -> SessionOptions {
    let scope = Scope::Once { files: Vec::new(), whole_build: true };
    SessionOptions { root: root.into(), overrides: Value::Null, trusted: false, scope }
}

fn wait_for_snapshot(
    snapshots: &Receiver<Arc<Snapshot>>,
    is_expected: impl Fn(&Snapshot) -> bool,
) -> Arc<Snapshot> {
    let mut received = std::iter::from_fn(|| snapshots.recv_timeout(TIMEOUT).ok());
    received.find(|snapshot| is_expected(snapshot)).expect("no snapshot satisfied the predicate")
}

#[test]
fn keeps_client_settings_across_restart() {
    let root = tempfile::tempdir().unwrap();
    let (sender, snapshots) = channel();
    let has_panicked = Cell::new(false);
    let session = Session::start(create_options(root.path()), move |snapshot| {
        if snapshot.status.is_profile_selected && !has_panicked.replace(true) {
            panic!("first snapshot with the new settings");
        }
        _ = sender.send(snapshot);
    });
    session.set_overrides(json!({"profiles": ["run.profraw"]}));
    let snapshot = wait_for_snapshot(&snapshots, |snapshot| snapshot.status.is_profile_selected);
    assert!(!snapshot.status.has_crashed);
}

#[test]
fn publishes_snapshot_before_time_profile_is_loaded() {
    let root = tempfile::tempdir().unwrap();
    let source = root.path().join("main.c");
    std::fs::write(&source, "int main(void) {\n  return 0;\n}\n").unwrap();
    let profile = format!(
        "# callgrind format\nevents: Ir\nfl={}\nfn=main\n2 500\ntotals: 500\n",
        source.display()
    );
    std::fs::write(root.path().join("callgrind.out.1"), profile).unwrap();
    let (sender, snapshots) = channel();
    let _session =
        Session::start(create_options(root.path()), move |snapshot| _ = sender.send(snapshot));

    let first = &wait_for_snapshot(&snapshots, |_| true).status;
    assert_eq!(first.activity.as_deref(), Some("reading callgrind.out.1"));
    assert!(!first.is_idle() && !first.needs_trust && first.sample_profile.is_none());
    let idle = wait_for_snapshot(&snapshots, |snapshot| snapshot.status.is_idle());
    assert_eq!(idle.status.sample_profile.as_ref().map(|time| time.samples), Some(500));
}
