//! The container format of `.gcda` and `.gcno` files: a header followed by tagged records.

use super::GccVersion;
use crate::cursor::Cursor;
use crate::{Error, Result};

pub(super) const TAG_FUNCTION: u32 = 0x0100_0000;

const SUPPORTED_VERSIONS: std::ops::Range<GccVersion> = 1100..1700;
/// From this version on, lengths are in bytes instead of words, and the header has a checksum.
const MIN_VERSION_WITH_BYTE_LENGTHS: GccVersion = 1200;

/// Identifies the compile that a profile belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct GcovHeader {
    pub version: GccVersion,
    pub stamp: u32,
}

pub(super) struct GcovReader<'a> {
    pub header: GcovHeader,
    pub cursor: Cursor<'a>,
    /// Whether the terminating zero tag was read.
    pub has_end_marker: bool,
}

pub(super) struct GcovRecord<'a> {
    pub tag: u32,
    pub content: Cursor<'a>,
    /// The number of zero bytes that the file omits.
    pub omitted_zero_bytes: u64,
}

/// Returns whether the file is big-endian, or `None` if it does not start with `magic` in either
/// byte order.
pub(super) fn detect_big_endian(bytes: &[u8], magic: &[u8; 4]) -> Option<bool> {
    let start = bytes.first_chunk::<4>()?;
    if start == magic { Some(true) } else { start.iter().rev().eq(magic).then_some(false) }
}

impl<'a> GcovReader<'a> {
    pub fn open(
        bytes: &'a [u8],
        magic: &[u8; 4],
        format_description: &'static str,
    ) -> Result<GcovReader<'a>> {
        let Some(is_big_endian) = detect_big_endian(bytes, magic) else {
            return Err(if bytes.len() < magic.len() {
                Error::Truncated("its header")
            } else {
                Error::WrongFormat(format_description)
            });
        };
        let mut cursor =
            Cursor { rest: &bytes[magic.len()..], is_big_endian, section_name: "its header" };
        // The tens digit of the major version is encoded as a letter.
        let [tens, ones, minor, _] = cursor.read_u32()?.to_be_bytes().map(u32::from);
        let decode_digit = |digit: u32| digit.wrapping_sub(b'0'.into()) % 10;
        let major = match tens.checked_sub(b'A'.into()) {
            Some(tens) => tens * 10 + decode_digit(ones),
            None => decode_digit(tens),
        };
        let version = major * 100 + decode_digit(minor);
        if !SUPPORTED_VERSIONS.contains(&version) {
            return Err(Error::Unsupported(format!(
                "is from GCC {major}, but only GCC 11 to 16 are supported"
            )));
        }
        let header = GcovHeader { version, stamp: cursor.read_u32()? };
        cursor.read_bytes(if version >= MIN_VERSION_WITH_BYTE_LENGTHS { 4 } else { 0 })?;
        cursor.section_name = "its records";
        Ok(GcovReader { header, cursor, has_end_marker: false })
    }

    fn get_length_unit(&self) -> u64 {
        if self.header.version >= MIN_VERSION_WITH_BYTE_LENGTHS { 1 } else { 4 }
    }

    /// Returns `None` at the end of the file.
    pub fn read_record(&mut self) -> Result<Option<GcovRecord<'a>>> {
        if self.cursor.rest.is_empty() {
            return Ok(None);
        }
        let tag = self.cursor.read_u32()?;
        if tag == 0 {
            self.has_end_marker = true;
            return Ok(None);
        }
        let length = self.cursor.read_u32()? as i32;
        let [stored_bytes, omitted_zero_bytes] = [length.max(0), length.min(0)]
            .map(|length| u64::from(length.unsigned_abs()) * self.get_length_unit());
        Ok(Some(GcovRecord {
            tag,
            content: self.cursor.split_section(self.cursor.section_name, stored_bytes, 1)?,
            omitted_zero_bytes,
        }))
    }

    pub fn read_string(&self, cursor: &mut Cursor<'a>) -> Result<String> {
        let length = u64::from(cursor.read_u32()?) * self.get_length_unit();
        Ok(String::from_utf8_lossy(cursor.read_bytes(length)?).trim_end_matches('\0').into())
    }
}
