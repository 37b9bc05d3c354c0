//! Decodes the `llvm.instrprof` intrinsics: counter increments and value sites.

use hotlens_formats::llvm::ir::{IrInstruction, IrModule, unescape_bytes};

const INCREMENT_INTRINSIC: &str = "llvm.instrprof.increment";
/// Counts the true arm of a select.
pub(super) const INCREMENT_STEP_INTRINSIC: &str = "llvm.instrprof.increment.step";

/// Maps the slot numbers in a module's increments to the counters of a record.
#[derive(Clone, Copy)]
pub(super) struct CounterLayout {
    pub timestamp_slots: u32,
}

impl CounterLayout {
    /// Returns the index of the counter that an increment or step adds to.
    pub fn get_index(self, increment: &IrInstruction) -> Option<u32> {
        let index = self.read_slot_argument(increment, 3)?;
        (index < self.get_count(increment)?).then_some(index)
    }

    /// Returns the number of counters in the record that `increment` adds to.
    pub fn get_count(self, increment: &IrInstruction) -> Option<u32> {
        self.read_slot_argument(increment, 2)
    }

    fn read_slot_argument(self, increment: &IrInstruction, argument: usize) -> Option<u32> {
        u32::try_from(increment.get_integer_argument(argument)?)
            .ok()?
            .checked_sub(self.timestamp_slots)
    }
}

/// If `instruction` profiles the target of the next indirect call, returns the index of that value
/// site.
pub(super) fn parse_target_site(instruction: &IrInstruction) -> Option<u32> {
    let records_target = instruction.get_intrinsic_name()? == "llvm.instrprof.value.profile"
        && instruction.get_integer_argument(3)? == 0;
    records_target.then_some(instruction.get_integer_argument(4)?.try_into().ok()?)
}

/// Returns the name of the record that `increment` adds to.
pub(super) fn find_record_name(module: &IrModule, increment: &IrInstruction) -> Option<Vec<u8>> {
    Some(unescape_bytes(module.get_global_string(increment.get_global_argument(0)?)?))
}

pub(super) fn is_increment(instruction: &IrInstruction) -> bool {
    instruction.get_intrinsic_name() == Some(INCREMENT_INTRINSIC)
}
