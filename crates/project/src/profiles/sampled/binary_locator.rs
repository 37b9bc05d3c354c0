//! Locates the profiled binary and its debug information. A different build is never accepted.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use hotlens_formats::binary::{Binary, BinaryIdentity, DebugFileResolver, SupplementaryLink};
use parking_lot::Mutex;

use super::FileResolver;
use crate::fs::file_kind::has_extension;
use crate::fs::file_stamp::FileStamp;
use crate::fs::walk::list_files;
use crate::fs::{canonicalize_path, read_file_bounded, try_read_file};
use crate::problem::profile::SampleError;

const SYSTEM_DEBUG_DIRECTORY: &str = "/usr/lib/debug";
const INSTALL_PREFIXES: [&str; 7] = ["/usr", "/lib", "/lib64", "/bin", "/sbin", "/opt", "/nix"];
/// File name prefixes of runtime libraries. Their debug information is often installed, is large,
/// and has no project code.
const RUNTIME_LIBRARY_PREFIXES: [&str; 6] =
    ["ld-", "libc.", "libm.", "libgcc_s.", "libstdc++.", "libpthread."];
/// The extensions of executables, shared libraries and debug files. They exclude most files of a
/// build directory from the search.
const BINARY_EXTENSIONS: [&str; 6] = ["out", "bin", "elf", "so", "debug", "dbg"];

pub(super) struct BinaryLocator<'a> {
    root: &'a Path,
    /// All files under `root`. Listed lazily, only if a file is not at its recorded path.
    files: OnceLock<Vec<PathBuf>>,
    /// The recorded paths of the profiled binaries that have no debug information for the project.
    without_debug_information: Mutex<BTreeSet<PathBuf>>,
}

fn read_identity(path: &Path) -> Option<BinaryIdentity> {
    BinaryIdentity::read_headers(FileStamp::from_path(path).and_then(|_| File::open(path).ok())?)
}

/// Returns whether the build ID of `identity` equals `expected_id`. perf pads a short build ID with
/// zeros.
fn has_build_id(identity: &BinaryIdentity, expected_id: &[u8]) -> bool {
    let rest = identity.build_id.as_ref().and_then(|actual_id| {
        expected_id.strip_prefix(&actual_id[..actual_id.len().min(expected_id.len())])
    });
    rest.is_some_and(|rest| rest.iter().all(|&byte| byte == 0))
}

/// Returns the path for `id` in the layout that debuggers and perf use: `.build-id/ab/cdef`.
fn get_build_id_path(directory: &Path, id: &[u8]) -> PathBuf {
    let digits: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
    let (first, rest) = digits.split_at(digits.len().min(2));
    directory.join(".build-id").join(first).join(rest)
}

impl<'a> BinaryLocator<'a> {
    pub fn new(root: &'a Path) -> BinaryLocator<'a> {
        BinaryLocator { root, files: OnceLock::new(), without_debug_information: Mutex::default() }
    }

    pub fn lacks_debug_information(&self, recorded_path: &Path) -> bool {
        self.without_debug_information.lock().contains(recorded_path)
    }

    fn iter_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.get_or_init(|| list_files(self.root, usize::MAX, |_| true)).iter()
    }

    /// Returns the project files that may be a moved or renamed `path`, those with the same file
    /// name first.
    fn find_candidates(&self, path: &Path) -> impl Iterator<Item = PathBuf> {
        let may_be_binary = |file: &&PathBuf| {
            file.extension().is_none()
                || has_extension(file, &BINARY_EXTENSIONS)
                || file.to_string_lossy().contains(".so.")
        };
        let same_name_files = std::iter::once(()).flat_map(move |()| {
            self.iter_files().filter(move |file| file.file_name() == path.file_name())
        });
        same_name_files
            .chain(std::iter::once(()).flat_map(move |()| self.iter_files().filter(may_be_binary)))
            .cloned()
    }
}

impl FileResolver<'_> {
    pub(super) fn read_binary(
        &self,
        recorded_path: &Path,
        build_id: Option<&[u8]>,
    ) -> Option<Binary> {
        // Pseudo-files such as `[vdso]` and `//anon`.
        if recorded_path.to_string_lossy().starts_with('[') || recorded_path.starts_with("/anon") {
            return None;
        }
        // pprof stores the path as it was typed, so it can be relative.
        let same_name_files = || {
            self.context
                .binaries
                .iter_files()
                .filter(|file| file.ends_with(path_clean::clean(recorded_path)))
                .collect::<Vec<_>>()
        };
        let recorded_path = match recorded_path.is_relative().then(same_name_files).as_deref() {
            Some(&[only]) => only,
            Some(_) if build_id.is_none() => return None,
            _ => recorded_path,
        };
        let is_in_root = canonicalize_path(recorded_path).starts_with(self.context.root);
        let is_installed = !is_in_root
            && INSTALL_PREFIXES.iter().any(|directory| recorded_path.starts_with(directory));
        let report_problem = |error| {
            if !is_installed {
                self.report_problem(recorded_path, error);
            }
        };
        let (path, identity) =
            self.find_binary(recorded_path, build_id).map_err(report_problem).ok()?;
        let name = recorded_path.file_name().unwrap_or_default().to_string_lossy();
        let is_runtime = is_installed
            && RUNTIME_LIBRARY_PREFIXES.iter().any(|runtime| name.starts_with(runtime));

        let binary_name = || self.display_path(&path);
        let stamp = FileStamp::from_path(&path)?;
        let image = read_file_bounded(&path, stamp)
            .map_err(|cause| SampleError::UnreadableBinary { binary: binary_name(), cause })
            .map_err(report_problem)
            .ok()?;
        let separate_debug_file = if identity.has_debug_information || is_runtime {
            None
        } else {
            self.find_separate_debug_file(&path, &identity)
        };
        let (debug_path, debug) = match &separate_debug_file {
            Some((debug_path, bytes)) => (debug_path, Some(&bytes[..])),
            None => (&path, identity.has_debug_information.then_some(&image[..])),
        };
        let debug_resolver = DebugFileLocator {
            resolver: *self,
            path: &path,
            debug_path,
            is_installed,
            build_time: stamp.modified,
            has_changed_sources: OnceLock::new(),
        };
        let binary = Binary::read(recorded_path, &image, debug, &debug_resolver)
            .map_err(|cause| SampleError::MalformedBinary { binary: binary_name(), cause })
            .map_err(report_problem)
            .ok()?;
        if !binary.has_project_code()
            && debug_resolver.has_changed_sources.get().is_none()
            && (is_in_root || debug.is_none())
        {
            self.context.binaries.without_debug_information.lock().insert(recorded_path.into());
            report_problem(SampleError::MissingDebugInformation { binary: binary_name() });
        }
        Some(binary)
    }

    /// Returns the path and identity of the profiled binary.
    fn find_binary(
        &self,
        recorded_path: &Path,
        build_id: Option<&[u8]>,
    ) -> Result<(PathBuf, BinaryIdentity), SampleError> {
        let identity_at_path = read_identity(recorded_path);
        let rebuilt_error =
            || SampleError::RebuiltBinary { binary: self.display_path(recorded_path) };
        let missing_error =
            || SampleError::MissingBinary { binary: self.display_path(recorded_path) };
        let Some(expected_id) = build_id else {
            let is_older = FileStamp::from_path(recorded_path)
                .is_some_and(|stamp| stamp.modified <= self.file.modified());
            let identity = identity_at_path.ok_or_else(missing_error)?;
            return if is_older {
                Ok((recorded_path.into(), identity))
            } else {
                Err(rebuilt_error())
            };
        };
        let cached = if identity_at_path.is_none() { etcetera::home_dir().ok() } else { None };
        let cached =
            cached.map(|home| get_build_id_path(&home.join(".debug"), expected_id).join("elf"));
        let mut candidates = [recorded_path.into()]
            .into_iter()
            .chain(self.context.binaries.find_candidates(recorded_path))
            .chain(cached);
        let found = candidates.find_map(|path| {
            let identity = read_identity(&path)
                .filter(|identity| identity.has_code && has_build_id(identity, expected_id))?;
            Some((path, identity))
        });
        found.ok_or_else(
            || if identity_at_path.is_some() { rebuilt_error() } else { missing_error() },
        )
    }

    fn find_separate_debug_file(
        &self,
        path: &Path,
        binary_identity: &BinaryIdentity,
    ) -> Option<(PathBuf, Vec<u8>)> {
        let directory = path.parent()?;
        let system = Path::new(SYSTEM_DEBUG_DIRECTORY);
        let linked = binary_identity.debug_link.iter().flat_map(|(name, _)| {
            [
                directory.into(),
                directory.join(".debug"),
                system.join(directory.strip_prefix("/").unwrap_or(directory)),
            ]
            .map(|directory| directory.join(name))
        });
        let build_id_path = binary_identity
            .build_id
            .iter()
            .map(|id| get_build_id_path(system, id).with_extension("debug"));
        let others = self
            .context
            .binaries
            .find_candidates(path)
            .take_while(|_| binary_identity.build_id.is_some());
        linked.chain(build_id_path).chain(others).find_map(|file| {
            read_identity(&file).filter(|found| {
                found.has_debug_information && found.build_id == binary_identity.build_id
            })?;
            let is_linked = |bytes: &Vec<u8>| {
                binary_identity
                    .debug_link
                    .as_ref()
                    .is_some_and(|link| link.1 == BinaryIdentity::compute_debug_link_crc(bytes))
            };
            let bytes = try_read_file(&file)
                .filter(|bytes| binary_identity.build_id.is_some() || is_linked(bytes))?;
            Some((file, bytes))
        })
    }
}

struct DebugFileLocator<'a> {
    resolver: FileResolver<'a>,
    path: &'a Path,
    /// The file that has the DWARF: `path`, or a separate debug file.
    debug_path: &'a Path,
    is_installed: bool,
    build_time: SystemTime,
    /// Set if a source of the binary is in the project but has changed since the build.
    has_changed_sources: OnceLock<()>,
}

impl DebugFileResolver for DebugFileLocator<'_> {
    fn resolve_source(&self, raw_path: &Path, checksum: Option<&[u8; 16]>) -> Option<u32> {
        let file_index = self.resolver.resolve_project_source(raw_path, checksum, self.build_time);
        if file_index.is_none()
            && self
                .resolver
                .context
                .problems
                .lock()
                .keys()
                .any(|changed| raw_path.file_name() == changed.file_name())
        {
            self.has_changed_sources.get_or_init(|| ());
        }
        file_index
    }

    fn read_supplementary_file(&self, link: &SupplementaryLink) -> Option<Vec<u8>> {
        let linked = canonicalize_path(self.debug_path).parent()?.join(&link.path);
        let build_id_path =
            get_build_id_path(Path::new(SYSTEM_DEBUG_DIRECTORY), &link.id).with_extension("debug");
        // The checksum is optional in DWARF 5, and without it only the linked path can be trusted.
        let moved = self.resolver.context.binaries.find_candidates(&linked);
        let alternatives =
            [build_id_path].into_iter().chain(moved).take_while(|_| !link.id.is_empty());
        let has_linked_id = |file: &PathBuf| {
            read_identity(file).is_some_and(|found| {
                [found.build_id, found.supplementary_checksum]
                    .iter()
                    .flatten()
                    .any(|id| *id == link.id)
            })
        };
        let mut candidates = [linked.clone()].into_iter().chain(alternatives);
        let bytes = candidates.find(has_linked_id).and_then(|file| try_read_file(&file));
        if bytes.is_none() && !self.is_installed {
            let file = self.resolver.display_path(&linked);
            let binary = self.resolver.display_path(self.path);
            let error = SampleError::MissingSupplementaryFile { file, binary };
            self.resolver.report_problem(self.path, error);
        }
        bytes
    }

    fn read_dwp_file(&self) -> Option<Vec<u8>> {
        try_read_file(&self.path.with_added_extension("dwp"))
    }

    fn find_dwo_file(&self, raw_path: &Path, is_match: &dyn Fn(&[u8]) -> bool) -> Option<Vec<u8>> {
        let moved = self
            .resolver
            .context
            .binaries
            .find_candidates(raw_path)
            .take_while(|file| file.file_name() == raw_path.file_name());
        let found = [raw_path.into()]
            .into_iter()
            .chain(moved)
            .filter_map(|file| try_read_file(&file))
            .find(|bytes| is_match(bytes));
        if found.is_none() {
            let file = self.resolver.display_path(raw_path);
            let binary = self.resolver.display_path(self.path);
            self.resolver.report_problem(self.path, SampleError::MissingDwoFile { file, binary });
        }
        found
    }
}
