//! Stale profile matching: counts are transferred to edited code.

use hotlens_tests::project::Report;
use hotlens_tests::{Client, Project};
use serde_json::{Value, json};

use crate::{INSTRUMENTING_COMPILER, MAIN_SOURCE, PROFILE_PATH, create_profiled_c_basic};

const GUARD_EDIT: [&str; 2] =
    ["  unsigned count = 0;", "  if (value == 77777)\n    puts(\"\");\n  unsigned count = 0;"];

fn get_count_and_quality(project: &Project, report: &Report, file: &str, needle: &str) -> Value {
    let line = report.get_line(project, file, needle);
    json!([line["count"], line["quality"]])
}

fn profile_and_analyze(project: Project, compiler: &str) -> Project {
    project.write_compile_commands(compiler);
    project.build(&format!("{compiler} -fprofile-generate"));
    project.record_profile(PROFILE_PATH, &[]);
    assert_eq!(project.annotate(&[]).stderr, "");
    project
}

#[test]
fn transfers_counts_to_edited_functions() {
    for compiler in ["clang-14 -O2", "clang-22 -O2", "clang-22 -O0", "gcc-12 -O2", "gcc-16 -O2"] {
        let project = profile_and_analyze(Project::from_sample("c_basic"), compiler);
        project.replace_in_file(MAIN_SOURCE, GUARD_EDIT[0], GUARD_EDIT[1]);
        project.replace_in_file(
            MAIN_SOURCE,
            "    if (i % 5 == 2)\n      largest = i;",
            "    if (sum) {\n      if (i % 5 == 2)\n        largest = i;\n    }",
        );
        project.replace_in_file(
            MAIN_SOURCE,
            "    case 1:\n",
            "    case 7:\n      putchar(7);\n      break;\n    case 1:\n",
        );
        let report = project.annotate(&[]);
        assert!(report.stderr.contains("have changed since"), "{compiler}: {}", report.stderr);
        let get_count = |needle| get_count_and_quality(&project, &report, MAIN_SOURCE, needle);
        for (needle, expected_count) in [
            ("value == 77777", 1000),
            ("count++", 2890),
            ("table_add(mix", 1000),
            ("table_get(mix", 10),
            ("largest = i", 200),
            ("fflush", 20),
            ("sum += 3", 960),
            ("putchar", 0),
        ] {
            assert_eq!(
                get_count(needle),
                json!([expected_count, "inferred"]),
                "{compiler}: {needle}"
            );
        }
        assert_eq!(report.get_function("digits")["stale"], "carried");
        assert_eq!(report.get_function("mix")["count"], 1010);
        let unchanged_function = report.get_function("table_get");
        assert_eq!(
            json!([
                unchanged_function["count"],
                unchanged_function["quality"],
                unchanged_function["stale"]
            ]),
            json!([10, "exact", null])
        );
    }
}

#[test]
fn infers_counts_from_callers_and_callees_without_old_cfg() {
    let project = create_profiled_c_basic();
    project.replace_in_file(MAIN_SOURCE, GUARD_EDIT[0], GUARD_EDIT[1]);
    let report = project.annotate(&[]);
    assert!(
        report.stderr.starts_with("hotlens: build/default.profraw does not match `digits`: "),
        "{}",
        report.stderr
    );
    let digits = report.get_function("digits");
    assert_eq!(
        json!([digits["count"], digits["quality"], digits["stale"]]),
        json!([1000, "inferred", "inferred"])
    );
    assert_eq!(report.get_function("mix")["quality"], "exact");

    project.build(INSTRUMENTING_COMPILER);
    project.record_profile(PROFILE_PATH, &[]);
    assert_eq!(
        get_count_and_quality(&project, &project.annotate(&[]), MAIN_SOURCE, "count++"),
        json!([2890, "exact"])
    );
}

#[test]
fn transfers_counts_to_swapped_branch_arms() {
    let format_source = |operator: &str, [first, second]: [&str; 2]| {
        format!(
            "#include <stdio.h>\nint main(void) {{\n  for (volatile int i = 0; i < 100; i++)\n    \
             if (i {operator} 90)\n      {first};\n    else\n      {second};\n}}\n"
        )
    };
    let hot_statement = "fflush(stdout)";
    let cold_statement = "puts(\"late\")";
    let project = Project::empty();
    project.write_file(MAIN_SOURCE, format_source("<", [hot_statement, cold_statement]));
    let project = profile_and_analyze(project, "gcc-12 -O2");
    project.write_file(MAIN_SOURCE, format_source(">=", [cold_statement, hot_statement]));
    let report = project.annotate(&[]);
    let counts = [hot_statement, cold_statement]
        .map(|needle| get_count_and_quality(&project, &report, MAIN_SOURCE, needle));
    assert_eq!(json!(counts), json!([[90, "inferred"], [10, "inferred"]]));
}

#[test]
fn displays_and_explains_transferred_counts_after_save() {
    let project = create_profiled_c_basic();
    let mut client = Client::start(&project);
    client.open_document(MAIN_SOURCE);
    client.wait_until_idle();
    project.replace_in_file(MAIN_SOURCE, GUARD_EDIT[0], GUARD_EDIT[1]);
    client.open_document(MAIN_SOURCE);
    let [header, body] =
        ["unsigned digits", "count++"].map(|needle| project.find_line(MAIN_SOURCE, needle));
    client.wait_for_labels(MAIN_SOURCE, header, "▇ ≈1.0k stale");
    let hover = client.get_hover(MAIN_SOURCE, body, 4)["contents"]["value"].to_string();
    assert!(
        hover.contains("2,890") && hover.contains("Unchanged code keeps its old counts"),
        "{hover}"
    );
}

#[test]
fn transfers_counts_to_edited_rust_function() {
    const LIBRARY_SOURCE: &str = "money/src/lib.rs";
    for is_recorded in [true, false] {
        let project = Project::from_sample("rust_workspace");
        if is_recorded {
            crate::cargo::run_hotlens_record(&project, &[]);
        } else {
            project.run_cargo("-Cprofile-generate", "run --release");
        }
        project.annotate(&[]);
        let guard =
            "    if cents == u64::MAX {\n        return String::new();\n    }\n    format!(";
        project.replace_in_file(LIBRARY_SOURCE, "    format!(", guard);
        let report = project.annotate(&[]);
        assert_eq!(
            get_count_and_quality(&project, &report, LIBRARY_SOURCE, "format!("),
            json!([10_000, "inferred"]),
            "{}",
            report.stderr
        );
    }
}
