//! Indexes the inline remarks of one compilation by call site, for the inline planner.

use std::hash::BuildHasher;
use std::sync::OnceLock;

use hotlens_engine::model::function::Position;
use hotlens_engine::model::remark::Remarks;
use hotlens_engine::model::remark::inline::{GccInlineParams, InlineDecision};
use hotlens_project::index::compiled::Compiled;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::memo::Shared;

/// The remarks of a source file, or of all codegen units of a crate.
pub(crate) struct CompilationRemarks {
    units: Vec<Shared<Compiled<Remarks>>>,
    /// The unit and index of each remark, keyed by the hash of its call site, and also by the hash
    /// of its callee if that is declared `inline`.
    by_call: OnceLock<FxHashMap<u64, (usize, usize)>>,
}

impl PartialEq for CompilationRemarks {
    fn eq(&self, other: &CompilationRemarks) -> bool {
        self.units == other.units
    }
}

impl Eq for CompilationRemarks {}

impl CompilationRemarks {
    pub fn new(units: Vec<Shared<Compiled<Remarks>>>) -> CompilationRemarks {
        CompilationRemarks { units, by_call: OnceLock::new() }
    }

    pub fn uses_profile(&self) -> bool {
        self.units.iter().any(|unit| unit.origin.uses_profile)
    }

    pub fn get_gcc_inline_params(&self) -> Option<GccInlineParams> {
        self.units.iter().find_map(|unit| unit.value.gcc_params)
    }

    pub fn find_remark(
        &self,
        position: Position,
        caller: &str,
        callee: &str,
    ) -> Option<&InlineDecision> {
        let &(unit, index) = self.get_index().get(&hash_call_site(position, caller, callee))?;
        self.units[unit].value.items[index].as_inline()
    }

    /// Returns whether `callee` is declared `inline`. GCC reports that only when it evaluates a
    /// call to the function.
    pub fn has_inline_hint(&self, callee: &str) -> bool {
        self.get_index().contains_key(&FxBuildHasher.hash_one(callee))
    }

    fn get_index(&self) -> &FxHashMap<u64, (usize, usize)> {
        self.by_call.get_or_init(|| {
            let mut by_call = FxHashMap::default();
            for (unit, remarks) in self.units.iter().enumerate() {
                for (index, remark) in remarks.value.items.iter().enumerate() {
                    let Some(decision) = remark.as_inline() else { continue };
                    let InlineDecision { position, caller, callee, .. } = decision;
                    if decision.gcc_metrics.is_some_and(|metrics| metrics.is_hinted) {
                        by_call.insert(FxBuildHasher.hash_one(callee.as_str()), (unit, index));
                    }
                    by_call.insert(hash_call_site(*position, caller, callee), (unit, index));
                }
            }
            by_call
        })
    }
}

/// Hashes a call site without its file ID, which differs between compilations.
fn hash_call_site(position: Position, caller: &str, callee: &str) -> u64 {
    FxBuildHasher.hash_one((position.line, position.column, caller, callee))
}
