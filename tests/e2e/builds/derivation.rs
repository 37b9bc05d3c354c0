//! Deriving compile commands for projects without a compilation database.

use hotlens_tests::{Client, Project, wait_for_condition};
use serde_json::json;

use super::{
    LIBRARY_SOURCE, MAIN_SOURCE, assert_sample_report, create_sample, list_calls, run_script,
};

const BUILD_SCRIPTS: [&str; 3] = ["CMakeLists.txt", "meson.build", "Makefile"];

fn create_sample_with_build_script(script: &str) -> Project {
    let project = create_sample();
    for other in BUILD_SCRIPTS.iter().filter(|other| **other != script) {
        std::fs::remove_file(project.get_path(other)).unwrap();
    }
    project
}

#[test]
fn estimates_unbuilt_project_and_suggests_working_build_command() {
    for script in BUILD_SCRIPTS {
        let project = create_sample_with_build_script(script);
        let before = project.read_all_files();
        let report = project.annotate(&[]);
        assert_eq!(report.stderr, "", "{script}");
        assert_eq!(report.get_line(&project, MAIN_SOURCE, "if (value % 4")["quality"], "estimated");
        assert_eq!(list_calls(&report, LIBRARY_SOURCE, "rotate_left")[0][2], "inlined");
        assert!(project.read_all_files() == before, "{script}: the analysis modified the project");

        let doctor = project.run_hotlens_ok(&["doctor"]);
        let command =
            doctor.split("For counts, run `").nth(1).expect(&doctor).split('`').next().unwrap();
        let program = if script == "Makefile" { "./app" } else { "build/app" };
        run_script(&project, &format!("{command} && {program}"));
        assert_sample_report(&project, &project.annotate(&[]));
    }
}

#[test]
fn redirects_build_script_writes_to_overlay() {
    let project = create_sample_with_build_script("CMakeLists.txt");
    project.write_file("version.txt", "the user's");
    let writes = "file(WRITE ${CMAKE_SOURCE_DIR}/version.txt 1)\n\
                  file(WRITE ${CMAKE_SOURCE_DIR}/new.txt 1)\n\
                  file(WRITE ${CMAKE_BINARY_DIR}/generated.h \"#include \
                  \\\"${CMAKE_SOURCE_DIR}/include/checksum.h\\\"\")\n\
                  target_include_directories(app PRIVATE ${CMAKE_BINARY_DIR})\n";
    project.write_file("CMakeLists.txt", project.read_file("CMakeLists.txt") + writes);
    project.replace_in_file(MAIN_SOURCE, "<checksum.h>", "<generated.h>");
    let before = project.read_all_files();
    assert_eq!(list_calls(&project.annotate(&[]), MAIN_SOURCE, "rotate_left")[0][2], "inlined");
    assert!(project.read_all_files() == before, "the analysis modified the project");
}

#[test]
fn expands_globs_without_remaking_makefile() {
    let project = create_sample_with_build_script("Makefile");
    project.write_file(
        "Makefile",
        "help:\n\t@echo 'cc -c usage.c'\nall: app\napp: | $(shell mkdir -p objects)\n\
         \t@echo ' CC app'; $(CC) -O2 -Iinclude -DCHECKSUM_SEED=7 src/*.c \\\n\t  lib/*.c -o $@ \
         2>&1\nMakefile: CMakeLists.in\n\tfalse\n",
    );
    project.write_file("CMakeLists.in", "");
    run_script(
        &project,
        "touch Makefile && make all CC='gcc-12 -fprofile-generate' && ./app && rmdir objects",
    );
    assert_sample_report(&project, &project.annotate(&[]));
    assert!(!project.get_path("objects").exists());
}

#[test]
fn applies_make_arguments_setting() {
    let project = create_sample_with_build_script("Makefile");
    project.replace_in_file("Makefile", "CFLAGS = -O2", "CFLAGS = -O0");
    run_script(
        &project,
        "make CC=clang-22 CFLAGS='-O2 -fprofile-generate' LDFLAGS=x src/main.o lib/checksum.o
        clang-22 -fprofile-generate src/main.o lib/checksum.o -o app && ./app",
    );
    let doctor = project.run_hotlens(&["doctor"]).1;
    assert!(doctor.contains("`make_arguments`"), "{doctor}");
    project.write_file("hotlens.toml", "make_arguments = ['CFLAGS=-O2']");
    assert_sample_report(&project, &project.annotate(&[]));
}

#[test]
fn finds_external_build_directory_from_setting_or_working_directory() {
    let project = create_sample();
    run_script(
        &project,
        "cmake -B ../outside -DCMAKE_C_COMPILER=clang-22 -DCMAKE_C_FLAGS='-O2 -fprofile-generate'
        cd ../outside && cmake --build . && ./app",
    );
    let mut from_build_directory =
        project.create_isolated_command(hotlens_tests::find_hotlens_binary());
    from_build_directory
        .current_dir(project.get_path("../outside"))
        .arg("annotate")
        .arg(project.get_path(MAIN_SOURCE));
    let output =
        hotlens_tests::decode_utf8(&hotlens_tests::run_command(&mut from_build_directory).stdout);
    assert!(output.contains("rotate_left → 250 inlined"), "{output}");

    project.write_file("hotlens.toml", "compile_commands = '../outside'");
    assert_sample_report(&project, &project.annotate(&[]));
}

#[test]
fn reports_failed_derivation_without_default_flags() {
    let project = create_sample_with_build_script("CMakeLists.txt");
    project.write_file("CMakeLists.txt", "project(p NONE)\nmessage(FATAL_ERROR \"no toolkit\")\n");
    let (status, output, stderr) = project.run_hotlens(&["annotate", MAIN_SOURCE]);
    assert_eq!((status, &*output), (1, ""));
    assert!(stderr.contains("no toolkit") && stderr.contains("Run `cmake -B build "), "{stderr}");

    std::fs::rename(project.get_path("CMakeLists.txt"), project.get_path("SConstruct")).unwrap();
    let (status, _, stderr) = project.run_hotlens(&["annotate", MAIN_SOURCE]);
    assert!(status == 1 && stderr.ends_with("Run `bear -- scons`.\n"), "{stderr}");
}

#[test]
fn derives_commands_only_after_trust_and_updates_after_build() {
    let project = create_sample_with_build_script("Makefile");
    let marker = project.home.join("make-has-run");
    project.write_file(
        "Makefile",
        format!("{}$(shell touch '{}')\n", project.read_file("Makefile"), marker.display()),
    );
    let mut parameters = Client::create_initialize_parameters(&project);
    parameters["initializationOptions"] = json!({});
    let mut client = Client::start_with_parameters(&project, parameters);
    client.open_document(MAIN_SOURCE);
    wait_for_condition("the server needs trust", || client.get_status()["needsTrust"] == true);
    assert!(!marker.exists());

    project.run_hotlens_ok(&["trust"]);
    client.send_notification(
        "textDocument/didSave",
        json!({"textDocument": client.get_document_id(MAIN_SOURCE)}),
    );
    client.wait_until_idle();
    assert!(marker.exists());

    // The compiler differs from the Makefile's default.
    run_script(&project, "make CC='clang-22 -fprofile-generate' && ./app");
    client.wait_for_labels(
        MAIN_SOURCE,
        project.find_line(MAIN_SOURCE, "(checksum, value)"),
        "→ 1.0k not inlined",
    );
}

#[test]
fn applies_flags_file_to_source_directories_with_build_like_names() {
    let project = Project::empty();
    project.write_file("compile_flags.txt", "-O2\n");
    for path in ["builder/a.c", "src/target/b.c", "build/generated.c"] {
        project.write_file(path, "int run(int x) { return x + 1; }\n");
    }
    let report = project.annotate(&[]);
    let paths: Vec<_> = report.iter_items("functions").map(|(path, _)| path).collect();
    assert_eq!(paths, ["builder/a.c", "src/target/b.c"]);
}

#[test]
fn uses_unique_nested_build_script_and_reports_ambiguity() {
    let project = Project::empty();
    let sample = hotlens_tests::get_repository_root().join("tests/projects/c_build_systems");
    project.copy_directory(&sample, "first");
    let first_library = format!("first/{LIBRARY_SOURCE}");
    assert_eq!(
        list_calls(&project.annotate(&["--root", "."]), &first_library, "rotate_left")[0][2],
        "inlined"
    );

    project.copy_directory(&sample, "second");
    let (status, _, stderr) = project.run_hotlens(&["annotate", "--root", ".", &first_library]);
    assert!(status == 1 && stderr.contains("set `compile_commands = \"first\"`"), "{stderr}");
    project.write_file("hotlens.toml", "compile_commands = \"first\"");
    assert_eq!(list_calls(&project.annotate(&[]), &first_library, "rotate_left")[0][2], "inlined");
}
