//! The contents of a source file as it was compiled.

use std::ops::Range;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::line_kind::LineKind;

pub const BYTE_ORDER_MARK: &str = "\u{feff}";

/// One version of a file.
#[derive(Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// The canonical path.
    pub path: PathBuf,
    pub digest: u128,
    /// A hash of each line, to locate the line in an edited text.
    pub line_fingerprints: Vec<u32>,
    pub line_kinds: Vec<LineKind>,
    /// If `false`, the file is treated as one byte per character, which affects columns.
    pub is_utf8: bool,
    pub has_byte_order_mark: bool,
}

/// Hashes `line`, ignoring what depends on how an editor decodes a file: line terminators, a byte
/// order mark and, unless `is_utf8`, non-ASCII bytes.
fn compute_line_fingerprint(line: &[u8], is_utf8: bool) -> u32 {
    let line = line.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(line).trim_ascii_end();
    if is_utf8 || line.is_ascii() {
        return xxh3_64(line) as u32;
    }
    compute_line_fingerprint(&line.iter().copied().filter(u8::is_ascii).collect::<Vec<u8>>(), true)
}

/// Returns the byte range of each line, with its terminator. The last line has none, and may be
/// empty.
pub fn split_lines(content: &[u8], splits_at_lone_cr: bool) -> impl Iterator<Item = Range<usize>> {
    let is_terminator = move |&index: &usize| {
        content[index] == b'\n' || splits_at_lone_cr && content.get(index + 1) != Some(&b'\n')
    };
    let terminators = memchr::memchr2_iter(b'\n', b'\r', content).filter(is_terminator);
    let mut start = 0;
    let ends = terminators.map(|index| index + 1).chain([content.len()]);
    ends.map(move |end| std::mem::replace(&mut start, end)..end)
}

/// For clang and GCC, as for LSP, a lone CR ends a line. For rustc only LF does.
pub fn compiler_splits_at_lone_cr(path: &Path) -> bool {
    path.extension().is_none_or(|extension| extension != "rs")
}

impl SourceFile {
    pub fn new(path: PathBuf, content: &[u8]) -> SourceFile {
        let is_utf8 = std::str::from_utf8(content).is_ok();
        let describe_line = |range: Range<usize>| {
            let line = &content[range];
            // One rustc line can span several editor lines. The first of them identifies it.
            let first_end = memchr::memchr(b'\r', line).unwrap_or(line.len());
            (compute_line_fingerprint(&line[..first_end], is_utf8), LineKind::classify(line))
        };
        let (line_fingerprints, line_kinds) =
            split_lines(content, compiler_splits_at_lone_cr(&path)).map(describe_line).unzip();
        SourceFile {
            path,
            digest: xxh3_128(content),
            line_fingerprints,
            line_kinds,
            is_utf8,
            has_byte_order_mark: content.starts_with(BYTE_ORDER_MARK.as_bytes()),
        }
    }

    /// Returns whether the 1-based `line` contains more than braces.
    pub fn has_code(&self, line: u32) -> bool {
        !matches!(
            self.line_kinds.get(line as usize - 1),
            Some(LineKind::OpeningBrace | LineKind::ClosingBrace)
        )
    }

    /// Hashes a `line` of an editor buffer, for comparison with `line_fingerprints`.
    pub fn compute_fingerprint(&self, line: &[u8]) -> u32 {
        compute_line_fingerprint(line, self.is_utf8)
    }
}
