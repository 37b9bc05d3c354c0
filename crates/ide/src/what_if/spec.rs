//! Plans the change for a what-if request. Does no I/O.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hotlens_analysis::Snapshot;
use hotlens_analysis::program::DefinitionId;
use hotlens_analysis::program::demangle::format_generic_name;
use hotlens_analysis::query::file::{FileView, iter_file_views};
use hotlens_engine::model::origin::Origin;
use hotlens_project::fs::display_path;
use hotlens_project::toolchain::what_if::WhatIfChange;

use super::error::WhatIfError;
use crate::cursor::{InlineTarget, find_inline_target};
use crate::document::text::Text;
use crate::format::rich_text::{Paragraph, create_text};
use crate::inline_attribute::{AttributeEdit, SourceInlineAttribute, create_attribute_edit};

#[derive(Debug, Clone)]
pub enum WhatIfRequest {
    /// Forces inlining of a call, or of all calls to the function that starts on `line`. `line` and
    /// `column` are the compiler's, 1-based.
    ForceInline { path: PathBuf, line: u32, column: Option<u32> },
    /// Builds the units that contain `files` with the active profile, or all units if `files` is
    /// empty.
    ProfileUse { files: Vec<PathBuf> },
}

pub(super) struct WhatIfSpec {
    pub title: Paragraph,
    pub change: WhatIfChange,
    /// The units to compile.
    pub origins: BTreeSet<Origin>,
    /// The edited file and its edit, which shifts the columns on one line.
    pub edit: Option<(PathBuf, AttributeEdit)>,
    /// The symbols of the callees to force inline.
    pub callees: Vec<String>,
    /// The line and column of the call, or `None` for all calls to `callees`.
    pub call_position: Option<(u32, u32)>,
}

/// `get_text` returns the content of a file as the compiler will read it.
pub(super) fn create_spec(
    snapshot: &Snapshot,
    request: &WhatIfRequest,
    get_text: impl Fn(&Path) -> Option<Arc<Text>>,
) -> Result<WhatIfSpec, WhatIfError> {
    match request {
        WhatIfRequest::ForceInline { path, line, column } => {
            create_force_inline_spec(snapshot, path, *line, *column, get_text)
        }
        WhatIfRequest::ProfileUse { files } => create_profile_use_spec(snapshot, files),
    }
}

fn create_force_inline_spec(
    snapshot: &Snapshot,
    path: &Path,
    line: u32,
    column: Option<u32>,
    get_text: impl Fn(&Path) -> Option<Arc<Text>>,
) -> Result<WhatIfSpec, WhatIfError> {
    let program = &snapshot.program;
    let location = format!("{}:{line}", display_path(&snapshot.root, path));
    let create_no_target_error = || WhatIfError::NoInlineTarget { location: location.clone() };
    let view = FileView::new(snapshot, path).ok_or_else(create_no_target_error)?;
    let text = get_text(path).ok_or_else(create_no_target_error)?;
    let line_map = text.map_lines_to(&view.file.source);
    let point = column.and_then(|column| line_map.find_callee_point(line, column, None));
    let InlineTarget { callees, call } =
        find_inline_target(&view, &line_map, line, point).ok_or_else(create_no_target_error)?;
    let symbols: Vec<String> =
        callees.iter().map(|&id| program.get_function(id).symbol.clone()).collect();
    let name = format_generic_name(&symbols[0]);
    let call_position = call.as_ref().map(|call| (line, call.column));
    let mut origins = match &call {
        Some(call) => {
            let callers = view.iter_calls_at_site(call).map(|call| call.definition);
            find_origins_containing(snapshot, callers)
        }
        None => {
            let calls = callees.iter().flat_map(|&callee| &program.definitions[callee].callers);
            let callers = calls.map(|&(caller, _)| caller);
            find_origins_containing(snapshot, callers.chain(callees.iter().copied()))
        }
    };

    let origin = program.get_origin(callees[0]);
    let subject = create_text("If ").code(&name);
    let (title, change, edit) = if origin.can_force_call_site() {
        let title = match call {
            Some(_) => subject.text(" were forced inline at ").code(&location),
            None => subject.text(" were forced inline everywhere"),
        };
        let change =
            WhatIfChange::ForceInline { callees: symbols.clone(), position: call_position };
        (title, change, None)
    } else {
        let attribute = if origin.is_gcc() {
            SourceInlineAttribute::AlwaysInline
        } else {
            SourceInlineAttribute::RustInlineAlways
        };
        let Some((path, text, edit)) =
            create_attribute_edit(snapshot, callees[0], attribute, true, get_text)
        else {
            return Err(WhatIfError::NoDeclaration { function: name });
        };
        origins.extend(find_origins_containing(snapshot, callees.iter().copied()));
        let content = text.apply_edit(edit.range.start, edit.range.end, &edit.text).into_content();
        let title = subject.text(" were marked ").code(attribute.name());
        (title, WhatIfChange::Edit { path: path.clone(), content }, Some((path, edit)))
    };
    Ok(WhatIfSpec { title, change, origins, edit, callees: symbols, call_position })
}

fn create_profile_use_spec(
    snapshot: &Snapshot,
    files: &[PathBuf],
) -> Result<WhatIfSpec, WhatIfError> {
    let (Some(counts), Some(active)) = (&snapshot.counts, &snapshot.status.profile) else {
        return Err(WhatIfError::NoProfile);
    };
    let definitions = iter_file_views(snapshot)
        .filter(|(path, _)| files.is_empty() || files.iter().any(|file| file == path))
        .flat_map(|(_, view)| view.index.functions.iter().map(|function| function.definition));
    let origins = find_origins_containing(snapshot, definitions);
    let subject = match origins.first() {
        None => return Err(WhatIfError::NoUnits),
        _ if origins.iter().any(Origin::is_rust) => create_text("If the workspace were"),
        Some(only) if origins.len() == 1 => {
            create_text("If ").code(&display_path(&snapshot.root, &only.source)).text(" were")
        }
        Some(_) => create_text(format!("If {} units were", origins.len())),
    };
    Ok(WhatIfSpec {
        title: subject.text(" built with ").code(&active.name),
        change: WhatIfChange::Profile {
            llvm_profile: snapshot.get_merged_llvm_profile(),
            gcc_profiles: counts.resolved.gcc_profiles.clone(),
        },
        origins,
        edit: None,
        callees: Vec::new(),
        call_position: None,
    })
}

/// Returns the origins of all units that contain any of `definitions`.
fn find_origins_containing(
    snapshot: &Snapshot,
    definitions: impl Iterator<Item = DefinitionId>,
) -> BTreeSet<Origin> {
    let requested: BTreeSet<_> = definitions.collect();
    let units = (0..snapshot.program.units.len()).filter(|&unit| {
        snapshot.program.iter_unit_definitions(unit).any(|id| requested.contains(&id))
    });
    units.map(|unit| snapshot.program.units[unit].compiled.origin.clone()).collect()
}
