//! Detects the kind and version of a compiler by running it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Toolchain;
use super::clang::Clang;
use super::gcc::{self, Gcc};
use super::invocation::CompilerInvocation;
use crate::build::compiler_locator::CLANG_VERSIONS;
use crate::fs::file_stamp::FileStamp;
use crate::problem::compile::{CompileError, CompilerError, UnsupportedCompiler};
use crate::process::ProcessLimits;

/// A compiler, with the stamp that its executable had when it was probed.
type ProbedCompiler = (Option<FileStamp>, Arc<dyn Toolchain>);

/// Probes each version of a compiler executable once.
#[derive(Default)]
pub(super) struct CompilerCache(Mutex<FxHashMap<PathBuf, ProbedCompiler>>);

impl CompilerCache {
    pub fn get_or_probe(
        &self,
        program: &Path,
        limits: &ProcessLimits,
    ) -> Result<Arc<dyn Toolchain>, CompileError> {
        // The lock is held during the probe, so that other workers wait instead of probing too.
        let mut probed = self.0.lock();
        let stamp = FileStamp::from_path(program);
        if let Some((_, compiler)) = probed.get(program).filter(|(known, _)| *known == stamp) {
            return Ok(compiler.clone());
        }
        let compiler = probe_compiler(program, limits)?;
        probed.insert(program.into(), (stamp, compiler.clone()));
        Ok(compiler)
    }
}

fn probe_compiler(
    program: &Path,
    limits: &ProcessLimits,
) -> Result<Arc<dyn Toolchain>, CompileError> {
    let invocation = CompilerInvocation::new(limits)?;
    std::fs::write(invocation.get_path("empty.c"), "")?;
    let try_arguments = |arguments: &[&str]| {
        let mut command = Command::new(program);
        match invocation.execute(
            command.current_dir(invocation.get_path("")).args(arguments).arg("empty.c"),
            || false,
        ) {
            Err(CompileError::Unit(_)) => Ok(false),
            other => other.map(|()| true),
        }
    };
    let min_clang = *CLANG_VERSIONS.start();
    let min_gcc = gcc::MIN_VERSION;
    let reject =
        |cause| Err(CompilerError::UnsupportedCompiler { cause, min_clang, min_gcc }.into());
    if !try_arguments(&["-E", "-dM"])? {
        return reject(UnsupportedCompiler::ProbeFailed);
    }
    let macros = invocation.read_output("log")?;
    let get_macro_value = |name: &str| {
        macros.lines().find_map(|line| {
            line.strip_prefix("#define ")?
                .strip_prefix(name)?
                .strip_prefix(' ')?
                .parse::<u32>()
                .ok()
        })
    };
    if let Some(major) = get_macro_value("__clang_major__") {
        if major < min_clang {
            return reject(UnsupportedCompiler::OldClang { major });
        }
        // Apple clang's version numbers are lower than those of its LLVM release.
        let dumps_to_files =
            major >= 19 || try_arguments(&["-fsyntax-only", "-mllvm", "-ir-dump-directory=."])?;
        return Ok(Arc::new(Clang { program: program.into(), dumps_to_files }));
    }
    match get_macro_value("__GNUC__").zip(get_macro_value("__GNUC_MINOR__")) {
        Some((major, _)) if major < min_gcc => reject(UnsupportedCompiler::OldGcc { major }),
        Some((major, minor)) => {
            Ok(Arc::new(Gcc { program: program.into(), version: major * 100 + minor }))
        }
        None => reject(UnsupportedCompiler::Unknown),
    }
}
