//! The harness of the tests and benchmarks: temporary projects, the corpus, and an LSP client.

pub mod build_cache;
pub mod client;
pub mod corpus;
pub mod inline_decisions;
pub mod project;
pub mod reference_counts;
mod wait;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub use client::Client;
pub use project::Project;
use serde_json::Value;
pub use wait::{get_timeout, wait_for_condition, wait_until};

pub fn get_repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Returns `HOTLENS_BINARY`, or else the path of the `hotlens` binary that was built with the
/// caller's cargo profile.
pub fn find_hotlens_binary() -> PathBuf {
    if let Some(path) = std::env::var_os("HOTLENS_BINARY") {
        return path.into();
    }
    let current_executable = std::env::current_exe().unwrap();
    let binary = current_executable
        .ancestors()
        .skip(1)
        .map(|directory| directory.join("hotlens"))
        .find(|path| path.is_file());
    binary.expect("hotlens is not built; use tests/run")
}

/// Runs a command that must succeed.
pub fn run_command(command: &mut Command) -> Output {
    let output =
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; use tests/run"));
    assert!(
        output.status.success(),
        "{command:?}: {}\n{}",
        output.status,
        decode_utf8(&output.stderr)
    );
    output
}

/// Returns the C++ compiler that corresponds to the C compiler `cc`.
pub fn get_cxx_compiler(cc: &str) -> String {
    cc.replace("clang", "clang++").replace("gcc", "g++")
}

pub fn decode_utf8(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

#[track_caller]
pub fn iter_array(array: &Value) -> impl Iterator<Item = &Value> + Clone {
    array.as_array().unwrap().iter()
}
