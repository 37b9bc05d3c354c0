//! Inline remarks: the compiler's inline decision for each call.

use serde::{Deserialize, Serialize};

pub use super::Remarks;
use super::inline_cause::InlineCause;
use crate::model::function::Position;

/// The final inline decision for one call in one function. A call is decided again in each function
/// that its caller is inlined into.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct InlineDecision {
    pub position: Position,
    pub caller: String,
    pub callee: String,
    pub inlined: bool,
    pub reason: RemarkReason,
    pub cost: Option<i64>,
    pub threshold: Option<i64>,
    /// The cost and threshold in the planner's terms.
    pub inline_cost: Option<InlineCost>,
    pub gcc_metrics: Option<GccInlineMetrics>,
}

/// GCC's inliner metrics for a call, in GCC's size and time units.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct GccInlineMetrics {
    /// The size of the callee.
    pub size: i32,
    pub time: f32,
    pub growth: i32,
    /// `None` unless the call passed the size limits and was queued.
    pub badness: Option<f32>,
    /// The callee is declared `inline`, so the higher limit applies.
    pub is_hinted: bool,
}

impl InlineDecision {
    /// Creates a decision without cost, threshold or metrics.
    pub fn new(
        position: Position,
        caller: &str,
        callee: &str,
        inlined: bool,
        reason: RemarkReason,
    ) -> InlineDecision {
        InlineDecision {
            position,
            caller: caller.into(),
            callee: callee.into(),
            inlined,
            reason,
            cost: None,
            threshold: None,
            inline_cost: None,
            gcc_metrics: None,
        }
    }

    /// Returns whether the call cannot be inlined at any cost. The planner handles recursion
    /// itself.
    pub fn is_never_inlinable(&self) -> bool {
        !self.inlined
            && self.cost.is_none()
            && self.reason.get_cause().is_some_and(|cause| !cause.depends_on_cost())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RemarkReason {
    BelowThreshold,
    /// rustc inlined the call on MIR, before LLVM.
    MirInliner,
    TooCostly,
    NoDefinition,
    /// Inlining here would stop the caller from being inlined itself.
    CallerWouldGrow,
    /// GCC's early inliner inlined the call, before interprocedural analysis.
    EarlyInliner,
    /// GCC's IPA inliner inlined the call.
    IpaInliner,
    CalledOnce,
    /// GCC split the callee and inlined its header. The remainder is still called.
    PartialInlining,
    /// One of GCC's `--param` limits was reached.
    Limit {
        parameter: String,
        value: Option<i64>,
    },
    /// GCC decided at link time, where it gives no reason.
    LinkTime,
    /// A reason that the compiler gives as text. `message` is only for display.
    Stated {
        cause: InlineCause,
        message: String,
    },
    /// Known only from the profiled binary's debug information, with no remark.
    DebugInfo,
}

impl RemarkReason {
    pub fn get_cause(&self) -> Option<InlineCause> {
        match self {
            RemarkReason::Stated { cause, .. } => Some(*cause),
            _ => None,
        }
    }
}

/// GCC's exclusive limits on the growth of a hot call. No other call may grow the unit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct GccInlineParams {
    pub max_insns_auto: u32,
    pub max_insns_single: u32,
    /// Scales both limits, in percent, for a call that executes in most invocations of its caller.
    pub frequent_call_percent: u32,
}

impl Default for GccInlineParams {
    /// Returns the values at `-O2`.
    fn default() -> GccInlineParams {
        GccInlineParams { max_insns_auto: 15, max_insns_single: 70, frequent_call_percent: 200 }
    }
}

/// The compiler's cost analysis of a call, without a profile.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct InlineCost {
    /// The growth after folding constant arguments, including what the compiler had inlined into
    /// the callee.
    pub growth: i32,
    pub threshold: i32,
}
