//! One invocation of a C or C++ compiler.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::build::CompileCommand;
use crate::fs::{canonicalize_path, read_text};
use crate::problem::compile::{CompileError, CompilerError, UnitError};
use crate::process::sandbox::Sandbox;
use crate::process::temp_directory::TempDirectory;
use crate::process::{ProcessLimits, Termination, run_sandboxed};

/// Compilers silently truncate their dumps when the disk is full.
const MIN_FREE_DISK_BYTES: u64 = 1 << 20;
/// The number of low-disk-space events. Every invocation that overlaps one fails, because its dumps
/// may be truncated even if another invocation has since freed space.
static LOW_DISK_SPACE_EVENT_COUNT: AtomicU64 = AtomicU64::new(0);

const MAX_INCLUDE_PATH_LINES: usize = 10_000;
/// Environment variables that make a compiler write a file.
const OUTPUT_VARIABLES: [&str; 8] = [
    "DEPENDENCIES_OUTPUT",
    "SUNPRO_DEPENDENCIES",
    "GCC_COMPARE_DEBUG",
    "CC_PRINT_INTERNAL_STAT",
    "CC_PRINT_OPTIONS",
    "CC_PRINT_HEADERS",
    "CC_PRINT_PROC_STAT",
    "CC_LOG_DIAGNOSTICS",
];

/// One compiler invocation, with its own temporary directory.
pub(super) struct CompilerInvocation<'a> {
    temp_directory: TempDirectory,
    limits: &'a ProcessLimits,
    sandbox: Sandbox,
    /// The include path that the compiler printed for `-Wp,-v`.
    include_path: RefCell<BTreeSet<String>>,
    /// The flags that give clang the privately compiled interfaces of imported modules.
    pub module_flags: Vec<OsString>,
}

impl<'a> CompilerInvocation<'a> {
    /// The files in which clang and GCC, respectively, list the headers that they read.
    pub const HEADER_LIST_FILE: &'static str = "headers";

    pub const DEPENDENCY_FILE: &'static str = "dependencies";

    pub fn new(limits: &'a ProcessLimits) -> Result<CompilerInvocation<'a>, CompileError> {
        Ok(CompilerInvocation {
            temp_directory: TempDirectory::new()?,
            limits,
            sandbox: Sandbox::default(),
            include_path: RefCell::default(),
            module_flags: Vec::new(),
        })
    }

    /// Creates an invocation for a replay of `command` that cannot write below `root` or in the
    /// build's directories.
    pub fn with_sandbox(
        limits: &'a ProcessLimits,
        root: &Path,
        command: &CompileCommand,
    ) -> Result<CompilerInvocation<'a>, CompileError> {
        let invocation = CompilerInvocation::new(limits)?;
        let files = [command.source.clone()].into_iter().chain(command.get_output());
        let mut read_only = vec![root.into(), canonicalize_path(&command.directory)];
        read_only.extend(files.filter_map(|file| file.parent().map(PathBuf::from)));
        let sandbox = Sandbox {
            read_only,
            writable: vec![canonicalize_path(invocation.temp_directory.path())],
        };
        Ok(CompilerInvocation { sandbox, ..invocation })
    }

    pub fn contains(&self, path: &Path) -> bool {
        path.starts_with(self.temp_directory.path())
    }

    /// The directories that the compiler searched, relative to its working directory.
    pub fn take_include_path(&self) -> BTreeSet<String> {
        self.include_path.take()
    }

    /// Parses the include path from the log. It is printed before any dump, so only the first lines
    /// are read.
    fn read_include_path(&self) -> std::io::Result<()> {
        let lines =
            BufReader::new(File::open(self.get_path("log"))?).split(b'\n').map_while(Result::ok);
        let mut include_path = self.include_path.borrow_mut();
        let mut is_listing = false;
        for line in lines.take(MAX_INCLUDE_PATH_LINES) {
            let line = String::from_utf8_lossy(&line);
            if let Some(quoted) = line.strip_prefix("ignoring nonexistent directory ") {
                include_path.insert(quoted.trim_matches('"').into());
            } else if line.ends_with("search starts here:") {
                is_listing = true;
            } else if line.starts_with("End of search list") {
                break;
            } else if is_listing {
                include_path.insert(line.trim().trim_end_matches(" (framework directory)").into());
            }
        }
        Ok(())
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.temp_directory.path().join(name)
    }

    pub fn format_path_flag(&self, flag: &str, name: &str) -> OsString {
        [OsString::from(flag), self.get_path(name).into()].into_iter().collect()
    }

    pub fn read_output(&self, name: &str) -> std::io::Result<String> {
        read_text(&self.get_path(name))
    }

    /// Returns the content of the file `name`, or an empty string if it does not exist. GCC writes
    /// no dump for a pass that has nothing to do.
    pub fn read_optional_output(&self, name: &str) -> std::io::Result<String> {
        if self.get_path(name).exists() { self.read_output(name) } else { Ok(String::new()) }
    }

    /// The headers that the compiler read, relative to its working directory.
    pub fn list_headers(&self) -> Vec<String> {
        let header_list = self.read_output(Self::HEADER_LIST_FILE).unwrap_or_default();
        let rule = self.read_output(Self::DEPENDENCY_FILE).unwrap_or_default();
        let rule =
            rule.replace("\\\n", " ").replace("\\ ", "\0").replace("\\#", "#").replace("$$", "$");
        let prerequisites =
            rule.split_ascii_whitespace().skip(1).map(|path| path.replace('\0', " "));
        header_list.lines().map(unescape_path).chain(prerequisites).collect()
    }

    /// Runs `command` until it exits or `should_stop` returns `true`.
    pub fn execute(
        &self,
        command: &mut Command,
        mut should_stop: impl FnMut() -> bool,
    ) -> Result<(), CompileError> {
        let log = File::create(self.get_path("log"))?;
        // A caching launcher that is installed under the compiler's name must not use its cache.
        command.stdout(log.try_clone()?).stderr(log).env("CCACHE_DISABLE", "1");
        command.env("TMPDIR", self.temp_directory.path());
        for variable in OUTPUT_VARIABLES {
            command.env_remove(variable);
        }
        let initial_event_count = LOW_DISK_SPACE_EVENT_COUNT.load(Ordering::Relaxed);
        let had_low_disk_space = || {
            let is_low = fs4::available_space(self.temp_directory.path())
                .is_ok_and(|bytes| bytes < MIN_FREE_DISK_BYTES);
            LOW_DISK_SPACE_EVENT_COUNT.fetch_add(is_low.into(), Ordering::Relaxed)
                + u64::from(is_low)
                > initial_event_count
        };
        let termination = run_sandboxed(command, self.limits, &self.sandbox, || {
            should_stop() || had_low_disk_space()
        })?;
        self.read_include_path()?;
        if had_low_disk_space() {
            return Err(CompilerError::LowDiskSpace { directory: std::env::temp_dir() }.into());
        }
        match termination {
            Termination::StoppedEarly => Ok(()),
            Termination::Exited(status) if status.success() => Ok(()),
            Termination::Exited(status) => {
                let log = self.read_output("log")?;
                let diagnostic = log
                    .lines()
                    .find(|line| line.contains("error:"))
                    .map_or(status.to_string(), |line| line.into());
                if diagnostic.contains("Permission denied") && !self.sandbox.read_only.is_empty() {
                    return Err(UnitError::WriteDenied { diagnostic }.into());
                }
                Err(UnitError::CompileFailed { diagnostic }.into())
            }
            Termination::Cancelled => Err(CompileError::Cancelled),
            Termination::TimedOut => {
                Err(UnitError::CompileTimeout { seconds: self.limits.timeout.as_secs() }.into())
            }
        }
    }
}

/// Unescapes a path from a header list or a line marker.
pub(super) fn unescape_path(path: &str) -> String {
    path.replace("\\\"", "\"").replace("\\\\", "\\")
}
