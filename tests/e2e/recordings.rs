//! Retention of the profiles that `hotlens record` writes.

use hotlens_project::fs::walk::list_files;
use hotlens_tests::{Client, Project, wait_for_condition, wait_until};
use serde_json::{Value, json};

use crate::{INSTRUMENTING_COMPILER, MAIN_SOURCE, create_built_c_basic};

/// Waits until the name and state of each candidate in `hotlens/status` equal `expected`. Returns
/// the candidates.
fn wait_for_candidates(client: &mut Client, expected: Value) -> Value {
    wait_until(|| {
        let candidates = client.get_status()["candidates"].take();
        let listed = candidates
            .as_array()
            .unwrap()
            .iter()
            .map(|candidate| json!([candidate["name"], candidate["standing"]]));
        if listed.collect::<Value>() == expected {
            Ok(candidates)
        } else {
            Err(candidates.to_string())
        }
    })
}

fn execute_command(client: &mut Client, command: &str, arguments: &Value) {
    client.request_result(
        "workspace/executeCommand",
        json!({"command": command, "arguments": arguments}),
    );
}

fn count_recordings(project: &Project) -> usize {
    let files = list_files(&project.home.join("data"), usize::MAX, |_| true);
    files.iter().filter(|file| file.ends_with("recording.json")).count()
}

#[test]
fn retains_baseline_recording_across_new_recordings() {
    let project = create_built_c_basic();
    let line = project.find_line(MAIN_SOURCE, "digits(unsigned");
    let mut client = Client::start(&project);
    client.open_document(MAIN_SOURCE);
    project.run_hotlens_ok(&["record", "build/app", "100"]);
    let last =
        wait_for_candidates(&mut client, json!([["the last recording", "active"]]))[0]["paths"]
            .take();
    execute_command(&mut client, "hotlens.useBaseline", &last);
    execute_command(&mut client, "hotlens.useProfiles", &last);
    wait_for_condition("a baseline is selected", || client.get_status()["baseline"].is_string());
    client.wait_for_labels(MAIN_SOURCE, line, "▇ 100");

    for (iteration_count, expected) in [("300", "▇ 300 ▲3×"), ("400", "▇ 400 ▲4×")] {
        project.run_hotlens_ok(&["record", "build/app", iteration_count]);
        client.wait_for_labels(MAIN_SOURCE, line, expected);
        assert_eq!(count_recordings(&project), 2);
    }
    let listed = json!([["the last recording", "active"], ["an earlier recording", "baseline"]]);
    let earlier = wait_for_candidates(&mut client, listed)[1]["paths"][0]["path"].take();

    // The `baseline` setting retains the recording without a running server.
    drop(client);
    project.write_file("hotlens.toml", format!("baseline = [{earlier}]"));
    project.run_hotlens_ok(&["record", "build/app", "500"]);
    let report = project.annotate(&[]);
    assert_eq!(
        [&report.get_function("digits")["count"], &report.get_function("digits")["baseline"]],
        [500, 100]
    );

    project.write_file("hotlens.toml", "");
    project.run_hotlens_ok(&["record", "build/app"]);
    assert_eq!(count_recordings(&project), 1);
}

#[test]
fn records_continuous_mode_program_without_exit_handlers() {
    let project = create_built_c_basic();
    project.write_file(
        "build/exit.c",
        "#include <unistd.h>\nint __wrap_main(int count, char **arguments) { int __real_main(int, \
         char **); _exit(__real_main(count, arguments)); }\n",
    );
    let compiler = format!("{INSTRUMENTING_COMPILER} -fprofile-continuous");
    project.compile(&compiler);
    hotlens_tests::run_command(
        &mut project.create_tool_command(&format!(
            "{compiler} main.o table.o exit.c -Wl,--wrap=main -o app"
        )),
    );
    project.run_hotlens_ok(&["record", "build/app", "70"]);
    assert_eq!(project.annotate(&[]).get_function("digits")["count"], 70);
}
