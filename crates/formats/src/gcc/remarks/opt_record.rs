//! Parses the `*.opt-record.json.gz` files of `-fsave-optimization-record`. They identify functions
//! by source name, not by symbol.

use std::collections::BTreeMap;
use std::io::{BufReader, Read};

use hotlens_engine::model::function::Position;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::inline_messages::{InlineMessage, is_inline_decision, parse_node, strip_clone_suffix};
use super::{InlineEvent, InlineEventKind, InlineLog, NO_BODY_REASON};
use crate::file_names::FileNames;
use crate::{Error, Result};

/// The maximum size of the decompressed JSON.
const MAX_JSON_BYTES: u64 = 2 << 30;

#[derive(Deserialize)]
struct Pass {
    id: String,
    name: String,
    #[serde(default)]
    children: Vec<Pass>,
}

#[derive(Deserialize)]
struct OptRecordEntry {
    pass: Option<String>,
    location: Option<OptRecordLocation>,
    message: Vec<MessageItem>,
}

#[derive(Deserialize)]
struct OptRecordLocation {
    file: String,
    line: u32,
    column: u32,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum MessageItem {
    Text(String),
    Function { symtab_node: String, location: Option<OptRecordLocation> },
    Other(IgnoredAny),
}

pub fn parse_opt_record(bytes: &[u8]) -> Result<InlineLog> {
    let json = BufReader::new(flate2::read::GzDecoder::new(bytes).take(MAX_JSON_BYTES));
    let (_, mut passes, entries): (IgnoredAny, Vec<Pass>, Vec<OptRecordEntry>) =
        serde_json::from_reader(json).map_err(|error| match error.io_error_kind() {
            _ if error.is_eof() => Error::Truncated("its records"),
            Some(std::io::ErrorKind::UnexpectedEof) => Error::Truncated("its records"),
            _ => Error::malformed(error.to_string()),
        })?;
    let mut inliners = FxHashMap::default();
    while let Some(Pass { id, name, children }) = passes.pop() {
        passes.extend(children);
        inliners.extend(matches!(&*name, "einline" | "inline").then(|| (id, name == "einline")));
    }
    let mut files = FileNames::default();
    let mut log = InlineLog::default();
    let mut definitions = BTreeMap::new();
    let mut to_position = |location: &OptRecordLocation| Position {
        file: files.intern(&location.file),
        line: location.line,
        column: location.column,
    };
    for entry in &entries {
        // An entry of any pass shows that its file was part of the compile.
        let position =
            entry.location.as_ref().map(&mut to_position).filter(|position| position.line > 0);
        let Some(&is_early) = entry.pass.as_ref().and_then(|pass| inliners.get(pass)) else {
            continue;
        };
        let mut text = String::new();
        for item in &entry.message {
            match item {
                MessageItem::Text(fragment) => text += fragment,
                MessageItem::Function { symtab_node, location } => {
                    text += symtab_node;
                    let name = parse_node(symtab_node).map(|(function, _)| {
                        String::from(strip_clone_suffix(extract_qualified_name(function.name)))
                    });
                    definitions.extend(name.zip(location.as_ref().map(&mut to_position)));
                }
                MessageItem::Other(_) => {}
            }
        }
        // GCC appends the lines that it prints without a location to the preceding entry.
        let text = text.trim_ascii_start().lines().next().unwrap_or_default();
        match InlineMessage::parse(text) {
            Some(message) => {
                log.events.push(message.into_event(position, is_early, |node| {
                    extract_qualified_name(node.name).into()
                }))
            }
            None => log.malformed_count += usize::from(is_inline_decision(text)),
        }
    }
    // The location of a function without a body is that of its declaration. An overload with a body
    // has the same name, and appears as a caller or as an inlined callee.
    let has_no_body = |event: &&InlineEvent| match &event.kind {
        InlineEventKind::Missed(reason) => reason == NO_BODY_REASON,
        _ => false,
    };
    let mut declared_only: FxHashSet<&str> =
        log.events.iter().filter(has_no_body).map(|event| &*event.callee).collect();
    for event in &log.events {
        declared_only.remove(&*event.caller);
        if event.kind == InlineEventKind::Copied {
            declared_only.remove(&*event.callee);
        }
    }
    definitions.retain(|name, start| start.line > 0 && !declared_only.contains(name.as_str()));
    Ok(InlineLog { files: files.into_vec(), definitions: definitions.into_iter().collect(), ..log })
}

/// `T n::A::get(T) const [with T = int]` becomes `n::A::get`.
fn extract_qualified_name(signature: &str) -> &str {
    let signature = signature.split(" [with ").next().unwrap_or_default().trim_ascii();
    let (mut depth, mut end, mut start) = (0, None, 0);
    for (offset, byte) in signature.bytes().enumerate().rev() {
        depth += i32::from(matches!(byte, b')' | b'>')) - i32::from(matches!(byte, b'(' | b'<'));
        match (byte, end) {
            (b'(', None) if depth == 0 => end = Some(offset),
            (b' ', Some(_)) if depth == 0 && !signature[..offset].ends_with("operator") => {
                start = offset + 1;
                break;
            }
            _ => {}
        }
    }
    &signature[start..end.unwrap_or(signature.len())]
}
