//! Cargo workspaces, with profiles from `hotlens record` and from manually instrumented builds.

mod cache;
mod failures;
mod flags;
mod layouts;
mod remarks;
mod shell;

use std::collections::{BTreeMap, HashMap};

use expect_test::expect_file;
use hotlens_project::fs::walk::list_files;
use hotlens_tests::inline_decisions::find_decision_mismatches;
use hotlens_tests::{
    Client, Project, decode_utf8, find_hotlens_binary, run_command, wait_for_condition, wait_until,
};
use regex::Regex;
use serde_json::{Value, json};

use crate::counts::find_count_mismatches;
use crate::server::{format_hovers, start_idle_client};

const MAIN_SOURCE: &str = "src/main.rs";
const LIBRARY_SOURCE: &str = "money/src/lib.rs";

#[track_caller]
pub fn run_hotlens_record(project: &Project, arguments: &[&str]) -> String {
    project.run_hotlens_ok(&[&["record"], arguments].concat())
}

fn create_recorded_rust_workspace() -> Project {
    let project = Project::from_sample("rust_workspace");
    run_hotlens_record(&project, &[]);
    project
}

fn get_format_call_count(project: &Project) -> Value {
    project.annotate(&[]).get_function("money::format")["count"].clone()
}

/// Returns the text of the lines whose annotated count is not reported as exact. Panics if a line
/// has a different count.
fn list_inexact_lines(project: &Project) -> Vec<String> {
    let report = project.annotate(&[]);
    assert_eq!(
        (&*report.stderr, &report.json["profile"]["matched"]),
        ("", &report.json["profile"]["executed"])
    );
    let get_line_text = |mismatch: &String| {
        let expected = mismatch.split(' ').nth(2).unwrap();
        assert!(
            [expected, "null"]
                .iter()
                .any(|count| mismatch.contains(&format!("\"count\":{count},")))
                || mismatch.ends_with("null"),
            "{mismatch}"
        );
        let (file, line) = mismatch.split(' ').next().unwrap().split_once(':').unwrap();
        project
            .read_file(file)
            .lines()
            .nth(line.parse::<usize>().unwrap() - 1)
            .unwrap()
            .split(" //")
            .next()
            .unwrap()
            .trim()
            .into()
    };
    find_count_mismatches(project, &report).iter().map(get_line_text).collect()
}

#[test]
fn records_exact_counts_without_modifying_project() {
    let project = Project::from_sample("rust_workspace");
    for (arguments, has_lock_file) in
        [(&[][..], true), (&["run", "--profile", "dev"], true), (&["--features", "audit"], false)]
    {
        if !has_lock_file {
            std::fs::remove_file(project.get_path("Cargo.lock")).unwrap();
        }
        let before = project.read_all_files();
        run_hotlens_record(&project, arguments);
        assert_eq!(list_inexact_lines(&project), [""; 0], "{arguments:?}");
        assert_eq!(project.read_all_files(), before);
    }
}

#[test]
fn record_with_annotate_prints_every_hint_kind() {
    expect_file!["../expected/annotate-rust.txt"]
        .assert_eq(&run_hotlens_record(&Project::from_sample("rust_workspace"), &["--annotate"]));
}

#[test]
fn records_tests_benchmarks_and_examples() {
    let project = Project::from_sample("rust_workspace");
    let cases: [(&[&str], u64); 5] = [
        (&["test"], 301),
        (&["test", "rounding", "--", "--nocapture"], 300),
        (&["bench"], 5000),
        (&["run", "--example", "receipt"], 3),
        (&["run", "70"], 70),
    ];
    for (arguments, expected_count) in cases {
        run_hotlens_record(&project, arguments);
        assert_eq!(get_format_call_count(&project), expected_count, "{arguments:?}");
    }
}

#[test]
fn detects_build_options_of_manual_profile() {
    // Two of these lines become conditional moves, whose arms have no separate counts. The others
    // are in functions so small that inlining can remove all their counters.
    let optimized_lines =
        ["cents.div_ceil(5) * 5", "Ok(euros * 100)", "cents >= 9_800", "cents / 2"];
    let builds: [(&str, &str, &[&str]); 6] = [
        ("-Cprofile-generate", "run --release", &optimized_lines),
        (
            "-C profile-generate",
            "run --release --target host-tuple --features audit",
            &optimized_lines,
        ),
        ("-Cprofile-generate", "run --profile tuned", &optimized_lines),
        ("-Cprofile-generate", "run", &[]),
        // Coverage counts the code of a macro where the macro is defined.
        ("-Cinstrument-coverage --cfg=coverage", "run", &["book!(books, cents);"]),
        ("-Cinstrument-coverage", "run --release", &["book!(books, cents);"]),
    ];
    for (rustflags, command, uncounted) in builds {
        let project = Project::from_sample("rust_workspace");
        project.write_file(
            "Cargo.toml",
            project.read_file("Cargo.toml")
                + "[profile.tuned]\ninherits = 'release'\nlto = true\ndebug = true\n",
        );
        project.run_cargo(rustflags, command);
        let before = project.read_all_files();
        assert_eq!(list_inexact_lines(&project), uncounted, "{rustflags} cargo {command}");
        assert_eq!(project.read_all_files(), before);
    }
}

#[test]
fn tries_builds_with_and_without_target_when_binary_is_missing() {
    let project = Project::from_sample("rust_workspace");
    project.run_cargo(
        "-Cprofile-generate",
        "run --release --target host-tuple --target-dir ../home/external-target",
    );
    assert_eq!(get_format_call_count(&project), 10_000);

    project.run_cargo(
        "-Cprofile-generate",
        "run --release --features audit --target-dir ../home/external-target -- 5",
    );
    let report = project.annotate(&[]);
    assert!(
        report
            .stderr
            .contains("is from another build: its profile, features, target or rustc differ"),
        "{}",
        report.stderr
    );
    assert_eq!(report.get_function("money::format")["count"], 10_000);
}

#[test]
fn sums_coverage_of_test_binaries() {
    let project = Project::from_sample("rust_workspace");
    project
        .run_cargo("-Cinstrument-coverage", "test --workspace --target-dir target/llvm-cov-target");
    let report = project.annotate(&[]);
    assert_eq!(
        (&*report.stderr, &report.get_function("money::format")["count"]),
        ("", &json!(301))
    );
}

#[test]
fn preserves_configured_rustflags_and_wrapper() {
    let project = Project::from_sample("rust_workspace");
    let wrapper = project.create_spy_compiler("exec \"$@\"");
    project.write_file(
        ".cargo/config.toml",
        format!(
            "[build]\nrustflags = ['--cfg=twice']\nrustc-wrapper = '{wrapper}'\n\
             build-dir = 'intermediate'"
        ),
    );
    project.replace_in_file(
        MAIN_SOURCE,
        "    books.push(0);",
        "    books.push(0);\n    #[cfg(twice)]\n    money::format(0);",
    );
    project
        .write_file("build.rs", "fn main() { println!(\"cargo::rustc-check-cfg=cfg(twice)\"); }");
    let before = project.read_all_files();
    run_hotlens_record(&project, &[]);
    assert_eq!(get_format_call_count(&project), 10_001);
    assert!(
        project
            .read_spy_invocations()
            .iter()
            .any(|invocation| invocation.contains("--crate-name money"))
    );
    assert_eq!(project.read_all_files(), before);
}

#[test]
fn inline_decisions_match_rustc_remarks() {
    // Column 0 marks a call that the optimizer merged from several calls.
    let remark = Regex::new(concat!(
        r"(?:note|remark): ((?:money/src/lib|src/main)\.rs:\d+:[1-9]\d*)(?::| inline \(\w+\):) ",
        r"'?([^' ]+?)(?:\.llvm)?(?:\.\d+)?'? (.*?)inlined into ",
        r"'?([^' ]+?)(?:\.llvm)?(?:\.\d+)?[' ]",
    ))
    .unwrap();
    for lto in ["false", "'thin'", "true"] {
        let project = Project::from_sample("rust_workspace");
        project.write_file(
            "Cargo.toml",
            project.read_file("Cargo.toml") + &format!("[profile.release]\nlto = {lto}\n"),
        );
        // Only LLVM's `-pass-remarks` output covers link-time optimization.
        let remark_flag_sets = [
            "-Cremark=inline",
            "-Cllvm-args=-pass-remarks=inline -Cllvm-args=-pass-remarks-missed=inline",
        ];
        let remark_output = remark_flag_sets
            .map(|remark_flags| {
                let flags = format!(
                    "{remark_flags} -Cdebuginfo=line-tables-only -Ccollapse-macro-debuginfo=yes"
                );
                decode_utf8(&project.run_cargo(&flags, "build --release --jobs 1").stderr)
            })
            .concat();
        let remark_output = remark_output.replace(&format!("{}/", project.root.display()), "");
        let mut sites = BTreeMap::<String, HashMap<String, bool>>::new();
        for captures in remark.captures_iter(&remark_output) {
            *sites
                .entry(format!("{} {}", &captures[1], &captures[2]))
                .or_default()
                .entry(captures[4].into())
                .or_default() |= captures[3].is_empty();
        }
        let report = project.annotate(&[]);
        assert!(sites.len() > 20, "{sites:?}");
        let mismatches = find_decision_mismatches(&report, &sites);
        assert!(mismatches.is_empty(), "{mismatches:#?} with lto = {lto}");
        let (_, cross_crate_call) = report
            .iter_items("calls")
            .find(|(_, call)| call["callee"].to_string().contains("5money6format"))
            .unwrap();
        let symbols = decode_utf8(
            &run_command(project.create_isolated_command("nm").arg("target/release/ledger")).stdout,
        );
        let expected_decision =
            if symbols.contains("5money6format") { "not-inlined" } else { "inlined" };
        assert_eq!(cross_crate_call["compiler"]["verdict"], expected_decision, "lto = {lto}");
    }
}

#[test]
fn hover_uses_rust_terminology() {
    let project = create_recorded_rust_workspace();
    let mut client = start_idle_client(&project, &[MAIN_SOURCE, LIBRARY_SOURCE]);
    let text =
        format_hovers(
            &project,
            &mut client,
            MAIN_SOURCE,
            &["format(money", "is_large(cents) {", "on(cents)", "match cents_in"],
        ) + &format_hovers(&project, &mut client, LIBRARY_SOURCE, &["largest<T", "if *value"]);
    expect_file!["../expected/hover-rust.md"].assert_eq(&text);
}

#[test]
fn server_updates_after_recordings_edits_and_compile_errors() {
    let project = Project::from_sample("rust_workspace");
    let mut client = start_idle_client(&project, &[MAIN_SOURCE, LIBRARY_SOURCE]);
    let line = project.find_line(MAIN_SOURCE, "book!(books");
    let count_analysis_reads = |client: &Client, name: &str| {
        client.read_log().matches(&format!("analysis of crate \"{name}\"")).count()
    };
    let reads_before =
        [count_analysis_reads(&client, "money"), count_analysis_reads(&client, "ledger")];
    run_hotlens_record(&project, &[]);
    client.wait_for_labels(MAIN_SOURCE, line, "▃ 200");
    run_hotlens_record(&project, &["run", "12000"]);
    client.wait_for_labels(MAIN_SOURCE, line, "▇ 2.2k");
    client.wait_until_idle();
    assert_eq!(
        [count_analysis_reads(&client, "money"), count_analysis_reads(&client, "ledger")],
        reads_before
    );

    project.replace_in_file(MAIN_SOURCE, "books.push(0);", "books.push(nothing);");
    let notification = client.wait_for_message(|message| message["method"] == "window/showMessage");
    let location = format!("src/main.rs:{}:16", project.find_line(MAIN_SOURCE, "nothing"));
    let error = format!(
        "Crate ledger does not compile: {location}: error: cannot find value `nothing` in this \
         scope."
    );
    assert_eq!(
        notification["params"]["message"],
        format!("Hotlens: {error} It keeps its last hints until it does.")
    );
    assert_eq!(client.get_labels(MAIN_SOURCE, line), "▇ 2.2k");

    project.replace_in_file(MAIN_SOURCE, "books.push(nothing);", "books.push(0); // fixed");
    wait_until(|| {
        let problems = client.wait_until_idle()["problems"].clone();
        if problems == json!([]) { Ok(()) } else { Err(format!("problems remain: {problems}")) }
    });
    assert_eq!(
        [count_analysis_reads(&client, "money"), count_analysis_reads(&client, "ledger")],
        [reads_before[0], reads_before[1] + 2]
    );
    assert_eq!(client.get_labels(MAIN_SOURCE, line), "▇ 2.2k");
}

#[test]
fn runs_no_compiler_in_untrusted_workspace() {
    let project = Project::from_sample("rust_workspace");
    project.write_file(
        ".cargo/config.toml",
        format!("build.rustc-wrapper = '{}'", project.create_spy_compiler("exec \"$@\"")),
    );
    let mut parameters = Client::create_initialize_parameters(&project);
    parameters["initializationOptions"] = Value::Null;
    let mut client = Client::start_with_parameters(&project, parameters);
    client.open_document(MAIN_SOURCE);
    client.wait_for_message(|message| message["method"] == "window/showMessageRequest");
    assert_eq!(
        (client.wait_until_idle()["needsTrust"].clone(), project.read_spy_invocations()),
        (json!(true), Vec::new())
    );
}

#[test]
fn keeps_previous_profile_after_failed_or_interrupted_workload() {
    let project = create_recorded_rust_workspace();
    let (status, _, stderr) = project.run_hotlens(&["record", "run", "not-a-number"]);
    assert!(
        status == 1
            && stderr.ends_with(
                "The workload failed (exit status: 101). The previous profile is kept.\n"
            ),
        "{stderr}"
    );
    assert_eq!(get_format_call_count(&project), 10_000);

    let mut recorder = project
        .create_isolated_command(find_hotlens_binary())
        .args(["record", "run", "999999999999"])
        .spawn()
        .unwrap();
    let is_recording = || {
        let mut has_unfinished_recording = false;
        list_files(&project.home.join("data"), usize::MAX, |directory| {
            has_unfinished_recording |= directory.to_str().unwrap().contains("unfinished");
            true
        });
        has_unfinished_recording
    };
    wait_for_condition("the recording has started", is_recording);
    run_command(project.create_tool_command("kill -INT").arg(recorder.id().to_string()));
    assert_eq!(recorder.wait().unwrap().code(), Some(1));
    assert_eq!((get_format_call_count(&project), is_recording()), (json!(10_000), false));
}

#[test]
fn reports_outdated_lock_file_without_modifying_it() {
    let project = Project::from_sample("rust_workspace");
    project.replace_in_file("money/Cargo.toml", "0.1.0", "0.2.0");
    let before = project.read_all_files();
    let (status, _, stderr) = project.run_hotlens(&["annotate"]);
    assert_eq!(
        (status, &*stderr),
        (
            1,
            "hotlens: Cargo.lock is out of date, and Hotlens does not write to it. Run `cargo \
             check` once.\n"
        )
    );
    assert_eq!(project.read_all_files(), before);
}
