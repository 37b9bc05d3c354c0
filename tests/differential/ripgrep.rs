//! ripgrep, profiled manually and by `hotlens record`, compared with `llvm-cov` on a debug build.

use hotlens_tests::Project;
use hotlens_tests::corpus::{RIPGREP_WORKLOAD, unpack_ripgrep};
use hotlens_tests::reference_counts::{collect_llvm_cov_counts, compare_counts};

use crate::{assert_agreement, line_counts};

/// Compiles the third-party crates, whose lines are not compared, without optimization. The test
/// builds them several times. ripgrep's own crates keep the settings of its release profile.
fn disable_third_party_optimization(project: &Project) {
    let mut manifest = project.read_file("Cargo.toml");
    manifest += "[profile.release.package]\n'*' = { opt-level = 0, debug = false }\n";
    for member in project.get_path("members").read_dir().unwrap() {
        let name = member.unwrap().file_name();
        manifest += &format!("{} = {{ opt-level = 3, debug = 1 }}\n", name.display());
    }
    project.write_file("Cargo.toml", manifest);
}

#[test]
fn matches_llvm_cov_on_ripgrep() {
    let project = unpack_ripgrep();
    disable_third_party_optimization(&project);
    let reference = collect_llvm_cov_counts(&project);
    let check_report = |name: &str, min_fractions| {
        let report = project.annotate(&[]);
        assert_eq!(report.stderr, "");
        let count = |key: &str| report.json["profile"][key].as_u64().unwrap() as usize;
        assert_agreement(
            name,
            "executed functions match the build",
            count("matched"),
            count("executed"),
            0.999,
            &[],
        );
        line_counts::assert_agreements(
            name,
            "lines",
            compare_counts(&report, ("lines", "line"), &reference, false),
            min_fractions,
        );
    };
    project.run_cargo("-Cprofile-generate", &format!("run --release -- {RIPGREP_WORKLOAD}"));
    // A line with only bounds is a mismatch, and an optimized build has many such lines.
    check_report("ripgrep, -Cprofile-generate", [0.94, 0.99]);
    project.run_hotlens_ok(
        &["record", "run", "--"].into_iter().chain(RIPGREP_WORKLOAD.split(' ')).collect::<Vec<_>>(),
    );
    check_report("ripgrep, hotlens record", [0.98, 0.99]);
}
