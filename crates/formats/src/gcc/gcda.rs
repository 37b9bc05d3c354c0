//! Parses `.gcda` files, which hold the counters of one translation unit.

use std::sync::Arc;

use hotlens_engine::model::instrumentation_profile::{
    InstrumentationKind, Profile, Record, RecordKey, merge_duplicate_targets,
};

use super::gcov_io::{GcovHeader, GcovReader, GcovRecord, TAG_FUNCTION, detect_big_endian};
use crate::cursor::Cursor;
use crate::{Error, Result};

const MAGIC: &[u8; 4] = b"gcda";
const FORMAT_DESCRIPTION: &str = "a GCC .gcda file";
const TAG_ARC_COUNTERS: u32 = 0x01a1_0000;
const TAG_INDIRECT_CALL_COUNTERS: u32 = 0x01a9_0000;
/// The zero counters of an unexecuted function are omitted from the file, so its size does not
/// bound their number.
const MAX_OMITTED_COUNTERS: u64 = 1 << 24;

/// The header and function list of a `.gcda` file. In its keys, the name is the function's ident,
/// and the structural hash is the CFG checksum.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GcdaIndex {
    pub header: GcovHeader,
    /// In the order of the unit. `None` for a COMDAT function whose definition the linker took from
    /// another unit.
    pub functions: Vec<Option<RecordKey>>,
}

pub fn is_profile(prefix: &[u8]) -> bool {
    detect_big_endian(prefix, MAGIC).is_some()
}

pub fn parse_gcda(bytes: &[u8]) -> Result<(Profile, GcdaIndex)> {
    let mut records = GcovReader::open(bytes, MAGIC, FORMAT_DESCRIPTION)?;
    let mut functions = Vec::<Option<(RecordKey, Record)>>::new();
    let mut omitted_count = 0;
    while let Some(GcovRecord { tag, mut content, omitted_zero_bytes }) = records.read_record()? {
        if tag == TAG_FUNCTION {
            functions.push(if content.rest.is_empty() {
                None
            } else {
                Some((read_record_key(&mut content)?, Record::default()))
            });
        } else if let Some(Some((_, record))) = functions.last_mut() {
            omitted_count += omitted_zero_bytes / 8;
            if omitted_count > MAX_OMITTED_COUNTERS {
                return Err(Error::malformed("its counter count exceeds the limit for one unit"));
            }
            match tag {
                TAG_ARC_COUNTERS => {
                    record.counters = iter_counters(content)
                        .map(|count| count.max(0) as u64)
                        .chain((0..omitted_zero_bytes / 8).map(|_| 0))
                        .collect()
                }
                TAG_INDIRECT_CALL_COUNTERS => {
                    record.targets = read_call_targets(iter_counters(content))?
                }
                _ => {}
            }
        }
    }
    // The runtime ends a file with a zero tag, which reveals truncation between two records.
    if !records.has_end_marker {
        return Err(Error::Truncated("its records"));
    }
    // GCC gives a thunk the checksum 0. It has no source code, and its target counts its calls too.
    functions.retain(|function| function.as_ref().is_none_or(|(key, _)| key.cfg_hash != 0));
    let version = records.header.version;
    let gcda_index = GcdaIndex {
        header: records.header,
        functions: functions.iter().map(|function| Some(function.as_ref()?.0)).collect(),
    };
    let records =
        functions.into_iter().flatten().map(|(key, record)| (key, Arc::new(record))).collect();
    Ok((
        Profile {
            instrumentation: InstrumentationKind::Gcov,
            compiler_versions: Some(version..=version),
            records,
            names: Default::default(),
        },
        gcda_index,
    ))
}

fn read_record_key(content: &mut Cursor) -> Result<RecordKey> {
    let ident = content.read_u32()?;
    let _line_checksum = content.read_u32()?;
    let checksum = content.read_u32()?;
    Ok(RecordKey { name: ident.into(), cfg_hash: checksum.into() })
}

/// Iterates over 64-bit counters. The low half comes first in either byte order.
fn iter_counters(mut content: Cursor) -> impl Iterator<Item = i64> {
    std::iter::from_fn(move || {
        Some(i64::from(content.read_u32().ok()?) | i64::from(content.read_u32().ok()?) << 32)
    })
}

/// Reads each indirect call site: its total count, the number of targets, and each target's ident
/// and count.
fn read_call_targets(mut counters: impl Iterator<Item = i64>) -> Result<Vec<Vec<(u64, u64)>>> {
    let mut sites = Vec::new();
    while counters.next().is_some() {
        let mut next = || counters.next().ok_or(Error::Truncated("its indirect call targets"));
        let mut site = (0..next()?)
            .map(|_| Ok((next()? as u64, next()?.max(0) as u64)))
            .collect::<Result<_>>()?;
        merge_duplicate_targets(&mut site);
        sites.push(site);
    }
    Ok(sites)
}

/// Returns a copy of the file with each function ident mapped by `map_ident`, for a compile that
/// assigns other idents.
pub fn remap_idents(bytes: &[u8], map_ident: impl Fn(u32) -> u32) -> Result<Vec<u8>> {
    let mut records = GcovReader::open(bytes, MAGIC, FORMAT_DESCRIPTION)?;
    let mut patched = bytes.to_vec();
    let mut remap_ident = |mut cursor: Cursor| {
        let offset = cursor.rest.as_ptr().addr() - bytes.as_ptr().addr();
        let ident = map_ident(cursor.read_u32()?);
        let encoded = if cursor.is_big_endian { ident.to_be_bytes() } else { ident.to_le_bytes() };
        patched[offset..offset + 4].copy_from_slice(&encoded);
        Result::Ok(())
    };
    while let Some(GcovRecord { tag, mut content, .. }) = records.read_record()? {
        if tag == TAG_FUNCTION && !content.rest.is_empty() {
            remap_ident(content)?;
        }
        while tag == TAG_INDIRECT_CALL_COUNTERS && !content.rest.is_empty() {
            let count = iter_counters(content.split_section(content.section_name, 2, 8)?)
                .nth(1)
                .unwrap_or(0);
            for _ in 0..count {
                remap_ident(content.split_section(content.section_name, 2, 8)?)?;
            }
        }
    }
    Ok(patched)
}
