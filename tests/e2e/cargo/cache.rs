//! Several processes, and several copies of the binary, use one cache.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use hotlens_tests::{Project, decode_utf8, find_hotlens_binary, run_command};

use super::MAIN_SOURCE;
use crate::server::start_idle_client;

fn list_build_directories(project: &Project) -> BTreeSet<PathBuf> {
    let entries = project.home.join("cache/hotlens/cargo").read_dir().unwrap();
    entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect()
}

#[test]
fn shares_cache_between_copies_of_binary() {
    let project = Project::from_sample("rust_workspace");
    let wrapper = project.create_spy_compiler("exec \"$@\"");
    project.write_file(".cargo/config.toml", format!("build.rustc-wrapper = '{wrapper}'"));
    let count_compiles = || {
        project
            .read_spy_invocations()
            .iter()
            .filter(|invocation| invocation.contains("--out-dir"))
            .count()
    };
    let expected = project.run_hotlens_ok(&["annotate"]);
    let compile_count = count_compiles();
    assert!(compile_count > 0);

    // `cp` keeps the file's write descriptor out of this process, where it would block execution.
    let copy = project.home.join("hotlens-copy");
    run_command(project.create_tool_command("cp").arg(find_hotlens_binary()).arg(&copy));
    assert_eq!(
        decode_utf8(&run_command(project.create_isolated_command(&copy).arg("annotate")).stdout),
        expected
    );
    assert_eq!(project.run_hotlens_ok(&["annotate"]), expected);
    assert_eq!(count_compiles(), compile_count);
    assert_eq!(list_build_directories(&project).len(), 1);
}

#[test]
fn does_not_evict_build_directory_of_running_server() {
    let project = Project::from_sample("rust_workspace");
    let _client = start_idle_client(&project, &[MAIN_SOURCE]);
    let in_use = list_build_directories(&project).pop_first().unwrap();

    // More recently used directories of other workspaces, more than the cache keeps.
    for index in 0..10 {
        let directory = in_use.with_file_name(format!("unused-{index}"));
        fs::create_dir(&directory).unwrap();
        fs::write(directory.join("directory.lock"), "").unwrap();
    }
    let other = Project::from_sample("rust_workspace");
    let mut annotate = other.create_isolated_command(find_hotlens_binary());
    run_command(annotate.arg("annotate").env("XDG_CACHE_HOME", project.home.join("cache")));

    let remaining = list_build_directories(&project);
    assert!(remaining.contains(&in_use), "{remaining:?}");
    assert_eq!(remaining.len(), 7, "{remaining:?}");
}
