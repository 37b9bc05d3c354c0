//! Makes a replay include a header in place of its precompiled form, which may be missing or
//! stale, and which hides what the unit depends on.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::CompileCommand;
use crate::fs::canonicalize_path;
use crate::fs::file_kind::is_header;

const EXTENSIONS: [&str; 2] = ["gch", "pch"];

/// Replaces each precompiled header in `commands` with its source header. `header_commands` are the
/// commands that precompile a header.
pub(super) fn replace_with_headers<'c>(
    commands: impl Iterator<Item = &'c mut CompileCommand>,
    header_commands: &[CompileCommand],
) {
    let headers: FxHashMap<PathBuf, &Path> = header_commands
        .iter()
        .filter(|command| is_header(&command.source))
        .filter_map(|command| Some((command.get_output()?, command.source.as_path())))
        .collect();
    for CompileCommand { directory, flags, .. } in commands {
        for index in 1..flags.common.len() {
            let value = &flags.common[index];
            let header = match flags.common[index - 1].as_str() {
                "-include-pch" => {
                    let precompiled = canonicalize_path(&directory.join(value));
                    let sibling_header =
                        Some(precompiled.with_extension("")).filter(|header| header.is_file());
                    headers.get(&precompiled).map(PathBuf::from).or(sibling_header)
                }
                // Meson gives GCC only the directory of the precompiled form.
                "-include" if !headers.is_empty() && !directory.join(value).is_file() => {
                    [&*directory]
                        .into_iter()
                        .chain(&flags.include_directories)
                        .flat_map(|search_directory| {
                            EXTENSIONS.map(|extension| {
                                search_directory.join(value).with_added_extension(extension)
                            })
                        })
                        .find_map(|precompiled| {
                            headers.get(&canonicalize_path(&precompiled)).map(PathBuf::from)
                        })
                }
                _ => None,
            };
            if let Some(header) = header {
                flags.common[index - 1] = "-include".into();
                flags.common[index] = header.to_string_lossy().into_owned();
            }
        }
    }
}
