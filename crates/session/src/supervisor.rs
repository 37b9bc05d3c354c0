//! Restarts the session after a panic, and reports a session that keeps panicking.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use hotlens_analysis::Snapshot;
use hotlens_analysis::status::Status;
use hotlens_project::Cause;

use crate::problem::SessionProblem;

/// A panic that the project's content causes recurs after every restart.
const MAX_RESTARTS: usize = 3;

/// Calls `run_session` until it returns. After `MAX_RESTARTS` restarts, the next panic publishes a
/// snapshot that has a problem and no analysis results, so that no outdated hint remains.
pub(crate) fn supervise_session(
    root: &Path,
    publish: impl Fn(Arc<Snapshot>),
    mut run_session: impl FnMut(),
) {
    for restart_count in 0..=MAX_RESTARTS {
        let Err(payload) = catch_unwind(AssertUnwindSafe(&mut run_session)) else { return };
        let message = get_panic_message(&*payload);
        tracing::error!("the analysis panicked after {restart_count} restarts: {message}");
        if restart_count == MAX_RESTARTS {
            publish(Arc::new(create_crash_snapshot(root, message)));
        }
    }
}

pub(crate) fn get_panic_message(payload: &(dyn Any + Send)) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no panic message")
}

fn create_crash_snapshot(root: &Path, panic_message: &str) -> Snapshot {
    let problem = SessionProblem::SessionPanic { message: panic_message.into() };
    let problems = vec![problem.into_problem(Path::new("hotlens"))];
    let status = Status { has_crashed: true, problems, ..Status::default() };
    Snapshot { root: root.into(), status, ..Snapshot::default() }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    /// Returns the number of runs and the snapshots that the supervisor published.
    fn supervise_panics(panic_count: usize) -> (usize, Vec<Arc<Snapshot>>) {
        let published = RefCell::new(Vec::new());
        let mut run_count = 0;
        let publish = |snapshot| published.borrow_mut().push(snapshot);
        supervise_session(Path::new("/project"), publish, || {
            run_count += 1;
            assert!(run_count > panic_count, "failure in run {run_count}");
        });
        (run_count, published.into_inner())
    }

    #[test]
    fn restarts_session_after_panic() {
        for panic_count in 0..=MAX_RESTARTS {
            let (run_count, published) = supervise_panics(panic_count);
            assert_eq!(run_count, panic_count + 1);
            assert!(published.is_empty());
        }
    }

    #[test]
    fn reports_recurring_panic_and_clears_results() {
        let (run_count, published) = supervise_panics(usize::MAX);
        assert_eq!(run_count, MAX_RESTARTS + 1);
        let [snapshot] = &published[..] else { panic!("expected one snapshot") };
        assert!(snapshot.status.is_idle());
        assert_eq!(snapshot.iter_source_paths().count(), 0);
        assert!(snapshot.status.has_crashed);
        assert!(snapshot.status.problems[0].text.contains(&format!("failure in run {run_count}")));
    }
}
