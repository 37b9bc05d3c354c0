//! Missing data is counted and reported with its cause, and never displayed as an empty result.

use hotlens_tests::{Client, Project};
use serde_json::json;

use super::{LIBRARY_SOURCE, MAIN_SOURCE, SAMPLE_FLAGS, create_sample, run_script, write_database};

fn create_profiled_sample(flags: &str) -> Project {
    let project = create_sample();
    let command = format!("clang-22 {SAMPLE_FLAGS} {flags} -Iinclude -fprofile-generate");
    run_script(&project, &format!("{command} {MAIN_SOURCE} {LIBRARY_SOURCE} -o app && ./app"));
    write_database(
        &project,
        &[
            (MAIN_SOURCE, &format!("{command} -c {MAIN_SOURCE}")),
            (LIBRARY_SOURCE, &format!("{command} -c {LIBRARY_SOURCE}")),
        ],
    );
    project
}

#[test]
fn skips_only_malformed_database_entries() {
    let project = create_profiled_sample("");
    let library_command = format!("clang-22 {SAMPLE_FLAGS} -Iinclude -c {LIBRARY_SOURCE}");
    let duplicate_command = format!("clang-22 -c {LIBRARY_SOURCE}");
    let entries = json!([
        {"directory": project.root, "file": LIBRARY_SOURCE, "command": library_command},
        {"directory": project.root, "file": LIBRARY_SOURCE, "command": duplicate_command},
        {"directory": project.root, "file": MAIN_SOURCE, "command": "clang-22 '-DX"},
        {"directory": project.root, "file": "start.S", "command": "clang-22 -c start.S"},
        {"file": 7},
    ]);
    project.write_file("compile_commands.json", entries.to_string());
    let report = project.annotate(&[]);
    assert_eq!(report.get_function("update_checksum")["count"], 1250);
    assert!(
        report
            .stderr
            .contains("entry 3, for src/main.c, is skipped: `command` has an unterminated quote.")
    );
    assert!(report.stderr.contains("entry 5 is skipped: invalid type"), "{}", report.stderr);
    let (status, doctor, _) = project.run_hotlens(&["doctor"]);
    assert_eq!(status, 1);
    assert!(
        doctor.contains(
            "Skipped, of 5 commands: 1 for an already listed source file, 1 not C or C++, 2 malformed"
        ),
        "{doctor}"
    );
}

#[test]
fn reports_cause_of_missing_lto_inline_decisions() {
    let project = create_profiled_sample("-flto -fuse-ld=lld");
    let cause = "The linker's inline decisions are missing for 2 units built with -flto.";
    let top = project.run_hotlens_ok(&["top"]);
    assert!(top.contains(&format!("not inlined\n    unknown. {cause}")), "{top}");
    assert!(project.run_hotlens(&["diagnostics"]).2.contains(cause));
    let doctor = project.run_hotlens_ok(&["doctor"]);
    assert!(doctor.contains(cause) && !doctor.contains("Nothing"), "{doctor}");
    let what_if = project.run_hotlens_ok(&[
        "what-if",
        "inline",
        &project.find_location(MAIN_SOURCE, "update_checksum(checksum"),
    ]);
    assert!(what_if.contains("the effect on verdicts is unknown"), "{what_if}");

    let mut client = Client::start(&project);
    let omissions = client.wait_until_idle()["omissions"].take();
    assert!(omissions[0].as_str().unwrap().starts_with(cause));
    assert_eq!(
        client.request_result("hotlens/hotSpots", json!({"limit": 1}))["omissions"],
        omissions
    );
}

#[test]
fn doctor_counts_every_unit_and_remark() {
    let project = create_profiled_sample("");
    let doctor = project.run_hotlens_ok(&["doctor"]);
    assert!(doctor.contains("Inline remarks\n  5 read, 5 shown on calls\n"), "{doctor}");

    project.replace_in_file(
        LIBRARY_SOURCE,
        "unsigned update",
        "#line 1 \"grammar.y\"\nunsigned update",
    );
    let doctor = project.run_hotlens_ok(&["doctor"]);
    assert!(
        doctor.contains("5 read, 4 shown on calls\n  Not shown: 1 in a file that does not exist"),
        "{doctor}"
    );
    assert!(doctor.contains("such as grammar.y") && !doctor.contains("Nothing"), "{doctor}");

    project.write_file(LIBRARY_SOURCE, "broken");
    let doctor = project.run_hotlens(&["doctor"]).1;
    assert!(
        doctor.contains("1 of 2 units analyzed; 1 without CFGs, 1 without inline decisions"),
        "{doctor}"
    );
    assert!(project.run_hotlens(&["annotate"]).2.contains("; 1 of 2 units failed"));
}

#[test]
fn reports_features_that_need_compile_commands() {
    let project = Project::from_sample("c_sampling");
    project.build("gcc-12 -O2 -g");
    project.run_perf_record("-q", &["./app"]);
    let doctor = project.run_hotlens_ok(&["doctor"]);
    assert!(doctor.contains("need compile commands") && !doctor.contains("Nothing"), "{doctor}");
    assert!(project.run_hotlens(&["diagnostics"]).2.contains("bear"));
}
