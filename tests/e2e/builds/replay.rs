//! Every valid command is replayed, and no replay writes to the project.

use hotlens_tests::Project;
use serde_json::{Value, json};

use super::{
    LIBRARY_SOURCE, MAIN_SOURCE, SAMPLE_FLAGS, assert_sample_report, create_sample, list_calls,
    run_script, write_database,
};

fn create_profiled_sample(compiler: &str) -> Project {
    let project = create_sample();
    let command = format!("{compiler} {SAMPLE_FLAGS} -Iinclude -fprofile-generate");
    run_script(
        &project,
        &format!(
            "{command} -c {MAIN_SOURCE} {LIBRARY_SOURCE} && {command} main.o checksum.o -o app && \
             ./app"
        ),
    );
    project
}

/// `prefix` is the part of each command that precedes `-c`.
fn check_command(project: &Project, prefix: &str) {
    let [main, library] =
        [MAIN_SOURCE, LIBRARY_SOURCE].map(|source| format!("{prefix} -c {source}"));
    write_database(project, &[(MAIN_SOURCE, &main), (LIBRARY_SOURCE, &library)]);
    let before = project.read_all_files();
    println!("{prefix}");
    assert_sample_report(project, &project.annotate(&[]));
    assert!(project.read_all_files() == before, "{prefix} wrote to the project");
}

#[test]
fn parses_launchers_environment_variables_and_option_values() {
    let project = create_profiled_sample("gcc-12");
    let forwarded_outputs = "-Xpreprocessor -MF -Xpreprocessor b.d";
    for prefix in [
        format!("/opt/remote/launch --pool=a gcc-12 {SAMPLE_FLAGS} -I include -D NAME=src/main.c"),
        format!("env -u UNUSED CPATH=include DEPENDENCIES_OUTPUT=a.d gcc-12 {SAMPLE_FLAGS}"),
        format!("gcc-12 -O2 -Wp,-Iinclude,-MD,a.d,-DCHECKSUM_SEED=7 {forwarded_outputs} -da"),
    ] {
        check_command(&project, &prefix);
    }
}

#[test]
fn removes_output_flags_forwarded_to_frontend() {
    let project = create_profiled_sample("clang-22");
    project.write_file("options.cfg", "# The include path\n-I<CFGDIR>/include -MD -MF a.d\n");
    let outputs = "-Xclang -opt-record-file -Xclang a.yaml -Xclang -stats-file=a.stats -Xclang \
                   -ftime-trace=a.json";
    check_command(&project, &format!("clang-22 --config=./options.cfg {SAMPLE_FLAGS} {outputs}"));
}

#[test]
fn blocks_compiler_writes_to_project() {
    let project = create_profiled_sample("clang-22");
    std::os::unix::fs::symlink(&project.root, project.get_path("../link")).unwrap();
    let attempts = "case \"$*\" in *' src/main.c'*) touch new ../link/other; echo >>src/main.c; rm \
                    app; mkdir directory;; esac 2>/dev/null";
    let compiler = project.create_spy_compiler(&format!("{attempts}\nexec clang-22 \"$@\""));
    check_command(&project, &format!("{compiler} {SAMPLE_FLAGS} -Iinclude"));
    assert!(!project.get_path("directory").exists());
    assert!(
        project.read_spy_invocations().iter().any(|invocation| invocation.contains(" src/main.c"))
    );
}

#[test]
fn replays_unity_build_for_entries_of_included_files() {
    let project = create_sample();
    project.write_file(
        "unity.c",
        format!("#include \"{MAIN_SOURCE}\"\n#include \"{LIBRARY_SOURCE}\"\n"),
    );
    let command = format!("clang-22 {SAMPLE_FLAGS} -Iinclude -fprofile-generate unity.c -o app");
    run_script(&project, &format!("{command} && ./app"));
    write_database(&project, &[(MAIN_SOURCE, &command), (LIBRARY_SOURCE, &command)]);
    let report = project.annotate(&[]);
    assert_eq!(report.get_function("update_checksum")["count"], 1250);
    assert_eq!(
        list_calls(&report, MAIN_SOURCE, "update_checksum")[0],
        json!([1000, true, "inlined"])
    );
}

#[test]
fn reads_header_instead_of_precompiled_header() {
    let cmake = "echo 'target_precompile_headers(app PRIVATE include/checksum.h)' >>CMakeLists.txt
        cmake -B build -DCMAKE_C_FLAGS='-O2 -fprofile-generate' && cmake --build build";
    let meson = "mkdir pch && echo '#include <checksum.h>' >pch/all.h
        sed -i \"s|link_with|c_pch: 'pch/all.h', link_with|\" meson.build
        meson setup build --buildtype=release -Db_pgo=generate && meson compile -C build";
    for (compiler, script) in
        [("gcc-12", cmake), ("clang-22", cmake), ("gcc-12", meson), ("clang-22", meson)]
    {
        let project = create_sample();
        project.replace_in_file(MAIN_SOURCE, "#include <checksum.h>", "");
        run_script(&project, &format!("export CC={compiler}\n{script} && build/app"));
        println!("{compiler}: {script}");
        assert_sample_report(&project, &project.annotate(&[]));

        // The precompiled header is stale now.
        project.replace_in_file("include/checksum.h", "static inline", "\n\nstatic inline");
        let report = project.annotate(&[]);
        let functions = report
            .iter_items("functions")
            .filter(|(_, function)| function["name"] == "rotate_left");
        let lines: Value = functions.map(|(_, function)| function["line"].clone()).collect();
        assert_eq!(lines, json!([project.find_line("include/checksum.h", "static inline")]));
    }
}

#[test]
fn replays_header_modules_without_module_cache() {
    let project = create_profiled_sample("clang-22");
    project.write_file(
        "include/module.modulemap",
        "module checksum { header \"checksum.h\" export * }\n",
    );
    check_command(
        &project,
        &format!("clang-22 {SAMPLE_FLAGS} -Iinclude -fmodules -fmodules-cache-path=modules"),
    );
}

#[test]
fn rebuilds_cpp20_modules_from_source() {
    let project = Project::empty();
    project.write_file(
        "bits.cppm",
        "export module math:bits;\nexport volatile int sink;\nexport inline int halve(int x) {\n  \
         sink = x;\n  return x / 2;\n}\n",
    );
    project.write_file(
        "math.cpp",
        "export module math;\nexport import :bits;\nexport void store(int x) {\n  \
         if (x % 4 == 0)\n    halve(x);\n}\n",
    );
    project.write_file(
        "main.cpp",
        "import math;\nint main() {\n  for (int x = 0; x < 1000; x++) {\n    store(x);\n    \
         halve(x);\n  }\n}\n",
    );
    let compiler = "clang++-22 -std=c++20 -O2 -fprofile-generate -fprebuilt-module-path=build -c";
    let commands = [
        ("bits.cppm", format!("{compiler} bits.cppm -fmodule-output=build/math-bits.pcm")),
        ("math.cpp", format!("{compiler} -x c++-module math.cpp -fmodule-output=build/math.pcm")),
        ("main.cpp", format!("{compiler} main.cpp -fmodule-file=math=build/math.pcm")),
    ];
    for (_, command) in &commands {
        run_script(&project, command);
    }
    run_script(&project, "clang++-22 -fprofile-generate *.o -o app && ./app");
    write_database(&project, &commands.each_ref().map(|(file, command)| (*file, command.as_str())));
    let get_halve = || {
        let report = project.annotate(&[]);
        assert_eq!(report.stderr, "");
        let functions = report.iter_items("functions").filter(|(path, function)| {
            *path == "bits.cppm" && function["count"].as_u64() > Some(1)
        });
        functions
            .map(|(_, function)| json!([function["line"], function["count"]]))
            .collect::<Value>()
    };
    assert_eq!(get_halve(), json!([[3, 1250]]));

    project.replace_in_file("bits.cppm", "export inline", "// a comment\nexport inline");
    project.remove_files_with_extension("pcm");
    assert_eq!(get_halve(), json!([[4, 1250]]));
}

#[test]
fn reports_counts_and_inline_decisions_for_clang_coverage() {
    let project = create_sample();
    run_script(
        &project,
        "cmake -B build -DCMAKE_C_COMPILER=clang-22 -DCMAKE_C_FLAGS='-O2 --coverage' && cmake \
         --build build && build/app",
    );
    let report = project.annotate(&[]);
    assert_eq!(report.stderr, "");
    assert_eq!(report.get_line(&project, MAIN_SOURCE, "(checksum, value)")["count"], 1000);
    assert_eq!(list_calls(&report, LIBRARY_SOURCE, "rotate_left")[0][2], "inlined");
    assert!(report.json["omissions"][0].as_str().unwrap().starts_with("Calls have no counts"));
}

/// A cold call that clang and GCC inline only without a profile.
const COLD_CALL: &str = "volatile int sink, limit = 100000;
static inline void mix(int x) { sink = x; sink += x * 3; sink ^= x >> 2; sink -= x * 7; sink |= x; \
    sink += 9; sink *= x; sink -= 5; sink ^= 77; sink += x; sink |= 3; }
void (*volatile keeps_mix)(int) = mix;
__attribute__((noinline)) void step(int x) { if (x < 0) mix(x + 1); mix(x); }
int main(void) { for (int x = 0; x < limit; x++) step(x); }
";

#[test]
fn applies_no_profile_use_and_profile_dir_flags() {
    let get_inline_decision = |project: &Project, command: &str| {
        write_database(project, &[("a.c", &format!("{command} -O2 -c a.c -o a.o"))]);
        list_calls(&project.annotate(&[]), "a.c", "mix")[0][2].clone()
    };
    let project = Project::empty();
    project.write_file("a.c", COLD_CALL);
    run_script(
        &project,
        "clang-22 -O2 -Dinline= -fprofile-generate a.c -o app && ./app && llvm-profdata-22 merge \
         *.profraw -o a.profdata",
    );
    assert_eq!(
        get_inline_decision(&project, "clang-22 -Dinline= -fprofile-use=a.profdata"),
        "not-inlined"
    );
    assert_eq!(
        get_inline_decision(
            &project,
            "clang-22 -Dinline= -fprofile-use=a.profdata -fno-profile-use"
        ),
        "inlined"
    );

    let command = "gcc-12 -fprofile-use -fprofile-dir=profiles";
    assert_eq!(get_inline_decision(&project, command), "inlined");
    run_script(
        &project,
        "gcc-12 -O2 -fprofile-generate -fprofile-dir=profiles -c a.c -o a.o && gcc-12 \
         -fprofile-generate a.o -o app && ./app",
    );
    assert_eq!(get_inline_decision(&project, command), "not-inlined");
}
