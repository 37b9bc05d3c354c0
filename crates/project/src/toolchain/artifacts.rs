//! Reads build artifacts that describe the code: `.gcno` files and optimization records. Reading
//! them runs no process.

use std::path::Path;
use std::sync::Arc;

use hotlens_engine::model::origin::{CompilerKind, Origin, UnitSource};
use hotlens_lowering::gcc::gcno::parse_gcno;
use hotlens_lowering::remarks::{read_opt_record, read_remarks_with_definitions};
use hotlens_lowering::stub::create_stub_unit;

use super::task::CompileResult;
use crate::build::artifact::{Artifact, ArtifactKind};
use crate::fs::file_stamp::{FileStamp, TIMESTAMP_TOLERANCE};
use crate::fs::path_resolver::PathResolution;
use crate::fs::source_cache::SourceCache;
use crate::fs::source_file::SourceFile;
use crate::fs::{display_path, read_file_bounded};
use crate::index::compiled::Compiled;
use crate::problem::compile::UnitError;
use crate::problem::{Cause, Problem};

/// Reads the CFGs of `artifact` if `needs_cfg`, and its inline remarks otherwise.
pub(super) fn read_artifact(
    artifact: &Artifact,
    needs_cfg: bool,
    sources: &SourceCache,
) -> CompileResult {
    let irrelevant_kind = if needs_cfg { ArtifactKind::LtoOptRecord } else { ArtifactKind::Gcno };
    if artifact.kind == irrelevant_kind {
        return CompileResult::default();
    }
    let mut reader = ArtifactReader { artifact, sources, result: CompileResult::default() };
    match reader.parse(needs_cfg) {
        Ok(()) => reader.result,
        Err(error) => CompileResult::from_problem(reader.create_problem(error)),
    }
}

struct ArtifactReader<'a> {
    artifact: &'a Artifact,
    sources: &'a SourceCache,
    result: CompileResult,
}

impl ArtifactReader<'_> {
    /// Returns the compiler whose format the artifact has. Only clang's records are YAML.
    fn get_compiler_kind(&self) -> CompilerKind {
        let is_yaml = self.artifact.path.extension().is_some_and(|extension| extension == "yaml");
        if is_yaml { CompilerKind::Clang } else { CompilerKind::Gcc }
    }

    fn display_path(&self, path: &Path) -> String {
        display_path(&self.artifact.resolver.root, path)
    }

    fn create_problem(&self, error: UnitError) -> Problem {
        error.into_named_problem(&self.artifact.path, &self.display_path(&self.artifact.path))
    }

    fn parse(&mut self, needs_cfg: bool) -> Result<(), UnitError> {
        let bytes = read_file_bounded(&self.artifact.path, self.artifact.stamp)?;
        if self.artifact.kind == ArtifactKind::Gcno {
            let gcno = parse_gcno(&bytes, &self.artifact.path.to_string_lossy())?;
            let files = self.resolve_source_files(&gcno.unit.files, Path::new(&gcno.directory));
            self.result.units.push(self.create_compiled(gcno.unit, files));
            return Ok(());
        }
        let mut inline_remarks = if self.get_compiler_kind() == CompilerKind::Gcc {
            read_opt_record(&bytes)?
        } else {
            read_remarks_with_definitions(&String::from_utf8_lossy(&bytes))?
        };
        if self.artifact.kind == ArtifactKind::LtoOptRecord
            && inline_remarks.without_location.is_some()
        {
            // GCC's link-time decisions without a location are matched by name, and so are not
            // lost.
            inline_remarks.skipped.without_location = 0;
        }
        let files = self.resolve_source_files(&inline_remarks.files, Path::new(""));
        if needs_cfg {
            self.result.units.push(self.create_compiled(create_stub_unit(&inline_remarks), files));
        } else {
            self.report_malformed_remarks(inline_remarks.skipped.malformed);
            self.result.remarks.push(self.create_compiled(inline_remarks, files));
        }
        Ok(())
    }

    fn report_malformed_remarks(&mut self, count: usize) {
        if count > 0 {
            let problem = self.create_problem(UnitError::MalformedRemarks { count });
            self.result.problem =
                self.result.problem.take().into_iter().chain([problem]).reduce(Problem::append);
        }
    }

    fn create_compiled<T>(
        &self,
        value: T,
        files: Vec<Option<Arc<SourceFile>>>,
    ) -> Arc<Compiled<T>> {
        let unit_source = match self.artifact.kind {
            ArtifactKind::Gcno => UnitSource::Gcno,
            ArtifactKind::OptRecord => UnitSource::OptRecord,
            ArtifactKind::LtoOptRecord => UnitSource::LtoOptRecord,
        };
        Arc::new(Compiled {
            value,
            origin: Origin {
                source: self.artifact.path.clone(),
                unit_source,
                compiler: Some(self.get_compiler_kind()),
                ..Origin::default()
            },
            files,
            history: None,
        })
    }

    /// Resolves `names` to source files. A source that is newer than the artifact is rejected,
    /// because its line numbers may differ. Timestamps are not compared for mapped paths, which
    /// come from another machine.
    fn resolve_source_files(
        &mut self,
        names: &[String],
        directory: &Path,
    ) -> Vec<Option<Arc<SourceFile>>> {
        let resolve_file = |name: &String| {
            let error =
                match self.artifact.resolver.resolve(&directory.join(name), &self.artifact.path) {
                    PathResolution::Exact(path)
                        if FileStamp::from_path(&path)?.modified
                            > self.artifact.stamp.modified + TIMESTAMP_TOLERANCE =>
                    {
                        UnitError::StaleArtifact { source_file: self.display_path(&path) }
                    }
                    PathResolution::Exact(path)
                    | PathResolution::Mapped(path)
                    | PathResolution::BySuffix(path) => return self.sources.load_current(&path),
                    PathResolution::Ambiguous(matches) => UnitError::AmbiguousSourcePath {
                        reported: name.clone(),
                        matches: matches.iter().map(|path| self.display_path(path)).collect(),
                    },
                    PathResolution::External => return None,
                };
            self.result.problem = Some(self.create_problem(error));
            None
        };
        names.iter().map(resolve_file).collect()
    }
}
