//! The server's extension methods, commands and keys. `crate::protocol` checks that the
//! documentation matches them, which still holds if both are renamed.

use expect_test::expect_file;
use hotlens_tests::{Client, Project, wait_for_condition};
use serde_json::{Value, json};

use super::ObservedSchema;
use crate::what_if::RARE_CALL;
use crate::{MAIN_SOURCE, PLAIN_COMPILER, PROFILE_PATH, create_profiled_c_inlining};

/// Creates a project with a profile in each state that `hotlens/status` reports.
fn create_project_with_candidates() -> Project {
    let project = create_profiled_c_inlining(PLAIN_COMPILER);
    project.record_profile("unused/run.profraw", &[]);
    project.record_profile("baseline/run.profraw", &["other"]);
    project.record_profile(PROFILE_PATH, &[]);
    project.build("clang-22 -O0 -fprofile-generate");
    project.record_profile("mismatched/run.profraw", &[]);
    project
}

fn create_requests(project: &Project, client: &Client) -> Vec<(&'static str, Value)> {
    let line = project.find_line(MAIN_SOURCE, "sum = other ?");
    let with_cursor = |key: &str, value: Value| {
        let mut cursor = client.create_position_parameters(MAIN_SOURCE, line, 0);
        cursor[key] = value;
        cursor
    };
    let document = client.get_document_id(MAIN_SOURCE);
    let function = json!({"uri": document["uri"], "symbol": "main"});
    vec![
        ("hotlens/status", Value::Null),
        ("hotlens/doctor", Value::Null),
        ("hotlens/heat", json!({"textDocument": document})),
        ("hotlens/hotSpots", json!({"limit": 5})),
        ("hotlens/nextHotSpot", with_cursor("backwards", true.into())),
        ("hotlens/graph", with_cursor("kind", "flow".into())),
        ("hotlens/graph", with_cursor("kind", "inlining".into())),
        ("hotlens/graph", json!({"kind": "calls", "function": function})),
    ]
}

fn create_commands(project: &Project) -> [(&'static str, Value); 5] {
    let (line, column) = project.find_position(MAIN_SOURCE, RARE_CALL);
    let call = json!({"kind": "inline", "path": MAIN_SOURCE, "line": line, "column": column});
    [
        ("hotlens.whatIf", json!([call])),
        ("hotlens.whatIf", json!([{"kind": "profile", "path": MAIN_SOURCE, "quiet": true}])),
        ("hotlens.useBaseline", json!([])),
        ("hotlens.pinBaseline", json!([])),
        ("hotlens.useProfiles", json!([{"path": "unused", "weight": 2}])),
    ]
}

fn add_hint_data(schema: &mut ObservedSchema, client: &mut Client) {
    for hint in client.get_hints(MAIN_SOURCE) {
        schema.add_value("textDocument/inlayHint.data", &hint["data"]);
    }
}

#[test]
fn keeps_methods_commands_and_keys() {
    let project = create_project_with_candidates();
    let mut parameters = Client::create_initialize_parameters(&project);
    parameters["initializationOptions"]["settings"] = json!({"baseline": ["baseline"]});
    parameters["capabilities"]["experimental"]["hotlensViews"] = true.into();
    let mut client = Client::start_with_parameters(&project, parameters);
    client.open_document(MAIN_SOURCE);
    client.wait_until_idle();
    for method in ["hotlens/changed", "hotlens/status", "textDocument/publishDiagnostics"] {
        wait_for_condition(&format!("the server sends {method}"), || {
            client.get_status();
            !client.get_received_parameters(method).is_empty()
        });
    }

    let mut schema = ObservedSchema::default();
    for notification in client.get_received_parameters("textDocument/publishDiagnostics") {
        schema.add_value("textDocument/publishDiagnostics", &notification["diagnostics"]);
    }
    for (method, parameters) in create_requests(&project, &client) {
        let result = client.request_result(method, parameters);
        assert!(!result.is_null(), "{method} returned null");
        schema.add_value(method, &result);
    }
    add_hint_data(&mut schema, &mut client);
    let document = json!({"textDocument": client.get_document_id(MAIN_SOURCE)});
    let lens = client.request_result("textDocument/codeLens", document)[0].take();
    let lens = client.request_result("codeLens/resolve", lens);
    schema.add_value("codeLens/resolve", &lens["command"]);
    for (command, arguments) in create_commands(&project) {
        let parameters = json!({"command": command, "arguments": arguments});
        let result = client.request_result("workspace/executeCommand", parameters.clone());
        schema.add_value("workspace/executeCommand", &parameters);
        schema.add_value(command, &result);
    }

    // A sample profile adds the `time` hints and status, and no profile gives `estimated` hints.
    drop(client);
    project.remove_files_with_extension("profraw");
    add_status_and_hints(&mut schema, &project);
    project.write_file("auto.afdo", "leaves:9000:100\n 1: 8300\n 2: 100\n 3: 600\n");
    add_status_and_hints(&mut schema, &project);
    expect_file!["../expected/released-protocol.txt"].assert_eq(&schema.to_string());
}

fn add_status_and_hints(schema: &mut ObservedSchema, project: &Project) {
    let mut client = Client::start(project);
    client.open_document(MAIN_SOURCE);
    schema.add_value("hotlens/status", &client.wait_until_idle());
    add_hint_data(schema, &mut client);
}
