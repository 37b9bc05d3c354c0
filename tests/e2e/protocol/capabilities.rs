//! The server sends only what the client's capabilities allow.

use hotlens_tests::{Client, Project};
use serde_json::{Value, json};

use crate::{MAIN_SOURCE, PLAIN_COMPILER, create_profiled_c_basic, create_profiled_c_inlining};

fn start_client(project: &Project, capabilities: Value) -> Client {
    let mut parameters = Client::create_initialize_parameters(project);
    parameters["capabilities"] = capabilities;
    let mut client = Client::start_with_parameters(project, parameters);
    client.open_document(MAIN_SOURCE);
    client.wait_until_idle();
    client
}

#[test]
fn sends_commands_to_client_without_code_action_literals() {
    let project = create_profiled_c_inlining(PLAIN_COMPILER);
    let (line, column) = project.find_position(MAIN_SOURCE, "scramble(value + 2");
    let request_actions = |client: &mut Client| -> Vec<Value> {
        let cursor = json!({"line": line - 1, "character": column});
        let parameters = json!({
            "textDocument": client.get_document_id(MAIN_SOURCE),
            "range": {"start": cursor, "end": cursor},
            "context": {"diagnostics": []},
        });
        serde_json::from_value(client.request_result("textDocument/codeAction", parameters))
            .unwrap()
    };
    let commands = request_actions(&mut start_client(&project, json!({})));
    assert!(!commands.is_empty());
    assert!(commands.iter().all(|command| command["command"] == "hotlens.whatIf"), "{commands:?}");

    let mut client = start_client(&project, json!({"workspace": {"applyEdit": true}}));
    let commands = request_actions(&mut client);
    let edit = commands.iter().find(|command| command["command"] == "hotlens.applyEdit").unwrap();
    let advertised = client.capabilities["executeCommandProvider"]["commands"].as_array().unwrap();
    assert!(advertised.contains(&edit["command"]));
    client.request_result("workspace/executeCommand", edit.clone());
    let uri = client.get_document_id(MAIN_SOURCE)["uri"].take();
    let changes = &client.get_received_parameters("workspace/applyEdit")[0]["edit"]["changes"]
        [uri.as_str().unwrap()];
    assert!(changes[0]["newText"].as_str().unwrap().contains("always_inline"), "{changes}");
}

#[test]
fn uses_supported_markup_and_sends_no_unsupported_request() {
    let project = create_profiled_c_basic();
    let (line, column) = project.find_position(MAIN_SOURCE, "table_add(mix");
    for (hover, expected) in [
        (json!({}), "markdown"),
        (json!({"contentFormat": ["plaintext"]}), "plaintext"),
        (json!({"contentFormat": ["plaintext", "markdown"]}), "markdown"),
    ] {
        let mut client = start_client(&project, json!({"textDocument": {"hover": hover}}));
        assert_eq!(client.get_hover(MAIN_SOURCE, line, column)["contents"]["kind"], expected);
        assert_eq!(client.get_hints(MAIN_SOURCE)[0]["tooltip"]["kind"], expected);
        let unconditional = ["textDocument/publishDiagnostics", "window/showMessage"];
        for message in &client.received {
            assert!(unconditional.contains(&message["method"].as_str().unwrap()), "{message}");
        }
    }
}

#[test]
fn explains_trust_to_client_without_message_requests() {
    let project = create_profiled_c_basic();
    let mut parameters = Client::create_initialize_parameters(&project);
    parameters["initializationOptions"]["trusted"] = false.into();
    let mut client = Client::start_with_parameters(&project, parameters);
    client.unsupported_method = Some("window/showMessageRequest");
    let message = client.wait_for_message(|message| message["method"] == "window/showMessage");
    assert!(
        message["params"]["message"].as_str().unwrap().contains("`hotlens trust`"),
        "{message}"
    );
}
