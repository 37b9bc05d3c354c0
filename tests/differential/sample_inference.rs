//! Block frequencies inferred from samples, compared with instrumented counts of the same workload.
//! Raw samples and clang's inference are scored on the same samples and blocks.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;

use hotlens_engine::counts::overlap;
use hotlens_tests::build_cache::build_cached;
use hotlens_tests::corpus::Program;
use hotlens_tests::project::Report;
use hotlens_tests::{decode_utf8, find_hotlens_binary, get_timeout, iter_array, run_command};

use crate::{Family, Fixture};

/// With fewer samples in a function, all three methods are unreliable.
const MIN_SAMPLE_COUNT: u64 = 20;
/// Sampling makes each overlap vary by a few hundredths between runs, and the processor moves it
/// further. The gates are on the sum of two overlaps.
const NOISE_TOLERANCE: f64 = 0.1;
/// The sum must exceed those of the other methods by this much.
const MIN_ADVANTAGE: f64 = 0.02;

/// Returns the block counts that clang's sample loader infers, by function.
fn infer_counts_with_clang(fixture: &Fixture) -> HashMap<String, Vec<Vec<f64>>> {
    let project = &fixture.project;
    let script = decode_utf8(
        &run_command(&mut project.create_tool_command("perf script -i perf.data -F ip,dso")).stdout,
    );
    let mut counts = BTreeMap::<&str, u64>::new();
    for line in script.lines().filter(|line| line.ends_with("/app)")) {
        *counts.entry(line.split_whitespace().next().unwrap()).or_default() += 1;
    }
    let mut ranges = format!("{}\n", counts.len());
    for (address, count) in counts {
        writeln!(ranges, "{address}-{address}:{count}").unwrap();
    }
    project.write_file("../home/ranges", ranges + "0\n");
    run_command(&mut project.create_tool_command(
        "llvm-profgen-22 --binary=app --unsymbolized-profile=../../home/ranges --use-offset=0 \
         --output=../../home/auto.prof",
    ));
    let flags =
        "-gline-tables-only -fdebug-info-for-profiling -fprofile-sample-use=../../home/auto.prof";
    project.compile(&format!(
        "{} {flags} -Xclang -disable-llvm-passes -S -emit-llvm",
        fixture.compiler
    ));

    let mut functions = HashMap::<_, Vec<_>>::new();
    for path in project.list_files_with_extension("ll") {
        let loader = "opt-22 -S -passes=function(add-discriminators),sample-profile \
                      -sample-profile-file=../../home/auto.prof -sample-profile-use-profi \
                      -disable-sample-loader-inlining -o ../../home/loaded.ll";
        run_command(project.create_tool_command(loader).arg(path));
        for function in
            iter_array(&project.run_hotlens_json(&["blocks", "../home/loaded.ll"])["functions"])
        {
            let counts =
                iter_array(&function["blocks"]).map(|block| block["count"].as_f64().unwrap_or(0.0));
            functions
                .entry(function["symbol"].as_str().unwrap().to_owned())
                .or_default()
                .push(counts.collect());
        }
    }
    functions
}

/// Returns each function's sample count and one row per counted block: the reference count,
/// Hotlens's weight, the raw samples and clang's count.
fn collect_block_rows(
    counted: &Report,
    sampled: &Report,
    clang: &HashMap<String, Vec<Vec<f64>>>,
) -> Vec<(u64, Vec<[f64; 4]>)> {
    let self_samples: HashMap<_, _> = sampled
        .iter_items("lines")
        .map(|(path, line)| ((path, line["line"].as_u64()), line["selfSamples"].as_f64()))
        .collect();
    let functions = counted
        .iter_items("functions")
        .zip(sampled.iter_items("functions"))
        .filter_map(|((path, reference), (_, actual))| {
            assert_eq!(reference["symbol"], actual["symbol"]);
            let same_block_count = clang
                .get(actual["symbol"].as_str()?)?
                .iter()
                .filter(|blocks| blocks.len() == iter_array(&actual["blocks"]).count());
            let clang_counts =
                same_block_count.max_by(|a, b| a.iter().sum::<f64>().total_cmp(&b.iter().sum()))?;
            let blocks = iter_array(&reference["blocks"])
                .zip(iter_array(&actual["blocks"]))
                .zip(clang_counts)
                .filter_map(|((reference, actual), &clang_counts)| {
                    let raw = iter_array(&actual["lines"])
                        .filter_map(|line| *self_samples.get(&(path, line.as_u64()))?)
                        .fold(0.0, f64::max);
                    Some([
                        reference["count"].as_f64()?,
                        actual["weight"].as_f64().unwrap_or(0.0),
                        raw,
                        clang_counts,
                    ])
                });
            Some((actual["selfSamples"].as_u64().unwrap_or(0), blocks.collect()))
        });
    functions.collect()
}

/// `published` has the overlap over all blocks, and the mean overlap of the well-sampled functions.
fn check_against_oracle(program: Program, published: [f64; 2]) -> Fixture {
    let fixture = Fixture::new(program, Family::Clang, 22);
    let project = &fixture.project;
    let workload = program.get_long_workload_command();
    build_cached(project, &format!("{} -fprofile-generate", fixture.compiler));
    run_command(
        project
            .create_tool_command("sh -c")
            .arg(&workload)
            .env("LLVM_PROFILE_FILE", project.home.join("counts/%m.profraw")),
    );
    let counted = project.annotate(&["--blocks", "--profile", "../home/counts"]);
    build_cached(project, &format!("{} -g -fdebug-info-for-profiling -no-pie", fixture.compiler));
    project.run_perf_record("-F 9999", &["sh", "-c", &workload]);
    let sampled = project.annotate(&["--blocks"]);
    assert_eq!(sampled.stderr, "");

    let functions = collect_block_rows(&counted, &sampled, &infer_counts_with_clang(&fixture));
    let compute_overlap = |blocks: &[[f64; 4]], column: usize| {
        overlap::compute_overlap(blocks.iter().map(|row| (row[0], row[column])))
    };
    let all_blocks: Vec<[f64; 4]> =
        functions.iter().flat_map(|(_, blocks)| blocks.clone()).collect();
    let well_sampled: Vec<_> = functions
        .iter()
        .filter(|(samples, blocks)| *samples >= MIN_SAMPLE_COUNT && blocks.len() > 1)
        .collect();
    let overall = [1, 2, 3].map(|column| compute_overlap(&all_blocks, column));
    let mean = [1, 2, 3].map(|column| {
        well_sampled.iter().map(|(_, blocks)| compute_overlap(blocks, column)).sum::<f64>()
            / well_sampled.len() as f64
    });
    let summary = format!(
        "{}: from {} samples, the overlaps of Hotlens, raw samples and clang are {overall:.3?} \
         over all blocks, and {mean:.3?} as the mean of {} functions",
        fixture.name,
        sampled.json["time"]["samples"],
        well_sampled.len()
    );
    eprintln!("{summary}");
    assert!(well_sampled.len() >= 10, "{summary}; expected at least 10 functions");
    let [inferred, raw, clang] = [0, 1, 2].map(|index| overall[index] + mean[index]);
    let published_sum = published[0] + published[1];
    let min_sum = (published_sum - NOISE_TOLERANCE).max(raw.max(clang) + MIN_ADVANTAGE);
    assert!(inferred >= min_sum, "{summary}; Hotlens's sum {inferred:.3} is under {min_sum:.3}");
    fixture
}

#[test]
fn infers_lua_frequencies_independently_of_thread_count() {
    let Fixture { project, .. } = check_against_oracle(Program::Lua, [0.69, 0.86]);
    let reports = (1..=40).map(|iteration| {
        let mut annotate = project.create_isolated_command("timeout");
        annotate
            .args(["-sKILL", &get_timeout().as_secs().to_string()])
            .arg(find_hotlens_binary())
            .args(["annotate", "--format", "json"]);
        run_command(annotate.env("RAYON_NUM_THREADS", (1 + iteration % 16).to_string())).stdout
    });
    assert_eq!(reports.collect::<BTreeSet<_>>().len(), 1, "the number of distinct reports");
}

#[test]
#[ignore = "long; `just differential` runs it"]
fn infers_luau_frequencies() {
    check_against_oracle(Program::Luau, [0.70, 0.85]);
}

#[test]
#[ignore = "long; `just differential` runs it"]
fn infers_sqlite_frequencies() {
    check_against_oracle(Program::Sqlite, [0.63, 0.83]);
}

#[test]
#[ignore = "long; `just differential` runs it"]
fn infers_zstd_frequencies() {
    check_against_oracle(Program::Zstd, [0.65, 0.80]);
}

#[test]
#[ignore = "long; `just differential` runs it"]
fn infers_cadical_frequencies() {
    check_against_oracle(Program::Cadical, [0.66, 0.81]);
}
