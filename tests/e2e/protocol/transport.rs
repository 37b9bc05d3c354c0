//! Malformed messages, unusual text, and the lifetime of the server's process.

use std::process::Command;

use hotlens_tests::{Client, Project, find_hotlens_binary, run_command};
use serde_json::{Value, json};

use crate::server::start_idle_client;
use crate::{
    INSTRUMENTING_COMPILER, MAIN_SOURCE, PROFILE_PATH, create_built_c_basic,
    create_profiled_c_basic,
};

const PARSE_ERROR: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;
const CALL_LABELS: &str = "→ 1.0k inlined → 1.0k not inlined";

#[track_caller]
fn assert_error_response(client: &mut Client, id: Value, code: i64) {
    let response = client.wait_for_message(|message| message["error"].is_object());
    assert_eq!((&response["id"], &response["error"]["code"]), (&id, &json!(code)), "{response}");
    assert!(client.get_status().is_object());
}

#[test]
fn responds_to_malformed_messages_and_continues() {
    let project = Project::empty();
    let mut client = Client::start(&project);
    let deeply_nested = "[".repeat(100_000);
    for (body, id, code) in [
        (r#"{"jsonrpc":"#, Value::Null, PARSE_ERROR),
        ("", Value::Null, PARSE_ERROR),
        (&deeply_nested, Value::Null, PARSE_ERROR),
        ("[]", Value::Null, INVALID_REQUEST),
        (r#"{"jsonrpc":"2.0","id":"a","method":7}"#, json!("a"), INVALID_REQUEST),
        (r#"{"id":"b","method":"hotlens/status"}"#, json!("b"), INVALID_REQUEST),
        (r#"{"jsonrpc":"2.0","id":1.5,"method":"x"}"#, Value::Null, INVALID_REQUEST),
        (r#"{"jsonrpc":"2.0","id":0,"error":7}"#, Value::Null, INVALID_REQUEST),
    ] {
        client.send_body(body.as_bytes());
        assert_error_response(&mut client, id, code);
    }
    for (frame, code) in [
        ("Content-Length: -1\r\n\r\n{}", PARSE_ERROR),
        ("Content-Type: text/plain\r\n\r\n{}", PARSE_ERROR),
        ("Content-Length: 3\r\n\r\n{\"too\":\"long\"}", PARSE_ERROR),
        ("Content-Length: 67108865\r\n\r\n{}", INVALID_REQUEST),
    ] {
        client.send_bytes(frame.as_bytes());
        assert_error_response(&mut client, Value::Null, code);
    }
}

#[test]
fn accepts_header_variants_and_null_parameters() {
    let project = Project::empty();
    let mut client = Client::start(&project);
    let body = r#"{"jsonrpc":"2.0","id":"raw","method":"hotlens/status","params":null}"#;
    for header in [
        "content-length: {}\r\n\r\n",
        "\r\nCONTENT-LENGTH:{}\n\n",
        "A: 1\r\nContent-Length: {}\r\nB: 2\r\nContent-Type: application/json\r\n\r\n",
    ] {
        client.send_bytes((header.replace("{}", &body.len().to_string()) + body).as_bytes());
        assert!(client.wait_for_message(|message| message["id"] == "raw")["result"].is_object());
    }
}

/// Replaces `columns` of the 1-based `line` with `json_text`, the unchecked content of a JSON
/// string.
fn send_raw_edit(client: &mut Client, line: u64, columns: [u64; 2], json_text: &[u8]) {
    let [start, end] = columns.map(|column| json!({"line": line - 1, "character": column}));
    let message = json!({"jsonrpc": "2.0", "method": "textDocument/didChange", "params": {
        "textDocument": {"uri": client.get_document_id(MAIN_SOURCE)["uri"], "version": 2},
        "contentChanges": [{"range": {"start": start, "end": end}, "text": "<TEXT>"}],
    }});
    let message = message.to_string();
    let (before, after) = message.split_once("<TEXT>").unwrap();
    client.send_body(&[before.as_bytes(), json_text, after.as_bytes()].concat());
}

#[test]
fn keeps_document_in_sync_through_invalid_unicode() {
    let project = create_profiled_c_basic();
    let line = project.find_line(MAIN_SOURCE, "table_add(mix");
    let mut client = start_idle_client(&project, &[MAIN_SOURCE]);
    // The hints return only if deleting `unit_count` code units restores the line exactly.
    let assert_inserted_length = |client: &mut Client, unit_count| {
        assert_eq!(client.get_labels(MAIN_SOURCE, line), "");
        send_raw_edit(client, line, [0, unit_count], b"");
        assert_eq!(client.get_labels(MAIN_SOURCE, line), CALL_LABELS);
    };
    send_raw_edit(&mut client, line, [0, 0], br"\ude00x\ud83d");
    assert_inserted_length(&mut client, 3);
    send_raw_edit(&mut client, line, [0, 0], b"\xe9\xff");
    assert_inserted_length(&mut client, 2);
    for half in [[0, 1], [1, 2]] {
        send_raw_edit(&mut client, line, [0, 0], br"\ud83d\ude00");
        send_raw_edit(&mut client, line, half, b"");
        assert_inserted_length(&mut client, 1);
    }
}

#[test]
fn ends_line_at_lone_cr_as_client_does() {
    let project = create_built_c_basic();
    let line = project.find_line(MAIN_SOURCE, "table_add(mix");
    project.write_file(MAIN_SOURCE, project.read_file(MAIN_SOURCE).replacen(";\n", ";\r", 1));
    project.build(INSTRUMENTING_COMPILER);
    project.record_profile(PROFILE_PATH, &[]);
    assert_eq!(
        start_idle_client(&project, &[MAIN_SOURCE]).get_labels(MAIN_SOURCE, line),
        CALL_LABELS
    );

    let mut parameters = Client::create_initialize_parameters(&project);
    parameters["clientInfo"] = json!({"name": "Neovim"});
    let mut client = Client::start_with_parameters(&project, parameters);
    client.open_document(MAIN_SOURCE);
    client.wait_for_labels(MAIN_SOURCE, line - 1, CALL_LABELS);
}

#[test]
fn exits_with_parent_while_input_stays_open() {
    let project = Project::empty();
    // The shell is the parent. The command after the server keeps it from calling exec.
    let mut shell = project.create_isolated_command("sh");
    shell.args(["-c", r#""$0" "$@"; exit"#]).arg(find_hotlens_binary());
    let mut client = Client::spawn(&project, shell);
    let mut parameters = Client::create_initialize_parameters(&project);
    parameters["processId"] = client.get_process_id().into();
    client.initialize(parameters);
    assert!(client.get_status().is_object());
    run_command(Command::new("kill").args(["-KILL", &client.get_process_id().to_string()]));
    client.wait_for_end_of_output();
}

/// The process id of a client in another PID namespace appears as such an id.
#[test]
fn ignores_process_id_that_is_not_an_ancestor() {
    let project = Project::empty();
    let mut unrelated = Command::new("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
    for process_id in [unrelated.id(), i32::MAX as u32] {
        let mut parameters = Client::create_initialize_parameters(&project);
        parameters["processId"] = process_id.into();
        let mut client = Client::start_with_parameters(&project, parameters);
        assert!(client.get_status().is_object());
        assert!(client.read_log().contains(&format!("processId {process_id} is not an ancestor")));
    }
    unrelated.wait().unwrap();
}
