//! Several profiles: merging with weights, switching, baselines, `overlap` and `diff`.

use expect_test::expect_file;
use hotlens_tests::{Client, Project, wait_for_condition};
use serde_json::{Value, json};

use crate::{
    INSTRUMENTING_COMPILER, MAIN_SOURCE, PLAIN_COMPILER, PROFILE_PATH, create_built_c_basic,
    create_profiled_c_inlining,
};

/// Creates `c_basic` with profiles of 1000 and 3100 iterations.
fn create_project_with_two_profiles() -> Project {
    let project = create_built_c_basic();
    project.record_profile("a/run.profraw", &[]);
    project.record_profile("b/run.profraw", &["3100"]);
    project
}

#[test]
fn scales_counts_by_weight_and_marks_them_inferred() {
    let project = create_project_with_two_profiles();
    let get_counts = |arguments: &[&str]| {
        let report = project.annotate(arguments);
        json!([
            report.get_function("digits")["count"],
            report.get_function("digits")["quality"],
            report.get_call("halve")["count"]
        ])
    };
    assert_eq!(get_counts(&["--profile", "a", "--profile", "1,b"]), json!([4100, "exact", 1025]));
    assert_eq!(
        get_counts(&["--profile", "3,a/run.profraw", "--profile", "b"]),
        json!([6100, "inferred", 1525])
    );
    project.write_file("hotlens.toml", "profiles = ['a', {path = 'b', weight = 2}]");
    assert_eq!(get_counts(&[]), json!([7200, "inferred", 1800]));

    assert_eq!(project.run_hotlens(&["annotate", "--profile", "0.5,a"]).0, 2);
    project.write_file("hotlens.toml", "profiles = [{path = 'b', weight = 0}]");
    assert!(
        project
            .run_hotlens(&["annotate"])
            .2
            .contains("hotlens.toml:1: a profile is a path, or a table of")
    );
}

#[test]
fn skips_records_with_mismatched_function_hash_in_merge() {
    let project = create_project_with_two_profiles();
    project.replace_in_file(
        MAIN_SOURCE,
        "  unsigned count = 0;",
        "  unsigned count = 0;\n  if (value == 77) puts(\"\");",
    );
    project.build(INSTRUMENTING_COMPILER);
    project.record_profile("c/run.profraw", &["50"]);
    let report = project.annotate(&["--profile", "a", "--profile", "c"]);
    let get_count_and_quality =
        |name| json!([report.get_function(name)["count"], report.get_function(name)["quality"]]);
    assert_eq!(
        [get_count_and_quality("digits"), get_count_and_quality("table_add")],
        [json!([50, "inferred"]), json!([1050, "exact"])]
    );
    assert_eq!(
        report.stderr,
        "hotlens: a/run.profraw: function hash mismatch for `digits`. The mismatched counters \
         were not merged.\n"
    );
}

#[test]
fn merge_overwrites_only_indexed_profiles() {
    let project = create_project_with_two_profiles();
    project.run_hotlens_ok(&["merge", "a", "-o", "sum.profdata"]);
    project.run_hotlens_ok(&["merge", "sum.profdata", "2,b", "-o", "sum.profdata"]);
    assert_eq!(
        project.annotate(&["--profile", "sum.profdata"]).get_function("digits")["count"],
        7200
    );
    let before = project.read_all_files();
    for arguments in
        [["a", "-o", MAIN_SOURCE], ["a", "-o", "b/run.profraw"], ["missing", "-o", "sum.profdata"]]
    {
        assert_eq!(project.run_hotlens(&[&["merge"], &arguments[..]].concat()).0, 1);
    }
    assert_eq!(project.read_all_files(), before);
}

#[test]
fn commands_switch_profiles_and_baseline() {
    let project = create_project_with_two_profiles();
    let mut client = Client::start(&project);
    let line = project.find_line(MAIN_SOURCE, "digits(unsigned");
    client.open_document(MAIN_SOURCE);
    client.wait_for_labels(MAIN_SOURCE, line, "▇ 3.1k");
    let execute_command = |client: &mut Client, command: &str, arguments: Value, expected: &str| {
        client.request_result(
            "workspace/executeCommand",
            json!({"command": format!("hotlens.{command}"), "arguments": arguments}),
        );
        client.wait_for_labels(MAIN_SOURCE, line, expected);
    };
    execute_command(&mut client, "useBaseline", json!(["a"]), "▇ 3.1k ▲3.1×");
    assert_eq!(
        client.wait_until_idle()["summary"],
        "b/run.profraw, 100% matched, against a/run.profraw"
    );
    let hover = client.get_hover(MAIN_SOURCE, line, 0)["contents"]["value"].to_string();
    assert!(
        hover.contains("In the baseline: 1,000 times (▲3.1×).")
            && hover.contains("The baseline overlaps this profile by 9"),
        "{hover}"
    );
    execute_command(&mut client, "useProfiles", json!([{"path": "a", "weight": 5}]), "▇ ≈5.0k ▲5×");
    execute_command(&mut client, "useProfiles", json!([]), "▇ 3.1k ▲3.1×");
    // The baseline is never chosen as the active profile, though it is the newest.
    execute_command(&mut client, "useBaseline", json!(["b"]), "▇ 1.0k ▼3.1×");
    execute_command(&mut client, "useBaseline", json!([]), "▇ 3.1k");

    execute_command(&mut client, "pinBaseline", json!([]), "▇ 3.1k");
    wait_for_condition("the baseline is pinned", || client.get_status()["baseline"].is_string());
    project.record_profile("b/run.profraw", &["310"]);
    client.wait_for_labels(MAIN_SOURCE, line, "▇ 310 ▼10×");
}

#[test]
fn overlap_and_diff_list_largest_differences() {
    let project = create_profiled_c_inlining(PLAIN_COMPILER);
    project.record_profile("../home/other.profraw", &["other"]);
    let pair = [PROFILE_PATH, "../home/other.profraw"];
    let outputs =
        [vec!["overlap"], [&["overlap"], &pair[..]].concat(), [&["diff"], &pair[..]].concat()]
            .map(|command| project.run_hotlens_ok(&[&command[..], &["-n", "3"]].concat()));
    expect_file!["expected/comparisons.txt"].assert_eq(&outputs.join("\n====\n"));

    let self_overlap = project.run_hotlens_json(&["overlap", PROFILE_PATH, PROFILE_PATH]);
    assert_eq!(
        json!([self_overlap["overlap"], self_overlap["mean"], self_overlap["branches"]]),
        json!([1.0, 1.0, []])
    );
    let [forward, reverse] = [[pair[0], pair[1]], [pair[1], pair[0]]];
    assert_eq!(
        project.run_hotlens_json(&["overlap", forward[0], forward[1]])["overlap"],
        project.run_hotlens_json(&["overlap", reverse[0], reverse[1]])["overlap"]
    );
    let diff = project.run_hotlens_json(&["diff", forward[0], forward[1]]);
    let flip =
        diff["flipped"].as_array().unwrap().iter().find(|flip| flip["caller"] == "rare").unwrap();
    assert_eq!(
        json!([
            flip["baseline"],
            flip["count"],
            flip["baselinePlan"]["verdict"],
            flip["plan"]["verdict"]
        ]),
        json!([0, 10000, "not-inlined", "inlined"])
    );

    let other_project = create_built_c_basic();
    other_project.record_profile(PROFILE_PATH, &[]);
    let (status, _, stderr) = project.run_hotlens(&[
        "diff",
        other_project.get_path(PROFILE_PATH).to_str().unwrap(),
        PROFILE_PATH,
    ]);
    assert!(
        status == 1 && stderr.contains("is not from the build of the active profile"),
        "{stderr}"
    );
}
