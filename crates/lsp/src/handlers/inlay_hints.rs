//! The inlay hint handler.

use std::collections::BTreeMap;

use hotlens_ide::document::text::Text;
use hotlens_ide::inlay_hints::{Hint, HintKind, compute_inlay_hints};
use tower_lsp_server::gen_lsp_types::{
    InlayHint, InlayHintLabelPart, Label, Location, Range, Tooltip,
};

use crate::capabilities::ClientCapabilities;
use crate::documents::Document;
use crate::ext::HintData;
use crate::request_context::RequestContext;
use crate::to_proto::{to_markup_content, to_tone};

pub(crate) fn handle_inlay_hints(
    context: &RequestContext,
    document: &Document,
    Range { start, end }: Range,
) -> Vec<InlayHint> {
    let Document { real_path, text, .. } = document;
    let mut target_locations = BTreeMap::new();
    let mut hints = Vec::new();
    for mut hint in compute_inlay_hints(&context.snapshot, real_path, text, start.line..=end.line) {
        let location = hint.target.take().and_then(|target| {
            let entry = target_locations.entry(target);
            entry.or_insert_with_key(|target| context.to_lsp_location(target)).clone()
        });
        let hint = to_inlay_hint(hint, location, text, context.capabilities);
        if (start..=end).contains(&hint.position) {
            hints.push(hint);
        }
    }
    hints
}

/// `location` is the location of the hint's target.
fn to_inlay_hint(
    hint: Hint,
    location: Option<Location>,
    text: &Text,
    capabilities: ClientCapabilities,
) -> InlayHint {
    let value =
        if capabilities.merges_hint_padding { format!(" {}", hint.label) } else { hint.label };
    let label = match location {
        None => Label::String(value),
        Some(_) => Label::InlayHintLabelPartList(vec![InlayHintLabelPart {
            value,
            tooltip: None,
            location,
            command: None,
        }]),
    };
    let data =
        HintData { kind: hint.kind.name(), tone: to_tone(hint.style), subject: hint.callee_name };
    InlayHint {
        position: capabilities.encoding.to_lsp_position(text, hint.point),
        label,
        kind: None,
        text_edits: None,
        tooltip: Some(Tooltip::MarkupContent(to_markup_content(&hint.tooltip, capabilities))),
        padding_left: Some(!capabilities.merges_hint_padding),
        // Without padding, a count and the percentage after it would read as one number.
        padding_right: Some(matches!(hint.kind, HintKind::Frequency | HintKind::Time)),
        data: serde_json::to_value(data).ok(),
    }
}
