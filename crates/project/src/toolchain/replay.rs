//! Replays a unit's command, unless the cache has the result for the same inputs.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use hotlens_engine::model::instrumentation_profile::InstrumentationKind;
use hotlens_engine::model::origin::CompilerKind;
use hotlens_engine::model::remark::Remarks;
use hotlens_engine::model::unit::Unit;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::Toolchain;
use super::detect::CompilerCache;
use super::invocation::CompilerInvocation;
use crate::build::compile_flags::launcher::INPUT_VARIABLES;
use crate::build::compiler_locator::locate_compiler;
use crate::build::{CompileCommand, Module};
use crate::cache::store::CACHE;
use crate::fs::file_stamp::FileStamp;
use crate::fs::source_file::SourceFile;
use crate::index::dependencies::{Dependencies, FileCache, IncludedNames};
use crate::problem::compile::{CompileError, UnitError};
use crate::process::ProcessLimits;

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum ReplayOutput {
    Unit(Unit),
    Remarks(Remarks),
}

#[derive(Serialize, Deserialize)]
struct CacheEntry<T> {
    dependencies: Dependencies,
    output: T,
}

/// The inputs that a replay read. They are recorded even if the replay fails.
#[derive(Default)]
pub(super) struct ReplayInputs {
    pub files: Vec<Arc<SourceFile>>,
    pub names: IncludedNames,
    pub is_from_cache: bool,
}

/// The paths that a replay depends on, besides those that the compiler lists.
#[derive(Default)]
struct KnownPaths {
    files: BTreeSet<PathBuf>,
    include_path: BTreeSet<PathBuf>,
}

pub(super) struct Replay<'a> {
    pub root: &'a Path,
    pub files: &'a FileCache,
    pub compilers: &'a CompilerCache,
    pub command: &'a CompileCommand,
    pub limits: &'a ProcessLimits,
}

impl<'a> Replay<'a> {
    /// Returns the CFGs for `instrumentation_kind`, or the inline remarks if it is `None`. Uses the
    /// cache if the dependencies are unchanged.
    pub fn load_or_compile(
        &self,
        instrumentation_kind: Option<InstrumentationKind>,
        inputs: &mut ReplayInputs,
    ) -> Result<(CompilerKind, ReplayOutput), CompileError> {
        let Replay { command, files, .. } = *self;
        inputs.files.extend(files.sources.load_current(&command.source));
        let program = locate_compiler(command)?;
        let identity = self.format_cache_identity(&program, command);
        let get_key = |instrumentation_kind: Option<InstrumentationKind>| {
            xxh3_128(format!("{identity} {instrumentation_kind:?}").as_bytes())
        };
        // GCC has one instrumentation kind, whichever is requested. Both keys are tried, because
        // detecting the compiler requires running it.
        let gcc_kind = instrumentation_kind.map(|_| InstrumentationKind::Gcov);
        if let Some(entry) =
            [instrumentation_kind, gcc_kind].into_iter().find_map(|instrumentation_kind| {
                CACHE.get::<CacheEntry<(CompilerKind, ReplayOutput)>>(get_key(instrumentation_kind))
            })
            && let Some(files) = entry.dependencies.verify(files)
        {
            *inputs =
                ReplayInputs { files, names: entry.dependencies.file_names, is_from_cache: true };
            return Ok(entry.output);
        }

        let compiler = self.compilers.get_or_probe(&program, self.limits)?;
        let start_time = SystemTime::now();
        let mut known_paths = KnownPaths::default();
        known_paths.files.extend(list_named_files(command, instrumentation_kind.is_none()));
        let mut invocation = CompilerInvocation::with_sandbox(self.limits, self.root, command)?;
        let preparation = self.prepare_modules(&*compiler, &mut invocation, &mut known_paths);
        let output = preparation.and_then(|()| match instrumentation_kind {
            Some(kind) => compiler.compile_unit(&invocation, command, kind).map(ReplayOutput::Unit),
            None => compiler.collect_remarks(&invocation, command).map(ReplayOutput::Remarks),
        });
        known_paths.add_reported_paths(&invocation, command);
        let (dependencies, files, is_current) =
            Dependencies::collect(known_paths.files, known_paths.include_path, start_time, files);
        *inputs =
            ReplayInputs { files, names: dependencies.file_names.clone(), is_from_cache: false };
        if !is_current {
            return Err(CompileError::Cancelled);
        }
        let entry = CacheEntry { dependencies, output: (compiler.get_kind(), output?) };
        let is_gcc = compiler.get_kind() == CompilerKind::Gcc;
        CACHE.put(get_key(if is_gcc { gcc_kind } else { instrumentation_kind }), &entry);
        Ok(entry.output)
    }

    /// Returns the compiler, and an invocation with the command's imported modules in place.
    pub fn prepare(&self) -> Result<(Arc<dyn Toolchain>, CompilerInvocation<'a>), CompileError> {
        let compiler = self.compilers.get_or_probe(&locate_compiler(self.command)?, self.limits)?;
        let mut invocation =
            CompilerInvocation::with_sandbox(self.limits, self.root, self.command)?;
        self.prepare_modules(&*compiler, &mut invocation, &mut KnownPaths::default())?;
        Ok((compiler, invocation))
    }

    /// Returns a string that covers all inputs of `command` except its headers.
    fn format_cache_identity(&self, program: &Path, command: &CompileCommand) -> String {
        let digest = self.files.sources.load_current(&command.source).map(|file| file.digest);
        let environment = INPUT_VARIABLES.map(std::env::var_os);
        format!("{:?}", (FileStamp::from_path(program), program, environment, command, digest))
    }

    /// Writes the compiled interfaces of the command's imports into the directory of `invocation`,
    /// and adds their inputs to `known_paths`.
    fn prepare_modules(
        &self,
        compiler: &dyn Toolchain,
        invocation: &mut CompilerInvocation,
        known_paths: &mut KnownPaths,
    ) -> Result<(), CompileError> {
        let imports = &self.command.imports;
        if !compiler.supports_modules()
            && (!imports.is_empty() || self.command.flags.provides_module())
        {
            return Err(UnitError::UnsupportedModules.into());
        }
        // The name, flag and digest of each interface so far.
        let mut interfaces = Vec::<(&str, OsString, u128)>::new();
        for (index, module) in imports.iter().enumerate() {
            let imported_interfaces = interfaces
                .iter()
                .filter(|(name, ..)| module.imported_names.iter().any(|imported| imported == name));
            let (flags, digests) =
                imported_interfaces.map(|(_, flag, digest)| (flag.clone(), *digest)).unzip();
            let interface = self
                .load_or_compile_interface(compiler, module, flags, digests, known_paths)
                .map_err(|failure| match failure {
                    CompileError::Unit(cause) => {
                        UnitError::ImportFailed { module: module.name.clone(), cause: cause.into() }
                            .into()
                    }
                    other => other,
                })?;
            let file_name = format!("module-{index}.pcm");
            std::fs::write(invocation.get_path(&file_name), &interface)?;
            let flag =
                invocation.format_path_flag(&format!("-fmodule-file={}=", module.name), &file_name);
            interfaces.push((&module.name, flag, xxh3_128(&interface)));
        }
        invocation.module_flags = interfaces.into_iter().map(|(_, flag, _)| flag).collect();
        Ok(())
    }

    /// Returns the compiled interface of `module`. `flags` name the interfaces that it imports, and
    /// `digests` are their content hashes.
    fn load_or_compile_interface(
        &self,
        compiler: &dyn Toolchain,
        module: &Module,
        flags: Vec<OsString>,
        digests: Vec<u128>,
        known_paths: &mut KnownPaths,
    ) -> Result<Vec<u8>, CompileError> {
        let command = &module.command;
        let files = self.files;
        let identity = self.format_cache_identity(compiler.get_program(), command);
        let key = xxh3_128(format!("interface {identity} {digests:?}").as_bytes());
        let cached = CACHE
            .get::<CacheEntry<Vec<u8>>>(key)
            .filter(|entry| entry.dependencies.verify(files).is_some());
        if let Some(CacheEntry { dependencies, output }) = cached {
            known_paths.add_dependencies(&dependencies);
            return Ok(output);
        }
        let start_time = SystemTime::now();
        let mut module_paths = KnownPaths::default();
        let mut invocation = CompilerInvocation::with_sandbox(self.limits, self.root, command)?;
        invocation.module_flags = flags;
        let output = compiler.compile_interface(&invocation, command);
        module_paths.files.extend(list_named_files(command, false));
        module_paths.add_reported_paths(&invocation, command);
        let (dependencies, _, is_current) =
            Dependencies::collect(module_paths.files, module_paths.include_path, start_time, files);
        known_paths.add_dependencies(&dependencies);
        let entry = CacheEntry { dependencies, output: output? };
        if is_current {
            CACHE.put(key, &entry);
        }
        Ok(entry.output)
    }
}

impl KnownPaths {
    fn add_reported_paths(&mut self, invocation: &CompilerInvocation, command: &CompileCommand) {
        let headers =
            invocation.list_headers().into_iter().map(|header| command.directory.join(header));
        self.files.extend(headers.filter(|path| !invocation.contains(path) && path.is_file()));
        self.include_path
            .extend(invocation.take_include_path().iter().map(|path| command.directory.join(path)));
    }

    fn add_dependencies(&mut self, dependencies: &Dependencies) {
        self.files.extend(dependencies.iter_paths().cloned());
        self.include_path.extend(dependencies.search_directories.iter().cloned());
    }
}

/// The source, and each file that a flag names, such as an ignore list, a plugin or a specs file.
/// With `uses_profile`, also the profiles, which need not exist yet.
fn list_named_files(command: &CompileCommand, uses_profile: bool) -> Vec<PathBuf> {
    let flags = &command.flags;
    let profile_flags = if uses_profile { &flags.profile_use.flags[..] } else { &[] };
    let options = flags.common.iter().chain(profile_flags).filter(|flag| !flag.starts_with("-D"));
    let values =
        options.filter_map(|flag| flag.rsplit('=').next()).filter(|value| !value.starts_with('-'));
    let mut paths: Vec<_> =
        values.map(|value| command.directory.join(value)).filter(|path| path.is_file()).collect();
    paths.push(command.source.clone());
    if uses_profile {
        paths.extend(flags.pgo_profile.clone());
        paths.extend(
            flags.list_gcda_paths(&command.directory).into_iter().filter(|path| !path.is_dir()),
        );
    }
    paths
}
