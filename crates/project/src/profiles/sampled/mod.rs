//! Loads sample profiles and resolves their binaries and sources. Loading runs no external program.

mod binary_locator;
mod source_locator;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use hotlens_engine::model::instrumentation_profile::NameHash;
use hotlens_engine::model::sample_profile::{FileLine, TimeProfile};
use hotlens_formats::binary::Binary;
use hotlens_formats::sampling::autofdo::{FunctionSamples, resolve_profiles};
use hotlens_formats::sampling::{
    ReadContext, Resolver, SampleAggregator, SampleFormat, autofdo, callgrind, perf, pprof,
};
use parking_lot::Mutex;

use self::binary_locator::BinaryLocator;
use self::source_locator::SourceLocator;
use super::recordings::get_display_name;
use crate::config::settings::Settings;
use crate::fs::file_stamp::FileStamp;
use crate::fs::source_file::SourceFile;
use crate::fs::{display_path, read_file_bounded};
use crate::problem::environment::ReadError;
use crate::problem::profile::{ProfileError, SampleError};
use crate::problem::{Cause, Problem, ProblemKind};

/// A sample profile on disk. Two values are equal as long as the file is unchanged.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SampleProfileFile {
    /// The canonical path.
    pub path: PathBuf,
    pub format: SampleFormat,
    pub is_recording: bool,
    pub weight: u64,
    pub(crate) stamp: FileStamp,
}

impl SampleProfileFile {
    pub fn modified(&self) -> SystemTime {
        self.stamp.modified
    }

    pub fn format_display_name(&self, root: &Path) -> String {
        if self.is_recording {
            format!("{} with perf", get_display_name(&self.path))
        } else {
            display_path(root, &self.path)
        }
    }
}

/// A sample profile whose line numbers refer to the source versions in `files`.
#[derive(Debug, Default)]
pub struct ResolvedSampleProfile {
    pub profile: TimeProfile,
    /// Indexed by the file indices in `profile`.
    pub files: Vec<Arc<SourceFile>>,
}

/// AutoFDO profiles, each with its weight. Their lines are offsets from a function's start line.
pub type AutoFdoProfiles = [(Vec<FunctionSamples>, u64)];

pub enum SampleProfileContent {
    Resolved(Arc<ResolvedSampleProfile>),
    AutoFdo(Box<AutoFdoProfiles>),
}

pub struct LoadedSampleProfile {
    pub content: SampleProfileContent,
    /// Problems that explain the omitted data.
    pub problems: Vec<Problem>,
}

/// Resolves the line offsets of `profiles`. `find_function` maps a name hash to the function's
/// symbol and its start line in one of `files`.
pub fn resolve_autofdo_profiles<'p>(
    profiles: &AutoFdoProfiles,
    find_function: &dyn Fn(NameHash) -> Option<(&'p str, FileLine)>,
    files: Vec<Arc<SourceFile>>,
) -> ResolvedSampleProfile {
    let mut aggregator = SampleAggregator::default();
    for (function_samples, weight) in profiles {
        aggregator.start_file(*weight);
        resolve_profiles(function_samples, find_function, &mut aggregator);
    }
    ResolvedSampleProfile { profile: aggregator.finish(), files }
}

/// The state shared by all profile files of one load.
struct LoadContext<'a> {
    root: &'a Path,
    sources: SourceLocator<'a>,
    binaries: BinaryLocator<'a>,
    problems: Mutex<BTreeMap<PathBuf, Problem>>,
    is_cancelled: &'a AtomicBool,
}

/// Resolves the binaries and sources of the profile `file`.
#[derive(Clone, Copy)]
struct FileResolver<'a> {
    context: &'a LoadContext<'a>,
    file: &'a SampleProfileFile,
}

impl FileResolver<'_> {
    /// Records the first problem for `subject`.
    fn report_problem(&self, subject: &Path, error: SampleError) {
        let problem =
            error.into_named_problem(subject, &self.file.format_display_name(self.context.root));
        self.context.problems.lock().entry(subject.into()).or_insert(problem);
    }

    fn display_path(&self, path: &Path) -> String {
        display_path(self.context.root, path)
    }
}

impl Resolver for FileResolver<'_> {
    fn resolve_source(&self, raw_path: &str) -> Option<u32> {
        self.resolve_project_source(Path::new(raw_path), None, self.file.modified())
    }

    fn load_binary(&self, path: &Path, build_id: Option<&[u8]>) -> Option<Binary> {
        if self.context.is_cancelled.load(Ordering::Relaxed) {
            return None;
        }
        self.read_binary(path, build_id)
    }
}

/// Loads and sums `files`. Fails if one cannot be read, or if none has samples in the project's
/// code. Once `is_cancelled` is set it returns early, and the caller must discard the result.
pub fn load_sample_profiles(
    root: &Path,
    settings: &Settings,
    files: &[SampleProfileFile],
    is_cancelled: &AtomicBool,
) -> Result<LoadedSampleProfile, Problem> {
    let context = LoadContext {
        root,
        sources: SourceLocator::new(root, &settings.path_map),
        binaries: BinaryLocator::new(root),
        problems: Mutex::default(),
        is_cancelled,
    };
    let mut aggregator = SampleAggregator::default();
    let mut autofdo_profiles = Vec::new();
    for file in files {
        let resolver = FileResolver { context: &context, file };
        aggregator.start_file(file.weight);
        let mut read_context = ReadContext {
            resolver: &resolver,
            event: settings.event.as_deref(),
            aggregator: &mut aggregator,
            warnings: Vec::new(),
        };
        let is_autofdo = |file: &SampleProfileFile| file.format == SampleFormat::AutoFdo;
        let result = if is_cancelled.load(Ordering::Relaxed) {
            Err(ProfileError::LoadCancelled)
        } else if is_autofdo(file) != is_autofdo(&files[0]) {
            Err(ProfileError::SampleFormatMismatch { first: files[0].format_display_name(root) })
        } else {
            read_samples(file, &mut read_context, &mut autofdo_profiles, is_cancelled)
        };
        result.map_err(|error| {
            error.into_named_problem(&file.path, &file.format_display_name(root))
        })?;
        for warning in read_context.warnings {
            resolver.report_problem(&file.path, SampleError::ReaderWarning(warning));
        }
    }
    let problems: Vec<Problem> = context.problems.into_inner().into_values().collect();
    if !autofdo_profiles.is_empty() {
        return Ok(LoadedSampleProfile {
            content: SampleProfileContent::AutoFdo(autofdo_profiles.into()),
            problems,
        });
    }
    let profile = aggregator.finish();
    if profile.lines.is_empty() {
        let cause = problems
            .into_iter()
            .find(|problem| files.iter().all(|file| file.path != problem.subject));
        return Err(match cause {
            // The profile is of this build, and its addresses cannot be resolved to lines.
            Some(cause) if context.binaries.lacks_debug_information(&cause.subject) => Problem {
                kind: ProblemKind::UnreadableProfile,
                subject: files[0].path.clone(),
                ..cause
            },
            cause => create_foreign_profile_problem(root, &files[0], cause),
        });
    }
    Ok(LoadedSampleProfile {
        content: SampleProfileContent::Resolved(Arc::new(ResolvedSampleProfile {
            profile,
            files: context.sources.finish(),
        })),
        problems,
    })
}

/// Adds the samples of `file` to the aggregator of `context`, or to `autofdo_profiles`.
fn read_samples(
    file: &SampleProfileFile,
    context: &mut ReadContext,
    autofdo_profiles: &mut Vec<(Vec<FunctionSamples>, u64)>,
    is_cancelled: &AtomicBool,
) -> Result<(), ProfileError> {
    let read_bytes = || read_file_bounded(&file.path, file.stamp);
    match file.format {
        SampleFormat::Perf => {
            let input = File::open(&file.path).map_err(ReadError::Io)?;
            perf::read_profile(CancellableReader { input, is_cancelled }, context)?;
        }
        SampleFormat::Pprof => pprof::read_profile(&read_bytes()?, context)?,
        SampleFormat::Callgrind => {
            callgrind::read_profile(&String::from_utf8_lossy(&read_bytes()?), context)?
        }
        SampleFormat::AutoFdo => {
            autofdo_profiles.push((autofdo::read_profile(&read_bytes()?)?, file.weight))
        }
    }
    Ok(())
}

/// Returns the problem for a profile without samples in the project's code. `cause` replaces the
/// default text and code.
pub fn create_foreign_profile_problem(
    root: &Path,
    file: &SampleProfileFile,
    cause: Option<Problem>,
) -> Problem {
    match cause {
        Some(cause) => {
            Problem { kind: ProblemKind::BuildMismatch, subject: file.path.clone(), ..cause }
        }
        None => ProfileError::NoProjectSamples
            .into_named_problem(&file.path, &file.format_display_name(root)),
    }
}

/// Interrupts a streaming parser by failing its next read.
struct CancellableReader<'a, R> {
    input: R,
    is_cancelled: &'a AtomicBool,
}

impl<R: Read> Read for CancellableReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_cancelled.load(Ordering::Relaxed) {
            // Not `ErrorKind::Interrupted`, which `read_exact` retries.
            return Err(io::Error::other("the load was cancelled"));
        }
        self.input.read(buffer)
    }
}

impl<R: Seek> Seek for CancellableReader<'_, R> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.input.seek(position)
    }
}

#[test]
fn fails_read_after_cancellation() {
    let is_cancelled = AtomicBool::new(false);
    let mut reader = CancellableReader { input: io::repeat(1), is_cancelled: &is_cancelled };
    assert!(reader.read_exact(&mut [0; 8]).is_ok());
    is_cancelled.store(true, Ordering::Relaxed);
    assert!(reader.read_exact(&mut [0; 8]).is_err());
}
