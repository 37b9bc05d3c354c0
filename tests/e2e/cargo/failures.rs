//! A crate that lacks hints is reported with its name and the cause.

use std::fs;
use std::fs::File;
use std::path::PathBuf;

use hotlens_project::fs::walk::list_files;
use hotlens_tests::Project;

use super::LIBRARY_SOURCE;

fn list_cache_files(project: &Project, extension: &str) -> Vec<PathBuf> {
    let mut files = list_files(&project.home.join("cache"), usize::MAX, |_| true);
    files.retain(|path| path.extension().is_some_and(|actual| actual == extension));
    assert!(!files.is_empty(), "no .{extension} file in the cache");
    files
}

/// Asserts that `hotlens annotate` reports `cause` for each of `crate_names`. Returns its standard
/// error.
#[track_caller]
fn assert_crates_reported(project: &Project, crate_names: &[&str], cause: &str) -> String {
    let (_, _, stderr) = project.run_hotlens(&["annotate"]);
    for name in crate_names {
        assert!(stderr.contains(&format!("Crate {name} lacks hints: {cause}")), "{stderr}");
    }
    stderr
}

fn configure_wrapper(project: &Project, script: &str) {
    let wrapper = project.create_spy_compiler(script);
    project.write_file(".cargo/config.toml", format!("build.rustc-wrapper = '{wrapper}'"));
}

#[test]
fn reports_unreadable_or_missing_analysis_with_fix() {
    let project = Project::from_sample("rust_workspace");
    assert_eq!(project.annotate(&[]).stderr, "");
    let analyses = list_cache_files(&project, "analysis");

    for path in &analyses {
        fs::write(path, "").unwrap();
    }
    assert_crates_reported(&project, &["ledger", "money"], "its analysis is unreadable");

    for path in &analyses {
        fs::remove_file(path).unwrap();
    }
    let stderr = assert_crates_reported(
        &project,
        &["ledger", "money"],
        "cargo built it, but its analysis is missing",
    );

    let fix_pattern = regex::Regex::new(r"Delete (\S+) to rebuild").unwrap();
    fs::remove_dir_all(&fix_pattern.captures(&stderr).unwrap()[1]).unwrap();
    assert_eq!(project.annotate(&[]).stderr, "");
}

#[test]
fn reports_unresolvable_source_paths() {
    let project = Project::from_sample("rust_workspace");
    configure_wrapper(&project, r#"exec "$@" "--remap-path-prefix=$PWD=/hidden""#);
    let cause = "rustc reports source paths that match no file, such as /hidden/";
    assert_crates_reported(&project, &["ledger", "money"], cause);
}

#[test]
fn reports_compile_without_ir_dumps() {
    let project = Project::from_sample("rust_workspace");
    let drop_llvm_options = r#"for argument; do
        shift
        case $argument in -Cllvm-args=*) ;; *) set -- "$@" "$argument" ;; esac
    done
    exec "$@""#;
    configure_wrapper(&project, drop_llvm_options);
    assert_crates_reported(&project, &["ledger", "money"], "rustc printed no LLVM IR");
}

#[test]
fn reports_source_change_with_unchanged_mtime() {
    let project = Project::from_sample("rust_workspace");
    let path = project.get_path(LIBRARY_SOURCE);
    let modified = path.metadata().unwrap().modified().unwrap();
    assert_eq!(project.annotate(&[]).stderr, "");

    project.replace_in_file(LIBRARY_SOURCE, "cents.min(30)", "cents.min(31)");
    File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
    assert_crates_reported(&project, &["money"], &format!("{} has changed", path.display()));

    project.write_file(LIBRARY_SOURCE, project.read_file(LIBRARY_SOURCE));
    assert_eq!(project.annotate(&[]).stderr, "");
}

#[test]
fn ignores_empty_and_build_time_crates() {
    let project = Project::from_sample("rust_workspace");
    fs::remove_file(project.get_path("Cargo.lock")).unwrap();
    for (name, library) in [("empty", ""), ("macros", "proc-macro = true")] {
        let manifest = format!("[package]\nname = '{name}'\nedition = '2024'\n[lib]\n{library}");
        project.write_file(format!("{name}/Cargo.toml"), manifest);
        project.write_file(format!("{name}/src/lib.rs"), "");
        let dependency = format!("[dependencies]\n{name} = {{ path = '{name}' }}");
        project.replace_in_file("Cargo.toml", "[dependencies]", &dependency);
    }
    project.write_file("build.rs", "fn main() {}");
    assert_eq!(project.annotate(&[]).stderr, "");
    for (rustflags, command) in
        [("-Cinstrument-coverage", "test --workspace"), ("-Cprofile-generate", "run")]
    {
        project.remove_files_with_extension("profraw");
        project.run_cargo(rustflags, command);
        let stderr = project.annotate(&[]).stderr;
        assert!(!stderr.contains("lacks hints"), "{stderr}");
    }
}
