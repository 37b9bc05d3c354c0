//! Derives compile commands from a build system, for a project without a compilation database.
//!
//! This runs the project's scripts, so it needs trust. It writes only in private directories.

mod configure;
mod entries;
mod make;
mod overlay;
mod producer;
mod shell;

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde::Deserialize;

use self::entries::create_entries;
use self::shell::{needs_expansion, runs_compiler, split_line};
use super::compilation_database::DatabaseEntry;
use super::systems::{BuildSystem, read_cmake_variable};
use crate::config::settings::Settings;
use crate::fs::file_kind::{has_extension, is_source};
use crate::fs::{canonicalize_path, read_text};
use crate::problem::build::{BuildError, DerivationError};
use crate::problem::{Cause, Problem, ProblemKind};
use crate::process::sandbox::Sandbox;
use crate::process::temp_directory::TempDirectory;
use crate::process::{ProcessLimits, Termination, run_sandboxed};

/// The subdirectory of the cache directory that holds the private build directories.
pub(crate) const CONFIGURED_DIRECTORY: &str = "configured";
/// Bounds the output of a Makefile with infinite recursion.
const MAX_OUTPUT_BYTES: u64 = 1 << 30;
/// How many lines of a tool's error are quoted.
const MAX_QUOTED_LINE_COUNT: usize = 4;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DerivedCommands {
    pub system: BuildSystem,
    pub(super) entries: Vec<DatabaseEntry>,
    /// The files, other than build scripts and sources, whose change invalidates the commands.
    pub inputs: BTreeSet<PathBuf>,
}

pub(crate) struct CommandDeriver<'a> {
    root: &'a Path,
    settings: &'a Settings,
    limits: &'a ProcessLimits,
    temp_directory: TempDirectory,
    sandbox: Sandbox,
    inputs: BTreeSet<PathBuf>,
}

struct ToolOutput {
    text: String,
    /// The tool's error, if its exit status is not zero.
    failure: Option<DerivationError>,
}

struct ShellLine {
    /// The candidate working directories, most likely first.
    directories: Vec<PathBuf>,
    text: String,
}

/// Returns the commands from the first of `systems` that succeeds. If all fail, returns the error
/// of the first.
pub fn derive_commands(
    root: &Path,
    settings: &Settings,
    systems: &[BuildSystem],
    cancelled: Arc<AtomicBool>,
) -> Result<DerivedCommands, Problem> {
    let limits =
        ProcessLimits { timeout: settings.get_timeout(), cancelled, on_progress: Arc::new(|_| {}) };
    let mut first_error = None;
    for system in systems {
        match derive_from_system(root, settings, system, &limits) {
            Ok(commands) => return Ok(commands),
            Err(cause) => {
                first_error.get_or_insert_with(|| BuildError::DerivationFailed {
                    script: system.format_script(root),
                    cause,
                    export_command: system.format_export_command(root),
                });
            }
        }
    }
    Err(match first_error {
        Some(error) => error.into_problem(root),
        None => Problem::new(ProblemKind::MissingCommands, root, ""),
    })
}

fn derive_from_system(
    root: &Path,
    settings: &Settings,
    system: &BuildSystem,
    limits: &ProcessLimits,
) -> Result<DerivedCommands, DerivationError> {
    let temp_directory = TempDirectory::new().map_err(DerivationError::TempDirectory)?;
    let sandbox = Sandbox {
        read_only: [root].into_iter().chain(system.get_directory()).map(PathBuf::from).collect(),
        writable: vec![canonicalize_path(temp_directory.path())],
    };
    let mut deriver =
        CommandDeriver { root, settings, limits, temp_directory, sandbox, inputs: BTreeSet::new() };
    let entries = match system {
        BuildSystem::Ninja(directory) => deriver.derive_from_ninja(directory),
        BuildSystem::CMakeMakefiles(directory) => deriver.derive_from_cmake_makefiles(directory),
        BuildSystem::Make(directory) => deriver.derive_from_makefile(directory),
        BuildSystem::CMakeSource(directory) | BuildSystem::MesonSource(directory) => {
            deriver.configure_privately(system, directory)
        }
        BuildSystem::Unsupported { .. } => Err(DerivationError::UnsupportedSystem),
    }?;
    if entries.is_empty() {
        return Err(DerivationError::NoCommands);
    }
    Ok(DerivedCommands { system: system.clone(), entries, inputs: deriver.inputs })
}

impl CommandDeriver<'_> {
    fn derive_from_ninja(&self, directory: &Path) -> Result<Vec<DatabaseEntry>, DerivationError> {
        #[derive(Deserialize)]
        struct Edge {
            command: String,
            output: PathBuf,
        }
        let program =
            read_cmake_variable(directory, "CMAKE_MAKE_PROGRAM").unwrap_or("ninja".into());
        let output = self
            .run_tool(Command::new(program).current_dir(directory).args(["-t", "compdb", "-x"]))?;
        if let Some(failure) = output.failure {
            return Err(failure);
        }
        let edges: Vec<Edge> =
            serde_json::from_str(&output.text).map_err(DerivationError::MalformedNinjaOutput)?;
        // A `.ddi` file is the result of scanning a source for its imports.
        let lines = edges
            .into_iter()
            .filter(|edge| !has_extension(&edge.output, &["ddi"]))
            .map(|edge| ShellLine { directories: vec![directory.into()], text: edge.command });
        self.extract_entries(lines.collect())
    }

    /// Returns one entry for each source file or precompiled header that `lines` compile.
    fn extract_entries(
        &self,
        lines: Vec<ShellLine>,
    ) -> Result<Vec<DatabaseEntry>, DerivationError> {
        let mut entries = Vec::new();
        for ShellLine { directories, text } in lines {
            for command in split_line(&text) {
                let Some(mut words) =
                    shlex::split(&command.text).filter(|words| runs_compiler(words))
                else {
                    continue;
                };
                // A recursive make that prints no exit message cannot be distinguished from its
                // parent.
                let has_source = |directory: &PathBuf| {
                    words
                        .iter()
                        .any(|word| is_source(word.as_ref()) && directory.join(word).exists())
                };
                let candidates = directories
                    .iter()
                    .map(|directory| directory.join(&command.directory).components().collect());
                let Some(directory) =
                    candidates.clone().find(has_source).or_else(|| candidates.clone().next())
                else {
                    continue;
                };
                if needs_expansion(&command.text) && directory.is_dir() {
                    words = self.expand_words(&command.text, &directory)?;
                }
                entries.extend(create_entries(&directory, words));
            }
        }
        Ok(entries)
    }

    /// Returns the words of `text` after shell substitution and globbing.
    fn expand_words(&self, text: &str, directory: &Path) -> Result<Vec<String>, DerivationError> {
        let output = self.run_tool(
            Command::new("sh")
                .current_dir(directory)
                .arg("-c")
                .arg(format!("printf '%s\\0' {text}")),
        )?;
        if let Some(failure) = output.failure {
            return Err(failure);
        }
        Ok(output.text.split_terminator('\0').map(String::from).collect())
    }

    /// Fails if the tool does not start or does not finish.
    fn run_tool(&self, command: &mut Command) -> Result<ToolOutput, DerivationError> {
        let tool = Path::new(command.get_program())
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let convert_error = |error| DerivationError::Spawn { tool: tool.clone(), error };
        let [output, log] = ["output", "log"].map(|file| self.temp_directory.path().join(file));
        command
            .stdout(File::create(&output).map_err(convert_error)?)
            .stderr(File::create(&log).map_err(convert_error)?);
        command
            .env("LC_MESSAGES", "C")
            .env("LANGUAGE", "C")
            .env("TMPDIR", self.temp_directory.path());
        let exceeds_limit =
            || output.metadata().is_ok_and(|metadata| metadata.len() > MAX_OUTPUT_BYTES);
        let status = match run_sandboxed(command, self.limits, &self.sandbox, exceeds_limit)
            .map_err(convert_error)?
        {
            Termination::Exited(status) => status,
            Termination::StoppedEarly => {
                return Err(DerivationError::OutputTooLarge { tool, max_bytes: MAX_OUTPUT_BYTES });
            }
            Termination::Cancelled => return Err(DerivationError::Cancelled),
            Termination::TimedOut => {
                return Err(DerivationError::Timeout {
                    tool,
                    seconds: self.limits.timeout.as_secs(),
                });
            }
        };
        let text = read_text(&output).map_err(convert_error)?;
        let log = read_text(&log).map_err(convert_error)?;
        let failure = (!status.success()).then(|| {
            let error = extract_first_error(&log).or_else(|| extract_first_error(&text));
            DerivationError::ToolFailed { tool, message: error.unwrap_or(status.to_string()) }
        });
        Ok(ToolOutput { text, failure })
    }
}

/// Returns the first error in `log`, joined into one line.
fn extract_first_error(log: &str) -> Option<String> {
    let is_error =
        |line: &str| ["Error", "ERROR", "error:", "***"].iter().any(|marker| line.contains(marker));
    let lines = log
        .lines()
        .skip_while(|line| !is_error(line))
        .map(str::trim)
        .take_while(|line| !line.is_empty());
    Some(lines.take(MAX_QUOTED_LINE_COUNT).collect::<Vec<_>>().join(" "))
        .filter(|error| !error.is_empty())
}
