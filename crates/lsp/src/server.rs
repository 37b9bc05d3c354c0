//! Tracks the server's lifecycle and documents, and dispatches requests to `handlers`.
//!
//! Notifications complete out of order, so each updates state before its first await.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hotlens_analysis::Snapshot;
use hotlens_project::fs::canonicalize_path;
use serde_json::Value;
use tokio::sync::Notify;
use tower_lsp_server::gen_lsp_types::*;
use tower_lsp_server::jsonrpc::{Error, Result};
use tower_lsp_server::{Client, LanguageServer, LspServiceBuilder};

use crate::capabilities::{ClientCapabilities, build_server_capabilities};
use crate::diagnostics::publish_diagnostics;
use crate::documents::{Document, Documents};
use crate::edits::{apply_change, create_text};
use crate::ext;
use crate::handlers::call_hierarchy::{
    handle_incoming_calls, handle_outgoing_calls, handle_prepare_call_hierarchy,
};
use crate::handlers::code_actions::handle_code_actions;
use crate::handlers::code_lens::{handle_code_lens, handle_code_lens_resolve};
use crate::handlers::commands::handle_execute_command;
use crate::handlers::extensions::{
    handle_doctor, handle_graph, handle_heat, handle_hot_spots, handle_next_hot_spot,
};
use crate::handlers::hover::handle_hover;
use crate::handlers::inlay_hints::handle_inlay_hints;
use crate::notifications::spawn_notification_tasks;
use crate::parent::ParentProcess;
use crate::request_context::RequestContext;
use crate::to_proto::to_server_status;
use crate::workspace::Workspace;

/// The maximum delay of the first inlay hint response, for a client without
/// `workspace/inlayHint/refresh`.
const FIRST_HINTS_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct Backend {
    client: Client,
    workspace: Arc<Workspace>,
    capabilities: OnceLock<ClientCapabilities>,
    documents: Arc<Documents>,
    parent_exit: Arc<Notify>,
}

impl Backend {
    pub fn new(client: Client, workspace: Arc<Workspace>, parent_exit: Arc<Notify>) -> Backend {
        Backend {
            client,
            workspace,
            capabilities: OnceLock::new(),
            documents: Arc::default(),
            parent_exit,
        }
    }

    fn get_capabilities(&self) -> ClientCapabilities {
        self.capabilities.get().copied().unwrap_or_default()
    }

    /// Runs `handler` on the latest snapshot in a blocking thread. A panic becomes an internal
    /// error.
    async fn query_project<T: Send + 'static>(
        &self,
        handler: impl FnOnce(&RequestContext) -> T + Send + 'static,
    ) -> Result<T> {
        let context = RequestContext {
            snapshot: self.workspace.snapshot(),
            documents: self.documents.clone(),
            capabilities: self.get_capabilities(),
        };
        tokio::task::spawn_blocking(move || handler(&context))
            .await
            .map_err(|_| Error::internal_error())
    }

    /// Like `query_project`, for the open document `uri`. Fails with `ContentModified` if the
    /// document is edited meanwhile.
    async fn query_document<T: Send + 'static>(
        &self,
        uri: &Uri,
        handler: impl FnOnce(&RequestContext, &Document) -> Option<T> + Send + 'static,
    ) -> Result<Option<T>> {
        let Some(document) = self.documents.get(uri) else { return Ok(None) };
        let text = document.text.clone();
        let result = self.query_project(move |context| handler(context, &document)).await;
        if self.documents.get(uri).is_some_and(|current| !Arc::ptr_eq(&current.text, &text)) {
            return Err(Error::content_modified());
        }
        result
    }

    async fn wait_for_first_hints(&self, uri: &Uri) {
        let Some(path) = self.documents.take_first_hint_request(uri) else { return };
        let is_ready = |snapshot: &Arc<Snapshot>| {
            snapshot.status.needs_trust || snapshot.status.is_idle() && snapshot.covers_file(&path)
        };
        let mut snapshots = self.workspace.subscribe();
        _ = tokio::time::timeout(FIRST_HINTS_TIMEOUT, snapshots.wait_for(is_ready)).await;
    }

    fn watch_parent(&self, process_id: u32) {
        let Some(parent) = ParentProcess::find(process_id) else {
            tracing::info!("processId {process_id} is not an ancestor, and is not monitored");
            return;
        };
        let parent_exit = self.parent_exit.clone();
        tokio::spawn(async move {
            parent.wait_for_exit().await;
            parent_exit.notify_one();
        });
    }

    fn pull_settings(&self) {
        if !self.get_capabilities().supports_configuration {
            return;
        }
        let client = self.client.clone();
        let workspace = self.workspace.clone();
        tokio::spawn(async move {
            let section = ConfigurationItem { scope_uri: None, section: Some("hotlens".into()) };
            for settings in client.configuration(vec![section]).await.unwrap_or_default() {
                workspace.update_settings(settings);
            }
        });
    }
}

pub(crate) fn register_extensions(
    service: LspServiceBuilder<Backend>,
) -> LspServiceBuilder<Backend> {
    service
        .custom_method(ext::STATUS_METHOD, Backend::status)
        .custom_method(ext::DOCTOR_METHOD, Backend::doctor)
        .custom_method(ext::HEAT_METHOD, Backend::heat)
        .custom_method(ext::HOT_SPOTS_METHOD, Backend::hot_spots)
        .custom_method(ext::NEXT_HOT_SPOT_METHOD, Backend::next_hot_spot)
        .custom_method(ext::GRAPH_METHOD, Backend::graph)
}

/// The protocol extensions. As in `LanguageServer`, each method is named after its request.
impl Backend {
    async fn status(&self) -> Result<ext::ServerStatus> {
        Ok(to_server_status(&self.workspace.snapshot().status))
    }

    async fn doctor(&self) -> Result<String> {
        Ok(handle_doctor(&self.workspace.snapshot()))
    }

    async fn heat(&self, params: ext::HeatParams) -> Result<Option<Vec<ext::HeatRange>>> {
        self.query_document(&params.text_document.uri, move |context, document| {
            Some(handle_heat(context, document, params.range))
        })
        .await
    }

    async fn hot_spots(&self, params: ext::HotSpotsParams) -> Result<ext::HotSpotsResult> {
        self.query_project(move |context| handle_hot_spots(context, params.limit.get())).await
    }

    async fn next_hot_spot(&self, params: ext::NextHotSpotParams) -> Result<Option<Location>> {
        let uri = params.cursor.text_document.uri.clone();
        self.query_document(&uri, move |context, document| {
            handle_next_hot_spot(context, document, &params)
        })
        .await
    }

    async fn graph(&self, params: ext::GraphParams) -> Result<Option<ext::GraphResult>> {
        let kind = params.kind.parse().map_err(Error::invalid_params)?;
        self.query_project(move |context| handle_graph(context, kind, params.target)).await
    }
}

impl LanguageServer for Backend {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        let capabilities =
            *self.capabilities.get_or_init(|| ClientCapabilities::from_params(&params));
        if let Some(process_id) = params.process_id.and_then(|id| u32::try_from(id).ok()) {
            self.watch_parent(process_id);
        }
        let options = params.initialization_options.unwrap_or_default();
        self.workspace.update_settings(options["settings"].clone());
        if options["trusted"] == true {
            self.workspace.grant_trust();
        }
        let workspace_folder = match params.workspace_folders_initialize_params.workspace_folders {
            Some(WorkspaceFolders::WorkspaceFolderList(folders)) => {
                folders.into_iter().next().map(|workspace_folder| workspace_folder.uri)
            }
            _ => None,
        };
        #[expect(deprecated, reason = "some clients send nothing else")]
        if let Some(root) =
            workspace_folder.or(params.root_uri).and_then(|uri| uri.to_file_path().ok())
        {
            self.documents.root.get_or_init(|| (root.clone(), canonicalize_path(&root)));
        }

        Ok(InitializeResult {
            capabilities: build_server_capabilities(capabilities),
            server_info: Some(ServerInfo {
                name: "hotlens".into(),
                version: Some(env!("CARGO_PKG_VERSION").into()),
            }),
        })
    }

    async fn initialized(&self, _: InitializedParams) {
        spawn_notification_tasks(&self.client, &self.workspace, self.get_capabilities());
        tokio::spawn(publish_diagnostics(
            self.client.clone(),
            self.workspace.subscribe(),
            self.documents.clone(),
            self.get_capabilities().encoding,
        ));
        if let Some((root, _)) = self.documents.root.get() {
            self.workspace.start_session(root);
        }
        self.pull_settings();
    }

    async fn shutdown(&self) -> Result<()> {
        self.workspace.stop_session();
        Ok(())
    }

    async fn did_change_configuration(&self, mut params: DidChangeConfigurationParams) {
        match params.settings.get_mut("hotlens") {
            Some(settings) => self.workspace.update_settings(settings.take()),
            None => self.pull_settings(),
        }
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        let TextDocumentItem { uri, text, .. } = params.text_document;
        let text = create_text(text, self.get_capabilities());
        if let Some(real_path) = self.documents.open(uri, text) {
            self.workspace.open_file(&real_path);
        }
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        let uri = params.text_document.text_document_identifier.uri;
        for change in params.content_changes {
            self.documents.edit(&uri, |text| apply_change(text, change, self.get_capabilities()));
        }
    }

    /// The file watcher picks up the new content.
    async fn did_save(&self, _: DidSaveTextDocumentParams) {
        self.workspace.reload_trust();
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        if let Some(real_path) = self.documents.close(&params.text_document.uri) {
            self.workspace.with_session(|session| session.close_file(real_path.to_path_buf()));
        }
    }

    async fn inlay_hint(&self, params: InlayHintParams) -> Result<Option<Vec<InlayHint>>> {
        if !self.get_capabilities().supports_inlay_hint_refresh {
            self.wait_for_first_hints(&params.text_document.uri).await;
        }
        self.query_document(&params.text_document.uri, move |context, document| {
            Some(handle_inlay_hints(context, document, params.range))
        })
        .await
    }

    async fn code_action(
        &self,
        params: CodeActionParams,
    ) -> Result<Option<Vec<CodeActionResponse>>> {
        if params.context.only.is_some_and(|kinds| !kinds.contains(&CodeActionKind::QuickFix)) {
            return Ok(None);
        }
        self.query_document(&params.text_document.uri, move |context, document| {
            Some(handle_code_actions(context, document, params.range.start))
        })
        .await
    }

    async fn code_lens(&self, params: CodeLensParams) -> Result<Option<Vec<CodeLens>>> {
        self.query_document(&params.text_document.uri, |context, document| {
            Some(handle_code_lens(context, document))
        })
        .await
    }

    /// Fails with `ContentModified` if recompilation has removed the function.
    async fn code_lens_resolve(&self, lens: CodeLens) -> Result<CodeLens> {
        self.query_project(|context| handle_code_lens_resolve(context, lens))
            .await?
            .ok_or_else(Error::content_modified)
    }

    async fn prepare_call_hierarchy(
        &self,
        params: CallHierarchyPrepareParams,
    ) -> Result<Option<Vec<CallHierarchyItem>>> {
        let TextDocumentPositionParams { text_document, position } =
            params.text_document_position_params;
        self.query_document(&text_document.uri, move |context, document| {
            Some(vec![handle_prepare_call_hierarchy(context, document, position)?])
        })
        .await
    }

    async fn incoming_calls(
        &self,
        params: CallHierarchyIncomingCallsParams,
    ) -> Result<Option<Vec<CallHierarchyIncomingCall>>> {
        self.query_project(move |context| handle_incoming_calls(context, &params.item)).await
    }

    async fn outgoing_calls(
        &self,
        params: CallHierarchyOutgoingCallsParams,
    ) -> Result<Option<Vec<CallHierarchyOutgoingCall>>> {
        self.query_project(move |context| handle_outgoing_calls(context, &params.item)).await
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<Value>> {
        handle_execute_command(&self.client, &self.workspace, self.get_capabilities(), params)
            .await
            .map(Some)
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        let TextDocumentPositionParams { text_document, position } =
            params.text_document_position_params;
        self.query_document(&text_document.uri, move |context, document| {
            handle_hover(context, document, position)
        })
        .await
    }
}
