//! Converts the entries of a compilation database into one command for each source file.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::CompileCommand;
use super::compile_flags::CompileFlags;
use super::compile_flags::launcher::CompilerCommandLine;
use super::modules::resolve_imports;
use super::precompiled_headers::replace_with_headers;
use crate::config::settings::Settings;
use crate::fs::{canonicalize_path, display_path, read_text};
use crate::problem::build::{BuildError, BuildFileError, EntryError};
use crate::problem::{Cause, Problem};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DatabaseEntry {
    pub directory: PathBuf,
    pub file: PathBuf,
    pub command: Option<String>,
    pub arguments: Option<Vec<String>>,
}

/// Statistics of the database entries. Each entry in `read` that no other field counts is a
/// translation unit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct EntryCounts {
    pub read: usize,
    pub other_language: usize,
    pub precompiled_headers: usize,
    /// Additional commands for a source file that already has one.
    pub duplicate: usize,
    /// Each malformed entry is reported as a `Problem`.
    pub malformed: usize,
}

#[derive(Default)]
pub(super) struct SelectedCommands {
    /// Keyed by the canonical path of the source file.
    pub by_source: BTreeMap<PathBuf, CompileCommand>,
    pub counts: EntryCounts,
    pub problems: Vec<Problem>,
}

/// Returns the entries of the database at `path`, with an error for each malformed entry. Fails
/// only if the whole file is unusable.
pub(super) fn read_entries(
    path: &Path,
) -> Result<Vec<Result<DatabaseEntry, EntryError>>, BuildFileError> {
    let values: Vec<Value> = serde_json::from_str(&read_text(path)?)?;
    let parse_entry = |value: Value| {
        let entry: DatabaseEntry = serde_json::from_value(value)?;
        Ok(DatabaseEntry { directory: path.with_file_name("").join(&entry.directory), ..entry })
    };
    Ok(values.into_iter().map(parse_entry).collect())
}

impl DatabaseEntry {
    pub fn new(directory: &Path, file: &str, arguments: Vec<String>) -> DatabaseEntry {
        DatabaseEntry {
            directory: directory.into(),
            file: file.into(),
            command: None,
            arguments: Some(arguments),
        }
    }

    /// Parses the entry's command line and applies `settings`.
    pub fn parse(&self, settings: &Settings) -> Result<CompileCommand, EntryError> {
        let words = match (&self.arguments, &self.command) {
            (Some(arguments), _) => arguments.clone(),
            (None, Some(command)) => shlex::split(command)
                .ok_or_else(|| EntryError::UnterminatedQuote { name: "`command`".into() })?,
            (None, None) => return Err(EntryError::MissingCommand),
        };
        let mut command_line =
            CompilerCommandLine::parse(&words).ok_or(EntryError::EmptyCommand)?;
        command_line.arguments.extend(settings.flags.iter().cloned());
        if let Some(compiler) = &settings.compiler {
            command_line.compiler.clone_from(compiler);
        }
        let directory = if command_line.directory.as_os_str().is_empty() {
            self.directory.clone()
        } else {
            canonicalize_path(&self.directory.join(&command_line.directory))
        };
        let mut file = self.directory.join(&self.file);
        if directory != self.directory && !file.exists() {
            file = directory.join(&self.file);
        }
        let flags = CompileFlags::parse(&directory, &file, command_line)?;
        Ok(CompileCommand {
            source: canonicalize_path(&directory.join(&flags.source)),
            directory,
            flags,
            imports: Vec::new(),
            is_guessed: false,
            has_clang_gcno: false,
        })
    }
}

/// Selects one command for each source file. `name` identifies the origin of `entries` in messages.
pub(super) fn select_commands(
    root: &Path,
    name: &str,
    entries: impl IntoIterator<Item = Result<DatabaseEntry, EntryError>>,
    settings: &Settings,
) -> SelectedCommands {
    let mut commands = SelectedCommands::default();
    let mut header_commands = Vec::new();
    for entry in entries {
        commands.counts.read += 1;
        let (file, parsed) = match entry {
            Ok(entry) => (Some(entry.directory.join(&entry.file)), entry.parse(settings)),
            Err(cause) => (None, Err(cause)),
        };
        match parsed {
            Ok(command) if command.flags.precompiles_header() => header_commands.push(command),
            Ok(command) if !command.flags.is_c_or_cpp() => commands.counts.other_language += 1,
            Ok(command) => commands.insert(command),
            Err(cause) => {
                let number = commands.counts.read;
                let path = file.as_deref().map(canonicalize_path);
                let file = path.as_ref().map(|path| display_path(root, path));
                let subject = path.unwrap_or_else(|| format!("{name}#{number}").into());
                let error =
                    BuildError::MalformedEntry { database: name.into(), number, file, cause };
                commands.counts.malformed += 1;
                commands.problems.push(error.into_problem(subject));
            }
        }
    }
    commands.counts.precompiled_headers = header_commands.len();
    replace_with_headers(commands.by_source.values_mut(), &header_commands);
    resolve_imports(&mut commands.by_source);
    commands
}

impl SelectedCommands {
    /// Adds `command`. Of several commands for one source file, keeps the first that generates
    /// optimized code.
    fn insert(&mut self, command: CompileCommand) {
        let get_rank = |command: &CompileCommand| {
            (!command.flags.generates_no_code, command.flags.is_optimized)
        };
        match self.by_source.entry(command.source.clone()) {
            Entry::Vacant(vacant) => _ = vacant.insert(command),
            Entry::Occupied(mut existing) => {
                self.counts.duplicate += 1;
                if get_rank(&command) > get_rank(existing.get()) {
                    existing.insert(command);
                }
            }
        }
    }
}
