//! Builds the debug index from the DWARF units with project code, including split and supplementary
//! DWARF.

use std::borrow::Cow;

use gimli::{
    Dwarf, DwarfPackageSections, DwarfSections, EndianSlice, RunTimeEndian, Section, SectionId,
};
use object::{Object, ObjectSection};
use rayon::prelude::*;

use super::dwarf_entries::index_entries;
use super::dwarf_units::{
    AllUnits, DwarfSlice, DwarfUnit, get_compilation_directory, read_line_table, read_units,
};
use super::supplementary::read_link;
use super::{DebugFileResolver, DebugIndex, DwarfScope};

fn load_section<'a>(file: &object::File<'a>, name: Option<&str>) -> gimli::Result<Cow<'a, [u8]>> {
    match name.and_then(|name| file.section_by_name(name)) {
        Some(section) => section.uncompressed_data().map_err(|_| gimli::Error::Io),
        None => Ok(Cow::default()),
    }
}

/// Returns `None` for the location, macro and type sections, which are large and unused.
fn filter_required_section(id: SectionId) -> Option<SectionId> {
    use SectionId::*;
    (!matches!(id, DebugLoc | DebugLocLists | DebugMacro | DebugMacinfo | DebugTypes)).then_some(id)
}

fn load_sections<'a>(file: &object::File<'a>) -> gimli::Result<DwarfSections<Cow<'a, [u8]>>> {
    DwarfSections::load(|id| load_section(file, filter_required_section(id).map(SectionId::name)))
}

pub(super) fn build_debug_index(
    file: &object::File,
    resolver: &dyn DebugFileResolver,
) -> gimli::Result<DebugIndex> {
    let endian = if file.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
    let sections = load_sections(file)?;
    let supplementary_bytes =
        read_link(file).and_then(|link| resolver.read_supplementary_file(&link));
    let supplementary_sections = supplementary_bytes
        .as_deref()
        .map(|bytes| load_sections(&object::File::parse(bytes).map_err(|_| gimli::Error::Io)?))
        .transpose()?;
    let dwarf = sections
        .borrow_with_sup(supplementary_sections.as_ref(), |bytes| EndianSlice::new(bytes, endian));
    let units = read_units(&dwarf, resolver, false)?;
    let supplementary_units = match dwarf.sup() {
        Some(supplementary) => read_units(supplementary, resolver, true)?,
        None => Vec::new(),
    };
    let all_units = AllUnits { main: &units, supplementary: &supplementary_units };

    let has_split_units = units.iter().any(|dwarf_unit| dwarf_unit.unit.dwo_id.is_some());
    let package = if has_split_units { resolver.read_dwp_file() } else { None };
    let package = package.as_deref().and_then(|bytes| object::File::parse(bytes).ok());
    let package = package
        .map(|file| DwarfPackageSections::load(|id| load_section(&file, id.dwo_name())))
        .transpose()?;
    let package = package
        .as_ref()
        .map(|sections| {
            sections.borrow(|bytes| EndianSlice::new(bytes, endian), EndianSlice::new(&[], endian))
        })
        .transpose()?;

    let project_units = units.par_iter().filter(|dwarf_unit| {
        dwarf_unit.file_indices.iter().any(Option::is_some) && !dwarf_unit.is_partial_unit()
    });
    let unit_indexes = project_units.map(|dwarf_unit| {
        let packaged = package
            .as_ref()
            .zip(dwarf_unit.unit.dwo_id)
            .map(|(package, id)| package.find_cu(id, &dwarf));
        let packaged = packaged.transpose()?.flatten();
        let entries = || match (dwarf_unit.unit.dwo_id, &packaged) {
            (None, _) => index_entries(&dwarf, dwarf_unit, all_units),
            (_, Some(split)) => Ok(index_split_unit(split, dwarf_unit)?.unwrap_or_default()),
            (_, None) => {
                Ok(index_dwo_file(&dwarf, dwarf_unit, resolver, endian).unwrap_or_default())
            }
        };
        let (unit_index, rows) = rayon::join(entries, || read_line_table(dwarf_unit));
        Ok(DebugIndex { rows: rows?, ..unit_index? })
    });
    Ok(unit_indexes
        .collect::<gimli::Result<Vec<DebugIndex>>>()?
        .into_iter()
        .fold(DebugIndex::default(), merge_indexes))
}

fn index_dwo_file(
    parent: &Dwarf<DwarfSlice>,
    skeleton: &DwarfUnit,
    resolver: &dyn DebugFileResolver,
    endian: RunTimeEndian,
) -> Option<DebugIndex> {
    let name = parent.attr_string(&skeleton.unit, skeleton.unit.dwo_name().ok()??).ok()?;
    let read = |bytes: &[u8]| {
        let file = object::File::parse(bytes).ok()?;
        let sections = DwarfSections::load(|id| {
            load_section(&file, filter_required_section(id).and_then(SectionId::dwo_name))
        })
        .ok()?;
        let mut split = sections.borrow(|bytes| EndianSlice::new(bytes, endian));
        // What `make_dwo` does, which cannot take a parent that lives longer.
        split.file_type = gimli::DwarfFileType::Dwo;
        split.debug_addr = (*parent.debug_addr.reader()).into();
        split.ranges.set_debug_ranges((*parent.ranges.debug_ranges().reader()).into());
        index_split_unit(&split, skeleton).ok()?
    };
    let index = std::cell::Cell::new(None);
    let is_match = |bytes: &[u8]| {
        let Some(unit_index) = read(bytes) else { return false };
        index.set(Some(unit_index));
        true
    };
    resolver.find_dwo_file(
        &get_compilation_directory(&skeleton.unit).join(&*name.to_string_lossy()),
        &is_match,
    )?;
    index.take()
}

/// Returns `None` if no unit in `split` has the DWO ID of `skeleton`.
fn index_split_unit(
    split: &Dwarf<DwarfSlice>,
    skeleton: &DwarfUnit,
) -> gimli::Result<Option<DebugIndex>> {
    let mut headers = split.units();
    while let Some(header) = headers.next()? {
        let mut unit = split.unit(header)?;
        if unit.dwo_id == skeleton.unit.dwo_id {
            (unit.low_pc, unit.addr_base) = (skeleton.unit.low_pc, skeleton.unit.addr_base);
            if unit.header.version() < 5 {
                unit.rnglists_base = skeleton.unit.rnglists_base;
            }
            let dwarf_unit = DwarfUnit {
                unit,
                file_indices: skeleton.file_indices.clone(),
                is_supplementary: false,
            };
            return index_entries(split, &dwarf_unit, AllUnits::default()).map(Some);
        }
    }
    Ok(None)
}

fn merge_indexes(mut merged: DebugIndex, unit_index: DebugIndex) -> DebugIndex {
    let function_offset = merged.functions.len();
    let scope_offset = merged.scopes.len();
    merged.has_missing_start_lines |= unit_index.has_missing_start_lines;
    merged.functions.extend(unit_index.functions);
    merged.scopes.extend(unit_index.scopes.into_iter().map(|scope| DwarfScope {
        function: scope.function + function_offset,
        parent: scope.parent.map(|parent| parent + scope_offset),
        ..scope
    }));
    merged.ranges.extend(
        unit_index.ranges.into_iter().map(|(addresses, scope)| (addresses, scope + scope_offset)),
    );
    merged.calls.extend(
        unit_index
            .calls
            .into_iter()
            .map(|(address, callee)| (address, callee.map(|callee| callee + function_offset))),
    );
    merged.rows.extend(unit_index.rows);
    merged
}
