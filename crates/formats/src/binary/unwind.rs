//! Stack unwinding on x86-64, from the call frame information in `.eh_frame`.

use std::sync::OnceLock;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, EhFrame, EhFrameOffset, EndianSlice, FrameDescriptionEntry,
    LittleEndian, RegisterRule, UnwindContext, UnwindSection, X86_64,
};
use object::{Architecture, Object, ObjectSection};

type EhFrameReader<'a> = EndianSlice<'a, LittleEndian>;

/// In bytes. It is the frame size of a function that pushes nothing.
const RETURN_ADDRESS_SIZE: i64 = 8;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Registers {
    pub instruction_pointer: u64,
    pub stack_pointer: u64,
    pub frame_pointer: u64,
}

/// How to unwind one frame. Saved-register offsets are relative to the canonical frame address
/// (CFA), the stack pointer before the call.
#[derive(Debug, Clone, Copy)]
pub(crate) struct UnwindRule {
    pub uses_frame_pointer: bool,
    cfa_offset: i64,
    return_address_offset: i64,
    frame_pointer_offset: Option<i64>,
}

impl UnwindRule {
    /// Returns the caller's registers, or `None` if the stack cannot be read or does not advance.
    pub fn unwind_frame(
        self,
        registers: Registers,
        read_memory: impl Fn(u64) -> Option<u64>,
    ) -> Option<Registers> {
        let base =
            if self.uses_frame_pointer { registers.frame_pointer } else { registers.stack_pointer };
        let cfa = base
            .checked_add_signed(self.cfa_offset)
            .filter(|&cfa| cfa > registers.stack_pointer)?;
        let read_saved = |offset| read_memory(cfa.checked_add_signed(offset)?);
        // In an epilogue the frame pointer's slot is below the stack pointer, and the register is
        // already restored.
        let frame_pointer =
            self.frame_pointer_offset.and_then(read_saved).unwrap_or(registers.frame_pointer);
        Some(Registers {
            instruction_pointer: read_saved(self.return_address_offset)?,
            stack_pointer: cfa,
            frame_pointer,
        })
    }
}

pub(crate) struct Unwinder {
    bytes: Vec<u8>,
    bases: BaseAddresses,
    /// The start address of each function and the offset of its frame description entry (FDE),
    /// sorted.
    fde_index: OnceLock<Vec<(u64, usize)>>,
}

impl Unwinder {
    pub fn new(file: &object::File) -> Option<Unwinder> {
        if file.architecture() != Architecture::X86_64 {
            return None;
        }
        let section = file.section_by_name(".eh_frame")?;
        let bases = BaseAddresses::default().set_eh_frame(section.address());
        Some(Unwinder { bytes: section.data().ok()?.into(), bases, fde_index: OnceLock::new() })
    }

    fn get_eh_frame(&self) -> EhFrame<EhFrameReader<'_>> {
        EhFrame::new(&self.bytes, LittleEndian)
    }

    fn get_fde_index(&self) -> &[(u64, usize)] {
        self.fde_index.get_or_init(|| {
            let section = self.get_eh_frame();
            let mut functions = Vec::new();
            let mut entries = section.entries(&self.bases);
            while let Ok(Some(entry)) = entries.next() {
                if let CieOrFde::Fde(partial) = entry
                    && let Ok(function) = partial.parse(EhFrame::cie_from_offset)
                {
                    functions.push((function.initial_address(), function.offset()));
                }
            }
            functions.sort_unstable();
            functions
        })
    }

    fn parse_fde(&self, offset: usize) -> Option<FrameDescriptionEntry<EhFrameReader<'_>>> {
        self.get_eh_frame()
            .fde_from_offset(&self.bases, EhFrameOffset(offset), EhFrame::cie_from_offset)
            .ok()
    }

    pub fn find_rule(&self, address: u64) -> Option<UnwindRule> {
        let functions = self.get_fde_index();
        let &(_, offset) =
            functions[..functions.partition_point(|&(start, _)| start <= address)].last()?;
        let section = self.get_eh_frame();
        let mut context = UnwindContext::new();
        let row = self
            .parse_fde(offset)?
            .unwind_info_for_address(&section, &self.bases, &mut context, address)
            .ok()?;
        let get_saved_offset = |register| {
            if let Some(RegisterRule::Offset(offset)) = row.register(register) {
                Some(offset)
            } else {
                None
            }
        };
        let &CfaRule::RegisterAndOffset {
            register: register @ (X86_64::RSP | X86_64::RBP),
            offset,
        } = row.cfa()
        else {
            return None;
        };
        Some(UnwindRule {
            uses_frame_pointer: register == X86_64::RBP,
            cfa_offset: offset,
            return_address_offset: get_saved_offset(X86_64::RA)?,
            frame_pointer_offset: get_saved_offset(X86_64::RBP),
        })
    }

    /// Returns whether at least half of the project's functions that have a stack frame use a frame
    /// pointer.
    pub fn has_frame_pointers(&self, is_project_address: impl Fn(u64) -> bool) -> bool {
        let section = self.get_eh_frame();
        let mut context = UnwindContext::new();
        // 1 for a function with a frame pointer, -1 for a stack frame without one, and otherwise 0.
        let mut get_vote = |offset| {
            let fde = self.parse_fde(offset)?;
            let mut rows = fde.rows(&section, &self.bases, &mut context).ok()?;
            let mut vote = 0;
            while let Some(row) = rows.next_row().ok()? {
                match *row.cfa() {
                    CfaRule::RegisterAndOffset { register: X86_64::RBP, .. } => return Some(1),
                    CfaRule::RegisterAndOffset { offset, .. } if offset > RETURN_ADDRESS_SIZE => {
                        vote = -1
                    }
                    _ => {}
                }
            }
            Some(vote)
        };
        let project_functions =
            self.get_fde_index().iter().filter(|&&(start, _)| is_project_address(start));
        project_functions.filter_map(|&(_, offset)| get_vote(offset)).sum::<i64>() >= 0
    }
}
