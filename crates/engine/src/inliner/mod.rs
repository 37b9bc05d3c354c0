//! A profile-guided inliner that produces a plan and transforms no code.
//!
//! It is greedy over the call graph: the call with the lowest ratio of growth to time saved is
//! decided first, and the calls that inlining exposes are queued. Sizes and times are in
//! instructions.

mod cost_benefit;
mod cost_model;
mod inline_tree;
mod planner;
mod policy;

use oxc_index::IndexVec;
use serde::Deserialize;

use self::cost_model::CostModel;
use self::planner::Planner;
use self::policy::InlinePolicy;
use crate::model::profile_summary::ProfileSummary;
use crate::model::remark::inline::{GccInlineParams, InlineCost};

oxc_index::define_index_type! { pub struct CallGraphNodeId = u32; }
oxc_index::define_index_type! { pub struct CallGraphEdgeId = u32; }
oxc_index::define_index_type! { pub struct PlannedCallId = u32; }

/// The functions that one compiler invocation sees, and the inline candidates among their calls.
#[derive(Debug, Clone, Default)]
pub struct CallGraph {
    pub nodes: IndexVec<CallGraphNodeId, CallGraphNode>,
    pub sites: IndexVec<CallGraphEdgeId, CallGraphEdge>,
    /// GCC's `max-inline-insns-*` limits. `None` selects LLVM's cost model.
    pub gcc_params: Option<GccInlineParams>,
}

#[derive(Debug, Clone, Default)]
pub struct CallGraphNode {
    /// For a function that several units define, this includes the calls from all of them.
    pub entry_count: u64,
    pub size: u32,
    /// The size of the executed code. Unexecuted code is laid out separately and causes no cache
    /// pressure.
    pub executed_size: u32,
    /// The function has an inline hint.
    pub hinted: bool,
    /// Its out-of-line body is removed once all calls in this graph are inlined.
    pub discardable: bool,
}

#[derive(Debug, Clone)]
pub struct CallGraphEdge {
    /// Breaks ties. It must derive from the program, not from the order of the sites.
    pub id: u64,
    pub caller: CallGraphNodeId,
    pub callee: CallGraphNodeId,
    pub count: u64,
    /// The size of the call sequence, in instructions.
    pub overhead: u32,
    pub forced: bool,
    /// The callee is a frequent target of an indirect call, which remains for the other targets.
    pub speculative: bool,
    pub inline_cost: Option<InlineCost>,
}

/// The planner's settings. Growth limits are in percent. A size of `None` uses the compiler's
/// limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct InlineLimits {
    pub cold_size: Option<u32>,
    pub warm_size: Option<u32>,
    pub hot_size: Option<u32>,
    /// The minimum saving of a hot call per added instruction, in percent of the hot threshold.
    pub least_gain: u32,
    pub caller_growth: u32,
    pub unit_growth: u32,
    pub recursion_depth: u32,
    pub recursion_size: u32,
}

impl Default for InlineLimits {
    fn default() -> InlineLimits {
        InlineLimits {
            cold_size: None,
            warm_size: None,
            hot_size: None,
            least_gain: 12,
            caller_growth: 400,
            unit_growth: 100,
            recursion_depth: 8,
            recursion_size: 450,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Plan {
    /// Every copy of every site. A copy follows its parent.
    pub calls: IndexVec<PlannedCallId, PlannedCall>,
    /// The remaining entry count of each out-of-line body, or `None` if the body is removed.
    pub entry_counts: IndexVec<CallGraphNodeId, Option<f64>>,
    pub size_before: i64,
    pub size_after: i64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PlannedCall {
    pub site: CallGraphEdgeId,
    /// The function that contains this copy.
    pub root: CallGraphNodeId,
    /// The inlined call whose body contains this copy.
    pub parent: Option<PlannedCallId>,
    pub count: f64,
    pub decision: PlanDecision,
}

/// A decision of the planner, with its metrics at the time it was made.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PlanDecision {
    pub outcome: Result<InlineReason, MissReason>,
    /// The first decision has rank 1.
    pub rank: u32,
    /// The executed growth divided by the time saved. A negative value is the reduction in code
    /// size.
    pub badness: f64,
    pub saved: f64,
    /// The growth of the unit. Inlining the last call also removes the callee's body.
    pub growth: i64,
    pub caller_growth: i64,
}

/// Why a call is inlined.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InlineReason {
    Forced,
    NoGrowth,
    LastCall,
    Small,
    Hot,
    Recursion { depth: u32 },
}

/// Why a call is not inlined. Each value is the limit that was exceeded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MissReason {
    ColdSize(i64),
    WarmSize(i64),
    HotSize(i64),
    /// The minimum time saving that would have justified the growth.
    InsufficientGain(u64),
    CallerGrowth(i64),
    UnitGrowth(i64),
    InlineDepth(u32),
    RecursiveCallee,
    RareRecursion,
    RecursionDepth(u32),
    RecursionSize(i64),
}

/// Computes the inline plan for `graph`. The result does not depend on the order of its nodes and
/// sites.
pub fn compute_inline_plan(
    graph: &CallGraph,
    summary: ProfileSummary,
    limits: &InlineLimits,
) -> Plan {
    let policy = graph.gcc_params.map_or(InlinePolicy::Llvm, InlinePolicy::Gcc);
    Planner::new(graph, CostModel::new(policy, summary, limits)).run()
}
