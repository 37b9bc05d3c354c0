//! Parses text profiles, as `llvm-profdata merge --text` writes them: one item per line, and `#`
//! comments.

use std::iter::Peekable;

use hotlens_engine::model::instrumentation_profile::{Profile, Record, RecordKey};

use super::value_profile::{INDIRECT_CALL_KIND, MEMOP_SIZE_KIND, UNKNOWN_TARGET, add_value_site};
use super::{
    BYTE_COVERAGE, CONTEXT_SENSITIVE, ENTRY_FIRST, IR_LEVEL, LOOP_ENTRIES, ProfileBuilder, TEMPORAL,
};
use crate::{Error, Result};

/// A line that is neither blank nor a comment, with its number.
type NumberedLine<'a> = (usize, &'a [u8]);

struct LineReader<'a>(Peekable<Box<dyn Iterator<Item = NumberedLine<'a>> + 'a>>);

impl<'a> LineReader<'a> {
    fn new(bytes: &'a [u8]) -> LineReader<'a> {
        let lines =
            bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).split(|&byte| byte == b'\n');
        let items = (1usize..)
            .zip(lines.map(<[u8]>::trim_ascii))
            .filter(|(_, line)| !matches!(line, [] | [b'#', ..]));
        LineReader((Box::new(items) as Box<dyn Iterator<Item = _>>).peekable())
    }

    fn read_line(&mut self) -> Result<NumberedLine<'a>> {
        self.0.next().ok_or(Error::Truncated("its last function"))
    }

    fn read_number(&mut self) -> Result<u64> {
        let (line, item) = self.read_line()?;
        parse_number_on_line(line, item)
    }

    fn read_line_with_prefix(&mut self, sigil: u8) -> Option<NumberedLine<'a>> {
        self.0.next_if(|(_, item)| item[0] == sigil).map(|(line, item)| (line, &item[1..]))
    }

    fn skip_lines(&mut self, count: u64) -> Result<()> {
        (0..count).try_for_each(|_| self.read_line().map(drop))
    }
}

fn parse_number(item: &[u8]) -> Option<u64> {
    let text = std::str::from_utf8(item).ok()?;
    text.strip_prefix("0x")
        .map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16))
        .ok()
}

fn parse_number_on_line(line: usize, item: &[u8]) -> Result<u64> {
    parse_number(item).ok_or_else(|| Error::malformed(format!("line {line} is not a number")))
}

fn parse_flag(name: &[u8]) -> Option<u64> {
    Some(match &*name.to_ascii_lowercase() {
        b"fe" | b"not_entry_first" => 0,
        b"ir" => IR_LEVEL,
        b"csir" => IR_LEVEL | CONTEXT_SENSITIVE,
        b"entry_first" => ENTRY_FIRST,
        b"instrument_loop_entries" => LOOP_ENTRIES,
        b"single_byte_coverage" => BYTE_COVERAGE,
        b"temporal_prof_traces" => TEMPORAL,
        _ => return None,
    })
}

pub(super) fn is_profile(prefix: &[u8]) -> bool {
    let mut items = LineReader::new(prefix);
    if let Some((_, name)) = items.read_line_with_prefix(b':') {
        return parse_flag(name).is_some();
    }
    // A front-end profile has no header, and a name followed by numbers is too weak a signature.
    has_generated_comments(prefix) && items.skip_lines(1).is_ok() && items.read_number().is_ok()
}

fn has_generated_comments(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, b"\n# Func Hash:").is_some()
}

/// Whether `bytes` starts with a header flag, or with a function's name, hash and counter count.
pub(super) fn matches_grammar(bytes: &[u8]) -> bool {
    let mut items = LineReader::new(bytes);
    match items.read_line_with_prefix(b':') {
        Some((_, name)) => parse_flag(name).is_some(),
        None => {
            items.skip_lines(1).is_ok()
                && items.read_number().is_ok()
                && items.read_number().is_ok()
        }
    }
}

pub(super) fn parse_text_profile(bytes: &[u8]) -> Result<Profile> {
    // A file truncated within a number would still parse. The format does not require a final
    // newline, but `llvm-profdata` always writes one.
    if !bytes.ends_with(b"\n") && has_generated_comments(bytes) {
        return Err(Error::Truncated("its last line"));
    }
    let mut items = LineReader::new(bytes);
    let mut flags = 0;
    while let Some((line, name)) = items.read_line_with_prefix(b':') {
        let flag = parse_flag(name)
            .ok_or_else(|| Error::malformed(format!("line {line} has an unknown flag")))?;
        flags |= flag;
        if flag == TEMPORAL {
            let trace_count = items.read_number()?;
            let _stream_size = items.read_number()?;
            items.skip_lines(trace_count.saturating_mul(2))?;
        }
    }
    let mut builder = ProfileBuilder::new(flags, None)?;
    while let Some((_, name)) = items.0.next() {
        let key = RecordKey { name: builder.add_name(name), cfg_hash: items.read_number()? };
        let counters =
            (0..items.read_number()?).map(|_| items.read_number()).collect::<Result<_>>()?;
        if let Some((line, bitmap_size)) = items.read_line_with_prefix(b'$') {
            items.skip_lines(parse_number_on_line(line, bitmap_size)?)?;
        }
        let values = read_values(&mut items, &mut builder)?;
        builder.add_record(key, Record { counters, ..values })?;
    }
    Ok(builder.profile)
}

fn read_values(items: &mut LineReader, builder: &mut ProfileBuilder) -> Result<Record> {
    let mut record = Record::default();
    let kind_count = items
        .0
        .next_if(|(_, item)| parse_number(item).is_some())
        .and_then(|(_, item)| parse_number(item));
    for _ in 0..kind_count.unwrap_or(0) {
        let kind = items.read_number()?;
        for _ in 0..items.read_number()? {
            let value_count = items.read_number()?;
            if !matches!(kind, INDIRECT_CALL_KIND | MEMOP_SIZE_KIND) {
                items.skip_lines(value_count)?;
                continue;
            }
            let mut targets = Vec::new();
            for _ in 0..value_count {
                let (line, item) = items.read_line()?;
                let colon = memchr::memrchr(b':', item).unwrap_or(0);
                let target = match &item[..colon] {
                    length if kind == MEMOP_SIZE_KIND => parse_number_on_line(line, length)?,
                    b"** External Symbol **" => UNKNOWN_TARGET,
                    name => builder.add_name(name),
                };
                targets.push((target, parse_number_on_line(line, &item[colon + 1..])?));
            }
            add_value_site(&mut record, kind, targets);
        }
    }
    Ok(record)
}
