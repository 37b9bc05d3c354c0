//! Expands `@FILE` arguments and clang's `--config` files, so that their options are filtered too.

use std::path::{Path, PathBuf};

use crate::fs::{canonicalize_path, read_text};
use crate::problem::build::EntryError;

const MAX_RESPONSE_FILES: usize = 256;

/// Returns the expanded arguments, and adds each file that they name to `files`.
pub(super) fn expand_response_files(
    directory: &Path,
    arguments: Vec<String>,
    files: &mut Vec<PathBuf>,
) -> Result<Vec<String>, EntryError> {
    let mut pending = insert_configuration_files(directory, arguments, files)?;
    let mut expanded = Vec::new();
    pending.reverse();
    while let Some(argument) = pending.pop() {
        let Some(name) = argument.strip_prefix('@') else {
            expanded.push(argument);
            continue;
        };
        let path = canonicalize_path(&directory.join(name));
        match read_text(&path) {
            Ok(text) => pending.extend(split_options(&text, name)?.into_iter().rev()),
            // CMake writes it during the build. The imports are found without it.
            Err(_) if name.ends_with(".modmap") => {}
            // As for the compiler, a name that is not a file is an ordinary argument.
            Err(_) => expanded.push(argument.clone()),
        }
        files.push(path);
        if files.len() > MAX_RESPONSE_FILES {
            return Err(EntryError::TooManyResponseFiles { argument, limit: MAX_RESPONSE_FILES });
        }
    }
    Ok(expanded)
}

/// The options of a configuration file precede those of the command line. A bare name is left to
/// clang, which searches its own directories for it.
fn insert_configuration_files(
    directory: &Path,
    arguments: Vec<String>,
    files: &mut Vec<PathBuf>,
) -> Result<Vec<String>, EntryError> {
    let mut configured_options = Vec::new();
    let mut other_arguments = Vec::new();
    let mut arguments = arguments.into_iter();
    while let Some(mut argument) = arguments.next() {
        if argument == "--config" {
            argument = format!("--config={}", arguments.next().unwrap_or_default());
        }
        let Some(name) = argument.strip_prefix("--config=").filter(|name| name.contains('/'))
        else {
            other_arguments.push(argument);
            continue;
        };
        let path = canonicalize_path(&directory.join(name));
        let text = read_text(&path).map_err(|error| EntryError::UnreadableConfigurationFile {
            name: name.into(),
            error,
        })?;
        let parent = path.parent().unwrap_or(directory);
        for option in split_options(&text, name)? {
            let option = option.replace("<CFGDIR>", &parent.to_string_lossy());
            configured_options.push(match option.strip_prefix('@') {
                Some(included) => format!("@{}", parent.join(included).display()),
                None => option,
            });
        }
        files.push(path);
    }
    configured_options.extend(other_arguments);
    Ok(configured_options)
}

fn split_options(text: &str, name: &str) -> Result<Vec<String>, EntryError> {
    shlex::split(&text.replace('\r', ""))
        .ok_or_else(|| EntryError::UnterminatedQuote { name: name.into() })
}
