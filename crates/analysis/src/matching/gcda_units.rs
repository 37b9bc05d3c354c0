//! Matches a `.gcda` file to the unit that wrote it, and its entries to that unit's functions.

use std::cmp::Reverse;
use std::path::Path;

use hotlens_engine::model::function::Linkage;
use hotlens_engine::model::instrumentation_profile::{InstrumentationKind, NameHash, RecordKey};
use hotlens_engine::model::instrumented::InstrumentedFunction;
use hotlens_engine::model::unit::Unit;
use hotlens_formats::gcc::gcda::GcdaIndex;
use hotlens_project::profiles::file::ProfileFile;
use hotlens_project::profiles::grouping::get_unit_name;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::program::Program;

/// An index of the GCC units by file name and by function ident.
pub(super) struct GccUnitIndex<'p> {
    pub program: &'p Program,
    by_name: FxHashMap<&'p str, Vec<usize>>,
    /// Excludes link-once functions, which several units can define.
    by_ident: FxHashMap<u64, Vec<usize>>,
    /// The names of link-once functions and of thunk targets, by ident.
    pub shared_names: FxHashMap<u64, NameHash>,
}

impl<'p> GccUnitIndex<'p> {
    pub fn new(program: &'p Program) -> GccUnitIndex<'p> {
        let mut units = GccUnitIndex {
            program,
            by_name: FxHashMap::default(),
            by_ident: FxHashMap::default(),
            shared_names: FxHashMap::default(),
        };
        for (index, linked) in program.units.iter().enumerate() {
            let unit = &linked.compiled.value;
            if unit.instrumentation != InstrumentationKind::Gcov {
                continue;
            }
            units
                .by_name
                .entry(get_unit_name(&linked.compiled.origin.source))
                .or_default()
                .push(index);
            units
                .shared_names
                .extend(unit.thunks.iter().map(|&(ident, name)| (ident.into(), name)));
            for instrumented in &unit.instrumented_functions {
                let Some(ident) = instrumented.ident.map(u64::from) else { continue };
                if is_link_once(unit, instrumented) {
                    units.shared_names.insert(ident, instrumented.key.name);
                } else {
                    units.by_ident.entry(ident).or_default().push(index);
                }
            }
        }
        units
    }

    /// Meson names an object after its source's relative path, with `_` for each separator.
    fn find_by_flattened_path(&self, name: &str) -> impl Iterator<Item = usize> {
        let suffix = format!("_{}", name.trim_start_matches(".._"));
        let name_suffixes = name.match_indices('_').map(|(index, _)| &name[index + 1..]);
        name_suffixes
            .filter_map(|name_suffix| self.by_name.get(name_suffix))
            .flatten()
            .copied()
            .filter(move |&unit| {
                let source = self.program.units[unit].compiled.origin.source.with_extension("");
                source.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "_").ends_with(&suffix)
            })
    }

    /// Returns the unit that best matches `file`, with its function for each entry. Returns `None`
    /// if no unit matches, or if the best score is tied.
    pub fn find_best_unit(
        &self,
        file: &ProfileFile,
        gcda_index: &GcdaIndex,
    ) -> Option<(usize, Vec<Option<&'p InstrumentedFunction>>)> {
        // The name of a program or library may precede the unit's name.
        let name = get_unit_name(&file.path);
        let name_suffixes =
            [name].into_iter().chain(name.match_indices('-').map(|(dash, _)| &name[dash + 1..]));
        let mut units_with_name: Vec<usize> = name_suffixes
            .filter_map(|name_suffix| self.by_name.get(name_suffix))
            .flatten()
            .copied()
            .collect();
        units_with_name.extend(self.find_by_flattened_path(name));
        let keys = || gcda_index.functions.iter().flatten();
        let mut candidates: Vec<usize> = keys()
            .filter_map(|key| self.by_ident.get(&key.name))
            .flatten()
            .chain(&units_with_name)
            .copied()
            .collect();
        candidates.sort_unstable();
        candidates.dedup();
        let scored = candidates.into_iter().filter_map(|index| {
            let unit = self.program.get_unit(index);
            let source = &self.program.units[index].compiled.origin.source;
            let functions = align_functions(&gcda_index.functions, &unit.instrumented_functions);
            let pairs = || iter_matched_functions(gcda_index, &functions);
            let match_count = pairs()
                .filter(|&(key, instrumented)| has_matching_checksum(key, instrumented))
                .count();
            let has_matching_name = units_with_name.contains(&index);
            // Every program has a `main`.
            let is_complete_match = match_count == keys().count()
                && pairs().any(|(_, instrumented)| instrumented.name != "main");
            let common_directory_count = count_common_directories(source, &file.path)?;
            let has_matching_gcno = unit.stamp.is_some()
                && (unit.stamp == Some(gcda_index.header.stamp)
                    || source.with_extension("gcda") == file.path);
            let is_match = has_matching_gcno
                || has_matching_name && pairs().next().is_some()
                || is_complete_match;
            let score = (has_matching_gcno, has_matching_name, match_count, common_directory_count);
            is_match.then_some((score, index, functions))
        });
        let mut scored: Vec<_> = scored.collect();
        scored.sort_by_key(|candidate| Reverse(candidate.0));
        if let [best, second, ..] = &scored[..]
            && best.0 == second.0
        {
            return None;
        }
        scored.into_iter().next().map(|(_, index, functions)| (index, functions))
    }
}

/// Matches `keys` to `instrumented` by ident. The ident of a local function depends on the object
/// file name, which may have differed. So the gaps between ident matches are paired in order if
/// they have equal lengths and nearly all checksums agree.
fn align_functions<'p>(
    keys: &[Option<RecordKey>],
    instrumented: &'p [InstrumentedFunction],
) -> Vec<Option<&'p InstrumentedFunction>> {
    let indices_by_ident: FxHashMap<u64, usize> = instrumented
        .iter()
        .enumerate()
        .filter_map(|(function_index, instrumented)| {
            Some((instrumented.ident?.into(), function_index))
        })
        .collect();
    let mut matches: Vec<Option<usize>> =
        keys.iter().map(|key| indices_by_ident.get(&key.as_ref()?.name).copied()).collect();
    let anchors: Vec<(usize, usize)> = matches
        .iter()
        .enumerate()
        .filter_map(|(entry, function_index)| Some((entry, (*function_index)?)))
        .collect();
    let matched_indices: FxHashSet<usize> = anchors.iter().map(|anchor| anchor.1).collect();
    let mut entry = 0;
    let mut function_index = 0;
    for (next_entry, next_function_index) in
        anchors.into_iter().chain([(keys.len(), instrumented.len())])
    {
        let gap = (entry..next_entry).zip(function_index..next_function_index);
        let mismatch_count = gap
            .clone()
            .filter(|&(entry, function_index)| {
                keys[entry]
                    .is_some_and(|key| !has_matching_checksum(key, &instrumented[function_index]))
            })
            .count();
        let is_similar = next_function_index.checked_sub(function_index)
            == Some(next_entry - entry)
            && mismatch_count <= 1 + (next_entry - entry) / 10;
        if is_similar {
            for (entry, function_index) in gap {
                if !matched_indices.contains(&function_index) {
                    matches[entry] = Some(function_index);
                }
            }
        }
        entry = next_entry + 1;
        function_index = next_function_index + 1;
    }
    matches.into_iter().map(|function_index| Some(&instrumented[function_index?])).collect()
}

pub(super) fn iter_matched_functions<'p>(
    gcda_index: &GcdaIndex,
    functions: &[Option<&'p InstrumentedFunction>],
) -> impl Iterator<Item = (RecordKey, &'p InstrumentedFunction)> {
    gcda_index
        .functions
        .iter()
        .zip(functions)
        .filter_map(|(key, instrumented)| key.zip(*instrumented))
}

pub(super) fn has_matching_checksum(key: RecordKey, instrumented: &InstrumentedFunction) -> bool {
    key.cfg_hash as u32 == instrumented.key.cfg_hash as u32
}

pub(super) fn is_link_once(unit: &Unit, instrumented: &InstrumentedFunction) -> bool {
    unit.functions[instrumented.get_function_id()].linkage == Linkage::LinkOnce
}

/// Returns the length of the common suffix of the paths' directories, or `None` if a path has no
/// parent.
fn count_common_directories(first: &Path, second: &Path) -> Option<usize> {
    let pairs = first.parent()?.iter().rev().zip(second.parent()?.iter().rev());
    Some(pairs.take_while(|(a, b)| a == b).count())
}
