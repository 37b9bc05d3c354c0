//! The `workspace/executeCommand` handler.

use hotlens_analysis::query::ranking::iter_ranking_metrics;
use hotlens_ide::format::markdown::{MarkupFormat, render_rich_text};
use hotlens_ide::format::text::sanitize_control_characters;
use hotlens_ide::what_if::{WhatIfRequest, run_what_if};
use hotlens_project::fs::canonicalize_path;
use hotlens_report::json::what_if::convert_what_if;
use hotlens_session::BaselineSelection;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tower_lsp_server::Client;
use tower_lsp_server::gen_lsp_types::{
    ExecuteCommandParams, MessageType, ProgressToken, WorkspaceEdit,
};
use tower_lsp_server::jsonrpc::{Error, ErrorCode, Result};

use crate::capabilities::ClientCapabilities;
use crate::ext::{self, WhatIfKind, WhatIfParams, WhatIfResponse};
use crate::to_proto::escape_markdown_links;
use crate::workspace::Workspace;

const MAX_CHANGES_IN_MESSAGE: usize = 5;
const MAX_CHANGES_IN_RESULT: usize = 40;
/// LSP's `RequestFailed` error code.
const REQUEST_FAILED: i64 = -32803;

pub(crate) async fn handle_execute_command(
    client: &Client,
    workspace: &Workspace,
    capabilities: ClientCapabilities,
    params: ExecuteCommandParams,
) -> Result<Value> {
    let arguments = Value::from(params.arguments.unwrap_or_default());
    match &*params.command {
        ext::WHAT_IF_COMMAND => {
            let (params,) = parse_arguments(arguments)?;
            let response = handle_what_if(client, workspace, capabilities, params).await?;
            return serde_json::to_value(response).map_err(|_| Error::internal_error());
        }
        ext::APPLY_EDIT_COMMAND if capabilities.supports_apply_edit => {
            let (edit,) = parse_arguments::<(WorkspaceEdit,)>(arguments)?;
            let result = client.apply_edit(edit).await?;
            if !result.applied {
                let reason = result.failure_reason.as_deref().unwrap_or("it gave no reason");
                return Err(create_request_error(&format!(
                    "The editor did not apply the edit: {reason}."
                )));
            }
        }
        ext::USE_PROFILES_COMMAND => {
            let profiles = parse_arguments(arguments)?;
            workspace.with_session(|session| session.select_profiles(profiles));
        }
        ext::USE_BASELINE_COMMAND => {
            let files = parse_arguments(arguments)?;
            workspace
                .with_session(|session| session.select_baseline(BaselineSelection::Files(files)));
        }
        ext::PIN_BASELINE_COMMAND
            if iter_ranking_metrics(&workspace.snapshot()).next().is_none() =>
        {
            return Err(create_request_error("No profile is active."));
        }
        ext::PIN_BASELINE_COMMAND => {
            workspace.with_session(|session| session.select_baseline(BaselineSelection::Active))
        }
        other => return Err(Error::invalid_params(format!("unknown command {other}"))),
    }
    Ok(Value::Null)
}

fn parse_arguments<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    serde_json::from_value(arguments).map_err(|error| Error::invalid_params(error.to_string()))
}

fn create_request_error(text: &str) -> Error {
    Error {
        code: ErrorCode::ServerError(REQUEST_FAILED),
        message: escape_markdown_links(&sanitize_control_characters(text)).into(),
        data: None,
    }
}

async fn handle_what_if(
    client: &Client,
    workspace: &Workspace,
    capabilities: ClientCapabilities,
    params: WhatIfParams,
) -> Result<WhatIfResponse> {
    let snapshot = workspace.snapshot();
    let path = params.path.map(|path| canonicalize_path(&snapshot.root.join(path)));
    let request = match (params.kind, path, params.line) {
        (WhatIfKind::Inline, Some(path), Some(line)) => {
            WhatIfRequest::ForceInline { path, line, column: params.column }
        }
        (WhatIfKind::Inline, ..) => {
            return Err(Error::invalid_params("kind `inline` requires `path` and `line`"));
        }
        (WhatIfKind::Profile, path, _) => {
            WhatIfRequest::ProfileUse { files: path.into_iter().collect() }
        }
    };
    // Canceling the request drops `guard`, which stops the compilers.
    let (guard, canceled) = workspace.start_what_if();
    // Dropping `_running` ends the progress report.
    let (_running, finished) = tokio::sync::oneshot::channel::<()>();
    if capabilities.supports_progress {
        let client = client.clone();
        let token = ProgressToken::String(format!("hotlens/what-if/{}", guard.id));
        tokio::spawn(async move {
            client.create_work_done_progress(token.clone()).await.ok()?;
            let progress = client.progress(token, "Compiling a temporary copy").begin().await;
            _ = finished.await;
            progress.finish().await;
            Some(())
        });
    }
    let root = snapshot.root.clone();
    let result = tokio::task::spawn_blocking(move || run_what_if(&snapshot, &request, canceled))
        .await
        .map_err(|_| Error::internal_error())?
        .map_err(|error| create_request_error(&error.to_string()))?;
    let render = |limit, format| render_rich_text(&result.to_rich_text(&root, limit), format);
    if !params.quiet {
        let message = render(MAX_CHANGES_IN_MESSAGE, MarkupFormat::Plain);
        client.show_message(MessageType::Info, escape_markdown_links(&message)).await;
    }
    Ok(WhatIfResponse {
        result: convert_what_if(&root, &result),
        markdown: render(MAX_CHANGES_IN_RESULT, MarkupFormat::Markdown),
    })
}
