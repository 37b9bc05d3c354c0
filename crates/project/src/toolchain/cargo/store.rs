//! The analyses that the wrapper writes, and their lookup by the files in cargo's messages.
//!
//! The wrapper records which files rustc wrote. Cargo reports one of those, or a link to it or a
//! copy of it, so no knowledge of cargo's directory layout is needed.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use hotlens_engine::model::function::Position;
use hotlens_engine::model::origin::LtoScope;
use hotlens_engine::model::remark::Remarks;
use hotlens_engine::model::unit::Unit;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::source_paths::SourcePaths;
use crate::fs::file_stamp::FileStamp;
use crate::problem::cargo::AnalysisError;

const ANALYSIS_EXTENSION: &str = "analysis";
const OUTPUTS_EXTENSION: &str = "outputs";

/// The result of one rustc invocation.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct CrateAnalysis {
    /// One for each codegen unit.
    pub units: Vec<Unit>,
    pub remarks: Remarks,
    /// The decisions of link-time optimization, on any crate's code, with unresolved paths.
    pub lto_remarks: Remarks,
    /// The caller and location of each indirect call. File indices refer to `remarks.files`.
    pub indirect_calls: Vec<(String, Position)>,
    pub source_paths: SourcePaths,
    /// For each of the project's files, the digest of the content that was compiled. It is `None`
    /// if the file changed during the compile.
    pub digests: BTreeMap<String, Option<u128>>,
    pub lto_scope: LtoScope,
    pub uses_profile: bool,
    /// Why the analysis is incomplete although rustc succeeded.
    pub failure: Option<AnalysisError>,
}

impl CrateAnalysis {
    pub fn read(path: &Path) -> io::Result<CrateAnalysis> {
        postcard::from_bytes(&fs::read(path)?).map_err(io::Error::other)
    }

    /// Stores the analysis in `directory`. `output_stem` identifies the invocation, so a rebuild
    /// replaces its earlier analysis. `outputs` are the files that rustc wrote.
    pub fn write(
        &self,
        directory: &Path,
        output_stem: &Path,
        outputs: &[PathBuf],
    ) -> io::Result<()> {
        fs::create_dir_all(directory)?;
        let key = xxh3_64(output_stem.as_os_str().as_encoded_bytes());
        let write_atomically = |extension: &str, content: Vec<u8>| {
            let mut file = tempfile::NamedTempFile::new_in(directory)?;
            file.write_all(&content)?;
            file.persist(directory.join(format!("{key:016x}.{extension}")))?;
            io::Result::Ok(())
        };
        write_atomically(ANALYSIS_EXTENSION, postcard::to_vec(self).map_err(io::Error::other)?)?;
        write_atomically(OUTPUTS_EXTENSION, serde_json::to_vec(outputs)?)
    }
}

/// The path of the analysis for each file that rustc wrote.
pub(super) struct AnalysisIndex(BTreeMap<PathBuf, PathBuf>);

impl AnalysisIndex {
    /// Skips an unreadable entry. The lookup of its crate then fails, which the caller reports.
    pub fn load(directory: &Path) -> AnalysisIndex {
        let mut by_output = BTreeMap::new();
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            let path = entry.path();
            if path.extension().is_some_and(|extension| extension == OUTPUTS_EXTENSION)
                && let Ok(content) = fs::read(&path)
                && let Ok(outputs) = serde_json::from_slice::<Vec<PathBuf>>(&content)
            {
                let analysis = path.with_extension(ANALYSIS_EXTENSION);
                by_output.extend(outputs.into_iter().map(|output| (output, analysis.clone())));
            }
        }
        AnalysisIndex(by_output)
    }

    /// Returns the path of the analysis of the invocation that wrote one of `files`.
    pub fn find(&self, files: &[&Path]) -> Option<&Path> {
        let by_path = files.iter().find_map(|file| self.0.get(*file));
        let found = by_path.or_else(|| files.iter().find_map(|file| self.find_by_content(file)));
        found.map(PathBuf::as_path)
    }

    fn find_by_content(&self, file: &Path) -> Option<&PathBuf> {
        let stamp = FileStamp::from_path(file)?;
        let mut same_size = Vec::new();
        for (output, analysis) in &self.0 {
            match FileStamp::from_path(output) {
                Some(other) if other.size == stamp.size => {
                    same_size.push((other.modified != stamp.modified, output, analysis));
                }
                _ => {}
            }
        }
        // A hard link has the same modification time, and sorts before files that are only equal.
        same_size.sort_unstable();
        let content = fs::read(file).ok()?;
        same_size
            .into_iter()
            .find(|(_, output, _)| fs::read(output).is_ok_and(|other| other == content))
            .map(|(_, _, analysis)| analysis)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_analysis_of_an_output_a_link_and_a_copy() {
        let directory = tempfile::tempdir().unwrap();
        let path = |name: &str| directory.path().join(name);
        for (name, uses_profile) in [("first", false), ("other", true)] {
            fs::write(path(name), name).unwrap();
            let analysis = CrateAnalysis { uses_profile, ..CrateAnalysis::default() };
            analysis.write(&path("store"), &path(name), &[path(name)]).unwrap();
        }
        fs::hard_link(path("other"), path("link")).unwrap();
        fs::copy(path("other"), path("copy")).unwrap();
        fs::write(path("unrelated"), "third").unwrap();

        let index = AnalysisIndex::load(&path("store"));
        let found = ["first", "other", "link", "copy", "unrelated"].map(|name| {
            Some(CrateAnalysis::read(index.find(&[&path(name)])?).unwrap().uses_profile)
        });
        assert_eq!(found, [Some(false), Some(true), Some(true), Some(true), None]);
    }
}
