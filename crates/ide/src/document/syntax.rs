//! Lexical scanning of call expressions and names within one line of C, C++ or Rust.

use std::ops::Range;

/// Returns the byte range of the callee expression or operator that begins at `start`.
pub(crate) fn find_callee_span(line: &str, start: usize) -> Range<usize> {
    let is_identifier_char = |c: char| c.is_alphanumeric() || matches!(c, '_' | '$' | '~');
    let mut end = start;
    loop {
        let rest = &line[end..];
        let step = if rest.starts_with(is_identifier_char) {
            rest.find(|c| !is_identifier_char(c)).unwrap_or(rest.len())
        } else if rest.starts_with("!(") {
            1
        } else if rest.starts_with("::") || rest.starts_with("->") {
            2
        } else if rest.starts_with('.') {
            1
        } else if rest.starts_with('[') || rest.starts_with('(') && end == start {
            measure_bracket_group(rest).unwrap_or(0)
        } else if rest.starts_with('<') && end > start {
            rest.find(">(")
                .filter(|&close| !rest[..close].contains([';', '(', '&', '|']))
                .map_or(0, |close| close + 1)
        } else {
            0
        };
        if step == 0 {
            let first_character = line[start..].chars().next().map_or(0, char::len_utf8);
            return start..end.max(start + first_character);
        }
        end += step;
    }
}

/// Returns the offset at which the callee of the call at `column` starts. For C++, GCC reports the
/// column of the parenthesis, and for a call in the arguments of another call, that of the outer
/// call's parenthesis.
pub(crate) fn find_callee_start(
    line: &str,
    column: usize,
    name: impl FnOnce() -> Option<String>,
) -> usize {
    if !line[column..].starts_with(['(', ')']) {
        return column;
    }
    let is_identifier_char = |c: char| c.is_alphanumeric() || matches!(c, '_' | '~');
    let name_start = name().filter(|name| !name.is_empty()).and_then(|name| {
        let is_called = |&start: &usize| {
            !line[..start].ends_with(is_identifier_char)
                && line[start + name.len()..].trim_start().starts_with(['(', '<'])
        };
        line.match_indices(&name).map(|(start, _)| start).filter(is_called).min_by_key(|&start| {
            (find_callee_span(line, start).end < column, start.abs_diff(column))
        })
    });
    let identifier_start = line[..column].trim_end_matches(is_identifier_char).len();
    name_start.unwrap_or(if line[column..].starts_with('(') { identifier_start } else { column })
}

/// Returns the byte range of `name` in the first line of a function. Prefers an occurrence followed
/// by `(`, because a constructor's class name precedes it.
pub(crate) fn find_name_span(line: &str, name: &str) -> Option<Range<usize>> {
    let is_identifier_char = |c: char| c.is_alphanumeric() || c == '_';
    let spans = line.match_indices(name).map(|(start, _)| start..start + name.len());
    let whole_word_spans = spans.filter(|span| {
        !line[..span.start].ends_with(is_identifier_char)
            && !line[span.end..].starts_with(is_identifier_char)
    });
    whole_word_spans.min_by_key(|span| !line[span.end..].trim_start().starts_with('('))
}

/// Returns the offset after the closing parenthesis of the call at `start`, or `None` if that is
/// not on `line`.
pub(crate) fn find_call_end(line: &str, start: usize) -> Option<usize> {
    let arguments = line[find_callee_span(line, start).end..].trim_start();
    if !arguments.starts_with('(') {
        return None;
    }
    let length = measure_bracket_group(arguments)?;
    Some(line.len() - arguments.len() + length)
}

/// Returns the length of the balanced bracket group at the start of `text`, or `None` if it is not
/// closed.
fn measure_bracket_group(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut depth = 0;
    let mut offset = 0;
    while let Some(&byte) = bytes.get(offset) {
        let is_digit_separator = offset > 0 && bytes[offset - 1].is_ascii_digit();
        let is_lifetime = byte == b'\''
            && bytes.get(offset + 1) != Some(&b'\\')
            && text[offset + 1..].chars().nth(1) != Some('\'');
        offset += 1;
        match byte {
            b'(' | b'[' => depth += 1,
            b')' | b']' if depth <= 1 => return Some(offset),
            b')' | b']' => depth -= 1,
            b'/' if bytes.get(offset) == Some(&b'/') => return None,
            b'/' if bytes.get(offset) == Some(&b'*') => offset += text[offset..].find("*/")? + 2,
            b'"' | b'\'' if !is_digit_separator && !is_lifetime => {
                while *bytes.get(offset)? != byte {
                    offset += 1 + usize::from(bytes[offset] == b'\\');
                }
                offset += 1;
            }
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn finds_callee_start_from_parenthesis_column() {
        let line = "v.push(larger(check(i), f(i)));";
        let start = |column, name: &str| find_callee_start(line, column, || Some(name.into()));
        assert_eq!(
            [start(6, "push"), start(13, "larger"), start(13, "check"), start(2, "other")],
            [2, 7, 14, 2]
        );
    }

    #[test]
    fn finds_matching_parenthesis_of_call() {
        for call in [
            "f(g(1), \")\\\"\", ')') ",
            "ns::f<int, 2>(x /* ) */) ",
            "p->table[i].run (1'000) ",
            "(*f)(é) ",
        ] {
            assert_eq!(find_call_end(&format!("{call}+ h(2);"), 0), Some(call.len() - 1), "{call}");
        }
        assert_eq!(find_call_end("f(a, // )", 0), None);
        assert_eq!(find_call_end("+ b;", 0), None);
    }
}
