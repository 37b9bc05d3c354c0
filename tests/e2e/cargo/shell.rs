//! Runs cargo and Hotlens in a project with the same environment, as a user's shell does.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;

use hotlens_tests::project::Report;
use hotlens_tests::{Project, decode_utf8, find_hotlens_binary, get_repository_root, run_command};
use serde_json::Value;

pub struct Shell {
    pub project: Project,
    variables: Vec<(&'static str, OsString)>,
}

impl Shell {
    /// Creates a shell with a copy of the `rust_workspace` sample and the default toolchain.
    pub fn new() -> Shell {
        Shell { project: Project::from_sample("rust_workspace"), variables: Vec::new() }
    }

    /// Cargo 1.95 keeps its files in `deps` and `.fingerprint`.
    pub fn with_old_toolchain() -> Shell {
        let mut shell = Shell::new();
        shell.prepend_to_path("rust-1.95");
        let version =
            decode_utf8(&run_command(shell.create_command("cargo").arg("--version")).stdout);
        assert!(version.starts_with("cargo 1.95."), "{version}");
        shell
    }

    pub fn set_variable(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.variables.push((name, value.into()));
    }

    /// Prepends the `bin` directory of `environment`, which `tests/run` installs, to `PATH`.
    pub fn prepend_to_path(&mut self, environment: &str) {
        let directory = get_repository_root().join("target/tools").join(environment).join("bin");
        assert!(directory.is_dir(), "{} is missing; use tests/run", directory.display());
        let inherited: Vec<PathBuf> =
            std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect();
        self.set_variable(
            "PATH",
            std::env::join_paths([directory].iter().chain(&inherited)).unwrap(),
        );
    }

    pub fn create_command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.project.create_isolated_command(program);
        command.envs(self.variables.iter().cloned());
        command
    }

    /// Runs cargo with the space-separated `arguments`. Its program writes a profile to `profile`.
    pub fn run_instrumented(&self, rustflags: &str, arguments: &str, profile: PathBuf) {
        let mut cargo = self.create_command("cargo");
        cargo.args(arguments.split(' ')).env("RUSTFLAGS", rustflags);
        run_command(cargo.env("LLVM_PROFILE_FILE", profile));
    }

    pub fn record(&self, arguments: &[&str]) {
        run_command(self.create_command(find_hotlens_binary()).arg("record").args(arguments));
    }

    /// Fails if Hotlens reports a problem.
    #[track_caller]
    pub fn annotate(&self) -> Report {
        let output = run_command(
            self.create_command(find_hotlens_binary()).args(["annotate", "--format", "json"]),
        );
        let stdout = decode_utf8(&output.stdout);
        let stderr = decode_utf8(&output.stderr);
        assert_eq!(stderr, "");
        Report { json: serde_json::from_str(&stdout).unwrap(), stdout, stderr }
    }

    /// Asserts counts, a hot call edge, and one inlined and one non-inlined call for the sample's
    /// default workload, and that the analysis modifies no project file.
    #[track_caller]
    pub fn assert_all_hints(&self) {
        let before = self.project.read_all_files();
        let report = self.annotate();
        assert_eq!(report.json["profile"]["matched"], report.json["profile"]["executed"]);
        assert_eq!(report.get_function("money::format")["count"], 10_000);
        assert_eq!(report.get_function("ledger::main")["count"], 1);

        let hot_call = find_call(&report, "5money6format");
        assert_eq!(hot_call["count"], 10_000);
        assert_eq!(hot_call["hot"], true);
        assert_eq!(hot_call["compiler"]["verdict"], "not-inlined");
        assert_eq!(find_call(&report, "5money7largest")["compiler"]["verdict"], "inlined");
        assert!(self.project.read_all_files() == before, "the project's files changed");
    }
}

/// Returns the first call in `src/main.rs` whose callee's symbol contains `fragment`.
#[track_caller]
pub fn find_call<'r>(report: &'r Report, fragment: &str) -> &'r Value {
    let is_match = |(path, call): &(&str, &Value)| {
        *path == super::MAIN_SOURCE
            && call["callee"].as_str().is_some_and(|name| name.contains(fragment))
    };
    report.iter_items("calls").find(is_match).unwrap_or_else(|| panic!("no call of {fragment}")).1
}
