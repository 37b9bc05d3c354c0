//! Snapshots of the names that users' settings, scripts, editors and stored files depend on. A
//! snapshot may gain a name. Renaming or removing one breaks users.

mod json_output;
mod protocol;
mod stored_files;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Write};

use expect_test::expect_file;
use hotlens_tests::Project;
use regex::Regex;
use serde_json::Value;

use crate::create_profiled_c_basic;

/// The keys whose string values come from a fixed set.
const ENUMERATED_KEYS: [&str; 13] = [
    "after",
    "before",
    "code",
    "command",
    "kind",
    "quality",
    "reason",
    "source",
    "stale",
    "standing",
    "tone",
    "unmeasured",
    "verdict",
];

/// The union of the key paths and enumerated values of JSON documents.
#[derive(Default)]
struct ObservedSchema {
    keys_by_path: BTreeMap<String, BTreeSet<String>>,
    values_by_key: BTreeMap<String, BTreeSet<String>>,
}

impl ObservedSchema {
    fn add_value(&mut self, path: &str, value: &Value) {
        match value {
            Value::Array(items) => {
                for item in items {
                    self.add_value(&format!("{path}[]"), item);
                }
            }
            Value::Object(fields) => {
                self.keys_by_path.entry(path.into()).or_default().extend(fields.keys().cloned());
                for (key, field) in fields {
                    // LSP defines the keys of these.
                    if !matches!(key.as_str(), "location" | "range") {
                        self.add_value(&format!("{path}.{key}"), field);
                    }
                }
            }
            Value::String(text) => {
                let key = path.rsplit('.').next().unwrap();
                if ENUMERATED_KEYS.contains(&key) {
                    // Some reasons end with a percentage.
                    let prefix = text.split(|character: char| character.is_ascii_digit()).next();
                    let values = self.values_by_key.entry(key.into()).or_default();
                    values.insert(prefix.unwrap().into());
                }
            }
            _ => {}
        }
    }
}

impl Display for ObservedSchema {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for (path, keys) in &self.keys_by_path {
            writeln!(formatter, "{path}: {}", Vec::from_iter(keys.iter().cloned()).join(" "))?;
        }
        for (key, values) in &self.values_by_key {
            writeln!(formatter, "\n{key}")?;
            for value in values {
                writeln!(formatter, "  {value:?}")?;
            }
        }
        Ok(())
    }
}

const ALL_SETTINGS: &str = "
compile_commands = 'build'
compiler = 'clang-22'
flags = ['-DUNUSED']
make_arguments = ['all']
profiles = [{ path = 'build/default.profraw', weight = 3 }]
baseline = ['build/default.profraw']
event = 'cycles'
path_map = { '/remote' = '.' }
jobs = 1
timeout_seconds = 600

[cargo]
profile = 'release'
arguments = ['--workspace']

[hints]
frequencies = true
time = true
branches = true
calls = true
inlining = true
lenses = true

[diagnostics]
missed_inlining = true
dominant_target = true
wrong_annotation = true
stale_profile = true
limit = 5

[plan]
cold_size = 5
warm_size = 50
hot_size = 500
least_gain = 10
caller_growth = 300
unit_growth = 50
recursion_depth = 4
recursion_size = 400
";

#[test]
fn loads_every_released_setting() {
    let project = create_profiled_c_basic();
    project.write_file("hotlens.toml", ALL_SETTINGS);
    let report = project.annotate(&[]);
    assert_eq!(report.stderr, "");
    assert_eq!(report.get_function("digits")["count"], 3000);
    assert_eq!(report.get_function("digits")["baseline"], 1000);
}

/// Appends the flags and the enumerated values of `command` and its subcommands to `output`.
fn describe_command(project: &Project, command: &[&str], output: &mut String) {
    let help = project.run_hotlens_ok(&[command, &["-h"]].concat());
    let collect_sorted_matches = |pattern: &str| -> BTreeSet<&str> {
        let pattern = Regex::new(pattern).unwrap();
        pattern.captures_iter(&help).map(|groups| groups.get(1).unwrap().as_str()).collect()
    };
    writeln!(output, "{}", [&["hotlens"], command].concat().join(" ")).unwrap();
    for pattern in [r"(?m)^ +((?:-\w, )?--[a-z-]+)", r"\[possible (values: [^\]]+)\]"] {
        for name in collect_sorted_matches(pattern) {
            writeln!(output, "  {name}").unwrap();
        }
    }
    for subcommand in collect_sorted_matches(r"(?m)^  ([a-z][a-z-]+) ") {
        if subcommand != "help" {
            describe_command(project, &[command, &[subcommand]].concat(), output);
        }
    }
}

#[test]
fn keeps_subcommands_and_flags() {
    let mut description = String::new();
    describe_command(&Project::empty(), &[], &mut description);
    expect_file!["../expected/released-commands.txt"].assert_eq(&description);
}
