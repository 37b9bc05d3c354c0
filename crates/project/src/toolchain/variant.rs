//! The change that a what-if build tries, and the output of one such build.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hotlens_engine::model::instrumentation_profile::Profile;
use hotlens_engine::model::remark::Remarks;
use rustc_hash::FxHashMap;

use crate::index::compiled::Compiled;

#[derive(Debug, Clone)]
pub enum WhatIfChange {
    /// For clang: forces the calls to `callees` inline, at the line and column `position` or, if it
    /// is `None`, everywhere.
    ForceInline { callees: Vec<String>, position: Option<(u32, u32)> },
    /// For GCC and rustc, which cannot force one call inline: replaces the file at `path` with
    /// `content`, which has the same line numbers.
    Edit { path: PathBuf, content: String },
    Profile {
        llvm_profile: Option<Arc<Profile>>,
        /// Keyed by the path of the source file.
        gcc_profiles: FxHashMap<PathBuf, GcdaProfile>,
    },
}

/// A `.gcda` file.
#[derive(Debug, Clone)]
pub struct GcdaProfile {
    pub path: PathBuf,
    /// Maps the function idents in the file to those that the unit's command assigns.
    pub idents: FxHashMap<u32, u32>,
}

#[derive(Debug, Default)]
pub struct WhatIfOutput {
    pub remarks: Vec<Arc<Compiled<Remarks>>>,
    /// In bytes of machine code.
    pub code_size: u64,
}

/// One of the two builds that are compared. Both take the same steps, so that only the change
/// causes a difference.
#[derive(Clone, Copy)]
pub(super) struct WhatIfVariant<'a> {
    pub change: &'a WhatIfChange,
    /// `false` for the baseline.
    pub is_applied: bool,
    /// The file that holds the edited source or the indexed LLVM profile of `change`.
    pub input: &'a Path,
}
