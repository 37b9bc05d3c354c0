//! The result of a compile, with its origin.

use std::sync::Arc;

use hotlens_engine::model::origin::Origin;
use hotlens_engine::model::unit::Unit;

use super::history::VersionHistory;
use crate::fs::source_file::SourceFile;

/// A compile result, with the versions of the source files that were compiled.
#[derive(Debug)]
pub struct Compiled<T> {
    pub value: T,
    pub origin: Origin,
    /// One entry for each file that `value` names. It is `None` for a file outside the project.
    pub files: Vec<Option<Arc<SourceFile>>>,
    /// `Some` only for CFGs that were obtained by running a compiler.
    pub history: Option<Arc<VersionHistory>>,
}

impl Compiled<Unit> {
    /// Wraps the `units` of one compilation, which share a version history. `identity` covers all
    /// inputs of the compilation except the source content.
    pub(crate) fn from_units(
        identity: impl std::fmt::Debug,
        origin: &Origin,
        units: Vec<(Unit, Vec<Option<Arc<SourceFile>>>)>,
    ) -> Vec<Arc<Compiled<Unit>>> {
        let history = VersionHistory::load_and_update(identity, &units);
        let create_compiled = |(value, files)| Compiled {
            value,
            origin: origin.clone(),
            files,
            history: history.clone(),
        };
        units.into_iter().map(create_compiled).map(Arc::new).collect()
    }
}
