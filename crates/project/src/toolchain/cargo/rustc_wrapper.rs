//! The `RUSTC_WRAPPER`. It adds the flags that make rustc dump its IR or emit inline remarks, and
//! stores an analysis of the crate.
//!
//! The flags are added here and not through `RUSTFLAGS`, which would replace the user's flags.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use hotlens_engine::model::origin::LtoScope;
use serde::{Deserialize, Serialize};

use super::collect::AnalysisCollector;
use super::ir_dumps::{IrDumpDirectory, format_llvm_option};
use super::mode::{BuildMode, CargoVariant};
use super::overlay::{Replacement, create_overlay};
use super::rustc_arguments::{RustcArguments, concatenate};
use super::source_paths::SourcePaths;
use crate::process::{set_current_parent_death_signal, set_parent_death_signal};

pub(super) const CONFIG_VARIABLE: &str = "HOTLENS_RUSTC";

/// Wrappers that do not run rustc on a cache hit, so that no dumps would be written.
const CACHING_WRAPPERS: [&str; 4] = ["sccache", "cachepot", "ccache", "kache"];
/// The codegen options that the wrapper sets itself.
const REPLACED_OPTIONS: [&str; 3] = ["profile-generate", "instrument-coverage", "incremental"];
/// The codegen options that apply a profile. rustc rejects them with `-Cprofile-generate`.
const PROFILE_USE_OPTIONS: [&str; 2] = ["profile-use", "profile-sample-use"];
/// LLVM options that disable code motion across branches and branch merging.
const BRANCH_PRESERVING_OPTIONS: [&str; 5] = [
    "phi-node-folding-threshold=0",
    "two-entry-phi-node-folding-threshold=0",
    "speculate-one-expensive-inst=false",
    "bonus-inst-threshold=0",
    "instcombine-code-sinking=false",
];

#[derive(Serialize, Deserialize)]
pub(super) struct WrapperConfig {
    pub mode: BuildMode,
    /// The user's own wrapper.
    pub inner_wrapper: Option<PathBuf>,
    pub build_directory: PathBuf,
}

/// Runs the rustc wrapper. Returns `None` if this process was not started as the wrapper.
pub fn run_if_requested() -> Option<io::Result<ExitStatus>> {
    let config = serde_json::from_str(&std::env::var(CONFIG_VARIABLE).ok()?).ok()?;
    let mut arguments = std::env::args_os().skip(1);
    // The program under `hotlens record` inherits the variable, and may be Hotlens itself.
    let compiler = arguments
        .next()
        .filter(|first| Path::new(first).is_file() || first.to_string_lossy().contains("rustc"))?;
    set_current_parent_death_signal();
    let run = |arguments| RustcInvocation { config, compiler, arguments }.run();
    Some(RustcArguments::parse(arguments).and_then(run))
}

struct RustcInvocation {
    config: WrapperConfig,
    compiler: OsString,
    arguments: RustcArguments,
}

impl RustcInvocation {
    fn run(&self) -> io::Result<ExitStatus> {
        let WrapperConfig { mode, build_directory, .. } = &self.config;
        let temp_directory =
            tempfile::Builder::new().prefix("scratch-").tempdir_in(build_directory)?;
        if *mode == BuildMode::Sampling {
            let mut command = self.create_command(false, temp_directory.path())?;
            // If an option is repeated, rustc uses the last value.
            return command.args(["-Cdebuginfo=limited", "-Cstrip=none"]).status();
        }
        let Some(output_stem) = self.get_output_stem() else {
            return self.create_command(false, temp_directory.path())?.status();
        };
        let status = if self.is_local() || !mode.collects_remarks() {
            self.compile_and_analyze(&output_stem, temp_directory.path())?
        } else {
            self.create_command(false, temp_directory.path())?.status()?
        };
        if let BuildMode::WhatIf(variant) = mode
            && status.success()
            && variant.affects_crate(self.is_local())
        {
            mark_outdated(&output_stem.with_added_extension("d"))?;
        }
        Ok(status)
    }

    /// Returns the path from which rustc derives the names of its output files, or `None` for
    /// probes, build scripts and procedural macros, which are not analyzed.
    fn get_output_stem(&self) -> Option<PathBuf> {
        let name = self.arguments.get_value("--crate-name")?;
        // A library or a binary may have such a name too. Cargo sets the variable for binaries.
        let is_build_script = name.starts_with("build_script_")
            && self.arguments.get_value("--crate-type") == Some("bin")
            && std::env::var_os("CARGO_BIN_NAME").is_none();
        let is_probe = self.arguments.get_codegen_option("metadata").is_none();
        let is_macro = self.arguments.get_value("--crate-type") == Some("proc-macro");
        if is_build_script || is_probe || is_macro {
            return None;
        }
        let suffix = self.arguments.get_codegen_option("extra-filename").unwrap_or_default();
        Some(Path::new(self.arguments.get_value("--out-dir")?).join(format!("{name}{suffix}")))
    }

    /// Cargo caps the lints of downloaded crates, but so can the user's flags for any crate. It
    /// passes a relative source path only for path packages.
    fn is_local(&self) -> bool {
        self.arguments.get_value("--cap-lints").is_none()
            || std::env::var_os("CARGO_PRIMARY_PACKAGE").is_some()
            || self.arguments.get_crate_root().is_some_and(Path::is_relative)
    }

    /// Under `lto`, cargo asks only for bitcode of the libraries, and optimizes in the last crate.
    fn get_lto_scope(&self) -> LtoScope {
        match self.arguments.get_codegen_option("lto") {
            Some("off" | "no" | "n" | "false") => LtoScope::Unit,
            None if self.arguments.get_codegen_option("linker-plugin-lto").is_none() => {
                LtoScope::Crate
            }
            _ => LtoScope::Program,
        }
    }

    /// Returns the command for rustc or for the user's wrapper, without rustc's arguments.
    fn create_launcher(&self, is_analyzed: bool) -> Command {
        let is_cache = |wrapper: &Path| {
            wrapper
                .file_stem()
                .is_some_and(|stem| CACHING_WRAPPERS.iter().any(|name| stem == *name))
        };
        match &self.config.inner_wrapper {
            Some(wrapper) if !(is_analyzed && is_cache(wrapper)) => {
                let mut command = Command::new(wrapper);
                command.arg(&self.compiler);
                command
            }
            _ => Command::new(&self.compiler),
        }
    }

    fn create_command(&self, is_analyzed: bool, temp_directory: &Path) -> io::Result<Command> {
        let mode = &self.config.mode;
        let mut arguments = self.arguments.clone();
        arguments.remove_codegen_options(&REPLACED_OPTIONS);
        if !mode.keeps_profile_use_flags() {
            arguments.remove_codegen_options(&PROFILE_USE_OPTIONS);
        }
        if is_analyzed && matches!(mode, BuildMode::WhatIf(CargoVariant::Edited { .. })) {
            // rustc runs in an overlay of the working directory, and must read the sources there.
            arguments.relativize_sources(&std::env::current_dir()?);
        }
        let mut command = self.create_launcher(is_analyzed);
        command.args(arguments.into_command_line(&temp_directory.join("arguments"))?);

        // An incremental build is the only way to disable the MIR inliner on stable rustc. MIR
        // inlining can remove a call before it is instrumented.
        let disables_mir_inlining = is_analyzed && self.is_local() && mode.uses_recording_flags();
        let is_incremental = self.arguments.get_codegen_option("incremental").is_some();
        // Incremental builds partition a crate differently, but must not reuse anything here.
        if is_incremental || disables_mir_inlining {
            command.arg(concatenate("-Cincremental=", temp_directory.join("incremental")));
        }
        if disables_mir_inlining {
            if !is_incremental && self.arguments.get_codegen_option("codegen-units").is_none() {
                command.arg("-Ccodegen-units=16");
            }
            command.args(BRANCH_PRESERVING_OPTIONS.map(format_llvm_option));
        }
        if let BuildMode::WhatIf(CargoVariant::ProfileUse { profile, .. }) = mode
            && self.get_output_stem().is_some()
        {
            command.arg(concatenate("-Cprofile-use=", profile));
        }
        set_parent_death_signal(&mut command);
        Ok(command)
    }

    fn request_line_tables(&self, command: &mut Command) {
        // More debug information changes the CFGs, so a build that has it keeps it.
        let debug_level = self.arguments.get_codegen_option("debuginfo");
        if !matches!(debug_level, Some("1" | "2" | "limited" | "full")) {
            command.arg("-Cdebuginfo=line-tables-only");
        }
        // Attributes a macro's code to its expansion site. That would change the function hashes of
        // a coverage build.
        if self.config.mode != BuildMode::Coverage {
            command.arg("-Ccollapse-macro-debuginfo=yes");
        }
    }

    fn compile_and_analyze(
        &self,
        output_stem: &Path,
        temp_directory: &Path,
    ) -> io::Result<ExitStatus> {
        let WrapperConfig { mode, build_directory, .. } = &self.config;
        let working_directory = std::env::current_dir()?;
        let mut command = self.create_command(true, temp_directory)?;
        if self.is_local() {
            self.request_line_tables(&mut command);
        }
        if let BuildMode::WhatIf(CargoVariant::Edited { original, copy }) = mode {
            let overlay = temp_directory.join("overlay");
            create_overlay(&working_directory, &overlay, Some(Replacement { original, copy }))?;
            let mapping = [overlay.as_os_str(), working_directory.as_os_str()].join("=".as_ref());
            command.current_dir(overlay).arg("--remap-path-prefix").arg(mapping);
        }
        let collector = AnalysisCollector {
            mode,
            is_local: self.is_local(),
            is_optimized: self.arguments.get_codegen_option("opt-level").is_some_and(|n| n != "0"),
            crate_root: self.arguments.get_crate_root(),
            source_paths: SourcePaths::new(
                &working_directory,
                &self.arguments.get_prefix_maps(),
                &mode.get_target_directory(build_directory),
            ),
            dumps: IrDumpDirectory::request(&mut command, temp_directory)?,
        };
        let (status, collected) = collector.run(command)?;
        if let Some((mut analysis, outputs)) = collected {
            analysis.lto_scope = self.get_lto_scope();
            analysis.uses_profile = PROFILE_USE_OPTIONS
                .iter()
                .any(|option| self.arguments.get_codegen_option(option).is_some());
            analysis.write(&mode.get_analysis_directory(build_directory), output_stem, &outputs)?;
        }
        Ok(status)
    }
}

/// Makes cargo rebuild the crate next time, by appending an unsatisfiable dependency to
/// `dependency_file`. Cargo does not otherwise detect the change.
fn mark_outdated(dependency_file: &Path) -> io::Result<()> {
    writeln!(File::options().append(true).open(dependency_file)?, "\n# env-dep:HOTLENS_NEVER_SET=1")
}
