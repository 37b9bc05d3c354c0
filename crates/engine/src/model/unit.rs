//! The model of a translation unit, built from one compiler invocation.
//!
//! A unit has two sets of CFGs. Each [`Function`] has the source-level CFG, which users see. Each
//! [`InstrumentedFunction`] has the CFG at the time of instrumentation, when the compiler may have
//! merged blocks and inlined calls. A `BodyCopy` maps between the two.

use std::ops::RangeInclusive;

use oxc_index::IndexVec;
use serde::{Deserialize, Serialize};

use super::function::{Function, FunctionId};
use super::instrumentation_profile::{InstrumentationKind, NameHash};
use super::instrumented::InstrumentedFunction;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Unit {
    pub instrumentation: InstrumentationKind,
    /// The major compiler versions with the same counter placement.
    pub compiler_versions: Option<RangeInclusive<u32>>,
    /// The compiler's name and version.
    pub producer: String,
    /// For a unit read from a `.gcno` file: the stamp that ties it to the `.gcda` files of the same
    /// compilation.
    pub stamp: Option<u32>,
    /// The files that positions refer to, with the paths as the compiler wrote them.
    pub files: Vec<String>,
    pub functions: IndexVec<FunctionId, Function>,
    pub instrumented_functions: Vec<InstrumentedFunction>,
    /// GCC's ident of each thunk, with the record name of the function that it forwards to.
    pub thunks: Vec<(u32, NameHash)>,
}

impl InstrumentedFunction {
    /// Returns every source function that the record has counts for, sorted.
    pub fn list_source_functions(&self, unit: &Unit) -> Vec<FunctionId> {
        if let Some(counted_function) = self.counted_function {
            return vec![counted_function];
        }
        let callers = self.copies.iter().map(|copy| copy.function);
        let inlinees = callers
            .clone()
            .flat_map(|caller| &unit.functions[caller].mir_inlinees)
            .map(|inlinee| inlinee.function);
        let mut functions: Vec<FunctionId> = callers.chain(inlinees).collect();
        functions.sort_unstable();
        functions.dedup();
        functions
    }
}
