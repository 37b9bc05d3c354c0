//! The language server, tested through an LSP client.

use expect_test::expect_file;
use hotlens_tests::{Client, Project, run_command, wait_for_condition, wait_until};
use serde_json::{Value, json};

use crate::{
    INSTRUMENTING_COMPILER, MAIN_SOURCE, PLAIN_COMPILER, PROFILE_PATH, create_built_c_basic,
    create_profiled_c_basic,
};

/// Starts a client, opens `files` and waits until the server is idle.
pub fn start_idle_client(project: &Project, files: &[&str]) -> Client {
    let mut client = Client::start(project);
    for file in files {
        client.open_document(file);
    }
    client.wait_until_idle();
    client
}

/// Returns the concatenated hovers at the first character of each of `needles`.
pub fn format_hovers(
    project: &Project,
    client: &mut Client,
    file: &str,
    needles: &[&str],
) -> String {
    let format_hover = |needle: &&str| {
        let line = project.find_line(file, needle);
        let column =
            project.read_file(file).lines().nth(line as usize - 1).unwrap().find(needle).unwrap();
        format!(
            "<!-- {needle} -->\n{}\n\n",
            client.get_hover(file, line, column)["contents"]["value"].as_str().unwrap()
        )
    };
    needles.iter().map(format_hover).collect()
}

#[test]
fn replaces_estimates_with_counts_without_recompiling() {
    let project = create_built_c_basic();
    let mut client = start_idle_client(&project, &[MAIN_SOURCE]);
    let line = project.find_line(MAIN_SOURCE, "table_add(mix");
    assert_eq!(client.get_labels(MAIN_SOURCE, line), "inlined not inlined ~×");
    let compile_count = client.read_log().matches("from the compiler").count();

    for (iteration_count, labels) in [
        ("1000", "→ 1.0k inlined → 1.0k not inlined"),
        ("52000", "→ 52k inlined → 52k not inlined"),
    ] {
        client.received.clear();
        project.record_profile(PROFILE_PATH, &[iteration_count]);
        client.wait_for_message(|message| message["method"] == "workspace/inlayHint/refresh");
        client.wait_for_labels(MAIN_SOURCE, line, labels);
    }
    assert_eq!((compile_count, client.read_log().matches("from the compiler").count()), (4, 4));
    assert_eq!(client.get_status()["summary"], "build/default.profraw, 100% matched");
    assert!(
        client
            .get_hints(MAIN_SOURCE)
            .iter()
            .all(|hint| hint["tooltip"]["value"].as_str().is_some_and(|text| !text.is_empty()))
    );

    std::fs::remove_file(project.get_path(PROFILE_PATH)).unwrap();
    client.wait_for_labels(MAIN_SOURCE, line, "inlined not inlined ~×");
}

#[test]
fn recomputes_only_functions_with_changed_counters() {
    let project = create_built_c_basic();
    project.record_profile("../home/run.profraw", &[]);
    run_command(&mut project.create_tool_command(
        "llvm-profdata-22 merge --text ../../home/run.profraw -o run.proftext",
    ));
    let mut client = start_idle_client(&project, &["src/table.h"]);
    let text = project.read_file("build/run.proftext");
    let (before, after) = text.split_at(text.find("table_add\n").unwrap());
    project.write_file(
        "build/run.proftext",
        format!("{before}{}", after.replacen("\n1000\n", "\n5000\n", 1)),
    );

    // `table_add` contains an inlined copy of `slot_of`.
    client.wait_for_labels("src/table.h", project.find_line("src/table.h", "slot_of"), "▇ 6.0k");
    assert!(
        client
            .read_log()
            .contains("counters changed in 1 of 7 functions; recomputing 2 of 10 source functions"),
        "{}",
        client.read_log()
    );
}

#[test]
fn hover_explains_lines_branches_functions_and_calls() {
    let project = create_profiled_c_basic();
    let mut client = start_idle_client(&project, &[MAIN_SOURCE, "src/table.h"]);
    let needles = [
        "mix(unsigned",
        "for (int",
        "if (i % 100",
        "switch (",
        "table_add(",
        "mix(i)",
        "steps[i",
        "table_clear(",
    ];
    let mut text = format_hovers(&project, &mut client, MAIN_SOURCE, &needles);
    text += &format_hovers(&project, &mut client, "src/table.h", &["return key"]);
    assert_eq!(client.get_hover(MAIN_SOURCE, 2, 0), Value::Null);

    std::fs::remove_file(project.get_path(PROFILE_PATH)).unwrap();
    wait_for_condition("no profile is active", || client.get_status()["profile"].is_null());
    text += &format_hovers(&project, &mut client, MAIN_SOURCE, &["digits(unsigned", "if (i % 100"]);
    expect_file!["expected/hover.md"].assert_eq(&text);
}

#[test]
fn uses_negotiated_position_encoding() {
    let project = create_profiled_c_basic();
    project.replace_in_file(MAIN_SOURCE, "    table_add(mix", "\t/*é😀*/table_add(mix");
    project.write_file(MAIN_SOURCE, project.read_file(MAIN_SOURCE).replace('\n', "\r\n"));
    let line = project.find_line(MAIN_SOURCE, "table_add(mix");
    for (client_encodings, expected_encoding, prefix_length) in
        [(json!(["utf-16"]), "utf-16", 8), (json!(["utf-16", "utf-8"]), "utf-8", 11)]
    {
        let mut parameters = Client::create_initialize_parameters(&project);
        parameters["capabilities"]["general"] = json!({"positionEncodings": client_encodings});
        let mut client = Client::start_with_parameters(&project, parameters);
        assert_eq!(client.capabilities["positionEncoding"], expected_encoding);
        client.open_document(MAIN_SOURCE);
        client.wait_until_idle();
        assert_eq!(
            client.get_hints_in_range(MAIN_SOURCE, line - 1..line)[0]["position"]["character"],
            prefix_length + "table_add(mix(i)".len()
        );
        assert_eq!(
            client.get_hover(MAIN_SOURCE, line, prefix_length + 1)["range"]["start"]["character"],
            prefix_length
        );
    }
}

#[test]
fn shifts_hints_on_edit_and_restores_them_on_save() {
    let project = create_profiled_c_basic();
    let mut client = start_idle_client(&project, &[MAIN_SOURCE]);
    let line = project.find_line(MAIN_SOURCE, "sum += table_get");
    client.replace_lines(MAIN_SOURCE, 1..1, "\n\n");
    assert_eq!(
        [client.get_labels(MAIN_SOURCE, line), client.get_labels(MAIN_SOURCE, line + 2)],
        ["→ 1.0k inlined → 1.0k not inlined", "▃ 10"]
    );
    client.replace_lines(MAIN_SOURCE, line + 2..line + 2, "/**/");
    assert_eq!(client.get_labels(MAIN_SOURCE, line + 2), "");

    project.write_file(
        MAIN_SOURCE,
        format!(
            "\n\n{}",
            project
                .read_file(MAIN_SOURCE)
                .replace("      sum += table_get", "/**/      sum += table_get")
        ),
    );
    client.wait_for_labels(MAIN_SOURCE, line + 2, "▃ 10");
    client.wait_until_idle();
    assert_eq!(client.read_log().matches("graphs of src/table.c").count(), 1);
}

#[test]
fn recompiles_only_units_that_include_saved_header() {
    let project = Project::from_sample("c_basic");
    project.write_file("src/other.c", "int other(void) { return 1; }");
    project.write_compile_commands(PLAIN_COMPILER);
    project.build(INSTRUMENTING_COMPILER);
    project.record_profile(PROFILE_PATH, &[]);
    let header = "src/table.h";
    let line = project.find_line("src/table.h", "slot_of");
    let mut client = start_idle_client(&project, &[header]);
    client.replace_lines(header, line..line, "/**/ ");
    assert_eq!(client.get_labels(header, line), "");

    project.replace_in_file(header, "static inline", "/**/ static inline");
    client.wait_for_labels(header, line, "▇ 2.0k");
    client.wait_until_idle();
    let count_compiles =
        |unit| client.read_log().matches(&format!("graphs of src/{unit}.c")).count();
    assert_eq!(["main", "table", "other"].map(count_compiles), [2, 2, 1]);
}

#[test]
fn toggles_each_hint_kind_by_setting() {
    let project = create_profiled_c_basic();
    let mut client = start_idle_client(&project, &[MAIN_SOURCE]);
    let mut wait_for_kinds = |settings: Value, expected: &[&str]| {
        client.send_notification(
            "workspace/didChangeConfiguration",
            json!({"settings": {"hotlens": settings}}),
        );
        wait_until(|| {
            let mut kinds: Vec<_> = client
                .get_hints(MAIN_SOURCE)
                .iter()
                .map(|hint| hint["data"]["kind"].as_str().unwrap().to_owned())
                .collect();
            kinds.sort();
            kinds.dedup();
            if kinds == expected {
                Ok(())
            } else {
                Err(format!("expected {expected:?}, got {kinds:?}"))
            }
        });
    };
    wait_for_kinds(json!({}), &["branch", "call", "frequency", "inlining"]);
    wait_for_kinds(
        json!({"hints": {"calls": false, "branches": false}}),
        &["frequency", "inlining"],
    );
    project.write_file("hotlens.toml", "[hints]\nfrequencies = false\ninlining = false");
    wait_for_kinds(json!({"hints": {"inlining": true}}), &["branch", "call", "inlining"]);
}

#[test]
fn updates_inline_decisions_when_pgo_profile_changes() {
    let project = Project::empty();
    let steps: String = (3..12).map(|step| format!("  sink = sink * {step} + x;\n")).collect();
    let source = format!(
        "volatile int sink;
        void work(int x) {{ {steps} }}
        __attribute__((noinline)) void step(int busy, int i) {{
          if (busy)
            work(i);
        }}
        int main(int argc, char **argv) {{ for (int i = 0; i < 100000; i++) step(argc > 1, i); }}"
    );
    project.write_file("main.c", source);
    project.build(INSTRUMENTING_COMPILER);
    let record = |arguments: &[&str]| {
        project.record_profile("../home/run.profraw", arguments);
        run_command(&mut project.create_tool_command(
            "llvm-profdata-22 merge ../../home/run.profraw -o ../../home/used.profdata",
        ));
    };
    record(&[]);
    project.write_compile_commands(&format!(
        "{PLAIN_COMPILER} -fprofile-use=../../home/used.profdata"
    ));
    let mut client = start_idle_client(&project, &["main.c"]);
    let hover = format_hovers(&project, &mut client, "main.c", &["work(i)"]);
    assert!(hover.contains("**Not inlined:** its cost"), "{hover}");

    record(&["busy"]);
    client.wait_for_labels("main.c", project.find_line("main.c", "work(i)"), "→ 100k inlined");
    assert_eq!(client.read_log().matches("graphs of").count(), 1);
}

#[test]
fn compiles_open_files_first_and_reports_progress() {
    let project = Project::empty();
    for name in 'a'..='h' {
        project.write_file(format!("{name}.c"), format!("int {name}(void) {{ return 0; }}"));
    }
    let barrier_file = project.home.join("barrier");
    project.write_compile_commands(&project.create_spy_compiler(&format!(
        "until [ -e '{}' ]; do sleep 0.01; done; exec clang-22 \"$@\"",
        barrier_file.display()
    )));
    project.write_file("hotlens.toml", "jobs = 1");
    let mut client = Client::start(&project);
    client.open_document("g.c");
    client.wait_for_message(|message| message["params"]["value"]["kind"] == "begin");
    // A request is answered while the compiler is busy, and only after the file was opened.
    assert_eq!(client.get_hints("g.c").len(), 0);
    std::fs::write(barrier_file, "").unwrap();
    client.wait_for_message(|message| message["params"]["value"]["kind"] == "end");
    let compiled: Vec<_> = project
        .read_spy_invocations()
        .into_iter()
        .filter(|invocation| invocation.contains("../"))
        .collect();
    assert_eq!(
        compiled[..3].iter().filter(|invocation| invocation.contains("../g.c")).count(),
        2,
        "{compiled:#?}"
    );
    assert_eq!(compiled.len(), 16);
}

#[test]
fn defers_cancellable_hint_request_for_client_without_refresh() {
    let project = create_profiled_c_basic();
    project.annotate(&[]);
    let mut parameters = Client::create_initialize_parameters(&project);
    parameters["capabilities"] =
        json!({"textDocument": {"hover": {"contentFormat": ["plaintext"]}}});
    parameters["workspaceFolders"] = Value::Null;
    let mut client = Client::start_with_parameters(&project, parameters);
    client.open_document(MAIN_SOURCE);
    assert_eq!(client.get_labels(MAIN_SOURCE, project.find_line(MAIN_SOURCE, "do {")), "▇ 2.9k");
    assert!(
        format_hovers(&project, &mut client, MAIN_SOURCE, &["count++"])
            .contains("\nRan 2,890 times, 2.9 per call")
    );

    client.open_document_with_text("src/unknown.c", "");
    let request_id = client.send_request(
        "textDocument/inlayHint",
        client.create_hint_parameters("src/unknown.c", 0..1),
    );
    client.send_notification("$/cancelRequest", json!({"id": request_id}));
    assert_eq!(client.wait_for_response(request_id)["error"]["code"], -32800);
    assert_eq!(client.received, Vec::<Value>::new());
}

#[test]
fn analyzes_standalone_file_and_loads_later_compile_commands() {
    let project = Project::empty();
    project.write_file(
        "standalone.c",
        "volatile int sink;\nint main(void) {\n#ifdef LOOP\n  while (sink)\n#endif\n    \
         if (sink == 5)\n      sink = 1;\n}\n",
    );
    let mut client = Client::start(&project);
    client.open_document("standalone.c");
    client.wait_for_labels("standalone.c", 7, "~×");
    project.write_compile_commands(&format!("{PLAIN_COMPILER} -DLOOP"));
    client.wait_for_labels("standalone.c", 4, "~×");
}

#[test]
#[should_panic(expected = "the processes under test were idle")]
fn wait_for_wrong_labels_fails_once_server_is_idle() {
    let project = create_profiled_c_basic();
    start_idle_client(&project, &[MAIN_SOURCE]).wait_for_labels(MAIN_SOURCE, 1, "no such hint");
}
