//! Parses LLVM's optimization remarks in the YAML of `-fsave-optimization-record`.
//!
//! LLVM writes one fixed layout: a document per remark, one key per line, and flow mappings for
//! locations. Parsing only that layout is several times faster than a general YAML parser.

use std::borrow::Cow;

use memchr::memmem::Finder;

use super::{LlvmRemark, MalformedRemark, ParsedRemark};
use crate::{Error, Result};

const DOCUMENT_START: &str = "--- !";
const DOCUMENT_END: &str = "\n...";

/// Parses the inliner's remarks. `with_definitions` also collects where each function is defined.
///
/// Concurrent compiles that write one file overwrite parts of each other's documents. Each fragment
/// counts as one malformed remark. An unterminated last document is an error instead: the file is
/// still being written, and a later remark can override an earlier one.
pub fn parse_yaml_remarks(text: &str, with_definitions: bool) -> Result<Vec<ParsedRemark<'_>>> {
    let start_finder = Finder::new(DOCUMENT_START);
    let end_finder = Finder::new(DOCUMENT_END);
    let mut remarks = Vec::new();
    let mut has_document = false;
    let mut rest = text.trim_start_matches('\u{feff}').trim_ascii_start();
    while !rest.is_empty() {
        let Some(tagged) = rest.strip_prefix(DOCUMENT_START) else {
            remarks.push(Err(MalformedRemark));
            rest = &rest[find_document(rest, &start_finder).unwrap_or(rest.len())..];
            continue;
        };
        let next_start = find_document(tagged, &start_finder);
        let (document, following) = tagged.split_at(next_start.unwrap_or(tagged.len()));
        match end_finder.find(document.as_bytes()) {
            Some(end) => {
                has_document = true;
                remarks.extend(LlvmRemark::parse(&document[..end], with_definitions).transpose());
                rest = tagged[end + DOCUMENT_END.len()..].trim_ascii_start();
            }
            None if following.is_empty() => return Err(Error::Truncated("its last remark")),
            None => {
                remarks.push(Err(MalformedRemark));
                rest = following;
            }
        }
    }
    if !has_document && !remarks.is_empty() {
        return Err(Error::WrongFormat("an optimization record in YAML"));
    }
    Ok(remarks)
}

/// Returns the offset of the first document header in `text`. After a fragment it can be in
/// mid-line.
fn find_document(text: &str, start_finder: &Finder) -> Option<usize> {
    start_finder.find_iter(text.as_bytes()).find(|&offset| {
        let tagged = &text[offset + DOCUMENT_START.len()..];
        let after_tag = tagged.trim_start_matches(|letter: char| letter.is_ascii_alphabetic());
        after_tag.is_empty() || after_tag.starts_with(['\r', '\n'])
    })
}

impl<'a> LlvmRemark<'a> {
    /// Returns `None` for a remark that is not a decision of the inliner.
    fn parse(
        document: &'a str,
        with_definitions: bool,
    ) -> std::result::Result<Option<LlvmRemark<'a>>, MalformedRemark> {
        let (tag, fields) = document.split_once('\n').ok_or(MalformedRemark)?;
        let inlined = match tag.trim_ascii_end() {
            "Passed" => true,
            "Missed" => false,
            _ => return Ok(None),
        };
        let pass = fields.lines().find_map(|line| line.strip_prefix("Pass:"));
        if parse_scalar(pass.ok_or(MalformedRemark)?).0 != "inline" {
            return Ok(None);
        }
        LlvmRemark::parse_fields(fields, inlined, with_definitions).map(Some)
    }

    /// A key that is repeated or missing shows that `fields` is spliced from two documents.
    fn parse_fields(
        mut fields: &'a str,
        inlined: bool,
        with_definitions: bool,
    ) -> ParsedRemark<'a> {
        let mut remark = LlvmRemark { inlined, ..LlvmRemark::default() };
        let mut last_symbol = Cow::default();
        while !fields.is_empty() {
            let (line, after) = fields.split_once('\n').unwrap_or((fields, ""));
            let (key, value) = line.split_once(':').unwrap_or_default();
            // A long mapping continues on the next lines.
            let parse_location =
                || parse_debug_loc(&fields[key.len() + 1..]).ok_or(MalformedRemark);
            match key {
                "Name" if !remark.name.is_empty() => return Err(MalformedRemark),
                "Function" if !remark.caller.is_empty() => return Err(MalformedRemark),
                "  - Callee" if !remark.callee.is_empty() => return Err(MalformedRemark),
                "Name" => remark.name = value.trim_ascii(),
                "DebugLoc" => (remark.file, remark.line, remark.column) = parse_location()?,
                "Function" => remark.caller = parse_scalar(value).0,
                "  - Callee" => {
                    remark.callee = parse_scalar(value).0;
                    last_symbol = remark.callee.clone();
                }
                "  - Caller" => last_symbol = parse_scalar(value).0,
                "    DebugLoc" if with_definitions && !last_symbol.is_empty() => {
                    let (file, line, _) = parse_location()?;
                    remark.definitions.push((std::mem::take(&mut last_symbol), file, line));
                }
                "  - Reason" => remark.reason = Some(parse_scalar(value).0),
                "  - Cost" => remark.cost = parse_scalar(value).0.parse().ok(),
                "  - Threshold" => remark.threshold = parse_scalar(value).0.parse().ok(),
                _ => {}
            }
            fields = after;
        }
        if remark.name.is_empty() || remark.caller.is_empty() {
            return Err(MalformedRemark);
        }
        Ok(remark)
    }
}

fn parse_debug_loc(mapping: &str) -> Option<(Cow<'_, str>, u32, u32)> {
    let (file, rest) = parse_scalar(mapping.split_once("File:")?.1);
    let (line, rest) = parse_scalar(rest.split_once("Line:")?.1);
    let (column, _) = parse_scalar(rest.split_once("Column:")?.1);
    Some((file, line.parse().ok()?, column.parse().ok()?))
}

/// Parses the plain or quoted scalar at the start of `text`, and returns it with the remaining
/// text.
fn parse_scalar(text: &str) -> (Cow<'_, str>, &str) {
    let text = text.trim_ascii_start();
    let Some(quote) = text.chars().next().filter(|first| matches!(first, '\'' | '"')) else {
        let (plain, rest) = text.split_at(text.find([',', '}', '\n']).unwrap_or(text.len()));
        return (plain.trim_ascii_end().into(), rest);
    };
    let mut value = String::new();
    let mut chars = text[1..].chars();
    while let Some(next) = chars.next() {
        if next == '\'' && quote == '\'' && chars.as_str().starts_with('\'') {
            value.extend(chars.next());
        } else if next == '\\' && quote == '"' {
            value.extend(parse_escape(&mut chars));
        } else if next == quote {
            break;
        } else {
            value.push(next);
        }
    }
    (value.into(), chars.as_str())
}

fn parse_escape(chars: &mut std::str::Chars) -> Option<char> {
    let digits = match chars.next()? {
        'x' => 2,
        'u' => 4,
        'U' => 8,
        't' => return Some('\t'),
        'n' => return Some('\n'),
        '_' => return Some('\u{a0}'),
        other => return Some(other),
    };
    char::from_u32(u32::from_str_radix(&chars.take(digits).collect::<String>(), 16).ok()?)
}
