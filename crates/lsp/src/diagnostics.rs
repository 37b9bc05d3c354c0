//! Publishes the diagnostics of the whole project, and updates their ranges as documents are
//! edited.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use hotlens_analysis::Snapshot;
use hotlens_analysis::findings::{Finding, FindingCache, FindingKind, compute_findings};
use hotlens_ide::diagnostics::{format_finding, locate_finding};
use tokio::sync::watch::Receiver;
use tower_lsp_server::Client;
use tower_lsp_server::gen_lsp_types::{Code, Diagnostic, DiagnosticSeverity, Message, Uri};

use crate::documents::Documents;
use crate::position_encoding::PositionEncoding;

/// Diagnostics need the inline plan, whose computation must not compete with hint requests for a
/// core.
const PUBLISH_DELAY: Duration = Duration::from_millis(50);

type DiagnosticsByUri = HashMap<Uri, Vec<Diagnostic>>;

/// The findings that are published, and the snapshot that their locations refer to.
#[derive(Default)]
struct FindingState {
    snapshot: Arc<Snapshot>,
    findings: Vec<Finding>,
    cache: FindingCache,
}

pub(crate) async fn publish_diagnostics(
    client: Client,
    mut snapshots: Receiver<Arc<Snapshot>>,
    documents: Arc<Documents>,
    encoding: PositionEncoding,
) -> Option<()> {
    let mut state = FindingState::default();
    let mut published = DiagnosticsByUri::new();
    loop {
        tokio::select! {
            changed = snapshots.changed() => changed.ok()?,
            () = documents.changed.notified() => {}
        }
        tokio::time::sleep(PUBLISH_DELAY).await;
        let latest = snapshots.borrow_and_update().clone();
        let documents = documents.clone();
        let mut updated = std::mem::take(&mut state);
        let task = tokio::task::spawn_blocking(move || {
            // Calls are ranked across the project, so recomputation waits until the session is
            // idle.
            if latest.status.is_idle() && latest.needs_refresh(&updated.snapshot) {
                updated.findings = compute_findings(&latest, &mut updated.cache);
                updated.snapshot = latest;
            }
            (to_lsp_diagnostics(&updated, &documents, encoding), updated)
        });
        let Ok((current, updated)) = task.await else { continue };
        state = updated;
        for uri in published.keys().filter(|&uri| !current.contains_key(uri)) {
            client.publish_diagnostics(uri.clone(), Vec::new(), None).await;
        }
        for (uri, diagnostics) in
            current.iter().filter(|&(uri, new)| published.get(uri) != Some(new))
        {
            client.publish_diagnostics(uri.clone(), diagnostics.clone(), None).await;
        }
        published = current;
    }
}

fn to_lsp_diagnostics(
    FindingState { snapshot, findings, .. }: &FindingState,
    documents: &Documents,
    encoding: PositionEncoding,
) -> DiagnosticsByUri {
    let mut by_path = BTreeMap::<_, Vec<_>>::new();
    for finding in findings {
        by_path.entry(&finding.path).or_default().push(finding);
    }
    let per_file = by_path.into_iter().filter_map(|(path, file_findings)| {
        let text = documents.get_text(path)?;
        let convert = |finding: &Finding| {
            let is_stale = finding.kind() == FindingKind::StaleProfile;
            Some(Diagnostic {
                range: encoding.to_lsp_range(&text, locate_finding(snapshot, finding, &text)?),
                severity: Some(if is_stale {
                    DiagnosticSeverity::Warning
                } else {
                    DiagnosticSeverity::Information
                }),
                code: Some(Code::String(finding.kind().as_str().into())),
                code_description: None,
                source: Some("hotlens".into()),
                message: Message::String(format_finding(finding)),
                tags: None,
                related_information: None,
                data: None,
            })
        };
        Some((documents.get_uri(path)?, file_findings.into_iter().filter_map(convert).collect()))
    });
    per_file.collect()
}
