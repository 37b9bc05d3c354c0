//! Each invalid input produces one message with a suggested fix, and removes only the affected
//! results.

use expect_test::expect;
use hotlens_tests::{Client, Project, wait_for_condition, wait_until};
use serde_json::json;

use crate::{MAIN_SOURCE, PROFILE_PATH, create_built_c_basic, create_profiled_c_basic};

fn get_annotate_error(project: &Project) -> String {
    let (status, output, stderr) = project.run_hotlens(&["annotate"]);
    assert_eq!((status, &*output), (1, ""));
    stderr
}

fn get_displayed_messages(client: &mut Client) -> Vec<String> {
    client.get_status();
    client
        .get_received_parameters("window/showMessage")
        .iter()
        .map(|parameters| parameters["message"].as_str().unwrap().into())
        .collect()
}

fn wait_for_first_message(client: &mut Client) -> String {
    wait_until(|| get_displayed_messages(client).into_iter().next().ok_or("no message".into()))
}

#[test]
fn reports_missing_or_unsupported_compiler() {
    let project = Project::from_sample("c_basic");
    project.write_compile_commands("clang-99 -O2");
    let expected_message =
        "clang-99 was not found. Install it, or name another as `compiler` in hotlens.toml.";
    assert_eq!(get_annotate_error(&project), format!("hotlens: {expected_message}\n"));
    let mut client = Client::start(&project);
    client.wait_until_idle();
    wait_for_first_message(&mut client);
    assert_eq!(get_displayed_messages(&mut client), [format!("Hotlens: {expected_message}")]);

    project.write_file("hotlens.toml", "compiler = 'clang-22'");
    client.open_document(MAIN_SOURCE);
    client.wait_for_labels(MAIN_SOURCE, project.find_line(MAIN_SOURCE, "for (int i"), "~×");

    project.write_file("hotlens.toml", "compiler = 'true'");
    expect![[r#"
        hotlens: true is neither clang nor GCC. Build with clang 14 or GCC 11 or later, or name one as `compiler` in hotlens.toml.
    "#]].assert_eq(&get_annotate_error(&project));
}

#[test]
fn reports_compile_error_and_keeps_last_hints() {
    let project = create_profiled_c_basic();
    let mut client = Client::start(&project);
    client.open_document("src/table.c");
    client.wait_until_idle();

    project.replace_in_file("src/table.c", "counts[i] = 0;", "counts[i] = nothing;");
    let report = project.annotate(&[]);
    expect![[r#"
        hotlens: src/table.c does not compile: ../src/table.c:17:17: error: use of undeclared identifier 'nothing'. Its hints return once it does.
    "#]]
    .assert_eq(&report.stderr);
    assert_eq!(report.get_function("digits")["quality"], "exact");
    // The copies in the broken unit are missing from the sum.
    assert_ne!(report.get_function("slot_of")["quality"], "exact");

    assert!(wait_for_first_message(&mut client).contains("src/table.c does not compile"));
    assert_eq!(
        client.get_labels("src/table.c", project.find_line("src/table.c", "void table_add")),
        "▇ 1.0k"
    );
    project.replace_in_file("src/table.c", "nothing", "0");
    wait_for_condition("the compile error is cleared", || {
        client.get_status()["problems"] == json!([])
    });
    assert_eq!(get_displayed_messages(&mut client).len(), 1);
}

#[test]
fn rejects_profile_from_another_build() {
    let project = create_built_c_basic();
    project.build("clang-22 -O0 -fprofile-generate");
    project.record_profile("debug/a.profraw", &[]);
    let report = project.annotate(&[]);
    expect![[r#"
        hotlens: debug/a.profraw is from another build: only 4 of 8 functions match. Rebuild with the same sources, -O level and -D flags as the compile commands, and run it again.
    "#]]
    .assert_eq(&report.stderr);
    assert!(report.iter_items("lines").all(|(_, line)| line["count"].is_null()));

    project.build("clang-14 -O2 -fprofile-generate");
    project.record_profile("debug/a.profraw", &[]);
    assert!(
        project
            .annotate(&[])
            .stderr
            .starts_with("hotlens: debug/a.profraw comes from another version of clang")
    );
}

#[test]
fn prefers_older_matching_profile_to_newer_mismatched_profile() {
    let project = create_profiled_c_basic();
    let other = Project::empty();
    other.write_file(
        "other.c",
        "__attribute__((noinline)) int f(volatile int x) { return x; }\n\
         int main(void) { return f(0); }",
    );
    other.build("clang-22 -fprofile-instr-generate");
    other.record_profile(project.get_path("other.profraw").to_str().unwrap(), &[]);
    let report = project.annotate(&[]);
    assert_eq!(report.get_function("digits")["count"], 1000);
    assert!(
        report.stderr.starts_with("hotlens: other.profraw is from another"),
        "{}",
        report.stderr
    );
}

#[test]
fn reports_truncated_profile_and_keeps_last_counts() {
    let project = create_profiled_c_basic();
    let mut client = Client::start(&project);
    let line = project.find_line(MAIN_SOURCE, "count++");
    client.open_document(MAIN_SOURCE);
    client.wait_until_idle();
    let before = client.get_hints(MAIN_SOURCE);

    let profile_bytes = std::fs::read(project.get_path(PROFILE_PATH)).unwrap();
    project.write_file(PROFILE_PATH, &profile_bytes[..300]);
    let message = "build/default.profraw is truncated in its function records. Delete it and run the \
                   program again.";
    assert_eq!(wait_for_first_message(&mut client), format!("Hotlens: {message}"));
    assert_eq!(client.get_hints(MAIN_SOURCE), before);
    assert_eq!(project.annotate(&[]).stderr, format!("hotlens: {message}\n"));
    assert_eq!(project.run_hotlens(&["annotate", "--profile", PROFILE_PATH]).0, 1);

    project.record_profile(PROFILE_PATH, &["10"]);
    client.wait_for_labels(MAIN_SOURCE, line - 3, "▇ 10");
    assert_eq!(get_displayed_messages(&mut client).len(), 1);
}

#[test]
fn reports_malformed_settings_and_compilation_database() {
    let project = create_built_c_basic();
    project.write_file("hotlens.toml", "\n[hints]\ncall = false");
    assert!(
        get_annotate_error(&project).starts_with("hotlens: hotlens.toml:3: unknown field `call`")
    );
    project.write_file("hotlens.toml", "");
    project.write_file("build/compile_commands.json", "[{\"file\": ");
    assert!(
        get_annotate_error(&project)
            .starts_with("hotlens: build/compile_commands.json is not a compilation database: EOF")
    );
}

#[test]
fn reports_compiler_timeout() {
    let project = Project::from_sample("c_basic");
    project.write_compile_commands(
        &project.create_spy_compiler(
            "case \"$*\" in *table.c*) sleep 600;; esac; exec clang-22 \"$@\"",
        ),
    );
    project.write_file("hotlens.toml", "timeout_seconds = 5");
    let report = project.annotate(&[]);
    assert_eq!(
        report.stderr,
        "hotlens: src/table.c was still compiling after 5 seconds. Raise `timeout_seconds` in \
         hotlens.toml.\n"
    );
    assert_eq!(report.get_function("digits")["quality"], "estimated");
}
