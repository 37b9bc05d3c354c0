//! Projects that GCC builds.

use expect_test::expect;
use hotlens_tests::{Client, Project, run_command};
use serde_json::{Value, json};

use crate::counts::find_count_mismatches;
use crate::what_if::{
    RARE_CALL, format_decision_changes, measure_compiled_code_size, read_code_size,
};
use crate::{MAIN_SOURCE, PLAIN_COMPILER, create_profiled_c_inlining};

const GCC_COMPILER: &str = "gcc-12 -O2";

fn create_gcc_profiled_c_basic(compiler: &str) -> Project {
    let project = Project::from_sample("c_basic");
    project.write_compile_commands(compiler);
    project.build(&format!("{compiler} -fprofile-generate"));
    run_command(&mut project.create_tool_command("./app"));
    project
}

#[track_caller]
fn assert_annotated_counts(project: &Project) {
    let report = project.annotate(&[]);
    assert_eq!(report.stderr, "");
    assert_eq!(find_count_mismatches(project, &report), Vec::<String>::new());
}

#[test]
fn analyzes_cmake_and_make_builds_without_configuration() {
    let project = Project::from_sample("c_basic");
    project.write_file(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.16)\nproject(tally C)\nadd_library(table src/table.c)\n\
         add_executable(app src/main.c)\ntarget_link_libraries(app table)\n",
    );
    run_command(
        project
            .create_tool_command(
                "cmake .. -DCMAKE_C_COMPILER=gcc-12 -DCMAKE_BUILD_TYPE=Release \
                 -DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
            )
            .env("CFLAGS", "-fprofile-generate"),
    );
    run_command(&mut project.create_tool_command("make"));
    run_command(&mut project.create_tool_command("./app"));
    assert_annotated_counts(&project);

    let project = Project::from_sample("c_basic");
    project.write_file(
        "Makefile",
        "CFLAGS = -O2 -fprofile-generate -MMD\napp: src/main.o src/table.o\n\
         \t$(CC) $(CFLAGS) $^ -o $@\n",
    );
    run_command(project.create_tool_command("bear -- make CC=gcc-12").current_dir(&project.root));
    run_command(&mut project.create_tool_command("../app"));
    for artifact in ["app", "src/main.o", "src/table.o"] {
        std::fs::remove_file(project.get_path(artifact)).unwrap();
    }
    assert_annotated_counts(&project);
}

#[test]
fn reads_profile_of_big_endian_cross_compiler() {
    let project = Project::from_sample("c_basic");
    let compiler = "s390x-linux-gnu-gcc-12 -O2";
    project.write_compile_commands(compiler);
    project.build(&format!("{compiler} -fprofile-generate -static"));
    run_command(&mut project.create_tool_command("qemu-s390x ./app"));
    assert_annotated_counts(&project);
}

#[test]
fn analysis_modifies_no_project_file() {
    for compiler in ["gcc-11", "gcc-16"] {
        let project = Project::from_sample("c_basic");
        let compiler = format!(
            "{compiler} -O2 -g --coverage -MD -save-temps -gsplit-dwarf -fstack-usage \
             -fdump-tree-cfg"
        );
        project.write_compile_commands(&compiler);
        project.build(&compiler);
        run_command(&mut project.create_tool_command("./app"));
        let before = project.read_all_files();
        assert_annotated_counts(&project);
        project.run_hotlens_ok(&["what-if", "profile"]);
        project.run_hotlens_ok(&[
            "what-if",
            "inline",
            &project.find_location(MAIN_SOURCE, "slot_of(i)"),
        ]);
        assert!(project.read_all_files() == before, "{:?}", project.read_all_files().keys());
    }
}

#[test]
fn reports_indirect_call_targets_and_reloads_gcda() {
    let project = create_gcc_profiled_c_basic(GCC_COMPILER);
    let report = project.annotate(&[MAIN_SOURCE]);
    assert_eq!(["halve", "keep"].map(|target| &report.get_call(target)["count"]), [250, 750]);

    let mut client = Client::start(&project);
    let line = project.find_line(MAIN_SOURCE, "count++");
    client.open_document(MAIN_SOURCE);
    client.wait_for_labels(MAIN_SOURCE, line, "▇ 2.9k");
    run_command(&mut project.create_tool_command("./app"));
    client.wait_for_labels(MAIN_SOURCE, line, "▇ 5.8k");
}

#[test]
fn records_without_modifying_gcda_files_of_build() {
    let project = create_gcc_profiled_c_basic(GCC_COMPILER);
    let before = project.read_all_files();
    project.run_hotlens_ok(&["record", "--", "build/app", "7"]);
    assert_eq!(project.annotate(&[]).get_function("digits")["count"], 7);
    assert!(project.read_all_files() == before, "recording modified the project");
}

#[test]
fn records_objects_below_directory_that_profile_search_skips() {
    let project = Project::from_sample("c_basic");
    project.write_compile_commands(GCC_COMPILER);
    project.write_file("build/.cache/.gitignore", "");
    let sources = ["../src/main.c", "../src/table.c"];
    let command = format!("{GCC_COMPILER} -fprofile-generate -dumpdir .cache/ -o app");
    run_command(project.create_tool_command(&command).args(sources));
    project.run_hotlens_ok(&["record", "--", "build/app", "7"]);
    assert_eq!(project.annotate(&[]).get_function("digits")["count"], 7);
}

#[test]
fn explains_inline_reasons_with_gcc_parameters() {
    let project = create_profiled_c_inlining(GCC_COMPILER);
    let call = project.find_location(MAIN_SOURCE, RARE_CALL);
    let explanation = project.run_hotlens_ok(&["explain", &call]);
    expect![[r#"
        Call to scramble. Not inlined: the callee is not declared inline, and its growth exceeds --param max-inline-insns-auto, which is 15.

        Nothing to do: the call is not hot in this profile.

        Never called from here in this profile.

        GCC estimates the callee's size at 90 and its time at 47, and the code growth from inlining at 83.

        The plan would inline it (Hotlens's simulation of PGO inlining): the last call, so the body goes. Inlining would grow the caller by 83 instructions (+7 for the unit, as the out-of-line body would be removed).

        scramble is called 20,000 times in total. Under the plan, none of those calls would remain.

        This call is number 15 in the plan's order (lowest badness first). Its badness, 1, is the growth of executed code, divided by the executed instructions saved.

        ---

        Counts from build/main.gcda and 1 more: 14 of the 14 functions that ran match this build.
    "#]].assert_eq(&explanation);
    for compiler in ["gcc-11 -O2", GCC_COMPILER, "gcc-16 -O3"] {
        let project = create_profiled_c_inlining(compiler);
        for (path, call) in project.annotate(&[]).iter_items("calls") {
            let explanation = project.run_hotlens_ok(&[
                "explain",
                &format!("{path}:{}:{}", call["line"], call["column"]),
            ]);
            assert!(!explanation.contains("gives the reason"), "{explanation}");
        }
    }
}

#[test]
fn what_if_code_size_matches_real_build() {
    for compiler in [GCC_COMPILER, "gcc-16 -O2"] {
        let project = create_profiled_c_inlining(compiler);
        let result = project.run_hotlens_json(&["what-if", "profile", MAIN_SOURCE]);
        run_command(&mut project.create_tool_command(&format!(
            "{compiler} -fprofile-use -Werror=missing-profile -c ../{MAIN_SOURCE}"
        )));
        assert_eq!(result["codeSize"]["after"], read_code_size(&project, "main.o"));
        assert_ne!(result["codeSize"]["after"], result["codeSize"]["before"]);

        let result = project.run_hotlens_json(&[
            "what-if",
            "inline",
            &project.find_location(MAIN_SOURCE, RARE_CALL),
        ]);
        assert!(
            format_decision_changes(&result).contains("22 scramble not-inlined inlined\n"),
            "{result}"
        );
        assert_eq!(result["codeSize"]["before"], measure_compiled_code_size(&project, compiler));
        project.replace_in_file(
            MAIN_SOURCE,
            "static unsigned scramble",
            "__attribute__((always_inline)) inline static unsigned scramble",
        );
        assert_eq!(result["codeSize"]["after"], measure_compiled_code_size(&project, compiler));
    }
}

#[test]
fn analyzes_project_with_mixed_compilers_and_languages() {
    let project = Project::from_sample("c_basic");
    project.write_file(
        "src/extra.cpp",
        "static volatile int sink;\n__attribute__((noinline)) void touch() { sink = 1; }\n\
         static int early = (touch(), touch(), 0);\n",
    );
    let units =
        [(GCC_COMPILER, "main.c"), (PLAIN_COMPILER, "table.c"), ("g++-12 -O2", "extra.cpp")];
    let create_entry = |(compiler, file)| {
        let source = format!("../src/{file}");
        let command = format!("{compiler} -c {source}");
        json!({"directory": project.get_path("build"), "file": source, "command": command})
    };
    project.write_file(
        "build/compile_commands.json",
        Value::from_iter(units.map(create_entry)).to_string(),
    );
    run_command(&mut project.create_tool_command(&format!(
        "{PLAIN_COMPILER} -fprofile-generate -shared -fPIC ../src/table.c -o libtable.so"
    )));
    run_command(&mut project.create_tool_command(&format!(
        "{GCC_COMPILER} -fprofile-generate ../src/main.c ../src/extra.cpp ./libtable.so -o app"
    )));
    project.record_profile(crate::PROFILE_PATH, &[]);
    let report = project.annotate(&[]);
    assert_eq!(report.stderr, "");
    assert_eq!(
        ["digits", "table_add", "touch"].map(|name| &report.get_function(name)["count"]),
        [1000, 1000, 2]
    );
}

#[test]
fn reports_version_and_checksum_mismatch_per_file() {
    let project = create_gcc_profiled_c_basic(GCC_COMPILER);
    project.write_compile_commands("gcc-11 -O2");
    expect![[r#"
        hotlens: build/main.gcda has another version: it is from GCC 12.2, and src/main.c from GCC 11.3. Record it again with this build's compiler.
        hotlens: build/table.gcda has another version: it is from GCC 12.2, and src/table.c from GCC 11.3. Record it again with this build's compiler.
    "#]].assert_eq(&project.run_hotlens(&["annotate", "--format", "json"]).2);

    project.write_compile_commands(GCC_COMPILER);
    project.replace_in_file(MAIN_SOURCE, "count++; ", "if (value == 77) puts(\"\"); count++;");
    let report = project.annotate(&[]);
    expect![[r#"
        hotlens: build/main.gcda has another checksum for `digits`: src/main.c or its flags have changed since. Rebuild the instrumented program and run it again.
    "#]].assert_eq(&report.stderr);
    assert_eq!(
        ["digits", "table_add"].map(|name| report.get_function(name)["quality"].clone()),
        ["inferred", "exact"]
    );
}

#[test]
fn reports_truncated_gcda() {
    let project = create_gcc_profiled_c_basic(GCC_COMPILER);
    let gcda_bytes = std::fs::read(project.get_path("build/main.gcda")).unwrap();
    for length in [6, 40, gcda_bytes.len() / 2, gcda_bytes.len() - 4] {
        project.write_file("build/main.gcda", &gcda_bytes[..length]);
        let (_, _, stderr) = project.run_hotlens(&["annotate", "--format", "json"]);
        assert!(stderr.contains("build/main.gcda is truncated"), "{length}: {stderr}");
    }
}

#[test]
fn repairs_counters_corrupted_by_data_race() {
    let project = Project::empty();
    project.write_file(
        "race.c",
        "volatile int sink;\n__attribute__((noinline)) void work(int n) {\n  \
         for (int i = 0; i < n; i++)\n    if (i % 100)\n      sink = 1;\n}\n\
         int main(void) { work(4000); return 0; }\n",
    );
    project.write_compile_commands(GCC_COMPILER);
    project.build(&format!("{GCC_COMPILER} -fprofile-generate"));
    run_command(&mut project.create_tool_command("./app"));
    let gcda_bytes = std::fs::read(project.get_path("build/race.gcda")).unwrap();
    // A data race loses increments. Halving each counter in turn simulates that deterministically.
    let mut repair_count = 0;
    for offset in (32..gcda_bytes.len() - 8).step_by(4) {
        let count = u64::from_le_bytes(gcda_bytes[offset..offset + 8].try_into().unwrap());
        if [3960, 4000].contains(&count) {
            project.write_file(
                "build/race.gcda",
                [&gcda_bytes[..offset], &(count / 2).to_le_bytes(), &gcda_bytes[offset + 8..]]
                    .concat(),
            );
            let report = project.annotate(&[]);
            assert!(
                report.iter_items("lines").all(|(_, line)| line["count"].as_u64().unwrap() <= 4001),
                "{}",
                report.stdout
            );
            repair_count += usize::from(
                report.iter_items("lines").any(|(_, line)| line["quality"] == "inferred"),
            );
        }
    }
    assert!(repair_count > 0, "no halved counter produced an inferred count");
}

#[test]
fn keeps_inline_decisions_in_split_function() {
    let project = Project::empty();
    let statements: String =
        (0..6).map(|index| format!("  std::cout << \"line {index}\";\n")).collect();
    project.write_file(
        "a.cpp",
        format!(
            "#include <iostream>\nint main(int count, char **) {{\n  \
             if (count > 5) {{ std::cout << \"many\"; return 1; }}\n{statements}}}\n"
        ),
    );
    project.write_compile_commands("g++-12 -O3");
    let report = project.annotate(&[]);
    let calls: Vec<_> = report
        .iter_items("calls")
        .filter(|(_, call)| call["callee"].as_str().unwrap().starts_with("_ZStls"))
        .collect();
    assert_eq!(calls.len(), 7);
    assert!(calls.iter().all(|(_, call)| call["compiler"]["verdict"].is_string()), "{calls:?}");
}
