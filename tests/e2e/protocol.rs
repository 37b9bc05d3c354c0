//! `protocol.md`, the schema of `hotlens.toml` and the VS Code settings match the implementation.

mod capabilities;
mod transport;

use std::collections::BTreeSet;

use hotlens_project::fs::walk::list_files;
use hotlens_tests::{Project, get_repository_root};
use regex::Regex;
use serde_json::{Value, json};

use crate::server::start_idle_client;
use crate::{MAIN_SOURCE, create_profiled_c_basic};

/// Types whose fields are defined by LSP, or documented once for all methods.
const SHARED_TYPES: [&str; 5] = ["textDocument", "position", "range", "location", "function"];

fn read_repository_file(path: &str) -> String {
    std::fs::read_to_string(get_repository_root().join(path)).unwrap()
}

fn collect_captures(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|groups| groups[1].into()).collect()
}

fn collect_keys(value: &Value) -> BTreeSet<String> {
    match value {
        Value::Object(fields) => {
            let unshared_fields =
                fields.iter().filter(|(key, _)| !SHARED_TYPES.contains(&key.as_str()));
            fields
                .keys()
                .cloned()
                .chain(unshared_fields.flat_map(|(_, value)| collect_keys(value)))
                .collect()
        }
        Value::Array(items) => items.iter().flat_map(collect_keys).collect(),
        _ => BTreeSet::new(),
    }
}

#[test]
fn documents_exact_fields_of_each_extension_method() {
    let page = read_repository_file("protocol.md");
    let sources = list_files(&get_repository_root().join("crates/lsp/src"), usize::MAX, |_| true);
    let code: String = sources.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let methods = collect_captures(r#""(hotlens/\w+)""#, &code);
    assert_eq!(collect_captures(r"### `(hotlens/\w+)`", &page), methods);

    let project = create_profiled_c_basic();
    let mut client = start_idle_client(&project, &[MAIN_SOURCE]);
    let with_cursor = |key: &str, value: Value| {
        let mut cursor = client.create_position_parameters(MAIN_SOURCE, 8, 0);
        cursor[key] = value;
        cursor
    };
    let requests = [
        ("hotlens/status", Value::Null),
        ("hotlens/doctor", Value::Null),
        ("hotlens/heat", client.create_hint_parameters(MAIN_SOURCE, 0..50)),
        ("hotlens/hotSpots", json!({"limit": 5})),
        ("hotlens/nextHotSpot", with_cursor("backwards", true.into())),
        ("hotlens/graph", with_cursor("kind", "calls".into())),
    ];
    let tested_methods = requests.iter().map(|(method, _)| *method).chain(["hotlens/changed"]);
    assert_eq!(tested_methods.map(String::from).collect::<BTreeSet<_>>(), methods);
    for (method, parameters) in requests {
        let result = client.request_result(method, parameters.clone());
        assert!(!result.is_null(), "{method}");
        let is_location = result["uri"].is_string();
        let section =
            page.split("### ").find(|text| text.starts_with(&format!("`{method}`"))).unwrap();
        let payload = json!([parameters, if is_location { Value::Null } else { result }]);
        assert_eq!(collect_captures(r#""(\w+)":"#, section), collect_keys(&payload), "{method}");
    }
    let commands = client.capabilities["executeCommandProvider"]["commands"].to_string();
    assert_eq!(
        collect_captures(r"\| `(hotlens\.\w+)`", &page),
        collect_captures(r"(hotlens\.\w+)", &commands)
    );
}

#[test]
fn documents_every_subcommand_and_json_field() {
    let project = create_profiled_c_basic();
    let page = read_repository_file("protocol.md");
    let mut subcommands =
        collect_captures(r"(?m)^  ([a-z][a-z-]+) ", &project.run_hotlens_ok(&["--help"]));
    subcommands.remove("help");
    assert_eq!(collect_captures(r"(?m)^hotlens ([a-z-]+)", &page), subcommands);

    let data = start_idle_client(&project, &[MAIN_SOURCE]).get_hints(MAIN_SOURCE)[0]["data"].take();
    let emitted_keys = collect_keys(&json!([
        project.annotate(&["--blocks"]).json,
        project.run_hotlens_json(&["top"]),
        data
    ]));
    let documented_keys = collect_captures(r#""(\w+)""#, &page);
    assert_eq!(
        emitted_keys.difference(&documented_keys).collect::<Vec<_>>(),
        Vec::<&String>::new()
    );
}

#[test]
fn schema_matches_settings_and_vscode_manifest() {
    let parse = |name| {
        serde_json::from_str::<Value>(&read_repository_file(&format!("editors/vscode/{name}")))
            .unwrap()
    };
    let schema = parse("hotlens.schema.json");
    let manifest = parse("package.json");
    let project = Project::empty();
    let properties = schema["properties"].as_object().unwrap();
    let tables = properties.iter().filter(|(_, table)| table["properties"].is_object());
    for (header, table) in
        tables.map(|(name, table)| (format!("[{name}]"), table)).chain([(String::new(), &schema)])
    {
        // The error message lists the accepted keys.
        project.write_file("hotlens.toml", format!("{header}\nunknown = 1"));
        let stderr = project.run_hotlens(&["annotate"]).2;
        let documented_keys = table["properties"].as_object().unwrap().keys().cloned().collect();
        assert_eq!(
            collect_captures(r"`(\w+)`", stderr.split_once("expected").unwrap().1),
            documented_keys
        );
    }

    let groups = manifest["contributes"]["configuration"].as_array().unwrap();
    for (name, setting) in groups.iter().flat_map(|group| group["properties"].as_object().unwrap())
    {
        let path: Vec<&str> = name.split('.').skip(1).collect();
        if !["enable", "heat", "server"].contains(&path[0]) {
            let schema_entry = path.iter().fold(&schema, |table, key| &table["properties"][key]);
            assert!(
                schema_entry.is_object() && schema_entry["default"] == setting["default"],
                "{name}"
            );
        }
    }
}
