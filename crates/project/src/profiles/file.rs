//! Reads one instrumentation profile: an LLVM profile or a `.gcda` file.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use hotlens_engine::model::instrumentation_profile::Profile;
use hotlens_formats::Error;
use hotlens_formats::gcc::gcda::{GcdaIndex, is_profile, parse_gcda};
use hotlens_formats::llvm::instrprof::{ProfileEncoding, detect_encoding, read_profile_reusing};

use super::recordings::RecordingMetadata;
use crate::fs::file_kind::has_extension;
use crate::fs::file_stamp::FileStamp;
use crate::fs::{canonicalize_path, read_file_bounded};
use crate::problem::profile::ProfileError;

#[derive(Debug)]
pub struct ProfileFile {
    /// The canonical path.
    pub path: PathBuf,
    pub profile: Arc<Profile>,
    pub modified: SystemTime,
    /// `Some` for a `.gcda` file.
    pub listing: Option<GcdaIndex>,
    /// For a `.profraw` file, the signature of the program that wrote it.
    pub program_signature: Option<u64>,
    /// The metadata of the `hotlens record` run that wrote the file.
    pub recording: Option<RecordingMetadata>,
}

impl ProfileFile {
    pub fn is_gcda(&self) -> bool {
        self.listing.is_some()
    }
}

/// Reads the instrumentation profile at `path`. Shares data with `previous_file` where
/// it can.
pub(super) fn read_profile_file(
    path: &Path,
    stamp: FileStamp,
    previous_file: Option<&ProfileFile>,
) -> Result<ProfileFile, ProfileError> {
    let bytes = read_file_bounded(path, stamp)?;
    if bytes.is_empty() {
        return Err(ProfileError::EmptyProfile);
    }
    let is_gcda = is_profile(&bytes) || has_extension(path, &["gcda"]);
    let result = if is_gcda {
        parse_gcda(&bytes).map(|(profile, listing)| (profile, Some(listing)))
    } else {
        read_profile_reusing(
            &bytes,
            previous_file.map_or(&Profile::default(), |file| &file.profile),
        )
        .map(|profile| (profile, None))
    };
    let (profile, listing) = result.map_err(|error| match error {
        Error::Truncated(_) | Error::Malformed(_) => ProfileError::CorruptProfile(error),
        Error::WrongFormat(_) if !is_gcda => ProfileError::UnknownProfileFormat(error),
        _ => ProfileError::InvalidProfile(error),
    })?;
    let is_raw = detect_encoding(&bytes) == Some(ProfileEncoding::Raw);
    let program_signature = is_raw.then(|| profile.compute_program_signature());
    Ok(ProfileFile {
        path: canonicalize_path(path),
        profile: Arc::new(profile),
        modified: stamp.modified,
        listing,
        program_signature,
        recording: RecordingMetadata::read_for_profile(path),
    })
}

pub(super) fn get_latest_modified_time(files: &[Arc<ProfileFile>]) -> Option<SystemTime> {
    files.iter().map(|file| file.modified).max()
}
