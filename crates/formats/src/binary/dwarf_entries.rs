//! Indexes the subprograms, inlined subroutines and call sites of one DWARF unit.

use gimli::constants::*;
use gimli::{AttributeValue, DebuggingInformationEntry, DwAt, Dwarf};
use hotlens_engine::model::sample_profile::SampledFunction;
use rustc_hash::{FxHashMap, FxHashSet};

use super::dwarf_units::{AllUnits, DwarfSlice, DwarfUnit};
use super::{DebugIndex, DwarfScope};

/// Bounds a chain of `DW_AT_abstract_origin` and `DW_AT_specification` references. A longer chain
/// is treated as a cycle.
const MAX_REFERENCE_DEPTH: usize = 8;

type DwarfEntry<'a> = DebuggingInformationEntry<DwarfSlice<'a>>;

/// The offset of an entry, relative to its unit, to `.debug_info` or to the supplementary file's
/// `.debug_info`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum EntryReference {
    Unit(usize),
    Section(usize),
    SupplementarySection(usize),
}

struct EntryIndexer<'r, 'a> {
    dwarf: &'r Dwarf<DwarfSlice<'a>>,
    dwarf_unit: &'r DwarfUnit<'a>,
    /// After LTO or `dwz`, entries refer to other units.
    all_units: AllUnits<'r, 'a>,
    function_by_origin: FxHashMap<Option<EntryReference>, usize>,
    functions_without_line: FxHashSet<usize>,
    index: DebugIndex,
}

pub(super) fn index_entries<'a>(
    dwarf: &Dwarf<DwarfSlice<'a>>,
    dwarf_unit: &DwarfUnit<'a>,
    all_units: AllUnits<'_, 'a>,
) -> gimli::Result<DebugIndex> {
    let mut indexer = EntryIndexer {
        dwarf,
        dwarf_unit,
        all_units,
        function_by_origin: FxHashMap::default(),
        functions_without_line: FxHashSet::default(),
        index: DebugIndex::default(),
    };
    let mut raw_entries = dwarf_unit.unit.entries_raw(None)?;
    let mut entry = DwarfEntry::null();
    let mut scope_stack = Vec::<(isize, usize)>::new();
    while !raw_entries.is_empty() {
        let depth = raw_entries.next_depth();
        let mut entry_start = raw_entries.clone();
        let Some(abbreviation) = raw_entries.read_abbreviation()? else { continue };
        raw_entries.skip_attributes(abbreviation.attributes())?;
        let tag = abbreviation.tag();
        let is_call = tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site;
        scope_stack.truncate(scope_stack.partition_point(|&(outer_depth, _)| outer_depth < depth));
        if is_call {
            entry_start.read_entry(&mut entry)?;
            indexer.add_call(&entry);
        } else if tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine {
            entry_start.read_entry(&mut entry)?;
            let parent = if tag == DW_TAG_subprogram {
                None
            } else {
                scope_stack.last().map(|&(_, scope)| scope)
            };
            scope_stack.extend(indexer.add_scope(&entry, parent)?.map(|scope| (depth, scope)));
        }
    }
    // With line tables only, clang gives some callees an entry without a name.
    let DebugIndex { calls, functions, .. } = &mut indexer.index;
    let call_count = calls.len();
    calls.retain(|(_, callee)| callee.is_none_or(|callee| !functions[callee].symbol.is_empty()));
    let has_all_call_sites = call_count > 0 && calls.len() == call_count;
    for scope in &mut indexer.index.scopes {
        scope.has_all_call_sites = has_all_call_sites;
    }
    Ok(indexer.index)
}

fn read_unsigned_attribute(entry: &DwarfEntry, name: DwAt) -> Option<u64> {
    entry.attr(name)?.udata_value()
}

impl<'r, 'a> EntryIndexer<'r, 'a> {
    /// Returns the index of the new scope, or `None` for a subprogram without code. An inlined
    /// subroutine without code is kept, because it still records an inline decision.
    fn add_scope(
        &mut self,
        entry: &DwarfEntry<'a>,
        parent: Option<usize>,
    ) -> gimli::Result<Option<usize>> {
        let scope = self.index.scopes.len();
        let previous_range_count = self.index.ranges.len();
        let mut ranges = self.dwarf.die_ranges(&self.dwarf_unit.unit, entry)?;
        while let Some(range) = ranges.next()? {
            let is_kept = 0 < range.begin
                && range.begin < range.end
                && (parent.is_some() || entry.tag() == DW_TAG_subprogram);
            if is_kept {
                self.index.ranges.push((range.begin..range.end, scope));
            }
        }
        if parent.is_none() && self.index.ranges.len() == previous_range_count {
            return Ok(None);
        }
        let [line, column] = [DW_AT_call_line, DW_AT_call_column]
            .map(|name| read_unsigned_attribute(entry, name).unwrap_or(0));
        let call = read_unsigned_attribute(entry, DW_AT_call_file)
            .and_then(|file| self.dwarf_unit.resolve_position(file, line, column));
        let self_reference = AttributeValue::UnitRef(entry.offset());
        let function =
            self.intern_function(entry.attr_value(DW_AT_abstract_origin).unwrap_or(self_reference));
        self.index.has_missing_start_lines |= self.functions_without_line.contains(&function);
        self.index.scopes.push(DwarfScope {
            function,
            parent,
            call_position: call,
            has_all_call_sites: false,
        });
        Ok(Some(scope))
    }

    fn add_call(&mut self, entry: &DwarfEntry<'a>) {
        let address =
            |name| self.dwarf.attr_address(&self.dwarf_unit.unit, entry.attr_value(name)?).ok()?;
        let return_address = address(DW_AT_call_return_pc).or_else(|| address(DW_AT_low_pc));
        let Some(call_address) = return_address
            .and_then(|return_address| return_address.checked_sub(1))
            .or_else(|| address(DW_AT_call_pc))
        else {
            return;
        };
        let origin =
            entry.attr_value(DW_AT_call_origin).or_else(|| entry.attr_value(DW_AT_abstract_origin));
        let callee = origin.map(|origin| self.intern_function(origin));
        self.index.calls.push((call_address, callee));
    }

    fn intern_function(&mut self, reference: AttributeValue<DwarfSlice<'a>>) -> usize {
        let key = match reference {
            AttributeValue::UnitRef(offset) => Some(EntryReference::Unit(offset.0)),
            AttributeValue::DebugInfoRef(offset) => Some(EntryReference::Section(offset.0)),
            AttributeValue::DebugInfoRefSup(offset) => {
                Some(EntryReference::SupplementarySection(offset.0))
            }
            _ => None,
        };
        if let Some(&index) = self.function_by_origin.get(&key) {
            return index;
        }
        let (function, has_line) = self.read_function(reference);
        let index = self.index.functions.len();
        if !has_line {
            self.functions_without_line.insert(index);
        }
        self.index.functions.push(function);
        self.function_by_origin.insert(key, index);
        index
    }

    fn resolve_reference(
        &self,
        referring_unit: &'r DwarfUnit<'a>,
        reference: AttributeValue<DwarfSlice<'a>>,
    ) -> Option<(&'r DwarfUnit<'a>, DwarfEntry<'a>)> {
        let (units, offset) = match reference {
            AttributeValue::UnitRef(offset) => {
                return Some((referring_unit, referring_unit.unit.entry(offset).ok()?));
            }
            AttributeValue::DebugInfoRef(offset) if !referring_unit.is_supplementary => {
                (self.all_units.main, offset)
            }
            AttributeValue::DebugInfoRef(offset) | AttributeValue::DebugInfoRefSup(offset) => {
                (self.all_units.supplementary, offset)
            }
            _ => return None,
        };
        let unit_count =
            units.partition_point(|other| other.unit.header.debug_info_offset() <= Some(offset));
        let dwarf_unit = units[..unit_count].last()?;
        Some((
            dwarf_unit,
            dwarf_unit.unit.entry(offset.to_unit_offset(&dwarf_unit.unit.header)?).ok()?,
        ))
    }

    /// Returns the function that `reference` names, and whether it has a `DW_AT_decl_line`. Follows
    /// references, because a definition has only the attributes that differ from its declaration.
    fn read_function(&self, reference: AttributeValue<DwarfSlice<'a>>) -> (SampledFunction, bool) {
        let chain = std::iter::successors(
            self.resolve_reference(self.dwarf_unit, reference),
            |(dwarf_unit, entry)| {
                self.resolve_reference(
                    dwarf_unit,
                    entry
                        .attr_value(DW_AT_abstract_origin)
                        .or_else(|| entry.attr_value(DW_AT_specification))?,
                )
            },
        );
        let chain: Vec<_> = chain.take(MAX_REFERENCE_DEPTH).collect();
        let find_string = |name| {
            chain.iter().find_map(|(dwarf_unit, entry)| {
                let dwarf =
                    if dwarf_unit.is_supplementary { self.dwarf.sup()? } else { self.dwarf };
                dwarf.attr_string(&dwarf_unit.unit, entry.attr_value(name)?).ok()
            })
        };
        let symbol = [DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name]
            .into_iter()
            .find_map(find_string);
        let line = chain
            .iter()
            .find_map(|(_, entry)| read_unsigned_attribute(entry, DW_AT_decl_line))
            .filter(|&line| line > 0);
        let file = chain.iter().find_map(|(dwarf_unit, entry)| {
            Some((dwarf_unit, read_unsigned_attribute(entry, DW_AT_decl_file)?))
        });
        let start = file
            .zip(line)
            .and_then(|((dwarf_unit, file), line)| dwarf_unit.resolve_position(file, line, 0));
        let function = SampledFunction {
            symbol: symbol.map(|symbol| symbol.to_string_lossy().into()).unwrap_or_default(),
            start: start.map(|start| (start.file, start.line)),
        };
        (function, line.is_some())
    }
}
