//! Line counts of the sample projects equal their `//= N` annotations in every build configuration.

use hotlens_tests::project::Report;
use hotlens_tests::{Project, get_cxx_compiler, run_command};
use serde_json::json;

use crate::{
    INSTRUMENTING_COMPILER, MAIN_SOURCE, PLAIN_COMPILER, PROFILE_PATH, create_profiled_c_basic,
};

const CLANG_COMPILERS: &[&str] = &["clang-14", "clang-22", "clang-23"];
const GCC_COMPILERS: &[&str] = &["gcc-11", "gcc-12", "gcc-16"];

/// Describes each line whose `//= N` annotation is not an exact count in `report`.
pub fn find_count_mismatches(project: &Project, report: &Report) -> Vec<String> {
    let mut annotations = Vec::new();
    for path in project.read_all_files().into_keys().filter(|path| {
        !path.starts_with(project.get_path("build"))
            && !path.starts_with(project.get_path("target"))
    }) {
        let file = path.strip_prefix(&project.root).unwrap().to_str().unwrap().to_owned();
        for (line_number, line) in (1..).zip(project.read_file(&file).lines()) {
            annotations.extend(
                line.split_once("//= ")
                    .map(|(_, count)| (file.clone(), line_number, count.parse::<u64>().unwrap())),
            );
        }
    }
    assert!(annotations.len() > 20, "found only {} `//= N` annotations", annotations.len());
    let describe_mismatch = |(file, line_number, count): (String, u64, u64)| {
        let actual = report
            .iter_items("lines")
            .find(|(path, line)| *path == file && line["line"] == line_number)
            .map(|actual| actual.1);
        let is_match =
            actual.is_some_and(|line| line["count"] == count && line["quality"] == "exact");
        (!is_match)
            .then(|| format!("{file}:{line_number} expected {count} but got {}", json!(actual)))
    };
    annotations.into_iter().filter_map(describe_mismatch).collect()
}

fn check_sample_counts(
    sample: &str,
    compilers: &[&str],
    database_flags: &str,
    instrumentation: &str,
) {
    let mut mismatches = Vec::new();
    for cc in compilers {
        let project = Project::from_sample(sample);
        let compiler = format!(
            "{} {database_flags}",
            if database_flags.contains("c++") { get_cxx_compiler(cc) } else { cc.to_string() }
        );
        project.write_compile_commands(&compiler);
        project.build(&format!("{compiler} {instrumentation}"));
        project.record_profile(PROFILE_PATH, &[]);
        let report = project.annotate(&[]);
        assert_eq!(report.stderr, "");
        mismatches.extend(
            find_count_mismatches(&project, &report).iter().map(|line| format!("{cc}: {line}")),
        );
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[test]
fn counts_optimized_c() {
    check_sample_counts("c_basic", CLANG_COMPILERS, "-O2", "-fprofile-generate");
}

#[test]
fn counts_unoptimized_c() {
    check_sample_counts("c_basic", CLANG_COMPILERS, "-O0 -g", "-fprofile-generate");
}

#[test]
fn counts_c_with_entry_block_instrumentation() {
    check_sample_counts(
        "c_basic",
        CLANG_COMPILERS,
        "-O3",
        "-fprofile-generate -mllvm -pgo-instrument-entry",
    );
}

#[test]
fn counts_c_with_frontend_instrumentation() {
    check_sample_counts(
        "c_basic",
        CLANG_COMPILERS,
        "-O2",
        "-fprofile-instr-generate -fcoverage-mapping",
    );
}

#[test]
fn counts_optimized_cpp() {
    check_sample_counts("cxx_classes", CLANG_COMPILERS, "-std=c++17 -O2", "-fprofile-generate");
}

#[test]
fn counts_cpp_with_frontend_instrumentation() {
    check_sample_counts(
        "cxx_classes",
        CLANG_COMPILERS,
        "-std=c++17 -O2",
        "-fprofile-instr-generate",
    );
}

#[test]
fn counts_c_built_by_gcc() {
    check_sample_counts("c_basic", GCC_COMPILERS, "-O2", "-fprofile-generate");
    check_sample_counts("c_basic", GCC_COMPILERS, "-O0 -g", "-fprofile-generate=counts");
    check_sample_counts("c_basic", GCC_COMPILERS, "-O3 --coverage", "-w");
}

#[test]
fn counts_cpp_built_by_gcc() {
    check_sample_counts("cxx_classes", GCC_COMPILERS, "-std=c++17 -O2", "-fprofile-generate");
}

#[test]
fn accepts_plain_instrumented_and_pgo_compile_commands() {
    let project = create_profiled_c_basic();
    let plain = project.annotate(&[]);
    project.write_compile_commands(INSTRUMENTING_COMPILER);
    assert_eq!(project.annotate(&[]).json, plain.json);

    run_command(
        &mut project.create_tool_command(
            "llvm-profdata-22 merge default.profraw -o ../../home/used.profdata",
        ),
    );
    std::fs::remove_file(project.get_path(PROFILE_PATH)).unwrap();
    project.write_compile_commands(&format!(
        "{PLAIN_COMPILER} -fprofile-use=../../home/used.profdata"
    ));
    assert_eq!(find_count_mismatches(&project, &project.annotate(&[])), Vec::<String>::new());
}

#[test]
fn reports_call_counts_targets_and_inline_decisions() {
    let project = create_profiled_c_basic();
    let report = project.annotate(&[MAIN_SOURCE]);
    let summarize_call = |callee| {
        let call = report.get_call(callee);
        json!([
            call["caller"],
            call["count"],
            call["hot"],
            call["compiler"]["verdict"],
            call["compiler"]["reason"]
        ])
    };
    assert_eq!(summarize_call("mix"), json!(["main", 1000, true, "inlined", "cheap enough"]));
    assert_eq!(
        summarize_call("digits"),
        json!(["main", 1000, true, "not-inlined", "noinline function attribute"])
    );
    assert_eq!(
        summarize_call("table_get"),
        json!(["main", 10, false, "not-inlined", "no definition in this unit"])
    );
    assert_eq!(summarize_call("halve"), json!(["main", 250, true, null, null]));
    assert_eq!(summarize_call("keep"), json!(["main", 750, true, null, null]));
    assert_eq!(report.get_function("mix")["count"], 1010);
}

#[test]
fn distinguishes_template_instances_and_virtual_call_targets() {
    let project = Project::from_sample("cxx_classes");
    project.write_compile_commands("clang++-22 -std=c++17 -O2");
    project.build("clang++-22 -std=c++17 -O2 -fprofile-generate");
    project.record_profile(PROFILE_PATH, &[]);
    let report = project.annotate(&[]);
    assert_eq!(
        [
            &report.get_function("clamp_to<int>")["count"],
            &report.get_function("clamp_to<long>")["count"]
        ],
        [190, 310]
    );
    assert_eq!(report.get_call("_ZNK8geometry6Square4areaEv")["count"], 300);
    assert_eq!(report.get_function("geometry::Circle::area")["count"], 100);
}

#[test]
fn omits_inline_decision_for_cross_unit_call_under_lto() {
    let project = create_profiled_c_basic();
    project.write_compile_commands(&format!("{PLAIN_COMPILER} -flto=thin"));
    let report = project.annotate(&[MAIN_SOURCE]);
    assert_eq!(report.get_call("table_add")["compiler"], json!(null));
    assert_eq!(report.get_call("digits")["compiler"]["verdict"], "not-inlined");
    assert_eq!(report.get_call("mix")["compiler"]["verdict"], "inlined");
}

#[test]
fn estimates_all_lines_without_profile() {
    let project = Project::from_sample("c_basic");
    project.write_compile_commands(PLAIN_COMPILER);
    let report = project.annotate(&[]);
    assert!(
        report
            .iter_items("lines")
            .all(|(_, line)| line["quality"] == "estimated" && line["count"].is_null())
    );
    let [loop_frequency, rare_frequency] = ["table_add(mix", "table_get(mix"].map(|needle| {
        report.get_line(&project, MAIN_SOURCE, needle)["frequency"].as_f64().unwrap()
    });
    assert!(
        loop_frequency > 2.0 && (rare_frequency / loop_frequency - 0.01).abs() < 1e-4,
        "{loop_frequency} {rare_frequency}"
    );
}

#[test]
fn reports_bounds_for_optimized_out_code() {
    let project = Project::empty();
    let source = "#include <stdio.h>
        volatile int input;
        int main(void) {
          int minimum = 50;
          for (input = 100; input > 0; input--) {
            int value = input;
            if (value < minimum)
              minimum = value;
            if (value % 2)
              fputs(\"\", stdout);
          }
          return minimum != 1;
        }";
    project.write_file("main.c", source);
    project.write_compile_commands(PLAIN_COMPILER);
    project.build(INSTRUMENTING_COMPILER);
    project.record_profile(PROFILE_PATH, &[]);
    let report = project.annotate(&[]);
    for needle in ["minimum = value", "fputs"] {
        let (_, line) = report
            .iter_items("lines")
            .find(|(_, line)| line["line"] == project.find_line("main.c", needle))
            .unwrap();
        assert_eq!(json!([line["count"], line["bounds"]]), json!([null, [0, 100]]), "{needle}");
    }
}

#[test]
fn marks_counts_after_non_returning_call_as_inferred() {
    let project = Project::empty();
    let source = "#include <cstdlib>
        volatile int sink;
        [[gnu::noinline]] void thrower(int i) { if (i % 4 == 0) throw i; }
        [[gnu::noinline]] void between(int i) {
          thrower(i);
          if (i % 2)
            sink++;
          sink--;
        }
        [[gnu::noinline]] void finish() { if (sink) std::exit(0); }
        int main() {
          for (int i = 0; i < 100; i++)
            try {
              between(i);
            } catch (int) {
              sink += 9;
            }
          finish();
          if (sink)
            sink = 1;
          return sink;
        }";
    project.write_file("main.cpp", source);
    project.write_compile_commands("clang++-22 -O2");
    project.build("clang++-22 -O2 -fprofile-generate");
    project.record_profile(PROFILE_PATH, &[]);
    let report = project.annotate(&[]);
    let find_line = |needle| {
        report
            .iter_items("lines")
            .find(|(_, line)| line["line"] == project.find_line("main.cpp", needle))
            .unwrap()
            .1
    };
    for (needle, expected) in [("sink++", 50), ("between(i)", 100), ("sink += 9", 25)] {
        assert_eq!(
            json!([find_line(needle)["count"], find_line(needle)["quality"]]),
            json!([expected, "exact"]),
            "{needle}"
        );
    }
    assert_eq!(
        [&find_line("sink--")["quality"], &find_line("return sink")["quality"]],
        ["inferred", "inferred"]
    );
}
