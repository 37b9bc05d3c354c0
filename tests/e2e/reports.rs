//! `record`, `top` and `doctor` on a C project.

use expect_test::{expect, expect_file};
use hotlens_tests::{Client, Project};
use serde_json::{Value, json};

use crate::cargo::run_hotlens_record;
use crate::{
    MAIN_SOURCE, PLAIN_COMPILER, PROFILE_PATH, create_built_c_basic, create_profiled_c_basic,
};

#[test]
fn record_collects_profiles_of_child_processes() {
    let project = create_built_c_basic();
    let mut client = Client::start(&project);
    let before = project.read_all_files();
    client.open_document(MAIN_SOURCE);
    expect_file!["expected/top.txt"].assert_eq(&run_hotlens_record(&project, &["build/app"]));
    run_hotlens_record(&project, &["sh", "-c", "build/app 30 && build/app 40"]);
    client.wait_for_labels(MAIN_SOURCE, project.find_line(MAIN_SOURCE, "digits(unsigned"), "▇ 70");
    assert_eq!(project.read_all_files(), before);
}

#[test]
fn record_suggests_flag_for_uninstrumented_program() {
    let project = create_built_c_basic();
    project.build(PLAIN_COMPILER);
    let (status, _, stderr) = project.run_hotlens(&["record", "build/app"]);
    assert!(
        status == 1
            && stderr
                .contains("wrote no profile. Compile and link the program with -fprofile-generate"),
        "{stderr}"
    );
    assert_eq!(
        project.run_hotlens(&["record"]).2,
        "hotlens: Name the command to run, as in `hotlens record ./app`.\n"
    );
    assert_eq!(
        project.run_hotlens(&["top"]),
        (
            1,
            String::new(),
            "hotlens: No profile matches the build. For counts, build with -fprofile-generate, and \
             run `hotlens record ./PROGRAM`.\n"
                .into()
        )
    );
}

#[test]
fn top_prints_all_lists_as_json() {
    let project = create_profiled_c_basic();
    let top: Value =
        serde_json::from_str(&project.run_hotlens(&["top", "--format", "json", "--limit", "1"]).1)
            .unwrap();
    let get_first_row = |list: &str, keys: &[&str]| {
        assert_eq!(top[list].as_array().unwrap().len(), 1);
        Value::from_iter(keys.iter().map(|&key| top[list][0][key].clone()))
    };
    assert_eq!(get_first_row("functions", &["name", "count"]), json!(["digits", 1000]));
    assert_eq!(
        get_first_row("lines", &["path", "line", "count"]),
        json!([MAIN_SOURCE, project.find_line(MAIN_SOURCE, "do {"), 2890])
    );
    assert_eq!(get_first_row("calls", &["caller", "count"]), json!(["main", 1000]));
    assert_eq!(get_first_row("notInlined", &["callee"]), json!(["table_add"]));
}

fn run_doctor(project: &Project) -> String {
    let (status, output, _) = project.run_hotlens(&["doctor"]);
    let lines = output
        .lines()
        .skip(3)
        .map(|line| if line.contains("clang version 22") { "  clang 22" } else { line });
    format!("{}\nstatus {status}\n", lines.collect::<Vec<_>>().join("\n"))
}

#[test]
fn doctor_reports_findings_and_suggestions() {
    let project = create_built_c_basic();
    expect![[r#"
        Build
          build/compile_commands.json, with 2 units
          3 files with code
        Compilers
          clang 22
        Inline remarks
          12 read, 11 shown on calls
          Not shown: 1 outside the project
        Profiles
          None found
        To do
          For counts, build with -fprofile-generate, and run `hotlens record ./PROGRAM`.
        status 0
    "#]]
    .assert_eq(&run_doctor(&project));

    project.record_profile("old/run.profraw", &[]);
    project.record_profile(PROFILE_PATH, &[]);
    project.replace_in_file(
        MAIN_SOURCE,
        "  unsigned count = 0;",
        "  unsigned count = 0;\n  if (value == 77) puts(\"\");",
    );
    project.replace_in_file(MAIN_SOURCE, "keep(unsigned", "same(unsigned");
    project.replace_in_file(MAIN_SOURCE, "keep, keep, keep", "same, same, same");
    expect![[r#"
        Build
          build/compile_commands.json, with 2 units
          3 files with code
        Compilers
          clang 22
        Inline remarks
          13 read, 12 shown on calls
          Not shown: 1 outside the project
        Profiles
          build/default.profraw: active
          old/run.profraw: not used
        Match
          4 of the 6 functions that ran match the build (67%)
          Changed since the profile was recorded (function hash mismatch): 1
            digits
          Unmatched (not in an analyzed unit, or ambiguous name): 1, such as keep
        To do
          build/default.profraw does not match `digits`: the code or its flags have changed since. The old counts are carried over, and marked ≈. Rebuild the instrumented program and run it again.
          The counts of 2 of the 6 functions that ran are not attributed: the code has changed, or is in no analyzed unit.
        status 1
    "#]]
    .assert_eq(&run_doctor(&project));
}
