//! Code lens handlers. Titles need whole-project analysis, so they are computed in
//! `codeLens/resolve`.

use hotlens_ide::code_lens::{compute_code_lenses, format_code_lens_title};
use tower_lsp_server::gen_lsp_types::{CodeLens, Command, Position, Range};

use crate::documents::Document;
use crate::ext::{FunctionKey, SHOW_FUNCTION_COMMAND};
use crate::request_context::RequestContext;

pub(crate) fn handle_code_lens(context: &RequestContext, document: &Document) -> Vec<CodeLens> {
    let create_lens = |(line, symbol): (u32, &str)| {
        let start = Position { line, character: 0 };
        let key = FunctionKey { uri: document.uri.clone(), symbol: symbol.into() };
        let data = serde_json::to_value(key).ok();
        CodeLens { range: Range { start, end: start }, command: None, data }
    };
    let lenses = compute_code_lenses(&context.snapshot, &document.real_path, &document.text);
    lenses.into_iter().map(create_lens).collect()
}

pub(crate) fn handle_code_lens_resolve(
    context: &RequestContext,
    lens: CodeLens,
) -> Option<CodeLens> {
    let key = lens.data.clone()?;
    let function = context.resolve_function_key(&serde_json::from_value(key.clone()).ok()?)?;
    let name = if context.capabilities.supports_hotlens_views { SHOW_FUNCTION_COMMAND } else { "" };
    let command = Command {
        title: format_code_lens_title(&context.snapshot, &function),
        tooltip: None,
        command: name.into(),
        arguments: Some(vec![key]),
    };
    Some(CodeLens { command: Some(command), ..lens })
}
