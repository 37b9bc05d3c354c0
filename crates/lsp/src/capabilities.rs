//! Negotiates the capabilities of the client and the server.

use tower_lsp_server::gen_lsp_types::{
    CallHierarchyProvider, CodeActionProvider, CodeLensOptions, ExecuteCommandOptions,
    HoverProvider, InitializeParams, InlayHintProvider, MarkupKind, Save, ServerCapabilities,
    TextDocumentSync, TextDocumentSyncKind, TextDocumentSyncOptions,
};

use crate::ext;
use crate::position_encoding::PositionEncoding;

/// The client's capabilities and known quirks, from the `initialize` request.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ClientCapabilities {
    pub encoding: PositionEncoding,
    pub supports_markdown: bool,
    pub supports_inlay_hint_refresh: bool,
    pub supports_progress: bool,
    pub supports_configuration: bool,
    pub supports_code_lens_refresh: bool,
    pub supports_hotlens_status: bool,
    /// The client implements the Hotlens commands, and renders the results of the protocol
    /// extensions.
    pub supports_hotlens_views: bool,
    /// Helix puts the padding of all hints at one position before the first of them.
    pub merges_hint_padding: bool,
    /// Contrary to the protocol, Neovim does not end a line at a CR that no LF follows.
    pub ignores_lone_cr: bool,
    /// Otherwise a code action must be a plain `Command`.
    pub supports_code_action_literals: bool,
    /// It handles `workspace/applyEdit`.
    pub supports_apply_edit: bool,
}

impl ClientCapabilities {
    pub fn from_params(params: &InitializeParams) -> ClientCapabilities {
        let client = &params.capabilities;
        let workspace = client.workspace.as_ref();
        let encodings =
            client.general.as_ref().and_then(|general| general.position_encodings.as_deref());
        let formats = client
            .text_document
            .as_ref()
            .and_then(|text| text.hover.as_ref()?.content_format.as_ref());
        let has_experimental =
            |name| client.experimental.as_ref().is_some_and(|extensions| extensions[name] == true);
        let code_action = client.text_document.as_ref().and_then(|text| text.code_action.as_ref());
        let is_client = |name| params.client_info.as_ref().is_some_and(|info| info.name == name);
        ClientCapabilities {
            encoding: PositionEncoding::negotiate(encodings.unwrap_or_default()),
            supports_markdown: formats
                .is_none_or(|formats| formats.contains(&MarkupKind::Markdown)),
            supports_inlay_hint_refresh: workspace
                .and_then(|workspace| workspace.inlay_hint.as_ref()?.refresh_support)
                == Some(true),
            supports_progress: client.window.as_ref().and_then(|window| window.work_done_progress)
                == Some(true),
            supports_configuration: workspace.and_then(|workspace| workspace.configuration)
                == Some(true),
            supports_code_lens_refresh: workspace
                .and_then(|workspace| workspace.code_lens.as_ref()?.refresh_support)
                == Some(true),
            supports_hotlens_status: has_experimental("hotlensStatus"),
            supports_hotlens_views: has_experimental("hotlensViews"),
            merges_hint_padding: is_client("helix"),
            ignores_lone_cr: is_client("Neovim"),
            supports_code_action_literals: code_action
                .is_some_and(|action| action.code_action_literal_support.is_some()),
            supports_apply_edit: workspace.and_then(|workspace| workspace.apply_edit) == Some(true),
        }
    }
}

pub(crate) fn build_server_capabilities(client: ClientCapabilities) -> ServerCapabilities {
    let mut commands = vec![
        ext::WHAT_IF_COMMAND,
        ext::USE_PROFILES_COMMAND,
        ext::USE_BASELINE_COMMAND,
        ext::PIN_BASELINE_COMMAND,
    ];
    if client.supports_apply_edit && !client.supports_code_action_literals {
        commands.push(ext::APPLY_EDIT_COMMAND);
    }
    ServerCapabilities {
        position_encoding: Some(client.encoding.to_lsp_kind()),
        text_document_sync: Some(TextDocumentSync::Options(TextDocumentSyncOptions {
            open_close: Some(true),
            change: Some(TextDocumentSyncKind::Incremental),
            save: Some(Save::Bool(true)),
            ..Default::default()
        })),
        hover_provider: Some(HoverProvider::Bool(true)),
        inlay_hint_provider: Some(InlayHintProvider::Bool(true)),
        code_action_provider: Some(CodeActionProvider::Bool(true)),
        code_lens_provider: Some(CodeLensOptions {
            resolve_provider: Some(true),
            work_done_progress_options: Default::default(),
        }),
        call_hierarchy_provider: Some(CallHierarchyProvider::Bool(true)),
        execute_command_provider: Some(ExecuteCommandOptions {
            commands: commands.into_iter().map(String::from).collect(),
            work_done_progress_options: Default::default(),
        }),
        ..Default::default()
    }
}
