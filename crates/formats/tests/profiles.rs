//! Tests of the instrumentation profile parsers on the real output of each LLVM version.
//! `fixtures/record` generates the files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hotlens_engine::model::instrumentation_profile::{InstrumentationKind, Profile};
use hotlens_formats::Error;
use hotlens_formats::llvm::instrprof::{detect_encoding, hash_name, read_profile};

fn list_fixtures(extension: &str) -> Vec<PathBuf> {
    let list = |directory: PathBuf| {
        directory.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path())
    };
    let all_paths =
        list(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures").into()).flat_map(list);
    let mut paths: Vec<_> = all_paths
        .filter(|path| path.extension().unwrap().to_str().unwrap().starts_with(extension))
        .collect();
    paths.sort();
    assert!(!paths.is_empty());
    paths
}

fn load_profile(path: &PathBuf) -> Profile {
    read_profile(&std::fs::read(path).unwrap())
        .unwrap_or_else(|error| panic!("{} {error}", path.display()))
}

#[test]
fn reads_counters_and_call_targets_of_each_raw_version() {
    for path in list_fixtures("profraw") {
        let profile = load_profile(&path);
        assert_eq!(
            profile.instrumentation == InstrumentationKind::Frontend,
            path.ends_with("source.profraw")
        );
        let record = |name: &str| {
            profile
                .records
                .iter()
                .find(|(key, _)| key.name == hash_name(name.as_bytes()))
                .unwrap()
                .1
        };
        assert_eq!(record("negate").counters, [25], "{path:?}");
        assert!(record("main").counters.contains(&10), "{path:?}");

        let name = |target| {
            profile
                .names
                .get(target)
                .map_or("outside", |name| name.rsplit([':', ';']).next().unwrap())
        };
        let targets: BTreeMap<_, _> = record("main").targets[0]
            .iter()
            .map(|(target, count)| (name(target), *count))
            .collect();
        assert_eq!(targets, [("twice", 50), ("negate", 25), ("outside", 25)].into(), "{path:?}");
    }
}

#[test]
fn indexed_and_text_profiles_match_raw_profile() {
    for path in [list_fixtures("profdata"), list_fixtures("proftext")].concat() {
        let converted = load_profile(&path);
        let raw = load_profile(&path.with_extension("profraw"));
        assert_eq!(
            (converted.instrumentation, &converted.records),
            (raw.instrumentation, &raw.records),
            "{path:?}"
        );
        assert!(converted.is_compatible_with(raw.compiler_versions.as_ref()), "{path:?}");
    }
}

#[test]
fn sums_concatenated_raw_profiles() {
    for path in list_fixtures("profraw") {
        let mut doubled = load_profile(&path);
        doubled.merge(&load_profile(&path)).unwrap();
        assert_eq!(
            read_profile(&std::fs::read(&path).unwrap().repeat(2)).unwrap().records,
            doubled.records
        );
    }
}

#[test]
fn accepts_text_profile_with_bom_and_crlf() {
    for path in list_fixtures("proftext") {
        let windows_text =
            format!("\u{feff}{}", std::fs::read_to_string(&path).unwrap().replace('\n', "\r\n"));
        assert_eq!(read_profile(windows_text.as_bytes()).unwrap(), load_profile(&path));
    }
}

#[test]
fn rejects_truncated_profile_unless_counters_are_complete() {
    for path in [list_fixtures("profraw"), list_fixtures("profdata")].concat() {
        let bytes = std::fs::read(&path).unwrap();
        let complete = load_profile(&path);
        for length in 0..bytes.len() {
            match read_profile(&bytes[..length]) {
                // An indexed file ends in sections that are not read.
                Ok(profile) if profile == complete => {}
                // Continuous mode writes raw files that end before the value data.
                Ok(profile) => {
                    assert_eq!(
                        profile.records.len(),
                        complete.records.len(),
                        "{path:?} at {length}"
                    );
                    for (key, record) in &profile.records {
                        assert_eq!(record.counters, complete.records[key].counters);
                        assert!(record.targets.is_empty() && record.memop_sizes.is_empty());
                    }
                }
                Err(error) => {
                    assert!(matches!(error, Error::Truncated(_)), "{path:?} at {length} {error}")
                }
            }
        }
    }
}

#[test]
fn distinguishes_unknown_format_from_unsupported_version() {
    assert_eq!(detect_encoding(b"name\n12\n1\n7\n"), None);
    let mut bytes = std::fs::read(&list_fixtures("profraw")[0]).unwrap();
    bytes[8] = 12;
    assert!(
        read_profile(&bytes)
            .unwrap_err()
            .to_string()
            .starts_with("is raw profile version 12, and Hotlens reads 8 to 11")
    );
}
