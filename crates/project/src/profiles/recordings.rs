//! The profiles that `hotlens record` makes. They are stored in the user's data directory, in one
//! directory per run, which is created atomically.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use walkdir::{DirEntry, WalkDir};
use xxhash_rust::xxh3::xxh3_64;

use crate::build::cargo::CargoOptions;
use crate::fs::walk::list_children;
use crate::fs::{canonicalize_path, read_text, try_read_file};

pub const RECORDING_NAME: &str = "the last recording";
const METADATA_FILE: &str = "recording.json";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordingMetadata {
    /// The build that ran, if cargo made it.
    pub cargo: Option<CargoOptions>,
}

impl RecordingMetadata {
    /// Returns the metadata of the recording that contains the file `profile`, or `None` if it is
    /// not in a recording.
    pub fn read_for_profile(profile: &Path) -> Option<RecordingMetadata> {
        serde_json::from_str(&read_text(&profile.with_file_name(METADATA_FILE)).ok()?).ok()
    }
}

/// A project keeps the latest recording of each kind, and those that are in use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RecordingKind {
    Instrumentation,
    Sampled,
}

/// Returns the directory that contains one subdirectory for each run of `kind`.
pub fn get_runs_directory(root: &Path, kind: RecordingKind) -> io::Result<PathBuf> {
    let base = etcetera::choose_base_strategy().map_err(io::Error::other)?;
    let project =
        format!("{:016x}", xxh3_64(canonicalize_path(root).as_os_str().as_encoded_bytes()));
    Ok(canonicalize_path(
        &base.data_dir().join("hotlens/recordings").join(project).join(kind.get_directory_name()),
    ))
}

/// Returns the run directories in `runs_directory`, oldest first. Each is named after its
/// timestamp.
fn list_runs(runs_directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        list_children(runs_directory).filter(|run| run.join(METADATA_FILE).is_file()).collect();
    paths.sort_unstable();
    paths
}

/// Returns the latest run if `path` is a directory of runs. As a profile path, such a directory
/// selects its latest run.
pub fn find_latest_run(path: &Path) -> Option<PathBuf> {
    let is_runs_directory = [RecordingKind::Instrumentation, RecordingKind::Sampled]
        .iter()
        .any(|kind| path.ends_with(kind.get_directory_name()));
    if is_runs_directory { list_runs(path).pop() } else { None }
}

/// Whether `file` is part of the latest recording of its kind.
pub fn is_in_latest_run(file: &Path) -> bool {
    file.ancestors().nth(2).and_then(find_latest_run).is_some_and(|run| file.starts_with(run))
}

/// Returns the path that selects the recording that contains `file`. For the latest recording, that
/// path also selects later ones.
pub fn get_selection_path(file: &Path) -> Option<&Path> {
    file.ancestors().nth(if is_in_latest_run(file) { 2 } else { 1 })
}

pub fn get_display_name(file: &Path) -> &'static str {
    if is_in_latest_run(file) { RECORDING_NAME } else { "an earlier recording" }
}

/// A shared lock that stops other processes from removing a run.
pub struct RunLock {
    _metadata_file: File,
}

impl RunLock {
    /// Returns `None` unless `path` is a run or a file in one.
    pub fn acquire(path: &Path) -> Option<RunLock> {
        let metadata_file =
            path.ancestors().take(2).find_map(|run| File::open(run.join(METADATA_FILE)).ok())?;
        metadata_file.lock_shared().ok()?;
        Some(RunLock { _metadata_file: metadata_file })
    }
}

impl RecordingKind {
    fn get_directory_name(self) -> &'static str {
        match self {
            RecordingKind::Instrumentation => "runs",
            RecordingKind::Sampled => "timed",
        }
    }
}

/// A recording in progress. Dropping it leaves the previous recording unchanged.
pub struct Recording {
    runs_directory: PathBuf,
    staging: TempDir,
}

impl Recording {
    pub fn start(root: &Path, kind: RecordingKind) -> io::Result<Recording> {
        let runs_directory = get_runs_directory(root, kind)?;
        std::fs::create_dir_all(&runs_directory)?;
        let staging = tempfile::Builder::new()
            .prefix("unfinished-")
            .tempdir_in(runs_directory.with_file_name(""))?;
        Ok(Recording { runs_directory, staging })
    }

    /// Returns the environment variables that redirect profiles to the staging directory. The
    /// processes of each program merge into one file. LLVM's continuous mode requires `%c` in the
    /// file name, which fails in programs that were not built for it.
    pub fn get_environment(&self, is_continuous: bool) -> [(&'static str, PathBuf); 2] {
        let name = if is_continuous { "%m%c.profraw" } else { "%m.profraw" };
        [
            ("LLVM_PROFILE_FILE", self.staging.path().join(name)),
            ("GCOV_PREFIX", self.staging.path().into()),
        ]
    }

    pub fn get_perf_output_path(&self) -> PathBuf {
        self.staging.path().join("perf.data")
    }

    /// Returns the nonempty files in the staging directory. No directory is skipped: GCC's runtime
    /// repeats the path of each object there, which may include a name such as `.cache`.
    pub fn list_files(&self) -> Vec<PathBuf> {
        let is_nonempty_file = |path: &PathBuf| {
            path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0)
        };
        let entries = WalkDir::new(self.staging.path()).into_iter().flatten();
        entries.map(DirEntry::into_path).filter(is_nonempty_file).collect()
    }

    /// Makes this the project's latest recording, and removes the earlier ones that are not in use.
    /// `named_paths` are the canonical paths of the profiles that the settings name.
    pub fn commit(
        mut self,
        metadata: &RecordingMetadata,
        named_paths: &[PathBuf],
    ) -> io::Result<()> {
        // GCC's runtime repeats the whole path of each object below the prefix.
        let flat_directory = tempfile::Builder::new()
            .prefix("unfinished-")
            .tempdir_in(self.runs_directory.with_file_name(""))?;
        for (index, file) in self.list_files().iter().enumerate() {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            std::fs::rename(
                file,
                flat_directory
                    .path()
                    .join(format!("{index}#{}", name.rsplit('#').next().unwrap_or_default())),
            )?;
        }
        self.staging = flat_directory;
        std::fs::write(self.staging.path().join(METADATA_FILE), serde_json::to_vec(metadata)?)?;
        let earlier_runs = list_runs(&self.runs_directory);
        let name =
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().to_string();
        std::fs::rename(self.staging.path(), self.runs_directory.join(name))?;
        for run in
            earlier_runs.iter().filter(|run| !named_paths.iter().any(|path| path.starts_with(run)))
        {
            // A server holds a `RunLock` on each run that it is configured to use.
            if let Ok(metadata) = File::open(run.join(METADATA_FILE))
                && metadata.try_lock().is_ok()
            {
                std::fs::remove_dir_all(run)?;
            }
        }
        Ok(())
    }
}

/// Whether the program at `path` is built with `-fprofile-continuous`, which gives it a default
/// profile name that starts with `%c`.
pub fn is_continuous_program(path: &Path) -> bool {
    let Some(content) = try_read_file(path) else {
        return false;
    };
    memchr::memmem::find_iter(&content, ".profraw\0").any(|end| {
        let start = memchr::memrchr(0, &content[..end]).map_or(0, |index| index + 1);
        memchr::memmem::find(&content[start..end], b"%c").is_some()
    })
}
