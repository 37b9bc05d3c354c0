//! The keys and enumerated values that the commands print with `--format json`.

use expect_test::expect_file;
use hotlens_tests::{Project, run_command};

use super::ObservedSchema;
use crate::what_if::RARE_CALL;
use crate::{
    INSTRUMENTING_COMPILER, MAIN_SOURCE, PLAIN_COMPILER, PROFILE_PATH, create_built_c_basic,
    create_profiled_c_inlining,
};

const OTHER_PROFILE: &str = "../home/other.profraw";
const SAMPLE_PROFILES: [&str; 2] = ["../home/callgrind.out.1", "../home/callgrind.out.2"];

impl ObservedSchema {
    /// `arguments` is split at spaces.
    fn add_command_output(&mut self, project: &Project, arguments: &str) {
        let arguments: Vec<&str> = arguments.split(' ').collect();
        self.add_value(arguments[0], &project.run_hotlens_json(&arguments));
    }
}

fn add_instrumentation_output(schema: &mut ObservedSchema, project: &Project) {
    let call = project.find_location(MAIN_SOURCE, RARE_CALL);
    for arguments in [
        "annotate --blocks",
        &format!("annotate --blocks --baseline {OTHER_PROFILE}"),
        &format!("top --baseline {OTHER_PROFILE}"),
        "diagnostics",
        "overlap",
        &format!("overlap {PROFILE_PATH} {OTHER_PROFILE}"),
        &format!("diff {PROFILE_PATH} {OTHER_PROFILE}"),
        &format!("what-if inline {call}"),
        "what-if profile",
    ] {
        schema.add_command_output(project, arguments);
    }
}

/// Callgrind's costs are deterministic, unlike perf's samples.
fn add_sample_output(schema: &mut ObservedSchema, project: &Project) {
    let [first, second] = SAMPLE_PROFILES;
    project.build("clang-22 -O2 -gdwarf-4");
    for (profile, workload) in [(first, "./app"), (second, "./app other")] {
        let command = format!("valgrind --tool=callgrind --callgrind-out-file=../{profile}");
        run_command(&mut project.create_tool_command(&format!("{command} {workload}")));
    }
    for arguments in [
        format!("annotate --blocks --profile {first} --baseline {second}"),
        format!("top --profile {first} --baseline {second}"),
        format!("top --profile {first} --profile {PROFILE_PATH}"),
        format!("overlap {first} {second}"),
        format!("diff {first} {second}"),
    ] {
        schema.add_command_output(project, &arguments);
    }
}

/// Covers a missing profile, a switch statement, and stale profiles with and without the old CFG.
fn add_missing_count_output(schema: &mut ObservedSchema) {
    let project = create_built_c_basic();
    schema.add_command_output(&project, "annotate");
    project.record_profile(PROFILE_PATH, &[]);
    schema.add_command_output(&project, "annotate");
    schema.add_command_output(&project, "overlap");

    let declaration = "  unsigned count = 0;";
    let edited = format!("  if (value == 77777) puts(\"\");\n{declaration}");
    project.replace_in_file(MAIN_SOURCE, declaration, &edited);
    project.replace_in_file("src/table.c", "counts[i] = 0;", "if (counts[i]) counts[i] = 0;");
    let new_function = "int added(int x) { return x + 1; }\n";
    project.write_file(MAIN_SOURCE, project.read_file(MAIN_SOURCE) + new_function);
    schema.add_command_output(&project, "annotate");
    schema.add_command_output(&project, "diagnostics");
    std::fs::remove_dir_all(project.home.join("cache")).unwrap();
    schema.add_command_output(&project, "annotate");
}

/// Two programs have the same `main`, so its record could belong to either.
fn add_ambiguous_output(schema: &mut ObservedSchema) {
    let project = Project::empty();
    let main = "void work(void);\nint main(void) { work(); }\n";
    project.write_file("work.c", "volatile int sink;\nvoid work(void) { sink++; }\n");
    project.write_file("first.c", main);
    project.build(INSTRUMENTING_COMPILER);
    project.write_file("second.c", main);
    project.write_compile_commands(PLAIN_COMPILER);
    project.record_profile(PROFILE_PATH, &[]);
    schema.add_command_output(&project, "annotate");
}

#[test]
fn keeps_json_keys_and_values() {
    let mut schema = ObservedSchema::default();
    let project = create_profiled_c_inlining(PLAIN_COMPILER);
    project.record_profile(OTHER_PROFILE, &["other"]);
    add_instrumentation_output(&mut schema, &project);
    add_sample_output(&mut schema, &project);
    add_missing_count_output(&mut schema);
    add_ambiguous_output(&mut schema);
    schema.add_command_output(&create_profiled_c_inlining("gcc-12 -O2"), "annotate");
    project.write_file("empty.ll", "define void @f() {\nentry:\n  ret void\n}\n");
    schema.add_command_output(&project, "blocks empty.ll");
    expect_file!["../expected/released-json.txt"].assert_eq(&schema.to_string());
}
