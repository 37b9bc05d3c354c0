//! How a unit was compiled.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Identifies a compiled unit and how it was built.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub unit_source: UnitSource,
    /// `None` for a unit that only a sample profile describes.
    pub compiler: Option<CompilerKind>,
    /// `None` for a unit that was not compiled from a known command.
    pub language: Option<Language>,
    /// The source file, the crate root or the build artifact.
    pub source: PathBuf,
    /// The name of the crate that the unit belongs to, for Rust.
    pub crate_name: Option<String>,
    pub is_test: bool,
    /// Whether inlining continues at link time, which this unit's remarks do not cover.
    pub has_link_time_inlining: bool,
    pub lto_scope: LtoScope,
    /// Whether the inline decisions are made with a profile.
    pub uses_profile: bool,
}

impl Origin {
    pub fn is_rust(&self) -> bool {
        self.language == Some(Language::Rust)
    }

    pub fn is_gcc(&self) -> bool {
        self.compiler == Some(CompilerKind::Gcc)
    }

    /// Returns whether one call site can be inlined without an attribute on the callee.
    pub fn can_force_call_site(&self) -> bool {
        !matches!(self.compiler, Some(CompilerKind::Gcc | CompilerKind::Rustc))
    }

    /// Returns whether the unit has CFGs. Otherwise its functions are stubs that have only calls.
    pub fn has_cfg(&self) -> bool {
        self.has_command() || self.unit_source == UnitSource::Gcno
    }

    /// Returns whether a command can compile the unit again.
    pub fn has_command(&self) -> bool {
        matches!(self.unit_source, UnitSource::Command | UnitSource::DefaultFlags)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum CompilerKind {
    Clang,
    Gcc,
    Rustc,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Language {
    C,
    Cxx,
    Rust,
}

/// The source of a unit's data.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum UnitSource {
    /// A replay of the build's command.
    #[default]
    Command,
    /// A compile with default flags.
    DefaultFlags,
    Gcno,
    /// The optimization record of one compilation. It describes only calls.
    OptRecord,
    LtoOptRecord,
    /// A sample profile, with the debug information of the profiled binary.
    Binary,
}

/// The set of units whose functions the build can inline into a unit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum LtoScope {
    #[default]
    Unit,
    /// All codegen units of the same crate.
    Crate,
    /// All units that also have this scope.
    Program,
}
