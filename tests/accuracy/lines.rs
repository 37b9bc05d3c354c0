//! Compares line counts from optimized builds with reference counts from unoptimized builds.

use hotlens_tests::corpus::{Program, RIPGREP_WORKLOAD, unpack_ripgrep};
use hotlens_tests::project::Report;
use hotlens_tests::reference_counts::{
    Agreement, ReferenceCounts, collect_exact_line_counts, collect_gcov_counts,
    collect_llvm_cov_counts, compare_counts,
};

use crate::{COMPILERS, is_selected, is_verbose};

const LINE_JSON_KEYS: (&str, &str) = ("lines", "line");

/// `unoptimized` holds Hotlens's counts at `-O0`, which use the same definition of a line count as
/// `report`.
fn print_row(
    name: &str,
    report: &Report,
    [within_tolerance, equal]: [Agreement; 2],
    unoptimized: &ReferenceCounts,
) {
    let [_, unoptimized_agreement] = compare_counts(report, LINE_JSON_KEYS, unoptimized, false);
    for (kind, agreement) in [
        ("outside tolerance", &within_tolerance),
        ("not equal", &equal),
        ("differs from -O0", &unoptimized_agreement),
    ] {
        if is_verbose() {
            for mismatch in &agreement.mismatches {
                eprintln!("{name}, {kind}: {mismatch}");
            }
        }
    }
    let fractions = [
        within_tolerance.get_match_fraction(),
        equal.total_count as f64 / within_tolerance.total_count as f64,
        equal.get_match_fraction(),
        unoptimized_agreement.get_match_fraction(),
    ];
    let fractions = fractions.map(|fraction| {
        if fraction.is_nan() { String::new() } else { format!("{:.1}%", 100.0 * fraction) }
    });
    println!("| {name} | {} | {} |", within_tolerance.total_count, fractions.join(" | "));
}

fn iter_selected_programs() -> impl Iterator<Item = Program> {
    use Program::*;
    [Lua, Bzip2, Lmdb, Pcre2, Luau, Imgui]
        .into_iter()
        .filter(|program| is_selected(&format!("lines {program:?}")))
}

pub fn is_any_selected() -> bool {
    iter_selected_programs().next().is_some() || is_selected("ripgrep")
}

pub fn print_table() {
    println!(
        "| Program | Compiler or profile | Executed lines | Within 5% | Marked `exact` | `exact` \
         and equal to the oracle | `exact` and equal to Hotlens at `-O0` |"
    );
    println!("|---|---|---|---|---|---|---|");
    for program in iter_selected_programs() {
        let [reference_counts, _] = collect_gcov_counts(program);
        let annotate = |cc: &str, level: &str| {
            let project = program.unpack();
            let compiler = program.get_compiler_command(cc) + level;
            project.write_compile_commands(&compiler);
            project.build(&format!("{compiler} -fprofile-generate"));
            program.record_profile(&project, "build/default.profraw", 1);
            project.annotate(&[])
        };
        for cc in COMPILERS {
            let report = annotate(cc, " -O2");
            let unoptimized = collect_exact_line_counts(&annotate(cc, " -O0"));
            print_row(
                &format!("{program:?} | {cc}"),
                &report,
                compare_counts(&report, LINE_JSON_KEYS, &reference_counts, true),
                &unoptimized,
            );
        }
    }
    if is_selected("lines ripgrep") {
        let project = unpack_ripgrep();
        let reference_counts = collect_llvm_cov_counts(&project);
        let print = |method: &str| {
            let report = project.annotate(&[]);
            print_row(
                &format!("ripgrep | `{method}`"),
                &report,
                compare_counts(&report, LINE_JSON_KEYS, &reference_counts, false),
                &ReferenceCounts::new(),
            );
        };
        project.run_cargo("-Cprofile-generate", &format!("run --release -- {RIPGREP_WORKLOAD}"));
        print("-Cprofile-generate");
        project.run_hotlens_ok(
            &["record", "run", "--"]
                .into_iter()
                .chain(RIPGREP_WORKLOAD.split(' '))
                .collect::<Vec<_>>(),
        );
        print("hotlens record");
    }
}
