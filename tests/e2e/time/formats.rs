//! Callgrind, pprof and LLVM sample profiles, each compared with its reference tool.

use std::collections::BTreeMap;

use hotlens_tests::build_cache::build_cached;
use hotlens_tests::corpus::Program;
use hotlens_tests::project::Report;
use hotlens_tests::{Project, decode_utf8, run_command};
use regex::Regex;

use super::{DEBUG_INFO_COMPILER, STIR_SOURCE, check_c_sampling_report, create_built_c_sampling};
use crate::MAIN_SOURCE;

fn parse_number(digits: &str) -> u64 {
    digits.replace(',', "").parse().unwrap()
}

/// Returns the self samples by file name and line.
fn collect_self_samples(report: &Report) -> BTreeMap<(String, u64), u64> {
    let lines = report.iter_items("lines").filter_map(|(path, line)| {
        let samples = line["selfSamples"].as_u64().filter(|&samples| samples > 0)?;
        Some(((path.rsplit('/').next()?.to_owned(), line["line"].as_u64()?), samples))
    });
    lines.collect()
}

#[test]
fn callgrind_costs_match_callgrind_annotate() {
    let project = Program::Lua.unpack();
    build_cached(&project, &(Program::Lua.get_compiler_command("gcc-12") + " -O2 -g"));
    let total = Regex::new(r"([\d,]+) +PROGRAM TOTALS").unwrap();
    let calls = Regex::new(r"(?m)^ *([\d,]+) +=> .*:luaL_openlibs \(1x\)").unwrap();
    for options in ["--compress-pos=no", "--dump-instr=yes --collect-jumps=yes --cache-sim=yes"] {
        run_command(&mut project.create_tool_command(&format!(
            "valgrind --tool=callgrind {options} --callgrind-out-file=callgrind.out.1 ./app \
             workload.lua"
        )));
        let annotate = "callgrind_annotate --show=Ir --threshold=100 --context=100000 \
                        --show-percs=no callgrind.out.1";
        let annotated_source =
            decode_utf8(&run_command(&mut project.create_tool_command(annotate)).stdout);
        let report = project.annotate(&[]);
        assert_eq!(report.stderr, "");

        assert_eq!(
            report.json["time"]["samples"],
            parse_number(&total.captures(&annotated_source).unwrap()[1])
        );

        let mut expected = BTreeMap::new();
        for section in annotated_source
            .split("-- Auto-annotated source: ")
            .skip(1)
            .filter(|section| section.lines().next().unwrap().contains("../src/"))
        {
            let name = section.lines().next().unwrap().rsplit('/').next().unwrap();
            let code = section
                .lines()
                .skip(4)
                .filter(|row| !row.contains("  => ") && !row.contains("<counts for unidentified"));
            let costs = code.map_while(|row| {
                row.split_whitespace().next().filter(|word| !word.starts_with("--"))
            });
            for (line, cost) in (1..).zip(costs).filter(|(_, cost)| *cost != ".") {
                *expected.entry((name.to_owned(), line)).or_default() += parse_number(cost);
            }
        }
        assert!(expected.len() > 2000, "callgrind_annotate lists {} lines", expected.len());
        assert_eq!(collect_self_samples(&report), expected);

        assert_eq!(
            report.get_call("luaL_openlibs")["totalSamples"],
            parse_number(&calls.captures(&annotated_source).unwrap()[1])
        );
    }
}

#[test]
fn pprof_samples_match_pprof_tool_with_or_without_symbolization() {
    let project = create_built_c_sampling("gcc-12 -O2 -g");
    let mut app = project.create_tool_command("./app 20");
    run_command(
        app.env("LD_PRELOAD", "libprofiler.so.0")
            .env("CPUPROFILE", "../../home/legacy")
            .env("CPUPROFILE_FREQUENCY", "1000"),
    );
    let run_pprof = |options: &str| {
        let mut command =
            project.create_tool_command(&format!("go tool pprof {options} app ../../home/legacy"));
        run_command(command.env("HOME", &project.home)).stdout
    };
    let table = decode_utf8(&run_pprof("-top -lines -sample_index=samples -nodefraction=0"));
    let row = Regex::new(r"(?m)^ +(\d+) .*/src/(\w+\.c):([1-9]\d*)").unwrap();
    let mut expected = BTreeMap::new();
    for captures in row.captures_iter(&table).filter(|captures| &captures[1] != "0") {
        *expected.entry((captures[2].to_owned(), parse_number(&captures[3]))).or_default() +=
            parse_number(&captures[1]);
    }
    for options in ["-proto", "-proto -symbolize=none"] {
        project.write_file("cpu.pb.gz", run_pprof(options));
        let report = project.annotate(&[]);
        // pprof omits the lines of a `main` that GCC placed in a separate section.
        let actual = collect_self_samples(&report);
        assert!(
            !expected.is_empty()
                && expected.iter().all(|(line, samples)| actual.get(line) == Some(samples)),
            "{options}: {actual:?} {expected:?}"
        );
        assert!(report.get_call("heavy")["timeShare"].as_f64() > Some(0.5));
    }
    // Go's symbolizer does not resolve inlined frames, but Hotlens's does.
    check_c_sampling_report(&project, &project.annotate(&[]), true);
}

#[test]
fn reads_same_lines_from_every_sample_profile_encoding() {
    let project = Project::from_sample("c_sampling");
    project.write_compile_commands(DEBUG_INFO_COMPILER);
    let profile = "main:1620:0\n 2: 100\n 4: 100 heavy:100\n 6: twist:1400\n  1: 600\n  2: 700\n  \
                   2.2: 100\n 8: 20\nstir:9000:100\n 3: 100\n 5: 8900\n";
    project.write_file("../home/auto.txt", profile);
    let from_text = project.annotate(&["--profile", "../home/auto.txt"]);
    let get_samples =
        |file, needle, key: &str| from_text.get_line(&project, file, needle)[key].as_u64().unwrap();
    assert_eq!(get_samples(STIR_SOURCE, "value = (value", "selfSamples"), 8900);
    assert_eq!(get_samples(MAIN_SOURCE, "value = (value", "selfSamples"), 800);
    assert_eq!(get_samples(MAIN_SOURCE, "sum = twist", "totalSamples"), 1400);
    for options in
        ["--extbinary", "--extbinary --compress-all-sections", "--extbinary --use-md5", "--text"]
    {
        run_command(&mut project.create_tool_command(&format!(
            "llvm-profdata-22 merge --sample {options} ../../home/auto.txt -o auto.afdo"
        )));
        let report = project.annotate(&[]);
        assert_eq!(
            (&report.json["files"], &*report.stderr),
            (&from_text.json["files"], ""),
            "{options}"
        );
    }
}
