//! Valid but unusual compiler output and profiles, and how they are matched to the code.

use hotlens_tests::{Project, run_command};

use crate::counts::find_count_mismatches;
use crate::{INSTRUMENTING_COMPILER, MAIN_SOURCE, PLAIN_COMPILER, PROFILE_PATH};

const SOURCE: &str = "src/a.c";
const SOURCE_TEXT: &str = "#include \"a.h\"
__attribute__((nodebug)) static int scale(int x) { return x * 7; }
int first(int x) {
  return scale(x);
}
int second(int x) {
  return external(x) + 1;
}
";

/// Creates a project with an optimization record of `SOURCE_TEXT` and no compile commands.
fn create_project_with_record(compiler: &str) -> Project {
    let project = Project::empty();
    project.write_file("src/a.h", "int external(int x);\n");
    project.write_file(SOURCE, SOURCE_TEXT);
    project.compile(&format!("{compiler} -O2 -g -fsave-optimization-record"));
    project
}

#[test]
fn keeps_complete_remarks_and_reports_malformed_remarks() {
    let project = create_project_with_record("clang-22");
    let record = project.read_file("build/a.opt.yaml");
    project.write_file("build/a.opt.yaml", format!("{record}ller:  other\n  - String: x\n...\n"));
    let report = project.annotate(&[SOURCE]);
    assert_eq!(report.get_call("external")["compiler"]["verdict"], "not-inlined");
    assert!(
        report.stderr.starts_with("hotlens: build/a.opt.yaml has 1 malformed remark, which"),
        "{}",
        report.stderr
    );
}

#[test]
fn does_not_report_declaration_as_definition() {
    for compiler in ["clang-22", "gcc-12"] {
        let project = create_project_with_record(compiler);
        let output =
            project.run_hotlens_ok(&["explain", &project.find_location(SOURCE, "external(x)")]);
        assert!(output.contains("sees only its declaration"), "{compiler}: {output}");
        assert!(!output.contains("a.h"), "{compiler}: {output}");
    }
}

#[test]
fn explains_call_whose_callee_has_no_debug_location() {
    let project = create_project_with_record("clang-22");
    let line = project.find_line(SOURCE, "return scale");
    let output = project.run_hotlens_ok(&["explain", &format!("{SOURCE}:{line}")]);
    assert!(output.contains("Inlined"), "{output}");
}

#[test]
fn reads_text_profile_without_header_or_final_newline() {
    let project = Project::empty();
    let long_comment = "# comment\n".repeat(1000);
    for (name, prefix) in [("a.proftext", ""), ("counts", ""), ("counts.txt", &long_comment)] {
        project.write_file(name, format!("{prefix}compute\n12\n2\n31\n5"));
        project.run_hotlens_ok(&["merge", name, "-o", "build/merged.profdata"]);
        let output = run_command(
            &mut project.create_tool_command("llvm-profdata-22 merge --text merged.profdata -o -"),
        );
        let text = String::from_utf8(output.stdout).unwrap();
        assert!(text.contains("compute\n") && text.contains("\n31\n5\n"), "{name}: {text}");
    }
}

#[test]
fn matches_temporal_profile_with_or_without_compile_flag() {
    let project = Project::from_sample("c_basic");
    project.build(&format!("{INSTRUMENTING_COMPILER} -ftemporal-profile"));
    project.record_profile(PROFILE_PATH, &[]);
    run_command(
        &mut project
            .create_tool_command("llvm-profdata-22 merge default.profraw -o merged.profdata"),
    );
    run_command(
        &mut project.create_tool_command(
            "llvm-profdata-22 merge --text default.profraw -o merged.proftext",
        ),
    );
    for flags in [
        "",
        " -fprofile-generate -ftemporal-profile",
        " -fprofile-generate -mllvm -pgo-temporal-instrumentation",
    ] {
        project.write_compile_commands(&format!("{PLAIN_COMPILER}{flags}"));
        for profile in [PROFILE_PATH, "build/merged.profdata", "build/merged.proftext"] {
            let report = project.annotate(&["--profile", profile]);
            assert_eq!(report.stderr, "", "{flags} {profile}");
            assert_eq!(find_count_mismatches(&project, &report), [""; 0], "{flags} {profile}");
        }
    }
}

#[test]
fn matches_calls_with_unique_internal_linkage_names() {
    let project = Project::from_sample("c_basic");
    project.write_compile_commands(&format!("{PLAIN_COMPILER} -funique-internal-linkage-names"));
    project.build(&format!("{INSTRUMENTING_COMPILER} -funique-internal-linkage-names"));
    project.record_profile(PROFILE_PATH, &[]);
    let report = project.annotate(&[MAIN_SOURCE]);
    let line = project.find_line(MAIN_SOURCE, "table_add(mix");
    let calls: Vec<_> = report
        .iter_items("calls")
        .filter(|(_, call)| call["line"] == line && call["callee"] != "table_add")
        .collect();
    let [(_, call)] = calls[..] else { panic!("{}", report.stdout) };
    assert!(call["callee"].as_str().unwrap().starts_with("_ZL3mixj.__uniq."), "{call}");
    assert_eq!(call["count"], 1000);
    assert_eq!(call["compiler"]["verdict"], "inlined");
    assert!(!project.run_hotlens_ok(&["annotate", MAIN_SOURCE]).contains("__uniq"));
}

#[test]
fn counts_file_with_only_main_when_analyzed_alone() {
    let project = Project::empty();
    project.write_file(
        MAIN_SOURCE,
        "int sum_to(int);\nint main(void) {\n  return sum_to(9) < 0;\n}\n",
    );
    project.write_file("src/sum.c", "int sum_to(int n) { return n * (n + 1) / 2; }\n");
    project.write_compile_commands(PLAIN_COMPILER);
    project.build(INSTRUMENTING_COMPILER);
    project.record_profile(PROFILE_PATH, &[]);
    let report = project.annotate(&[MAIN_SOURCE]);
    assert_eq!(report.stderr, "");
    assert_eq!(report.get_call("sum_to")["count"], 1);

    // This `main` has the same hash, but its callee is not in the profile.
    project.write_file(
        MAIN_SOURCE,
        "int product(int);\nint main(void) {\n  return product(9) < 0;\n}\n",
    );
    project.write_file("src/sum.c", "int product(int n) { return n * n; }\n");
    project.record_profile(PROFILE_PATH, &[]);
    let stderr = project.annotate(&[MAIN_SOURCE]).stderr;
    assert!(stderr.contains("is from another program"), "{stderr}");

    // This `main` has no calls, like a `main` that only starts a test framework.
    project.write_file(MAIN_SOURCE, "int main(void) {\n  return 0;\n}\n");
    project.write_file(
        "src/sum.c",
        "volatile int sum;\n__attribute__((constructor)) void add(void) { sum++; }\n",
    );
    project.build(INSTRUMENTING_COMPILER);
    project.record_profile(PROFILE_PATH, &[]);
    assert_eq!(project.annotate(&[MAIN_SOURCE]).get_function("main")["count"], 1);
}

#[test]
fn attributes_gcc_thunks_to_targets_with_any_object_name() {
    let source = "volatile int rounds = 40;
struct Named { virtual int id() { return 0; } int name; };
struct Shape { virtual int area() = 0; };
struct Square : Named, Shape { int area() override { return rounds; } };
Shape *volatile shape = new Square;
int main() {
  for (int i = 0; i < rounds; i++)
    shape->area();
}
";
    for compiler in ["g++-12", "g++-16"] {
        let project = Project::empty();
        project.write_file("src/shapes.cc", source);
        let command = format!("{compiler} -O2 -fprofile-generate -c ../src/shapes.cc -o 7c1e.o");
        let entry = serde_json::json!([
            {"directory": project.get_path("build"), "file": "../src/shapes.cc", "command": command}
        ]);
        project.write_file("build/compile_commands.json", entry.to_string());
        run_command(&mut project.create_tool_command(&command));
        run_command(
            &mut project
                .create_tool_command(&format!("{compiler} -fprofile-generate 7c1e.o -o app")),
        );
        run_command(&mut project.create_tool_command("./app"));
        let report = project.annotate(&[]);
        assert_eq!(report.stderr, "", "{compiler}");
        assert_eq!(report.json["profile"]["matched"], report.json["profile"]["executed"]);
        assert_eq!(report.get_call("_ZN6Square4areaEv")["count"], 40, "{compiler}");
    }
}
