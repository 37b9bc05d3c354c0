//! Attributes a sample profile to the files, lines and functions of a program.

mod block_frequencies;
mod stub_unit;
mod synthetic_counters;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use hotlens_engine::model::function::CallId;
use hotlens_engine::model::sample_profile::{
    Cost, Costs, DwarfCallSite, LineSamples, SampledFunctionId, TimeProfile,
};
use hotlens_formats::llvm::instrprof::hash_name;
use hotlens_project::profiles::sampled;
use hotlens_project::profiles::sampled::{
    AutoFdoProfiles, ResolvedSampleProfile, SampleProfileContent,
};
use indexmap::IndexMap;
use oxc_index::IndexVec;
use rustc_hash::FxHashMap;

use self::block_frequencies::InferenceCache;
pub use self::stub_unit::build_stub_unit;
use crate::counts::ProgramCounts;
use crate::program::demangle::{format_unqualified_name, strip_unique_suffix};
use crate::program::file_index::slice_by_lines;
use crate::program::line_diff::{diff_file_versions, map_line};
use crate::program::{DefinitionId, Program};

pub struct ProgramSamples {
    pub resolved: Arc<ResolvedSampleProfile>,
    pub program: Arc<Program>,
    files: FxHashMap<PathBuf, FileSamples>,
    functions: FxHashMap<DefinitionId, Costs>,
    inference_cache: IndexVec<DefinitionId, InferenceCache>,
    /// Synthetic counts, only for the inline planner, which needs only relative values.
    counts: OnceLock<Arc<ProgramCounts>>,
}

/// The samples of one file, keyed by the line numbers of the program's version of it.
#[derive(Default)]
pub struct FileSamples {
    pub lines: BTreeMap<u32, Costs>,
    line_samples: FxHashMap<u32, LineSamples>,
    /// Keyed by line and column. The column is 0 if the profile format has none.
    pub call_sites: BTreeMap<(u32, u32), CallSiteSamples>,
}

#[derive(Default)]
pub struct CallSiteSamples {
    /// The cost of each callee.
    pub costs: BTreeMap<SampledFunctionId, Cost>,
    pub dwarf_call_sites: Vec<DwarfCallSite>,
}

impl FileSamples {
    pub fn list_sampled_call_lines(&self) -> Vec<u32> {
        let mut lines: Vec<u32> = self
            .call_sites
            .iter()
            .filter(|(_, site)| !site.costs.is_empty())
            .map(|(location, _)| location.0)
            .collect();
        lines.dedup();
        lines
    }
}

impl ProgramSamples {
    pub fn new(content: &SampleProfileContent, program: &Arc<Program>) -> ProgramSamples {
        let resolved = match content {
            SampleProfileContent::Resolved(resolved) => resolved.clone(),
            SampleProfileContent::AutoFdo(profiles) => {
                Arc::new(resolve_autofdo_profiles(profiles, program))
            }
        };
        let files = group_samples_by_file(&resolved, program);
        let functions = group_costs_by_definition(&resolved, program);
        let inference_cache = program.definitions.iter().map(|_| Default::default()).collect();
        ProgramSamples {
            resolved,
            program: program.clone(),
            files,
            functions,
            inference_cache,
            counts: OnceLock::new(),
        }
    }

    pub fn get_profile(&self) -> &TimeProfile {
        &self.resolved.profile
    }

    pub fn get_file_samples(&self, path: &Path) -> Option<&FileSamples> {
        self.files.get(path)
    }

    pub fn get_symbol(&self, sampled_function: SampledFunctionId) -> &str {
        &self.get_profile().functions[sampled_function].0.symbol
    }

    pub fn get_function_costs(&self, definition: DefinitionId) -> Costs {
        self.functions.get(&definition).copied().unwrap_or_default()
    }

    /// Returns the indirect call sites under which call stacks show `symbol`.
    pub fn find_indirect_calls_to(&self, symbol: &str) -> Vec<(DefinitionId, CallId)> {
        let mut calls = Vec::new();
        for (path, file_samples) in &self.files {
            let Some(file) = self.program.get_file(path) else { continue };
            for (&(line, _), site) in &file_samples.call_sites {
                if !site.costs.keys().any(|&callee| self.get_symbol(callee) == symbol) {
                    continue;
                }
                for call in slice_by_lines(&self.program.get_file_index(file).calls, &(line..=line))
                {
                    if self.program.get_function(call.definition).calls[call.item].callee.is_none()
                    {
                        calls.push((call.definition, call.item));
                    }
                }
            }
        }
        calls
    }

    /// Returns `cost` as a fraction of the whole profile.
    pub fn compute_fraction(&self, cost: Cost) -> f64 {
        (cost.weight as f64 / self.get_profile().total_cost.weight.max(1) as f64).min(1.0)
    }

    /// Returns the cost of project code, including the library code that was inlined into it.
    pub fn sum_project_cost(&self) -> Cost {
        let project_functions = self
            .get_profile()
            .functions
            .iter()
            .filter(|(sampled_function, _)| sampled_function.start.is_some());
        project_functions
            .fold(Cost::default(), |sum, (_, costs)| sum + costs.self_with_inlined_library)
    }
}

fn resolve_autofdo_profiles(
    profiles: &AutoFdoProfiles,
    program: &Program,
) -> ResolvedSampleProfile {
    let mut files = IndexMap::new();
    let mut by_hash = FxHashMap::default();
    for id in program.definitions.indices() {
        let function = program.get_function(id);
        if let Some((path, line)) = program.get_location(id)
            && let Some(file) = program.get_file(path)
        {
            let target =
                (&*function.symbol, (files.insert_full(path, file.source.clone()).0 as u32, line));
            // The samples of same-named static functions cannot be distinguished.
            for name in [&*function.symbol, strip_unique_suffix(&function.symbol)] {
                let existing = by_hash.entry(hash_name(name.as_bytes())).or_insert(Some(target));
                *existing = existing.filter(|&existing| existing == target);
            }
        }
    }
    sampled::resolve_autofdo_profiles(
        profiles,
        &|hash| *by_hash.get(&hash)?,
        files.into_values().collect(),
    )
}

/// Groups the samples by file. If a source was saved after the profile was read, its unchanged
/// lines keep their samples.
fn group_samples_by_file(
    ResolvedSampleProfile { profile, files }: &ResolvedSampleProfile,
    program: &Program,
) -> FxHashMap<PathBuf, FileSamples> {
    let unchanged_ranges: Vec<_> = files
        .iter()
        .map(|profiled_file| {
            program
                .get_file(&profiled_file.path)
                .map(|current| diff_file_versions(profiled_file, &current.source))
                .unwrap_or_default()
        })
        .collect();
    let map_location = |(file, line): (u32, u32)| {
        Some((file as usize, map_line(&unchanged_ranges[file as usize], line.checked_sub(1)?)? + 1))
    };
    let mut file_samples: Vec<FileSamples> = files.iter().map(|_| FileSamples::default()).collect();
    for (&location, &costs) in &profile.lines {
        if let Some((file, line)) = map_location(location) {
            file_samples[file].lines.insert(line, costs);
        }
    }
    for (&location, &line_samples) in &profile.line_samples {
        if let Some((file, line)) = map_location(location) {
            file_samples[file].line_samples.insert(line, line_samples);
        }
    }
    for (site, &cost) in &profile.calls {
        if let Some(((file, line), callee)) =
            map_location((site.position.file, site.position.line)).zip(site.callee)
        {
            *file_samples[file]
                .call_sites
                .entry((line, site.position.column))
                .or_default()
                .costs
                .entry(callee)
                .or_default() += cost;
        }
    }
    for &dwarf_call_site in &profile.dwarf_call_sites {
        let position = dwarf_call_site.site.position;
        if let Some((file, line)) = map_location((position.file, position.line)) {
            file_samples[file]
                .call_sites
                .entry((line, position.column))
                .or_default()
                .dwarf_call_sites
                .push(dwarf_call_site);
        }
    }
    // Drops a library file that the profile only references, since nothing in it was measured.
    let has_code =
        |(_, file): &(_, FileSamples)| !file.line_samples.is_empty() || !file.lines.is_empty();
    files.iter().map(|file| file.path.clone()).zip(file_samples).filter(has_code).collect()
}

/// Sums the costs by definition. Matches by symbol, or else by name and nearest line, because
/// rustc's symbols differ between builds and some profiles have no symbols.
fn group_costs_by_definition(
    ResolvedSampleProfile { profile, files }: &ResolvedSampleProfile,
    program: &Program,
) -> FxHashMap<DefinitionId, Costs> {
    let mut sums = FxHashMap::<_, Costs>::default();
    let mut names_by_file = FxHashMap::default();
    for (sampled_function, costs) in
        profile.functions.iter().filter(|(_, costs)| costs.total_cost.samples > 0)
    {
        let Some((file, line)) = sampled_function.start else { continue };
        let path = &files[file as usize].path;
        let distance = |&id: &DefinitionId| {
            Some((
                program.get_location(id).filter(|location| location.0 == path)?.1.abs_diff(line),
                id,
            ))
        };
        let symbol = &sampled_function.symbol;
        let find_nearest = |ids: &[DefinitionId]| ids.iter().filter_map(distance).min();
        let nearest = find_nearest(program.find_definitions(symbol)).or_else(|| {
            let names = names_by_file
                .entry(file)
                .or_insert_with(|| group_definitions_by_name(program, path));
            find_nearest(names.get(&format_unqualified_name(symbol))?)
        });
        if let Some((_, definition)) = nearest {
            let sum = sums.entry(definition).or_default();
            *sum = *sum + *costs;
        }
    }
    sums
}

/// Returns the functions that are defined in `path`, by unqualified name.
fn group_definitions_by_name(
    program: &Program,
    path: &Path,
) -> FxHashMap<String, Vec<DefinitionId>> {
    let mut definitions = FxHashMap::<_, Vec<_>>::default();
    let Some(file) = program.get_file(path) else { return definitions };
    for function in &program.get_file_index(file).functions {
        let name = format_unqualified_name(&program.get_function(function.definition).symbol);
        definitions.entry(name).or_default().push(function.definition);
    }
    definitions
}
