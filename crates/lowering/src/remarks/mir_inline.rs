//! Derives remarks for rustc's MIR inliner, which emits none.

use hotlens_engine::model::function::Position;
use hotlens_engine::model::remark::inline::{InlineDecision, RemarkReason};
use hotlens_engine::model::remark::{Remark, Remarks};
use hotlens_engine::model::unit::Unit;

/// Adds a decision for each call that the front end inlined in `unit`.
pub fn add_mir_inlining(remarks: &mut Remarks, unit: &Unit) {
    for function in &unit.functions {
        for call in function.calls.iter().filter(|call| call.inlined_early) {
            let Some((position, callee)) = call.position.zip(call.callee.clone()) else {
                continue;
            };
            let name = &unit.files[position.file as usize];
            let file = remarks.files.iter().position(|known| known == name).unwrap_or_else(|| {
                remarks.files.push(name.clone());
                remarks.files.len() - 1
            });
            let position = Position { file: file as u32, ..position };
            remarks.items.push(Remark::Inline(InlineDecision::new(
                position,
                &function.symbol,
                &callee,
                true,
                RemarkReason::MirInliner,
            )));
        }
    }
}
