//! The linked program: the units of a project, with source functions and instrumented bodies
//! deduplicated across units.
//!
//! `DefinitionId`, `BodyId` and unit indices are dense, and valid for one link only. A result that
//! outlives a link uses a [`UnitId`] with a unit-local index.

pub mod demangle;
pub mod file_index;
mod line_blocks;
pub mod line_diff;
mod link;

use std::collections::BTreeMap;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hotlens_engine::model::function::{CallId, Function, FunctionId, Linkage, Position};
use hotlens_engine::model::instrumentation_profile::NameHash;
use hotlens_engine::model::instrumented::InstrumentedFunction;
use hotlens_engine::model::origin::Origin;
use hotlens_engine::model::unit::Unit;
use hotlens_project::fs::source_file::SourceFile;
use hotlens_project::index::compiled::Compiled;
use oxc_index::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};

use self::file_index::{FileIndex, LinkedFile};
use crate::memo::{Shared, share};

oxc_index::define_index_type! { pub struct DefinitionId = u32; }
oxc_index::define_index_type! { pub struct BodyId = u32; }

/// Identifies a unit until it is recompiled.
pub(crate) type UnitId = Shared<Compiled<Unit>>;

/// Identifies a function until a unit of its partition is recompiled.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PartitionFunction {
    /// The index of the unit in its partition.
    pub unit: usize,
    pub function: FunctionId,
}

#[derive(Clone)]
pub struct LinkedUnit {
    pub compiled: Arc<Compiled<Unit>>,
    /// Whether a source file has changed since the unit was compiled.
    pub is_outdated: bool,
}

/// A source function, deduplicated across all units that define it identically.
pub struct Definition {
    /// The first unit that defines it.
    pub unit: usize,
    function: FunctionId,
    /// The bodies that contain a copy of the function, each with the function's ID in the body's
    /// unit.
    pub containing_bodies: Vec<(BodyId, FunctionId)>,
    /// The direct call sites that target the function.
    pub callers: Vec<(DefinitionId, CallId)>,
    /// Each unit's copy of the function, sorted by the index in `Program::partitions`.
    pub(crate) copies: Vec<(usize, PartitionFunction)>,
    pub estimated_entry_count: f64,
}

/// An instrumented function, deduplicated across the units that share its profile record.
pub struct LinkedBody {
    pub unit: usize,
    pub(crate) instrumented_index: usize,
    pub definition: DefinitionId,
    /// The definitions that have a copy in this body: its own function and the inlinees.
    pub contained_definitions: Vec<DefinitionId>,
}

#[derive(Default)]
pub struct Program {
    pub units: Vec<LinkedUnit>,
    pub definitions: IndexVec<DefinitionId, Definition>,
    pub bodies: IndexVec<BodyId, LinkedBody>,
    pub bodies_by_name: FxHashMap<NameHash, Vec<BodyId>>,
    /// The bodies that can throw, `longjmp` or exit.
    pub bodies_with_abnormal_exits: Vec<BodyId>,
    /// The sets of units that the build optimizes together, as indices in `units`.
    pub partitions: Vec<Vec<usize>>,
    /// For each unit, the body of each of its instrumented functions.
    unit_bodies: Vec<Vec<BodyId>>,
    definitions_by_symbol: FxHashMap<String, Vec<DefinitionId>>,
    /// For each unit, the definition of each of its functions.
    unit_definitions: Vec<IndexVec<FunctionId, DefinitionId>>,
    files: BTreeMap<PathBuf, LinkedFile>,
}

impl Program {
    pub fn get_unit(&self, index: usize) -> &Unit {
        &self.units[index].compiled.value
    }

    pub(crate) fn get_unit_id(&self, index: usize) -> UnitId {
        share(&self.units[index].compiled)
    }

    pub(crate) fn collect_unit_ids(&self) -> FxHashSet<UnitId> {
        self.units.iter().map(|unit| share(&unit.compiled)).collect()
    }

    pub fn get_function(&self, id: DefinitionId) -> &Function {
        let definition = &self.definitions[id];
        &self.get_unit(definition.unit).functions[definition.function]
    }

    /// Returns whether `id` has a complete CFG. A MIR-inlined function has only the blocks that its
    /// branches need.
    pub fn has_complete_cfg(&self, id: DefinitionId) -> bool {
        let is_copied = |&(body, function): &(BodyId, FunctionId)| {
            self.get_instrumented_function(body).copies.iter().any(|copy| copy.function == function)
        };
        self.definitions[id].containing_bodies.iter().any(is_copied)
    }

    pub fn get_definition_id(&self, unit: usize, function: FunctionId) -> DefinitionId {
        self.unit_definitions[unit][function]
    }

    pub fn iter_unit_definitions(&self, unit: usize) -> impl Iterator<Item = DefinitionId> {
        self.unit_definitions[unit].iter().copied()
    }

    /// Returns the sorted indices of the partitions that have a copy of any of `definitions`.
    pub(crate) fn list_partitions(
        &self,
        definitions: impl Iterator<Item = DefinitionId>,
    ) -> Vec<usize> {
        let copies = definitions.flat_map(|id| &self.definitions[id].copies);
        let mut partitions: Vec<usize> = copies.map(|&(partition, _)| partition).collect();
        partitions.sort_unstable();
        partitions.dedup();
        partitions
    }

    pub fn get_unit_bodies(&self, unit: usize) -> &[BodyId] {
        &self.unit_bodies[unit]
    }

    pub fn get_origin(&self, id: DefinitionId) -> &Origin {
        &self.units[self.definitions[id].unit].compiled.origin
    }

    pub fn get_instrumented_function(&self, id: BodyId) -> &InstrumentedFunction {
        &self.get_unit(self.bodies[id].unit).instrumented_functions
            [self.bodies[id].instrumented_index]
    }

    pub fn find_definitions(&self, symbol: &str) -> &[DefinitionId] {
        self.definitions_by_symbol.get(symbol).map_or(&[], Vec::as_slice)
    }

    /// Resolves `symbol` as called from `caller`. Prefers a definition in the caller's unit, then
    /// one without internal linkage.
    pub fn resolve_callee(&self, caller: DefinitionId, symbol: &str) -> Option<DefinitionId> {
        let unit = self.definitions[caller].unit;
        let candidates = self.find_definitions(symbol).iter().copied();
        let in_same_unit = candidates.clone().find(|&id| self.definitions[id].unit == unit);
        in_same_unit.or_else(|| {
            candidates.clone().min_by_key(|&id| self.get_function(id).linkage == Linkage::Internal)
        })
    }

    /// Returns the path and first line of function `id`, or `None` if it is outside the project, as
    /// in a system header.
    pub fn get_location(&self, id: DefinitionId) -> Option<(&Path, u32)> {
        let position = self.get_function(id).position?;
        Some((&self.get_source_file(id, position)?.path, position.line))
    }

    /// Returns the file of `position` in function `id`, or `None` if the file is outside the
    /// project.
    pub fn get_source_file(&self, id: DefinitionId, position: Position) -> Option<&SourceFile> {
        self.units[self.definitions[id].unit].compiled.files[position.file as usize].as_deref()
    }

    pub fn get_file(&self, path: &Path) -> Option<&LinkedFile> {
        self.files.get(path)
    }

    pub fn is_rust_file(&self, file: &LinkedFile) -> bool {
        file.iter_definitions().take(1).any(|id| self.get_origin(id).is_rust())
    }

    pub fn iter_files(&self) -> impl Iterator<Item = (&Path, &LinkedFile)> {
        self.files.iter().map(|(path, file)| (path.as_path(), file))
    }

    pub fn iter_paths(&self) -> impl Iterator<Item = &Path> {
        self.iter_files().map(|(path, _)| path)
    }

    pub fn get_file_index<'p>(&'p self, file: &'p LinkedFile) -> &'p FileIndex {
        file.index.get_or_init(|| FileIndex::new(self, file))
    }
}
