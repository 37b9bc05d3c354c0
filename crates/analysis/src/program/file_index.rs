//! Indexes the functions, lines, branches and calls of a source file by line.

use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

use hotlens_engine::BlockId;
use hotlens_engine::model::function::{CallId, Position};
use hotlens_project::fs::source_file::SourceFile;

use super::line_blocks::map_lines_to_blocks;
use super::{DefinitionId, Program};

pub struct LinkedFile {
    pub source: Arc<SourceFile>,
    /// Whether other units were compiled from another version of the file. Their counts are not
    /// included.
    pub has_other_versions: bool,
    pub is_header: bool,
    /// Each definition with code in this file, and the file's ID in the definition's unit.
    pub definitions: Vec<(DefinitionId, u32)>,
    pub(super) index: OnceLock<FileIndex>,
}

impl LinkedFile {
    pub fn iter_definitions(&self) -> impl Iterator<Item = DefinitionId> {
        self.definitions.iter().map(|&(id, _)| id)
    }
}

/// The functions, lines, branches and calls of one file, each sorted by line and column.
#[derive(Default)]
pub struct FileIndex {
    pub functions: Vec<Located<()>>,
    pub lines: Vec<Located<BlockId>>,
    pub branches: Vec<Located<usize>>,
    pub calls: Vec<Located<CallId>>,
}

impl FileIndex {
    pub(super) fn new(program: &Program, file: &LinkedFile) -> FileIndex {
        let mut index = FileIndex::default();
        for &(definition, file_id) in &file.definitions {
            let function = program.get_function(definition);
            let scope = (definition, file_id);
            index.functions.extend(locate_in_file(scope, function.position, ()));
            let is_rust = program.is_rust_file(file);
            for (line, item) in map_lines_to_blocks(function, file_id, &file.source, is_rust) {
                index.lines.push(Located { line, column: 0, definition, item });
            }
            for (id, branch) in function.branches.iter().enumerate() {
                index.branches.extend(locate_in_file(scope, Some(branch.position), id));
            }
            for (id, call) in function.calls.iter_enumerated() {
                index.calls.extend(locate_in_file(scope, call.position, id));
            }
        }
        index.functions.sort();
        index.lines.sort();
        index.branches.sort();
        index.calls.sort();
        index
    }
}

fn locate_in_file<T>(
    (definition, file): (DefinitionId, u32),
    position: Option<Position>,
    item: T,
) -> Option<Located<T>> {
    let Position { line, column, .. } = position.filter(|position| position.file == file)?;
    Some(Located { line, column, definition, item })
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Located<T> {
    pub line: u32,
    pub column: u32,
    pub definition: DefinitionId,
    pub item: T,
}

/// Returns the subslice of the sorted `items` that is on `lines`.
pub fn slice_by_lines<'i, T>(
    items: &'i [Located<T>],
    lines: &RangeInclusive<u32>,
) -> &'i [Located<T>] {
    let from_start = &items[items.partition_point(|item| item.line < *lines.start())..];
    &from_start[..from_start.partition_point(|item| item.line <= *lines.end())]
}
