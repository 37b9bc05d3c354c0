//! The event attributes of a recording, and the sample layout that each defines
//! (`perf_event_open(2)`).

use rustc_hash::FxHashMap;

use super::read_length_prefixed_string;
use super::records::PerfRecord;
use crate::binary::unwind::Registers;
use crate::cursor::Cursor;
use crate::{Error, Result};

const PERF_SAMPLE_IP: u64 = 1 << 0;
const PERF_SAMPLE_TID: u64 = 1 << 1;
const PERF_SAMPLE_TIME: u64 = 1 << 2;
const PERF_SAMPLE_ADDR: u64 = 1 << 3;
const PERF_SAMPLE_READ: u64 = 1 << 4;
const PERF_SAMPLE_CALLCHAIN: u64 = 1 << 5;
const PERF_SAMPLE_ID: u64 = 1 << 6;
const PERF_SAMPLE_CPU: u64 = 1 << 7;
const PERF_SAMPLE_PERIOD: u64 = 1 << 8;
const PERF_SAMPLE_STREAM_ID: u64 = 1 << 9;
const PERF_SAMPLE_RAW: u64 = 1 << 10;
const PERF_SAMPLE_BRANCH_STACK: u64 = 1 << 11;
const PERF_SAMPLE_REGS_USER: u64 = 1 << 12;
const PERF_SAMPLE_STACK_USER: u64 = 1 << 13;
const PERF_SAMPLE_IDENTIFIER: u64 = 1 << 16;

const PERF_FORMAT_TOTAL_TIMES: u64 = 0b11;
const PERF_FORMAT_ID: u64 = 1 << 2;
const PERF_FORMAT_GROUP: u64 = 1 << 3;
const PERF_FORMAT_LOST: u64 = 1 << 4;
const PERF_SAMPLE_BRANCH_ANY: u64 = 1 << 3;
const PERF_SAMPLE_BRANCH_HW_INDEX: u64 = 1 << 17;
const PERF_SAMPLE_BRANCH_COUNTERS: u64 = 1 << 19;
/// The `type` and `config` of cycles, reference cycles, `cpu-clock` and `task-clock`.
const CLOCK_EVENTS: [(u32, u32); 4] = [(0, 0), (0, 9), (1, 0), (1, 1)];
/// The bits of x86-64's frame, stack and instruction pointers in `sample_regs_user`.
const POINTER_REGISTER_BITS: [u32; 3] = [6, 7, 8];

#[derive(Default)]
pub(super) struct PerfEvent {
    pub name: String,
    pub sample_count: u64,
    /// Whether `type` and `config` are in `CLOCK_EVENTS`, regardless of the event's name.
    pub is_clock: bool,
    /// The index of the event in whose samples this one's counter is read (`{leader,member}:S`).
    pub leader: Option<usize>,
    is_inherited: bool,
    sample_type: u64,
    read_format: u64,
    branch_sample_type: u64,
    register_mask: u64,
    period: u64,
    /// Whether non-sample records end with a `sample_id` trailer, which has the timestamp.
    has_sample_id_all: bool,
}

#[derive(Default)]
pub(super) struct EventTable {
    pub entries: Vec<PerfEvent>,
    index_by_id: FxHashMap<u64, usize>,
}

#[derive(Default)]
pub(super) struct PerfSample<'a> {
    pub address: u64,
    pub process_id: u32,
    thread_id: u32,
    /// The id and the cumulative value of each counter that was read.
    counters: Vec<(u64, u64)>,
    pub time: u64,
    pub period: u64,
    pub call_chain: Vec<u64>,
    /// The source and target of each branch, newest first. Empty unless every taken branch was
    /// recorded.
    pub branches: Vec<[u64; 2]>,
    pub registers: Option<Registers>,
    pub stack: &'a [u8],
}

impl EventTable {
    pub fn add_attribute(&mut self, mut body: Cursor) -> Result<()> {
        let size = Cursor { rest: body.rest.get(4..).unwrap_or_default(), ..body }.read_u32()?;
        let attribute = body.split_section("its events", size.into(), 1)?;
        // An older kernel writes a shorter `perf_event_attr`. Missing fields read as 0.
        let read_word = |offset| {
            Cursor { rest: attribute.rest.get(offset..).unwrap_or_default(), ..attribute }
                .read_u64()
                .unwrap_or(0)
        };
        let event_type = { attribute }.read_u32()?;
        let flags = if body.is_big_endian { read_word(40).reverse_bits() } else { read_word(40) };
        self.index_by_id.extend(
            body.read_u64_vec(body.rest.len() as u64 / 8)?
                .into_iter()
                .map(|id| (id, self.entries.len())),
        );
        self.entries.push(PerfEvent {
            name: format!("event {}", self.entries.len() + 1),
            sample_count: 0,
            // The upper half of a hardware event's `config` selects the PMU.
            is_clock: CLOCK_EVENTS.contains(&(event_type, read_word(8) as u32)),
            leader: None,
            is_inherited: flags >> 1 & 1 == 1,
            sample_type: read_word(24),
            read_format: read_word(32),
            branch_sample_type: read_word(72),
            register_mask: read_word(80),
            period: if flags >> 10 & 1 == 1 { 1 } else { read_word(16).max(1) },
            has_sample_id_all: flags >> 18 & 1 == 1,
        });
        Ok(())
    }

    pub fn read_names(&mut self, mut body: Cursor) -> Result<()> {
        let count = body.read_u32()?;
        let size = body.read_u32()?;
        for event in self.entries.iter_mut().take(count as usize) {
            body.read_bytes(size.into())?;
            let id_count = body.read_u32()?;
            event.name = read_length_prefixed_string(&mut body)?;
            body.read_bytes(8 * u64::from(id_count))?;
        }
        Ok(())
    }

    /// Returns the event index of the sample record `body`. The event ID is at the same offset for
    /// all events.
    pub fn find_sample_event(&self, mut body: Cursor) -> Result<usize> {
        let fields = self
            .entries
            .first()
            .ok_or_else(|| Error::malformed("it has samples but no event attributes"))?
            .sample_type;
        if self.entries.len() == 1 || fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID) == 0 {
            return Ok(0);
        }
        let preceding_fields = if fields & PERF_SAMPLE_IDENTIFIER == 0 {
            fields & (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
        } else {
            0
        };
        body.read_bytes(8 * u64::from(preceding_fields.count_ones()))?;
        self.index_by_id
            .get(&body.read_u64()?)
            .copied()
            .ok_or_else(|| Error::malformed("it has a sample of an unknown event"))
    }

    /// Returns the timestamp of a non-sample record, or 0 if it has none. Records synthesized for
    /// the state before the recording have 0.
    pub fn read_timestamp(&self, PerfRecord { body, .. }: &PerfRecord) -> u64 {
        let word_from_end = |word_index: u32| {
            let start = body.rest.len().checked_sub(8 * (word_index as usize + 1))?;
            Cursor { rest: &body.rest[start..], ..*body }.read_u64().ok()
        };
        let Some(mut event) = self.entries.first().filter(|event| event.has_sample_id_all) else {
            return 0;
        };
        if event.sample_type & PERF_SAMPLE_IDENTIFIER != 0
            && let Some(&index) = word_from_end(0).and_then(|id| self.index_by_id.get(&id))
        {
            event = &self.entries[index];
        }
        if event.sample_type & PERF_SAMPLE_TIME == 0 {
            return 0;
        }
        let fields_after_time =
            PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
        word_from_end((event.sample_type & fields_after_time).count_ones()).unwrap_or(0)
    }
}

/// Converts the cumulative counter values in samples to periods, as `perf report` does.
#[derive(Default)]
pub(super) struct CounterDeltas {
    /// By counter id and, for an inherited counter, by thread.
    previous_values: FxHashMap<(u64, u32), u64>,
}

impl CounterDeltas {
    /// Returns the index and period of each event whose counter in `sample` has advanced. `leader`
    /// is the event that took `sample`.
    pub fn compute_periods(
        &mut self,
        events: &EventTable,
        leader: &PerfEvent,
        sample: &PerfSample,
    ) -> Vec<(usize, u64)> {
        let thread = if leader.is_inherited { sample.thread_id } else { 0 };
        let periods = sample.counters.iter().filter_map(|&(id, value)| {
            let index = *events.index_by_id.get(&id)?;
            let previous = self.previous_values.insert((id, thread), value).unwrap_or(0);
            // A lower value is that of a new thread with a reused id.
            Some((index, value.checked_sub(previous).unwrap_or(value)))
        });
        periods.filter(|&(_, period)| period > 0).collect()
    }
}

impl PerfEvent {
    /// Whether its samples have identifiable counter values (`PERF_SAMPLE_READ`).
    pub fn has_counter_values(&self) -> bool {
        self.sample_type & PERF_SAMPLE_READ != 0 && self.read_format & PERF_FORMAT_ID != 0
    }

    /// Reads a `read_format` structure into pairs of id and value.
    fn read_counters(&self, body: &mut Cursor) -> Result<Vec<(u64, u64)>> {
        let field_size = |fields: u64| 8 * u64::from((self.read_format & fields).count_ones());
        let is_group = self.read_format & PERF_FORMAT_GROUP != 0;
        // The times follow the counter count of a group, or the value of a single counter.
        let first_word = body.read_u64()?;
        body.read_bytes(field_size(PERF_FORMAT_TOTAL_TIMES))?;
        let mut counters = Vec::new();
        for _ in 0..if is_group { first_word } else { 1 } {
            let value = if is_group { body.read_u64()? } else { first_word };
            let id = body.read_unsigned(field_size(PERF_FORMAT_ID))?;
            body.read_bytes(field_size(PERF_FORMAT_LOST))?;
            counters.push((id, value));
        }
        Ok(counters)
    }

    /// Returns whether samples have a frame pointer call chain and no copy of the user stack.
    pub fn has_call_chains(&self) -> bool {
        self.sample_type & PERF_SAMPLE_CALLCHAIN != 0 && !self.has_stack_copies()
    }

    pub fn has_stack_copies(&self) -> bool {
        self.sample_type & PERF_SAMPLE_STACK_USER != 0
    }

    pub fn parse_sample<'a>(&self, mut body: Cursor<'a>) -> Result<PerfSample<'a>> {
        let has_field = |field: u64| self.sample_type & field != 0;
        let read_word = |body: &mut Cursor, field, default_value| {
            if has_field(field) { body.read_u64() } else { Ok(default_value) }
        };
        let skip = |body: &mut Cursor, fields: u64| {
            body.read_bytes(8 * u64::from(fields.count_ones())).map(drop)
        };
        skip(&mut body, self.sample_type & PERF_SAMPLE_IDENTIFIER)?;
        let mut sample = PerfSample {
            address: read_word(&mut body, PERF_SAMPLE_IP, 0)?,
            ..PerfSample::default()
        };
        if has_field(PERF_SAMPLE_TID) {
            sample.process_id = body.read_u32()?;
            sample.thread_id = body.read_u32()?;
        }
        sample.time = read_word(&mut body, PERF_SAMPLE_TIME, u64::MAX)?;
        skip(
            &mut body,
            self.sample_type
                & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU),
        )?;
        sample.period = read_word(&mut body, PERF_SAMPLE_PERIOD, self.period)?;
        if has_field(PERF_SAMPLE_READ) {
            sample.counters = self.read_counters(&mut body)?;
        }
        let length = read_word(&mut body, PERF_SAMPLE_CALLCHAIN, 0)?;
        sample.call_chain = body.read_u64_vec(length)?;
        if has_field(PERF_SAMPLE_RAW) {
            let size = body.read_u32()?;
            body.read_bytes(size.into())?;
        }
        if has_field(PERF_SAMPLE_BRANCH_STACK) {
            let count = body.read_u64()?;
            skip(&mut body, self.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)?;
            let entries = body.read_u64_vec(count.saturating_mul(3))?;
            if self.branch_sample_type & PERF_SAMPLE_BRANCH_ANY != 0 {
                sample.branches = entries
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&[source, target, _flags]| [source, target])
                    .collect();
            }
            body.split_section(
                "a sample",
                count,
                if self.branch_sample_type & PERF_SAMPLE_BRANCH_COUNTERS == 0 { 0 } else { 8 },
            )?;
        }
        if read_word(&mut body, PERF_SAMPLE_REGS_USER, 0)? != 0 {
            let values = body.read_u64_vec(self.register_mask.count_ones().into())?;
            let value = |bit: u32| {
                (self.register_mask >> bit & 1 == 1)
                    .then(|| values[(self.register_mask % (1u64 << bit)).count_ones() as usize])
            };
            if let [Some(frame), Some(stack), Some(instruction)] = POINTER_REGISTER_BITS.map(value)
            {
                sample.registers = Some(Registers {
                    instruction_pointer: instruction,
                    stack_pointer: stack,
                    frame_pointer: frame,
                });
            }
        }
        if let size @ 1.. = read_word(&mut body, PERF_SAMPLE_STACK_USER, 0)? {
            let copy = body.read_bytes(size)?;
            sample.stack = &copy[..body.read_u64()?.min(size) as usize];
        }
        Ok(sample)
    }
}
