//! Selection of a perf event, and event groups with leader sampling.

use hotlens_tests::{Project, decode_utf8, run_command};

use super::{DEBUG_INFO_COMPILER, check_c_sampling_report, create_built_c_sampling};

fn record_events(events: &str) -> Project {
    let project = create_built_c_sampling(DEBUG_INFO_COMPILER);
    let command = format!("perf record -N -o perf.data -e {events} ./app");
    run_command(project.create_tool_command(&command).env("HOME", &project.home));
    project
}

#[test]
fn selects_clock_event_by_default_with_any_modifiers() {
    for (clock, expected_name) in [
        ("cpu-clock/period=1000000/u", "cpu-clock"),
        ("task-clock/freq=999,call-graph=no/", "task-clock"),
        ("cpu-clock/period=1000000,name=timer/", "timer"),
    ] {
        let project = record_events(&format!("page-faults/period=1/ -e {clock}"));
        for arguments in [&[][..], &["--event", expected_name]] {
            let report = project.annotate(arguments);
            assert_eq!(report.json["time"]["event"], expected_name, "{clock}");
        }
    }
}

#[test]
fn matches_perf_sample_count_for_each_group_member() {
    let project = record_events("{cpu-clock,task-clock,page-faults}:S");
    let script =
        decode_utf8(&run_command(&mut project.create_tool_command("perf script -F event")).stdout);
    for event in ["cpu-clock", "task-clock"] {
        let report = project.annotate(&["--event", event]);
        assert_eq!(report.json["time"]["event"], event);
        assert_eq!(report.json["time"]["samples"], script.matches(event).count());
        check_c_sampling_report(&project, &report, false);
    }
    assert_eq!(project.annotate(&[]).json["time"]["event"], "cpu-clock");
}

#[test]
fn reports_event_without_samples() {
    let project = record_events("cpu-clock -e emulation-faults");
    let (_, _, stderr) =
        project.run_hotlens(&["top", "--no-compile", "--event", "emulation-faults"]);
    assert!(stderr.contains("has no samples of the event emulation-faults"), "{stderr}");
}
