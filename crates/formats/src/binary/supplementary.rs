//! The link from a debug file to the supplementary file in which `dwz` puts shared DWARF.

use std::path::PathBuf;

use object::{Object, ObjectSection, ReadRef};

use crate::cursor::Cursor;

pub struct SupplementaryLink {
    /// Absolute, or relative to the directory of the debug file.
    pub path: PathBuf,
    /// The build ID of the supplementary file, or the checksum in its `.debug_sup`.
    pub id: Vec<u8>,
}

/// The `.debug_sup` section (DWARF 5, section 7.3.6), which both files have.
struct DebugSup {
    is_supplementary: bool,
    link: SupplementaryLink,
}

/// Reads the link from `.gnu_debugaltlink` or `.debug_sup`.
pub(super) fn read_link(file: &object::File) -> Option<SupplementaryLink> {
    match file.gnu_debugaltlink().ok().flatten() {
        Some((path, id)) => Some(SupplementaryLink { path: decode_path(path), id: id.into() }),
        None => Some(read_debug_sup(file).filter(|section| !section.is_supplementary)?.link),
    }
}

/// Returns the checksum of `file`, if it is a DWARF 5 supplementary file.
pub(super) fn read_checksum<'a>(file: &object::File<'a, impl ReadRef<'a>>) -> Option<Vec<u8>> {
    Some(read_debug_sup(file).filter(|section| section.is_supplementary)?.link.id)
}

fn read_debug_sup<'a>(file: &object::File<'a, impl ReadRef<'a>>) -> Option<DebugSup> {
    let bytes = file.section_by_name(".debug_sup")?.uncompressed_data().ok()?;
    let mut fields = Cursor {
        rest: &bytes,
        is_big_endian: !file.is_little_endian(),
        section_name: ".debug_sup",
    };
    let _version = fields.read_unsigned(2).ok()?;
    let is_supplementary = fields.read_unsigned(1).ok()? != 0;
    let path_length = memchr::memchr(0, fields.rest)?;
    let path = decode_path(&fields.read_bytes(path_length as u64 + 1).ok()?[..path_length]);
    let checksum_length = fields.read_uleb128().ok()?;
    let id = fields.read_bytes(checksum_length).ok()?.into();
    Some(DebugSup { is_supplementary, link: SupplementaryLink { path, id } })
}

fn decode_path(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}
