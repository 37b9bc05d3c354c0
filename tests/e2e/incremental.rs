//! Incremental updates: after any sequence of profile changes, a running server matches a new
//! server.

use std::cell::{Cell, RefCell};
use std::fs;
use std::time::{Duration, SystemTime};

use hotlens_tests::{Client, Project, run_command, wait_until};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::server::start_idle_client;
use crate::{INSTRUMENTING_COMPILER, MAIN_SOURCE, PROFILE_PATH, create_built_c_basic};

pub const SOURCE_FILES: [&str; 3] = [MAIN_SOURCE, "src/table.c", "src/table.h"];
const PROFILE_DIRECTORIES: [&str; 3] = ["runs", "runs/deep/er", "later"];
const PROFILE_NAMES: [&str; 3] = ["a.profraw", "b.profraw", "c.profdata"];
const VERSION_COUNT: usize = 7;

#[derive(Debug, Clone)]
pub enum ProfileChange {
    Rewrite {
        directory: usize,
        name: usize,
        version: usize,
    },
    ReplaceByRename {
        directory: usize,
        name: usize,
        version: usize,
    },
    /// Moves a complete directory into the project, so that no watcher event names its file.
    MoveDirectoryIn {
        directory: usize,
        name: usize,
        version: usize,
    },
    Delete {
        directory: usize,
        name: usize,
    },
    DeleteDirectory {
        directory: usize,
    },
    MoveDirectoryOut {
        directory: usize,
    },
    RenameDirectory {
        from: usize,
        to: usize,
    },
}

pub fn generate_profile_changes() -> impl Strategy<Value = ProfileChange> {
    (0..11, 0..PROFILE_DIRECTORIES.len(), 0..PROFILE_NAMES.len(), 0..VERSION_COUNT).prop_map(
        |(kind, directory, name, version)| match kind {
            0..3 => ProfileChange::Rewrite { directory, name, version },
            3..5 => ProfileChange::ReplaceByRename { directory, name, version },
            5 => ProfileChange::MoveDirectoryIn { directory, name, version },
            6 => ProfileChange::Delete { directory, name },
            7 => ProfileChange::DeleteDirectory { directory },
            8 => ProfileChange::MoveDirectoryOut { directory },
            _ => ProfileChange::RenameDirectory { from: directory, to: name },
        },
    )
}

/// Returns profiles with different iteration counts, in each format and instrumentation kind, and
/// one from another build.
pub fn record_profile_versions(project: &Project) -> Vec<Vec<u8>> {
    let record = |iteration_count: &str| {
        project.record_profile("../home/run", &[iteration_count]);
        fs::read(project.home.join("run")).unwrap()
    };
    let convert = |format: &str| {
        run_command(&mut project.create_tool_command(&format!(
            "llvm-profdata-22 merge {format} ../../home/run -o ../../home/out"
        )))
    };
    let mut versions = Vec::new();
    for flags in ["clang-22 -O0 -fprofile-generate", "clang-22 -O2 -fprofile-instr-generate"] {
        project.build(flags);
        versions.push(record("77"));
    }
    project.build(INSTRUMENTING_COMPILER);
    versions.extend(["-1", "1000", "1001"].map(record));
    for format in ["--binary", "--text"] {
        record(&(versions.len() * 100).to_string());
        convert(format);
        versions.push(fs::read(project.home.join("out")).unwrap());
    }
    assert_eq!(versions.len(), VERSION_COUNT);
    versions
}

pub fn apply_profile_change(
    project: &Project,
    versions: &[Vec<u8>],
    change: &ProfileChange,
    step: u64,
) {
    let get_directory_path = |directory: usize| project.get_path(PROFILE_DIRECTORIES[directory]);
    let staging = project.home.join("staging");
    // Files written within one clock tick would have equal mtimes.
    let write = |path: std::path::PathBuf, version: usize| {
        project.write_file(&path, &versions[version]);
        fs::File::options()
            .write(true)
            .open(path)
            .unwrap()
            .set_modified(SystemTime::now() + Duration::from_secs(step))
            .unwrap();
    };
    _ = fs::remove_dir_all(&staging);
    match *change {
        ProfileChange::Rewrite { directory, name, version } => {
            write(get_directory_path(directory).join(PROFILE_NAMES[name]), version)
        }
        ProfileChange::ReplaceByRename { directory, name, version } => {
            write(staging.join("new"), version);
            fs::create_dir_all(get_directory_path(directory)).unwrap();
            fs::rename(
                staging.join("new"),
                get_directory_path(directory).join(PROFILE_NAMES[name]),
            )
            .unwrap();
        }
        ProfileChange::MoveDirectoryIn { directory, name, version } => {
            write(staging.join(PROFILE_NAMES[name]), version);
            _ = fs::remove_dir_all(get_directory_path(directory));
            fs::create_dir_all(get_directory_path(directory).parent().unwrap()).unwrap();
            fs::rename(&staging, get_directory_path(directory)).unwrap();
        }
        ProfileChange::RenameDirectory { from, to } => {
            _ = fs::rename(get_directory_path(from), get_directory_path(to))
        }
        ProfileChange::Delete { directory, name } => {
            _ = fs::remove_file(get_directory_path(directory).join(PROFILE_NAMES[name]))
        }
        ProfileChange::DeleteDirectory { directory } => {
            _ = fs::remove_dir_all(get_directory_path(directory))
        }
        ProfileChange::MoveDirectoryOut { directory } => {
            _ = fs::rename(get_directory_path(directory), &staging)
        }
    }
}

fn start_client_with_open_files(project: &Project) -> Client {
    let mut client = Client::start(project);
    for file in &SOURCE_FILES {
        client.open_document(file);
    }
    client
}

/// Returns the status, hints and hovers. Tooltips and hovers contain the unrounded counts.
fn capture_client_view(client: &mut Client) -> Value {
    let status = client.wait_until_idle();
    let hovers: Vec<Value> = (1..50).map(|line| client.get_hover(MAIN_SOURCE, line, 0)).collect();
    json!([status, SOURCE_FILES.map(|file| client.get_hints(file)), hovers])
}

/// Applies random batches of changes cumulatively. After each batch, the running server must match
/// a new server.
pub fn check_after_each_batch<S: Strategy>(
    project: &Project,
    (cases, change_strategy): (u32, S),
    apply_change: impl Fn(&mut Client, &S::Value, u64),
) {
    let running = RefCell::new(start_client_with_open_files(project));
    let steps = Cell::new(0);
    let config = ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..Default::default()
    };
    let outcome =
        TestRunner::new(config).run(&prop::collection::vec(change_strategy, 1..5), |batch| {
            let running = &mut running.borrow_mut();
            for change in &batch {
                apply_change(running, change, steps.replace(steps.get() + 1));
            }
            let expected = capture_client_view(&mut start_client_with_open_files(project));
            wait_until(|| match capture_client_view(running) {
                actual if actual == expected => Ok(()),
                actual => Err(format!("after {batch:?}\nrunning: {actual}\nnew: {expected}")),
            });
            Ok(())
        });
    outcome.unwrap();
}

#[test]
fn matches_new_server_after_random_profile_changes() {
    let project = create_built_c_basic();
    let versions = record_profile_versions(&project);
    check_after_each_batch(&project, (120, generate_profile_changes()), |_, change, step| {
        apply_profile_change(&project, &versions, change, step)
    });
}

/// Waits until the hints for `file` and the status of `client` equal those of a new server.
fn assert_matches_new_server(project: &Project, client: &mut Client, file: &str) {
    let get_view = |client: &mut Client| {
        let status = client.wait_until_idle();
        json!([client.get_hints(file), status["summary"], status["units"], status["problems"]])
    };
    let expected = get_view(&mut start_idle_client(project, &[file]));
    wait_until(|| match get_view(client) {
        actual if actual == expected => Ok(()),
        actual => Err(format!("expected {expected}, got {actual}")),
    });
}

#[test]
fn removes_unit_of_deleted_source_until_restored() {
    let project = create_built_c_basic();
    project.record_profile(PROFILE_PATH, &[]);
    let header = "src/table.h";
    let mut client = start_idle_client(&project, &[header]);
    let initial_hints = client.get_hints(header);
    let source = project.read_file("src/table.c");

    fs::remove_file(project.get_path("src/table.c")).unwrap();
    assert_matches_new_server(&project, &mut client, header);
    assert_ne!(client.get_hints(header), initial_hints);

    project.write_file("src/table.c", source);
    assert_matches_new_server(&project, &mut client, header);
}

#[test]
fn removes_unit_of_closed_file_without_build_system() {
    let project = Project::empty();
    project.write_file("hotlens.toml", "compiler = \"clang-22\"\n");
    project.write_file("first.c", "int first(int x) { return x + 1; }\n");
    project.write_file("second.c", "int second(int x) { return x + 2; }\n");
    let mut client = start_idle_client(&project, &["first.c", "second.c"]);
    let wait_for_unit_count = |client: &mut Client, expected: u64| {
        wait_until(|| match client.wait_until_idle() {
            status if status["units"] == expected => Ok(()),
            status => Err(format!("expected {expected} units, got {status}")),
        });
    };
    wait_for_unit_count(&mut client, 2);
    client.close_document("second.c");
    wait_for_unit_count(&mut client, 1);
    assert_matches_new_server(&project, &mut client, "first.c");
}
