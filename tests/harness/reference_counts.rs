//! Reference counts from the compilers' coverage tools on unoptimized builds, and a report's
//! agreement with them.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use hotlens_engine::counts::overlap::compute_overlap;
use hotlens_project::fs::source_file::SourceFile;
use serde_json::Value;

use crate::corpus::{Program, RIPGREP_WORKLOAD, get_corpus_path};
use crate::project::Report;
use crate::{Project, build_cache, decode_utf8, iter_array, run_command};

/// Counts by path and line, or by path and symbol. The line or symbol is JSON-encoded.
pub type ReferenceCounts = BTreeMap<(String, String), u64>;

pub struct Agreement {
    pub total_count: usize,
    /// A description of each mismatch.
    pub mismatches: Vec<String>,
}

impl Agreement {
    pub fn get_match_fraction(&self) -> f64 {
        1.0 - self.mismatches.len() as f64 / self.total_count as f64
    }
}

/// Compares executed items with `reference`. Returns the agreement of all counts within 5%, and the
/// agreement of exact counts with no tolerance.
/// If `has_only_code` is set, a reference item that the report lacks is a mismatch.
pub fn compare_counts(
    report: &Report,
    (list, key): (&str, &str),
    reference: &ReferenceCounts,
    has_only_code: bool,
) -> [Agreement; 2] {
    let items: HashMap<_, _> = report
        .iter_items(list)
        .map(|(path, item)| ((path.to_owned(), item[key].to_string()), item))
        .collect();
    let pairs = reference.iter().filter_map(|(key, &reference)| {
        let item = items.get(key).copied().or(has_only_code.then_some(&Value::Null))?;
        // The probe lengths of Luau's hash tables depend on addresses, which differ between runs.
        let is_deterministic = !key.0.ends_with("DenseHash.h");
        (is_deterministic && (reference > 0 || item["count"].as_u64() > Some(0)))
            .then_some((key, reference, item))
    });
    let compute_agreement = |selection: &dyn Fn(&Value) -> bool, tolerance: f64| {
        let selection = pairs.clone().filter(|(.., item)| selection(item));
        let is_within_tolerance = |count: u64, reference: u64| {
            count.abs_diff(reference) as f64 <= tolerance * reference as f64
        };
        let mismatches = selection.clone().filter(|&(_, reference, item)| {
            !item["count"].as_u64().is_some_and(|count| is_within_tolerance(count, reference))
        });
        let format_mismatch = |((path, key), reference, item): (&(String, String), u64, &Value)| {
            format!(
                "{path}:{key}: expected {reference}, got {} (quality {}, bounds {})",
                item["count"], item["quality"], item["bounds"]
            )
        };
        Agreement {
            mismatches: mismatches.map(format_mismatch).collect(),
            total_count: selection.count(),
        }
    };
    [compute_agreement(&|_| true, 0.05), compute_agreement(&|item| item["quality"] == "exact", 0.0)]
}

/// Returns gcov's line counts, excluding brace-only lines, and its function counts.
pub fn collect_gcov_counts(program: Program) -> [ReferenceCounts; 2] {
    let project = program.unpack();
    let compiler = format!("{} -O0 --coverage", program.get_compiler_command("gcc"));
    let encoded = build_cache::get_or_create(&project, &compiler, "gcov-counts", || {
        project.build(&compiler);
        serde_json::to_vec(&run_gcov(program, &project).map(Vec::from_iter)).unwrap()
    });
    serde_json::from_slice::<[Vec<_>; 2]>(&encoded).unwrap().map(ReferenceCounts::from_iter)
}

fn run_gcov(program: Program, project: &Project) -> [ReferenceCounts; 2] {
    program.record_profile(project, "unused", 1);
    let mut lines = ReferenceCounts::new();
    let mut functions = ReferenceCounts::new();
    for source in project.list_sources() {
        let gcno_path = Path::new(&source).with_extension("gcno");
        let output = run_command(
            project
                .create_tool_command("gcov --json-format --stdout")
                .arg(gcno_path.file_name().unwrap()),
        );
        let output: Value = serde_json::from_slice(&output.stdout).unwrap();
        for file in output["files"].as_array().unwrap() {
            let canonical_path = project
                .get_path("build")
                .join(file["file"].as_str().unwrap())
                .canonicalize()
                .unwrap();
            let Ok(path) = canonical_path.strip_prefix(&project.root) else { continue };
            let source =
                SourceFile::new(canonical_path.clone(), &std::fs::read(&canonical_path).unwrap());
            let is_code = |item: &&Value| {
                item["line_number"].as_u64().is_none_or(|line| source.has_code(line as u32))
            };
            for (sums, list, key, count) in [
                (&mut lines, "lines", "line_number", "count"),
                (&mut functions, "functions", "name", "execution_count"),
            ] {
                for item in file[list].as_array().unwrap().iter().filter(is_code) {
                    *sums
                        .entry((path.display().to_string(), item[key].to_string()))
                        .or_default() += item[count].as_u64().unwrap();
                }
            }
        }
    }
    [lines, functions]
}

/// Returns the exact line counts of `report`.
pub fn collect_exact_line_counts(report: &Report) -> ReferenceCounts {
    let exact = report.iter_items("lines").filter(|(_, line)| line["quality"] == "exact");
    exact
        .map(|(path, line)| {
            ((path.into(), line["line"].to_string()), line["count"].as_u64().unwrap())
        })
        .collect()
}

/// Returns `llvm-cov`'s line counts for ripgrep. They include the lines of a region that have no
/// code.
pub fn collect_llvm_cov_counts(project: &Project) -> ReferenceCounts {
    let build_options = "--config profile.dev.debug-assertions=false \
        --config profile.dev.debug=false --config profile.dev.incremental=false \
        --target-dir ../home/coverage";
    // llvm-profdata 22 reads only raw profiles of its own version, which Rust 1.95 writes.
    let toolchain = crate::get_repository_root().join("target/tools/rust-1.95/bin");
    run_command(
        project
            .create_isolated_command(toolchain.join("cargo"))
            .args(format!("run {build_options} -- {RIPGREP_WORKLOAD}").split(' '))
            .env("RUSTC", toolchain.join("rustc"))
            .env("RUSTFLAGS", "-Cinstrument-coverage")
            .env("LLVM_PROFILE_FILE", project.get_path("target/profiles/%m.profraw")),
    );
    run_command(&mut project.create_tool_command(
        "llvm-profdata-22 merge ../target/profiles -o ../../home/coverage.profdata",
    ));
    std::fs::remove_dir_all(project.get_path("target/profiles")).unwrap();
    let exported = run_command(&mut project.create_tool_command(
        "llvm-cov-22 export -format=lcov ../../home/coverage/debug/rg \
         -instr-profile=../../home/coverage.profdata",
    ));

    let mut counts = ReferenceCounts::new();
    let mut path = String::new();
    for row in decode_utf8(&exported.stdout).lines() {
        if let Some(file) = row.strip_prefix("SF:") {
            path = file.trim_start_matches(&format!("{}/", project.root.display())).into();
        } else if let Some((line, count)) =
            row.strip_prefix("DA:").and_then(|row| row.split_once(','))
        {
            counts.insert((path.clone(), line.into()), count.parse().unwrap());
        }
    }
    counts
}

/// Returns the source text of each block of each function, by path and symbol.
fn collect_block_source(
    project: &Project,
    report: &Report,
) -> HashMap<(String, String), Vec<Vec<String>>> {
    let get_function_source = |(path, function): (&str, &Value)| {
        let source = project.read_file(path);
        let source: Vec<_> = source.lines().collect();
        let get_line_text =
            |line: &Value| source[line.as_u64().unwrap() as usize - 1].trim().to_owned();
        let blocks = iter_array(&function["blocks"])
            .map(|block| iter_array(&block["lines"]).map(get_line_text).collect());
        ((path.to_owned(), function["symbol"].to_string()), blocks.collect())
    };
    report.iter_items("functions").map(get_function_source).collect()
}

/// Profiles the Lua release `old` and analyzes the release `new`, first with the version history of
/// `old` and then without it. Returns the overlap with a fresh profile for each function that ran,
/// has more than one block, was edited and no longer matches.
pub fn measure_stale_profile_overlap(cc: &str, [old, new]: [&str; 2]) -> [Vec<(String, f64)>; 2] {
    let project = Program::Lua.unpack();
    let compiler = Program::Lua.get_compiler_command(cc) + " -O2";
    let annotate = || project.annotate(&["--blocks"]);
    let record_and_annotate = || {
        project.remove_files_with_extension("gcda");
        build_cache::build_cached(&project, &format!("{compiler} -fprofile-generate"));
        Program::Lua.record_profile(&project, "build/default.profraw", 1);
        annotate()
    };
    project.write_compile_commands(&compiler);
    project.copy_directory(&get_corpus_path(old), "src");
    let old_code = collect_block_source(&project, &record_and_annotate());
    project.copy_directory(&get_corpus_path(new), "src");
    let with_history = annotate();
    std::fs::remove_dir_all(project.home.join("cache")).unwrap();
    let without_history = annotate();
    let fresh = record_and_annotate();
    let new_code = collect_block_source(&project, &fresh);
    let compute_function_overlap =
        |((path, stale), (_, fresh)): ((&str, &Value), (&str, &Value))| {
            assert_eq!(stale["symbol"], fresh["symbol"]);
            let key = (path.to_owned(), fresh["symbol"].to_string());
            let blocks = iter_array(&stale["blocks"]).zip(iter_array(&fresh["blocks"]));
            let pairs = blocks.filter_map(|(actual, reference)| {
                Some((actual["frequency"].as_f64()?, reference["count"].as_f64()?))
            });
            let is_changed = *old_code.get(&key)? != new_code[&key] && stale["quality"] != "exact";
            let is_executed = fresh["count"].as_u64() > Some(0);
            if !is_changed || !is_executed || new_code[&key].len() < 2 {
                return None;
            }
            Some((fresh["name"].as_str().unwrap().to_owned(), compute_overlap(pairs)))
        };
    [with_history, without_history].map(|stale| {
        stale
            .iter_items("functions")
            .zip(fresh.iter_items("functions"))
            .filter_map(compute_function_overlap)
            .collect()
    })
}
