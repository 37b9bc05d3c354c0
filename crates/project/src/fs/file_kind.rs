//! Classifies files by their names.

use std::path::Path;

const SOURCE_EXTENSIONS: [&str; 8] = ["c", "cc", "cp", "cpp", "cxx", "c++", "C", "CPP"];
const MODULE_EXTENSIONS: [&str; 6] = ["cppm", "ccm", "cxxm", "c++m", "ixx", "mpp"];
const HEADER_EXTENSIONS: [&str; 10] =
    ["h", "hh", "hpp", "hxx", "h++", "inc", "inl", "ipp", "tcc", "def"];
/// Includes assembly files, which a replay also omits.
const LINKER_INPUT_EXTENSIONS: [&str; 10] =
    ["o", "obj", "lo", "a", "la", "lib", "so", "dylib", "s", "S"];

pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|extension| extensions.iter().any(|known| extension == *known))
}

pub fn is_source(path: &Path) -> bool {
    has_extension(path, &SOURCE_EXTENSIONS) || is_module_interface(path)
}

pub(crate) fn is_module_interface(path: &Path) -> bool {
    has_extension(path, &MODULE_EXTENSIONS)
}

pub fn is_header(path: &Path) -> bool {
    has_extension(path, &HEADER_EXTENSIONS)
}

pub(crate) fn is_linker_input(path: &Path) -> bool {
    has_extension(path, &LINKER_INPUT_EXTENSIONS)
}
