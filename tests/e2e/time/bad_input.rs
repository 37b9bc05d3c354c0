//! An invalid sample profile is reported with its cause, and never produces incorrect values.

use hotlens_engine::hash_u64;
use hotlens_tests::{Project, run_command};

use super::{
    DEBUG_INFO_COMPILER, DWARF_PERF_OPTIONS, STIR_SOURCE, check_c_sampling_report,
    create_profiled_c_sampling,
};
use crate::MAIN_SOURCE;

#[track_caller]
fn assert_profile_rejected(project: &Project, cause: &str) {
    let (status, output, stderr) = project.run_hotlens(&["top", "--no-compile"]);
    assert!(status == 1 && output.is_empty() && stderr.contains(cause), "{stderr}");
}

#[test]
fn rejects_rebuilt_binary_with_or_without_build_id() {
    for options in ["-F 2999", "-F 2999 -z"] {
        let project = create_profiled_c_sampling(DEBUG_INFO_COMPILER, options);
        project.build(&format!("{DEBUG_INFO_COMPILER} -O1"));
        assert_profile_rejected(
            &project,
            "build/perf.data was recorded with another build of build/app",
        );
        std::fs::remove_file(project.get_path("build/app")).unwrap();
        assert_profile_rejected(&project, "build/app, which no longer exists");
    }
}

#[test]
fn ignores_samples_of_modified_source() {
    for compiler in [DEBUG_INFO_COMPILER, "gcc-12 -O2 -g"] {
        let project = create_profiled_c_sampling(compiler, "-F 2999");
        project.replace_in_file(STIR_SOURCE, "unsigned stir", "\nunsigned stir");
        let report = project.annotate(&[]);
        assert!(
            report.stderr.contains("is not used for src/stir.c, which has changed"),
            "{}",
            report.stderr
        );
        assert!(report.iter_items("lines").all(|(path, _)| path == MAIN_SOURCE));
    }
}

#[test]
fn reports_missing_debug_info_and_frame_pointers() {
    assert_profile_rejected(
        &create_profiled_c_sampling("clang-22 -O2", "-F 2999"),
        "build/app, which has no debug information for this project's sources. Build it with -g",
    );

    let project = create_profiled_c_sampling(DEBUG_INFO_COMPILER, "-F 2999 -g");
    let mut report = project.annotate(&[]);
    assert!(
        std::mem::take(&mut report.stderr)
            .contains("app has no frame pointers. Build it with -fno-omit-frame-pointer")
    );
    check_c_sampling_report(&project, &report, false);

    let project =
        create_profiled_c_sampling(&format!("{DEBUG_INFO_COMPILER} -gsplit-dwarf"), "-F 2999");
    project.remove_files_with_extension("dwo");
    assert!(project.annotate(&[]).stderr.contains(".dwo is missing"));
}

#[test]
fn distinguishes_missing_debug_info_from_build_mismatch() {
    let project = create_profiled_c_sampling("gcc-12 -O2", "-F 2999");
    let (_, output, _) = project.run_hotlens(&["doctor"]);
    assert!(output.contains("build/perf.data: not used"), "{output}");
    assert!(output.contains("Build it with -g"), "{output}");
}

#[test]
fn reports_insufficient_samples() {
    let project = create_profiled_c_sampling(DEBUG_INFO_COMPILER, "-c 50000000");
    let (_, output, stderr) = project.run_hotlens(&["top"]);
    assert!(
        stderr.contains("too few for significant results") && output.contains("too few  src/"),
        "{stderr}{output}"
    );
}

#[test]
fn reports_truncated_or_corrupt_perf_data() {
    let project = create_profiled_c_sampling(DEBUG_INFO_COMPILER, DWARF_PERF_OPTIONS);
    let original = std::fs::read(project.get_path("build/perf.data")).unwrap();
    for length in [12, 100, 300, original.len() / 2] {
        project.write_file("build/perf.data", &original[..length]);
        assert_profile_rejected(&project, "build/perf.data is truncated");
    }
    for start in
        (8..1500).step_by(23).chain((original.len() - 6000..original.len() - 8).step_by(211))
    {
        let mut corrupted = original.clone();
        corrupted[start..start + 4].fill(0xff);
        project.write_file("build/perf.data", corrupted);
        let (status, _, stderr) = project.run_hotlens(&["top", "--no-compile"]);
        assert!(status <= 1 && !stderr.contains("panicked"), "offset {start}: {stderr}");
    }

    run_command(&mut project.create_tool_command("rm perf.data"));
    let mut unfinished = original;
    unfinished[48..56].fill(0);
    project.write_file("build/perf.data", unfinished);
    assert_profile_rejected(&project, "is still being written");
}

#[test]
fn does_not_panic_on_corrupt_profiles_or_binary() {
    let project = create_profiled_c_sampling("gcc-12 -O2 -g", DWARF_PERF_OPTIONS);
    project.write_compile_commands(DEBUG_INFO_COMPILER);
    project.write_file(
        "../home/auto.txt",
        "main:1620:0\n 4: 100 heavy:100\n 6: twist:1400\n  2.2: 100\n",
    );
    run_command(
        project
            .create_tool_command("./app")
            .env("LD_PRELOAD", "libprofiler.so.0")
            .env("CPUPROFILE", "../../home/legacy"),
    );
    for step in [
        "valgrind --tool=callgrind --callgrind-out-file=../../home/callgrind ./app 0",
        "llvm-profdata-22 merge --sample --extbinary ../../home/auto.txt -o ../../home/afdo",
        "go tool pprof -proto -output=../../home/pprof.gz app ../../home/legacy",
        "gunzip ../../home/pprof.gz",
    ] {
        run_command(project.create_tool_command(step).env("HOME", &project.home));
    }
    let profiles = ["../home/callgrind", "../home/afdo", "../home/auto.txt", "../home/pprof"];
    for (file, profile) in
        profiles.map(|file| (file, file)).into_iter().chain([("build/app", "build/perf.data")])
    {
        let original = std::fs::read(project.get_path(file)).unwrap();
        for iteration in 0..80 {
            let mut corrupted = original.clone();
            let offset = (hash_u64(iteration) % original.len() as u64) as usize;
            if iteration % 4 == 0 {
                corrupted.truncate(offset)
            } else {
                corrupted[offset] = hash_u64(iteration << 8) as u8
            }
            project.write_file(file, corrupted);
            let (status, _, stderr) = project.run_hotlens(&["annotate", "--profile", profile]);
            assert!(
                status <= 1 && !stderr.contains("panicked"),
                "{file}, iteration {iteration}: {stderr}"
            );
        }
    }
}

#[test]
fn attributes_samples_to_sources_with_bom_crlf_and_latin1() {
    for compiler in [DEBUG_INFO_COMPILER, "gcc-12 -O2 -g"] {
        let project = Project::from_sample("c_sampling");
        project.write_file(
            MAIN_SOURCE,
            format!("\u{feff}{}", project.read_file(MAIN_SOURCE).replace('\n', "\r\n")),
        );
        project.write_file(
            STIR_SOURCE,
            [b"/* caf\xe9 */ ", project.read_file(STIR_SOURCE).as_bytes()].concat(),
        );
        // Builds through a symlink, so the debug information contains the symlink's path.
        let link = project.home.join("link");
        std::os::unix::fs::symlink(&project.root, &link).unwrap();
        run_command(
            project
                .create_tool_command(compiler)
                .args([MAIN_SOURCE, STIR_SOURCE].map(|file| link.join(file)))
                .args(["-o", "app"]),
        );
        project.run_perf_record(DWARF_PERF_OPTIONS, &["./app"]);
        check_c_sampling_report(&project, &project.annotate(&[]), true);
        assert!(project.run_hotlens_ok(&["annotate", STIR_SOURCE]).contains("%  8 │"));
    }
}
