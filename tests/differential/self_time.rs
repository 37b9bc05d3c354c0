//! The samples of each line equal those of `perf report --sort srcline`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hotlens_tests::build_cache::build_cached;
use hotlens_tests::corpus::{Program, RIPGREP_WORKLOAD, unpack_ripgrep};
use hotlens_tests::{Project, decode_utf8, run_command};

use crate::assert_agreement;

fn check_against_oracle(name: &str, project: &Project) {
    let report = project.annotate(&["--no-compile"]);
    assert_eq!(report.stderr, "");
    let actual = report.iter_items("lines").filter_map(|(path, line)| {
        Some((
            (path.to_owned(), line["line"].as_u64()?),
            line["selfSamples"].as_u64().filter(|&samples| samples > 0)?,
        ))
    });
    let actual: BTreeMap<_, _> = actual.collect();

    let mut perf = project.create_tool_command(
        "perf report --stdio --sort srcline --full-source-path --fields sample,srcline \
         --field-separator |",
    );
    let table = decode_utf8(&run_command(perf.env("HOME", &project.home)).stdout);
    let mut expected = BTreeMap::new();
    for (samples, location) in table.lines().filter_map(|row| row.split_once('|')) {
        if let Some((path, line)) = location.trim().rsplit_once(':')
            && let Ok(line @ 1..) = line.parse()
            && let Ok(path) = Path::new(path).canonicalize()
            && let Ok(path) = path.strip_prefix(&project.root)
        {
            *expected.entry((path.display().to_string(), line)).or_default() +=
                samples.trim().parse::<u64>().unwrap();
        }
    }
    let all_lines: BTreeSet<_> = actual.keys().chain(expected.keys()).collect();
    let mismatches = all_lines.iter().filter(|&&line| actual.get(line) != expected.get(line));
    let mismatches: Vec<_> = mismatches
        .map(|&line| {
            format!("{line:?}: expected {:?}, got {:?}", expected.get(line), actual.get(line))
        })
        .collect();
    assert_agreement(
        name,
        "lines have the self samples of perf report",
        all_lines.len() - mismatches.len(),
        all_lines.len(),
        1.0,
        &mismatches,
    );
}

#[test]
fn matches_perf_report_on_lua() {
    for compiler in ["clang-22", "gcc-12"] {
        let project = Program::Lua.unpack();
        build_cached(&project, &format!("{} -O2 -g", Program::Lua.get_compiler_command(compiler)));
        project
            .run_perf_record("-F 4999", &["sh", "-c", &Program::Lua.get_long_workload_command()]);
        check_against_oracle(&format!("Lua, {compiler}"), &project);
    }
}

#[test]
#[ignore = "long; `just differential` runs it"]
fn matches_perf_report_on_ripgrep() {
    let project = unpack_ripgrep();
    project.run_cargo("", "build --release");
    let search: Vec<&str> =
        RIPGREP_WORKLOAD.split(' ').filter(|&word| word != "haystack").collect();
    project.run_perf_record(
        "-F 4999",
        &[&["../target/release/rg"], &search[..], &["../haystack"; 200]].concat(),
    );
    check_against_oracle("ripgrep", &project);
}
