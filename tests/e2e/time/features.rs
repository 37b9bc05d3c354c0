//! Features that use sample profiles: hints, combination with counts, plans, comparisons and
//! `hotlens record --perf`.

use hotlens_tests::{Client, Project, run_command, wait_until};
use regex::Regex;
use serde_json::json;

use super::{
    DEBUG_INFO_COMPILER, DWARF_PERF_OPTIONS, STIR_SOURCE, check_c_sampling_report,
    create_built_c_sampling, create_profiled_c_sampling,
};
use crate::server::format_hovers;
use crate::{INSTRUMENTING_COMPILER, MAIN_SOURCE};

#[track_caller]
fn wait_for_matching_labels(client: &mut Client, file: &str, line: u64, pattern: &str) {
    let pattern = Regex::new(&format!("^{pattern}$")).unwrap();
    wait_until(|| {
        let labels = client.get_labels(file, line);
        if pattern.is_match(&labels) {
            Ok(())
        } else {
            Err(format!("{file}:{line}: expected {pattern}, got {labels:?}"))
        }
    });
}

#[test]
fn displays_completed_perf_recording_in_untrusted_workspace() {
    let project = create_built_c_sampling(DEBUG_INFO_COMPILER);
    project.write_compile_commands(&project.create_spy_compiler("exit 1"));
    let mut parameters = Client::create_initialize_parameters(&project);
    parameters["initializationOptions"] = json!({});
    let mut client = Client::start_with_parameters(&project, parameters);
    client.open_document(MAIN_SOURCE);
    client.open_document(STIR_SOURCE);
    project.run_perf_record(DWARF_PERF_OPTIONS, &["./app"]);
    let call = project.find_line(MAIN_SOURCE, "sum = heavy");
    let start = project.find_line(STIR_SOURCE, "unsigned stir");
    wait_for_matching_labels(&mut client, MAIN_SOURCE, call, r"→ \d\d\.\d% not inlined.*");
    wait_for_matching_labels(&mut client, STIR_SOURCE, start, r"▇ \d\d\.\d%");
    let hover = format_hovers(&project, &mut client, MAIN_SOURCE, &["heavy(sum"]);
    assert!(
        hover.contains("% of all time** is in this call")
            && hover.contains("according to the binary's debug information"),
        "{hover}"
    );
    assert!(!hover.contains("times") && project.read_spy_invocations().is_empty(), "{hover}");
    assert_eq!(
        client.request_result("hotlens/hotSpots", json!({"limit": 1}))["functions"][0]["label"],
        "stir"
    );

    let light = client.request_result(
        "textDocument/prepareCallHierarchy",
        client.create_position_parameters(
            MAIN_SOURCE,
            project.find_line(MAIN_SOURCE, "unsigned light"),
            0,
        ),
    );
    assert_eq!(
        client.request_result("callHierarchy/incomingCalls", json!({"item": light[0]}))[0]["from"]
            ["name"],
        "main"
    );

    client.replace_lines(STIR_SOURCE, 1..1, "\n");
    project.replace_in_file(STIR_SOURCE, "", "\n");
    wait_for_matching_labels(&mut client, STIR_SOURCE, start + 1, r"▇ \d\d\.\d%");
    assert!(client.get_received_parameters("window/showMessage").is_empty());
}

#[test]
fn reports_frequencies_reasons_and_plan_with_compile_commands() {
    let project = create_profiled_c_sampling(DEBUG_INFO_COMPILER, DWARF_PERF_OPTIONS);
    project.write_compile_commands(DEBUG_INFO_COMPILER);
    let report = project.annotate(&[]);
    check_c_sampling_report(&project, &report, true);
    let get_frequency =
        |needle| report.get_line(&project, MAIN_SOURCE, needle)["frequency"].as_f64().unwrap();
    assert!(
        get_frequency("sum = twist") > 20.0
            && get_frequency("puts(") < get_frequency("sum = twist") / 5.0
    );
    assert!(report.iter_items("lines").all(|(_, line)| line["count"].is_null()));
    assert_eq!(report.get_line(&project, STIR_SOURCE, "value = (value")["quality"], "sampled");
    assert_eq!(report.get_call("heavy")["compiler"]["reason"], "noinline function attribute");
    assert_eq!(
        (&report.get_call("twist")["plan"]["verdict"], &report.get_call("stir")["plan"]["verdict"]),
        (&"inlined".into(), &"not-inlined".into())
    );

    // The remarks come from a different build than the profiled binary, which takes precedence.
    project.write_compile_commands(&format!("{DEBUG_INFO_COMPILER} -fno-inline"));
    assert_eq!(
        project.annotate(&[]).get_call("twist")["compiler"],
        json!({"verdict": "inlined", "reason": "as in the binary", "cost": null, "threshold": null})
    );
}

#[test]
fn reports_counts_and_samples_together() {
    let project = create_built_c_sampling(INSTRUMENTING_COMPILER);
    project.write_compile_commands(DEBUG_INFO_COMPILER);
    project.run_hotlens_ok(&["record", "build/app", "1"]);
    project.build(DEBUG_INFO_COMPILER);
    let top = project.run_hotlens_ok(&["record", "--perf", "build/app"]);
    assert!(top.contains("share of all time"), "{top}");
    let report = project.annotate(&[]);
    let hot = report.get_line(&project, STIR_SOURCE, "value = (value");
    assert!(
        hot["count"] == 56_000_000
            && hot["quality"] == "exact"
            && hot["selfSamples"].as_u64() > Some(50),
        "{hot}"
    );
    let listing = project.run_hotlens_ok(&["annotate"]);
    assert!(Regex::new(r"▇ 56M +▇ \d\d\.\d% +8 │").unwrap().is_match(&listing), "{listing}");
    assert!(
        Regex::new(r"heavy → 1.0M, \d\d\.\d% not inlined").unwrap().is_match(&listing),
        "{listing}"
    );
    assert_eq!(project.run_hotlens_json(&["top"])["byTime"]["functions"][0]["name"], "stir");
}

#[test]
fn compares_recordings_by_time_fraction() {
    let project = create_profiled_c_sampling(DEBUG_INFO_COMPILER, DWARF_PERF_OPTIONS);
    project.write_compile_commands(DEBUG_INFO_COMPILER);
    run_command(&mut project.create_tool_command("mv perf.data before.data"));
    project.run_perf_record(DWARF_PERF_OPTIONS, &["./app", "15", "without heavy"]);
    let diff = project.run_hotlens_json(&["diff", "build/before.data", "build/perf.data"]);
    assert_eq!(
        (&diff["grown"]["functions"][0]["name"], &diff["shrunk"]["functions"][0]["name"]),
        (&"twist".into(), &"stir".into())
    );
    let get_overlap = |other| {
        project.run_hotlens_json(&["overlap", other, "build/perf.data"])["overlap"]
            .as_f64()
            .unwrap()
    };
    assert!(get_overlap("build/perf.data") > 0.999 && get_overlap("build/before.data") < 0.9);
    let listing = project.run_hotlens_ok(&["annotate", "--baseline", "build/before.data"]);
    assert!(
        Regex::new(r"sum = twist\(sum\); +twist → \d\d\.\d% ▲").unwrap().is_match(&listing),
        "{listing}"
    );
}

#[test]
fn samples_cargo_project_without_modifying_it() {
    let project = Project::empty();
    project
        .write_file("Cargo.toml", "[package]\nname = 'churn'\nversion = '0.1.0'\nedition = '2024'");
    project.write_file(
        "src/main.rs",
        "fn twist(value: u32) -> u32 {\n    (value ^ value >> 9).wrapping_mul(2654435761)\n}\n\
         #[inline(never)]\nfn stir(rounds: u32) -> u32 {\n    \
         (0..rounds).fold(1, |sum, _| twist(sum))\n}\nfn main() {\n    \
         println!(\"{}\", stir(std::hint::black_box(200_000_000)));\n}\n",
    );
    let before = project.read_all_files();
    assert!(project.run_hotlens_ok(&["record", "--perf"]).contains("churn::main → churn::stir"));
    for options in [&["--no-compile"][..], &[]] {
        let report = project.annotate(options);
        let find_call = |needle| {
            report
                .iter_items("calls")
                .find(|(_, call)| {
                    call["callee"].as_str().is_some_and(|name| name.ends_with(needle))
                })
                .unwrap()
                .1
        };
        assert_eq!(
            (
                &find_call("twist")["compiler"]["verdict"],
                &find_call("4stir")["compiler"]["verdict"]
            ),
            (&"inlined".into(), &"not-inlined".into())
        );
        assert!(
            find_call("twist")["timeShare"].as_f64() > Some(0.3)
                && find_call("4stir")["timeShare"].as_f64() > Some(0.5),
            "{}",
            report.json
        );
    }
    assert_eq!(project.read_all_files(), before);
}

#[test]
fn assigns_negligible_weight_to_unexecuted_template_instance() {
    let project = Project::empty();
    project.write_file(
        "main.cpp",
        "volatile unsigned sink;\ntemplate <int step> __attribute__((noinline)) void spin() {\n  \
         for (unsigned i = 0; i < 300000000; i++)\n    sink = sink + step;\n}\n\
         int main(int argc, char **) {\n  argc > 1 ? spin<1>() : spin<2>();\n}\n",
    );
    project.write_compile_commands("clang++-22 -O2");
    project.build("clang++-22 -O2 -g");
    project.run_perf_record("-F 9999", &["./app"]);
    let report = project.annotate(&["--blocks"]);
    let [unexecuted, executed] = ["_Z4spinILi1EEvv", "_Z4spinILi2EEvv"].map(|symbol| {
        let blocks = report.find_item("functions", "symbol", symbol)["blocks"].as_array().unwrap();
        blocks.iter().filter_map(|block| block["weight"].as_f64()).sum::<f64>()
    });
    assert!(executed > 20.0 * unexecuted, "weights: executed {executed}, unexecuted {unexecuted}");
}
