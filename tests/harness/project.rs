//! A test project in a temporary directory, with a private home directory for the cache and the
//! trust files.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use hotlens_project::build::is_project_source;
use hotlens_project::fs::walk::list_files;
use rayon::prelude::*;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{decode_utf8, find_hotlens_binary, get_repository_root, run_command};

pub struct Project {
    pub root: PathBuf,
    pub home: PathBuf,
    _temporary_directory: TempDir,
}

impl Project {
    /// Creates an empty project. Its path has a space, brackets and a non-ASCII character, to
    /// exercise quoting and encoding.
    pub fn empty() -> Project {
        let directory = tempfile::tempdir().unwrap();
        let base_path = directory.path().canonicalize().unwrap();
        let root = base_path.join("café [1]");
        let home = base_path.join("home");
        for directory in [&root.join("build"), &home] {
            std::fs::create_dir_all(directory).unwrap();
        }
        Project { root, home, _temporary_directory: directory }
    }

    /// Copies the sample project `tests/projects/<name>`.
    pub fn from_sample(name: &str) -> Project {
        let project = Project::empty();
        project.copy_directory(&get_repository_root().join("tests/projects").join(name), "");
        project
    }

    pub fn get_path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join(relative)
    }

    pub fn copy_directory(&self, directory: &Path, destination: &str) {
        let files = list_files(directory, usize::MAX, |_| true);
        assert!(!files.is_empty(), "{} is missing; use tests/run", directory.display());
        for file in files {
            self.write_file(
                Path::new(destination).join(file.strip_prefix(directory).unwrap()),
                std::fs::read(&file).unwrap(),
            );
        }
    }

    pub fn write_file(&self, relative: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.get_path(relative);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn read_file(&self, relative: impl AsRef<Path>) -> String {
        decode_utf8(&std::fs::read(self.get_path(relative)).unwrap())
    }

    pub fn replace_in_file(&self, relative: &str, old: &str, new: &str) {
        let content = self.read_file(relative);
        assert!(content.contains(old), "{relative} does not contain {old:?}");
        self.write_file(relative, content.replacen(old, new, 1));
    }

    /// Returns the 1-based number of the first line that contains `needle`.
    pub fn find_line(&self, relative: &str, needle: &str) -> u64 {
        self.read_file(relative).lines().position(|line| line.contains(needle)).expect(needle)
            as u64
            + 1
    }

    /// Returns the 1-based line and byte column of the first occurrence of `needle`.
    pub fn find_position(&self, relative: &str, needle: &str) -> (u64, usize) {
        let column =
            self.read_file(relative).lines().find_map(|line| line.find(needle)).expect(needle);
        (self.find_line(relative, needle), column + 1)
    }

    /// Returns the first occurrence of `needle` as `FILE:LINE:COLUMN`.
    pub fn find_location(&self, relative: &str, needle: &str) -> String {
        let (line, column) = self.find_position(relative, needle);
        format!("{relative}:{line}:{column}")
    }

    /// Returns the content of every file under the root, by path.
    pub fn read_all_files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let files = list_files(&self.root, usize::MAX, |_| true).into_iter();
        files.map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
    }

    pub fn list_files_with_extension(&self, extension: &str) -> Vec<PathBuf> {
        let mut files = list_files(&self.root, usize::MAX, |_| true);
        files.retain(|path| path.extension().is_some_and(|actual| actual == extension));
        files
    }

    pub fn remove_files_with_extension(&self, extension: &str) {
        for path in &self.list_files_with_extension(extension) {
            std::fs::remove_file(path).unwrap();
        }
    }

    /// Returns the source paths, relative to the build directory.
    pub fn list_sources(&self) -> Vec<String> {
        let sources =
            self.read_all_files().into_keys().filter(|path| is_project_source(&self.root, path));
        sources
            .map(|path| format!("../{}", path.strip_prefix(&self.root).unwrap().display()))
            .collect()
    }

    /// Writes `build/compile_commands.json`. `compiler` is the compiler and its flags.
    pub fn write_compile_commands(&self, compiler: &str) {
        let create_entry = |source: &String| {
            let arguments: Vec<&str> =
                compiler.split(' ').chain(["-c", source, "-o", "unit.o"]).collect();
            json!({"directory": self.get_path("build"), "file": source, "arguments": arguments})
        };
        self.write_file(
            "build/compile_commands.json",
            Value::from_iter(self.list_sources().iter().map(create_entry)).to_string(),
        );
    }

    /// Creates a command that runs in the build directory. `command_line` is split at spaces.
    pub fn create_tool_command(&self, command_line: &str) -> Command {
        let mut command_line = command_line.split(' ');
        let mut command = Command::new(command_line.next().unwrap());
        command.args(command_line).current_dir(self.get_path("build"));
        command
    }

    /// Compiles every source into the build directory, and returns the output of each compile.
    pub fn compile(&self, compiler: &str) -> Vec<Output> {
        self.list_sources()
            .par_iter()
            .map(|source| run_command(self.create_tool_command(compiler).args(["-c", source])))
            .collect()
    }

    /// Compiles and links `build/app`.
    pub fn build(&self, compiler: &str) -> Vec<Output> {
        let outputs = self.compile(compiler);
        let objects = self
            .list_sources()
            .into_iter()
            .map(|source| Path::new(&source).with_extension("o").file_name().unwrap().to_owned());
        run_command(self.create_tool_command(compiler).args(objects).args(["-lm", "-o", "app"]));
        outputs
    }

    /// Runs `build/app`, which writes its profile to `profile` under the root.
    pub fn record_profile(&self, profile: &str, arguments: &[&str]) {
        run_command(
            Command::new(self.get_path("build/app"))
                .args(arguments)
                .current_dir(self.get_path("build"))
                .env("LLVM_PROFILE_FILE", self.get_path(profile)),
        );
    }

    /// Samples `command` in the build directory and writes `perf.data` there. `options` is split at
    /// spaces.
    pub fn run_perf_record(&self, options: &str, command: &[&str]) {
        let perf = format!("perf record --no-buildid-cache -e cpu-clock -o perf.data {options} --");
        run_command(self.create_tool_command(&perf).args(command).env("HOME", &self.home));
    }

    /// Runs cargo directly, without Hotlens, with `rustflags`. `arguments` is split at spaces.
    pub fn run_cargo(&self, rustflags: &str, arguments: &str) -> Output {
        let mut command = self.create_isolated_command("cargo");
        run_command(
            command
                .args(arguments.split(' '))
                .env("RUSTFLAGS", rustflags)
                .env("LLVM_PROFILE_FILE", self.get_path("target/profiles/%m.profraw")),
        )
    }

    /// Writes a script that logs each invocation and then executes `body`. Returns its path.
    pub fn create_spy_compiler(&self, body: &str) -> String {
        let path = self.home.join("spy");
        std::fs::write(
            &path,
            format!("#!/bin/sh\necho \"$$ $*\" >>'{}.log'\n{body}\n", path.display()),
        )
        .unwrap();
        std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
        path.to_str().unwrap().into()
    }

    /// Returns the process id and arguments of each invocation of the spy compiler.
    pub fn read_spy_invocations(&self) -> Vec<String> {
        std::fs::read_to_string(self.home.join("spy.log"))
            .unwrap_or_default()
            .lines()
            .map(String::from)
            .collect()
    }

    /// Creates a command that runs in the root, with private XDG directories and without the user's
    /// log and cargo variables.
    pub fn create_isolated_command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).env("NO_COLOR", "1");
        for variable in ["HOTLENS_LOG", "RUSTFLAGS", "CARGO_TARGET_DIR"] {
            command.env_remove(variable);
        }
        for kind in ["CACHE", "CONFIG", "DATA", "STATE"] {
            command.env(format!("XDG_{kind}_HOME"), self.home.join(kind.to_lowercase()));
        }
        command
    }

    /// Runs `hotlens` and returns its exit code, standard output and standard error.
    pub fn run_hotlens(&self, arguments: &[&str]) -> (i32, String, String) {
        let output =
            self.create_isolated_command(find_hotlens_binary()).args(arguments).output().unwrap();
        (output.status.code().unwrap(), decode_utf8(&output.stdout), decode_utf8(&output.stderr))
    }

    /// Runs `hotlens`, asserts that it succeeds, and returns its standard output.
    #[track_caller]
    pub fn run_hotlens_ok(&self, arguments: &[&str]) -> String {
        let (status, output, stderr) = self.run_hotlens(arguments);
        assert_eq!(status, 0, "{stderr}");
        output
    }

    #[track_caller]
    pub fn run_hotlens_json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run_hotlens_ok(&[arguments, &["--format", "json"]].concat()))
            .unwrap()
    }

    /// Runs `hotlens annotate`, and returns the JSON report and the standard error.
    pub fn annotate(&self, arguments: &[&str]) -> Report {
        let (status, output, stderr) =
            self.run_hotlens(&[&["annotate", "--format", "json"], arguments].concat());
        assert_eq!(status, 0, "{stderr}");
        Report { json: serde_json::from_str(&output).unwrap(), stdout: output, stderr }
    }
}

pub struct Report {
    pub json: Value,
    pub stdout: String,
    pub stderr: String,
}

impl Report {
    /// Iterates over the `functions`, `lines`, `branches` or `calls` of every file, each with its
    /// file's path.
    pub fn iter_items<'r>(&'r self, list: &'r str) -> impl Iterator<Item = (&'r str, &'r Value)> {
        self.json["files"].as_array().unwrap().iter().flat_map(move |file| {
            file[list].as_array().unwrap().iter().map(|item| (file["path"].as_str().unwrap(), item))
        })
    }

    #[track_caller]
    pub fn find_item<'r>(&'r self, list: &'r str, key: &str, value: &str) -> &'r Value {
        self.iter_items(list)
            .find(|(_, item)| item[key] == value)
            .unwrap_or_else(|| panic!("no item of `{list}` has {key} = {value:?}"))
            .1
    }

    /// Returns the entry for the first line of `file` that contains `needle`.
    #[track_caller]
    pub fn get_line(&self, project: &Project, file: &str, needle: &str) -> &Value {
        let line_number = project.find_line(file, needle);
        self.iter_items("lines")
            .find(|(path, line)| *path == file && line["line"] == line_number)
            .expect(needle)
            .1
    }

    #[track_caller]
    pub fn get_function(&self, name: &str) -> &Value {
        self.find_item("functions", "name", name)
    }

    #[track_caller]
    pub fn get_call(&self, callee: &str) -> &Value {
        self.find_item("calls", "callee", callee)
    }
}
