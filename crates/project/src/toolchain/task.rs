//! What a compile job is asked for, and what it returns.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use hotlens_engine::model::instrumentation_profile::InstrumentationKind;
use hotlens_engine::model::remark::Remarks;
use hotlens_engine::model::unit::Unit;

use crate::build::BuildInput;
use crate::build::cargo::CargoOptions;
use crate::fs::source_file::SourceFile;
use crate::index::compiled::Compiled;
use crate::index::dependencies::IncludedNames;
use crate::problem::Problem;

/// The properties of a profile's build that the build description does not determine.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BuildConfiguration {
    pub instrumentation_kind: InstrumentationKind,
    pub cargo: Option<CargoOptions>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CompileTask {
    /// `None` requests the inline remarks instead of the CFGs.
    pub instrumentation_kind: Option<InstrumentationKind>,
    pub(super) cargo: Option<CargoOptions>,
}

impl CompileTask {
    /// Returns the task for the CFGs and the task for the inline remarks.
    pub fn create_pair(
        input: &BuildInput,
        configuration: Option<&BuildConfiguration>,
    ) -> [CompileTask; 2] {
        let (default_kind, cargo) = match input {
            BuildInput::Unit(command) => (command.flags.instrumentation_kind, None),
            BuildInput::Artifact(_) => {
                return [Some(InstrumentationKind::Gcov), None]
                    .map(|instrumentation_kind| CompileTask { instrumentation_kind, cargo: None });
            }
            BuildInput::Workspace(workspace) => {
                let options = configuration.and_then(|configuration| configuration.cargo.clone());
                (
                    InstrumentationKind::default(),
                    Some(
                        options.unwrap_or_else(|| CargoOptions::from_settings(&workspace.settings)),
                    ),
                )
            }
        };
        let instrumentation_kind = Some(
            configuration.map_or(default_kind, |configuration| configuration.instrumentation_kind),
        );
        [
            CompileTask { instrumentation_kind, cargo: cargo.clone() },
            CompileTask { instrumentation_kind: None, cargo },
        ]
    }

    pub fn get_cargo_options(&self) -> Option<&CargoOptions> {
        self.cargo.as_ref()
    }
}

#[derive(Debug, Default)]
pub struct CompileResult {
    pub units: Vec<Arc<Compiled<Unit>>>,
    pub remarks: Vec<Arc<Compiled<Remarks>>>,
    /// If this is `Some`, the results are empty or cover only some of the crates.
    pub problem: Option<Problem>,
    /// Whether the job was cancelled, or an input changed while the compiler ran.
    pub is_outdated: bool,
    /// The project's files that the results depend on.
    pub inputs: Vec<Arc<SourceFile>>,
    /// A new file with one of these names may change the results too.
    pub included_names: IncludedNames,
    /// For each path that remarks name and that is not a file, the number of those remarks.
    pub unresolved_paths: BTreeMap<String, usize>,
    pub is_from_cache: bool,
    /// The executables that cargo built from the project's code or, if there are none, its
    /// libraries.
    pub(super) output_files: Vec<PathBuf>,
}

impl CompileResult {
    pub(super) fn from_problem(problem: Problem) -> CompileResult {
        CompileResult { problem: Some(problem), ..CompileResult::default() }
    }
}
