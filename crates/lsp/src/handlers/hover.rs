//! The hover handler.

use hotlens_ide::document::text::Point;
use hotlens_ide::hover::compute_hover;
use tower_lsp_server::gen_lsp_types::{Contents, Hover, Position};

use crate::documents::Document;
use crate::request_context::RequestContext;
use crate::to_proto::to_markup_content;

pub(crate) fn handle_hover(
    context: &RequestContext,
    document: &Document,
    position: Position,
) -> Option<Hover> {
    let Document { real_path, text, .. } = document;
    let encoding = context.capabilities.encoding;
    let hover =
        compute_hover(&context.snapshot, real_path, text, encoding.to_point(text, position))?;
    let start = Point { line: position.line, column: hover.columns.start };
    let end = Point { line: position.line, column: hover.columns.end };
    Some(Hover {
        contents: Contents::MarkupContent(to_markup_content(&hover.contents, context.capabilities)),
        range: Some(encoding.to_lsp_range(text, start..end)),
    })
}
