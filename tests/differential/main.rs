//! Differential tests on real programs, with the compilers' tools as oracles. Each check prints its
//! agreement rate. The gates are just under the figures in `docs/accuracy.md` and
//! `docs/measurements.md`.

mod block_counts;
mod block_frequencies;
mod dwarf;
mod estimates;
mod gcc;
mod inline_plan;
mod line_counts;
mod profile_readers;
mod remarks;
mod ripgrep;
mod sample_inference;
mod self_time;
mod stale_profile;

use std::process::Output;

use hotlens_tests::corpus::Program;
use hotlens_tests::project::Report;
use hotlens_tests::{Project, run_command};

const PROFILE_PATH: &str = "build/default.profraw";
const MAX_PRINTED_EXAMPLES: usize = 30;
/// A comparison of fewer items means that the parser of an oracle has missed its output.
const MIN_COMPARED_COUNT: usize = 101;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Family {
    Clang,
    Gcc,
}

struct Fixture {
    program: Program,
    family: Family,
    version: u32,
    /// The program and the compiler, for messages.
    name: String,
    project: Project,
    /// The compiler command of the optimized build without instrumentation.
    compiler: String,
}

impl Fixture {
    fn new(program: Program, family: Family, version: u32) -> Fixture {
        let family_name = match family {
            Family::Clang => "clang",
            Family::Gcc => "gcc",
        };
        let project = program.unpack();
        let compiler = program.get_compiler_command(&format!("{family_name}-{version}")) + " -O2";
        project.write_compile_commands(&compiler);
        Fixture {
            program,
            family,
            version,
            name: format!("{program:?}, {family_name} {version}"),
            project,
            compiler,
        }
    }

    /// Builds with instrumentation and `flags`, and runs the workload. Returns the report and the
    /// output of each compile.
    fn build_and_profile(&self, flags: &str) -> (Report, Vec<Output>) {
        let instrumented =
            self.project.build(&format!("{} -fprofile-generate{flags}", self.compiler));
        self.program.record_profile(&self.project, PROFILE_PATH, 1);
        let report = self.project.annotate(&["--blocks"]);
        assert_eq!(report.stderr, "");
        let count = |key: &str| report.json["profile"][key].as_u64().unwrap() as usize;
        self.assert_agreement(
            "executed functions match the build",
            count("matched"),
            count("executed"),
            1.0,
            &[],
        );
        (report, instrumented)
    }

    #[track_caller]
    fn assert_agreement(
        &self,
        description: &str,
        match_count: usize,
        total_count: usize,
        min_fraction: f64,
        examples: &[String],
    ) {
        assert_agreement(&self.name, description, match_count, total_count, min_fraction, examples);
    }
}

/// Prints the agreement rate, and asserts that it is at least `min_fraction`.
#[track_caller]
fn assert_agreement(
    fixture_name: &str,
    description: &str,
    match_count: usize,
    total_count: usize,
    min_fraction: f64,
    examples: &[String],
) {
    let fraction = match_count as f64 / total_count as f64;
    let summary = format!(
        "{fixture_name}: {match_count} of {total_count} ({:.2}%) {description}",
        100.0 * fraction
    );
    eprintln!("{summary}");
    for example in examples.iter().take(MAX_PRINTED_EXAMPLES) {
        eprintln!("    {example}");
    }
    assert!(
        total_count >= MIN_COMPARED_COUNT,
        "{summary}; expected at least {MIN_COMPARED_COUNT} compared items"
    );
    assert!(fraction >= min_fraction, "{summary}; expected at least {:.2}%", 100.0 * min_fraction);
}

fn create_profiled_fixture(
    program: Program,
    version: u32,
    flags: &str,
) -> (Fixture, Report, Vec<Output>) {
    let fixture = Fixture::new(program, Family::Clang, version);
    let (report, instrumented) = fixture.build_and_profile(flags);
    run_command(&mut fixture.project.create_tool_command(&format!(
        "llvm-profdata-{version} merge default.profraw -o merged.profdata"
    )));
    (fixture, report, instrumented)
}

fn check_against_oracle(program: Program, version: u32) {
    let dump_flags = " -fno-discard-value-names -mllvm -print-after=pgo-instr-gen,ctx-instr-gen";
    let (fixture, report, instrumented) = create_profiled_fixture(program, version, dump_flags);
    let project = &fixture.project;
    inline_plan::check_inline_plan(&fixture, &report);
    let profile = profile_readers::check_profile_readers(&fixture);
    profile_readers::check_weighted_merge(&fixture);
    let raw_counts = "-fno-discard-value-names -mllvm -pgo-view-raw-counts=text";
    let optimized = project.compile(&format!(
        "{} -fprofile-use=merged.profdata {raw_counts} -emit-llvm -S",
        fixture.compiler
    ));
    block_counts::check_block_counts(&fixture, &profile, &instrumented, &optimized);
    block_frequencies::check_block_frequencies(&fixture);
    remarks::check_inline_decisions(&fixture, &report);
    line_counts::check_line_counts(&fixture, &report);
    estimates::check_static_estimates(&fixture, &report);
}

#[test]
#[ignore = "long; `just differential` runs it"]
fn inline_plans_match_clang_pgo_on_sqlite_and_zstd() {
    for program in [Program::Sqlite, Program::Zstd] {
        let (fixture, report, _) = create_profiled_fixture(program, 22, "");
        inline_plan::check_inline_plan(&fixture, &report);
    }
}

#[test]
fn matches_clang_14_on_lua() {
    check_against_oracle(Program::Lua, 14);
}

#[test]
fn matches_clang_22_on_lua() {
    check_against_oracle(Program::Lua, 22);
}

#[test]
#[ignore = "long; `just differential` runs it"]
fn matches_clang_14_on_luau() {
    check_against_oracle(Program::Luau, 14);
}

#[test]
#[ignore = "long; `just differential` runs it"]
fn matches_clang_22_on_luau() {
    check_against_oracle(Program::Luau, 22);
}
