//! Reads and writes the value profile data that follows a record in both binary formats.

use std::cmp::Reverse;

use hotlens_engine::model::instrumentation_profile::{NameHash, Record, merge_duplicate_targets};

use crate::cursor::Cursor;
use crate::{Error, Result};

pub(super) const INDIRECT_CALL_KIND: u64 = 0;
pub(super) const MEMOP_SIZE_KIND: u64 = 1;

/// Represents every call target outside the instrumented program.
pub(super) const UNKNOWN_TARGET: NameHash = 0;

/// Returns a record with indirect call targets and memop sizes, but no counters. Other value kinds
/// are skipped.
pub(super) fn read_values(
    cursor: &mut Cursor,
    resolve: impl Fn(u64) -> NameHash,
) -> Result<Record> {
    cursor.section_name = "its value data";
    let size = cursor
        .read_unsigned(4)?
        .checked_sub(4)
        .ok_or_else(|| Error::malformed("its value data has an invalid size"))?;
    let mut data = cursor.split_section(cursor.section_name, size, 1)?;
    let mut record = Record::default();
    for _ in 0..data.read_unsigned(4)? {
        let kind = data.read_unsigned(4)?;
        let site_count = data.read_unsigned(4)?;
        let value_counts = data.read_bytes(site_count)?;
        data.skip_padding(site_count)?;
        for &value_count in value_counts {
            let pairs = data.read_u64_vec(2 * u64::from(value_count))?;
            let value = |value| if kind == INDIRECT_CALL_KIND { resolve(value) } else { value };
            let site = pairs.as_chunks().0.iter().map(|&[raw, count]| (value(raw), count));
            add_value_site(&mut record, kind, site.collect());
        }
    }
    Ok(record)
}

pub(super) fn add_value_site(record: &mut Record, kind: u64, mut values: Vec<(u64, u64)>) {
    merge_duplicate_targets(&mut values);
    match kind {
        INDIRECT_CALL_KIND => record.targets.push(values),
        MEMOP_SIZE_KIND => record.memop_sizes.push(values),
        _ => {}
    }
}

pub(super) fn write_values(record: &Record, output: &mut Vec<u8>) {
    let kinds = [(INDIRECT_CALL_KIND, &record.targets), (MEMOP_SIZE_KIND, &record.memop_sizes)];
    let kinds: Vec<_> = kinds.into_iter().filter(|(_, sites)| !sites.is_empty()).collect();
    let mut data = Vec::new();
    for &(kind, sites) in &kinds {
        let mut sites = sites.clone();
        for site in &mut sites {
            site.sort_by_key(|&(_, count)| Reverse(count));
            site.truncate(u8::MAX.into());
        }
        data.extend([kind as u32, sites.len() as u32].map(u32::to_le_bytes).as_flattened());
        data.extend(sites.iter().map(|site| site.len() as u8));
        data.resize(data.len().next_multiple_of(8), 0);
        let words = sites.iter().flatten().flat_map(|&(value, count)| [value, count]);
        data.extend(words.flat_map(u64::to_le_bytes));
    }
    output.extend([data.len() as u32 + 8, kinds.len() as u32].map(u32::to_le_bytes).as_flattened());
    output.extend(data);
}
