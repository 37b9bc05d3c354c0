//! Call hierarchy handlers.

use hotlens_analysis::query::call_graph::{CallHierarchyEdge, list_callees, list_callers};
use hotlens_analysis::query::functions::SourceFunction;
use hotlens_analysis::query::source_location::SourceLocation;
use hotlens_ide::cursor::resolve_function_at;
use hotlens_ide::format::metrics::{format_call_count, format_edge_detail};
use hotlens_ide::format::text::sanitize_control_characters;
use tower_lsp_server::gen_lsp_types::{
    CallHierarchyIncomingCall, CallHierarchyItem, CallHierarchyOutgoingCall, Position, Range,
    SymbolKind,
};

use crate::documents::Document;
use crate::request_context::RequestContext;

pub(crate) fn handle_prepare_call_hierarchy(
    context: &RequestContext,
    document: &Document,
    position: Position,
) -> Option<CallHierarchyItem> {
    let point = context.capabilities.encoding.to_point(&document.text, position);
    let function =
        resolve_function_at(&context.snapshot, &document.real_path, &document.text, point)?;
    let detail = function.metrics.get_known_count().map(|_| format_call_count(&function.metrics));
    create_item(context, &function.name, detail, Some(&function), &function.location)
}

pub(crate) fn handle_incoming_calls(
    context: &RequestContext,
    item: &CallHierarchyItem,
) -> Option<Vec<CallHierarchyIncomingCall>> {
    let function = resolve_item(context, item)?;
    let calls = list_callers(&context.snapshot, &function).into_iter().filter_map(|edge| {
        let from = create_endpoint_item(context, &edge, &function)?;
        Some(CallHierarchyIncomingCall {
            from_ranges: collect_call_ranges(context, &edge, &from),
            from,
        })
    });
    Some(calls.collect())
}

pub(crate) fn handle_outgoing_calls(
    context: &RequestContext,
    item: &CallHierarchyItem,
) -> Option<Vec<CallHierarchyOutgoingCall>> {
    let function = resolve_item(context, item)?;
    let calls = list_callees(&context.snapshot, &function).into_iter().filter_map(|edge| {
        let to = create_endpoint_item(context, &edge, &function)?;
        Some(CallHierarchyOutgoingCall {
            to,
            from_ranges: collect_call_ranges(context, &edge, item),
        })
    });
    Some(calls.collect())
}

fn resolve_item(context: &RequestContext, item: &CallHierarchyItem) -> Option<SourceFunction> {
    context.resolve_function_key(&serde_json::from_value(item.data.clone()?).ok()?)
}

/// Returns the item for the other endpoint of `edge`. A library function gets the location of
/// the first call site, or else that of `origin`.
fn create_endpoint_item(
    context: &RequestContext,
    edge: &CallHierarchyEdge,
    origin: &SourceFunction,
) -> Option<CallHierarchyItem> {
    let definition = edge.function.as_ref().map(|function| &function.location);
    let source_location =
        definition.or(edge.sites.first().map(|site| &site.location)).unwrap_or(&origin.location);
    create_item(
        context,
        &edge.name,
        Some(format_edge_detail(edge)),
        edge.function.as_ref(),
        source_location,
    )
}

fn create_item(
    context: &RequestContext,
    name: &str,
    detail: Option<String>,
    function: Option<&SourceFunction>,
    source_location: &SourceLocation,
) -> Option<CallHierarchyItem> {
    let location = context.to_lsp_location(source_location)?;
    Some(CallHierarchyItem {
        name: sanitize_control_characters(name).into(),
        kind: SymbolKind::Function,
        tags: None,
        detail,
        uri: location.uri,
        range: location.range,
        selection_range: location.range,
        data: function
            .and_then(|function| context.create_function_key(function))
            .and_then(|key| serde_json::to_value(key).ok()),
    })
}

/// Returns the ranges of the call sites in the file of `caller`. LSP cannot represent a call
/// site that an `#include` puts in another file.
fn collect_call_ranges(
    context: &RequestContext,
    edge: &CallHierarchyEdge,
    caller: &CallHierarchyItem,
) -> Vec<Range> {
    let locations = edge.sites.iter().filter_map(|site| context.to_lsp_location(&site.location));
    let mut ranges: Vec<Range> = locations
        .filter(|location| location.uri == caller.uri)
        .map(|location| location.range)
        .collect();
    ranges.dedup();
    ranges
}
