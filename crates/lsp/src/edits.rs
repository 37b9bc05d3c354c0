//! Applies the client's changes so that the server's copy of a document keeps the client's
//! positions.

use hotlens_ide::document::text::Text;
use hotlens_project::fs::source_file::split_lines;
use tower_lsp_server::gen_lsp_types::TextDocumentContentChangeEvent as Change;

use crate::capabilities::ClientCapabilities;

pub(crate) fn create_text(content: String, capabilities: ClientCapabilities) -> Text {
    // With no LF at all, CR is the file's line ending, which Neovim supports.
    let masks_cr = capabilities.ignores_lone_cr && content.contains('\n');
    Text::new(if masks_cr { mask_lone_cr(&content) } else { content })
}

pub(crate) fn apply_change(text: &Text, change: Change, capabilities: ClientCapabilities) -> Text {
    match change {
        Change::TextDocumentContentChangeWholeDocument(whole) => {
            create_text(whole.text, capabilities)
        }
        Change::TextDocumentContentChangePartial(change) => {
            let masks_cr = capabilities.ignores_lone_cr && !text.ends_with_lone_cr(0);
            let inserted = if masks_cr { mask_lone_cr(&change.text) } else { change.text };
            let (range, replacement) =
                capabilities.encoding.align_edit(text, change.range, &inserted);
            text.apply_edit(range.start, range.end, &replacement)
        }
    }
}

/// Replaces each CR that no LF follows with a space.
fn mask_lone_cr(content: &str) -> String {
    let mut masked = String::with_capacity(content.len());
    for range in split_lines(content.as_bytes(), true) {
        masked.push_str(&content[range]);
        if masked.ends_with('\r') {
            masked.pop();
            masked.push(' ');
        }
    }
    masked
}
