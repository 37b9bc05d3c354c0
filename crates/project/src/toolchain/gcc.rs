//! Replays a compile command with GCC to obtain its CFGs, counters and inline remarks.

use std::path::{Path, PathBuf};
use std::process::Command;

use hotlens_engine::model::instrumentation_profile::InstrumentationKind;
use hotlens_engine::model::origin::CompilerKind;
use hotlens_engine::model::remark::Remarks;
use hotlens_engine::model::unit::Unit;
use hotlens_formats::binary::code_size::measure_code_size;
use hotlens_formats::gcc::GccVersion;
use hotlens_formats::gcc::gcda::remap_idents;
use hotlens_lowering::gcc::{GccDumps, read_unit};
use hotlens_lowering::remarks::read_dumps;

use super::Toolchain;
use super::invocation::{CompilerInvocation, unescape_path};
use super::variant::{GcdaProfile, WhatIfChange, WhatIfVariant};
use crate::build::CompileCommand;
use crate::build::compile_flags::profile_use::get_gcda_path;
use crate::fs::source_file::split_lines;
use crate::fs::{canonicalize_path, read_text};
use crate::problem::compile::CompileError;

pub(super) const MIN_VERSION: u32 = 11;

/// Prefixes of the flags that make GCC write compiled modules into the build directory. They are
/// omitted, so a source file that needs them does not compile.
const MODULE_FLAGS: [&str; 2] = ["-fmodules", "-fmodule-"];
const NULL_DEVICE: &str = if cfg!(windows) { "NUL" } else { "/dev/null" };
/// Flags that emit a marker for each statement and each inlined body, without the cost of variable
/// tracking.
const DEBUG_MARKER_FLAGS: [&str; 4] =
    ["-g1", "-gstatement-frontiers", "-ginline-points", "-fno-var-tracking-assignments"];

#[derive(Debug, Clone)]
pub(super) struct Gcc {
    pub program: PathBuf,
    pub version: GccVersion,
}

impl Gcc {
    /// Returns a GCC command that writes only in the temporary directory of `invocation`. `flags`
    /// include the input file.
    fn create_command<'f>(
        &self,
        invocation: &CompilerInvocation,
        compile_command: &CompileCommand,
        flags: impl IntoIterator<Item = &'f String>,
    ) -> Command {
        let mut command = compile_command.create_process(&self.program);
        // GCC uses a precompiled header only for the first include.
        command.args(["-include", NULL_DEVICE]);
        let flags = flags
            .into_iter()
            .filter(|flag| !MODULE_FLAGS.iter().any(|prefix| flag.starts_with(prefix)));
        command.args(flags);
        command.args(["-w", "-fdiagnostics-color=never", "-o"]).arg(invocation.get_path("output"));
        // The ident of an internal function and the name of a profile depend on the name of the
        // object file.
        let base = format!("{}.base", compile_command.flags.auxiliary_base);
        command
            .args(["-dumpdir", "", "-dumpbase", &base, "-dumpbase-ext", ".base"])
            .env("LC_ALL", "C");
        command
    }

    /// Returns the replay command. `dependency_flag` makes GCC list the headers: `-M` or `-MD`.
    fn create_replay_command(
        &self,
        invocation: &CompilerInvocation,
        compile_command: &CompileCommand,
        dependency_flag: &str,
    ) -> Command {
        let mut command =
            self.create_command(invocation, compile_command, &compile_command.flags.common);
        command
            .args(["-S", "-Wp,-v", dependency_flag, "-MT", "unit", "-MF"])
            .arg(invocation.get_path(CompilerInvocation::DEPENDENCY_FILE));
        command
    }

    /// Runs `command` to completion and reads its inline dumps. GCC reports inlined calls only
    /// during code generation.
    fn compile_with_remarks(
        &self,
        invocation: &CompilerInvocation,
        compile_command: &CompileCommand,
        mut command: Command,
    ) -> Result<Remarks, CompileError> {
        let mut parameter_command = self.create_command(
            invocation,
            compile_command,
            compile_command.flags.iter_without_source(),
        );
        invocation.execute(parameter_command.args(["-S", "-Q", "--help=params"]), || false)?;
        let parameters =
            invocation.read_output("log")? + &invocation.read_optional_output("output")?;
        command.arg(invocation.format_path_flag("-fdump-tree-einline-details=", "early"));
        invocation.execute(
            command.arg(invocation.format_path_flag("-fdump-ipa-inline-details=", "main")),
            || false,
        )?;
        Ok(read_dumps(
            &invocation.read_optional_output("early")?,
            &invocation.read_optional_output("main")?,
            &parameters,
            self.version,
        ))
    }
}

impl Toolchain for Gcc {
    fn get_kind(&self) -> CompilerKind {
        CompilerKind::Gcc
    }

    fn get_program(&self) -> &Path {
        &self.program
    }

    /// GCC has only one instrumentation kind.
    fn compile_unit(
        &self,
        invocation: &CompilerInvocation,
        compile_command: &CompileCommand,
        _: InstrumentationKind,
    ) -> Result<Unit, CompileError> {
        // GCC writes the header list last, and the main compilation is killed before that.
        let mut header_command = self.create_replay_command(invocation, compile_command, "-M");
        invocation.execute(&mut header_command, || false)?;
        let mut command =
            self.create_command(invocation, compile_command, &compile_command.flags.common);
        command.arg("-S").args(DEBUG_MARKER_FLAGS).args(&compile_command.flags.profile_filters);
        command
            .arg("-fprofile-generate")
            .arg(invocation.format_path_flag("-fprofile-dir=", "profiles"));

        command
            .arg(invocation.format_path_flag("-fdump-tree-ssa-blocks-lineno-asmname=", "source"));
        command.arg(
            invocation.format_path_flag(
                "-fdump-ipa-profile-details-blocks-lineno-asmname=",
                "instrumented",
            ),
        );
        // In a file, the end of this dump would stay buffered until the compilation ends.
        command.arg("-fdump-earlydebug=stderr");
        command.arg(invocation.format_path_flag("-fdump-ipa-profile_estimate=", "next"));
        invocation.execute(&mut command, || invocation.get_path("next").exists())?;
        let [source, instrumented, declarations] =
            ["source", "instrumented", "log"].map(|name| invocation.read_optional_output(name));
        let dumps = GccDumps {
            source: &source?,
            instrumented: &instrumented?,
            declarations: &declarations?,
        };
        let mut unit = read_unit(&dumps, &compile_command.source.to_string_lossy(), self.version)?;
        for function in &mut unit.functions {
            function.is_optimized = compile_command.flags.is_optimized;
        }
        Ok(unit)
    }

    fn collect_remarks(
        &self,
        invocation: &CompilerInvocation,
        compile_command: &CompileCommand,
    ) -> Result<Remarks, CompileError> {
        let mut command = self.create_replay_command(invocation, compile_command, "-MD");
        command
            .args(&compile_command.flags.profile_use.flags)
            .args(compile_command.flags.uses_lto.then_some("-fno-fat-lto-objects"));
        self.compile_with_remarks(invocation, compile_command, command)
    }

    fn compile_what_if(
        &self,
        invocation: &CompilerInvocation,
        compile_command: &CompileCommand,
        variant: WhatIfVariant,
    ) -> Result<Option<(Remarks, u64)>, CompileError> {
        let flags = &compile_command.flags;
        let mut command = self.create_command(invocation, compile_command, &flags.common);
        match variant.change {
            WhatIfChange::ForceInline { .. } => return Ok(None),
            WhatIfChange::Profile { gcc_profiles, .. } => {
                let Some(GcdaProfile { path, idents }) = gcc_profiles.get(&compile_command.source)
                else {
                    return Ok(None);
                };
                if variant.is_applied {
                    let profile = remap_idents(&std::fs::read(path)?, |ident| {
                        idents.get(&ident).copied().unwrap_or(ident)
                    })?;
                    let profile_directory = invocation.get_path("profiles");
                    let file = get_gcda_path(
                        &profile_directory,
                        &compile_command.directory,
                        &flags.auxiliary_base,
                        None,
                    );
                    std::fs::create_dir_all(file.parent().unwrap_or(&profile_directory))?;
                    std::fs::write(file, profile)?;
                    // Without `-fprofile-correction`, counters made inconsistent by data races
                    // are an error.
                    command
                        .arg(invocation.format_path_flag("-fprofile-use=", "profiles"))
                        .arg("-fprofile-correction");
                } else {
                    command.args(&flags.profile_use.flags);
                }
            }
            // From preprocessed source, so that an edit can replace the lines of a header.
            WhatIfChange::Edit { path, content } => {
                invocation.execute(command.args(["-E", "-fdirectives-only"]), || false)?;
                let mut text = invocation.read_output("output")?;
                if variant.is_applied {
                    text = apply_edit(&text, &compile_command.directory, path, content)?;
                }
                let input = if flags.is_c() { "input.i" } else { "input.ii" };
                std::fs::write(invocation.get_path(input), text)?;
                command = self.create_command(
                    invocation,
                    compile_command,
                    flags.iter_without_source().chain(&flags.profile_use.flags),
                );
                command
                    .args(["-fpreprocessed", "-fdirectives-only", "-x", "none"])
                    .arg(invocation.get_path(input));
            }
        }
        command.args(["-c", "-fno-lto"]);
        let remarks = self.compile_with_remarks(invocation, compile_command, command)?;
        Ok(Some((remarks, measure_code_size(&std::fs::read(invocation.get_path("output"))?))))
    }
}

/// The lines of `text` as GCC counts them, without their terminators.
fn split_source(text: &str) -> impl Iterator<Item = &str> {
    split_lines(text.as_bytes(), true).map(|line| text[line].trim_end_matches(['\r', '\n']))
}

/// Replaces the lines of `path` in `preprocessed` with those of `content`. `-fdirectives-only`
/// preserves the source lines verbatim.
fn apply_edit(
    preprocessed: &str,
    directory: &Path,
    path: &Path,
    content: &str,
) -> std::io::Result<String> {
    let original = read_text(path)?;
    let old_lines: Vec<&str> = split_source(&original).collect();
    let new_lines: Vec<&str> = split_source(content).collect();
    let mut edited = String::new();
    let mut next_line_index = None;
    for line in split_source(preprocessed) {
        let marker = line.strip_prefix("# ").and_then(|marker| marker.split_once(" \""));
        let mut replacement = None;
        if let Some((number, rest)) =
            marker.and_then(|(number, rest)| Some((number.parse::<usize>().ok()?, rest)))
        {
            let file = unescape_path(rest.rsplit_once('"').map_or(rest, |(file, _)| file));
            let is_edited_file = canonicalize_path(&directory.join(file)) == path;
            next_line_index = if is_edited_file { number.checked_sub(1) } else { None };
        } else if let Some(index) = next_line_index {
            if old_lines.get(index) == Some(&line) {
                replacement = new_lines.get(index).copied();
            }
            next_line_index = Some(index + 1);
        }
        edited.extend([replacement.unwrap_or(line), "\n"]);
    }
    Ok(edited)
}
