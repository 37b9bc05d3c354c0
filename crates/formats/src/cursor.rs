//! Reads integers from the start of a byte slice. A truncation error names the current section of
//! the file.

use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    pub rest: &'a [u8],
    pub is_big_endian: bool,
    pub section_name: &'static str,
}

impl<'a> Cursor<'a> {
    pub fn read_bytes(&mut self, length: u64) -> Result<&'a [u8]> {
        let length = usize::try_from(length).unwrap_or(usize::MAX);
        self.rest.split_off(..length).ok_or(Error::Truncated(self.section_name))
    }

    /// Splits off `count` items of `size` bytes each.
    pub fn split_section(
        &mut self,
        section_name: &'static str,
        count: u64,
        size: u64,
    ) -> Result<Cursor<'a>> {
        self.section_name = section_name;
        Ok(Cursor { rest: self.read_bytes(count.saturating_mul(size))?, ..*self })
    }

    /// Skips the padding that follows `length` bytes, up to a multiple of eight.
    pub fn skip_padding(&mut self, length: u64) -> Result<()> {
        self.read_bytes(length.wrapping_neg() % 8).map(drop)
    }

    pub fn read_unsigned(&mut self, size: u64) -> Result<u64> {
        let bytes = self.read_bytes(size)?.iter();
        let append = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
        Ok(if self.is_big_endian { bytes.fold(0, append) } else { bytes.rev().fold(0, append) })
    }

    pub fn read_u32(&mut self) -> Result<u32> {
        let bytes = *self
            .rest
            .split_off(..4)
            .and_then(<[u8]>::first_chunk)
            .ok_or(Error::Truncated(self.section_name))?;
        Ok(if self.is_big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) })
    }

    pub fn read_u64(&mut self) -> Result<u64> {
        self.read_unsigned(8)
    }

    pub fn read_u64_vec(&mut self, count: u64) -> Result<Vec<u64>> {
        Ok(self.read_u64_iter(count)?.collect())
    }

    pub fn read_u64_iter(&mut self, count: u64) -> Result<impl Iterator<Item = u64> + use<'a>> {
        let words = self.read_bytes(count.saturating_mul(8))?.as_chunks().0;
        let is_big_endian = self.is_big_endian;
        Ok(words.iter().map(move |&bytes| {
            if is_big_endian { u64::from_be_bytes(bytes) } else { u64::from_le_bytes(bytes) }
        }))
    }

    pub fn read_uleb128(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.read_unsigned(1)?;
            value |= (byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Error::malformed(format!("a ULEB128 number in {} exceeds 64 bits", self.section_name)))
    }
}
