//! Parses GCC's inlining dumps and optimization records into events.

mod inline_dump;
mod inline_messages;
mod opt_record;

use std::collections::BTreeMap;

use hotlens_engine::model::function::Position;
use hotlens_engine::model::remark::inline::GccInlineMetrics;

pub use self::inline_dump::parse_inline_dumps;
pub use self::opt_record::parse_opt_record;

/// GCC's reason for a callee that is only declared.
pub const NO_BODY_REASON: &str = "function body not available";

/// One inliner message, with the names of source functions instead of GCC's clones.
#[derive(Debug, Clone)]
pub struct InlineEvent {
    pub position: Option<Position>,
    pub caller: String,
    pub callee: String,
    pub is_early: bool,
    pub kind: InlineEventKind,
}

impl InlineEvent {
    pub fn parse_early_growth(&self) -> Option<i32> {
        if !self.is_early {
            return None;
        }
        let InlineEventKind::Missed(message) = &self.kind else { return None };
        let (_, rest) = message.split_once("growth ").or(message.split_once("would grow by "))?;
        rest.split(' ').next()?.parse().ok()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum InlineEventKind {
    /// The callee's body was copied into the caller.
    Copied,
    /// The inliner selected the call. A function that is called once is copied without this event.
    Selected {
        is_forced: bool,
    },
    Missed(String),
}

/// A call that remains after inlining.
pub struct RemainingCall {
    /// The function that finally contains the call. `caller` is the function whose possibly inlined
    /// body contains it.
    pub root: String,
    pub caller: String,
    pub callee: String,
    /// Whether the call targets a `.part` clone that GCC split off the callee.
    pub calls_split_part: bool,
    pub reason: String,
    pub metrics: Option<GccInlineMetrics>,
}

/// The inliner's output for one compile. A miss is never final: the call may be inlined later, or
/// in a function that its caller is inlined into.
#[derive(Default)]
pub struct InlineLog {
    /// The files that positions refer to.
    pub files: Vec<String>,
    /// The start position of each function. Only an optimization record gives it.
    pub definitions: Vec<(String, Position)>,
    pub events: Vec<InlineEvent>,
    /// `None` for an optimization record, because only a dump lists the remaining calls.
    pub remaining_calls: Option<Vec<RemainingCall>>,
    pub metrics: BTreeMap<(Position, String), GccInlineMetrics>,
    pub parameters: BTreeMap<String, i64>,
    /// The number of inline remarks that could not be parsed.
    pub malformed_count: usize,
}
