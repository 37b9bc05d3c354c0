//! Static branch prediction heuristics, in each language and with each compiler.

use hotlens_tests::{Client, Project, run_command};

const SOURCE: &str = r#"#include <stdio.h>
#include <stdlib.h>
static void report_error(const char *text) { fputs(text, stderr); exit(1); }
static void fail(void) { report_error("failed"); }
volatile int sink;
int work(int limit) {
  if (limit == sink)
    fail();
  for (int i = 0; i < 200; i += 2)
    sink = 100;
  for (unsigned i = 12; i > 0; i--)
    for (int j = 1; j <= 5; j++)
      sink = 60;
  int found = 0;
  if (sink > limit) {
    sink = -1;
    found = 1;
  }
  if (found)
    sink = -2;
  return limit;
}
"#;

#[test]
fn predicts_loop_bounds_noreturn_calls_and_correlated_branches_in_c() {
    for compiler in ["clang-14 -O2", "clang-22 -O0", "clang-22 -O2", "gcc-12 -O2", "gcc-16 -O2"] {
        let project = Project::empty();
        project.write_file("work.c", SOURCE);
        project.write_compile_commands(compiler);
        let report = project.annotate(&[]);
        let get_frequency =
            |needle| report.get_line(&project, "work.c", needle)["frequency"].as_f64().unwrap();
        for (needle, expected) in [
            ("    fail();", 0.0),
            ("sink = 100", 100.0),
            ("sink = 60", 60.0),
            ("sink = -2", get_frequency("sink = -1")),
        ] {
            assert!(
                (get_frequency(needle) - expected).abs() <= 0.001 * (1.0 + expected),
                "{compiler}: {needle} {}",
                get_frequency(needle)
            );
        }
    }
}

#[test]
fn predicts_trip_count_of_rust_range() {
    let project = Project::from_sample("rust_workspace");
    let library = "money/src/lib.rs";
    let function = "#[inline(never)]\npub fn spin() {\n    for round in 0..40u32 {\n        \
                    std::hint::black_box(round);\n    }\n}\n";
    project.write_file(library, project.read_file(library) + function);
    let frequency =
        project.annotate(&[]).get_line(&project, library, "black_box(round)")["frequency"].as_f64();
    assert_eq!(frequency.map(f64::round), Some(40.0));

    // Here the range's code is inlined, and debug information keeps its fields in memory.
    project.write_file("build/spin.rs", function);
    run_command(&mut project.create_tool_command(
        "rustc spin.rs --crate-type=lib -O -g -Cno-prepopulate-passes --emit=llvm-ir",
    ));
    let blocks = project.run_hotlens_ok(&["blocks", "build/spin.ll"]);
    assert!(blocks.lines().any(|block| block.ends_with(" 40")), "{blocks}");
}

#[test]
fn hover_names_prediction_heuristic() {
    let project = Project::empty();
    project.write_file("work.c", SOURCE);
    project.write_compile_commands(crate::PLAIN_COMPILER);
    let mut client = Client::start(&project);
    client.open_document("work.c");
    client.wait_until_idle();
    for (needle, reason) in [
        ("i < 200", "bounds allow 100 iterations"),
        ("limit == sink", "never return"),
        ("if (found)", "have just set the value"),
    ] {
        let hover = client.get_hover("work.c", project.find_line("work.c", needle), 2).to_string();
        assert!(hover.contains(reason), "{hover}");
    }
}
