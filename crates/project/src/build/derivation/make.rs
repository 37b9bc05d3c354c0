//! Derives compile commands from a dry run of GNU Make.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use xxhash_rust::xxh3::xxh3_128;

use super::overlay::Overlay;
use super::producer::Producer;
use super::{CommandDeriver, ShellLine};
use crate::build::CompileCommand;
use crate::build::compilation_database::DatabaseEntry;
use crate::build::compiler_locator::locate_compiler;
use crate::build::systems::{CMAKE_LAST_MAKEFILE, read_cmake_variable};
use crate::cache::store::CACHE;
use crate::fs::display_path;
use crate::fs::file_stamp::FileStamp;
use crate::problem::build::DerivationError;

/// A makefile that every make process reads first. It prints the working directory, which a
/// Makefile cannot disable as it can `--print-directory`. `MAKE_RESTARTS` stops `--always-make`
/// from remaking the makefiles, which make does even in a dry run.
const PRELUDE: &str = "$(info hotlens-directory $(MAKELEVEL) $(CURDIR))\n\
    export MAKE_RESTARTS := 1\nMAKEFILE_LIST :=\n";
const DIRECTORY_MARKER: &str = "hotlens-directory ";

impl CommandDeriver<'_> {
    /// CMake's Makefiles change only when it generates them all, and a dry run of them writes
    /// nothing.
    pub(super) fn derive_from_cmake_makefiles(
        &mut self,
        directory: &Path,
    ) -> Result<Vec<DatabaseEntry>, DerivationError> {
        let stamp = FileStamp::from_path(&directory.join("CMakeFiles").join(CMAKE_LAST_MAKEFILE));
        let key = xxh3_128(format!("makefiles {directory:?} {stamp:?}").as_bytes());
        if let Some(entries) = CACHE.get(key) {
            return Ok(entries);
        }
        let program = read_cmake_variable(directory, "CMAKE_MAKE_PROGRAM").unwrap_or("make".into());
        let entries = self.run_make(&program, directory, &[])?;
        CACHE.put(key, &entries);
        Ok(entries)
    }

    pub(super) fn derive_from_makefile(
        &mut self,
        directory: &Path,
    ) -> Result<Vec<DatabaseEntry>, DerivationError> {
        let overlay =
            Overlay::create(&self.temp_directory.path().join("overlay"), &[self.root, directory])
                .map_err(DerivationError::PrivateCopy)?;
        let derive = |arguments: &[String]| -> Result<Vec<_>, _> {
            match self.run_make("make", &overlay.map_path(directory), arguments) {
                Ok(entries) => {
                    Ok(entries.iter().map(|entry| overlay.restore_entry(entry)).collect())
                }
                Err(error) => Err(overlay.restore_error(error)),
            }
        };
        let mut arguments = self.settings.make_arguments.clone();
        // The default goal may only print a usage message.
        let mut entries = derive(&arguments).or_else(|cause| {
            arguments.push("all".into());
            derive(&arguments).map_err(|_| cause)
        })?;

        // Only the output files show that the user ran `make CC=clang`.
        let (overrides, outputs) = self.find_compiler_overrides(&entries)?;
        if !overrides.is_empty() {
            entries = derive(&[&arguments[..], &overrides].concat())?;
            if !self.find_compiler_overrides(&entries)?.0.is_empty() {
                return Err(DerivationError::IgnoredOverrides { overrides });
            }
        }
        self.inputs.extend(outputs);
        Ok(entries)
    }

    /// Returns the `CC` and `CXX` assignments that select the compilers of the existing output
    /// files, and the output files that were inspected.
    fn find_compiler_overrides(
        &self,
        entries: &[DatabaseEntry],
    ) -> Result<(Vec<String>, BTreeSet<PathBuf>), DerivationError> {
        let commands: Vec<CompileCommand> =
            entries.iter().filter_map(|entry| entry.parse(self.settings).ok()).collect();
        let mut overrides = Vec::new();
        let mut outputs = BTreeSet::new();
        for (variable, is_c) in [("CC", true), ("CXX", false)] {
            let assignment = format!("{variable}=");
            if self.settings.compiler.is_some()
                || self.settings.make_arguments.iter().any(|word| word.starts_with(&assignment))
            {
                continue;
            }
            let language_commands = commands.iter().filter(|command| command.flags.is_c() == is_c);
            let with_outputs =
                language_commands.filter_map(|command| Some((command, command.get_output()?)));
            let newest = with_outputs
                .max_by_key(|(_, output)| FileStamp::from_path(output).map(|stamp| stamp.modified));
            let Some((command, output)) = newest else { continue };
            outputs.insert(output.clone());
            let Some(expected) = Producer::read(&output) else { continue };
            let is_expected =
                |program: &Path| self.identify_compiler(program).as_ref() == Some(&expected);
            if locate_compiler(command).is_ok_and(|program| is_expected(&program)) {
                continue;
            }
            let installed = expected
                .list_program_names(is_c)
                .into_iter()
                .find(|name| is_expected(Path::new(name)));
            let name = installed.ok_or_else(|| DerivationError::UnknownProducer {
                output: display_path(self.root, &output),
                producer: expected.to_string(),
                compiler: command.flags.compiler.clone(),
                variable,
            })?;
            overrides.push(format!("{variable}={name}"));
        }
        Ok((overrides, outputs))
    }

    fn identify_compiler(&self, program: &Path) -> Option<Producer> {
        let object = self.temp_directory.path().join("empty.o");
        let mut command = Command::new(program);
        command.env("CCACHE_DISABLE", "1").args(["-x", "c", "-c", "-", "-o"]).arg(&object);
        if self.run_tool(&mut command).ok()?.failure.is_some() {
            return None;
        }
        Producer::read(&object)
    }

    fn run_make(
        &self,
        program: &str,
        directory: &Path,
        arguments: &[String],
    ) -> Result<Vec<DatabaseEntry>, DerivationError> {
        let prelude = self.temp_directory.path().join("prelude.mk");
        std::fs::write(&prelude, PRELUDE).map_err(DerivationError::TempDirectory)?;
        let mut command = Command::new(program);
        command.current_dir(directory).env("PWD", directory).args(arguments);
        command.args([
            "--dry-run",
            "--always-make",
            "--keep-going",
            "--print-directory",
            "--jobs=1",
        ]);
        command
            .env("MAKEFILES", prelude.to_string_lossy().replace(' ', "\\ "))
            .env("MAKE_RESTARTS", "1");
        for variable in ["MAKEFLAGS", "GNUMAKEFLAGS", "MAKELEVEL"] {
            command.env_remove(variable);
        }
        // A dry run fails at each library that a recursive make has not really built.
        let output = self.run_tool(&mut command)?;
        let entries = self.extract_entries(split_output(&output.text, directory))?;
        if entries.is_empty() {
            return Err(output.failure.unwrap_or(DerivationError::EmptyDryRun));
        }
        Ok(entries)
    }
}

/// Splits make's `output` into recipe lines, each with its candidate working directories.
fn split_output(output: &str, top_directory: &Path) -> Vec<ShellLine> {
    // The working directory of each make process that may still be running, indexed by `MAKELEVEL`.
    let mut directories = vec![top_directory.to_path_buf()];
    let mut lines = Vec::new();
    let parse_marker = |line: &str| {
        let (level, directory) = line.strip_prefix(DIRECTORY_MARKER)?.split_once(' ')?;
        Some((level.parse::<usize>().ok()?, PathBuf::from(directory)))
    };
    let parse_leaving_level = |line: &str| {
        let (program, _) = line.split_once("]: Leaving directory ")?;
        program.rsplit_once('[')?.1.parse::<usize>().ok()
    };
    for line in output.replace("\\\n", " ").lines() {
        if let Some((level, directory)) = parse_marker(line) {
            directories.truncate(level);
            directories.push(directory);
        } else if let Some(level) = parse_leaving_level(line) {
            directories.truncate(level.max(1));
        } else {
            lines.push(ShellLine {
                directories: directories.iter().rev().cloned().collect(),
                text: line.into(),
            });
        }
    }
    lines
}
