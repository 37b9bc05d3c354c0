//! Runs rustc for one crate, and builds the analysis from its dumps and remarks.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::SystemTime;

use hotlens_engine::model::function::Position;
use hotlens_engine::model::unit::Unit;
use hotlens_lowering::llvm::read_unit;
use hotlens_lowering::remarks::{add_mir_inlining, read_printed_remarks};
use xxhash_rust::xxh3::xxh3_128;

use super::ir_dumps::{IrDumpDirectory, format_llvm_option};
use super::mode::BuildMode;
use super::rustc_output::{RustcOutput, request_remarks, run_rustc};
use super::source_paths::SourcePaths;
use super::store::CrateAnalysis;
use crate::build::cargo::is_source;
use crate::fs::file_stamp::is_unchanged_since;
use crate::fs::{canonicalize_path, read_text};
use crate::problem::cargo::AnalysisError;
use crate::toolchain::llvm::{
    FIRST_PASS, INSTRUMENTATION_PASS, LOWERING_PASS, PRINT_AFTER_INSTRUMENTATION,
    PRINT_BEFORE_FIRST_PASS, PRINT_BEFORE_LOWERING,
};

pub(super) struct AnalysisCollector<'a> {
    pub mode: &'a BuildMode,
    /// Whether the crate is in a path package.
    pub is_local: bool,
    pub is_optimized: bool,
    pub crate_root: Option<&'a Path>,
    pub source_paths: SourcePaths,
    pub dumps: IrDumpDirectory,
}

/// An analysis, with the files that rustc wrote.
pub(super) type CollectedAnalysis = (CrateAnalysis, Vec<PathBuf>);

impl AnalysisCollector<'_> {
    /// Returns no analysis if rustc fails.
    pub fn run(self, mut command: Command) -> io::Result<(ExitStatus, Option<CollectedAnalysis>)> {
        let collects_remarks = self.mode.collects_remarks();
        let _jobserver = if collects_remarks {
            Some(request_remarks(command.arg(format_llvm_option(PRINT_BEFORE_FIRST_PASS)))?)
        } else {
            self.request_instrumentation(&mut command);
            None
        };
        let start_time = SystemTime::now();
        let (status, output) =
            run_rustc(&mut command, |remark| !self.source_paths.is_external(remark))?;
        if !status.success() {
            return Ok((status, None));
        }
        let mut analysis =
            if collects_remarks { self.collect_remarks(&output)? } else { self.collect_units()? };
        if self.is_local {
            self.add_digests(&mut analysis, start_time);
        }
        analysis.source_paths = self.source_paths;
        Ok((status, Some((analysis, output.output_files))))
    }

    fn request_instrumentation(&self, command: &mut Command) {
        if *self.mode == BuildMode::Coverage {
            command.arg("-Cinstrument-coverage").arg(format_llvm_option(PRINT_BEFORE_LOWERING));
            return;
        }
        command.arg("-Cprofile-generate");
        command.arg(format_llvm_option(PRINT_AFTER_INSTRUMENTATION));
        // Only local crates contain the project's code, so only they need the source CFGs.
        if self.is_local {
            command.arg(format_llvm_option(PRINT_BEFORE_FIRST_PASS));
        }
        // Threads would lose counts without atomic updates.
        if *self.mode == BuildMode::Recording {
            command.arg(format_llvm_option("instrprof-atomic-counter-update-all"));
        }
    }

    fn read_unit(&self, unoptimized: Option<&Path>, instrumented: &Path) -> io::Result<Unit> {
        let unoptimized = unoptimized.map(read_text).transpose()?;
        let is_project_file = |file: &str| self.is_local && self.source_paths.is_project_file(file);
        let mut unit =
            read_unit(unoptimized.as_deref(), &read_text(instrumented)?, is_project_file)
                .map_err(|error| io::Error::other(format!("rustc's output {error}")))?;
        if self.is_local {
            self.source_paths.resolve_all(&mut unit.files);
        }
        Ok(unit)
    }

    fn collect_units(&self) -> io::Result<CrateAnalysis> {
        let pass =
            if *self.mode == BuildMode::Coverage { LOWERING_PASS } else { INSTRUMENTATION_PASS };
        let mut analysis = CrateAnalysis::default();
        for module in self.dumps.list_modules()? {
            if let Some((number, instrumented)) = module.find_first_dump(pass) {
                let unoptimized =
                    module.find_first_dump(FIRST_PASS).filter(|first| first.0 < number);
                let unit = self.read_unit(unoptimized.map(|(_, path)| path), instrumented)?;
                analysis.units.push(unit);
            }
        }
        // Even a crate without code has one module.
        if analysis.units.is_empty() {
            analysis.failure = Some(AnalysisError::MissingIr);
        }
        analysis.units.retain(|unit| !unit.instrumented_functions.is_empty());
        Ok(analysis)
    }

    fn collect_remarks(&self, output: &RustcOutput) -> io::Result<CrateAnalysis> {
        let mut analysis = CrateAnalysis {
            remarks: read_printed_remarks(output.unit_remarks.iter().map(String::as_str)),
            lto_remarks: read_printed_remarks(output.link_time_remarks.iter().map(String::as_str)),
            ..CrateAnalysis::default()
        };
        self.source_paths.resolve_all(&mut analysis.remarks.files);
        analysis.remarks.skipped.external = output.filtered_count;

        let modules = self.dumps.list_modules()?;
        if modules.is_empty() && self.is_optimized {
            analysis.failure = Some(AnalysisError::MissingIr);
        }
        for (_, dump) in modules.iter().filter_map(|module| module.find_first_dump(FIRST_PASS)) {
            let unit = self.read_unit(None, dump)?;
            // The MIR inliner emits no remarks, but its inlined frames appear in the IR.
            add_mir_inlining(&mut analysis.remarks, &unit);
            self.add_indirect_calls(&mut analysis, &unit);
        }
        Ok(analysis)
    }

    /// Records the indirect calls of `unit`. They get no remark unless optimization resolves the
    /// callee, which may happen at link time.
    fn add_indirect_calls(&self, analysis: &mut CrateAnalysis, unit: &Unit) {
        let files = &mut analysis.remarks.files;
        for function in &unit.functions {
            let indirect = function.calls.iter().filter(|call| call.callee.is_none());
            for position in indirect.filter_map(|call| call.position) {
                let name = &unit.files[position.file as usize];
                if self.source_paths.is_external(name) {
                    continue;
                }
                let index = files.iter().position(|known| known == name).unwrap_or_else(|| {
                    files.push(name.clone());
                    files.len() - 1
                });
                let position = Position { file: index as u32, ..position };
                analysis.indirect_calls.push((function.symbol.clone(), position));
            }
        }
    }

    /// Records the digests of the project's files, or a failure if the reported paths match no
    /// file.
    fn add_digests(&self, analysis: &mut CrateAnalysis, start_time: SystemTime) {
        let unit_files = analysis.units.iter().flat_map(|unit| &unit.files);
        let names: BTreeSet<&String> = unit_files.chain(&analysis.remarks.files).collect();
        let mut unresolved = Vec::new();
        for name in names.into_iter().filter(|name| !self.source_paths.is_external(name)) {
            let path = Path::new(name);
            if path.is_file() {
                let content = std::fs::read(path).ok();
                let is_unchanged = is_unchanged_since(path, start_time);
                let digest = match content {
                    Some(content) if is_unchanged => Some(xxh3_128(&content)),
                    _ => None,
                };
                analysis.digests.insert(name.clone(), digest);
            } else if is_source(path) {
                unresolved.push(name);
            }
        }
        // A dependency's compile can have other prefix maps, so its paths may remain unresolved.
        let source_directory =
            self.crate_root.map(|root| canonicalize_path(root).with_file_name(""));
        let has_crate_source = source_directory.is_some_and(|directory| {
            analysis.digests.keys().any(|name| Path::new(name).starts_with(&directory))
        });
        if let Some(example) = unresolved.first()
            && !has_crate_source
        {
            analysis.failure =
                Some(AnalysisError::UnresolvedPaths { example: example.to_string() });
        }
    }
}
