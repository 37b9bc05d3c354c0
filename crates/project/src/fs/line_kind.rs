//! Lexical classification of source lines.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    /// Empty, or a comment.
    Blank,
    /// Only an opening brace.
    OpeningBrace,
    /// Only closes a block, and may open the next one, as `} else {` does.
    ClosingBrace,
    /// Only `case` or `default` labels.
    Case,
    /// Only a label for `goto`.
    Label,
    For,
    /// A `while` or `do` statement.
    While,
    Other,
}

impl LineKind {
    pub(crate) fn classify(line: &[u8]) -> LineKind {
        let line = line.trim_ascii();
        let is_comment = |index: &usize| matches!(line.get(index + 1), Some(b'/' | b'*'));
        let (code, comment) =
            line.split_at(memchr::memchr_iter(b'/', line).find(is_comment).unwrap_or(line.len()));
        if comment.windows(3).any(|bytes| bytes.starts_with(b"*/")) {
            return LineKind::Other;
        }
        let length =
            code.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
        let (word, rest) = code.split_at(length);
        let rest = rest.trim_ascii_end();
        let label = rest.strip_suffix(b"{").unwrap_or(rest).trim_ascii_end();
        let is_punctuation = || {
            rest.split(|byte| byte.is_ascii_whitespace() || b"{});".contains(byte))
                .all(|word| matches!(word, b"" | b"else"))
        };
        match (word, rest) {
            (b"", b"" | b"*") => LineKind::Blank,
            (b"", [b'*', b' ' | b'*', ..]) if !rest.ends_with(b";") => LineKind::Blank,
            (b"", b"{") => LineKind::OpeningBrace,
            (b"", [b'{' | b'}', ..]) if is_punctuation() => LineKind::ClosingBrace,
            (b"case" | b"default", _) if label.ends_with(b":") && !label.contains(&b';') => {
                LineKind::Case
            }
            (b"for", _) => LineKind::For,
            (b"while" | b"do", _) => LineKind::While,
            (b"" | b"public" | b"protected" | b"private", _) => LineKind::Other,
            _ if label == b":" => LineKind::Label,
            _ => LineKind::Other,
        }
    }
}

#[test]
fn classifies_only_standalone_braces_and_labels() {
    use LineKind::*;
    for (line, expected) in [
        ("  } else {\r", ClosingBrace),
        ("}); // done", ClosingBrace),
        ("} while (x);", Other),
        ("{ x(); }", Other),
        ("case A::B: case '/': {  /* both */", Case),
        ("default: break;", Other),
        ("retry:", Label),
        ("  first :", Other),
        ("public:", Other),
        ("/* old */ x++;", Other),
        (" * more of a comment", Blank),
    ] {
        assert_eq!(LineKind::classify(line.as_bytes()), expected, "{line}");
    }
}
