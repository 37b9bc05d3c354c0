//! Shortens and sanitizes text for messages.

use std::borrow::Cow;

/// Returns the first `max_chars` characters of `line`, with its whitespace trimmed and collapsed.
pub fn format_excerpt(line: &str, max_chars: usize) -> String {
    let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// Replaces each control character except tab with U+FFFD, so that `text` has no terminal escapes
/// or line breaks.
pub fn sanitize_control_characters(text: &str) -> Cow<'_, str> {
    if text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~' | b'\t')) {
        return text.into();
    }
    text.replace(|character: char| character.is_control() && character != '\t', "\u{fffd}").into()
}
