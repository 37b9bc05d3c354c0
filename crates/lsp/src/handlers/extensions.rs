//! Handlers for the `hotlens/*` protocol extensions.

use std::path::Path;

use hotlens_analysis::Snapshot;
use hotlens_ide::cursor::find_enclosing_function;
use hotlens_ide::doctor::format_doctor_report;
use hotlens_ide::format::status::format_omissions;
use hotlens_ide::format::text::sanitize_control_characters;
use hotlens_ide::graphs::{GraphKind, SourceLink, build_graph_view};
use hotlens_ide::heatmap::{Direction, compute_heatmap, find_next_hot_spot};
use hotlens_ide::hot_spots::{HotSpotRow, compute_hot_spot_lists};
use tower_lsp_server::gen_lsp_types::{Location, Range};

use crate::documents::Document;
use crate::ext::{
    CursorPosition, GraphLink, GraphResult, GraphTarget, HeatRange, HotSpotsResult,
    NextHotSpotParams, RankingRow,
};
use crate::request_context::RequestContext;
use crate::to_proto::to_tone;

pub(crate) fn handle_doctor(snapshot: &Snapshot) -> String {
    let trust =
        if snapshot.status.needs_trust { "It is not trusted." } else { "The server is running." };
    format_doctor_report(snapshot, trust)
}

pub(crate) fn handle_heat(
    context: &RequestContext,
    document: &Document,
    range: Option<Range>,
) -> Vec<HeatRange> {
    let lines = range.map_or(0..=u32::MAX, |range| range.start.line..=range.end.line);
    compute_heatmap(&context.snapshot, &document.real_path, &document.text, lines)
        .chunk_by(|&(line, style), next| (line + 1, style) == *next)
        .map(|span| {
            let (line, style) = span[0];
            HeatRange { line, lines: span.len(), tone: to_tone(style) }
        })
        .collect()
}

pub(crate) fn handle_hot_spots(context: &RequestContext, limit: usize) -> HotSpotsResult {
    let get_text = |path: &Path| context.documents.get_text(path);
    let lists = compute_hot_spot_lists(&context.snapshot, limit, get_text);
    let convert_row = |row: HotSpotRow| {
        Some(RankingRow {
            figure: row.value,
            label: row.label,
            detail: row.detail,
            tone: to_tone(row.style),
            location: context.to_lsp_location(&row.location)?,
        })
    };
    let convert_rows = |rows: Vec<HotSpotRow>| rows.into_iter().filter_map(convert_row).collect();
    HotSpotsResult {
        functions: convert_rows(lists.functions),
        lines: convert_rows(lists.lines),
        calls: convert_rows(lists.calls),
        missed: convert_rows(lists.missed_inlines),
        omissions: format_omissions(&context.snapshot.status),
    }
}

pub(crate) fn handle_next_hot_spot(
    context: &RequestContext,
    document: &Document,
    params: &NextHotSpotParams,
) -> Option<Location> {
    let Document { real_path, text, .. } = document;
    let line = params.cursor.position.line;
    let direction = if params.backwards { Direction::Backward } else { Direction::Forward };
    let location = find_next_hot_spot(&context.snapshot, real_path, text, line, direction)?;
    context.to_lsp_location(&location)
}

pub(crate) fn handle_graph(
    context: &RequestContext,
    kind: GraphKind,
    target: GraphTarget,
) -> Option<GraphResult> {
    let function = match target {
        GraphTarget::Function { function } => context.resolve_function_key(&function)?,
        GraphTarget::Cursor(CursorPosition { text_document, position }) => {
            let Document { real_path, text, .. } = context.documents.get(&text_document.uri)?;
            find_enclosing_function(&context.snapshot, &real_path, &text, position.line)?
        }
    };
    let text = context.documents.get_text(&function.location.path)?;
    let graph = build_graph_view(&context.snapshot, kind, &function, &text);
    let convert_link = |link: SourceLink| {
        Some(GraphLink {
            id: link.id,
            location: context.to_lsp_location(link.location)?,
            function: link.function.and_then(|function| context.create_function_key(function)),
        })
    };
    Some(GraphResult {
        function: context.create_function_key(&function)?,
        title: sanitize_control_characters(&graph.title).into(),
        dot: graph.to_dot(false),
        links: graph.iter_source_links().filter_map(convert_link).collect(),
        notes: graph.notes,
    })
}
