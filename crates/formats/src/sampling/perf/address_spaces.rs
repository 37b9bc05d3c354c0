//! Reconstructs the address space of each process at any timestamp.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::sampling::symbolizer::FileAddress;

#[derive(Clone)]
pub(super) struct MemoryMapping {
    pub addresses: Range<u64>,
    /// The mapped file, and the file offset of `addresses.start`.
    pub file_start: FileAddress,
}

pub(super) enum AddressSpaceChange {
    Mapped(MemoryMapping),
    Forked { parent: u32 },
    Executed,
}

/// The mappings of a process from one fork or exec to the next.
#[derive(Default)]
pub(super) struct ProcessImage {
    start_time: u64,
    /// Each mapping with its timestamp, oldest first. Shared copy-on-write with the parent process.
    mappings: Arc<Vec<(u64, MemoryMapping)>>,
}

pub(super) struct ProcessTable(FxHashMap<u32, Vec<ProcessImage>>);

/// The mappings of one process at one timestamp.
#[derive(Clone, Copy)]
pub(super) struct AddressSpace<'p>(&'p [(u64, MemoryMapping)]);

impl ProcessTable {
    /// `changes` holds the timestamp and process ID of each change, in any order.
    pub fn new(mut changes: Vec<(u64, u32, AddressSpaceChange)>) -> ProcessTable {
        changes.sort_by_key(|&(time, ..)| time);
        let mut processes = FxHashMap::<u32, Vec<ProcessImage>>::default();
        for (timestamp, process_id, change) in changes {
            let inherited = match change {
                AddressSpaceChange::Forked { parent } => {
                    processes.get(&parent).and_then(|images| images.last())
                }
                _ => None,
            };
            let mappings = inherited.map(|image| image.mappings.clone()).unwrap_or_default();
            let images =
                processes.entry(process_id).or_insert_with(|| vec![ProcessImage::default()]);
            match (change, images.last_mut()) {
                (AddressSpaceChange::Mapped(mapping), Some(image)) => {
                    Arc::make_mut(&mut image.mappings).push((timestamp, mapping))
                }
                _ => images.push(ProcessImage { start_time: timestamp, mappings }),
            }
        }
        ProcessTable(processes)
    }

    pub fn get_address_space(&self, process_id: u32, time: u64) -> AddressSpace<'_> {
        let images = self.0.get(&process_id).map_or(&[][..], Vec::as_slice);
        let image = images[..images.partition_point(|image| image.start_time <= time)].last();
        let mappings = image.map_or(&[][..], |image| &image.mappings);
        AddressSpace(&mappings[..mappings.partition_point(|&(mapped_time, _)| mapped_time <= time)])
    }
}

impl AddressSpace<'_> {
    pub fn resolve_address(self, address: u64) -> Option<FileAddress> {
        let (_, MemoryMapping { addresses, file_start: (file, offset) }) =
            self.0.iter().rfind(|(_, mapping)| mapping.addresses.contains(&address))?;
        Some((*file, offset.checked_add(address - addresses.start)?))
    }
}
