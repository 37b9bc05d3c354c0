//! Parses raw profiles, versions 8 to 11: an image of the program's profile sections, in its byte
//! order and pointer size. The fields are listed in LLVM's `InstrProfData.inc`.

use std::cell::LazyCell;

use hotlens_engine::model::instrumentation_profile::{Profile, Record, RecordKey};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::value_profile::{UNKNOWN_TARGET, read_values};
use super::{
    CORRELATED, ProfileBuilder, count_timestamp_slots, create_version_error,
    get_raw_compiler_versions,
};
use crate::cursor::Cursor;
use crate::{Error, Result};

const SUPPORTED_VERSIONS: std::ops::RangeInclusive<u32> = 8..=11;

#[derive(Clone, Copy)]
pub(super) struct RawLayout {
    is_big_endian: bool,
    pointer_size: u64,
}

impl RawLayout {
    pub fn from_magic(bytes: &[u8]) -> Option<RawLayout> {
        let (is_big_endian, pointer_size) = match bytes.first_chunk::<8>()? {
            b"\x81rforpl\xff" => (false, 8),
            b"\x81Rforpl\xff" => (false, 4),
            b"\xfflprofr\x81" => (true, 8),
            b"\xfflprofR\x81" => (true, 4),
            _ => return None,
        };
        Some(RawLayout { is_big_endian, pointer_size })
    }
}

/// A program and its shared libraries may each append a profile to one file.
pub(super) fn parse_raw_profiles(mut bytes: &[u8], previous: &Profile) -> Result<Profile> {
    let mut profile = read_single_profile(&mut bytes, previous)?;
    while let Some(start) = bytes.iter().position(|&byte| byte != 0) {
        bytes = &bytes[start..];
        let mismatch_error =
            |_| Error::malformed("it concatenates profiles with different instrumentation");
        profile.merge(&read_single_profile(&mut bytes, previous)?).map_err(mismatch_error)?;
    }
    Ok(profile)
}

struct RawSections<'a> {
    records: Cursor<'a>,
    record_size: u64,
    counters: Cursor<'a>,
    /// The address of the counters minus the address of the first record.
    counters_delta: u64,
    names: Cursor<'a>,
    value_kind_count: u64,
}

/// The data record of one function. Its counters are in the counter section.
struct FunctionDescriptor {
    key: RecordKey,
    counters_offset: u64,
    counter_count: u64,
    address: u64,
    has_values: bool,
}

fn read_single_profile(bytes: &mut &[u8], previous: &Profile) -> Result<Profile> {
    let layout = match RawLayout::from_magic(bytes) {
        Some(layout) => layout,
        None if bytes.len() < 8 => return Err(Error::Truncated("a header")),
        None => return Err(Error::malformed("it has trailing data after the profile")),
    };
    let mut cursor = Cursor {
        rest: &bytes[8..],
        is_big_endian: layout.is_big_endian,
        section_name: "its header",
    };
    let version_word = cursor.read_u64()?;
    let version = version_word as u32;
    if !SUPPORTED_VERSIONS.contains(&version) {
        return Err(create_version_error("raw", version, SUPPORTED_VERSIONS));
    }
    let mut builder = ProfileBuilder::new(version_word, get_raw_compiler_versions(version_word))?;
    let mut sections = read_sections(&mut cursor, layout, version)?;
    if version_word & CORRELATED != 0
        || sections.records.rest.is_empty() && !sections.counters.rest.is_empty()
    {
        return Err(Error::Unsupported(
            "needs correlation with its binary. Merge it first, with `llvm-profdata merge \
             --debug-info` or `--binary-file`"
                .into(),
        ));
    }

    let mut descriptors = Vec::new();
    while !sections.records.rest.is_empty() {
        descriptors.push(read_descriptor(&mut sections, layout, version)?);
    }
    let names_by_address = LazyCell::new(|| {
        descriptors
            .iter()
            .filter(|descriptor| descriptor.address != 0)
            .map(|descriptor| (descriptor.address, descriptor.key.name))
            .collect::<FxHashMap<u64, u64>>()
    });
    builder.profile.records.reserve(descriptors.len());
    let mut is_same_program = !descriptors.is_empty();
    // Weak functions can have several descriptors for one set of counters.
    let mut owners = FxHashMap::with_capacity_and_hasher(descriptors.len(), FxBuildHasher);
    let mut unclaimed_counter_count = sections.counters.rest.len() as u64 / 8;
    // Most records of a new run are shared with the previous run, so one buffer is reused for their
    // counters.
    let mut counter_buffer = Vec::new();
    // In continuous mode the records list their value sites, and no value data follows.
    let has_value_data = !cursor.rest.is_empty();
    for descriptor in &descriptors {
        let resolve = |address| names_by_address.get(&address).copied().unwrap_or(UNKNOWN_TARGET);
        let values = if descriptor.has_values && has_value_data {
            read_values(&mut cursor, resolve)?
        } else {
            Record::default()
        };
        if owners.insert(descriptor.counters_offset, descriptor.key) == Some(descriptor.key) {
            continue;
        }
        let out_of_bounds_error =
            || Error::malformed("a function's counters lie outside the counter section");
        unclaimed_counter_count = unclaimed_counter_count
            .checked_sub(descriptor.counter_count)
            .ok_or_else(out_of_bounds_error)?;
        let mut counters = sections.counters;
        let counters = counters
            .read_bytes(descriptor.counters_offset)
            .and_then(|_| counters.read_u64_iter(descriptor.counter_count));
        let mut record = Record { counters: counter_buffer, ..values };
        record.counters.clear();
        let timestamp_slots = count_timestamp_slots(version_word) as usize;
        record.counters.extend(counters.map_err(|_| out_of_bounds_error())?.skip(timestamp_slots));
        let previous_record =
            previous.find_record_with_hint(builder.profile.records.len(), &descriptor.key);
        is_same_program &= previous_record.is_some();
        let shared_record =
            previous_record.filter(|previous_record| ***previous_record == record).cloned();
        builder
            .add_record(descriptor.key, shared_record.unwrap_or_else(|| record.clone().into()))?;
        counter_buffer = record.counters;
    }
    if is_same_program && builder.profile.records.len() == previous.records.len() {
        builder.profile.names = previous.names.clone();
    } else {
        read_names(sections.names, &mut builder)?;
    }
    *bytes = cursor.rest;
    Ok(builder.profile)
}

/// Reads the header, and leaves `cursor` at the value data.
fn read_sections<'a>(
    cursor: &mut Cursor<'a>,
    layout: RawLayout,
    version: u32,
) -> Result<RawSections<'a>> {
    let mut read_field_since =
        |first_version: u32| if version >= first_version { cursor.read_u64() } else { Ok(0) };
    let binary_ids_size = read_field_since(8)?;
    let record_count = read_field_since(8)?;
    let padding_before_counters = read_field_since(8)?;
    let counter_count = read_field_since(8)?;
    let padding_after_counters = read_field_since(8)?;
    let bitmap_size = read_field_since(9)?;
    let padding_after_bitmap = read_field_since(9)?;
    let uniform_count = read_field_since(11)?;
    let padding_after_uniform = read_field_since(11)?;
    let _uniform_delta = read_field_since(11)?;
    let names_size = read_field_since(8)?;
    let counters_delta = read_field_since(8)?;
    let _bitmap_delta = read_field_since(9)?;
    let _names_delta = read_field_since(8)?;
    let vtable_count = read_field_since(10)?;
    let vtable_names_size = read_field_since(10)?;
    let value_kind_count = read_field_since(8)?.saturating_add(1);
    if value_kind_count > 8 {
        return Err(Error::malformed("its header has too many value kinds"));
    }

    let mut record_size =
        16 + count_record_pointers(version) * layout.pointer_size + 4 + 2 * value_kind_count;
    if version >= 9 {
        record_size = (record_size + if version >= 11 { 2 } else { 0 }).next_multiple_of(4) + 4;
    }
    let record_size = record_size.next_multiple_of(8);
    cursor.read_bytes(binary_ids_size)?;
    let records = cursor.split_section("its function records", record_count, record_size)?;
    cursor.read_bytes(padding_before_counters)?;
    let counters = cursor.split_section("its counters", counter_count, 8)?;
    for size in [
        padding_after_counters,
        bitmap_size,
        padding_after_bitmap,
        uniform_count.saturating_mul(8),
        padding_after_uniform,
    ] {
        cursor.read_bytes(size)?;
    }
    let names = cursor.split_section("its names", names_size, 1)?;
    cursor.skip_padding(names_size)?;
    cursor.split_section(
        "its vtables",
        vtable_count,
        (12 + layout.pointer_size).next_multiple_of(8),
    )?;
    cursor.read_bytes(vtable_names_size)?;
    cursor.skip_padding(vtable_names_size)?;
    Ok(RawSections { records, record_size, counters, counters_delta, names, value_kind_count })
}

/// Returns the number of pointers in a record: to the counters, the function and its values, and in
/// later versions to the bitmap and the uniform counters.
fn count_record_pointers(version: u32) -> u64 {
    3 + u64::from(version >= 9) + u64::from(version >= 11)
}

fn read_descriptor(
    sections: &mut RawSections,
    layout: RawLayout,
    version: u32,
) -> Result<FunctionDescriptor> {
    let mut fields =
        sections.records.split_section("its function records", 1, sections.record_size)?;
    let key = RecordKey { name: fields.read_u64()?, cfg_hash: fields.read_u64()? };
    // The pointer is relative to its own record.
    let offset = fields.read_unsigned(layout.pointer_size)?.wrapping_sub(sections.counters_delta);
    sections.counters_delta = sections.counters_delta.wrapping_sub(sections.record_size);
    fields.read_bytes((count_record_pointers(version) - 3) * layout.pointer_size)?;
    let address = fields.read_unsigned(layout.pointer_size)?;
    fields.read_bytes(layout.pointer_size)?;
    Ok(FunctionDescriptor {
        key,
        counters_offset: if layout.pointer_size == 4 { u64::from(offset as u32) } else { offset },
        counter_count: fields.read_unsigned(4)?,
        address,
        has_values: fields.read_bytes(2 * sections.value_kind_count)?.iter().any(|&byte| byte != 0),
    })
}

/// Each unit contributes one chunk of names, which may be compressed.
fn read_names(mut names: Cursor, builder: &mut ProfileBuilder) -> Result<()> {
    while !names.rest.is_empty() {
        let size = names.read_uleb128()?;
        let compressed_size = names.read_uleb128()?;
        let inflated;
        let chunk = if compressed_size == 0 {
            names.read_bytes(size)?
        } else {
            let limit = usize::try_from(size).unwrap_or(usize::MAX);
            let result = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(
                names.read_bytes(compressed_size)?,
                limit,
            );
            inflated =
                result.map_err(|_| Error::malformed("its name section cannot be decompressed"))?;
            &inflated
        };
        for name in chunk.split(|&byte| byte == 1) {
            builder.add_name(name);
        }
        while names.rest.first() == Some(&0) {
            names.read_bytes(1)?;
        }
    }
    Ok(())
}
