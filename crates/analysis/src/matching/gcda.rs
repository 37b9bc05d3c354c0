//! Merges the files of a profile candidate into one profile. LLVM records have function names. A
//! `.gcda` file covers one unit and has only numeric idents, so each file is first matched to its
//! unit.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hotlens_engine::hash_u64;
use hotlens_engine::model::instrumentation_profile::{
    InstrumentationKind, NameHash, Profile, Record, RecordKey, merge_duplicate_targets,
};
use hotlens_engine::model::instrumented::InstrumentedFunction;
use hotlens_engine::model::unit::Unit;
use hotlens_formats::gcc::format_producer;
use hotlens_formats::gcc::gcda::GcdaIndex;
use hotlens_project::fs::display_path;
use hotlens_project::profiles::candidate::ProfileCandidate;
use hotlens_project::profiles::file::ProfileFile;
use hotlens_project::toolchain::what_if::GcdaProfile;
use hotlens_project::{Cause, Problem};
use rustc_hash::{FxHashMap, FxHashSet};

use super::gcda_mismatch::GcdaMismatch;
use super::gcda_units::{
    GccUnitIndex, has_matching_checksum, is_link_once, iter_matched_functions,
};
use crate::program::Program;
use crate::program::demangle::{format_record_name, split_record_name};

/// The name prefix of a record that matches no function. The record's ident follows it.
const UNNAMED_RECORD_PREFIX: &str = "function ";

/// Returns the symbol in the record name `name`, or GCC's ident if the record matches no function.
pub(super) fn parse_record_identifier(name: &str) -> &str {
    let parts = name.strip_prefix(UNNAMED_RECORD_PREFIX).and_then(|rest| rest.split_once(" of "));
    parts.map_or(split_record_name(name).1, |(ident, _)| ident)
}

/// A merged profile, with `.gcda` idents resolved to function names.
#[derive(Clone)]
pub struct ResolvedProfile {
    pub profile: Arc<Profile>,
    /// The sum of only the LLVM profile files.
    pub llvm_profile: Option<Arc<Profile>>,
    /// The newest `.gcda` file of each source file.
    pub gcc_profiles: FxHashMap<PathBuf, GcdaProfile>,
    /// One problem for each `.gcda` file that does not match its unit.
    pub problems: Vec<Problem>,
}

impl ResolvedProfile {
    /// Wraps a `profile` that was not read from files.
    pub fn from_profile(profile: Arc<Profile>) -> ResolvedProfile {
        ResolvedProfile {
            profile,
            llvm_profile: None,
            gcc_profiles: FxHashMap::default(),
            problems: Vec::new(),
        }
    }

    pub fn new(
        candidate: &ProfileCandidate,
        program: &Program,
        root: &Path,
    ) -> Result<ResolvedProfile, Problem> {
        let llvm_profile = candidate.merge_llvm_profiles(root)?;
        let empty = || {
            Arc::new(Profile { instrumentation: InstrumentationKind::Gcov, ..Profile::default() })
        };
        let profile = llvm_profile.clone().unwrap_or_else(empty);
        let mut resolved =
            ResolvedProfile { llvm_profile, ..ResolvedProfile::from_profile(profile) };
        let mut files: Vec<_> = candidate
            .files
            .iter()
            .filter_map(|file| Some((&**file, file.listing.as_ref()?)))
            .collect();
        if files.is_empty() {
            return Ok(resolved);
        }
        files.sort_by_key(|(file, _)| file.modified);
        let units = GccUnitIndex::new(program);
        let mut names = units.shared_names.clone();
        let unit_matches: Vec<_> = files
            .iter()
            .map(|&(file, gcda_index)| resolved.match_gcda_file(&units, file, gcda_index, root))
            .collect();
        for ((_, gcda_index), unit_match) in files.iter().zip(&unit_matches) {
            let pairs = gcda_index
                .functions
                .iter()
                .zip(unit_match.iter().flat_map(|unit_match| &unit_match.1));
            names.extend(pairs.filter_map(|(key, instrumented)| {
                Some((key.as_ref()?.name, (*instrumented)?.key.name))
            }));
        }
        for (index, ((file, gcda_index), unit_match)) in
            files.into_iter().zip(unit_matches).enumerate()
        {
            let weighted =
                candidate.weights.get(&file.path).map(|&weight| file.profile.scale_counts(weight));
            let merger = GcdaMerger {
                profile: Arc::make_mut(&mut resolved.profile),
                names: &names,
                salt: hash_u64(index as u64),
            };
            merger.merge_file(
                weighted.as_ref().unwrap_or(&file.profile),
                gcda_index,
                unit_match,
                &display_path(root, &file.path),
            );
        }
        resolved.problems.sort_by(|a, b| a.text.cmp(&b.text));
        Ok(resolved)
    }

    fn match_gcda_file<'p>(
        &mut self,
        units: &GccUnitIndex<'p>,
        file: &ProfileFile,
        gcda_index: &GcdaIndex,
        root: &Path,
    ) -> Option<UnitMatch<'p>> {
        let (index, functions) = units.find_best_unit(file, gcda_index)?;
        let unit = units.program.get_unit(index);
        let origin = &units.program.units[index].compiled.origin;
        let source = display_path(root, &origin.source);
        let mut report_mismatch = |mismatch: GcdaMismatch| {
            let name = display_path(root, &file.path);
            self.problems.push(mismatch.into_named_problem(&file.path, &name));
        };
        if file.profile.compiler_versions != unit.compiler_versions {
            let written_by = format_producer(gcda_index.header.version);
            let compiled_by = unit.producer.clone();
            report_mismatch(GcdaMismatch::Version { unit: source, written_by, compiled_by });
            return None;
        }
        if unit.stamp.is_some_and(|stamp| stamp != gcda_index.header.stamp) {
            report_mismatch(GcdaMismatch::Stamp { unit: source });
            return None;
        }
        let pairs = || iter_matched_functions(gcda_index, &functions);
        let changed: Vec<_> = pairs()
            .filter(|&(key, instrumented)| !has_matching_checksum(key, instrumented))
            .collect();
        if let Some((_, first)) = changed.first() {
            let function = format_record_name(&first.name);
            report_mismatch(GcdaMismatch::Checksum {
                unit: source,
                function,
                function_count: changed.len(),
            });
        }
        let idents = pairs()
            .filter_map(|(key, instrumented)| Some((key.name as u32, instrumented.ident?)))
            .collect();
        self.gcc_profiles
            .insert(origin.source.clone(), GcdaProfile { path: file.path.clone(), idents });
        Some((unit, functions))
    }
}

/// A unit, and its instrumented function for each entry of a `.gcda` file.
type UnitMatch<'p> = (&'p Unit, Vec<Option<&'p InstrumentedFunction>>);

struct GcdaMerger<'a> {
    profile: &'a mut Profile,
    /// Function name hashes by ident.
    names: &'a FxHashMap<u64, NameHash>,
    /// Makes the keys of unmatched functions distinct between files.
    salt: u64,
}

impl GcdaMerger<'_> {
    fn merge_file(
        self,
        file: &Profile,
        gcda_index: &GcdaIndex,
        unit_match: Option<UnitMatch>,
        file_label: &str,
    ) {
        let (unit, mut functions) =
            unit_match.map_or((None, Vec::new()), |(unit, functions)| (Some(unit), functions));
        functions.resize(gcda_index.functions.len(), None);
        let mut insert_record =
            |key: RecordKey, name: &dyn Fn() -> Arc<str>, record: Arc<Record>| {
                Arc::make_mut(&mut self.profile.names).entry(key.name).or_insert_with(name);
                // Records with equal checksums but different counter counts cannot be merged. The
                // first is kept.
                _ = self.profile.add_record(key, record);
            };
        for (&key, &instrumented) in gcda_index.functions.iter().zip(&functions) {
            let Some(key) = key else { continue };
            let mut record = file.records[&key].clone();
            if record.targets.iter().any(|site| !site.is_empty()) {
                for site in &mut Arc::make_mut(&mut record).targets {
                    for (target, _) in site.iter_mut() {
                        *target = self.names.get(target).copied().unwrap_or(0);
                    }
                    merge_duplicate_targets(site);
                }
            }
            match instrumented {
                Some(instrumented) => {
                    let mut resolved_key = instrumented.key;
                    if !has_matching_checksum(key, instrumented) {
                        resolved_key.cfg_hash = key.cfg_hash & u64::from(u32::MAX);
                    }
                    insert_record(resolved_key, &|| instrumented.name.as_str().into(), record);
                }
                None => insert_record(
                    RecordKey { name: key.name ^ self.salt, ..key },
                    &|| format!("{UNNAMED_RECORD_PREFIX}{} of {file_label}", key.name).into(),
                    record,
                ),
            }
        }
        // A function that is missing from its unit's file is new, so the counts of its inlinees are
        // only lower bounds.
        let matched_names: FxHashSet<NameHash> =
            functions.iter().flatten().map(|instrumented| instrumented.key.name).collect();
        let Some(unit) = unit.filter(|unit| unit.stamp.is_none()) else { return };
        for instrumented in &unit.instrumented_functions {
            if is_link_once(unit, instrumented) || matched_names.contains(&instrumented.key.name) {
                continue;
            }
            insert_record(
                RecordKey { cfg_hash: !instrumented.key.cfg_hash, ..instrumented.key },
                &|| instrumented.name.as_str().into(),
                Arc::default(),
            );
        }
    }
}
