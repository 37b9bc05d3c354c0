//! Determines the format of a profile: by signature, then by grammar, then by file name.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use hotlens_formats::gcc::gcda::is_profile;
use hotlens_formats::llvm::instrprof::{SIGNATURE_LENGTH, detect_encoding, is_text_profile};
use hotlens_formats::sampling;
use hotlens_formats::sampling::{SampleFormat, detect_format};

use crate::fs::file_kind::{has_extension, is_header, is_source};
use crate::fs::file_stamp::FileStamp;
use crate::fs::read_file_bounded;

const COUNTER_EXTENSIONS: [&str; 4] = ["gcda", "profraw", "profdata", "proftext"];
/// Used for profiles and for unrelated files, so only the content decides.
const AMBIGUOUS_EXTENSIONS: [&str; 2] = ["pb", "prof"];
/// A larger file with an ambiguous extension is identified by signature alone, unless it is named.
const MAX_AMBIGUOUS_BYTES: u64 = 64 << 20;
/// Extensions of files that are not profiles, and are not opened. Most files in a build directory
/// have one.
const NON_PROFILE_EXTENSIONS: [&str; 23] = [
    "o", "obj", "a", "so", "d", "dwo", "rlib", "rmeta", "rs", "py", "js", "json", "md", "html",
    "cmake", "make", "png", "ll", "bc", "s", "gcno", "yaml", "gz",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ProfileKind {
    /// An LLVM instrumentation profile or a `.gcda` file.
    Instrumentation,
    Sampled(SampleFormat),
}

/// Whether the name of `path` allows it to be a profile.
pub(super) fn may_be_profile(path: &Path) -> bool {
    let is_other =
        has_extension(path, &NON_PROFILE_EXTENSIONS) || is_source(path) || is_header(path);
    !is_other || has_ambiguous_extension(path) || has_extension_before_gzip(path, &["pprof"])
}

/// `is_expected` means that the user named `path`, or that it was a profile before.
pub(super) fn identify_profile(
    path: &Path,
    stamp: FileStamp,
    is_expected: bool,
) -> Option<ProfileKind> {
    if let Some(kind) = identify_by_signature(&read_prefix(path)) {
        return Some(kind);
    }
    // A profiler creates its output before it writes to it.
    let by_name = identify_by_name(path)
        .filter(|&kind| stamp.size > 0 || kind == ProfileKind::Instrumentation);
    let is_ambiguous = has_ambiguous_extension(path) && stamp.size <= MAX_AMBIGUOUS_BYTES;
    if !is_expected && !is_ambiguous && by_name.is_none() {
        return None;
    }
    // With `by_name`, a corrupt or unreadable file gets the error of its own format's reader.
    read_file_bounded(path, stamp).ok().and_then(|bytes| identify_by_grammar(&bytes)).or(by_name)
}

fn identify_by_signature(prefix: &[u8]) -> Option<ProfileKind> {
    if detect_encoding(prefix).is_some() || is_profile(prefix) {
        return Some(ProfileKind::Instrumentation);
    }
    detect_format(prefix).map(ProfileKind::Sampled)
}

fn identify_by_grammar(bytes: &[u8]) -> Option<ProfileKind> {
    if is_text_profile(bytes) {
        return Some(ProfileKind::Instrumentation);
    }
    sampling::identify_by_grammar(bytes).map(ProfileKind::Sampled)
}

fn identify_by_name(path: &Path) -> Option<ProfileKind> {
    let name = path.file_name()?.to_string_lossy();
    let has_callgrind_name = name.strip_prefix("callgrind.out").is_some_and(|suffix| {
        suffix.bytes().all(|byte| byte.is_ascii_digit() || matches!(byte, b'.' | b'-'))
    });
    if has_extension(path, &COUNTER_EXTENSIONS) {
        Some(ProfileKind::Instrumentation)
    } else if has_extension_before_gzip(path, &["pprof"]) {
        Some(ProfileKind::Sampled(SampleFormat::Pprof))
    } else if has_callgrind_name || has_extension(path, &["callgrind"]) {
        Some(ProfileKind::Sampled(SampleFormat::Callgrind))
    } else if has_extension(path, &["afdo"]) {
        Some(ProfileKind::Sampled(SampleFormat::AutoFdo))
    } else {
        None
    }
}

fn has_ambiguous_extension(path: &Path) -> bool {
    has_extension_before_gzip(path, &AMBIGUOUS_EXTENSIONS)
}

/// Whether `path` ends in one of `extensions`, optionally followed by `.gz`.
fn has_extension_before_gzip(path: &Path, extensions: &[&str]) -> bool {
    has_extension(path, extensions)
        || has_extension(path, &["gz"]) && has_extension(&path.with_extension(""), extensions)
}

fn read_prefix(path: &Path) -> Vec<u8> {
    let mut prefix = Vec::with_capacity(SIGNATURE_LENGTH);
    // A file that cannot be read has no signature.
    _ = File::open(path)
        .and_then(|file| file.take(SIGNATURE_LENGTH as u64).read_to_end(&mut prefix));
    prefix
}
