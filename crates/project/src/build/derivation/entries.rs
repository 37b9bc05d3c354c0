//! Converts a compiler command line into database entries, one for each file that it compiles.

use std::path::Path;

use crate::build::compilation_database::DatabaseEntry;
use crate::build::compile_flags::launcher::CompilerCommandLine;
use crate::build::compile_flags::{CompileFlags, takes_separate_value};
use crate::fs::file_kind::{has_extension, is_header, is_source};

/// Returns the entries for the compiler command line `words`.
pub(super) fn create_entries(directory: &Path, mut words: Vec<String>) -> Vec<DatabaseEntry> {
    if words.iter().any(|word| word == "--mode=compile") {
        apply_libtool_options(directory, &mut words);
    }
    let is_compiled = |file: &&String| {
        let flags = CompilerCommandLine::parse(&words).and_then(|command_line| {
            CompileFlags::parse(directory, &directory.join(file), command_line).ok()
        });
        // A command that cannot be parsed is reported when the entries are read.
        flags.is_none_or(|flags| !flags.generates_no_code && flags.source == **file)
    };
    let is_precompiled = words.iter().any(|word| has_extension(word.as_ref(), &["gch", "pch"]));
    let is_input = |index: usize| {
        let path = Path::new(&words[index]);
        !words[index].starts_with('-')
            && !takes_separate_value(&words[index - 1])
            && (is_source(path) || is_precompiled && is_header(path))
    };
    let inputs = (1..words.len()).filter(|&index| is_input(index)).map(|index| &words[index]);
    inputs
        .filter(is_compiled)
        .map(|file| DatabaseEntry::new(directory, file, words.clone()))
        .collect()
}

/// For `-o a.lo`, libtool compiles `.libs/a.o` for a shared library and `a.o` for a static one.
fn apply_libtool_options(directory: &Path, words: &mut Vec<String>) {
    let Some(index) = words.iter().position(|word| has_extension(word.as_ref(), &["lo"])) else {
        return;
    };
    let static_object = Path::new(&words[index]).with_extension("o");
    let shared_object =
        static_object.with_file_name(".libs").join(static_object.file_name().unwrap_or_default());
    let is_static =
        directory.join(&static_object).exists() && !directory.join(&shared_object).exists();
    let object = if is_static { static_object } else { shared_object };
    words.extend(["-o".into(), object.to_string_lossy().into_owned()]);
    if !is_static {
        words.extend(["-fPIC".into(), "-DPIC".into()]);
    }
}
