//! Writes an indexed profile, which is the only kind that a compiler reads.

use std::collections::BTreeMap;

use hotlens_engine::model::instrumentation_profile::{InstrumentationKind, Profile, Record};

use super::indexed::{MAGIC, count_optional_sections};
use super::value_profile::write_values;
use super::{ENTRY_FIRST, IR_LEVEL, LOOP_ENTRIES};

/// The fractions of the total count, in millionths, for which the profile summary stores the
/// minimum count.
const SUMMARY_CUTOFFS: [u64; 16] = [
    10_000, 100_000, 200_000, 300_000, 400_000, 500_000, 600_000, 700_000, 800_000, 900_000,
    950_000, 990_000, 999_000, 999_900, 999_990, 999_999,
];

/// Serializes `profile` in the format version of its compiler, so that a reader can infer the
/// compiler version again.
pub fn write_indexed(profile: &Profile) -> Vec<u8> {
    let version = match profile.compiler_versions.as_ref().map(|compilers| *compilers.start()) {
        Some(..=17) => 7,
        Some(18) => 11,
        Some(23..) => 14,
        _ => 12,
    };
    let flags = match profile.instrumentation {
        InstrumentationKind::Frontend | InstrumentationKind::Gcov => 0,
        InstrumentationKind::Ir { counts_entry, counts_loop_entries } => {
            IR_LEVEL
                | (u64::from(counts_entry) * ENTRY_FIRST)
                | (u64::from(counts_loop_entries) * LOOP_ENTRIES)
        }
    };
    let mut output = MAGIC.to_vec();
    write_words(&mut output, [u64::from(version) | flags, 0, 0]);
    let offsets_start = output.len();
    write_words(&mut output, vec![0; 1 + count_optional_sections(version)]);
    write_words(&mut output, compute_summary(profile));
    let table_offset = write_table(profile, version, &mut output);

    // One zero is an empty section of any kind.
    let empty = std::iter::repeat_n(output.len() as u64, count_optional_sections(version));
    write_words(&mut output, [0]);
    for (slot, offset) in
        output[offsets_start..].chunks_mut(8).zip([table_offset].into_iter().chain(empty))
    {
        slot.copy_from_slice(&offset.to_le_bytes());
    }
    output
}

fn write_words(output: &mut Vec<u8>, words: impl IntoIterator<Item = u64>) {
    output.extend(words.into_iter().flat_map(u64::to_le_bytes));
}

fn compute_summary(profile: &Profile) -> Vec<u64> {
    let counters = || profile.records.values().map(|record| &record.counters[..]);
    let mut counts: Vec<u64> = counters().flatten().copied().collect();
    counts.sort_unstable_by(|a, b| b.cmp(a));
    let total = counts.iter().fold(0u64, |sum, &count| sum.saturating_add(count));
    let max_entry_count = counters().filter_map(|counters| counters.first()).max();
    let max_internal_count = counters().flat_map(|counters| counters.iter().skip(1)).max();
    let mut words =
        vec![6, SUMMARY_CUTOFFS.len() as u64, profile.records.len() as u64, counts.len() as u64];
    words.extend(
        [max_entry_count, counts.first(), max_internal_count]
            .map(|largest| largest.copied().unwrap_or(0)),
    );
    words.push(total);

    let mut equal_counts = counts.chunk_by(u64::eq);
    let mut covered = 0;
    let mut min_count = 0;
    let mut counter_count = 0;
    for cutoff in SUMMARY_CUTOFFS {
        while covered < u128::from(total) * u128::from(cutoff) / 1_000_000
            && let Some(equal) = equal_counts.next()
        {
            covered += u128::from(equal[0]) * equal.len() as u128;
            min_count = equal[0];
            counter_count += equal.len() as u64;
        }
        words.extend([cutoff, min_count, counter_count]);
    }
    words
}

/// Writes the buckets and then their index. Returns the offset of the index.
fn write_table(profile: &Profile, version: u32, output: &mut Vec<u8>) -> u64 {
    let mut by_name = BTreeMap::<_, BTreeMap<u64, &Record>>::new();
    for (key, record) in &profile.records {
        if let Some(name) = profile.names.get(&key.name) {
            by_name.entry((key.name, name)).or_default().insert(key.cfg_hash, record);
        }
    }
    let mut buckets = vec![Vec::new(); (2 * by_name.len()).next_power_of_two()];
    let mask = buckets.len() as u64 - 1;
    for entry @ ((hash, _), _) in &by_name {
        buckets[(hash & mask) as usize].push(entry);
    }

    let mut index = vec![buckets.len() as u64, by_name.len() as u64];
    for bucket in buckets {
        if bucket.is_empty() {
            index.push(0);
            continue;
        }
        index.push(output.len() as u64);
        output.extend((bucket.len() as u16).to_le_bytes());
        for (&(hash, name), records) in bucket {
            let mut data = Vec::new();
            for (&cfg_hash, record) in records {
                write_words(&mut data, [cfg_hash, record.counters.len() as u64]);
                write_words(&mut data, record.counters.iter().copied());
                // The sizes of the condition bitmap and of the uniformity bits.
                write_words(
                    &mut data,
                    [11, 14].iter().filter(|&&first_version| version >= first_version).map(|_| 0),
                );
                write_values(record, &mut data);
            }
            write_words(output, [hash, name.len() as u64, data.len() as u64]);
            output.extend(name.bytes().chain(data));
        }
    }
    output.resize(output.len().next_multiple_of(8), 0);
    let start = output.len() as u64;
    write_words(output, index);
    start
}
