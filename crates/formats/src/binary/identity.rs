//! Identifies a build of a binary from its headers.

use object::Object;

use super::supplementary::read_checksum;

/// The header fields that identify a build and locate its debug information.
pub struct BinaryIdentity {
    pub build_id: Option<Vec<u8>>,
    pub has_debug_information: bool,
    /// False for a separate debug file.
    pub has_code: bool,
    pub debug_link: Option<(String, u32)>,
    /// `Some` only for a DWARF 5 supplementary file.
    pub supplementary_checksum: Option<Vec<u8>>,
}

impl BinaryIdentity {
    /// Reads only the headers. Returns `None` if `file` is not an object file.
    pub fn read_headers(file: impl std::io::Read + std::io::Seek) -> Option<BinaryIdentity> {
        let cache = object::ReadCache::new(file);
        let file = object::File::parse(&cache).ok()?;
        let link = file.gnu_debuglink().ok().flatten();
        let text = file.section_by_name(".text");
        Some(BinaryIdentity {
            build_id: file.build_id().ok().flatten().map(Vec::from),
            has_debug_information: file.has_debug_symbols(),
            has_code: text.is_some_and(|text| object::ObjectSection::file_range(&text).is_some()),
            debug_link: link
                .map(|(name, checksum)| (String::from_utf8_lossy(name).into(), checksum)),
            supplementary_checksum: read_checksum(&file),
        })
    }

    /// Returns the CRC-32 of `bytes`, as `.gnu_debuglink` stores it.
    pub fn compute_debug_link_crc(bytes: &[u8]) -> u32 {
        let mut checksum = flate2::Crc::new();
        checksum.update(bytes);
        checksum.sum()
    }
}
