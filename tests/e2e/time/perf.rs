//! `perf record` modes, and variants of binaries and debug information.

use std::fs;

use hotlens_tests::{Project, run_command};

use super::{
    DEBUG_INFO_COMPILER, DWARF_PERF_OPTIONS, check_c_sampling_report, create_built_c_sampling,
    create_profiled_c_sampling, get_sample_fraction,
};

#[test]
fn reads_every_debug_info_variant_without_compile_commands() {
    for compiler in [
        DEBUG_INFO_COMPILER,
        "clang-14 -O2 -gdwarf-4 -no-pie",
        "clang-22 -O2 -gline-tables-only",
        "clang-22 -O2 -g -gsplit-dwarf -fuse-ld=lld",
        "clang-22 -O2 -g -gz",
        "gcc-12 -O2 -g",
        "gcc-12 -O2 -gdwarf-4 -gsplit-dwarf",
        "gcc-16 -O2 -g -gsplit-dwarf",
    ] {
        eprintln!("{compiler}");
        let project = create_profiled_c_sampling(compiler, DWARF_PERF_OPTIONS);
        check_c_sampling_report(&project, &project.annotate(&[]), true);
        assert!(!project.home.join("cache/hotlens").exists(), "the analysis ran a compiler");
    }
}

#[test]
fn reads_plain_compressed_piped_and_callchain_recordings() {
    let project =
        create_built_c_sampling(&format!("{DEBUG_INFO_COMPILER} -fno-omit-frame-pointer"));
    for (options, has_stacks) in [
        ("-F 2999", false),
        ("-F 2999 -g", true),
        (&format!("{DWARF_PERF_OPTIONS} -z"), true),
        ("-F 2999 --buildid-mmap -d -s", false),
    ] {
        eprintln!("{options}");
        project.run_perf_record(options, &["./app"]);
        check_c_sampling_report(&project, &project.annotate(&[]), has_stacks);
    }
    let piped = run_command(
        project
            .create_tool_command("perf record -N -e cpu-clock -F 2999 -g -o - ./app")
            .env("HOME", &project.home),
    );
    project.write_file("runs/piped", piped.stdout);
    let report = project.annotate(&[]);
    assert_eq!(report.json["time"]["files"][0], "runs/piped");
    check_c_sampling_report(&project, &report, true);
}

#[test]
fn sums_samples_across_processes_but_not_events() {
    let project = create_built_c_sampling(DEBUG_INFO_COMPILER);
    project.run_perf_record(
        "-F 2999 -e page-faults/period=1/",
        &["sh", "-c", "./app 2 & ./app 2; wait"],
    );
    let count_perf_samples = |event: &str| {
        let script = run_command(&mut project.create_tool_command("perf script -F event")).stdout;
        hotlens_tests::decode_utf8(&script).matches(event).count()
    };
    let report = project.annotate(&[]);
    check_c_sampling_report(&project, &report, false);
    assert_eq!(report.json["time"]["samples"], count_perf_samples("cpu-clock"));
    let (_, _, stderr) = project.run_hotlens(&["top", "--event", "cache-misses"]);
    assert!(stderr.contains("has no event cache-misses, only: cpu-clock, page-faults"), "{stderr}");
}

#[test]
fn symbolizes_shared_library() {
    let project = Project::from_sample("c_sampling");
    run_command(&mut project.create_tool_command(&format!(
        "{DEBUG_INFO_COMPILER} -shared -fPIC ../src/stir.c -o libstir.so"
    )));
    run_command(&mut project.create_tool_command(&format!(
        "{DEBUG_INFO_COMPILER} ../src/main.c -L. -lstir -Wl,-rpath,$ORIGIN -o app"
    )));
    project.run_perf_record(DWARF_PERF_OPTIONS, &["./app"]);
    check_c_sampling_report(&project, &project.annotate(&[]), true);
}

#[test]
fn reads_lto_inline_decisions_from_binary() {
    for compiler in ["clang-22 -O2 -g -flto -fuse-ld=lld", "gcc-12 -O2 -g -flto"] {
        let project = Project::from_sample("c_sampling");
        project.replace_in_file(
            "src/stir.c",
            "unsigned stir",
            "__attribute__((always_inline)) unsigned stir",
        );
        project.write_compile_commands(compiler);
        project.build(compiler);
        project.run_perf_record("-F 2999", &["./app"]);
        let report = project.annotate(&[]);
        assert_eq!(report.get_call("stir")["compiler"]["verdict"], "inlined", "{compiler}");
        assert!(get_sample_fraction(&report, report.get_function("heavy"), "totalSamples") > 0.5);
    }
}

#[test]
fn finds_moved_binaries_and_separate_debug_info() {
    let project = create_profiled_c_sampling(
        &format!("{DEBUG_INFO_COMPILER} -gsplit-dwarf -Wl,--build-id"),
        DWARF_PERF_OPTIONS,
    );
    let before = project.annotate(&[]).json;
    for step in [
        "llvm-dwp-22 -e app -o app.dwp",
        "rm main.dwo stir.dwo",
        "objcopy --only-keep-debug app symbols.debug",
        "objcopy --strip-all --add-gnu-debuglink=symbols.debug app",
        "mkdir ../dist",
        "mv app ../dist/renamed",
        "mv app.dwp ../dist/renamed.dwp",
    ] {
        run_command(&mut project.create_tool_command(step));
        let report = project.annotate(&[]);
        assert!(
            step.starts_with("mv app ") || report.json == before && report.stderr.is_empty(),
            "{step}: {}",
            report.stderr
        );
    }

    let relocated = Project::empty();
    relocated.copy_directory(&project.root, "");
    fs::remove_dir_all(&project.root).unwrap();
    assert_eq!(relocated.annotate(&[]).json, before);
}

/// Test machines may lack branch recording hardware, so synthetic branch stacks are added to real
/// samples.
#[test]
fn derives_frequencies_from_branch_stacks() {
    const BRANCH_STACK: u64 = 1 << 11;
    const PERF_RECORD_SAMPLE: u8 = 9;
    const PERF_RECORD_HEADER_ATTR: u8 = 64;
    let project = create_profiled_c_sampling(
        &format!("{DEBUG_INFO_COMPILER} -no-pie -fno-unroll-loops"),
        "-F 2999",
    );
    project.write_compile_commands(DEBUG_INFO_COMPILER);
    let listing = hotlens_tests::decode_utf8(
        &run_command(
            &mut project
                .create_tool_command("objdump -d --no-show-raw-insn --disassemble=stir app"),
        )
        .stdout,
    );
    let code: Vec<(u64, &str)> = listing
        .lines()
        .filter_map(|line| {
            let (address, instruction) = line.trim().split_once(":\t")?;
            Some((u64::from_str_radix(address, 16).ok()?, instruction))
        })
        .collect();
    let parse_jump_target = |instruction: &str| {
        u64::from_str_radix(instruction.strip_prefix('j')?.split_whitespace().nth(1)?, 16).ok()
    };
    let back_edge = code
        .iter()
        .find_map(|&(from, instruction)| {
            Some([from, parse_jump_target(instruction).filter(|&to| to < from)?])
        })
        .unwrap();
    let exit = code.iter().find(|(_, instruction)| instruction.starts_with("ret")).unwrap().0;
    // Newest first: a call in which the loop ran five times.
    let branches = [[exit, 0], back_edge, back_edge, back_edge, back_edge, [0, code[0].0]];

    let piped = run_command(
        project
            .create_tool_command("perf record -N -e cpu-clock -F 2999 -o - ./app 1")
            .env("HOME", &project.home),
    )
    .stdout;
    let mut rewritten = piped[..16].to_vec();
    let mut rest = &piped[16..];
    while let [kind, _, _, _, _, _, low, high, ..] = *rest {
        let mut record =
            rest.split_off(..usize::from(u16::from_le_bytes([low, high]))).unwrap().to_vec();
        if kind == PERF_RECORD_HEADER_ATTR {
            record[8 + 25] |= (BRANCH_STACK >> 8) as u8;
            record[8 + 72] = 1 << 3;
        } else if kind == PERF_RECORD_SAMPLE {
            let words = branches.iter().flat_map(|&[from, to]| [from, to, 0]);
            record.extend(
                [branches.len() as u64].into_iter().chain(words).flat_map(u64::to_le_bytes),
            );
            let size = record.len() as u16;
            record[6..8].copy_from_slice(&size.to_le_bytes());
        }
        rewritten.extend(record);
    }
    project.write_file("build/perf.data", rewritten);
    let script = hotlens_tests::decode_utf8(
        &run_command(&mut project.create_tool_command("perf script -i perf.data -F brstack"))
            .stdout,
    );
    assert!(
        script.contains(&format!("{:#x}/{:#x}", back_edge[0], back_edge[1])),
        "perf script does not list the synthetic back edge"
    );
    let report = project.annotate(&[]);
    let frequency = report.get_line(&project, super::STIR_SOURCE, "value = (value")["frequency"]
        .as_f64()
        .unwrap();
    assert!((4.0..6.0).contains(&frequency), "{frequency}");
}

#[test]
fn recovers_caller_of_frameless_leaf_in_callchain() {
    let project = Project::from_sample("c_sampling");
    project.replace_in_file(
        super::STIR_SOURCE,
        "volatile char room[256];\n  room[value % 256] = 0;",
        "",
    );
    project.build("gcc-12 -O2 -g -fno-omit-frame-pointer");
    project.run_perf_record("-F 2999 -g", &["./app"]);
    let report = project.annotate(&[]);
    assert!(
        get_sample_fraction(
            &report,
            report.get_line(&project, crate::MAIN_SOURCE, "stir(value, 48)"),
            "totalSamples"
        ) > 0.5
    );
    assert!(get_sample_fraction(&report, report.get_function("heavy"), "totalSamples") > 0.5);
}
