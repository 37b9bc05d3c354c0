//! Locations in the compiled sources.

use std::path::{Path, PathBuf};

/// A location in a file as it was compiled. Lines and columns are 1-based, as in debug locations.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceLocation {
    pub path: PathBuf,
    pub line: u32,
    pub target: LocationTarget,
}

/// The part of the line that a location refers to.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum LocationTarget {
    Line,
    Function { symbol: String },
    Call { column: u32, callee: Option<String> },
}

impl SourceLocation {
    pub fn from_line(path: &Path, line: u32) -> SourceLocation {
        SourceLocation { path: path.into(), line, target: LocationTarget::Line }
    }

    pub fn from_function(path: &Path, line: u32, symbol: &str) -> SourceLocation {
        SourceLocation {
            path: path.into(),
            line,
            target: LocationTarget::Function { symbol: symbol.into() },
        }
    }
}
