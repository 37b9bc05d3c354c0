//! Source and header paths in compiler output resolve to the same files for every path form in the
//! build.

use hotlens_tests::Project;
use serde_json::json;

use super::{
    LIBRARY_SOURCE, MAIN_SOURCE, SAMPLE_FLAGS, assert_sample_report, create_sample, list_calls,
    run_script,
};

/// The working directory relative to the root, the root as written in the command, and prefix-map
/// flags.
const PATH_VARIANTS: [(&str, &str, &str); 6] = [
    ("build", "$ROOT", ""),
    ("build/nested", "../..", ""),
    ("../outside", "$ROOT", ""),
    ("../outside", "../link", ""),
    ("build", "$ROOT/../link", "\"-ffile-prefix-map=$ROOT=/remapped\""),
    ("build", "$ROOT", "\"-fdebug-prefix-map=$ROOT=.\""),
];

/// Builds the sample as `app` in `directory`, with `flags`, and returns the commands.
fn build_sample(
    project: &Project,
    compiler: &str,
    (directory, root, mapping): (&str, &str, &str),
    flags: &str,
) -> Vec<(String, String)> {
    let expand = |text: &str| text.replace("$ROOT", project.root.to_str().unwrap());
    std::os::unix::fs::symlink(&project.root, project.get_path("../link")).unwrap();
    // An empty file at the path that clang's remarks use for the real source by default.
    project.write_file(format!("{directory}/{MAIN_SOURCE}"), "");
    let commands = [MAIN_SOURCE, LIBRARY_SOURCE].map(|source| {
        let command = format!(
            "{compiler} {SAMPLE_FLAGS} {flags} {mapping} \"-I{root}/include\" -c \
             \"{root}/{source}\""
        );
        (expand(&format!("{root}/{source}")), expand(&command))
    });
    run_script(
        project,
        &format!(
            "cd {directory}\n{}\n{}\n{compiler} {flags} main.o checksum.o -o app",
            commands[0].1, commands[1].1
        ),
    );
    commands.into()
}

#[test]
fn resolves_paths_in_ir_dumps_and_remarks() {
    for compiler in ["clang-14", "clang-22", "gcc-12"] {
        for variant in PATH_VARIANTS {
            let project = create_sample();
            let directory = variant.0;
            let commands = build_sample(&project, compiler, variant, "-fprofile-generate");
            run_script(&project, &format!("cd {directory} && ./app"));
            let working_directory = project.get_path(directory);
            let entries = commands.iter().map(|(file, command)| {
 json!({"directory": working_directory, "file": file, "command": command}) });
            project.write_file(
                format!("{directory}/compile_commands.json"),
                serde_json::Value::from_iter(entries).to_string(),
            );
            project.write_file("hotlens.toml", format!("compile_commands = '{directory}'"));
            println!("{compiler} {variant:?}");
            assert_sample_report(&project, &project.annotate(&[]));
        }
    }
}

#[test]
fn resolves_dwarf_paths() {
    for compiler in ["clang-22", "gcc-12"] {
        for variant in PATH_VARIANTS {
            let project = create_sample();
            let directory = variant.0;
            project.replace_in_file(MAIN_SOURCE, "= 1000", "= 50000000");
            build_sample(&project, compiler, variant, "-g");
            std::fs::remove_file(project.get_path(format!("{directory}/{MAIN_SOURCE}"))).unwrap();
            run_script(
                &project,
                &format!(
                    "perf record -q --no-buildid-cache -e cpu-clock -o perf.data {directory}/app"
                ),
            );
            let report = project.annotate(&["--no-compile"]);
            assert_eq!(
                list_calls(&report, LIBRARY_SOURCE, "rotate_left")[0][2],
                "inlined",
                "{compiler} {variant:?}"
            );
            assert!(
                report.json["time"]["inProject"].as_f64() > Some(0.5),
                "{compiler} {variant:?}"
            );
        }
    }
}

#[test]
fn resolves_paths_in_optimization_records() {
    for compiler in ["clang-22", "gcc-12"] {
        for variant in PATH_VARIANTS.into_iter().filter(|variant| variant.0.starts_with("build")) {
            let project = create_sample();
            build_sample(&project, compiler, variant, "-g -fsave-optimization-record");
            std::fs::remove_file(project.get_path(format!("{}/{MAIN_SOURCE}", variant.0))).unwrap();
            let report = project.annotate(&["--no-compile"]);
            assert_eq!(
                list_calls(&report, MAIN_SOURCE, "rotate_left")[0][2],
                "inlined",
                "{compiler} {variant:?}"
            );
        }
    }
}
