//! The inline plan is compared with the compiler's PGO decisions, and is independent of unit order
//! and thread count.

use std::collections::BTreeMap;

use hotlens_tests::corpus::Program;
use hotlens_tests::inline_decisions::format_call_site;
use hotlens_tests::project::Report;
use hotlens_tests::{find_hotlens_binary, run_command};
use serde_json::Value;

use crate::{Family, Fixture, PROFILE_PATH, remarks};

pub fn check_inline_plan(fixture: &Fixture, report: &Report) {
    let pgo_decisions = remarks::collect_remarks(fixture, " -fprofile-use=merged.profdata");
    check_plan_against_oracle(fixture, report, |path, call| {
        Some(pgo_decisions.get(&format_call_site(path, call))?.values().any(|&inlined| inlined))
    });
}

/// Returns the limit on the executed calls for which the plan differs from the PGO build.
fn get_max_mismatch_percentage(fixture: &Fixture) -> f64 {
    match (fixture.family, fixture.version, fixture.program) {
        (Family::Clang, _, Program::Sqlite) => 0.4,
        (Family::Clang, ..) | (Family::Gcc, _, Program::Zstd) => 0.1,
        (Family::Gcc, _, Program::Sqlite) => 4.7,
        (Family::Gcc, 12, _) => 3.0,
        (Family::Gcc, _, Program::Lua) => 0.9,
        (Family::Gcc, ..) => 3.3,
    }
}

/// `is_inlined` returns whether the PGO build inlined any copy of a call, or `None` if that is
/// unknown.
pub fn check_plan_against_oracle(
    fixture: &Fixture,
    report: &Report,
    is_inlined: impl Fn(&str, &Value) -> Option<bool>,
) {
    let mut total_count = 0;
    let mut build_mismatch_count = 0;
    let mut plan_mismatch_count = 0;
    for (path, call) in report.iter_items("calls") {
        let Some(is_inlined) = is_inlined(path, call) else { continue };
        let count = call["count"].as_u64().or(call["bounds"][0].as_u64()).unwrap_or(0);
        let differs = |key: &str| {
            matches!(call[key]["verdict"].as_str(), Some("inlined" | "mixed")) != is_inlined
        };
        total_count += count;
        build_mismatch_count += count * u64::from(differs("compiler"));
        plan_mismatch_count += count * u64::from(differs("plan"));
    }
    let [build, plan] = [build_mismatch_count, plan_mismatch_count]
        .map(|mismatch_count| 100.0 * mismatch_count as f64 / total_count as f64);
    let summary = format!(
        "{}: of {total_count} executed calls, the PGO build differs from the non-PGO build on \
         {build:.2}% and from the plan on {plan:.2}%",
        fixture.name
    );
    eprintln!("{summary}");
    assert!(total_count > 100_000, "{summary}; expected more than 100000 calls");
    let max_percentage = get_max_mismatch_percentage(fixture).min(build / 2.0);
    assert!(plan <= max_percentage, "{summary}; expected at most {max_percentage:.2}%");

    check_determinism(fixture, report);
    check_reason_descriptions(fixture, report);
}

fn check_determinism(fixture: &Fixture, report: &Report) {
    let project = &fixture.project;
    let mut commands: Vec<Value> =
        serde_json::from_str(&project.read_file("build/compile_commands.json")).unwrap();
    for thread_count in [1, 7] {
        commands.reverse();
        let middle = commands.len() / 2;
        commands.rotate_left(middle);
        project
            .write_file("build/compile_commands.json", Value::from(commands.clone()).to_string());
        let mut annotate = project.create_isolated_command(find_hotlens_binary());
        annotate.args(["annotate", "--blocks", "--format", "json"]);
        annotate.env("RAYON_NUM_THREADS", thread_count.to_string());
        // Clang's merged profile is newer than the profile that `report` used.
        if fixture.family == Family::Clang {
            annotate.args(["--profile", PROFILE_PATH]);
        }
        assert!(
            run_command(&mut annotate).stdout == report.stdout.as_bytes(),
            "the report differs with RAYON_NUM_THREADS={thread_count} and reordered compile \
             commands"
        );
    }
}

/// Asserts that `explain` has a description for every remark reason in `report`, and quotes none
/// verbatim.
fn check_reason_descriptions(fixture: &Fixture, report: &Report) {
    let examples: BTreeMap<_, _> = report
        .iter_items("calls")
        .filter_map(|(path, call)| Some((call["compiler"]["reason"].as_str()?, (path, call))))
        .collect();
    for (reason, (path, call)) in examples {
        let explanation = fixture
            .project
            .run_hotlens_ok(&["explain", &format!("{path}:{}:{}", call["line"], call["column"])]);
        assert!(!explanation.contains("gives the reason"), "{reason}: {explanation}");
    }
}
