//! Streams the records of `perf.data`, in file or pipe mode, plain or zstd-compressed.

use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use zstd::stream::raw::{Decoder, InBuffer, Operation, OutBuffer};

use crate::cursor::Cursor;
use crate::{Error, Result};

pub(super) const MAGIC: &[u8] = b"PERFILE2";
pub(super) const BIG_ENDIAN_MAGIC: &[u8] = b"2ELIFREP";
const PIPE_HEADER_SIZE: u64 = 16;
const FILE_HEADER_SIZE: u64 = 104;
const RECORD_HEADER_SIZE: usize = 8;
const BUFFER_SIZE: usize = 1 << 20;

pub(super) const PERF_RECORD_HEADER_ATTR: u32 = 64;
const PERF_RECORD_HEADER_TRACING_DATA: u32 = 66;
pub(super) const PERF_RECORD_HEADER_BUILD_ID: u32 = 67;
const PERF_RECORD_AUXTRACE: u32 = 71;
pub(super) const PERF_RECORD_HEADER_FEATURE: u32 = 80;
const PERF_RECORD_COMPRESSED: u32 = 81;
const PERF_RECORD_COMPRESSED2: u32 = 83;

const FEATURE_BUILD_IDS: u64 = 2;
pub(super) const FEATURE_ARCHITECTURE: u64 = 6;
pub(super) const FEATURE_EVENTS: u64 = 12;
const FEATURE_DIRECTORY: u64 = 24;

pub(super) struct PerfRecord<'a> {
    pub kind: u32,
    pub flags: u16,
    pub body: Cursor<'a>,
}

type RecordVisitor<'v> = dyn FnMut(PerfRecord) -> Result<()> + 'v;

pub(super) struct PerfRecordReader<R> {
    input: R,
    file_size: u64,
    is_big_endian: bool,
    data_range: Range<u64>,
    /// The header and feature sections of a file, converted to the equivalent pipe-mode records.
    header_records: Vec<(u32, u16, Vec<u8>)>,
}

fn convert_io_error(error: std::io::Error) -> Error {
    Error::Unsupported(format!("cannot be read: {error}"))
}

impl<R: Read + Seek> PerfRecordReader<R> {
    pub fn open(mut input: R) -> Result<PerfRecordReader<R>> {
        let length = input.seek(SeekFrom::End(0)).map_err(convert_io_error)?;
        let mut records = PerfRecordReader {
            input,
            file_size: length,
            is_big_endian: false,
            data_range: PIPE_HEADER_SIZE..length,
            header_records: Vec::new(),
        };
        let start = records.read_section("its header", 0, PIPE_HEADER_SIZE)?;
        records.is_big_endian = start.starts_with(BIG_ENDIAN_MAGIC);
        if records.create_cursor("its header", &start[MAGIC.len()..]).read_u64()?
            != PIPE_HEADER_SIZE
        {
            records.read_header()?;
        }
        Ok(records)
    }

    fn create_cursor<'a>(&self, section_name: &'static str, rest: &'a [u8]) -> Cursor<'a> {
        Cursor { rest, is_big_endian: self.is_big_endian, section_name }
    }

    fn read_section(
        &mut self,
        section_name: &'static str,
        offset: u64,
        size: u64,
    ) -> Result<Vec<u8>> {
        if offset.checked_add(size).is_none_or(|end| end > self.file_size) {
            return Err(Error::Truncated(section_name));
        }
        let mut bytes = vec![0; size as usize];
        self.input
            .seek(SeekFrom::Start(offset))
            .and_then(|_| self.input.read_exact(&mut bytes))
            .map_err(convert_io_error)?;
        Ok(bytes)
    }

    fn read_header(&mut self) -> Result<()> {
        let bytes = self.read_section("its header", 0, FILE_HEADER_SIZE)?;
        let mut header = self.create_cursor("its header", &bytes[PIPE_HEADER_SIZE as usize..]);
        let event_size = header.read_u64()?;
        let events_offset = header.read_u64()?;
        let events_size = header.read_u64()?;
        let data_offset = header.read_u64()?;
        let data_size = header.read_u64()?;
        let _event_types_section = header.read_bytes(16)?;
        let features = header.read_u64()?;
        if data_size == 0 {
            return Err(Error::Unfinished);
        }
        self.data_range = data_offset..data_offset.saturating_add(data_size);
        if self.data_range.end > self.file_size {
            return Err(Error::Truncated("its samples"));
        }
        if features >> FEATURE_DIRECTORY & 1 == 1 {
            return Err(Error::Unsupported(
                "is in the directory format. Record it without --threads".into(),
            ));
        }

        let events = self.read_section("its events", events_offset, events_size)?;
        let mut total_id_bytes = 0u64;
        for event in events.chunks_exact(event_size.max(32) as usize) {
            let (attribute, descriptor) = event.split_at(event.len() - 16);
            let mut descriptor = self.create_cursor("its events", descriptor);
            let offset = descriptor.read_u64()?;
            let size = descriptor.read_u64()?;
            total_id_bytes = total_id_bytes.saturating_add(size);
            if total_id_bytes > self.file_size {
                return Err(Error::Truncated("its events"));
            }
            let ids = self.read_section("its events", offset, size)?;
            self.header_records.push((PERF_RECORD_HEADER_ATTR, 0, [attribute, &ids].concat()));
        }
        for feature in [FEATURE_BUILD_IDS, FEATURE_ARCHITECTURE, FEATURE_EVENTS]
            .into_iter()
            .filter(|bit| features >> bit & 1 == 1)
        {
            let section_name = "its feature sections";
            let feature_index = (features % (1 << feature)).count_ones();
            let descriptor = self.read_section(
                section_name,
                self.data_range.end + 16 * u64::from(feature_index),
                16,
            )?;
            let mut descriptor = self.create_cursor(section_name, &descriptor);
            let content =
                self.read_section(section_name, descriptor.read_u64()?, descriptor.read_u64()?)?;
            if feature == FEATURE_BUILD_IDS {
                let mut rest = &content[..];
                while let Some(PerfRecord { flags, body, .. }) =
                    split_record(&mut rest, self.is_big_endian)?
                {
                    self.header_records.push((
                        PERF_RECORD_HEADER_BUILD_ID,
                        flags,
                        body.rest.into(),
                    ));
                }
            } else {
                let number =
                    if self.is_big_endian { feature.to_be_bytes() } else { feature.to_le_bytes() };
                self.header_records.push((
                    PERF_RECORD_HEADER_FEATURE,
                    0,
                    [&number[..], &content].concat(),
                ));
            }
        }
        Ok(())
    }

    /// Calls `visit` for each record in file order, which is not timestamp order.
    pub fn for_each_record(
        &mut self,
        mut visit: impl FnMut(PerfRecord) -> Result<()>,
    ) -> Result<()> {
        for (kind, flags, body) in &self.header_records {
            visit(PerfRecord {
                kind: *kind,
                flags: *flags,
                body: self.create_cursor("its header", body),
            })?;
        }
        self.input.seek(SeekFrom::Start(self.data_range.start)).map_err(convert_io_error)?;
        let data = (&mut self.input).take(self.data_range.end - self.data_range.start);
        let mut data = BufReader::with_capacity(BUFFER_SIZE, data);
        let mut plain = RecordAssembler::new(self.is_big_endian);
        let mut inflated = RecordAssembler::new(self.is_big_endian);
        let mut decoder = Decoder::new().map_err(convert_io_error)?;
        let mut chunk = vec![0; BUFFER_SIZE];
        // All compressed records form one zstd stream, and an inner record can span several of
        // them.
        let mut inflate = |mut body: InBuffer, visit: &mut RecordVisitor| -> Result<()> {
            loop {
                let mut output = OutBuffer::around(&mut chunk[..]);
                decoder
                    .run(&mut body, &mut output)
                    .map_err(|_| Error::malformed("its samples cannot be decompressed"))?;
                inflated.push_bytes(output.as_slice(), &mut *visit)?;
                if output.pos() < BUFFER_SIZE && body.pos() == body.src.len() {
                    return Ok(());
                }
            }
        };
        while let bytes @ [_, ..] = data.fill_buf().map_err(convert_io_error)? {
            plain.push_bytes(bytes, &mut |mut record| match record.kind {
                PERF_RECORD_COMPRESSED => inflate(InBuffer::around(record.body.rest), &mut visit),
                PERF_RECORD_COMPRESSED2 => {
                    let size = record.body.read_u64()?;
                    inflate(InBuffer::around(record.body.read_bytes(size)?), &mut visit)
                }
                _ => visit(record),
            })?;
            let length = bytes.len();
            data.consume(length);
        }
        if plain.pending.is_empty() { Ok(()) } else { Err(Error::Truncated("its samples")) }
    }
}

/// Splits the first record off `rest`. Returns `None` if `rest` does not hold a complete record.
fn split_record<'a>(rest: &mut &'a [u8], is_big_endian: bool) -> Result<Option<PerfRecord<'a>>> {
    if rest.len() < RECORD_HEADER_SIZE {
        return Ok(None);
    }
    let mut header = Cursor { rest, is_big_endian, section_name: "a record" };
    let kind = header.read_u32()?;
    let flags = header.read_unsigned(2)? as u16;
    let size = header.read_unsigned(2)? as usize;
    if size < RECORD_HEADER_SIZE {
        return Err(Error::malformed("a record is smaller than its header"));
    }
    let body =
        |record_bytes: &'a [u8]| Cursor { rest: &record_bytes[RECORD_HEADER_SIZE..], ..header };
    Ok(rest.split_off(..size).map(|record_bytes| PerfRecord {
        kind,
        flags,
        body: body(record_bytes),
    }))
}

/// Reassembles records from byte chunks with arbitrary boundaries.
struct RecordAssembler {
    is_big_endian: bool,
    pending: Vec<u8>,
    /// Tracing data and AUX trace records are followed by a payload that their size excludes.
    bytes_to_skip: u64,
}

impl RecordAssembler {
    fn new(is_big_endian: bool) -> RecordAssembler {
        RecordAssembler { is_big_endian, pending: Vec::new(), bytes_to_skip: 0 }
    }

    fn push_bytes(&mut self, bytes: &[u8], visit: &mut RecordVisitor) -> Result<()> {
        self.pending.extend_from_slice(bytes);
        let mut rest = &self.pending[..];
        loop {
            let skipped = self.bytes_to_skip.min(rest.len() as u64);
            rest = &rest[skipped as usize..];
            self.bytes_to_skip -= skipped;
            let Some(mut record) = split_record(&mut rest, self.is_big_endian)? else { break };
            match record.kind {
                PERF_RECORD_HEADER_TRACING_DATA => {
                    self.bytes_to_skip = record.body.read_u32()?.into()
                }
                PERF_RECORD_AUXTRACE => self.bytes_to_skip = record.body.read_u64()?,
                _ => visit(record)?,
            }
        }
        let consumed = self.pending.len() - rest.len();
        self.pending.drain(..consumed);
        Ok(())
    }
}
