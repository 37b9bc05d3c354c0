//! The first pass over `perf.data`, which collects everything but the samples.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::address_spaces::{AddressSpaceChange, MemoryMapping};
use super::events::{CounterDeltas, EventTable};
use super::records::{
    FEATURE_ARCHITECTURE, FEATURE_EVENTS, PERF_RECORD_HEADER_ATTR, PERF_RECORD_HEADER_BUILD_ID,
    PERF_RECORD_HEADER_FEATURE, PerfRecord,
};
use super::{
    MISC_CPUMODE_MASK, MISC_USER, PERF_RECORD_SAMPLE, decode_c_string, read_length_prefixed_string,
};
use crate::Result;
use crate::cursor::Cursor;

const PERF_RECORD_MMAP: u32 = 1;
const PERF_RECORD_COMM: u32 = 3;
const PERF_RECORD_FORK: u32 = 7;
const PERF_RECORD_MMAP2: u32 = 10;
/// Marks a data mapping in an mmap record, and an exec in a comm record.
const MISC_MMAP_DATA_OR_COMM_EXEC: u16 = 1 << 13;
const MISC_MMAP_BUILD_ID: u16 = 1 << 14;
const MISC_BUILD_ID_SIZE: u16 = 1 << 15;
const MAX_BUILD_ID_SIZE: usize = 20;

/// The result of the first pass: events, mappings and build IDs, without the samples.
#[derive(Default)]
pub(super) struct PerfMetadata {
    pub events: EventTable,
    deltas: CounterDeltas,
    pub architecture: String,
    pub files: IndexSet<(String, Option<Vec<u8>>)>,
    pub build_ids: FxHashMap<String, Vec<u8>>,
    pub changes: Vec<(u64, u32, AddressSpaceChange)>,
}

impl PerfMetadata {
    pub fn add_record(&mut self, record: PerfRecord) -> Result<()> {
        let PerfRecord { kind, flags, mut body } = record;
        let change = match kind {
            PERF_RECORD_SAMPLE => {
                self.count_sample(body)?;
                None
            }
            PERF_RECORD_MMAP | PERF_RECORD_MMAP2
                if flags & MISC_MMAP_DATA_OR_COMM_EXEC == 0
                    && flags & MISC_CPUMODE_MASK == MISC_USER =>
            {
                Some((body.read_u32()?, self.parse_mapping(body, kind, flags)?))
            }
            PERF_RECORD_COMM if flags & MISC_MMAP_DATA_OR_COMM_EXEC != 0 => {
                Some((body.read_u32()?, AddressSpaceChange::Executed))
            }
            PERF_RECORD_FORK => {
                let (child, parent) = (body.read_u32()?, body.read_u32()?);
                (child != parent).then_some((child, AddressSpaceChange::Forked { parent }))
            }
            _ => return self.add_header_record(record),
        };
        if let Some((process_id, change)) = change {
            self.changes.push((self.events.read_timestamp(&record), process_id, change));
        }
        Ok(())
    }

    fn count_sample(&mut self, body: Cursor) -> Result<()> {
        let leader_index = self.events.find_sample_event(body)?;
        let leader = &self.events.entries[leader_index];
        if !leader.has_counter_values() {
            self.events.entries[leader_index].sample_count += 1;
            return Ok(());
        }
        for (index, _) in
            self.deltas.compute_periods(&self.events, leader, &leader.parse_sample(body)?)
        {
            self.events.entries[index].sample_count += 1;
            self.events.entries[index].leader = Some(leader_index);
        }
        Ok(())
    }

    fn parse_mapping(
        &mut self,
        mut body: Cursor,
        kind: u32,
        flags: u16,
    ) -> Result<AddressSpaceChange> {
        let _thread = body.read_u32()?;
        let start = body.read_u64()?;
        let length = body.read_u64()?;
        let offset = body.read_u64()?;
        let details = body.read_bytes(if kind == PERF_RECORD_MMAP2 { 32 } else { 0 })?;
        let build_id = match details.first() {
            Some(&size) if flags & MISC_MMAP_BUILD_ID != 0 => {
                Some(details[4..][..MAX_BUILD_ID_SIZE.min(size.into())].to_vec())
            }
            _ => None,
        };
        let (file, _) = self.files.insert_full((decode_c_string(body.rest), build_id));
        Ok(AddressSpaceChange::Mapped(MemoryMapping {
            addresses: start..start.saturating_add(length),
            file_start: (file, offset),
        }))
    }

    fn add_header_record(
        &mut self,
        PerfRecord { kind, flags, mut body }: PerfRecord,
    ) -> Result<()> {
        match kind {
            PERF_RECORD_HEADER_ATTR => self.events.add_attribute(body)?,
            PERF_RECORD_HEADER_BUILD_ID => {
                let id = &body.read_bytes(28)?[4..];
                let size =
                    if flags & MISC_BUILD_ID_SIZE == 0 { u8::MAX } else { id[MAX_BUILD_ID_SIZE] };
                self.build_ids.insert(
                    decode_c_string(body.rest),
                    id[..MAX_BUILD_ID_SIZE.min(size.into())].into(),
                );
            }
            PERF_RECORD_HEADER_FEATURE => match body.read_u64()? {
                FEATURE_EVENTS => self.events.read_names(body)?,
                FEATURE_ARCHITECTURE => self.architecture = read_length_prefixed_string(&mut body)?,
                _ => {}
            },
            _ => {}
        }
        Ok(())
    }
}
