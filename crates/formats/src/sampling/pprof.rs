//! Parser of pprof's `profile.proto`, plain or gzipped. Locations without lines are symbolized from
//! their binary.

use std::borrow::Cow;
use std::io::Read;

use hotlens_engine::model::function::Position;
use hotlens_engine::model::sample_profile::{Cost, SampledFunction};
use prost::Message;
use rustc_hash::FxHashMap;

use super::aggregator::StackFrame;
use super::symbolizer::Symbolizer;
use super::{ReadContext, strip_parameters};
use crate::{Error, Result};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const MAX_PROFILE_BYTES: u64 = 512 << 20;

#[derive(Message)]
struct PprofProfile {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<PprofSample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<PprofMapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<PprofLocation>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<PprofFunction>,
    #[prost(bytes, repeated, tag = "6")]
    strings: Vec<Vec<u8>>,
    #[prost(uint64, tag = "12")]
    period: u64,
    #[prost(uint64, tag = "14")]
    default_sample_type: u64,
}

#[derive(Message)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    name: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct PprofSample {
    #[prost(uint64, repeated, tag = "1")]
    location_ids: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
}

#[derive(Message)]
struct PprofMapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    memory_start: u64,
    #[prost(uint64, tag = "4")]
    file_offset: u64,
    #[prost(uint64, tag = "5")]
    path: u64,
    #[prost(uint64, tag = "6")]
    build_id: u64,
}

#[derive(Message)]
struct PprofLocation {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping_id: u64,
    #[prost(uint64, tag = "3")]
    address: u64,
    /// The innermost inlined frame first.
    #[prost(message, repeated, tag = "4")]
    lines: Vec<PprofLine>,
}

#[derive(Message)]
struct PprofLine {
    #[prost(uint64, tag = "1")]
    function_id: u64,
    #[prost(uint32, tag = "2")]
    line: u32,
    #[prost(uint32, tag = "3")]
    column: u32,
}

#[derive(Message)]
struct PprofFunction {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
    #[prost(uint64, tag = "3")]
    symbol: u64,
    #[prost(uint64, tag = "4")]
    path: u64,
    #[prost(uint32, tag = "5")]
    start_line: u32,
}

/// Decompresses up to `limit` bytes if `bytes` is gzipped. Also returns whether decompression
/// succeeded.
fn decompress(bytes: &[u8], limit: u64) -> (Cow<'_, [u8]>, bool) {
    if !bytes.starts_with(GZIP_MAGIC) {
        return (bytes.into(), true);
    }
    let mut decompressed = Vec::new();
    let is_complete =
        flate2::read::MultiGzDecoder::new(bytes).take(limit).read_to_end(&mut decompressed).is_ok();
    (decompressed.into(), is_complete)
}

/// The format has no magic number. Writers start with a sample type, and some put `time_nanos`
/// before it.
pub(super) fn is_profile(prefix: &[u8]) -> bool {
    let (decompressed, _) = decompress(prefix, 32);
    let after_timestamp = decompressed
        .strip_prefix(b"\x48")
        .and_then(|time| time.get(time.iter().position(|&byte| byte < 0x80)? + 1..));
    let [0x0a | 0x5a, length @ 4..=8, fields @ ..] = after_timestamp.unwrap_or(&decompressed)
    else {
        return false;
    };
    // Protobuf encodes a message's fields in order, so a `ValueType` round-trips exactly.
    fields.get(..usize::from(*length)).is_some_and(|encoded| {
        ValueType::decode(encoded)
            .is_ok_and(|kind| kind.name > 0 && kind.unit > 0 && kind.encode_to_vec() == encoded)
    })
}

/// The fields that every valid profile has, at any position in the message.
#[derive(Message)]
struct RequiredFields {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(bytes, repeated, tag = "6")]
    strings: Vec<Vec<u8>>,
}

/// Whether `bytes` has sample types, and a string table that starts with the empty string.
pub(super) fn matches_schema(bytes: &[u8]) -> bool {
    RequiredFields::decode(&*decompress(bytes, MAX_PROFILE_BYTES).0).is_ok_and(|fields| {
        !fields.sample_types.is_empty() && fields.strings.first().is_some_and(Vec::is_empty)
    })
}

pub fn read_profile(bytes: &[u8], context: &mut ReadContext) -> Result<()> {
    let (decompressed, is_complete) = decompress(bytes, MAX_PROFILE_BYTES);
    if decompressed.len() as u64 >= MAX_PROFILE_BYTES {
        return Err(Error::Unsupported(format!(
            "is larger than the limit of {} MiB",
            MAX_PROFILE_BYTES >> 20
        )));
    }
    if !is_complete {
        return Err(Error::Truncated("its samples"));
    }
    let profile = PprofProfile::decode(&*decompressed)
        .map_err(|error| Error::malformed(error.to_string()))?;
    let strings: Vec<_> =
        profile.strings.iter().map(|bytes| String::from_utf8_lossy(bytes)).collect();
    let get_string = |index: u64| {
        strings.get(index as usize).map(|string| &**string).ok_or(Error::Truncated("its strings"))
    };
    let names = profile
        .sample_types
        .iter()
        .map(|kind| get_string(kind.name))
        .collect::<Result<Vec<_>>>()?;
    let default_index =
        profile.sample_types.iter().position(|kind| kind.name == profile.default_sample_type);
    let column =
        context.select_event(&names, default_index.unwrap_or(names.len().saturating_sub(1)))?;
    let sample_count_column = names.iter().position(|&name| name == "samples");

    let mut first_lines = FxHashMap::<u64, u32>::default();
    for line in
        profile.locations.iter().flat_map(|location| &location.lines).filter(|line| line.line > 0)
    {
        first_lines
            .entry(line.function_id)
            .and_modify(|first| *first = line.line.min(*first))
            .or_insert(line.line);
    }
    let mut functions = FxHashMap::default();
    for function in &profile.functions {
        let file = context.resolver.resolve_source(get_string(function.path)?);
        let start = Some(function.start_line)
            .filter(|&line| line > 0)
            .or(first_lines.get(&function.id).copied());
        let symbol = Some(get_string(function.symbol)?)
            .filter(|symbol| !symbol.is_empty())
            .unwrap_or(get_string(function.name)?);
        let sampled_function =
            SampledFunction { symbol: strip_parameters(symbol).into(), start: file.zip(start) };
        functions
            .insert(function.id, (context.aggregator.intern_function(&sampled_function), file));
    }
    let mut symbolizer = Symbolizer::default();
    let mut mappings = FxHashMap::default();
    for mapping in &profile.mappings {
        let file = symbolizer
            .add_file(get_string(mapping.path)?.into(), decode_hex(get_string(mapping.build_id)?));
        mappings.insert(mapping.id, (file, mapping));
    }
    let locations: FxHashMap<_, _> =
        profile.locations.iter().map(|location| (location.id, location)).collect();
    let dangling_reference_error =
        || Error::malformed("a sample has an invalid value, location or function");

    let mut frames = Vec::new();
    for sample in &profile.samples {
        let value = |column: usize| {
            sample
                .values
                .get(column)
                .and_then(|&value| u64::try_from(value).ok())
                .ok_or_else(dangling_reference_error)
        };
        let weight = value(column)?;
        let samples =
            sample_count_column.map_or(Ok(weight.div_ceil(profile.period.max(1))), value)?;
        frames.clear();
        for (depth, id) in sample.location_ids.iter().enumerate() {
            let location = locations.get(id).ok_or_else(dangling_reference_error)?;
            for (line_index, line) in location.lines.iter().enumerate() {
                let &(sampled_function, file) =
                    functions.get(&line.function_id).ok_or_else(dangling_reference_error)?;
                let position =
                    file.map(|file| Position { file, line: line.line, column: line.column });
                let frame = StackFrame {
                    function: sampled_function,
                    position,
                    is_inlined: line_index + 1 < location.lines.len(),
                };
                context
                    .aggregator
                    .add_unsized_line_samples(&frame, if frames.is_empty() { samples } else { 0 });
                frames.push(frame);
            }
            if location.lines.is_empty()
                && let Some(&(file, mapping)) = mappings.get(&location.mapping_id)
            {
                let offset_in_mapping = location.address.wrapping_sub(mapping.memory_start);
                let address = (file, offset_in_mapping.wrapping_add(mapping.file_offset));
                symbolizer.count_sample(
                    address,
                    if depth == 0 { samples } else { 0 },
                    context.resolver,
                );
                frames.extend(symbolizer.symbolize_address(address, context));
            }
        }
        context.aggregator.profile.has_stacks |= sample.location_ids.len() > 1;
        context.aggregator.add_stack(&frames, Cost { weight, samples });
    }
    symbolizer.finish(context);
    Ok(())
}

fn decode_hex(text: &str) -> Option<Vec<u8>> {
    let bytes = (0..text.len())
        .step_by(2)
        .map(|offset| u8::from_str_radix(text.get(offset..offset + 2)?, 16).ok());
    bytes.collect::<Option<Vec<u8>>>().filter(|bytes| !bytes.is_empty())
}
