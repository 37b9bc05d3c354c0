//! Sample profiles recorded by real profilers.

mod bad_input;
mod events;
mod features;
mod formats;
mod identification;
mod perf;
mod supplementary;

use hotlens_tests::Project;
use hotlens_tests::project::Report;
use serde_json::Value;

use crate::MAIN_SOURCE;

const DEBUG_INFO_COMPILER: &str = "clang-22 -O2 -g";
const STIR_SOURCE: &str = "src/stir.c";
const DWARF_PERF_OPTIONS: &str = "-F 2999 --call-graph dwarf,1024";

/// Builds the CPU-bound `c_sampling` sample, without a compilation database.
fn create_built_c_sampling(compiler: &str) -> Project {
    let project = Project::from_sample("c_sampling");
    project.build(compiler);
    project
}

fn create_profiled_c_sampling(compiler: &str, options: &str) -> Project {
    let project = create_built_c_sampling(compiler);
    project.run_perf_record(options, &["./app"]);
    project
}

fn get_sample_fraction(report: &Report, item: &Value, key: &str) -> f64 {
    item[key].as_f64().unwrap() / report.json["time"]["samples"].as_f64().unwrap()
}

/// Checks the time distribution of `c_sampling`. The bounds are wide because timing depends on the
/// machine.
#[track_caller]
fn check_c_sampling_report(project: &Project, report: &Report, has_stacks: bool) {
    assert_eq!((&*report.stderr, &report.json["time"]["hasStacks"]), ("", &has_stacks.into()));
    assert!(get_sample_fraction(report, report.get_function("stir"), "selfSamples") > 0.5);
    let inlined = report.get_line(project, MAIN_SOURCE, "sum = twist");
    assert!(
        get_sample_fraction(report, inlined, "totalSamples") > 0.01 && inlined["count"].is_null()
    );
    assert_eq!(
        report.get_call("twist")["totalSamples"],
        report.get_function("twist")["totalSamples"]
    );
    assert_eq!(report.get_call("twist")["compiler"]["verdict"], "inlined");
    if has_stacks {
        let [heavy, light] = ["heavy", "light"]
            .map(|callee| get_sample_fraction(report, report.get_call(callee), "totalSamples"));
        assert!(heavy > 0.5 && light > 0.01 && heavy + light <= 1.0, "{heavy} {light}");
        assert_eq!(report.get_call("heavy")["compiler"]["verdict"], "not-inlined");
        assert!(get_sample_fraction(report, report.get_function("main"), "totalSamples") > 0.9);
    }
}
