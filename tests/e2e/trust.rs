//! Workspace trust and the protection of project files.

use hotlens_tests::{Client, Project, wait_for_condition, wait_until};
use serde_json::json;

use crate::{MAIN_SOURCE, create_profiled_c_basic};

pub fn create_c_basic_with_spy_compiler() -> Project {
    let project = create_profiled_c_basic();
    project.write_compile_commands(&format!(
        "{} -O2",
        project.create_spy_compiler("exec clang-22 \"$@\"")
    ));
    project
}

fn start_untrusted_client(project: &Project, prompt_response: Option<&'static str>) -> Client {
    let mut parameters = Client::create_initialize_parameters(project);
    parameters["initializationOptions"] = json!({});
    let mut client = Client::start_with_parameters(project, parameters);
    client.prompt_response = prompt_response;
    client.open_document(MAIN_SOURCE);
    client
}

fn wait_for_prompt(client: &mut Client) {
    client.wait_for_message(|message| message["method"] == "window/showMessageRequest");
}

#[test]
fn runs_no_compiler_until_workspace_is_trusted() {
    let project = create_c_basic_with_spy_compiler();
    let line = project.find_line(MAIN_SOURCE, "count++");
    let mut client = start_untrusted_client(&project, Some("Do not trust"));
    wait_for_prompt(&mut client);
    client.send_notification(
        "workspace/didChangeConfiguration",
        json!({"settings": {"hotlens": {"trusted": true}}}),
    );
    wait_for_condition("the `trusted` setting is rejected", || {
        client.get_status()["problems"] != json!([])
    });
    assert_eq!(
        (client.get_status()["needsTrust"].clone(), client.get_hints(MAIN_SOURCE).len()),
        (json!(true), 0)
    );
    wait_until(|| {
        project.home.join("config/hotlens/trust").read_dir().map_err(|error| error.to_string())
    });
    drop(client);

    let mut client = start_untrusted_client(&project, Some("Trust this folder"));
    wait_for_condition("the log reports the stored decision", || {
        client.read_log().contains("is not trusted")
    });
    assert!(
        client.wait_until_idle()["needsTrust"] == true
            && client.get_received_parameters("window/showMessageRequest").is_empty()
    );
    assert_eq!(project.read_spy_invocations(), Vec::<String>::new());

    assert_eq!(project.run_hotlens(&["trust"]).0, 0);
    client.send_notification(
        "textDocument/didSave",
        json!({"textDocument": client.get_document_id(MAIN_SOURCE)}),
    );
    client.wait_for_labels(MAIN_SOURCE, line, "");
    client.wait_for_labels(MAIN_SOURCE, line - 1, "▇ 2.9k");
}

#[test]
fn stores_trust_decision_outside_project() {
    let project = create_c_basic_with_spy_compiler();
    let line = project.find_line(MAIN_SOURCE, "do {");
    let before = project.read_all_files();
    for expected_prompt_count in [1, 0] {
        let mut client = start_untrusted_client(&project, Some("Trust this folder"));
        client.wait_for_labels(MAIN_SOURCE, line, "▇ 2.9k");
        assert_eq!(
            client.get_received_parameters("window/showMessageRequest").len(),
            expected_prompt_count
        );
    }
    assert_eq!(project.read_all_files(), before);
}

#[test]
fn suppresses_output_files_of_compiler_flags() {
    let project = create_profiled_c_basic();
    project.write_compile_commands(
        "clang-22 -O2 -g -gsplit-dwarf --coverage -MD -MF unit.d -Wp,-MMD,other.d -save-temps \
         -ftime-trace -fstack-usage -fsave-optimization-record -MJ unit.json \
         --serialize-diagnostics unit.dia -Werror -Weverything",
    );
    project.write_file("build/unit.o", "the user's object");
    let before = project.read_all_files();
    assert_eq!(project.annotate(&[]).get_function("digits")["count"], 1000);
    assert_eq!(project.read_all_files(), before);
}
