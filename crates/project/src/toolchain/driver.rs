//! Runs one compile task, and attaches the compiled source files to its result.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hotlens_engine::model::instrumentation_profile::InstrumentationKind;
use hotlens_engine::model::origin::{Origin, UnitSource};
use hotlens_engine::model::remark::Remarks;
use hotlens_lowering::stub::create_stub_unit;
use rustc_hash::FxHashMap;

use super::artifacts::read_artifact;
use super::cargo::build::AnalysisCache;
use super::cargo::mode::BuildMode;
use super::detect::CompilerCache;
use super::replay::{Replay, ReplayInputs, ReplayOutput};
use super::task::{CompileResult, CompileTask};
use crate::build::derivation::CONFIGURED_DIRECTORY;
use crate::build::{BuildInput, CompileCommand};
use crate::cache::get_cache_directory;
use crate::fs::path_resolver::resolve_reported_path;
use crate::fs::project_scope::{OtherFiles, ProjectScope, is_system_path};
use crate::fs::source_file::SourceFile;
use crate::fs::{canonicalize_path, display_path};
use crate::index::compiled::Compiled;
use crate::index::dependencies::FileCache;
use crate::problem::compile::CompileError;
use crate::problem::{Cause, Problem};
use crate::process::ProcessLimits;

pub struct CompileDriver {
    root: PathBuf,
    /// The parent of the private build directories. Files generated there are not project files.
    generated_directory: PathBuf,
    pub files: FileCache,
    crate_analyses: AnalysisCache,
    compilers: CompilerCache,
}

impl CompileDriver {
    pub fn new(root: &Path) -> CompileDriver {
        CompileDriver {
            root: root.into(),
            generated_directory: get_cache_directory()
                .unwrap_or_default()
                .join(CONFIGURED_DIRECTORY),
            files: FileCache::default(),
            crate_analyses: AnalysisCache::default(),
            compilers: CompilerCache::default(),
        }
    }

    pub(super) fn run_task(
        &self,
        input: &BuildInput,
        task: &CompileTask,
        limits: &ProcessLimits,
    ) -> CompileResult {
        match (input, &task.cargo) {
            (BuildInput::Workspace(workspace), Some(options)) => {
                let mode = match task.instrumentation_kind {
                    None => BuildMode::Remarks,
                    Some(InstrumentationKind::Frontend) => BuildMode::Coverage,
                    Some(_) if options.for_recording => BuildMode::Recording,
                    Some(_) => BuildMode::ProfileGenerate,
                };
                self.crate_analyses.build(workspace, options, &mode, &self.files.sources, limits)
            }
            (BuildInput::Workspace(_), None) => CompileResult::default(),
            (BuildInput::Artifact(artifact), _) => {
                read_artifact(artifact, task.instrumentation_kind.is_some(), &self.files.sources)
            }
            (BuildInput::Unit(command), _) => {
                self.compile(command, task.instrumentation_kind, limits)
            }
        }
    }

    /// Obtains the CFGs for the instrumentation kind `task`, or the inline remarks if `task` is
    /// `None`.
    fn compile(
        &self,
        command: &CompileCommand,
        task: Option<InstrumentationKind>,
        limits: &ProcessLimits,
    ) -> CompileResult {
        let mut replay_inputs = ReplayInputs::default();
        let instrumentation_kind = if command.has_clang_gcno { None } else { task };
        let result = self
            .create_replay(command, limits)
            .load_or_compile(instrumentation_kind, &mut replay_inputs);
        let ReplayInputs { files: mut inputs, names: included_names, is_from_cache } =
            replay_inputs;

        // A file may have been saved again by now, and the result does not describe that version.
        let compiled_versions: FxHashMap<_, _> =
            inputs.iter().map(|file| (&file.path, file)).collect();
        let get_files = |names: &[String]| -> Vec<_> {
            let compiled_version = |current_file: Arc<SourceFile>| {
                compiled_versions
                    .get(&current_file.path)
                    .map_or(current_file, |&compiled_version| compiled_version.clone())
            };
            self.load_project_files(command, names)
                .into_iter()
                .map(|file| file.map(compiled_version))
                .collect()
        };
        let mut compile_result =
            CompileResult { is_from_cache, included_names, ..CompileResult::default() };
        match result {
            Ok((compiler, ReplayOutput::Unit(value))) => {
                let origin = command.get_origin(compiler);
                let identity = (command, value.instrumentation, value.producer.clone());
                let files = get_files(&value.files);
                compile_result.units =
                    Compiled::from_units(identity, &origin, vec![(value, files)]);
            }
            // The `.gcno` file has the CFGs, but no calls.
            Ok((compiler, ReplayOutput::Remarks(value))) if task.is_some() => {
                compile_result.units.push(Arc::new(Compiled {
                    files: get_files(&value.files),
                    origin: Origin {
                        unit_source: UnitSource::OptRecord,
                        ..command.get_origin(compiler)
                    },
                    value: create_stub_unit(&value),
                    history: None,
                }))
            }
            Ok((compiler, ReplayOutput::Remarks(value))) => {
                let origin = command.get_origin(compiler);
                compile_result.unresolved_paths =
                    count_unresolved_paths(&value, &command.directory);
                let files = get_files(&value.files);
                compile_result.remarks.push(Arc::new(Compiled {
                    files,
                    origin,
                    value,
                    history: None,
                }));
            }
            Err(failure) => {
                compile_result.problem = self.create_problem(command, failure);
                compile_result.is_outdated = compile_result.problem.is_none();
            }
        }
        let scope = self.create_project_scope(command);
        inputs.retain(|file| scope.contains(&file.path));
        CompileResult { inputs, ..compile_result }
    }

    pub(super) fn create_replay<'a>(
        &'a self,
        command: &'a CompileCommand,
        limits: &'a ProcessLimits,
    ) -> Replay<'a> {
        Replay { root: &self.root, files: &self.files, compilers: &self.compilers, command, limits }
    }

    /// Converts `failure` to a problem. Returns `None` if the compilation was cancelled.
    pub(super) fn create_problem(
        &self,
        command: &CompileCommand,
        failure: CompileError,
    ) -> Option<Problem> {
        match failure {
            CompileError::Cancelled => None,
            CompileError::Compiler(error) => {
                let compiler = Path::new(&command.flags.compiler);
                Some(error.into_named_problem(compiler, &display_path(&self.root, compiler)))
            }
            CompileError::Unit(error) => {
                let source = &command.source;
                Some(error.into_named_problem(source, &display_path(&self.root, source)))
            }
        }
    }

    /// Returns the current version of each file in `names`, or `None` for a file outside the
    /// project.
    pub(super) fn load_project_files(
        &self,
        command: &CompileCommand,
        names: &[impl AsRef<Path>],
    ) -> Vec<Option<Arc<SourceFile>>> {
        let scope = self.create_project_scope(command);
        let load_file = |name: &Path| {
            let path = resolve_reported_path(name, &command.directory, &[])?;
            self.files.sources.load_current(&path).filter(|file| scope.contains(&file.path))
        };
        names.iter().map(|name| load_file(name.as_ref())).collect()
    }

    fn create_project_scope(&self, command: &CompileCommand) -> ProjectScope {
        let include_directories = command.flags.include_directories.iter();
        let mut paths: Vec<_> =
            include_directories.map(|directory| canonicalize_path(directory)).collect();
        paths.retain(|directory| !is_system_path(directory));
        paths.extend([self.root.clone(), command.source.with_file_name("")]);
        paths.extend(command.flags.pgo_profile.clone());
        paths.extend(command.imports.iter().map(|module| module.command.source.with_file_name("")));
        ProjectScope {
            generated_directory: Some(self.generated_directory.clone()),
            directories: paths.into_iter().map(|path| (path, true)).collect(),
            other_files: OtherFiles::Excluded,
        }
    }
}

/// Counts the remarks for each path that matches no file, since a `#line` directive can name any
/// path. Ignores pseudo-files such as `<built-in>`.
fn count_unresolved_paths(remarks: &Remarks, directory: &Path) -> BTreeMap<String, usize> {
    let is_unresolved = |name: &String| {
        !name.starts_with('<') && resolve_reported_path(name.as_ref(), directory, &[]).is_none()
    };
    let count_remarks =
        |file| remarks.items.iter().filter(|remark| remark.position().file == file).count();
    let unresolved = (0..).zip(&remarks.files).filter(|(_, name)| is_unresolved(name));
    unresolved
        .map(|(file, name)| (name.clone(), count_remarks(file)))
        .filter(|(_, count)| *count > 0)
        .collect()
}
