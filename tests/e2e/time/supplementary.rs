//! Debug information that `dwz` has moved to a supplementary file.

use hotlens_tests::{Project, run_command};

use super::{DWARF_PERF_OPTIONS, check_c_sampling_report, create_built_c_sampling};

/// Records `build/app`, whose shared DWARF is in `build/shared.debug`.
fn record_after_dwz(compiler: &str, dwz_options: &str) -> Project {
    let project = create_built_c_sampling(compiler);
    std::fs::copy(project.get_path("build/app"), project.get_path("build/copy")).unwrap();
    run_command(
        &mut project.create_tool_command(&format!("dwz {dwz_options} -m shared.debug app copy")),
    );
    std::fs::remove_file(project.get_path("build/copy")).unwrap();
    project.run_perf_record(DWARF_PERF_OPTIONS, &["./app"]);
    project
}

#[test]
fn reads_names_from_linked_or_moved_supplementary_file() {
    for (compiler, dwz_options) in [
        ("gcc-12 -O2 -g", "--relative"),
        ("gcc-12 -O2 -gdwarf-4", "--relative"),
        ("gcc-12 -O2 -g", "--relative --dwarf-5"),
    ] {
        eprintln!("{compiler} {dwz_options}");
        let project = record_after_dwz(compiler, dwz_options);
        check_c_sampling_report(&project, &project.annotate(&[]), true);

        std::fs::rename(project.get_path("build/shared.debug"), project.get_path("moved.debug"))
            .unwrap();
        check_c_sampling_report(&project, &project.annotate(&[]), true);

        std::fs::remove_file(project.get_path("moved.debug")).unwrap();
        let (_, _, stderr) = project.run_hotlens(&["top", "--no-compile"]);
        let expected = "build/shared.debug, the supplementary debug file of build/app, is missing";
        assert!(stderr.contains(expected), "{stderr}");
    }
}

#[test]
fn rejects_supplementary_file_of_another_build() {
    let project = record_after_dwz("gcc-12 -O2 -g", "--relative");
    let other = record_after_dwz("gcc-12 -O1 -g", "--relative");
    std::fs::copy(other.get_path("build/shared.debug"), project.get_path("build/shared.debug"))
        .unwrap();
    let (_, _, stderr) = project.run_hotlens(&["top", "--no-compile"]);
    assert!(stderr.contains("is missing or has another id"), "{stderr}");
}
