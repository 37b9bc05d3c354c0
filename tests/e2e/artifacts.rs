//! Build artifacts (`.gcno`, `.gcda` and optimization records), read without a compiler.

use expect_test::expect;
use hotlens_tests::{Client, Project, run_command, wait_until};
use serde_json::json;

use crate::counts::find_count_mismatches;
use crate::{MAIN_SOURCE, PLAIN_COMPILER};

/// Copies `project` to another root, as a download from another machine does.
fn copy_to_new_root(project: &Project) -> Project {
    let copy = Project::empty();
    copy.copy_directory(&project.root, "");
    copy
}

#[test]
fn counts_lines_from_gcno_and_gcda_alone() {
    for compiler in ["gcc-11", "gcc-12", "gcc-16"] {
        let built = Project::from_sample("c_basic");
        built.build(&format!("{compiler} --coverage"));
        run_command(&mut built.create_tool_command("./app"));
        let project = copy_to_new_root(&built);
        drop(built);
        let report = project.annotate(&[]);
        assert_eq!(report.stderr, "");
        assert_eq!(find_count_mismatches(&project, &report), Vec::<String>::new(), "{compiler}");
    }
}

#[test]
fn rejects_gcda_with_different_stamp_than_gcno() {
    let project = Project::from_sample("c_basic");
    project.build("gcc-12 --coverage");
    run_command(&mut project.create_tool_command("./app"));
    let counters = std::fs::read(project.get_path("build/main.gcda")).unwrap();
    run_command(&mut project.create_tool_command("gcc-12 --coverage -c ../src/main.c"));
    project.write_file("build/main.gcda", counters);
    let report = project.annotate(&[]);
    expect![[r#"
        hotlens: build/main.gcda has another stamp than build/main.gcno: they come from different compiles. Delete it and run the program again.
    "#]].assert_eq(&report.stderr);
    assert_eq!(
        ["digits", "table_add"].map(|name| report.get_function(name)["count"].clone()),
        [json!(null), json!(1000)]
    );
}

fn create_relocated_project_with_records(compiler: &str) -> Project {
    let built = Project::from_sample("c_basic");
    run_command(
        built
            .create_tool_command(&format!("{compiler} -fsave-optimization-record -c"))
            .args([MAIN_SOURCE, "src/table.c"].map(|source| built.get_path(source))),
    );
    copy_to_new_root(&built)
}

#[test]
fn reads_inline_decisions_from_relocated_records() {
    for compiler in [PLAIN_COMPILER, "gcc-12 -O2", "gcc-16 -O2"] {
        let project = create_relocated_project_with_records(compiler);
        let report = project.annotate(&[MAIN_SOURCE]);
        assert_eq!(report.stderr, "");
        assert_eq!(
            ["mix", "digits"].map(|callee| &report.get_call(callee)["compiler"]["verdict"]),
            ["inlined", "not-inlined"],
            "{compiler}"
        );
    }
}

#[test]
fn resolves_ambiguous_path_with_path_map() {
    let project = Project::from_sample("c_basic");
    run_command(
        project
            .create_tool_command("gcc-12 -O2 -fsave-optimization-record -c")
            .arg(project.get_path(MAIN_SOURCE)),
    );
    let relocated = Project::empty();
    relocated.copy_directory(&project.get_path("build"), "records");
    relocated.copy_directory(&project.get_path("src"), "one/src");
    relocated.copy_directory(&project.get_path("src"), "two/src");
    let stderr = relocated.run_hotlens(&["annotate", "two/src/main.c"]).2;
    assert!(stderr.contains("which is ambiguous: it matches"), "{stderr}");
    relocated
        .write_file("hotlens.toml", format!("[path_map]\n'{}' = 'two'", project.root.display()));
    assert_eq!(
        relocated.annotate(&["two/src/main.c"]).get_call("mix")["compiler"]["verdict"],
        "inlined"
    );
}

#[test]
fn reloads_changed_optimization_records() {
    let project = create_relocated_project_with_records(PLAIN_COMPILER);
    let mut client = Client::start(&project);
    let line = project.find_line(MAIN_SOURCE, "table_add(mix");
    client.open_document(MAIN_SOURCE);
    let mut wait_for_hover = |expected: &str| {
        wait_until(|| {
            let hover = client.get_hover(MAIN_SOURCE, line, "    table_add(m".len()).to_string();
            if hover.contains(expected) { Ok(()) } else { Err(hover) }
        })
    };
    wait_for_hover("Inlined:");
    run_command(&mut project.create_tool_command(&format!(
        "{PLAIN_COMPILER} -mllvm -inline-threshold=-99999 -fsave-optimization-record -c \
         ../{MAIN_SOURCE}"
    )));
    wait_for_hover("Not inlined:");
}

#[test]
fn suggests_flag_when_lto_record_is_missing() {
    for compiler in ["gcc-12 -O2 -flto", "clang-22 -O2 -flto=thin"] {
        let project = Project::from_sample("c_basic");
        project.write_compile_commands(compiler);
        let explanation = project
            .run_hotlens_ok(&["explain", &project.find_location(MAIN_SOURCE, "table_add(mix")]);
        assert!(explanation.contains("-fsave-optimization-record"), "{explanation}");
    }
}
