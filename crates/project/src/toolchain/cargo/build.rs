//! Builds a workspace, and reads the analyses of the crates that cargo built or found fresh.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use cargo_metadata::Artifact;
use hotlens_engine::model::function::Position;
use hotlens_engine::model::origin::{CompilerKind, Language, Origin, UnitSource};
use hotlens_engine::model::remark::Remarks;
use hotlens_engine::model::unit::Unit;
use parking_lot::Mutex;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::command::acquire_build_directory;
use super::link_time::KnownCalls;
use super::messages::run_cargo;
use super::mode::BuildMode;
use super::source_paths::SourcePaths;
use super::store::{AnalysisIndex, CrateAnalysis};
use crate::build::cargo::{CargoOptions, Workspace};
use crate::fs::canonicalize_path;
use crate::fs::file_stamp::{FileStamp, is_unchanged_since};
use crate::fs::project_scope::{OtherFiles, ProjectScope};
use crate::fs::source_cache::SourceCache;
use crate::index::compiled::Compiled;
use crate::problem::cargo::{AnalysisError, CargoError};
use crate::problem::{Cause, Problem};
use crate::process::ProcessLimits;
use crate::toolchain::task::CompileResult;

/// A problem gives the cause for this many crates, and only the names of the others.
const MAX_DETAILED_CRATE_COUNT: usize = 3;

struct AnalyzedCrate {
    units: Vec<Arc<Compiled<Unit>>>,
    remarks: Arc<Compiled<Remarks>>,
    lto_remarks: Remarks,
    indirect_calls: Vec<(String, Position)>,
    source_paths: SourcePaths,
    /// Why some or all of its hints are missing.
    failure: Option<AnalysisError>,
}

/// The path and version of an analysis file.
type AnalysisKey = (PathBuf, FileStamp);
type CratesByFile = FxHashMap<AnalysisKey, Arc<AnalyzedCrate>>;

/// Caches the analyses that were read, so that only rebuilt crates are read again.
#[derive(Default)]
pub(in crate::toolchain) struct AnalysisCache {
    by_mode: Mutex<FxHashMap<&'static str, CratesByFile>>,
}

impl AnalysisCache {
    pub fn build(
        &self,
        workspace: &Workspace,
        options: &CargoOptions,
        mode: &BuildMode,
        sources: &SourceCache,
        limits: &ProcessLimits,
    ) -> CompileResult {
        let create_failure =
            |error: CargoError| CompileResult::from_problem(error.into_problem("cargo"));
        let build_directory = match acquire_build_directory(workspace) {
            Ok(directory) => directory,
            Err(error) => return create_failure(CargoError::CacheNotWritable(error)),
        };
        let start_time = SystemTime::now();
        let report = match run_cargo(workspace, options, mode, limits) {
            Ok(Some(report)) => report,
            Ok(None) => return CompileResult { is_outdated: true, ..CompileResult::default() },
            Err(error) => return create_failure(CargoError::CargoNotRunnable(error)),
        };
        let reader = CrateReader {
            index: AnalysisIndex::load(&mode.get_analysis_directory(&build_directory)),
            build_directory,
            scope: create_project_scope(&report.artifacts),
            previous: self.by_mode.lock().remove(mode.get_directory_name()).unwrap_or_default(),
            sources,
            start_time,
        };
        let expected_artifacts: Vec<&Artifact> =
            report.artifacts.iter().filter(|artifact| has_analysis(artifact, mode)).collect();
        let results: Vec<_> =
            expected_artifacts.par_iter().map(|artifact| reader.load(artifact)).collect();

        let mut current = CratesByFile::default();
        let mut failures = Vec::new();
        for (artifact, result) in expected_artifacts.iter().zip(results) {
            let failure = match result {
                Ok((key, analyzed)) => current.entry(key).or_insert(analyzed).failure.clone(),
                Err(cause) => Some(cause),
            };
            failures.extend(failure.map(|cause| (artifact.target.name.as_str(), cause)));
        }
        let errors = report.failure.into_iter().chain(summarize_failures(failures));
        let problem =
            errors.map(|error| error.into_problem(&workspace.manifest)).reduce(Problem::append);
        let compile_result = CompileResult {
            problem,
            is_from_cache: current.keys().all(|key| reader.previous.contains_key(key)),
            output_files: list_products(&expected_artifacts),
            ..combine_crates(&current, mode, &reader.scope)
        };
        if compile_result.problem.is_some() {
            current.extend(reader.previous);
        }
        self.by_mode.lock().insert(mode.get_directory_name(), current);
        compile_result
    }
}

fn combine_crates(crates: &CratesByFile, mode: &BuildMode, scope: &ProjectScope) -> CompileResult {
    let mut compile_result = CompileResult::default();
    let mut known_calls = KnownCalls::default();
    for analyzed in crates.values() {
        compile_result.units.extend(analyzed.units.iter().cloned());
        if mode.collects_remarks() {
            compile_result.remarks.push(analyzed.remarks.clone());
            let AnalyzedCrate { remarks, indirect_calls, source_paths, .. } = &**analyzed;
            known_calls.add_crate(remarks, indirect_calls, source_paths);
        }
    }
    let external_packages: Vec<&Path> = scope
        .directories
        .iter()
        .filter(|(_, is_local)| !**is_local)
        .map(|(directory, _)| directory.as_path())
        .collect();
    for analyzed in crates.values().filter(|analyzed| !analyzed.lto_remarks.items.is_empty()) {
        let origin = &analyzed.remarks.origin;
        let attributed =
            known_calls.attribute_remarks(&analyzed.lto_remarks, origin, &external_packages);
        compile_result.remarks.push(Arc::new(attributed));
    }
    compile_result.units.sort_by(|a, b| a.origin.cmp(&b.origin));
    compile_result.remarks.sort_by(|a, b| a.origin.cmp(&b.origin));
    compile_result.inputs =
        compile_result.units.iter().flat_map(|unit| unit.files.iter().flatten().cloned()).collect();
    compile_result
}

/// `failures` holds the name of each crate with its cause.
fn summarize_failures(mut failures: Vec<(&str, AnalysisError)>) -> Vec<CargoError> {
    failures.sort_unstable();
    failures.dedup();
    let others = failures.split_off(failures.len().min(MAX_DETAILED_CRATE_COUNT));
    let mut errors: Vec<_> = failures
        .into_iter()
        .map(|(name, cause)| CargoError::IncompleteAnalysis { name: name.into(), cause })
        .collect();
    if !others.is_empty() {
        let names = others.into_iter().map(|(name, _)| name.into()).collect();
        errors.push(CargoError::MoreIncompleteAnalyses { names });
    }
    errors
}

fn is_local(artifact: &Artifact) -> bool {
    artifact.package_id.repr.contains("path+file:")
}

/// Whether the wrapper must have analyzed the crate.
fn has_analysis(artifact: &Artifact, mode: &BuildMode) -> bool {
    let runs_at_build_time = artifact.target.is_custom_build()
        || artifact.target.is_proc_macro() && !artifact.profile.test;
    !runs_at_build_time && (is_local(artifact) || !mode.collects_remarks())
}

/// Returns the project's programs or, if it has none, its libraries.
fn list_products(artifacts: &[&Artifact]) -> Vec<PathBuf> {
    let local = artifacts.iter().filter(|artifact| is_local(artifact));
    let programs: Vec<PathBuf> = local
        .clone()
        .filter_map(|artifact| artifact.executable.as_ref())
        .map(PathBuf::from)
        .collect();
    let libraries = local.filter_map(|artifact| artifact.filenames.first()).map(PathBuf::from);
    if programs.is_empty() { libraries.collect() } else { programs }
}

/// Includes the directory of each path package, and excludes that of any other, such as a vendored
/// one.
fn create_project_scope(artifacts: &[Artifact]) -> ProjectScope {
    let create_entry = |artifact: &Artifact| {
        let directory = canonicalize_path(artifact.manifest_path.as_std_path()).parent()?.into();
        Some((directory, is_local(artifact)))
    };
    ProjectScope {
        generated_directory: None,
        directories: artifacts.iter().filter_map(create_entry).collect(),
        other_files: OtherFiles::Included,
    }
}

struct CrateReader<'a> {
    index: AnalysisIndex,
    build_directory: PathBuf,
    scope: ProjectScope,
    /// The analyses that were read after the previous build.
    previous: CratesByFile,
    sources: &'a SourceCache,
    /// When cargo was started.
    start_time: SystemTime,
}

impl CrateReader<'_> {
    fn load(
        &self,
        artifact: &Artifact,
    ) -> Result<(AnalysisKey, Arc<AnalyzedCrate>), AnalysisError> {
        let build_directory = || self.build_directory.clone();
        let files: Vec<&Path> = artifact.filenames.iter().map(|file| file.as_std_path()).collect();
        let key = self
            .index
            .find(&files)
            .and_then(|path| Some((path.to_path_buf(), FileStamp::from_path(path)?)))
            .ok_or_else(|| AnalysisError::Missing { build_directory: build_directory() })?;
        let analyzed = match self.previous.get(&key).filter(|cached| cached.failure.is_none()) {
            Some(cached) => cached.clone(),
            None => self.read(&key.0, artifact).map(Arc::new).map_err(|error| {
                AnalysisError::Unreadable {
                    cause: error.to_string(),
                    build_directory: build_directory(),
                }
            })?,
        };
        Ok((key, analyzed))
    }

    fn read(&self, path: &Path, artifact: &Artifact) -> io::Result<AnalyzedCrate> {
        tracing::info!("reading the analysis of crate {:?}", artifact.target.name);
        let analysis = CrateAnalysis::read(path)?;
        let origin = Origin {
            unit_source: UnitSource::Command,
            compiler: Some(CompilerKind::Rustc),
            language: Some(Language::Rust),
            source: canonicalize_path(artifact.target.src_path.as_std_path()),
            crate_name: Some(artifact.target.name.replace('-', "_")),
            is_test: artifact.profile.test,
            has_link_time_inlining: false,
            lto_scope: analysis.lto_scope,
            uses_profile: analysis.uses_profile,
        };
        let mut failure = analysis.failure;
        let mut compiled_files = FxHashMap::default();
        for (name, digest) in &analysis.digests {
            let file = self.sources.load_current(Path::new(name));
            let Some(file) = file.filter(|file| self.scope.contains(&file.path)) else {
                continue;
            };
            if Some(file.digest) == *digest {
                compiled_files.insert(name, file);
            } else if artifact.fresh && is_unchanged_since(&file.path, self.start_time) {
                // A later change causes another build, and is no failure.
                failure
                    .get_or_insert_with(|| AnalysisError::UndetectedChange { file: name.clone() });
            }
        }
        let get_files = |names: &[String]| -> Vec<_> {
            names.iter().map(|name| compiled_files.get(name).cloned()).collect()
        };
        let with_files = |unit: Unit| {
            let files = get_files(&unit.files);
            (unit, files)
        };
        let units = analysis.units.into_iter().map(with_files).collect();
        Ok(AnalyzedCrate {
            units: Compiled::from_units(path, &origin, units),
            remarks: Arc::new(Compiled {
                origin,
                files: get_files(&analysis.remarks.files),
                value: analysis.remarks,
                history: None,
            }),
            lto_remarks: analysis.lto_remarks,
            indirect_calls: analysis.indirect_calls,
            source_paths: analysis.source_paths,
            failure,
        })
    }
}
