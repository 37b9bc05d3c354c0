//! Checks which profile records an instrumented executable contains, and therefore can write.

use std::io::{Read, Seek};

use hotlens_engine::model::instrumentation_profile::{Profile, RecordKey};
use object::{Object, ObjectSection, ReadCache};
use rustc_hash::FxHashSet;

/// The name of the record section in ELF and Mach-O, and in COFF.
const RECORD_SECTION_NAMES: [&str; 2] = ["__llvm_prf_data", ".lprfd"];

/// Returns whether `executable` contains every record of `profile`. Programs share their libraries'
/// records, so a subset of the keys would not distinguish them.
pub fn has_all_records(executable: impl Read + Seek, profile: &Profile) -> bool {
    let cache = ReadCache::new(executable);
    let Ok(file) = object::File::parse(&cache) else { return false };
    let section =
        RECORD_SECTION_NAMES.iter().find_map(|name| file.section_by_name(name)?.data().ok());
    let words = section.unwrap_or_default().as_chunks().0.iter().copied().map(u64::from_le_bytes);
    // A record starts with its key, and its size depends on the version.
    let keys =
        words.clone().zip(words.skip(1)).map(|(name, cfg_hash)| RecordKey { name, cfg_hash });
    let found: FxHashSet<_> = keys.filter(|key| profile.records.contains_key(key)).collect();
    found.len() == profile.records.len()
}
