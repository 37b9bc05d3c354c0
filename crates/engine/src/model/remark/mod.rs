//! Optimization remarks: what the compiler's passes report about a source location.

pub mod inline;
pub mod inline_cause;

use serde::{Deserialize, Serialize};

use self::inline::{GccInlineParams, InlineDecision};
use super::function::Position;

/// The final result of one optimization at one location in one function.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Remark {
    Inline(InlineDecision),
}

impl Remark {
    pub fn position(&self) -> Position {
        match self {
            Remark::Inline(decision) => decision.position,
        }
    }

    pub fn as_inline(&self) -> Option<&InlineDecision> {
        match self {
            Remark::Inline(decision) => Some(decision),
        }
    }
}

/// The optimization remarks of one translation unit.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Remarks {
    /// The files that positions refer to, with the paths as the compiler wrote them.
    pub files: Vec<String>,
    pub items: Vec<Remark>,
    /// The start position of each function, where an optimization record gives it.
    pub definitions: Vec<(String, Position)>,
    /// For GCC's optimization records: the decisions without a source location. These include all
    /// missed inlines at link time.
    pub without_location: Option<Vec<InlineDecision>>,
    /// GCC's inline limits under the unit's flags.
    pub gcc_params: Option<GccInlineParams>,
    pub skipped: SkippedRemarks,
}

impl Remarks {
    pub fn iter_inline_decisions(&self) -> impl Iterator<Item = &InlineDecision> {
        self.items.iter().filter_map(Remark::as_inline)
    }
}

/// The numbers of inline remarks that were read and produced no decision, by cause.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SkippedRemarks {
    /// The call has no debug location, or has line 0.
    pub without_location: usize,
    /// The remark is incomplete, or cannot be parsed.
    pub malformed: usize,
    /// rustc's remarks on the code of the standard library and of dependencies.
    pub external: usize,
}

impl std::ops::AddAssign for SkippedRemarks {
    fn add_assign(&mut self, other: SkippedRemarks) {
        self.without_location += other.without_location;
        self.malformed += other.malformed;
        self.external += other.external;
    }
}
