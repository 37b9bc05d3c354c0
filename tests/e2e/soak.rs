//! Soak test: after random editor actions, a running server matches a new server.

use std::time::Duration;

use hotlens_tests::{Client, Project};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::incremental::{
    ProfileChange, SOURCE_FILES, check_after_each_batch, generate_profile_changes,
    record_profile_versions,
};
use crate::{MAIN_SOURCE, PLAIN_COMPILER, create_built_c_basic, incremental};

/// Edits that are toggled: one shifts lines, two change a CFG, and one is in a header.
const EDITS: [(&str, &str, &str); 4] = [
    (MAIN_SOURCE, "#include <stdio.h>", "// Notes\n\n"),
    (MAIN_SOURCE, "  unsigned count = 0;", "  if (value == 77777)\n    puts(\"\");\n"),
    ("src/table.c", "counts[i] = 0;", "if (counts[i]) "),
    ("src/table.h", "enum", "// Slots\n"),
];
const COMPILERS: [&str; 3] = [PLAIN_COMPILER, PLAIN_COMPILER, "clang-22 -O0"];
const SETTINGS: [&str; 5] =
    ["", "jobs = 1", "flags = ['-DUNUSED']", "[hints]\ncalls = false", "profiles = ['runs']"];

#[derive(Debug, Clone)]
enum EditorAction {
    ChangeProfile(ProfileChange),
    Save(usize),
    TypeAndUndo(&'static str, u64),
    IntroduceAndFixError(&'static str),
    Cancel,
    WriteSettings(&'static str),
    /// Changes the editor's settings and reverts them.
    Configure,
    WriteCompileCommands(&'static str),
    Reopen(&'static str),
    Pause(u64),
}

fn generate_actions() -> impl Strategy<Value = EditorAction> {
    let files = || select(&SOURCE_FILES[..]);
    prop_oneof![
        3 => generate_profile_changes().prop_map(EditorAction::ChangeProfile),
        3 => (0..EDITS.len()).prop_map(EditorAction::Save),
        1 => (files(), 1..9u64).prop_map(|(file, line)| EditorAction::TypeAndUndo(file, line)),
        1 => files().prop_map(EditorAction::IntroduceAndFixError),
        1 => Just(EditorAction::Cancel),
        1 => select(&SETTINGS[..]).prop_map(EditorAction::WriteSettings),
        1 => Just(EditorAction::Configure),
        1 => select(&COMPILERS[..]).prop_map(EditorAction::WriteCompileCommands),
        1 => files().prop_map(EditorAction::Reopen),
        2 => (0..80u64).prop_map(EditorAction::Pause),
    ]
}

fn save_document(project: &Project, client: &mut Client, file: &str, text: &str) {
    let document = json!({"uri": client.get_document_id(file)["uri"], "version": 2});
    client.send_notification(
        "textDocument/didChange",
        json!({"textDocument": document, "contentChanges": [{"text": text}]}),
    );
    project.write_file(file, text);
    client.send_notification(
        "textDocument/didSave",
        json!({"textDocument": client.get_document_id(file)}),
    );
}

fn send_and_cancel_requests(client: &mut Client) {
    let hints = client.create_hint_parameters(MAIN_SOURCE, 0..100);
    let hot_spots = json!({"limit": 50});
    for (method, parameters) in [("textDocument/inlayHint", hints), ("hotlens/hotSpots", hot_spots)]
    {
        let id = client.send_request(method, parameters);
        client.send_notification("$/cancelRequest", json!({"id": id}));
        client.wait_for_response(id);
    }
}

fn send_configuration(client: &mut Client, settings: Value) {
    client.send_notification(
        "workspace/didChangeConfiguration",
        json!({"settings": {"hotlens": settings}}),
    );
}

#[test]
fn matches_new_server_after_random_editor_actions() {
    let project = create_built_c_basic();
    let versions = record_profile_versions(&project);
    check_after_each_batch(
        &project,
        (100, generate_actions()),
        |client, action, step| match *action {
            EditorAction::ChangeProfile(ref change) => {
                incremental::apply_profile_change(&project, &versions, change, step)
            }
            EditorAction::Save(edit) => {
                let (file, needle, addition) = EDITS[edit];
                let text = project.read_file(file);
                let edited = format!("{addition}{needle}");
                let [old, new] =
                    if text.contains(&edited) { [&edited, needle] } else { [needle, &edited] };
                assert!(text.contains(old), "{file} does not contain {old:?}");
                save_document(&project, client, file, &text.replacen(old, new, 1));
            }
            EditorAction::TypeAndUndo(file, line) => {
                client.replace_lines(file, line..line, "int typed;\n");
                client.get_hints(file);
                client.replace_lines(file, line..line + 1, "");
            }
            EditorAction::IntroduceAndFixError(file) => {
                let text = project.read_file(file);
                save_document(&project, client, file, &format!("{text}\nbroken"));
                std::thread::sleep(Duration::from_millis(step % 4 * 30));
                save_document(&project, client, file, &text);
            }
            EditorAction::Cancel => send_and_cancel_requests(client),
            EditorAction::WriteSettings(text) => project.write_file("hotlens.toml", text),
            EditorAction::Configure => {
                send_configuration(client, json!({"flags": ["-O1"]}));
                send_configuration(client, json!({}));
            }
            EditorAction::WriteCompileCommands(compiler) => {
                project.write_compile_commands(compiler)
            }
            EditorAction::Reopen(file) => {
                client.close_document(file);
                client.open_document(file);
            }
            EditorAction::Pause(milliseconds) => {
                std::thread::sleep(Duration::from_millis(milliseconds))
            }
        },
    );
}
