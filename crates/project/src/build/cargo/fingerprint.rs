//! Reads cargo's fingerprint files in the user's own build directories.
//!
//! Cargo does not document them, so callers continue if none is found. A unit's files are in
//! `PROFILE/build/PACKAGE/HASH/` since cargo 1.100, and before that in `PROFILE/deps/` and
//! `PROFILE/.fingerprint/PACKAGE-HASH/`.

use std::path::Path;

use serde::Deserialize;

use crate::fs::cargo_layout::find_profile_directory;
use crate::fs::read_text;
use crate::fs::walk::list_files;

/// The maximum depth of a unit's files below a profile's directory.
pub(super) const MAX_UNIT_DEPTH: usize = 5;
const UNIT_HASH_LENGTH: usize = 16;

/// How cargo built one program.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct UnitDescription {
    pub package: String,
    pub target: Target,
    /// The value of `--target`.
    pub target_triple: Option<String>,
    pub features: Vec<String>,
    pub declared_features: Vec<String>,
    pub rustflags: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Target {
    Test,
    Bench,
    Binary(String),
    Example(String),
}

/// The fields by which a fingerprint file is recognized.
#[derive(Deserialize)]
struct Fingerprint {
    /// A JSON array within the string, as is `declared_features`.
    features: String,
    #[serde(default)]
    declared_features: String,
    rustflags: Vec<String>,
    /// Zero without `--target`.
    compile_kind: u64,
}

/// Reads the fingerprint whose path has the same unit hash as the path of `program`.
pub(super) fn read_unit_description(program: &Path) -> Option<UnitDescription> {
    let profile_directory = find_profile_directory(program)?;
    let is_hash = |word: &&str| {
        word.len() == UNIT_HASH_LENGTH && word.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let relative_program = program.strip_prefix(profile_directory).ok()?.to_str()?;
    let hash = relative_program.rsplit(|c: char| !c.is_ascii_alphanumeric()).find(is_hash)?;
    let read_description = |file: &Path| {
        let (before_hash, _) = file.to_str()?.split_once(hash)?;
        let target = parse_target(file.file_name()?.to_str()?.strip_suffix(".json")?)?;
        let fingerprint: Fingerprint = serde_json::from_str(&read_text(file).ok()?).ok()?;
        let package = Path::new(before_hash.trim_end_matches('-')).file_name()?.to_str()?;
        let parent_name = profile_directory.parent()?.file_name()?.to_str()?;
        Some(UnitDescription {
            package: package.into(),
            target,
            target_triple: (fingerprint.compile_kind != 0).then(|| parent_name.into()),
            features: serde_json::from_str(&fingerprint.features).ok()?,
            declared_features: serde_json::from_str(&fingerprint.declared_features)
                .unwrap_or_default(),
            rustflags: fingerprint.rustflags,
        })
    };
    let files = list_files(profile_directory, MAX_UNIT_DEPTH, |_| true);
    files.iter().find_map(|file| read_description(file))
}

/// `stem` names a fingerprint file, as in `bin-app` or `test-bench-speed`.
fn parse_target(stem: &str) -> Option<Target> {
    match stem.split_once('-')? {
        ("test", rest) if rest.starts_with("bench-") => Some(Target::Bench),
        ("test", _) => Some(Target::Test),
        ("bin", name) => Some(Target::Binary(name.into())),
        ("example", name) => Some(Target::Example(name.into())),
        _ => None,
    }
}
