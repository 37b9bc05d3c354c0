//! Identifies the compiler of an object file or executable by its embedded version string.

use std::fmt;
use std::path::Path;

use memchr::memmem;

use crate::fs::try_read_file;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Producer {
    pub is_clang: bool,
    version: Vec<u32>,
}

impl Producer {
    /// Reads the producer of the file at `path`. An executable also contains startup code from the
    /// system's GCC, so clang has priority, and then the highest version.
    pub fn read(path: &Path) -> Option<Producer> {
        let content = try_read_file(path)?;
        let parse_version = |text: &[u8]| {
            let length = text.iter().position(|byte| !byte.is_ascii_digit() && *byte != b'.')?;
            str::from_utf8(&text[..length])
                .ok()?
                .split('.')
                .map(|part| part.parse().ok())
                .collect::<Option<Vec<u32>>>()
        };
        let list_suffixes = |marker: &'static str| {
            memmem::find_iter(&content, marker).map(|index| &content[index + marker.len()..])
        };
        let clang = list_suffixes("clang version ")
            .filter_map(|text| Some(Producer { is_clang: true, version: parse_version(text)? }));
        let gcc = list_suffixes("GCC: (").filter_map(|text| {
            let version = parse_version(&text[memmem::find(text, b") ")? + 2..])?;
            Some(Producer { is_clang: false, version })
        });
        clang.chain(gcc).max()
    }

    /// Returns the possible executable names of the C driver if `is_c`, and of the C++ driver
    /// otherwise.
    pub fn list_program_names(&self, is_c: bool) -> [String; 2] {
        let name = match (self.is_clang, is_c) {
            (true, true) => "clang",
            (true, false) => "clang++",
            (false, true) => "gcc",
            (false, false) => "g++",
        };
        [name.into(), format!("{name}-{}", self.version[0])]
    }
}

impl fmt::Display for Producer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let version: Vec<_> = self.version.iter().map(u32::to_string).collect();
        write!(f, "{} {}", if self.is_clang { "clang" } else { "GCC" }, version.join("."))
    }
}
