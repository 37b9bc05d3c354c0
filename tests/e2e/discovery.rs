//! Build discovery and profile selection.

use hotlens_tests::{Project, run_command};
use serde_json::{Value, json};

use crate::{
    INSTRUMENTING_COMPILER, MAIN_SOURCE, PLAIN_COMPILER, PROFILE_PATH, create_built_c_basic,
    create_profiled_c_basic,
};

fn get_iteration_count(project: &Project, arguments: &[&str]) -> Value {
    project.annotate(arguments).get_function("digits")["count"].clone()
}

#[test]
fn merges_raw_profiles_per_directory_and_selects_newest() {
    let project = create_built_c_basic();
    project.record_profile("old/a.profraw", &["7"]);
    project.record_profile("build/first.profraw", &["100"]);
    project.record_profile("build/no-extension", &["20"]);
    std::os::unix::fs::symlink("first.profraw", project.get_path("build/latest.profraw")).unwrap();
    assert_eq!(get_iteration_count(&project, &[]), 120);

    run_command(
        &mut project.create_tool_command("llvm-profdata-22 merge first.profraw -o merged.profdata"),
    );
    assert_eq!(get_iteration_count(&project, &[]), 100);
    assert_eq!(
        get_iteration_count(&project, &["--profile", "old", "--profile", "build/merged.profdata"]),
        107
    );
    assert_eq!(get_iteration_count(&project, &["--profile", "build"]), 120);

    project.write_file("hotlens.toml", "profiles = ['old/a.profraw']");
    assert_eq!(get_iteration_count(&project, &[]), 7);
}

#[test]
fn merges_shared_library_profile_with_executable_profile() {
    let project = create_built_c_basic();
    run_command(&mut project.create_tool_command(&format!(
        "{INSTRUMENTING_COMPILER} -shared -fPIC ../src/table.c -o libtable.so"
    )));
    run_command(
        &mut project
            .create_tool_command(&format!("{INSTRUMENTING_COMPILER} main.o ./libtable.so -o app")),
    );
    project.record_profile("build/%m.profraw", &[]);
    let report = project.annotate(&[]);
    assert_eq!(report.json["profile"]["files"].as_array().unwrap().len(), 2);
    assert_eq!(
        ["main", "table_add", "slot_of"].map(|name| &report.get_function(name)["count"]),
        [1, 1000, 2000]
    );
}

#[test]
fn distinguishes_main_functions_of_different_programs() {
    let project = Project::empty();
    for name in ["first", "second"] {
        project.write_file(
            format!("{name}.c"),
            format!(
                "__attribute__((noinline)) int {name}(volatile int x) {{ return x; }}\n\
                 int main(void) {{ return {name}(0); }}\n"
            ),
        );
    }
    project.write_compile_commands(PLAIN_COMPILER);
    run_command(
        &mut project.create_tool_command(&format!("{INSTRUMENTING_COMPILER} ../second.c -o app")),
    );
    project.record_profile(PROFILE_PATH, &[]);
    let report = project.annotate(&[]);
    let mains: Vec<_> = report
        .iter_items("functions")
        .filter(|(_, function)| function["name"] == "main")
        .map(|(path, main)| json!([path, main["count"]]))
        .collect();
    assert_eq!(mains, [json!(["first.c", null]), json!(["second.c", 1])]);
    assert_eq!(project.annotate(&["first.c"]).get_function("main")["count"], json!(null));
}

#[test]
fn matches_profile_built_with_different_source_paths() {
    let project = create_built_c_basic();
    for source_directory in [project.get_path("src"), "./src".into()] {
        let sources = ["main.c", "table.c"].map(|file| source_directory.join(file));
        run_command(
            project
                .create_tool_command(INSTRUMENTING_COMPILER)
                .current_dir(&project.root)
                .args(sources)
                .args(["-o", "build/app"]),
        );
        project.record_profile(PROFILE_PATH, &[]);
        assert_eq!(get_iteration_count(&project, &[]), 1000);
    }
}

#[test]
fn analyzes_with_default_flags_or_flags_file() {
    let project = create_profiled_c_basic();
    std::fs::remove_file(project.get_path("build/compile_commands.json")).unwrap();
    project.write_file("hotlens.toml", "compiler = 'clang-22'");
    assert_eq!(get_iteration_count(&project, &[MAIN_SOURCE]), 1000);

    project.replace_in_file(MAIN_SOURCE, "#include <stdio.h>", "#include HEADER");
    project.write_file("compile_flags.txt", "-O2\r\n-DHEADER=<stdio.h>\r\n");
    assert_eq!(project.annotate(&[]).get_function("slot_of")["count"], 2000);
}

#[test]
fn analyzes_cmake_build_without_configuration() {
    let project = Project::from_sample("cxx_classes");
    let cmake_lists = "cmake_minimum_required(VERSION 3.16)\nproject(shapes CXX)\n\
                       set(CMAKE_CXX_STANDARD 17)\nadd_executable(app main.cpp shapes.cpp)\n\
                       target_precompile_headers(app PRIVATE <vector>)\n";
    project.write_file("CMakeLists.txt", cmake_lists);
    let options = "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DCMAKE_BUILD_TYPE=RelWithDebInfo \
                   -DCMAKE_CXX_FLAGS=-fprofile-generate";
    run_command(
        &mut project
            .create_tool_command(&format!("cmake .. -DCMAKE_CXX_COMPILER=clang++-22 {options}")),
    );
    run_command(&mut project.create_tool_command("cmake --build ."));
    project.record_profile(PROFILE_PATH, &[]);
    let report = project.annotate(&[]);
    assert_eq!((&*report.stderr, &report.get_function("checked")["count"]), ("", &json!(600)));
}

#[test]
fn accepts_bom_crlf_latin1_and_symlinked_root() {
    let project = create_profiled_c_basic();
    let expected = project.annotate(&[]).json;

    let add_bom_and_crlf = |text: String| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    project.write_file(MAIN_SOURCE, add_bom_and_crlf(project.read_file(MAIN_SOURCE)));
    project.write_file(
        "src/table.c",
        [project.read_file("src/table.c").as_bytes(), b"/* caf\xe9 */"].concat(),
    );
    let create_entry = |file: &str| {
        let command = format!("ccache {PLAIN_COMPILER} -c \"{file}\"");
        json!({"directory": ".", "file": file, "command": command})
    };
    let entries = json!([
        create_entry("../src/main.c"),
        create_entry("../src/table.c"),
        create_entry("../src/main.c")
    ]);
    std::fs::remove_file(project.get_path("build/compile_commands.json")).unwrap();
    project.write_file("out/commands.json", add_bom_and_crlf(format!("{entries:#}")));
    project.write_file(
        "hotlens.toml",
        add_bom_and_crlf("# café\ncompile_commands = 'out/commands.json'\n".into()),
    );
    let link = project.home.join("link");
    std::os::unix::fs::symlink(&project.root, &link).unwrap();
    assert_eq!(project.annotate(&["--root", link.to_str().unwrap()]).json, expected);
}
