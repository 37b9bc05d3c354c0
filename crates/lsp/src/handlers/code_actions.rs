//! The code action handler.

use std::path::Path;

use hotlens_ide::code_actions::{EditorAction, EditorActionKind, compute_code_actions};
use hotlens_ide::format::text::sanitize_control_characters;
use tower_lsp_server::gen_lsp_types::{
    CodeAction, CodeActionKind, CodeActionResponse, Command, Position, TextEdit, WorkspaceEdit,
};

use crate::capabilities::ClientCapabilities;
use crate::documents::Document;
use crate::ext::{APPLY_EDIT_COMMAND, WHAT_IF_COMMAND, WhatIfKind, WhatIfParams};
use crate::request_context::RequestContext;
use crate::to_proto::escape_markdown_links;

pub(crate) fn handle_code_actions(
    context: &RequestContext,
    document: &Document,
    position: Position,
) -> Vec<CodeActionResponse> {
    let point = context.capabilities.encoding.to_point(&document.text, position);
    let get_text = |path: &Path| context.documents.get_text(path);
    compute_code_actions(&context.snapshot, &document.real_path, point, get_text)
        .into_iter()
        .filter_map(|action| to_code_action(context, action, &document.real_path))
        .filter_map(|action| adapt_action(action, context.capabilities))
        .collect()
}

fn to_code_action(
    context: &RequestContext,
    action: EditorAction,
    path: &Path,
) -> Option<CodeAction> {
    let create_what_if_command = |kind, line, column| {
        let params = WhatIfParams { kind, path: Some(path.into()), line, column, quiet: false };
        Some(Command {
            title: action.title.clone(),
            tooltip: None,
            command: WHAT_IF_COMMAND.into(),
            arguments: Some(vec![serde_json::to_value(params).ok()?]),
        })
    };
    let mut code_action = CodeAction {
        title: escape_markdown_links(&sanitize_control_characters(&action.title)),
        kind: Some(CodeActionKind::QuickFix),
        ..Default::default()
    };
    match &action.kind {
        &EditorActionKind::WhatIfForceInline { line, column } => {
            code_action.command = create_what_if_command(WhatIfKind::Inline, Some(line), column);
        }
        EditorActionKind::WhatIfProfileUse => {
            code_action.command = create_what_if_command(WhatIfKind::Profile, None, None);
        }
        EditorActionKind::Edit { path, text, edit } => {
            let edit = TextEdit {
                range: context.capabilities.encoding.to_lsp_range(text, edit.range.clone()),
                new_text: edit.text.clone(),
            };
            let changes = Some([(context.documents.get_uri(path)?, vec![edit])].into());
            code_action.edit = Some(WorkspaceEdit { changes, ..Default::default() });
        }
    }
    Some(code_action)
}

/// Converts `action` to a form that the client supports. Returns `None` if there is none.
fn adapt_action(
    action: CodeAction,
    capabilities: ClientCapabilities,
) -> Option<CodeActionResponse> {
    if capabilities.supports_code_action_literals {
        return Some(CodeActionResponse::CodeAction(action));
    }
    let command = match action.edit {
        None => Command { title: action.title, ..action.command? },
        Some(edit) if capabilities.supports_apply_edit => Command {
            title: action.title,
            tooltip: None,
            command: APPLY_EDIT_COMMAND.into(),
            arguments: Some(vec![serde_json::to_value(edit).ok()?]),
        },
        Some(_) => return None,
    };
    Some(CodeActionResponse::Command(command))
}
