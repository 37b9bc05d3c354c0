//! Maps the addresses of an executable or shared library to functions and source lines.

pub mod code_size;
mod dwarf_entries;
mod dwarf_index;
mod dwarf_units;
mod identity;
mod supplementary;
pub(crate) mod unwind;

use std::ops::Range;
use std::path::Path;

use hotlens_engine::model::function::Position;
use hotlens_engine::model::sample_profile::SampledFunction;
use object::{Object, ObjectSegment, ObjectSymbol, SymbolKind};

use self::dwarf_index::build_debug_index;
pub use self::identity::BinaryIdentity;
pub use self::supplementary::SupplementaryLink;
use self::unwind::Unwinder;
use crate::{Error, Result};

/// Resolves the files that the debug information of one binary refers to.
pub trait DebugFileResolver: Sync {
    /// Returns the file index of `raw_path`, if it is a project source and is unchanged since the
    /// build.
    fn resolve_source(&self, raw_path: &Path, checksum: Option<&[u8; 16]>) -> Option<u32>;

    /// Returns the content of the binary's `.dwp` file.
    fn read_dwp_file(&self) -> Option<Vec<u8>>;

    /// Returns the content of a `.dwo` file for `raw_path` that `is_match` accepts.
    fn find_dwo_file(&self, raw_path: &Path, is_match: &dyn Fn(&[u8]) -> bool) -> Option<Vec<u8>>;

    /// Returns the content of the supplementary file that `link` refers to.
    fn read_supplementary_file(&self, link: &SupplementaryLink) -> Option<Vec<u8>>;
}

/// A function's out-of-line body, or an inlined copy of it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct DwarfScope {
    pub function: usize,
    pub parent: Option<usize>,
    pub call_position: Option<Position>,
    /// Whether the scope's unit also lists the calls that were not inlined.
    pub has_all_call_sites: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct LineTableRow {
    pub addresses: Range<u64>,
    position: Option<Position>,
}

/// The debug information of the DWARF units that refer to a project source.
#[derive(Default)]
pub(crate) struct DebugIndex {
    pub functions: Vec<SampledFunction>,
    pub scopes: Vec<DwarfScope>,
    ranges: Vec<(Range<u64>, usize)>,
    pub rows: Vec<LineTableRow>,
    /// An address within each call that was not inlined, and its callee.
    pub calls: Vec<(u64, Option<usize>)>,
    /// Whether some function has no `DW_AT_decl_line`.
    has_missing_start_lines: bool,
}

pub struct Binary {
    pub name: String,
    /// The file offset range and virtual address of each segment.
    segments: Vec<(Range<u64>, u64)>,
    symbols: Vec<(Range<u64>, String)>,
    pub(crate) index: DebugIndex,
    /// Sorted by address: the innermost scope from that address up to the next entry.
    innermost_scopes: Vec<(u64, Option<usize>)>,
    pub(crate) unwinder: Option<Unwinder>,
}

impl Binary {
    /// Parses the binary `image`. `debug` is the file with its debug information, which may be
    /// `image` itself.
    pub fn read(
        path: &Path,
        image: &[u8],
        debug: Option<&[u8]>,
        resolver: &dyn DebugFileResolver,
    ) -> Result<Binary> {
        let parse =
            |bytes| object::File::parse(bytes).map_err(|error| Error::malformed(error.to_string()));
        let image = parse(image)?;
        let debug = debug.map(parse).transpose()?;
        let segments = image.segments().map(|segment| {
            let (offset, size) = segment.file_range();
            (offset..offset.saturating_add(size), segment.address())
        });
        let all_symbols = debug.as_ref().unwrap_or(&image).symbols().chain(image.dynamic_symbols());
        let functions =
            all_symbols.filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
        let mut symbols: Vec<(Range<u64>, String)> = functions
            .filter_map(|symbol| {
                let addresses = symbol.address()..symbol.address().checked_add(symbol.size())?;
                // Strip the symbol version, as in `memcpy@GLIBC_2.14`.
                Some((addresses, symbol.name().ok()?.split('@').next()?.into()))
            })
            .collect();
        // Among aliases, keep the shortest name: the public one has the fewest underscores.
        symbols.sort_by_key(|(addresses, name)| (addresses.start, name.len()));
        symbols.dedup_by_key(|(addresses, _)| addresses.start);

        let index = debug.map(|debug| build_debug_index(&debug, resolver)).transpose();
        let mut binary = Binary {
            name: path.file_name().unwrap_or_default().to_string_lossy().into(),
            segments: segments.collect(),
            symbols,
            index: index.map_err(|error| Error::malformed(error.to_string()))?.unwrap_or_default(),
            innermost_scopes: Vec::new(),
            unwinder: Unwinder::new(&image),
        };
        binary.index.rows.sort_by_key(|row| row.addresses.start);
        binary.index.calls.sort_unstable();
        binary.innermost_scopes = flatten_ranges(&mut binary.index.ranges);
        binary.complete_scopes();
        Ok(binary)
    }

    pub fn has_project_code(&self) -> bool {
        self.index.rows.iter().any(|row| row.position.is_some())
    }

    pub(crate) fn offset_to_address(&self, offset: u64) -> Option<u64> {
        let (offsets, address) =
            self.segments.iter().find(|(offsets, _)| offsets.contains(&offset))?;
        address.checked_add(offset - offsets.start)
    }

    pub(crate) fn find_row(&self, address: u64) -> Option<usize> {
        let row =
            self.index.rows.partition_point(|row| row.addresses.start <= address).checked_sub(1)?;
        self.index.rows[row].addresses.contains(&address).then_some(row)
    }

    fn find_scope(&self, address: u64) -> Option<usize> {
        let end_index = self.innermost_scopes.partition_point(|&(start, _)| start <= address);
        self.innermost_scopes[..end_index].last()?.1
    }

    pub(crate) fn find_symbol(&self, address: u64) -> Option<&(Range<u64>, String)> {
        let end_index = self.symbols.partition_point(|(addresses, _)| addresses.start <= address);
        self.symbols[..end_index].last().filter(|(addresses, _)| addresses.contains(&address))
    }

    /// Returns the scopes that contain `address`, innermost first, each with the source position in
    /// that scope.
    pub(crate) fn iter_scopes(
        &self,
        address: u64,
        row: Option<usize>,
    ) -> impl Iterator<Item = (usize, Option<Position>)> {
        let position = row.and_then(|row| self.index.rows[row].position);
        std::iter::successors(
            self.find_scope(address).map(|scope| (scope, position)),
            |&(scope, _)| {
                Some((self.index.scopes[scope].parent?, self.index.scopes[scope].call_position))
            },
        )
    }

    /// Fills in missing scopes, names and start lines from the symbol table and the line table.
    /// With line tables only, a function may have no DWARF entry, or one without a source location.
    fn complete_scopes(&mut self) {
        for (addresses, scope) in &self.index.ranges {
            let DwarfScope { function, parent, .. } = self.index.scopes[*scope];
            if self.index.functions[function].symbol.is_empty() {
                let symbol =
                    if parent.is_none() { self.find_symbol(addresses.start) } else { None };
                self.index.functions[function].symbol =
                    symbol.map_or("(unnamed)".into(), |(_, name)| name.clone());
            }
        }
        let mut added = Vec::new();
        for row in &self.index.rows {
            if self.find_scope(row.addresses.start).is_none()
                && let Some(symbol) = self.find_symbol(row.addresses.start)
                && added.last() != Some(symbol)
            {
                added.push(symbol.clone());
            }
        }
        let has_added = !added.is_empty();
        for (addresses, symbol) in added {
            let function = self.index.functions.len();
            self.index.functions.push(SampledFunction { symbol, start: None });
            self.index.ranges.push((addresses, self.index.scopes.len()));
            self.index.scopes.push(DwarfScope {
                function,
                parent: None,
                call_position: None,
                has_all_call_sites: false,
            });
        }
        if has_added {
            self.innermost_scopes = flatten_ranges(&mut self.index.ranges);
        } else if !self.index.has_missing_start_lines {
            return;
        }

        let mut first_lines = rustc_hash::FxHashMap::default();
        for (row_index, row) in self.index.rows.iter().enumerate() {
            for (scope, position) in self.iter_scopes(row.addresses.start, Some(row_index)) {
                let function = &self.index.functions[self.index.scopes[scope].function];
                if function.start.is_none()
                    && let Some(Position { file, line: line @ 1.., .. }) = position
                {
                    let (first_file, first_line) =
                        first_lines.entry(function.symbol.clone()).or_insert((file, line));
                    if *first_file == file {
                        *first_line = line.min(*first_line);
                    }
                }
            }
        }
        for function in self.index.functions.iter_mut().filter(|function| function.start.is_none())
        {
            function.start = first_lines.get(&function.symbol).copied();
        }
    }

    pub(crate) fn address_to_offset(&self, address: u64) -> Option<u64> {
        self.segments.iter().find_map(|(offsets, start)| {
            Some(offsets.start.checked_add(address.checked_sub(*start)?)?)
                .filter(|offset| offsets.contains(offset))
        })
    }

    /// Returns the symbol of the out-of-line function that contains `address`, ignoring inlined
    /// frames.
    pub(crate) fn find_function_symbol(&self, address: u64) -> Option<&str> {
        let outermost = self
            .iter_scopes(address, None)
            .last()
            .map(|(scope, _)| self.index.scopes[scope].function);
        outermost
            .map(|function| &*self.index.functions[function].symbol)
            .or_else(|| Some(&self.find_symbol(address)?.1))
    }

    /// Returns the address of the only call to `leaf` in the callee of the call at `outer`, or in
    /// the whole binary if that callee is unknown. Returns `None` if there is not exactly one.
    pub(crate) fn find_unique_call(&self, outer: u64, leaf: &str) -> Option<u64> {
        let DebugIndex { calls, functions, .. } = &self.index;
        let name = |callee: Option<usize>| Some(&*functions[callee?].symbol);
        let outer_callee = calls
            .binary_search_by_key(&outer, |call| call.0)
            .ok()
            .and_then(|call| name(calls[call].1));
        let mut candidates = calls.iter().filter(|&&(address, callee)| {
            name(callee) == Some(leaf)
                && outer_callee.is_none_or(|outer_callee| {
                    self.find_function_symbol(address) == Some(outer_callee)
                })
        });
        match (candidates.next(), candidates.next()) {
            (Some(&(address, _)), None) => Some(address),
            _ => None,
        }
    }

    /// Returns whether at least half of the project's functions that have a stack frame use a frame
    /// pointer.
    pub(crate) fn has_frame_pointers(&self) -> bool {
        let is_project_address = |address| {
            self.find_row(address).is_some_and(|row| self.index.rows[row].position.is_some())
        };
        self.unwinder
            .as_ref()
            .is_none_or(|unwinder| unwinder.has_frame_pointers(is_project_address))
    }
}

/// Returns each address at which the innermost scope can change, with that scope. `ranges` must
/// nest, and a scope must have a higher index than its parent.
fn flatten_ranges(ranges: &mut [(Range<u64>, usize)]) -> Vec<(u64, Option<usize>)> {
    ranges.sort_unstable_by_key(|(addresses, scope)| (addresses.start, *scope));
    let mut ends: Vec<(u64, usize)> =
        ranges.iter().map(|(addresses, scope)| (addresses.end, *scope)).collect();
    ends.sort_unstable();
    let mut starts = ranges.iter().peekable();
    let mut ends = ends.into_iter().peekable();
    let mut active_scopes = Vec::<usize>::new();
    let mut boundaries = Vec::new();
    while let Some(&(end, _)) = ends.peek() {
        let address = starts.peek().map_or(end, |(addresses, _)| addresses.start.min(end));
        while let Some((_, scope)) = starts.next_if(|(addresses, _)| addresses.start == address) {
            active_scopes.insert(active_scopes.partition_point(|other| other < scope), *scope);
        }
        while let Some((_, scope)) = ends.next_if(|&(end, _)| end == address) {
            if let Ok(index) = active_scopes.binary_search(&scope) {
                active_scopes.remove(index);
            }
        }
        boundaries.push((address, active_scopes.last().copied()));
    }
    boundaries
}
