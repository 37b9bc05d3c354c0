//! Attributes the remarks of link-time optimization to the project's files.
//!
//! Such a remark names its file relative to the working directory of whichever crate the code came
//! from, so `src/lib.rs` can be a file of any package.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use hotlens_engine::model::function::Position;
use hotlens_engine::model::origin::Origin;
use hotlens_engine::model::remark::inline::InlineDecision;
use hotlens_engine::model::remark::{Remark, Remarks};
use rustc_hash::{FxHashMap, FxHashSet};

use super::source_paths::SourcePaths;
use crate::fs::source_file::SourceFile;
use crate::index::compiled::Compiled;

/// A canonical path, a line and a column.
type Location<'a> = (&'a Path, u32, u32);

/// The call sites that the compilations of the project's crates reported before linking.
#[derive(Default)]
pub(super) struct KnownCalls<'a> {
    source_paths: Vec<&'a SourcePaths>,
    files: FxHashMap<&'a Path, &'a Arc<SourceFile>>,
    /// The callees at each location. An indirect call has none.
    callees: FxHashMap<Location<'a>, FxHashSet<&'a str>>,
    callers: FxHashSet<&'a str>,
}

/// The files that one reported path can refer to.
struct CandidateFiles<'a> {
    project_files: Vec<&'a Arc<SourceFile>>,
    has_external_file: bool,
}

impl<'a> KnownCalls<'a> {
    pub fn add_crate(
        &mut self,
        remarks: &'a Compiled<Remarks>,
        indirect_calls: &'a [(String, Position)],
        source_paths: &'a SourcePaths,
    ) {
        if remarks.files.iter().flatten().next().is_none() {
            return;
        }
        if !self.source_paths.contains(&source_paths) {
            self.source_paths.push(source_paths);
        }
        self.files.extend(remarks.files.iter().flatten().map(|file| (file.path.as_path(), file)));
        let direct = remarks
            .value
            .iter_inline_decisions()
            .map(|decision| (&decision.caller, decision.position, Some(decision.callee.as_str())));
        let indirect = indirect_calls.iter().map(|(caller, position)| (caller, *position, None));
        for (caller, position, callee) in direct.chain(indirect) {
            if let Some(file) = &remarks.files[position.file as usize] {
                let location = (file.path.as_path(), position.line, position.column);
                self.callees.entry(location).or_default().extend(callee);
                self.callers.insert(caller);
            }
        }
    }

    /// Returns the decisions of `lto_remarks` that are in the project's files. `external_packages`
    /// are the directories of the other packages of the build.
    pub fn attribute_remarks(
        &self,
        lto_remarks: &Remarks,
        origin: &Origin,
        external_packages: &[&Path],
    ) -> Compiled<Remarks> {
        let candidates: Vec<CandidateFiles> = lto_remarks
            .files
            .iter()
            .map(|reported| self.find_candidates(reported, external_packages))
            .collect();
        let mut value = Remarks::default();
        let mut files = Vec::new();
        let mut file_indices = BTreeMap::new();
        for decision in lto_remarks.iter_inline_decisions() {
            let candidates = &candidates[decision.position.file as usize];
            let Some(source) = self.select_file(decision, candidates) else { continue };
            let file = *file_indices.entry(&source.path).or_insert_with(|| {
                value.files.push(source.path.to_string_lossy().into_owned());
                files.push(Some(source.clone()));
                files.len() as u32 - 1
            });
            let position = Position { file, ..decision.position };
            value.items.push(Remark::Inline(InlineDecision { position, ..decision.clone() }));
        }
        value.skipped = lto_remarks.skipped;
        value.skipped.external += lto_remarks.items.len() - value.items.len();
        Compiled { value, origin: origin.clone(), files, history: None }
    }

    fn find_candidates(&self, reported: &str, external_packages: &[&Path]) -> CandidateFiles<'a> {
        let resolved = self.source_paths.iter().filter_map(|paths| paths.resolve(reported));
        let mut project_files: Vec<_> =
            resolved.filter_map(|path| self.files.get(path.as_path()).copied()).collect();
        project_files.sort_by(|a, b| a.path.cmp(&b.path));
        project_files.dedup();
        let has_external_file = !project_files.is_empty()
            && Path::new(reported).is_relative()
            && external_packages.iter().any(|package| package.join(reported).is_file());
        CandidateFiles { project_files, has_external_file }
    }

    /// If the path is ambiguous, a decision must be on a known call: one with the same callee or,
    /// since optimization can resolve or replace the callee, one in a caller with project code.
    fn select_file(
        &self,
        decision: &InlineDecision,
        candidates: &CandidateFiles<'a>,
    ) -> Option<&'a Arc<SourceFile>> {
        if let [only] = candidates.project_files[..]
            && !candidates.has_external_file
        {
            return Some(only);
        }
        let Position { line, column, .. } = decision.position;
        let mut with_call = candidates.project_files.iter().filter_map(|&file| {
            Some((file, self.callees.get(&(file.path.as_path(), line, column))?))
        });
        let same_callee =
            with_call.clone().find(|(_, callees)| callees.contains(&*decision.callee));
        let same_location =
            if self.callers.contains(&*decision.caller) { with_call.next() } else { None };
        same_callee.or(same_location).map(|(file, _)| file)
    }
}

#[cfg(test)]
mod tests {
    use hotlens_lowering::remarks::read_printed_remarks;

    use super::*;
    use crate::fs::canonicalize_path;

    #[test]
    fn attributes_a_remark_by_its_path_or_else_by_a_known_call() {
        let directory = tempfile::tempdir().unwrap();
        let root = canonicalize_path(directory.path());
        let dependency = root.join("dependency");
        std::fs::create_dir(&dependency).unwrap();
        std::fs::write(dependency.join("lib.rs"), "").unwrap();
        let files = ["lib.rs", "unique.rs"].map(|name| {
            std::fs::write(root.join(name), "").unwrap();
            Some(Arc::new(SourceFile::new(root.join(name), b"")))
        });
        let before_linking = Compiled {
            value: read_printed_remarks(["lib.rs:1:1: 'f' not inlined into 'main'"]),
            origin: Origin::default(),
            files: files.into(),
            history: None,
        };
        let indirect_calls = [("main".into(), Position { file: 0, line: 2, column: 1 })];
        let source_paths = SourcePaths::new(&root, &[], &root.join("target"));
        let mut known = KnownCalls::default();
        known.add_crate(&before_linking, &indirect_calls, &source_paths);

        let lto_remarks = read_printed_remarks([
            "lib.rs:1:1: 'f' inlined into 'external'",
            "lib.rs:2:1: 'devirtualized' inlined into 'main'",
            "unique.rs:9:1: 'unknown' inlined into 'external'",
            "lib.rs:2:1: 'same_location' inlined into 'external'",
            "lib.rs:3:1: 'other_location' inlined into 'main'",
            "missing.rs:1:1: 'other_file' inlined into 'main'",
        ]);
        let attributed = known.attribute_remarks(&lto_remarks, &Origin::default(), &[&dependency]);
        let callees: Vec<&str> =
            attributed.value.iter_inline_decisions().map(|decision| &*decision.callee).collect();
        assert_eq!(callees, ["f", "devirtualized", "unknown"]);
        assert_eq!(attributed.value.skipped.external, 3);
    }
}
