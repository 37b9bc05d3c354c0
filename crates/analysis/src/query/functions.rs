//! Looks up source functions, each of which groups all instances of a template or generic.

use std::cmp::Reverse;
use std::path::Path;

use super::file::FileView;
use super::metrics::ExecutionMetrics;
use super::source_location::SourceLocation;
use crate::program::DefinitionId;
use crate::program::demangle::format_generic_name;
use crate::program::file_index::{Located, slice_by_lines};
use crate::snapshot::Snapshot;

#[derive(Debug, Clone, PartialEq)]
pub struct SourceFunction {
    pub name: String,
    /// The symbol of the hottest instance. With the path, it identifies the function across
    /// recompilations.
    pub symbol: String,
    pub location: SourceLocation,
    pub metrics: ExecutionMetrics,
    /// The instances, hottest first.
    pub definitions: Vec<DefinitionId>,
}

/// Returns the source function of `definition`, or `None` if it is outside the project.
pub fn get_source_function(
    snapshot: &Snapshot,
    definition: DefinitionId,
) -> Option<SourceFunction> {
    let (path, line) = snapshot.program.get_location(definition)?;
    let view = FileView::new(snapshot, path)?;
    let generic_name = |id| format_generic_name(&snapshot.program.get_function(id).symbol);
    let name = generic_name(definition);
    let on_line = slice_by_lines(&view.index.functions, &(line..=line));
    let mut definitions: Vec<DefinitionId> = on_line
        .iter()
        .map(|function| function.definition)
        .filter(|&id| id == definition || generic_name(id) == name)
        .collect();
    definitions.sort_by_cached_key(|&id| {
        Reverse(view.compute_entry_metrics([id].into_iter()).get_sort_key())
    });
    let symbol = snapshot.program.get_function(*definitions.first()?).symbol.clone();
    Some(SourceFunction {
        name,
        location: SourceLocation::from_function(path, line, &symbol),
        symbol,
        metrics: view.compute_entry_metrics(definitions.iter().copied()),
        definitions,
    })
}

pub fn find_function_by_symbol(
    snapshot: &Snapshot,
    path: &Path,
    symbol: &str,
) -> Option<SourceFunction> {
    let is_in_file = |&&id: &&DefinitionId| {
        snapshot.program.get_location(id).is_some_and(|location| location.0 == path)
    };
    get_source_function(
        snapshot,
        *snapshot.program.find_definitions(symbol).iter().find(is_in_file)?,
    )
}

/// Returns the functions whose symbol is `name`, or whose qualified name ends with `name`.
pub fn find_functions_by_name(snapshot: &Snapshot, name: &str) -> Vec<SourceFunction> {
    let is_match = |symbol: &str| {
        let qualified_name = format_generic_name(symbol);
        symbol == name
            || qualified_name
                .strip_suffix(name)
                .is_some_and(|path| path.is_empty() || path.ends_with("::"))
    };
    let mut matches = Vec::<SourceFunction>::new();
    for id in snapshot.program.definitions.indices() {
        if snapshot.program.get_location(id).is_some()
            && is_match(&snapshot.program.get_function(id).symbol)
            && !matches.iter().any(|function| function.definitions.contains(&id))
        {
            matches.extend(get_source_function(snapshot, id));
        }
    }
    matches
}

pub fn iter_items_on_last_line<T>(
    items: &[Located<T>],
) -> impl Iterator<Item = (u32, DefinitionId)> {
    let last = items.chunk_by(|a, b| a.line == b.line).next_back().unwrap_or_default();
    last.iter().map(|item| (item.line, item.definition))
}
