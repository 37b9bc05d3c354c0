//! Sends server-to-client notifications and requests. Each kind has its own task, so that a slow
//! response to one does not delay the others.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use hotlens_analysis::Snapshot;
use hotlens_ide::format::status::format_status_summary;
use hotlens_ide::format::text::sanitize_control_characters;
use hotlens_project::config::trust::{load_decision, store_decision};
use hotlens_project::{Problem, ProblemKind};
use tokio::sync::watch::Receiver;
use tokio::time::{sleep, timeout};
use tower_lsp_server::Client;
use tower_lsp_server::gen_lsp_types::{MessageActionItem, MessageType, ProgressToken};

use crate::capabilities::ClientCapabilities;
use crate::ext::{ChangedNotification, ChangedParams, StatusNotification};
use crate::to_proto::{escape_markdown_links, to_server_status};
use crate::workspace::Workspace;

/// A file is briefly invalid while it is being written, so a problem is shown only if it outlasts
/// this delay.
const PROBLEM_DEBOUNCE: Duration = Duration::from_millis(300);
/// Limits the messages per problem kind: an error in a shared header fails every unit.
const MAX_MESSAGES_PER_KIND: usize = 3;
const REPLY_TIMEOUT: Duration = Duration::from_secs(1);

type SnapshotReceiver = Receiver<Arc<Snapshot>>;

pub(crate) fn spawn_notification_tasks(
    client: &Client,
    workspace: &Arc<Workspace>,
    capabilities: ClientCapabilities,
) {
    tokio::spawn(report_problems(client.clone(), workspace.subscribe()));
    tokio::spawn(request_trust(client.clone(), workspace.subscribe(), workspace.clone()));
    if capabilities.supports_inlay_hint_refresh {
        let refresh = |client: Client| async move { client.inlay_hint_refresh().await };
        tokio::spawn(send_refreshes(client.clone(), workspace.subscribe(), refresh));
    }
    if capabilities.supports_code_lens_refresh {
        let refresh = |client: Client| async move { client.code_lens_refresh().await };
        tokio::spawn(send_refreshes(client.clone(), workspace.subscribe(), refresh));
    }
    if capabilities.supports_hotlens_views {
        let refresh = |client: Client| async move {
            client.send_notification::<ChangedNotification>(ChangedParams {}).await
        };
        tokio::spawn(send_refreshes(client.clone(), workspace.subscribe(), refresh));
    }
    if capabilities.supports_progress {
        tokio::spawn(report_progress(client.clone(), workspace.subscribe()));
    }
    if capabilities.supports_hotlens_status {
        tokio::spawn(send_status_updates(client.clone(), workspace.subscribe()));
    }
}

async fn wait_for_next_snapshot(snapshots: &mut SnapshotReceiver) -> Option<Arc<Snapshot>> {
    snapshots.changed().await.ok()?;
    Some(snapshots.borrow_and_update().clone())
}

async fn send_refreshes<F: Future<Output: Send> + Send + 'static>(
    client: Client,
    mut snapshots: SnapshotReceiver,
    send_refresh: impl Fn(Client) -> F,
) {
    let mut displayed = snapshots.borrow().clone();
    while let Some(snapshot) = wait_for_next_snapshot(&mut snapshots).await {
        let before = std::mem::replace(&mut displayed, snapshot);
        if displayed.needs_refresh(&before) {
            // Changes that come while the client is busy are merged into the next request.
            _ = timeout(REPLY_TIMEOUT, tokio::spawn(send_refresh(client.clone()))).await;
        }
    }
}

async fn report_progress(client: Client, mut snapshots: SnapshotReceiver) -> Option<()> {
    for sequence_number in 0.. {
        snapshots.wait_for(|snapshot| !snapshot.status.is_idle()).await.ok()?;
        let token = ProgressToken::String(format!("hotlens/{sequence_number}"));
        client.create_work_done_progress(token.clone()).await.ok()?;
        let progress =
            client.progress(token, "Hotlens is analyzing").with_percentage(0).begin().await;
        let mut snapshot = snapshots.borrow_and_update().clone();
        while !snapshot.status.is_idle() {
            let job_count = snapshot.status.jobs;
            let finished_count = job_count - snapshot.status.remaining_jobs;
            let message =
                snapshot.status.activity.clone().unwrap_or(format!("{finished_count}/{job_count}"));
            progress.report_with_message(message, (100 * finished_count / job_count) as u32).await;
            snapshot = wait_for_next_snapshot(&mut snapshots).await?;
        }
        progress.finish_with_message(format_status_summary(&snapshot.status)).await;
    }
    None
}

async fn send_status_updates(client: Client, mut snapshots: SnapshotReceiver) {
    let mut last_sent = None;
    while let Some(snapshot) = wait_for_next_snapshot(&mut snapshots).await {
        let status = to_server_status(&snapshot.status);
        if last_sent.as_ref() != Some(&status) {
            client.send_notification::<StatusNotification>(status.clone()).await;
            last_sent = Some(status);
        }
    }
}

/// Shows each problem once, and again only if it disappears and recurs.
async fn report_problems(client: Client, mut snapshots: SnapshotReceiver) {
    let get_key = |problem: &Problem| (problem.kind, problem.subject.clone());
    let mut reported = HashSet::new();
    while let Some(snapshot) = wait_for_next_snapshot(&mut snapshots).await {
        let current: HashSet<_> = snapshot.status.problems.iter().map(get_key).collect();
        if snapshot.status.is_idle() {
            reported.retain(|problem| current.contains(problem));
        }
        if current.is_subset(&reported) {
            continue;
        }
        sleep(PROBLEM_DEBOUNCE).await;
        let later = snapshots.borrow().clone();
        for problem in &later.status.problems {
            if !current.contains(&get_key(problem)) || !reported.insert(get_key(problem)) {
                continue;
            }
            let text = sanitize_control_characters(&problem.text);
            tracing::warn!("{text}");
            let same_kind_count = reported.iter().filter(|(kind, _)| *kind == problem.kind).count();
            let is_suppressed = match problem.kind {
                ProblemKind::EmptyProfile => true,
                ProblemKind::Unit
                | ProblemKind::MismatchedFile
                | ProblemKind::UnreadableProfile => same_kind_count > MAX_MESSAGES_PER_KIND,
                _ => false,
            };
            if !is_suppressed {
                show_warning(&client, &format!("Hotlens: {text}")).await;
            }
        }
    }
}

async fn show_warning(client: &Client, message: &str) {
    client.show_message(MessageType::Warning, escape_markdown_links(message)).await;
}

async fn request_trust(
    client: Client,
    mut snapshots: SnapshotReceiver,
    workspace: Arc<Workspace>,
) -> Option<()> {
    const TRUST_ACTION_TITLE: &str = "Trust this folder";
    let root = snapshots.wait_for(|snapshot| snapshot.status.needs_trust).await.ok()?.root.clone();
    if load_decision(&root).is_some() {
        tracing::warn!("{} is not trusted; `hotlens trust` changes that", root.display());
        return None;
    }
    let displayed_root = sanitize_control_characters(&root.to_string_lossy()).into_owned();
    let prompt = format!(
        "Hotlens runs this project's compile commands, and those can run any code. \
         Do you trust {displayed_root}?"
    );
    let actions = [TRUST_ACTION_TITLE, "Do not trust"]
        .map(|title| MessageActionItem { title: title.into(), properties: Default::default() });
    let request = client.show_message_request(
        MessageType::Warning,
        escape_markdown_links(&prompt),
        Some(actions.into()),
    );
    let Ok(response) = request.await else {
        // No capability announces this request, so only an error shows that it is unsupported.
        let advice = format!(
            "Hotlens: {displayed_root} is not trusted. To allow its compile commands, \
             run `hotlens trust` there, then save a file."
        );
        show_warning(&client, &advice).await;
        return None;
    };
    let is_trusted = response?.title == TRUST_ACTION_TITLE;
    if let Err(error) = store_decision(&root, is_trusted) {
        show_warning(&client, &format!("Hotlens cannot store the trust decision: {error}.")).await;
    }
    if is_trusted {
        workspace.grant_trust();
    }
    Some(())
}
