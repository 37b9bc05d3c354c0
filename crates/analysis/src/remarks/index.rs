//! Indexes the remarks of all units by file and line.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use hotlens_engine::model::origin::{Origin, UnitSource};
use hotlens_engine::model::remark::Remarks;
use hotlens_engine::model::remark::inline::InlineDecision;
use hotlens_project::fs::source_file::SourceFile;
use hotlens_project::index::compiled::Compiled;
use rustc_hash::FxHashMap;

use super::compilation::CompilationRemarks;
use crate::memo::share;
use crate::program::demangle::format_unqualified_name;

#[derive(Default)]
pub struct RemarkIndex {
    units: Vec<Arc<Compiled<Remarks>>>,
    /// Keyed by the unit's source file or crate root.
    sources: FxHashMap<PathBuf, Arc<CompilationRemarks>>,
    /// Keyed by path and content digest.
    files: FxHashMap<(PathBuf, u128), FileRemarks>,
    /// The unit and index of each remark without a location, by callee name.
    without_location: OnceLock<FxHashMap<String, Vec<(usize, usize)>>>,
}

#[derive(Default)]
struct FileRemarks {
    /// Each unit that has remarks in this file, and the file's ID in that unit.
    units: Vec<(usize, u32)>,
    /// The line, unit and index of each remark, sorted.
    index: OnceLock<Vec<(u32, usize, usize)>>,
}

#[derive(Clone, Copy)]
pub struct RemarkWithOrigin<'a> {
    pub remark: &'a InlineDecision,
    pub origin: &'a Origin,
}

impl RemarkIndex {
    pub fn new(units: Vec<Arc<Compiled<Remarks>>>) -> RemarkIndex {
        let mut files = FxHashMap::<_, FileRemarks>::default();
        let mut sources = FxHashMap::<_, Vec<_>>::default();
        for (unit, unit_remarks) in units.iter().enumerate() {
            sources
                .entry(unit_remarks.origin.source.clone())
                .or_default()
                .push(share(unit_remarks));
            for (id, file) in
                (0..).zip(&unit_remarks.files).filter_map(|(id, file)| Some((id, file.as_ref()?)))
            {
                files.entry((file.path.clone(), file.digest)).or_default().units.push((unit, id));
            }
        }
        let sources = sources
            .into_iter()
            .map(|(source, units)| (source, Arc::new(CompilationRemarks::new(units))))
            .collect();
        RemarkIndex { sources, units, files, without_location: OnceLock::new() }
    }

    /// Returns GCC's link-time remarks that have no location and whose callee may be `name`.
    /// Returns `None` unless a link-time optimization record covers `source`.
    pub fn find_link_remarks_without_location<'d>(
        &'d self,
        source: &SourceFile,
        name: &str,
    ) -> Option<impl Iterator<Item = &'d InlineDecision> + Clone + use<'d>> {
        let units = &self.files.get(&(source.path.clone(), source.digest))?.units;
        let is_link_record = |unit: &Compiled<Remarks>| {
            unit.origin.unit_source == UnitSource::LtoOptRecord
                && unit.value.without_location.is_some()
        };
        // The whole-program analysis (WPA) writes a record too, but it locates no calls.
        let has_call_locations = |unit: &Compiled<Remarks>| {
            !unit.origin.source.to_string_lossy().ends_with(".wpa.opt-record.json.gz")
        };
        if !units.iter().any(|&(unit, _)| {
            is_link_record(&self.units[unit]) && has_call_locations(&self.units[unit])
        }) {
            return None;
        }
        let index = self.without_location.get_or_init(|| {
            let mut index = FxHashMap::<String, Vec<_>>::default();
            for (unit, unit_remarks) in
                self.units.iter().enumerate().filter(|(_, unit)| is_link_record(unit))
            {
                for (remark_index, remark) in
                    unit_remarks.value.without_location.iter().flatten().enumerate()
                {
                    // At link time GCC has one name for all constructors, and one for all destructors.
                    let is_nameless =
                        remark.callee.starts_with("__ct_") || remark.callee.starts_with("__dt_");
                    let name = if is_nameless {
                        String::new()
                    } else {
                        format_unqualified_name(&remark.callee)
                    };
                    index.entry(name).or_default().push((unit, remark_index));
                }
            }
            index
        });
        let matches = [index.get(name), index.get("")].into_iter().flatten().flatten();
        Some(matches.filter_map(|&(unit, remark_index)| {
            self.units[unit].value.without_location.as_ref()?.get(remark_index)
        }))
    }

    pub fn units(&self) -> &[Arc<Compiled<Remarks>>] {
        &self.units
    }

    /// Returns whether remarks were collected for the unit of `source`.
    pub fn covers_source(&self, source: &Path) -> bool {
        self.sources.contains_key(source)
    }

    /// Returns the remarks of the compilation whose source file or crate root is `source`.
    pub(crate) fn get_compilation(&self, source: &Path) -> Option<&Arc<CompilationRemarks>> {
        self.sources.get(source)
    }

    /// Returns the inline remarks on `lines` of this version of `source`, sorted by line.
    pub fn find_inline_remarks_on_lines(
        &self,
        source: &SourceFile,
        lines: &std::ops::RangeInclusive<u32>,
    ) -> Vec<RemarkWithOrigin<'_>> {
        let Some(file) = self.files.get(&(source.path.clone(), source.digest)) else {
            return Vec::new();
        };
        let index = file.index.get_or_init(|| {
            let mut index = Vec::new();
            for &(unit, id) in &file.units {
                for (remark_index, remark) in self.units[unit].value.items.iter().enumerate() {
                    let position = remark.position();
                    if position.file == id {
                        index.push((position.line, unit, remark_index));
                    }
                }
            }
            index.sort_unstable();
            index
        });
        let from_start = index[index.partition_point(|entry| entry.0 < *lines.start())..].iter();
        let matches = from_start.take_while(|entry| entry.0 <= *lines.end()).filter_map(
            |&(_, unit, remark_index)| {
                let unit_remarks = &self.units[unit];
                Some(RemarkWithOrigin {
                    remark: unit_remarks.value.items[remark_index].as_inline()?,
                    origin: &unit_remarks.origin,
                })
            },
        );
        matches.collect()
    }
}
