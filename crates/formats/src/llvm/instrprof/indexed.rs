//! Parses indexed profiles, versions 7 to 14. Their hash table from name to records is read
//! sequentially.

use std::ops::RangeInclusive;

use hotlens_engine::model::instrumentation_profile::{NameHash, Profile, Record, RecordKey};

use super::value_profile::read_values;
use super::{CONTEXT_SENSITIVE, ProfileBuilder, create_version_error};
use crate::cursor::Cursor;
use crate::{Error, Result};

pub(super) const MAGIC: &[u8] = b"\xfflprofi\x81";

const SUPPORTED_VERSIONS: RangeInclusive<u32> = 7..=14;

/// Returns the LLVM versions that can have produced format `version`. `llvm-profdata` reads only
/// raw profiles of its own raw version, so its output identifies the compiler.
fn get_compiler_versions(version: u32) -> RangeInclusive<u32> {
    match version {
        ..=10 => 14..=17,
        // Later tools can be asked to write 11.
        11 => 18..=22,
        12 | 13 => 19..=22,
        _ => 23..=23,
    }
}

/// Memory profiles, binary ids, traces and vtable names each added an offset to the header.
pub(super) fn count_optional_sections(version: u32) -> usize {
    [8, 9, 10, 12].iter().filter(|&&first_version| version >= first_version).count()
}

pub(super) fn parse_indexed_profile(bytes: &[u8]) -> Result<Profile> {
    let start = Cursor { rest: bytes, is_big_endian: false, section_name: "its header" };
    let mut cursor = start;
    let _magic = cursor.read_u64()?;
    let version_word = cursor.read_u64()?;
    let version = version_word as u32;
    if !SUPPORTED_VERSIONS.contains(&version) {
        return Err(create_version_error("indexed", version, SUPPORTED_VERSIONS));
    }
    let mut builder = ProfileBuilder::new(version_word, Some(get_compiler_versions(version)))?;
    let _unused = cursor.read_u64()?;
    let _hash_kind = cursor.read_u64()?;
    let table_offset = cursor.read_u64()?;
    cursor.read_u64_vec(count_optional_sections(version) as u64)?;

    cursor.section_name = "its summary";
    for _ in 0..1 + u32::from(version_word & CONTEXT_SENSITIVE != 0) {
        let fields = cursor.read_u64()?;
        let cutoffs = cursor.read_u64()?;
        cursor.split_section(cursor.section_name, fields, 8)?;
        cursor.split_section(cursor.section_name, cutoffs, 24)?;
    }

    let mut table = start;
    table.split_section("its records", table_offset, 1)?;
    let bucket_count = table.read_u64()?;
    let mut remaining_entries = table.read_u64()?;
    table.split_section("its index", bucket_count, 8)?;
    while remaining_entries > 0 {
        cursor.section_name = "its records";
        let bucket_size = cursor.read_unsigned(2)?;
        remaining_entries = remaining_entries
            .checked_sub(bucket_size)
            .ok_or_else(|| Error::malformed("its hash table has more entries than it declares"))?;
        for _ in 0..bucket_size {
            let _hash = cursor.read_u64()?;
            let name_size = cursor.read_u64()?;
            let data_size = cursor.read_u64()?;
            let name = builder.add_name(cursor.read_bytes(name_size)?);
            let mut data = cursor.split_section(cursor.section_name, data_size, 1)?;
            while !data.rest.is_empty() {
                read_record(&mut data, name, version, &mut builder)?;
            }
        }
    }
    Ok(builder.profile)
}

fn read_record(
    data: &mut Cursor,
    name: NameHash,
    version: u32,
    builder: &mut ProfileBuilder,
) -> Result<()> {
    let cfg_hash = data.read_u64()?;
    let counter_count = data.read_u64()?;
    let counters = data.read_u64_vec(counter_count)?;
    if version >= 14 {
        // The condition bitmap and the uniformity bits, packed.
        for _ in 0..2 {
            let size = data.read_u64()?;
            data.read_bytes(size)?;
            data.skip_padding(size)?;
        }
    } else if version >= 11 {
        // The condition bitmap, a word for each byte.
        let size = data.read_u64()?;
        data.split_section(data.section_name, size, 8)?;
    }
    let values = read_values(data, |name| name)?;
    builder.add_record(RecordKey { name, cfg_hash }, Record { counters, ..values })
}
