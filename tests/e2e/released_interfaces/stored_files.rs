//! Recordings and trust decisions outlive upgrades. These tests write them as version 0.1 does.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use hotlens_project::fs::walk::list_files;
use hotlens_tests::{Client, Project};
use serde_json::json;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::{MAIN_SOURCE, create_built_c_basic};

/// Writes the `recording.json` of a run in `kind_directory`. Returns the run's directory.
fn create_recording(project: &Project, kind_directory: &str, metadata: &str) -> PathBuf {
    let root_hash = xxh3_64(project.root.as_os_str().as_bytes());
    let run = format!("{root_hash:016x}/{kind_directory}/1767225600000000000");
    let run_directory = project.home.join("data/hotlens/recordings").join(run);
    project.write_file(run_directory.join("recording.json"), metadata);
    run_directory
}

#[test]
fn opens_recordings_of_commands() {
    let project = create_built_c_basic();
    let counted = create_recording(&project, "runs", r#"{"cargo":null}"#);
    project.record_profile(counted.join("0#1_0.profraw").to_str().unwrap(), &["70"]);
    assert_eq!(project.annotate(&[]).get_function("digits")["count"], 70);

    let project = Project::from_sample("c_sampling");
    project.build("clang-22 -O2 -g");
    project.run_perf_record("-F 999", &["./app"]);
    let sampled = create_recording(&project, "timed", r#"{"cargo":null}"#);
    std::fs::rename(project.get_path("build/perf.data"), sampled.join("0#perf.data")).unwrap();
    let report = project.annotate(&[]);
    assert!(report.get_function("stir")["selfSamples"].as_u64() > Some(0), "{}", report.stderr);
}

#[test]
fn opens_recordings_of_cargo_builds() {
    // A profile matches only if its options are read, because none of them are the defaults.
    let cases = [
        ("run --features audit", "build", r#"["--features","audit","--release"]"#, 10_000),
        ("test --profile dev", "test", r#"["--profile","dev"]"#, 301),
        ("bench --profile dev", "bench", r#"["--profile","dev"]"#, 5000),
    ];
    let project = Project::from_sample("rust_workspace");
    for (command, action, arguments, expected_count) in cases {
        project.run_hotlens_ok(&Vec::from_iter(format!("record {command}").split(' ')));
        let data_directory = project.home.join("data");
        let mut profiles = list_files(&data_directory, usize::MAX, |_| true);
        profiles.retain(|path| !path.ends_with("recording.json"));
        let profiles: Vec<_> = profiles.iter().map(|path| std::fs::read(path).unwrap()).collect();
        std::fs::remove_dir_all(data_directory).unwrap();

        let flags = r#""rustflags":null,"for_recording":true"#;
        let metadata =
            format!(r#"{{"cargo":{{"action":"{action}","arguments":{arguments},{flags}}}}}"#);
        let run_directory = create_recording(&project, "runs", &metadata);
        for (index, profile) in profiles.iter().enumerate() {
            project.write_file(run_directory.join(format!("{index}#1_0.profraw")), profile);
        }
        let report = project.annotate(&[]);
        assert_eq!(report.stderr, "", "{metadata}");
        assert_eq!(report.get_function("money::format")["count"], expected_count, "{metadata}");
    }
}

#[test]
fn opens_trust_decisions() {
    let project = create_built_c_basic();
    let write_decision = |directory: &std::path::Path, decision: &str| {
        let name = format!("{:032x}", xxh3_128(directory.as_os_str().as_bytes()));
        let content = format!("{decision} {}\n", directory.display());
        project.write_file(project.home.join("config/hotlens/trust").join(name), content);
    };
    let needs_trust = || {
        let mut parameters = Client::create_initialize_parameters(&project);
        parameters["initializationOptions"] = json!({});
        let mut client = Client::start_with_parameters(&project, parameters);
        client.open_document(MAIN_SOURCE);
        client.wait_until_idle()["needsTrust"] == true
    };
    write_decision(project.root.parent().unwrap(), "trusted");
    assert!(!needs_trust(), "the `trusted` decision of the parent directory was not read");
    write_decision(&project.root, "untrusted");
    assert!(needs_trust(), "the `untrusted` decision of the root was not read");
}
