//! Parser of `perf.data`. Records are not in timestamp order, so a first pass collects the memory
//! mappings, and a second symbolizes the samples. Neither pass keeps the samples in memory.

mod address_spaces;
mod events;
mod metadata;
mod records;
mod stack_builder;

use std::io::{Read, Seek};

use hotlens_engine::model::sample_profile::Cost;

use self::address_spaces::ProcessTable;
use self::events::{CounterDeltas, PerfEvent};
use self::metadata::PerfMetadata;
use self::records::{BIG_ENDIAN_MAGIC, MAGIC, PerfRecord, PerfRecordReader};
use self::stack_builder::StackBuilder;
use super::ReadContext;
use super::event_name::is_time_event;
use crate::cursor::Cursor;
use crate::{Error, Result};

const PERF_RECORD_SAMPLE: u32 = 9;

const MISC_CPUMODE_MASK: u16 = 0b111;
const MISC_USER: u16 = 2;

pub(super) fn is_profile(prefix: &[u8]) -> bool {
    prefix.starts_with(MAGIC) || prefix.starts_with(BIG_ENDIAN_MAGIC)
}

fn decode_c_string(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}

fn read_length_prefixed_string(body: &mut Cursor) -> Result<String> {
    let length = body.read_u32()?;
    body.read_bytes(length.into()).map(decode_c_string)
}

pub fn read_profile(input: impl Read + Seek, context: &mut ReadContext) -> Result<()> {
    let mut records = PerfRecordReader::open(input)?;
    let mut metadata = PerfMetadata::default();
    records.for_each_record(|record| metadata.add_record(record))?;
    let PerfMetadata { events, architecture, files, build_ids, changes, .. } = metadata;
    let rank = |&(_, event): &(usize, &PerfEvent)| {
        (event.sample_count > 0, event.is_clock || is_time_event(&event.name), event.sample_count)
    };
    let default_event = events.entries.iter().enumerate().rev().max_by_key(rank);
    let Some((default_index, _)) = default_event.filter(|(_, event)| event.sample_count > 0) else {
        return Err(Error::Unsupported("has no samples. Record a longer run".into()));
    };
    let selected_index = context.select_event(
        &events.entries.iter().map(|event| &*event.name).collect::<Vec<_>>(),
        default_index,
    )?;
    if events.entries[selected_index].sample_count == 0 {
        let name = &events.entries[selected_index].name;
        return Err(Error::Unsupported(format!("has no samples of the event {name}")));
    }
    let leader = events.entries[selected_index].leader.unwrap_or(selected_index);
    let event = &events.entries[leader];
    let processes = ProcessTable::new(changes);
    let mut deltas = CounterDeltas::default();

    let mut stack_builder = StackBuilder::default();
    for (path, build_id) in files {
        let build_id = build_id.or_else(|| build_ids.get(&path).cloned());
        stack_builder.symbolizer.add_file(path.trim_end_matches(" (deleted)").into(), build_id);
    }
    let uses_dwarf_unwinding = event.has_stack_copies() && matches!(&*architecture, "x86_64" | "");
    if event.has_stack_copies() && !uses_dwarf_unwinding {
        let advice = "Record it with -g, on a build with -fno-omit-frame-pointer";
        context
            .warnings
            .push(format!("has DWARF stacks of {architecture}, which are not supported. {advice}"));
    }
    records.for_each_record(|PerfRecord { kind, flags, body }| {
        if kind != PERF_RECORD_SAMPLE || events.find_sample_event(body)? != leader {
            return Ok(());
        }
        let mut sample = event.parse_sample(body)?;
        if event.has_counter_values() {
            let periods = deltas.compute_periods(&events, event, &sample);
            match periods.into_iter().find(|&(index, _)| index == selected_index) {
                Some((_, period)) => sample.period = period,
                None => return Ok(()),
            }
        }
        let resolver = context.resolver;
        let address_space = processes.get_address_space(sample.process_id, sample.time);
        let is_user_mode = flags & MISC_CPUMODE_MASK == MISC_USER;
        let sampled =
            if is_user_mode { address_space.resolve_address(sample.address) } else { None };
        let stack = if uses_dwarf_unwinding {
            stack_builder.unwind_stack(&sample, address_space, resolver)
        } else {
            stack_builder.walk_call_chain(&sample, address_space, resolver)
        };
        let stack = if stack.is_empty() || sampled.is_some_and(|address| address != stack[0]) {
            Vec::from_iter(sampled)
        } else {
            stack
        };
        for &[[next_source, _], [_, target]] in sample.branches.array_windows() {
            if let Some(first) = address_space.resolve_address(target)
                && let Some(last) = address_space.resolve_address(next_source)
                && first.0 == last.0
            {
                stack_builder.symbolizer.add_executed_range(first, last.1, resolver);
            }
        }
        stack_builder.symbolizer.add_stack(
            stack,
            sampled.is_some(),
            Cost { weight: sample.period, samples: 1 },
            context,
        );
        Ok(())
    })?;

    let binary_without_frame_pointers =
        stack_builder.binaries_without_frame_pointers.into_values().flatten().min();
    context.aggregator.profile.has_stacks |=
        uses_dwarf_unwinding || event.has_call_chains() && binary_without_frame_pointers.is_none();
    if let Some(name) = binary_without_frame_pointers {
        context.warnings.push(format!(
            "has unusable call stacks, because {name} has no frame pointers. Build it with \
             -fno-omit-frame-pointer (for Rust, -Cforce-frame-pointers=yes), or record with \
             --call-graph dwarf"
        ));
    }
    stack_builder.symbolizer.finish(context);
    Ok(())
}
