//! A function as the source has it: its CFG, calls and branches before optimization.

use oxc_index::IndexVec;
use serde::{Deserialize, Serialize};

use super::cfg_counts::CfgElement;
use crate::branch_probability::Estimate;
use crate::cfg::graph::{BlockId, EdgeId, Graph};

oxc_index::define_index_type! { pub struct FunctionId = u32; }
oxc_index::define_index_type! { pub struct CallId = u32; }

/// Lines and byte columns start at 1. Column 0 is the whole line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Position {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Linkage {
    /// Visible only in its unit.
    Internal,
    /// Defined by many units, of which the linker keeps one.
    LinkOnce,
    External,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Function {
    pub symbol: String,
    /// The unqualified name, with template or generic arguments. Empty if the function is not
    /// displayed.
    pub name: String,
    /// `None` if the function is compiler-generated or has no debug information.
    pub position: Option<Position>,
    pub linkage: Linkage,
    pub is_optimized: bool,
    pub inline_attribute: InlineAttribute,
    /// It has the `cold` attribute.
    pub marked_cold: bool,
    /// It is a leaf function that the front end inlines. Other copies may have been optimized out
    /// entirely.
    pub may_be_optimized_out: bool,
    pub graph: Graph,
    pub estimate: Estimate,
    /// The blocks that have code on each line, sorted. Columns are 0.
    pub lines: Vec<(Position, BlockId)>,
    pub branches: Vec<Branch>,
    pub calls: IndexVec<CallId, Call>,
    /// The exits that only an exception or a panic reaches, most likely first.
    pub unlikely_exits: Vec<BlockId>,
    pub mir_inlinees: Vec<MirInlinedFunction>,
}

/// The inlining attribute of a function or a call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum InlineAttribute {
    #[default]
    None,
    Hint,
    Always,
    Never,
}

impl Function {
    /// Iterates over the entries of `lines` that are in the file of the function's definition.
    pub fn iter_lines_in_defining_file(&self) -> impl Iterator<Item = (u32, BlockId)> {
        let file = self.position.map(|start| start.file);
        self.lines
            .iter()
            .filter(move |(position, _)| Some(position.file) == file)
            .map(|&(position, block)| (position.line, block))
    }

    /// Splits `name` into the base name and the template or generic arguments.
    pub fn split_name(&self) -> (&str, &str) {
        self.name.split_at(self.name.find('<').unwrap_or(self.name.len()))
    }
}

/// A function that rustc inlined on MIR, before any CFG was dumped. It is displayed as a separate
/// function, and its counts are taken from its caller's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MirInlinedFunction {
    pub function: FunctionId,
    /// The caller's CFG element for each block. Only the entry block's can be `None`.
    pub caller_elements: IndexVec<BlockId, Option<CfgElement>>,
    pub edges: IndexVec<EdgeId, EdgeId>,
    /// Each call as (id in the caller, id in this function).
    pub calls: Vec<(CallId, CallId)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub block: BlockId,
    pub position: Option<Position>,
    /// `None` for an indirect call.
    pub callee: Option<String>,
    /// The front end has inlined it.
    pub inlined_early: bool,
}

/// A source-level branch: `a && b` is one branch, although it has two conditional jumps.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    pub kind: BranchKind,
    pub position: Position,
    /// The block that executes once per evaluation of the branch.
    pub head: BlockId,
    /// The cases of a switch; otherwise only the arm that is taken when the condition holds.
    pub arms: Vec<Arm>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum BranchKind {
    If,
    Loop,
    Switch,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Arm {
    pub edges: Vec<EdgeId>,
    /// Where the arm's code starts.
    pub line: Option<u32>,
}
