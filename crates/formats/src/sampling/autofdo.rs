//! Parser of AutoFDO (LLVM sample) profiles, in the text and extended binary formats. They have no
//! file names: a line is an offset from its function's start line, so resolving it needs the
//! program.

use hotlens_engine::model::function::Position;
use hotlens_engine::model::instrumentation_profile::NameHash;
use hotlens_engine::model::sample_profile::{Cost, FileLine, SampledFunction};
use rustc_hash::FxHashMap;

use super::aggregator::{SampleAggregator, StackFrame, get_call_site};
use crate::cursor::Cursor;
use crate::llvm::instrprof::hash_name;
use crate::{Error, Result};

/// "SPROF42" and a format byte, as one LEB128 number.
const MAGIC: u64 = u64::from_be_bytes(*b"SPROF42\0");
const FORMAT_EXTENDED_BINARY: u64 = 4;
const VERSION: u64 = 103;
const MAX_INLINE_DEPTH: usize = 256;
const MAX_SECTION_BYTES: usize = 1 << 30;

const SECTION_SUMMARY: u64 = 1;
const SECTION_NAME_TABLE: u64 = 2;
const SECTION_FUNCTION_METADATA: u64 = 5;
const SECTION_FUNCTION_PROFILES: u64 = 32;
const FLAG_COMPRESSED: u64 = 1;
/// The meaning of the upper 32 flag bits depends on the section type.
const FLAG_MD5_NAMES_OR_PSEUDO_PROBES: u64 = 1 << 32;
const FLAG_FIXED_LENGTH_MD5_OR_FULL_CONTEXT: u64 = 1 << 33;

#[derive(Debug, Clone, Default)]
pub struct FunctionSamples {
    /// Empty in a file that has only name hashes.
    name: std::sync::Arc<str>,
    hash: NameHash,
    /// The line offset and sample count of each record. A line has one record per discriminator.
    lines: Vec<(u32, u64)>,
    call_targets: Vec<(u32, FunctionSamples, u64)>,
    inlinees: Vec<(u32, FunctionSamples)>,
}

fn create_function_samples(name: &str) -> FunctionSamples {
    // The compiler also strips these suffixes when it looks up a function.
    let name = [".llvm.", ".part."]
        .iter()
        .fold(name, |name, suffix| name.split(suffix).next().unwrap_or(name));
    FunctionSamples {
        name: name.into(),
        hash: hash_name(name.as_bytes()),
        ..FunctionSamples::default()
    }
}

fn create_unsupported_error() -> Error {
    Error::Unsupported(
        "has calling contexts or pseudo-probes, which are not supported. Use the perf.data that \
         it was converted from"
            .into(),
    )
}

fn create_cursor(rest: &[u8]) -> Cursor<'_> {
    Cursor { rest, is_big_endian: false, section_name: "its functions" }
}

fn read_format_byte(bytes: &[u8]) -> Option<u64> {
    create_cursor(bytes)
        .read_uleb128()
        .ok()
        .filter(|magic| magic >> 8 == MAGIC >> 8)
        .map(|magic| magic & 0xff)
}

/// Parses `name:total:entries` and returns the name.
fn parse_function_header(line: &str) -> Option<&str> {
    let mut parts = line.rsplitn(3, ':');
    let has_counts = parts.by_ref().take(2).all(|number| number.parse::<u64>().is_ok());
    if has_counts { parts.next() } else { None }
}

/// Parses ` offset[.discriminator]: rest` and returns the offset and the rest.
fn parse_body_line(line: &str) -> Option<(u32, &str)> {
    let (location, rest) = line.strip_prefix(' ')?.trim_start().split_once(": ")?;
    Some((location.split('.').next()?.parse().ok()?, rest.trim()))
}

fn iter_content_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.trim_start_matches('\u{feff}').lines().enumerate();
    lines.filter(|(_, line)| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
}

pub(super) fn is_profile(prefix: &[u8]) -> bool {
    let text = String::from_utf8_lossy(prefix);
    let mut lines = iter_content_lines(&text).map(|(_, line)| line);
    read_format_byte(prefix).is_some()
        || lines.next().and_then(parse_function_header).is_some()
            && lines.next().and_then(parse_body_line).is_some()
}

/// Returns whether `bytes` starts with a function header of the text format. The function's body
/// can be empty.
pub(super) fn matches_grammar(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let mut lines = iter_content_lines(&text).map(|(_, line)| line);
    let is_body_line =
        |line: &str| parse_body_line(line).is_some() || line.trim_start().starts_with('!');
    lines.next().and_then(parse_function_header).is_some()
        && lines
            .next()
            .is_none_or(|line| parse_function_header(line).is_some() || is_body_line(line))
}

pub fn read_profile(bytes: &[u8]) -> Result<Vec<FunctionSamples>> {
    match read_format_byte(bytes) {
        None => read_text(&String::from_utf8_lossy(bytes)),
        Some(FORMAT_EXTENDED_BINARY) => read_extended_binary(bytes),
        Some(_) => Err(Error::Unsupported(
            "is in an older binary format. Convert it with `llvm-profdata merge --sample \
             --extbinary`"
                .into(),
        )),
    }
}

fn read_text(text: &str) -> Result<Vec<FunctionSamples>> {
    let mut functions = Vec::new();
    let mut inline_stack = Vec::<(u32, FunctionSamples)>::new();
    let mut pop_to_depth = |inline_stack: &mut Vec<(u32, FunctionSamples)>, depth: usize| {
        while inline_stack.len() > depth
            && let Some(inner) = inline_stack.pop()
        {
            match inline_stack.last_mut() {
                Some((_, outer)) => outer.inlinees.push(inner),
                None => functions.push(inner.1),
            }
        }
    };
    for (index, line) in iter_content_lines(text) {
        let content = line.trim_start_matches(' ');
        if content.starts_with('[') || content.starts_with("!CFGChecksum") {
            return Err(create_unsupported_error());
        }
        let depth = line.len() - content.len();
        pop_to_depth(&mut inline_stack, depth);
        let mut parse_line = || {
            if inline_stack.len() != depth || depth >= MAX_INLINE_DEPTH {
                return None;
            }
            if depth == 0 {
                inline_stack.push((0, create_function_samples(parse_function_header(line)?)));
                return Some(());
            }
            let (offset, rest) = parse_body_line(line)?;
            let (first, targets) = rest.split_once(' ').unwrap_or((rest, ""));
            let Ok(samples) = first.parse() else {
                let (name, _total) = rest.rsplit_once(':')?;
                if first != "vtables" {
                    inline_stack.push((offset, create_function_samples(name)));
                }
                return Some(());
            };
            let profile = &mut inline_stack.last_mut()?.1;
            profile.lines.push((offset, samples));
            for (name, samples) in targets.split(' ').filter_map(|target| target.rsplit_once(':')) {
                profile.call_targets.push((
                    offset,
                    create_function_samples(name),
                    samples.parse().ok()?,
                ));
            }
            Some(())
        };
        if !content.starts_with('!') {
            parse_line().ok_or_else(|| {
                Error::malformed(format!("line {} has invalid syntax", index + 1))
            })?;
        }
    }
    pop_to_depth(&mut inline_stack, 0);
    Ok(functions)
}

fn read_extended_binary(bytes: &[u8]) -> Result<Vec<FunctionSamples>> {
    let mut table = Cursor { section_name: "its header", ..create_cursor(bytes) };
    let _magic = table.read_uleb128()?;
    let version = table.read_uleb128()?;
    let count = table.read_u64()?;
    if version != VERSION {
        return Err(Error::Unsupported(format!(
            "has version {version}. Convert it with `llvm-profdata merge --sample --text`"
        )));
    }
    let mut names = Vec::new();
    let mut profiles = Vec::new();
    for &[kind, flags, offset, size] in
        table.read_u64_vec(count.saturating_mul(4))?.as_chunks::<4>().0
    {
        let mut content = create_cursor(bytes);
        content.read_bytes(offset)?;
        let mut content = content.split_section("a section", size, 1)?;
        if kind == SECTION_SUMMARY && flags & FLAG_FIXED_LENGTH_MD5_OR_FULL_CONTEXT != 0
            || kind == SECTION_FUNCTION_METADATA && flags & FLAG_MD5_NAMES_OR_PSEUDO_PROBES != 0
        {
            return Err(create_unsupported_error());
        }
        let inflated;
        if flags & FLAG_COMPRESSED != 0
            && matches!(kind, SECTION_NAME_TABLE | SECTION_FUNCTION_PROFILES)
            && !content.rest.is_empty()
        {
            let limit = usize::try_from(content.read_uleb128()?)
                .unwrap_or(usize::MAX)
                .min(MAX_SECTION_BYTES);
            content.read_uleb128()?;
            let result =
                miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(content.rest, limit);
            inflated = result.map_err(|_| Error::malformed("a section cannot be decompressed"))?;
            content = create_cursor(&inflated);
        }
        if kind == SECTION_NAME_TABLE {
            names = (0..content.read_uleb128()?)
                .map(|_| read_name(&mut content, flags))
                .collect::<Result<_>>()?;
        }
        while kind == SECTION_FUNCTION_PROFILES && !content.rest.is_empty() {
            let _entries = content.read_uleb128()?;
            profiles.push(read_function_samples(&mut content, &names, 0)?);
        }
    }
    Ok(profiles)
}

fn read_name(content: &mut Cursor, flags: u64) -> Result<FunctionSamples> {
    if flags & (FLAG_MD5_NAMES_OR_PSEUDO_PROBES | FLAG_FIXED_LENGTH_MD5_OR_FULL_CONTEXT) != 0 {
        let hash = if flags & FLAG_FIXED_LENGTH_MD5_OR_FULL_CONTEXT == 0 {
            content.read_uleb128()?
        } else {
            content.read_u64()?
        };
        return Ok(FunctionSamples { hash, ..FunctionSamples::default() });
    }
    let length = memchr::memchr(0, content.rest).ok_or(Error::Truncated("its names"))?;
    Ok(create_function_samples(&String::from_utf8_lossy(
        &content.read_bytes(length as u64 + 1)?[..length],
    )))
}

fn read_function_samples(
    content: &mut Cursor,
    names: &[FunctionSamples],
    depth: usize,
) -> Result<FunctionSamples> {
    let read_function = |content: &mut Cursor| {
        let index = content.read_uleb128()?;
        let function = names.get(index as usize).cloned();
        function.ok_or_else(|| Error::malformed(format!("the name index {index} is out of range")))
    };
    let read_line_offset = |content: &mut Cursor| -> Result<u32> {
        let offset = content.read_uleb128()?;
        let _discriminator = content.read_uleb128()?;
        Ok(offset as u32)
    };
    if depth >= MAX_INLINE_DEPTH {
        return Err(Error::malformed(format!("its inline depth exceeds {MAX_INLINE_DEPTH}")));
    }
    let mut profile = read_function(content)?;
    let _total = content.read_uleb128()?;
    for _ in 0..content.read_uleb128()? {
        let offset = read_line_offset(content)?;
        profile.lines.push((offset, content.read_uleb128()?));
        for _ in 0..content.read_uleb128()? {
            profile.call_targets.push((offset, read_function(content)?, content.read_uleb128()?));
        }
    }
    for _ in 0..content.read_uleb128()? {
        profile
            .inlinees
            .push((read_line_offset(content)?, read_function_samples(content, names, depth + 1)?));
    }
    Ok(profile)
}

/// Resolves the line offsets of `profiles` and adds their samples to `aggregator`. `find_function`
/// maps a name hash to the function's symbol and start line.
pub fn resolve_profiles<'p>(
    profiles: &[FunctionSamples],
    find_function: &dyn Fn(NameHash) -> Option<(&'p str, FileLine)>,
    aggregator: &mut SampleAggregator,
) {
    aggregator.profile.event = "samples".into();
    for profile in profiles {
        resolve_function_samples(profile, &[], find_function, aggregator);
    }
}

/// `outer` holds the frames that `profile` is inlined into, innermost first.
fn resolve_function_samples<'p>(
    profile: &FunctionSamples,
    outer: &[StackFrame],
    find_function: &dyn Fn(NameHash) -> Option<(&'p str, FileLine)>,
    aggregator: &mut SampleAggregator,
) {
    let intern_function = |profile: &FunctionSamples, aggregator: &mut SampleAggregator| {
        let (symbol, start) = find_function(profile.hash).unzip();
        (
            aggregator.intern_function(&SampledFunction {
                symbol: symbol.unwrap_or(&profile.name).into(),
                start,
            }),
            start,
        )
    };
    let (function, start) = intern_function(profile, aggregator);
    let build_frames = |offset: u32| {
        // An offset has 16 bits, and wraps for a line before the function's start.
        let to_position = |(file, first): FileLine| {
            Some(Position {
                file,
                line: first.checked_add_signed((offset as i16).into())?,
                column: 0,
            })
        };
        let frame = StackFrame {
            function,
            position: start.and_then(to_position),
            is_inlined: !outer.is_empty(),
        };
        [&[frame], outer].concat()
    };
    let mut max_samples = FxHashMap::<u32, u64>::default();
    for &(offset, samples) in &profile.lines {
        aggregator.add_stack(&build_frames(offset), Cost { weight: samples, samples });
        max_samples
            .entry(offset)
            .and_modify(|maximum| *maximum = samples.max(*maximum))
            .or_insert(samples);
    }
    for (offset, samples) in max_samples {
        aggregator.add_unsized_line_samples(&build_frames(offset)[0], samples);
    }
    for (offset, callee, samples) in &profile.call_targets {
        if let Some(site) =
            get_call_site(&build_frames(*offset)[0], Some(intern_function(callee, aggregator).0))
        {
            let cost = aggregator.apply_file_weight(Cost { weight: *samples, samples: *samples });
            *aggregator.profile.calls.entry(site).or_default() += cost;
        }
    }
    for (offset, inner) in &profile.inlinees {
        resolve_function_samples(inner, &build_frames(*offset), find_function, aggregator);
    }
}
