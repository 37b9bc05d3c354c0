//! Lexical helpers for textual IR. They track only quotes and brackets.

use std::borrow::Cow;

pub(super) fn split_line(text: &str) -> (&str, &str) {
    match memchr::memchr(b'\n', text.as_bytes()) {
        Some(end) => (&text[..end], &text[end + 1..]),
        None => (text, ""),
    }
}

/// Truncates `text` for an error message.
pub(super) fn truncate_for_message(text: &str) -> &str {
    &text[..text.floor_char_boundary(60)]
}

/// Iterates over the bytes outside quotes, each with its offset and bracket depth.
pub(super) fn iter_unquoted_bytes(text: &str) -> impl Iterator<Item = (usize, u8, i32)> {
    let mut depth = 0;
    let mut quoted = false;
    text.bytes().enumerate().filter_map(move |(offset, byte)| {
        quoted ^= byte == b'"';
        if quoted || byte == b'"' {
            return None;
        }
        depth -= i32::from(matches!(byte, b')' | b']' | b'}' | b'>'));
        let outer_depth = depth;
        depth += i32::from(matches!(byte, b'(' | b'[' | b'{' | b'<'));
        Some((offset, byte, outer_depth))
    })
}

fn split_outside_brackets(
    text: &str,
    is_separator: impl Fn(u8) -> bool,
) -> impl Iterator<Item = &str> {
    let ends =
        iter_unquoted_bytes(text).filter(move |&(_, byte, depth)| depth <= 0 && is_separator(byte));
    let mut start = 0;
    ends.map(|(offset, ..)| offset).chain([text.len()]).filter_map(move |end| {
        let part = text[std::mem::replace(&mut start, end + 1)..end].trim_ascii();
        (!part.is_empty()).then_some(part)
    })
}

/// Splits at white space, keeping bracketed and quoted text whole.
pub(super) fn split_words(text: &str) -> impl Iterator<Item = &str> {
    split_outside_brackets(text, |byte| byte.is_ascii_whitespace())
}

/// Splits at commas, keeping bracketed and quoted text whole.
pub(super) fn split_items(text: &str) -> impl Iterator<Item = &str> {
    split_outside_brackets(text, |byte| byte == b',')
}

/// Returns the value in an item such as `i32 noundef %x`.
pub(super) fn get_item_value(item: &str) -> &str {
    split_words(item).last().unwrap_or_default()
}

/// Splits text that starts with a bracket into the bracketed text and the remainder.
pub(super) fn split_group(text: &str) -> (&str, &str) {
    let mut outermost = iter_unquoted_bytes(text).filter(|&(.., depth)| depth == 0);
    match (outermost.next(), outermost.next()) {
        (Some((0, b'(' | b'[' | b'{', _)), Some((end, ..))) => (&text[1..end], &text[end + 1..]),
        _ => ("", text),
    }
}

pub(super) fn strip_comment(line: &str) -> &str {
    if memchr::memchr(b';', line.as_bytes()).is_none() {
        return line;
    }
    iter_unquoted_bytes(line)
        .find(|&(_, byte, _)| byte == b';')
        .map_or(line, |(start, ..)| &line[..start])
}

/// Returns the contents of the string at the start of `text`, and the remaining text.
pub(super) fn parse_quoted(text: &str) -> Option<(&str, &str)> {
    text.strip_prefix('"')?.split_once('"')
}

/// Returns the plain or quoted name at the start of `text`, and the remaining text.
pub(super) fn parse_name(text: &str) -> Option<(&str, &str)> {
    let is_name_byte =
        |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-');
    match text.bytes().position(|byte| !is_name_byte(byte)).unwrap_or(text.len()) {
        0 => parse_quoted(text),
        end => Some(text.split_at(end)),
    }
}

/// Returns the name in `%name`.
pub fn parse_local_name(value: &str) -> Option<&str> {
    Some(parse_name(value.strip_prefix('%')?)?.0)
}

/// Returns the number in a metadata reference such as `!12`.
pub(super) fn parse_node_id(text: &str) -> Option<u32> {
    parse_name(text.strip_prefix('!')?)?.0.parse().ok()
}

/// Returns the metadata node attached as `kind`, as in `!dbg !12`.
pub(super) fn find_attachment(mut text: &str, kind: &str) -> Option<u32> {
    while let Some(start) = memchr::memrchr(b'!', text.as_bytes()) {
        if let Some(value) = text[..start].strip_suffix(' ').filter(|before| before.ends_with(kind))
        {
            return parse_node_id(&text[value.len() + 1..]);
        }
        text = &text[..start];
    }
    None
}

/// IR prints unsigned 64-bit values as signed.
pub(super) fn parse_integer(word: &str) -> Option<u64> {
    word.trim_end_matches(',').parse::<i128>().ok().map(|value| value as u64)
}

/// Decodes the escape sequences of a name or string.
pub fn unescape_bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text;
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend(plain.as_bytes());
        let code = escaped.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(code.unwrap_or(b'\\'));
        rest = if code.is_some() {
            &escaped[2..]
        } else {
            escaped.strip_prefix('\\').unwrap_or(escaped)
        };
    }
    bytes.extend(rest.as_bytes());
    bytes
}

pub fn unescape(text: &str) -> Cow<'_, str> {
    // A leading \01 only tells the back end to add no prefix.
    let text = text.strip_prefix("\\01").unwrap_or(text);
    if text.contains('\\') {
        String::from_utf8_lossy(&unescape_bytes(text)).into_owned().into()
    } else {
        text.into()
    }
}
