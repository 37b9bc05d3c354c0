//! Sample profiles: costs by source line, function and call. None of these values is an execution
//! count.

use std::ops::{Add, AddAssign};

use oxc_index::IndexVec;
use rustc_hash::FxHashMap;

use super::function::Position;

oxc_index::define_index_type! { pub struct SampledFunctionId = u32; }

/// A file index and a line number.
pub type FileLine = (u32, u32);

/// A sample count and its total weight. Samples can have different periods, so fractions are
/// computed from `weight`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    pub weight: u64,
    pub samples: u64,
}

impl Add for Cost {
    type Output = Cost;

    fn add(self, other: Cost) -> Cost {
        Cost {
            weight: self.weight.saturating_add(other.weight),
            samples: self.samples.saturating_add(other.samples),
        }
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Cost) {
        *self = *self + other;
    }
}

/// The costs of a line or a function. Each field includes the previous one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Costs {
    /// The cost as the innermost inlined frame.
    pub self_cost: Cost,
    /// Also includes inlined library code, which has no line in the project.
    pub self_with_inlined_library: Cost,
    /// Also includes all inlined code and, if the profile has call stacks, all callees.
    pub total_cost: Cost,
}

impl Add for Costs {
    type Output = Costs;

    fn add(self, other: Costs) -> Costs {
        Costs {
            self_cost: self.self_cost + other.self_cost,
            self_with_inlined_library: self.self_with_inlined_library
                + other.self_with_inlined_library,
            total_cost: self.total_cost + other.total_cost,
        }
    }
}

/// A function, inlined or not.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SampledFunction {
    pub symbol: String,
    /// Its first line, or `None` if it is not defined in the project.
    pub start: Option<FileLine>,
}

/// A line's samples and code size. `samples` is roughly proportional to the execution count times
/// `size`.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct LineSamples {
    pub samples: f64,
    pub size: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallSite {
    pub position: Position,
    pub caller: SampledFunctionId,
    /// `None` for an indirect call.
    pub callee: Option<SampledFunctionId>,
}

/// One copy of a call in the binary: a DWARF inlined subroutine or call site.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DwarfCallSite {
    pub site: CallSite,
    /// The out-of-line function that contains the copy.
    pub containing_function: SampledFunctionId,
    pub inlined: bool,
    /// Its compilation unit also lists the calls that were not inlined.
    pub has_all_call_sites: bool,
}

/// A sample profile. Only project files have file indices, and therefore positions.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TimeProfile {
    /// The profiler's name for the sampled event.
    pub event: String,
    /// The cost of the whole profile, including libraries and the kernel.
    pub total_cost: Cost,
    pub has_stacks: bool,
    pub functions: IndexVec<SampledFunctionId, (SampledFunction, Costs)>,
    pub lines: FxHashMap<FileLine, Costs>,
    pub calls: FxHashMap<CallSite, Cost>,
    pub line_samples: FxHashMap<FileLine, LineSamples>,
    /// The lines on which each function has code.
    pub function_lines: Vec<(SampledFunctionId, FileLine)>,
    pub dwarf_call_sites: Vec<DwarfCallSite>,
}
