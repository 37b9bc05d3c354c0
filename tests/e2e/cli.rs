//! Output and exit codes of the subcommands.

use expect_test::{expect, expect_file};
use hotlens_tests::{Project, decode_utf8, find_hotlens_binary, run_command};
use serde_json::{Value, json};

use crate::{MAIN_SOURCE, create_profiled_c_basic};

#[test]
fn annotate_prints_source_with_hints() {
    let (status, output, stderr) = create_profiled_c_basic().run_hotlens(&["annotate"]);
    assert_eq!((status, &*stderr), (0, "hotlens: build/default.profraw, 100% matched\n"));
    expect_file!["expected/annotate.txt"].assert_eq(&output);
}

#[test]
fn colors_output_and_sanitizes_escape_sequences_in_source() {
    let project = create_profiled_c_basic();
    project.replace_in_file(MAIN_SOURCE, "/* The comment", "/* \x1b]0;title\x07 The comment");
    let output = run_command(
        project
            .create_isolated_command(find_hotlens_binary())
            .args(["annotate", MAIN_SOURCE])
            .env_remove("NO_COLOR")
            .env("CLICOLOR_FORCE", "1"),
    );
    let output = decode_utf8(&output.stdout);
    assert!(
        output.contains("\x1b[32m inlined") && output.contains("\u{fffd}]0;title\u{fffd}"),
        "{output}"
    );
}

#[test]
fn finds_root_from_source_and_build_directories() {
    let project = create_profiled_c_basic();
    let expected = project.annotate(&[MAIN_SOURCE]).json;
    for (directory, file) in
        [("src", "main.c"), ("build", "../src/main.c"), ("../home", "../café [1]/src/main.c")]
    {
        let mut command = project.create_isolated_command(find_hotlens_binary());
        let output = run_command(
            command
                .current_dir(project.get_path(directory))
                .args(["annotate", file, "--format", "json"]),
        );
        assert_eq!(
            serde_json::from_slice::<Value>(&output.stdout).unwrap(),
            expected,
            "from {directory}"
        );
    }
}

#[test]
fn blocks_multiplies_frequencies_of_nested_loops() {
    let project = Project::empty();
    let ir = "define void @nest(i1 %c) !prof !1 {
        entry: br label %outer
        outer: br label %middle
        middle: br label %inner
        inner: br i1 %c, label %middle.latch, label %inner, !prof !0
        middle.latch: br i1 %c, label %outer.latch, label %middle, !prof !0
        outer.latch: br i1 %c, label %exit, label %outer, !prof !0
        exit: ret void
        }
        !0 = !{!\"branch_weights\", i32 1, i32 4000}
        !1 = !{!\"function_entry_count\", i64 2}";
    project.write_file("nest.ll", ir);
    expect![[r#"
        nest
          entry                        1  count 2
          outer                     4001  count 8,002
          middle                16008001  count 32,016,002
          inner              64048012001  count 128,096,024,002
          middle.latch          16008001  count 32,016,002
          outer.latch               4001  count 8,002
          exit                         1  count 2
    "#]]
    .assert_eq(&project.run_hotlens(&["blocks", "nest.ll"]).1);
    let output: Value =
        serde_json::from_str(&project.run_hotlens(&["blocks", "nest.ll", "--format", "json"]).1)
            .unwrap();
    assert_eq!(
        output["functions"][0]["blocks"][3],
        json!({"name": "inner", "frequency": 64048012001.0, "count": 128096024002u64})
    );
}

#[test]
fn exits_with_1_on_failure_and_2_on_usage_error() {
    let project = create_profiled_c_basic();
    let cases: [(&[&str], _, _); 6] = [
        (&["annotate", "missing.c"], 1, "missing.c does not exist."),
        (&["annotate", "--profile", "missing.profraw"], 1, "missing.profraw does not exist."),
        (&["annotate", "--profile", MAIN_SOURCE], 1, "src/main.c is not an LLVM profile"),
        (&["blocks", MAIN_SOURCE], 1, "src/main.c is not textual LLVM IR."),
        (&["annotate", "--format", "xml"], 2, "invalid value"),
        (&[], 2, "Usage"),
    ];
    for (arguments, expected, message) in cases {
        let (status, output, stderr) = project.run_hotlens(arguments);
        assert!(
            status == expected && output.is_empty() && stderr.contains(message),
            "{arguments:?}: {status} {stderr}"
        );
    }
}
