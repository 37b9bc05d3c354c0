//! Call explanations in hover and `explain`, the inline plan, and diagnostics.

use expect_test::{expect, expect_file};
use hotlens_tests::{Client, Project, wait_until};
use serde_json::json;

use crate::{
    INSTRUMENTING_COMPILER, MAIN_SOURCE, PLAIN_COMPILER, PROFILE_PATH, create_profiled_c_inlining,
};

const INLINE_BLOCKERS_SOURCE: &str = "src/obstacles.c";

fn run_explain(project: &Project, file: &str, needle: &str) -> String {
    project.run_hotlens_ok(&["explain", &project.find_location(file, needle)])
}

#[test]
fn explains_call_with_inlined_copies_plan_and_suggestion() {
    let project = create_profiled_c_inlining(PLAIN_COMPILER);
    let needles = [
        "scramble(value, thorough); }",
        "scramble(value + 2",
        "leaves(depth - 1)",
        "steps[i",
        "obstacles(i)",
        "relay(value, how)",
    ];
    let explanations = needles
        .map(|needle| format!("# {needle}\n\n{}", run_explain(&project, MAIN_SOURCE, needle)));
    expect_file!["expected/explain.txt"].assert_eq(&explanations.join("\n"));

    let mut parameters = Client::create_initialize_parameters(&project);
    parameters["capabilities"]["textDocument"] = json!({"hover": {"contentFormat": ["plaintext"]}});
    let mut client = Client::start_with_parameters(&project, parameters);
    client.open_document(MAIN_SOURCE);
    client.wait_until_idle();
    for needle in needles {
        let (line, column) = project.find_position(MAIN_SOURCE, needle);
        let hover = client.get_hover(MAIN_SOURCE, line, column - 1);
        assert_eq!(
            format!("{}\n", hover["contents"]["value"].as_str().unwrap()),
            run_explain(&project, MAIN_SOURCE, needle)
        );
    }
    let line = project.find_line(MAIN_SOURCE, "sum = other ?");
    let line_explanation = project.run_hotlens_ok(&["explain", &format!("{MAIN_SOURCE}:{line}")]);
    assert!(
        ["Ran 10,000", "Call to rare", "Call to slow", "Call to quick"]
            .iter()
            .all(|part| line_explanation.contains(part))
    );
    assert_eq!(project.run_hotlens(&["explain", MAIN_SOURCE]).0, 2);
    assert_eq!(
        project.run_hotlens(&["explain", "src/main.c:1"]).2,
        "hotlens: src/main.c:1 has no code in any unit of the build.\n"
    );
}

#[test]
fn plan_and_clang_report_same_inline_blockers() {
    for version in [14, 22, 23] {
        let project = create_profiled_c_inlining(&format!("clang-{version} -O2"));
        for (call, compiler, plan) in [
            ("forbidden(value)", "the callee is marked noinline", "an attribute forbids it"),
            (
                "replaceable(value)",
                "the linker or the loader may interpose another",
                "the linker may replace the callee",
            ),
            (
                "variadic(1",
                "the callee reads variable arguments",
                "the callee reads variable arguments",
            ),
            (
                "guarded(value)",
                "the callee calls a function that returns twice",
                "the callee calls setjmp",
            ),
            (
                "roomy(value)",
                "the callee allocates on the stack",
                "the callee allocates on the stack",
            ),
            ("jumpy(value)", "the callee", "the callee has a computed goto"),
        ] {
            let explanation = run_explain(&project, INLINE_BLOCKERS_SOURCE, call);
            let parts = [
                format!("Not inlined: {compiler}"),
                format!("would not inline it (Hotlens's simulation of PGO inlining): {plan}"),
                "To do: ".into(),
            ];
            assert!(
                parts.iter().all(|part| explanation.contains(part)),
                "clang {version}: {explanation}"
            );
        }
    }
}

#[test]
fn plan_applies_limits_and_lto_scope() {
    let project = create_profiled_c_inlining(PLAIN_COMPILER);
    let get_plan_reason =
        |callee: &str| project.annotate(&[MAIN_SOURCE]).get_call(callee)["plan"]["reason"].clone();
    assert_eq!(get_plan_reason("obstacles"), "the build does not see the body here");

    for (setting, expected) in [
        ("hot_size = 5", "too big, though hot"),
        ("least_gain = 100000", "hot, but saves too little for its size"),
    ] {
        project.write_file("hotlens.toml", format!("[plan]\n{setting}"));
        assert_eq!(get_plan_reason("scramble"), expected);
    }
    project.write_file("hotlens.toml", "flags = ['-flto']");
    assert!(get_plan_reason("obstacles").as_str().unwrap().starts_with("hot, and grows"));
}

#[test]
fn plan_ignores_pgo_inline_decisions_of_build() {
    let project = create_profiled_c_inlining(PLAIN_COMPILER);
    project.run_hotlens_ok(&["merge", "-o", "../home/used.profdata"]);
    let analyze_with_threshold = |threshold: u32| {
        let limits = format!(
            "-mllvm -inline-enable-cost-benefit-analysis=0 -mllvm \
             -hot-callsite-threshold={threshold}"
        );
        project.write_compile_commands(&format!(
            "{PLAIN_COMPILER} -fprofile-use=../../home/used.profdata {limits}"
        ));
        let report = project.annotate(&[]);
        let collect_call_field = |key: &str| {
            report.iter_items("calls").map(|(_, call)| call[key].clone()).collect::<Vec<_>>()
        };
        (collect_call_field("compiler"), collect_call_field("plan"))
    };
    let strict = analyze_with_threshold(1);
    let lenient = analyze_with_threshold(3000);
    assert_ne!(strict.0, lenient.0);
    assert_eq!(strict.1, lenient.1);
}

#[test]
fn ranks_limits_and_disables_diagnostics() {
    let project = create_profiled_c_inlining(PLAIN_COMPILER);
    expect![[r#"
        src/main.c:18:62: The hot call to `scramble` (20k) is partly inlined (too costly). The plan would inline it. [missed_inlining]
        src/main.c:45:11: The hot call to `twice` (9.5k) is 95% of this indirect call. A direct call could be inlined. [dominant_target]
        src/main.c:30:1: `complain` is marked cold, but is hot: 9.0k calls. [wrong_annotation]
        src/main.c:41:9: This branch takes the path that is marked unlikely in 90% of 10k executions. [wrong_annotation]
    "#]].assert_eq(&project.run_hotlens_ok(&["diagnostics"]));
    let list_kinds = |settings: &str| {
        project.write_file("hotlens.toml", format!("[diagnostics]\n{settings}"));
        let output = project.run_hotlens_json(&["diagnostics"]);
        output["diagnostics"]
            .as_array()
            .unwrap()
            .iter()
            .map(|output| output["kind"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(list_kinds("limit = 1"), "missed_inlining dominant_target wrong_annotation");
    assert_eq!(list_kinds("missed_inlining = false\nwrong_annotation = false"), "dominant_target");
    project.replace_in_file(
        MAIN_SOURCE,
        "if (depth < 2)",
        "if (depth == 77) puts(\"\");\n  if (depth < 2)",
    );
    assert_eq!(
        list_kinds("limit = 1\ndominant_target = false"),
        "stale_profile missed_inlining wrong_annotation"
    );
    assert_eq!(
        list_kinds("limit = 1\nstale_profile = false\nmissed_inlining = false"),
        "dominant_target wrong_annotation"
    );
}

#[test]
fn updates_diagnostics_without_recompiling() {
    let project = create_profiled_c_inlining(PLAIN_COMPILER);
    let mut client = Client::start(&project);
    client.open_document(MAIN_SOURCE);
    let wait_for_missed = |client: &mut Client, expected: &[u64]| {
        wait_until(|| {
            client.get_status();
            let latest = client
                .get_received_parameters("textDocument/publishDiagnostics")
                .pop()
                .ok_or("no diagnostics were published")?;
            let missed = latest["diagnostics"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|diagnostic| diagnostic["code"] == "missed_inlining");
            let mut lines: Vec<_> = missed
                .map(|diagnostic| diagnostic["range"]["start"]["line"].as_u64().unwrap() + 1)
                .collect();
            lines.sort_unstable();
            if lines == expected { Ok(()) } else { Err(format!("{latest}")) }
        });
    };
    let [relayed, rare] = ["scramble(value, thorough); }", "scramble(value + 2"]
        .map(|needle| project.find_line(MAIN_SOURCE, needle));
    wait_for_missed(&mut client, &[relayed]);
    let compile_count = client.read_log().matches("from the").count();
    project.record_profile(PROFILE_PATH, &["other"]);
    wait_for_missed(&mut client, &[rare]);
    assert_eq!(client.read_log().matches("from the").count(), compile_count);

    let edited = format!("\n\n{}", project.read_file(MAIN_SOURCE));
    let document = json!({"uri": client.get_document_id(MAIN_SOURCE)["uri"], "version": 2});
    let change = json!({"textDocument": document, "contentChanges": [{"text": edited}]});
    client.send_notification("textDocument/didChange", change);
    wait_for_missed(&mut client, &[rare + 2]);
    client.replace_lines(MAIN_SOURCE, rare + 2..rare + 2, "x");
    wait_for_missed(&mut client, &[]);
}

#[test]
fn recomputes_diagnostics_only_for_files_with_changed_counts() {
    let project = Project::empty();
    for name in ["stable", "varying"] {
        project.write_file(
            format!("{name}.c"),
            format!(
                "extern volatile int sink;\nvoid {name}(int x) {{\n  \
                 if (__builtin_expect(x, 0))\n    sink = 1;\n}}\n"
            ),
        );
    }
    project.write_file(
        "main.c",
        "volatile int sink;\nvoid stable(int), varying(int);\nint main(int argc, char **argv) {\n  \
         for (int i = 0; i < 9000; i++)\n    stable(1), varying(argc > 1);\n}\n",
    );
    project.write_compile_commands(PLAIN_COMPILER);
    project.build(INSTRUMENTING_COMPILER);
    let mut client = Client::start(&project);
    for (arguments, expected) in [(&[][..], [1, 0]), (&["x"], [1, 1]), (&[], [1, 0])] {
        project.record_profile(PROFILE_PATH, arguments);
        wait_until(|| {
            client.get_status();
            let diagnostic_counts = ["stable.c", "varying.c"].map(|file| {
                let notifications =
                    client.get_received_parameters("textDocument/publishDiagnostics");
                let latest = notifications.iter().rfind(|notification| {
                    notification["uri"] == client.get_document_id(file)["uri"]
                });
                latest
                    .map_or(0, |notification| notification["diagnostics"].as_array().unwrap().len())
            });
            if diagnostic_counts == expected {
                Ok(())
            } else {
                Err(format!("{diagnostic_counts:?}"))
            }
        });
    }
    assert!(client.read_log().contains("searched 1 of 3 files"), "{}", client.read_log());
}

#[test]
fn reports_mismatched_profile_as_diagnostic() {
    let project = create_profiled_c_inlining(PLAIN_COMPILER);
    project.write_compile_commands("clang-22 -O0");
    let output = project.run_hotlens_json(&["diagnostics"]);
    let first = &output["diagnostics"][0];
    assert_eq!(
        (&first["kind"], &first["path"]),
        (&json!("stale_profile"), &json!(MAIN_SOURCE)),
        "{output}"
    );
}
