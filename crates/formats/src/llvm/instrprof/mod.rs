//! LLVM's instrumentation profiles: raw (`.profraw`), indexed (`.profdata`) and text (`.proftext`).

mod executable;
mod indexed;
mod raw;
mod text;
mod value_profile;
mod writer;

use std::ops::RangeInclusive;
use std::sync::Arc;

use hotlens_engine::model::instrumentation_profile::{
    InstrumentationKind, NameHash, Profile, Record, RecordKey,
};
use md5::{Digest, Md5};

pub use self::executable::has_all_records;
use self::indexed::{MAGIC, parse_indexed_profile};
use self::raw::{RawLayout, parse_raw_profiles};
use self::text::{is_profile, matches_grammar, parse_text_profile};
pub use self::writer::write_indexed;
use crate::{Error, Result};

/// The number of leading bytes that [`detect_encoding`] needs.
pub const SIGNATURE_LENGTH: usize = 4096;

// The upper half of the version word holds the instrumentation flags.
const LOOP_ENTRIES: u64 = 1 << 55;
const IR_LEVEL: u64 = 1 << 56;
const CONTEXT_SENSITIVE: u64 = 1 << 57;
const ENTRY_FIRST: u64 = 1 << 58;
const CORRELATED: u64 = 1 << 59;
const BYTE_COVERAGE: u64 = 1 << 60;
const TEMPORAL: u64 = 1 << 63;

/// Set in the structural hash of a record from a second, context-sensitive instrumentation.
const CONTEXT_SENSITIVE_HASH_BIT: u64 = 1 << 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProfileEncoding {
    /// Written by a running program.
    Raw,
    Indexed,
    Text,
}

/// Detects the encoding of a profile from its first bytes. Returns `None` if `prefix` does not
/// start a profile.
pub fn detect_encoding(prefix: &[u8]) -> Option<ProfileEncoding> {
    if RawLayout::from_magic(prefix).is_some() {
        Some(ProfileEncoding::Raw)
    } else if prefix.starts_with(MAGIC) {
        Some(ProfileEncoding::Indexed)
    } else {
        is_profile(&prefix[..prefix.len().min(SIGNATURE_LENGTH)]).then_some(ProfileEncoding::Text)
    }
}

/// Returns whether the whole file `bytes` starts as the text format specifies. Unlike
/// [`detect_encoding`], this accepts a name followed by numbers, so it is for files that are
/// expected to be profiles.
pub fn is_text_profile(bytes: &[u8]) -> bool {
    matches_grammar(bytes)
}

pub fn read_profile(bytes: &[u8]) -> Result<Profile> {
    read_profile_reusing(bytes, &Profile::default())
}

/// Like [`read_profile`], but a raw profile shares its unchanged records and names with `previous`,
/// an earlier run of the same program.
pub fn read_profile_reusing(bytes: &[u8], previous: &Profile) -> Result<Profile> {
    match detect_encoding(bytes) {
        Some(ProfileEncoding::Raw) => parse_raw_profiles(bytes, previous),
        Some(ProfileEncoding::Indexed) => parse_indexed_profile(bytes),
        Some(ProfileEncoding::Text) => parse_text_profile(bytes),
        None if matches_grammar(bytes) => parse_text_profile(bytes),
        None if bytes.len() < 8 => Err(Error::Truncated("its header")),
        None => Err(Error::WrongFormat("an LLVM profile (.profraw, .profdata or .proftext)")),
    }
}

pub fn hash_name(name: &[u8]) -> NameHash {
    u128::from_le_bytes(Md5::digest(name).into()) as u64
}

pub fn decode_instrumentation_kind(version_word: u64) -> InstrumentationKind {
    let has_flag = |flag: u64| version_word & flag != 0;
    if has_flag(IR_LEVEL) {
        InstrumentationKind::Ir {
            counts_entry: has_flag(ENTRY_FIRST),
            counts_loop_entries: has_flag(LOOP_ENTRIES),
        }
    } else {
        InstrumentationKind::Frontend
    }
}

/// Temporal instrumentation puts the time of a function's first call before its counters. Like
/// `llvm-profdata`, the readers drop that slot, so that records do not depend on the flag.
pub fn count_timestamp_slots(version_word: u64) -> u32 {
    u32::from(version_word & TEMPORAL != 0)
}

pub fn get_raw_compiler_versions(version_word: u64) -> Option<RangeInclusive<u32>> {
    match version_word as u32 {
        8 => Some(14..=17),
        9 => Some(18..=18),
        10 => Some(19..=22),
        11 => Some(23..=23),
        _ => None,
    }
}

/// Collects the records of one file.
struct ProfileBuilder {
    profile: Profile,
    version_word: u64,
}

impl ProfileBuilder {
    fn new(version_word: u64, compilers: Option<RangeInclusive<u32>>) -> Result<ProfileBuilder> {
        if version_word & BYTE_COVERAGE != 0 {
            return Err(Error::Unsupported(
                "has only coverage flags, not execution counts. Build without single-byte coverage"
                    .into(),
            ));
        }
        Ok(ProfileBuilder {
            profile: Profile {
                instrumentation: decode_instrumentation_kind(version_word),
                compiler_versions: compilers,
                ..Profile::default()
            },
            version_word,
        })
    }

    fn add_name(&mut self, name: &[u8]) -> NameHash {
        let hash = hash_name(name);
        Arc::make_mut(&mut self.profile.names)
            .entry(hash)
            .or_insert_with(|| String::from_utf8_lossy(name).into());
        hash
    }

    fn add_record(&mut self, key: RecordKey, record: impl Into<Arc<Record>>) -> Result<()> {
        // Context-sensitive counters are inserted after inlining, and no unit describes that code.
        if self.version_word & CONTEXT_SENSITIVE != 0
            && key.cfg_hash & CONTEXT_SENSITIVE_HASH_BIT != 0
        {
            return Ok(());
        }
        let added = self.profile.add_record(key, record.into());
        added.map_err(|_| {
            Error::malformed("one function has two records with different numbers of counters")
        })
    }
}

fn create_version_error(kind: &str, version: u32, supported: RangeInclusive<u32>) -> Error {
    let (oldest, newest) = supported.into_inner();
    Error::Unsupported(format!(
        "is {kind} profile version {version}, and Hotlens reads {oldest} to {newest} \
         (LLVM 14 to 23). Convert it with `llvm-profdata merge --text`"
    ))
}
