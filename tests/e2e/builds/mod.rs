//! Build system integration: projects built with CMake, Meson and Make.

mod accounting;
mod derivation;
mod inputs;
mod matrix;
mod paths;
mod replay;

use hotlens_tests::project::Report;
use hotlens_tests::{Project, run_command};
use serde_json::{Value, json};

const MAIN_SOURCE: &str = "src/main.c";
const LIBRARY_SOURCE: &str = "lib/checksum.c";
/// The flags that the sample's build scripts add to each command.
const SAMPLE_FLAGS: &str = "-O2 -DCHECKSUM_SEED=7";

/// Creates the `c_build_systems` sample, which has CMake, Meson and Make scripts, without a build
/// directory.
fn create_sample() -> Project {
    let project = Project::from_sample("c_build_systems");
    std::fs::remove_dir(project.get_path("build")).unwrap();
    project
}

/// Runs shell commands in the root, as a user would.
fn run_script(project: &Project, script: &str) {
    run_command(project.create_isolated_command("sh").args(["-ec", script]));
}

/// Writes `compile_commands.json` in the root. Each entry is a source path and its command.
fn write_database(project: &Project, entries: &[(&str, &str)]) {
    let create_entry = |(file, command): &(&str, &str)| {
        let directory = &project.root;
        json!({"directory": directory, "file": file, "command": command})
    };
    project.write_file(
        "compile_commands.json",
        Value::from_iter(entries.iter().map(create_entry)).to_string(),
    );
}

/// Returns the count, hotness and inline decision of each call to `callee` in `file`.
fn list_calls(report: &Report, file: &str, callee: &str) -> Value {
    let calls =
        report.iter_items("calls").filter(|(path, call)| *path == file && call["callee"] == callee);
    calls
        .map(|(_, call)| json!([call["count"], call["hot"], call["compiler"]["verdict"]]))
        .collect()
}

/// Asserts the sample's counts, hot call edges, and one inlined and one non-inlined call.
#[track_caller]
fn assert_sample_report(project: &Project, report: &Report) {
    assert_eq!((&*report.stderr, &report.json["omissions"]), ("", &json!([])));
    assert_eq!(report.get_line(project, MAIN_SOURCE, "if (value % 4")["count"], 1000);
    assert_eq!(report.get_function("rotate_left")["count"], 1500);
    let calls = list_calls(report, MAIN_SOURCE, "update_checksum");
    assert_eq!(calls[0], json!([1000, true, "not-inlined"]));
    assert_eq!(calls[1][0], 250);
    assert_eq!(list_calls(report, LIBRARY_SOURCE, "rotate_left"), json!([[1250, true, "inlined"]]));
}
