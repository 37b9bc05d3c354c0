//! Builds the call stack of a sample, from its frame pointer chain or by DWARF unwinding.

use rustc_hash::FxHashMap;

use super::address_spaces::AddressSpace;
use super::events::PerfSample;
use crate::sampling::Resolver;
use crate::sampling::symbolizer::{FileAddress, Symbolizer};

/// In a call chain, the addresses after this marker are in user space.
const PERF_CONTEXT_USER: u64 = -512i64 as u64;
const MAX_STACK_DEPTH: usize = 1024;

/// Builds user-space stacks. The first address of a stack is the sampled instruction, and the
/// others point into call instructions.
#[derive(Default)]
pub(super) struct StackBuilder {
    pub symbolizer: Symbolizer,
    /// By file index: the name of the binary if its project code omits frame pointers, otherwise
    /// `None`.
    pub binaries_without_frame_pointers: FxHashMap<usize, Option<String>>,
}

impl StackBuilder {
    /// Builds the stack from the call chain of `sample`. Stops at a binary without frame pointers,
    /// because the rest of the chain looks valid but is wrong.
    pub fn walk_call_chain(
        &mut self,
        sample: &PerfSample,
        address_space: AddressSpace,
        resolver: &dyn Resolver,
    ) -> Vec<FileAddress> {
        let chain =
            sample.call_chain.iter().skip_while(|&&marker| marker != PERF_CONTEXT_USER).skip(1);
        let mut stack = Vec::new();
        for (depth, &address) in chain.enumerate() {
            let Some(address) =
                address_space.resolve_address(address.saturating_sub(u64::from(depth > 0)))
            else {
                break;
            };
            let omitting_binary =
                self.binaries_without_frame_pointers.entry(address.0).or_insert_with(|| {
                    let binary = self.symbolizer.get_binary(address.0, resolver);
                    binary
                        .filter(|binary| !binary.has_frame_pointers())
                        .map(|binary| binary.name.clone())
                });
            if depth == 0 || omitting_binary.is_none() {
                stack.push(address);
            }
            if omitting_binary.is_some() {
                break;
            }
        }
        if let [sampled, outer, ..] = stack[..] {
            stack.splice(1..1, self.symbolizer.find_skipped_call(sampled, outer, resolver));
        }
        stack
    }

    /// Builds the stack by unwinding the copy of the user stack in `sample`.
    pub fn unwind_stack(
        &mut self,
        sample: &PerfSample,
        address_space: AddressSpace,
        resolver: &dyn Resolver,
    ) -> Vec<FileAddress> {
        let mut stack = Vec::new();
        let mut registers = sample.registers;
        let read_memory = |address: u64| {
            let offset =
                usize::try_from(address.checked_sub(sample.registers?.stack_pointer)?).ok()?;
            Some(u64::from_le_bytes(*sample.stack.get(offset..)?.first_chunk()?))
        };
        while stack.len() < MAX_STACK_DEPTH
            && let Some(current) = registers
            && let Some(address) = address_space.resolve_address(
                current.instruction_pointer.saturating_sub(u64::from(!stack.is_empty())),
            )
        {
            stack.push(address);
            registers = self
                .symbolizer
                .find_unwind_rule(address, resolver)
                .and_then(|rule| rule.unwind_frame(current, read_memory));
        }
        stack
    }
}
