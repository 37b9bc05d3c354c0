//! Replays a compile command with clang to obtain its CFGs, counters and inline remarks.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use hotlens_engine::model::instrumentation_profile::InstrumentationKind;
use hotlens_engine::model::origin::CompilerKind;
use hotlens_engine::model::remark::Remarks;
use hotlens_engine::model::unit::Unit;
use hotlens_formats::binary::code_size::measure_code_size;
use hotlens_formats::llvm::ir::force_inlining;
use hotlens_lowering::llvm::read_unit;
use hotlens_lowering::remarks::read_remarks;
use memchr::memmem;

use super::Toolchain;
use super::invocation::CompilerInvocation;
use super::llvm::{
    FIRST_PASS, INSTRUMENTATION_PASS, LOWERING_PASS, PRINT_AFTER_INSTRUMENTATION,
    PRINT_BEFORE_FIRST_PASS, PRINT_BEFORE_LOWERING,
};
use super::variant::{WhatIfChange, WhatIfVariant};
use crate::build::CompileCommand;
use crate::problem::compile::{CompileError, UnitError};

#[derive(Debug, Clone)]
pub(super) struct Clang {
    pub program: PathBuf,
    /// Printing IR to files is three times as fast as printing it to the unbuffered standard error.
    pub dumps_to_files: bool,
}

impl Clang {
    /// Returns a clang command with `flags` that emits source locations and writes only in the
    /// temporary directory of `invocation`.
    fn create_command<'f>(
        &self,
        invocation: &CompilerInvocation,
        compile_command: &CompileCommand,
        flags: impl IntoIterator<Item = &'f String>,
    ) -> Command {
        let mut command = compile_command.create_process(&self.program);
        let mut previous = "";
        for flag in flags {
            let is_forwarded = previous.starts_with("-X");
            if flag == "-include" && !is_forwarded {
                // The driver would substitute a precompiled header in the same directory as the
                // header.
                command.args(["-Xpreprocessor", "-include", "-Xpreprocessor"]);
            } else if *flag == compile_command.flags.source
                && compile_command.flags.provides_module()
            {
                command.args(["-x", "c++-module", flag]);
            } else {
                command.arg(flag);
            }
            previous = flag;
        }
        if !invocation.module_flags.is_empty() {
            // The cache has compared the content of the modules' inputs, and clang would compare
            // timestamps.
            command.args(&invocation.module_flags).args(["-Xclang", "-fno-validate-pch"]);
        }
        // Otherwise an absolute path is reported relative to the prefix that it shares with the
        // working directory, and remarks do not include that prefix.
        command.arg("-fdebug-compilation-dir=.");
        command.args([
            "-w",
            "-fno-color-diagnostics",
            "-fno-crash-diagnostics",
            "-fintegrated-cc1",
        ]);
        command
            .args(["-gline-tables-only", "-gcolumn-info", "-o"])
            .arg(invocation.get_path("output"));
        command
    }

    fn create_replay_command(
        &self,
        invocation: &CompilerInvocation,
        compile_command: &CompileCommand,
    ) -> Command {
        let mut command =
            self.create_command(invocation, compile_command, &compile_command.flags.common);
        command.args([
            "-emit-llvm",
            "-Wp,-v",
            "-Xclang",
            "-sys-header-deps",
            "-Xclang",
            "-header-include-file",
            "-Xclang",
        ]);
        command.arg(invocation.get_path(CompilerInvocation::HEADER_LIST_FILE));
        command
    }
}

impl Toolchain for Clang {
    fn get_kind(&self) -> CompilerKind {
        CompilerKind::Clang
    }

    fn get_program(&self) -> &Path {
        &self.program
    }

    fn supports_modules(&self) -> bool {
        true
    }

    fn compile_interface(
        &self,
        invocation: &CompilerInvocation,
        compile_command: &CompileCommand,
    ) -> Result<Vec<u8>, CompileError> {
        invocation.execute(
            self.create_replay_command(invocation, compile_command).arg("--precompile"),
            || false,
        )?;
        Ok(std::fs::read(invocation.get_path("output"))?)
    }

    fn compile_unit(
        &self,
        invocation: &CompilerInvocation,
        compile_command: &CompileCommand,
        instrumentation_kind: InstrumentationKind,
    ) -> Result<Unit, CompileError> {
        let mut command = self.create_replay_command(invocation, compile_command);
        command.args(["-fdebug-info-for-profiling", "-fno-discard-value-names"]);
        let InstrumentationKind::Ir { counts_entry, counts_loop_entries } = instrumentation_kind
        else {
            command.args(["-S", "-fprofile-instr-generate", "-mllvm", "-enable-value-profiling"]);
            command.args([
                "-Xclang",
                "-disable-llvm-passes",
                "-Xclang",
                "-disable-lifetime-markers",
            ]);
            invocation.execute(&mut command, || false)?;
            return Ok(read_unit(None, &invocation.read_output("output")?, |_| true)?);
        };
        command.args(["-c", "-fprofile-generate"]);
        for option in [PRINT_BEFORE_FIRST_PASS, PRINT_AFTER_INSTRUMENTATION, PRINT_BEFORE_LOWERING]
        {
            command.arg("-mllvm").arg(format!("-{option}"));
        }
        if counts_entry {
            command.args(["-mllvm", "-pgo-instrument-entry"]);
        }
        if counts_loop_entries {
            command.args(["-mllvm", "-pgo-instrument-loop-entries"]);
        }
        let [unoptimized, instrumented] = if self.dumps_to_files {
            collect_dumps_from_files(invocation, command)?
        } else {
            collect_dumps_from_log(invocation, command)?
        };
        let instrumented = instrumented.ok_or(UnitError::MissingInstrumentedIr)?;
        Ok(read_unit(unoptimized.as_deref(), &instrumented, |_| true)?)
    }

    fn collect_remarks(
        &self,
        invocation: &CompilerInvocation,
        compile_command: &CompileCommand,
    ) -> Result<Remarks, CompileError> {
        if let Some(profile) = &compile_command.flags.pgo_profile
            && !profile.exists()
        {
            return Err(UnitError::MissingPgoProfile { profile: profile.clone() }.into());
        }
        let mut command = self.create_replay_command(invocation, compile_command);
        command.args(&compile_command.flags.profile_use.flags);
        compile_with_remarks(invocation, command)
    }

    fn compile_what_if(
        &self,
        invocation: &CompilerInvocation,
        compile_command: &CompileCommand,
        variant: WhatIfVariant,
    ) -> Result<Option<(Remarks, u64)>, CompileError> {
        let profile_use = &compile_command.flags.profile_use.flags;
        let mut command =
            self.create_command(invocation, compile_command, &compile_command.flags.common);
        match variant.change {
            WhatIfChange::Profile { llvm_profile: None, .. } | WhatIfChange::Edit { .. } => {
                return Ok(None);
            }
            WhatIfChange::Profile { .. } if variant.is_applied => {
                command.arg(OsString::from_iter([
                    "-fprofile-use=".as_ref(),
                    variant.input.as_os_str(),
                ]));
            }
            WhatIfChange::Profile { .. } => _ = command.args(profile_use),
            // In two steps, so that calls can be marked `alwaysinline` in the unoptimized IR.
            WhatIfChange::ForceInline { callees, position } => {
                command.args(profile_use).args([
                    "-fno-lto",
                    "-S",
                    "-emit-llvm",
                    "-Xclang",
                    "-disable-llvm-passes",
                ]);
                invocation.execute(&mut command, || false)?;
                let original_ir = invocation.read_output("output")?;
                let should_force = |callee: &str, line, column| {
                    position.is_none_or(|position| position == (line, column))
                        && callees.iter().any(|requested| requested == callee)
                };
                let Some(forced_ir) = force_inlining(&original_ir, should_force)? else {
                    return Ok(None);
                };
                std::fs::write(
                    invocation.get_path("input.ll"),
                    if variant.is_applied { forced_ir } else { original_ir },
                )?;
                command = self.create_command(
                    invocation,
                    compile_command,
                    compile_command.flags.iter_without_source().chain(profile_use),
                );
                command.args(["-x", "ir"]).arg(invocation.get_path("input.ll"));
            }
        }
        command.arg("-fno-lto");
        let inline_remarks = compile_with_remarks(invocation, command)?;
        Ok(Some((
            inline_remarks,
            measure_code_size(&std::fs::read(invocation.get_path("output"))?),
        )))
    }
}

fn compile_with_remarks(
    invocation: &CompilerInvocation,
    mut command: Command,
) -> Result<Remarks, CompileError> {
    command.args(["-c", "-fsave-optimization-record", "-foptimization-record-passes=^inline$"]);
    // Without `-inline-cost-full`, the cost analysis of a call stops at the threshold.
    command
        .arg(invocation.format_path_flag("-foptimization-record-file=", "remarks"))
        .args(["-mllvm", "-inline-cost-full"]);
    invocation.execute(&mut command, || false)?;
    Ok(read_remarks(&invocation.read_output("remarks")?)?)
}

/// The IR before optimization, if there is any, and after instrumentation. The compiler is killed
/// when it starts the next dump, because its remaining work is not needed.
type IrDumps = [Option<String>; 2];

fn collect_dumps_from_files(
    invocation: &CompilerInvocation,
    mut command: Command,
) -> Result<IrDumps, CompileError> {
    command.arg("-mllvm").arg(invocation.format_path_flag("-ir-dump-directory=", ""));
    let find_dump = |pass: &str| {
        let files = std::fs::read_dir(invocation.get_path("")).into_iter().flatten().flatten();
        files
            .map(|file| file.file_name().to_string_lossy().into_owned())
            .find(|name| name.contains(pass))
    };
    invocation.execute(&mut command, || find_dump(LOWERING_PASS).is_some())?;
    let read = |pass| find_dump(pass).map(|name| invocation.read_output(&name)).transpose();
    Ok([read(FIRST_PASS)?, read(INSTRUMENTATION_PASS)?])
}

fn collect_dumps_from_log(
    invocation: &CompilerInvocation,
    mut command: Command,
) -> Result<IrDumps, CompileError> {
    const HEADING: &str = "\n*** IR Dump ";
    let last_heading = format!("{HEADING}Before {LOWERING_PASS}");
    let mut file = None;
    let mut log = b"\n".to_vec();
    let mut read_more = |log: &mut Vec<u8>| {
        let search_start = log.len().saturating_sub(last_heading.len());
        file = file.take().or_else(|| File::open(invocation.get_path("log")).ok());
        let was_read = file.as_ref().is_some_and(|mut file| file.read_to_end(log).is_ok());
        was_read && memmem::find(&log[search_start..], last_heading.as_bytes()).is_some()
    };
    invocation.execute(&mut command, || read_more(&mut log))?;
    read_more(&mut log);
    let log = String::from_utf8_lossy(&log);
    let find_dump = |pass| {
        let mut dumps = log.split(HEADING).filter_map(|dump| dump.split_once('\n'));
        dumps.find(|(heading, _)| heading.contains(pass)).map(|(_, module)| module.to_owned())
    };
    Ok([find_dump(FIRST_PASS), find_dump(INSTRUMENTATION_PASS)])
}
