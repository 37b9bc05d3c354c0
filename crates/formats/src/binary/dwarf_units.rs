//! Reads the DWARF units of a file and their line tables.

use std::path::PathBuf;

use gimli::{Dwarf, EndianSlice, RunTimeEndian, Unit};
use hotlens_engine::model::function::Position;
use rayon::prelude::*;

use super::{DebugFileResolver, LineTableRow};

pub(super) type DwarfSlice<'a> = EndianSlice<'a, RunTimeEndian>;

/// A DWARF unit, and the project file index for each file of its line table.
pub(super) struct DwarfUnit<'a> {
    pub unit: Unit<DwarfSlice<'a>>,
    pub file_indices: Vec<Option<u32>>,
    pub is_supplementary: bool,
}

/// The units that a reference can point into, each list in `.debug_info` order.
#[derive(Clone, Copy, Default)]
pub(super) struct AllUnits<'r, 'a> {
    pub main: &'r [DwarfUnit<'a>],
    pub supplementary: &'r [DwarfUnit<'a>],
}

impl DwarfUnit<'_> {
    /// A partial unit has shared entries and no code, and uses another unit's line table.
    pub fn is_partial_unit(&self) -> bool {
        let root = self.unit.entries_raw(None).and_then(|mut entries| entries.read_abbreviation());
        root.is_ok_and(|root| root.is_some_and(|root| root.tag() == gimli::DW_TAG_partial_unit))
    }

    pub fn resolve_position(&self, file: u64, line: u64, column: u64) -> Option<Position> {
        let file = (*self.file_indices.get(usize::try_from(file).ok()?)?)?;
        Some(Position { file, line: line.try_into().ok()?, column: column.try_into().ok()? })
    }
}

pub(super) fn read_units<'a>(
    dwarf: &Dwarf<DwarfSlice<'a>>,
    resolver: &dyn DebugFileResolver,
    is_supplementary: bool,
) -> gimli::Result<Vec<DwarfUnit<'a>>> {
    let mut headers = Vec::new();
    let mut remaining = dwarf.units();
    while let Some(header) = remaining.next()? {
        headers.push(header);
    }
    let units = headers.into_par_iter().map(|header| {
        let unit = dwarf.unit(header)?;
        Ok(DwarfUnit {
            file_indices: resolve_line_table_files(dwarf, &unit, resolver),
            unit,
            is_supplementary,
        })
    });
    units.collect()
}

pub(super) fn get_compilation_directory(unit: &Unit<DwarfSlice>) -> PathBuf {
    unit.comp_dir
        .map(|directory_name| directory_name.to_string_lossy().into_owned())
        .unwrap_or_default()
        .into()
}

pub(super) fn read_line_table(dwarf_unit: &DwarfUnit) -> gimli::Result<Vec<LineTableRow>> {
    let Some(mut program) = dwarf_unit.unit.line_program.clone().map(|program| program.rows())
    else {
        return Ok(Vec::new());
    };
    let mut rows = Vec::new();
    let mut pending_row = None::<(u64, Option<Position>)>;
    let mut sequence_start = None;
    while let Some((_, row)) = program.next_row()? {
        // The linker assigns address 0 to discarded functions.
        let is_kept = *sequence_start.get_or_insert(row.address()) > 0;
        if let Some((start, position)) = pending_row.take()
            && is_kept
            && start < row.address()
        {
            rows.push(LineTableRow { addresses: start..row.address(), position });
        }
        if row.end_sequence() {
            sequence_start = None;
            continue;
        }
        let column =
            if let gimli::ColumnType::Column(column) = row.column() { column.get() } else { 0 };
        pending_row = Some((
            row.address(),
            dwarf_unit.resolve_position(row.file_index(), row.line().map_or(0, u64::from), column),
        ));
    }
    Ok(rows)
}

fn resolve_line_table_files<'a>(
    dwarf: &Dwarf<DwarfSlice<'a>>,
    unit: &Unit<DwarfSlice<'a>>,
    resolver: &dyn DebugFileResolver,
) -> Vec<Option<u32>> {
    let Some(header) = unit.line_program.as_ref().map(|program| program.header()) else {
        return Vec::new();
    };
    let read_string =
        |value| Some(dwarf.attr_string(unit, value).ok()?.to_string_lossy().into_owned());
    let resolve_file = |file_index| {
        let file = header.file(file_index)?;
        // Directory 0 is the compilation directory, and must not be joined to itself.
        let directory_name = if file.directory_index() > 0 {
            file.directory(header).and_then(read_string)
        } else {
            None
        };
        let path = get_compilation_directory(unit)
            .join(directory_name.unwrap_or_default())
            .join(read_string(file.path_name())?);
        resolver.resolve_source(
            &path,
            Some(file.md5()).filter(|checksum| header.file_has_md5() && **checksum != [0; 16]),
        )
    };
    (0..=header.file_names().len() as u64).map(resolve_file).collect()
}
