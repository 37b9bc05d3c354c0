//! Links units into a program.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use hotlens_engine::frequency::function::{CallEdge, compute_function_frequencies};
use hotlens_engine::model::function::{Function, FunctionId, Linkage};
use hotlens_engine::model::instrumentation_profile::RecordKey;
use hotlens_engine::model::origin::{LtoScope, UnitSource};
use hotlens_engine::model::unit::Unit;
use hotlens_project::index::compiled::Compiled;
use oxc_index::IndexVec;
use rustc_hash::{FxHashMap, FxHasher};

use super::file_index::LinkedFile;
use super::{BodyId, Definition, DefinitionId, LinkedBody, LinkedUnit, PartitionFunction, Program};

impl Program {
    pub fn link_units(mut units: Vec<LinkedUnit>) -> Program {
        // If units were compiled from different versions of a file, the first unit's version is
        // used.
        units.sort_by_key(|unit| (unit.is_outdated, unit.compiled.origin.unit_source));
        let mut program = Program { units: units.clone(), ..Program::default() };
        let mut definitions = FxHashMap::default();
        let mut bodies = FxHashMap::default();
        for (unit, LinkedUnit { compiled, .. }) in units.iter().enumerate() {
            let mut definition_ids = IndexVec::with_capacity(compiled.value.functions.len());
            for (id, function) in compiled.value.functions.iter_enumerated() {
                let entry =
                    definitions.entry((&function.symbol, hash_function(compiled, function)));
                definition_ids.push(*entry.or_insert_with(|| program.add_definition(unit, id)));
            }
            program.unit_definitions.push(definition_ids);
            let body_ids = (0..compiled.value.instrumented_functions.len())
                .map(|index| program.add_body(unit, index, &mut bodies))
                .collect();
            program.unit_bodies.push(body_ids);
        }
        program.partition_units();
        program.build_call_graph();
        program
    }

    fn add_definition(&mut self, unit: usize, id: FunctionId) -> DefinitionId {
        let definition = self.definitions.push(Definition {
            unit,
            function: id,
            containing_bodies: Vec::new(),
            callers: Vec::new(),
            copies: Vec::new(),
            estimated_entry_count: 0.0,
        });
        let compiled = &self.units[unit].compiled;
        let function = &compiled.value.functions[id];
        self.definitions_by_symbol.entry(function.symbol.clone()).or_default().push(definition);
        // A compiler-generated function, such as an implicit destructor, has calls but no lines.
        let call_positions = function.calls.iter().filter_map(|call| call.position);
        let positions = function.lines.iter().map(|line| line.0).chain(call_positions);
        let mut file_ids: Vec<u32> = positions.map(|position| position.file).collect();
        file_ids.sort_unstable();
        file_ids.dedup();
        let is_stub = compiled.origin.unit_source == UnitSource::OptRecord;
        let has_default_flags = |&(other, _): &(DefinitionId, u32)| {
            self.units[self.definitions[other].unit].compiled.origin.unit_source
                == UnitSource::DefaultFlags
        };
        for file_id in file_ids {
            let Some(source) = &compiled.files[file_id as usize] else { continue };
            let file = self.files.entry(source.path.clone()).or_insert_with(|| LinkedFile {
                source: source.clone(),
                has_other_versions: false,
                is_header: source.path != compiled.origin.source || compiled.origin.is_rust(),
                definitions: Vec::new(),
                index: OnceLock::new(),
            });
            // A compile with default flags has CFGs, which a stub lacks.
            if is_stub && file.definitions.first().is_some_and(has_default_flags) {
                continue;
            }
            if file.source.digest == source.digest {
                file.definitions.push((definition, file_id));
            } else {
                file.has_other_versions = true;
            }
        }
        definition
    }

    fn add_body(
        &mut self,
        unit: usize,
        instrumented_index: usize,
        body_ids: &mut FxHashMap<(RecordKey, Option<DefinitionId>), BodyId>,
    ) -> BodyId {
        let compiled = &self.units[unit].compiled;
        let instrumented = &compiled.value.instrumented_functions[instrumented_index];
        let definition = self.unit_definitions[unit][instrumented.get_function_id()];
        // All definitions of a link-once function add to one record, and a Rust symbol is unique.
        // Other functions with an equal key are separate candidates for the record.
        let is_shared =
            self.get_function(definition).linkage == Linkage::LinkOnce || compiled.origin.is_rust();
        let owner = (!is_shared).then_some(definition);
        let body = *body_ids.entry((instrumented.key, owner)).or_insert(self.bodies.next_idx());
        if body != self.bodies.next_idx() {
            return body;
        }
        let mut contained_definitions = Vec::new();
        for function in instrumented.list_source_functions(&compiled.value) {
            let contained = self.unit_definitions[unit][function];
            self.definitions[contained].containing_bodies.push((body, function));
            contained_definitions.push(contained);
        }
        self.bodies.push(LinkedBody {
            unit,
            instrumented_index,
            definition,
            contained_definitions,
        });
        if !instrumented.abnormal_exits.is_empty() {
            self.bodies_with_abnormal_exits.push(body);
        }
        self.bodies_by_name.entry(instrumented.key.name).or_default().push(body);
        body
    }

    fn partition_units(&mut self) {
        let mut partitions = BTreeMap::<_, Vec<usize>>::new();
        for (index, unit) in self.units.iter().enumerate() {
            let origin = &unit.compiled.origin;
            let key = match origin.lto_scope {
                LtoScope::Program => None,
                LtoScope::Crate => Some((origin, None)),
                LtoScope::Unit => Some((origin, Some(index))),
            };
            partitions.entry(key).or_default().push(index);
        }
        self.partitions = partitions.into_values().collect();
        for (partition, units) in self.partitions.iter().enumerate() {
            for (index, &unit) in units.iter().enumerate() {
                for (function, &definition) in self.unit_definitions[unit].iter_enumerated() {
                    let copy = PartitionFunction { unit: index, function };
                    self.definitions[definition].copies.push((partition, copy));
                }
            }
        }
    }

    fn build_call_graph(&mut self) {
        let mut calls = Vec::new();
        let mut edges = Vec::new();
        for caller in self.definitions.indices() {
            let function = self.get_function(caller);
            for (id, call) in function.calls.iter_enumerated() {
                if let Some(symbol) = &call.callee
                    && let Some(callee) = self.resolve_callee(caller, symbol)
                {
                    let frequency = function.estimate.frequencies[call.block];
                    edges.push(CallEdge {
                        caller: caller.index(),
                        callee: callee.index(),
                        frequency,
                    });
                    calls.push((callee, caller, id));
                }
            }
        }
        for (callee, caller, call) in calls {
            self.definitions[callee].callers.push((caller, call));
        }
        let frequencies = compute_function_frequencies(self.definitions.len(), &edges);
        for (definition, frequency) in self.definitions.iter_mut().zip(frequencies) {
            definition.estimated_entry_count = frequency;
        }
    }
}

/// Returns a hash that is equal for functions of two units only if equal block IDs denote the same
/// code.
fn hash_function(unit: &Compiled<Unit>, function: &Function) -> u64 {
    let mut hasher = FxHasher::default();
    let file = function.position.and_then(|position| unit.files[position.file as usize].as_ref());
    (file.map(|file| (&file.path, file.digest)), &function.graph, function.is_optimized)
        .hash(&mut hasher);
    for (position, block) in &function.lines {
        (position.line, block).hash(&mut hasher);
    }
    for call in &function.calls {
        (call.block, &call.callee).hash(&mut hasher);
    }
    hasher.finish()
}
