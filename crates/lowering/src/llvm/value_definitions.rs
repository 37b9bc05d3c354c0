//! Resolves the definitions of a function's values. Unoptimized code keeps its variables in stack
//! slots, so a load from a slot resolves to its reaching stores.

use hotlens_engine::BlockId;
use hotlens_engine::branch_probability::features::TestedValue;
use hotlens_engine::cfg::loops::LoopInfo;
use hotlens_formats::llvm::ir::{IrBody, IrCallee, IrInstruction, Opcode, parse_local_name};
use rustc_hash::FxHashMap;

use crate::branch_features::{
    ComparisonOperator, MAX_PHI_SOURCES, MAX_SCANNED_INSTRUCTIONS, MAX_SEARCH_DEPTH,
    MemoryLocation, PhiNode, Terminator, ValueDefinition, ValueDefinitions, classify_call_result,
    is_range_next,
};

/// The maximum number of blocks searched for the stores that reach a load.
const MAX_SEARCHED_BLOCKS: usize = 48;
/// The placeholder for a value that a call wrote to a stack slot.
const CALL_OUTPUT: &str = "?";
/// A stack slot with more fields is treated as an array.
const MAX_FIELDS: usize = 16;

pub(super) struct IrValues<'b, 'a> {
    body: &'b IrBody<'a>,
    loops: &'b LoopInfo,
    /// The defining block of each value, and the instruction's index in it.
    definitions: FxHashMap<&'a str, (BlockId, usize)>,
    /// The variable at each address that is a stack slot, or a field of one.
    addresses: FxHashMap<&'a str, usize>,
    variables: Vec<StackVariable<'a>>,
}

/// The block and instruction index of a store, and the stored value.
type Store<'a> = ((BlockId, usize), &'a str);

struct StackVariable<'a> {
    name: &'a str,
    /// Sorted by block and instruction index.
    stores: Vec<Store<'a>>,
    /// The last `getelementptr` index of each field, and the index of the field's variable.
    fields: Vec<(&'a str, usize)>,
}

impl<'b, 'a> IrValues<'b, 'a> {
    pub fn new(body: &'b IrBody<'a>, loops: &'b LoopInfo) -> IrValues<'b, 'a> {
        let mut values = IrValues {
            body,
            loops,
            definitions: FxHashMap::default(),
            addresses: FxHashMap::default(),
            variables: Vec::new(),
        };
        for block in body.graph.blocks() {
            for (index, instruction) in body.get_instructions(block).iter().enumerate() {
                values.add_instruction(instruction, (block, index));
            }
        }
        values
    }

    fn add_instruction(&mut self, instruction: &IrInstruction<'a>, position: (BlockId, usize)) {
        match (instruction.opcode, instruction.get_callee()) {
            (Opcode::Store, _) => {
                if let Some(variable) = self.find_variable(instruction.get_operand(1)) {
                    self.variables[variable].stores.push((position, instruction.get_operand(0)));
                }
            }
            (_, Some(IrCallee::Intrinsic(name))) if name.starts_with("llvm.mem") => {
                if let Some(destination) = instruction.iter_argument_values().next() {
                    self.clobber_variable(destination, (position, ""));
                }
            }
            (_, Some(IrCallee::Direct(_) | IrCallee::Indirect)) => {
                for argument in instruction.iter_argument_values() {
                    self.clobber_variable(argument, (position, CALL_OUTPUT));
                }
            }
            (Opcode::Alloca, _) => _ = self.add_variable(instruction.result, Vec::new()),
            _ if instruction.mnemonic == "getelementptr" => _ = self.add_field(instruction),
            _ => {}
        }
        if !instruction.result.is_empty() {
            self.definitions.insert(instruction.result, position);
        }
    }

    fn add_variable(&mut self, name: &'a str, stores: Vec<Store<'a>>) -> usize {
        self.addresses.insert(name, self.variables.len());
        self.variables.push(StackVariable { name, stores, fields: Vec::new() });
        self.variables.len() - 1
    }

    fn add_field(&mut self, offset: &IrInstruction<'a>) -> Option<()> {
        if offset.has_variable_index() {
            return None;
        }
        let base = self.find_variable(offset.get_operand(1))?;
        let StackVariable { stores, fields, .. } = &self.variables[base];
        let path = offset.get_last_index()?;
        if let Some(&(_, field)) = fields.iter().find(|field| field.0 == path) {
            self.addresses.insert(offset.result, field);
        } else if fields.len() < MAX_FIELDS {
            let clobbers = stores.iter().filter(|store| matches!(store.1, "" | CALL_OUTPUT));
            let field = self.add_variable(offset.result, clobbers.copied().collect());
            self.variables[base].fields.push((path, field));
        }
        Some(())
    }

    /// Records that a call may write the whole variable whose address is `argument`, including its
    /// fields.
    fn clobber_variable(&mut self, argument: &str, store: Store<'a>) {
        let Some(base) = self.find_variable(argument) else { return };
        for (_, variable) in self.variables[base].fields.clone().into_iter().chain([("", base)]) {
            self.variables[variable].stores.push(store);
        }
    }

    fn find_variable(&self, address: &str) -> Option<usize> {
        self.addresses.get(parse_local_name(address)?).copied()
    }

    /// Returns whether `access` is a load or a store of a stack variable.
    pub fn is_stack_access(&self, access: &IrInstruction) -> bool {
        self.find_variable(access.get_operand(1)).is_some()
    }

    fn find_definition(&self, name: &str) -> Option<(&'b IrInstruction<'a>, (BlockId, usize))> {
        let &(block, index) = self.definitions.get(parse_local_name(name)?)?;
        Some((&self.body.get_instructions(block)[index], (block, index)))
    }

    /// Returns the memory location at `address`. Objects of one type are not distinguished.
    fn resolve_address(&self, address: &'a str) -> MemoryLocation<'a> {
        match self.find_definition(address) {
            Some((offset, _)) if offset.mnemonic == "getelementptr" => {
                (offset.get_last_index().unwrap_or(address), offset.get_operand(0))
            }
            _ => (address, ""),
        }
    }

    fn resolve_load(&self, address: &'a str, position: (BlockId, usize)) -> ValueDefinition<'a> {
        if let Some(variable) = self.find_variable(address) {
            return self.resolve_reaching_stores(&self.variables[variable], position);
        }
        ValueDefinition::Opaque(match self.find_definition(address) {
            Some((offset, _)) if offset.mnemonic != "getelementptr" => TestedValue::Pointee,
            Some((offset, _)) if offset.has_variable_index() => TestedValue::Element,
            Some(_) => TestedValue::Field,
            None if address.starts_with('%') => TestedValue::Pointee,
            None => TestedValue::Global,
        })
    }

    fn resolve_reaching_stores(
        &self,
        StackVariable { name, stores, .. }: &StackVariable<'a>,
        position: (BlockId, usize),
    ) -> ValueDefinition<'a> {
        let find_last_store = |position: (BlockId, usize)| {
            let earlier_stores = &stores[..stores.partition_point(|store| store.0 < position)];
            earlier_stores.last().filter(|store| store.0.0 == position.0).map(|store| store.1)
        };
        match (&stores[..], find_last_store(position)) {
            (&[(_, value)], _) | (_, Some(value)) => return ValueDefinition::Copy(value),
            ([], _) => return ValueDefinition::Opaque(TestedValue::Field),
            _ => {}
        }
        let graph = &self.body.graph;
        let mut phi_node = PhiNode { variable: name, sources: Vec::new(), is_loop_carried: false };
        let mut searched = vec![position.0];
        let mut next = 0;
        while let Some(&block) = searched.get(next) {
            next += 1;
            if next > MAX_SEARCHED_BLOCKS
                || graph.incoming(block).len() + phi_node.sources.len() > MAX_PHI_SOURCES
            {
                phi_node.sources.push((block, ""));
                break;
            }
            for &edge in graph.incoming(block) {
                let from = graph.source(edge);
                phi_node.is_loop_carried |= self.loops.is_back_edge(graph, edge);
                match find_last_store((from, usize::MAX)) {
                    Some(value) if !phi_node.sources.contains(&(from, value)) => {
                        phi_node.sources.push((from, value))
                    }
                    None if !searched.contains(&from) => searched.push(from),
                    _ => {}
                }
            }
        }
        if let [(_, only)] = phi_node.sources[..] {
            ValueDefinition::Copy(only)
        } else {
            ValueDefinition::Phi(phi_node)
        }
    }

    fn resolve_phi(&self, phi: &IrInstruction<'a>, block: BlockId) -> Option<ValueDefinition<'a>> {
        let predecessors = self.body.graph.predecessors(block);
        let source = |(value, label): (&'a str, &str)| {
            Some((predecessors.clone().find(|&from| self.body.blocks[from].name == label)?, value))
        };
        (predecessors.len() <= MAX_PHI_SOURCES).then(|| {
            let sources = phi.iter_phi_operands().filter_map(source).collect();
            ValueDefinition::Phi(PhiNode {
                variable: phi.result,
                sources,
                is_loop_carried: self.loops.is_header(block),
            })
        })
    }

    /// Returns the direct call whose result the `extractvalue` instruction `field` reads, and its
    /// callee.
    fn find_aggregate_call(
        &self,
        field: &IrInstruction<'a>,
    ) -> Option<(&'b IrInstruction<'a>, &'a str)> {
        if field.mnemonic != "extractvalue" {
            return None;
        }
        let (call, _) = self.find_definition(field.get_operand(0))?;
        if let IrCallee::Direct(name) = call.get_callee()? { Some((call, name)) } else { None }
    }

    /// Resolves a field of the `Option` that a Rust range's `next` returns, if rustc has not
    /// inlined that call.
    fn resolve_range_item(&self, field: &IrInstruction<'a>) -> Option<ValueDefinition<'a>> {
        let (next, _) = self.find_aggregate_call(field).filter(|call| is_range_next(call.1))?;
        if field.get_last_index()? != "0" {
            return Some(ValueDefinition::Opaque(TestedValue::Counter));
        }
        let range = &self.variables[self.find_variable(next.iter_argument_values().next()?)?];
        let &[(_, start), (_, CALL_OUTPUT)] = &range.stores[..] else { return None };
        let (bounds, _) = self
            .find_aggregate_call(self.find_definition(start)?.0)
            .filter(|call| call.1.contains("9into_iter"))?;
        let mut bounds = bounds.iter_argument_values().map(parse_constant);
        let start = bounds.next()??;
        let end = bounds.next()??;
        u64::try_from(end.checked_sub(start)?)
            .ok()
            .filter(|&trip_count| trip_count > 0)
            .map(ValueDefinition::TripCount)
    }

    fn classify_definition(
        &self,
        instruction: &IrInstruction<'a>,
        position: (BlockId, usize),
    ) -> Option<ValueDefinition<'a>> {
        let operand = |index| instruction.get_operand(index);
        let is_boolean = || {
            instruction
                .operands
                .trim_ascii_start()
                .trim_start_matches("disjoint ")
                .starts_with("i1 ")
        };
        Some(match instruction.mnemonic {
            "load" => self.resolve_load(operand(1), position),
            "phi" => self.resolve_phi(instruction, position.0)?,
            "zext" | "sext" | "trunc" | "ptrtoint" | "inttoptr" | "bitcast" | "freeze" => {
                ValueDefinition::Copy(operand(0))
            }
            "extractvalue" => {
                self.resolve_range_item(instruction).unwrap_or(ValueDefinition::Copy(operand(0)))
            }
            "icmp" | "fcmp" => classify_comparison(instruction)?,
            "xor" if operand(1) == "true" => ValueDefinition::Not(operand(0)),
            "and" if is_boolean() => ValueDefinition::And(operand(0), operand(1)),
            "or" if is_boolean() => ValueDefinition::Or(operand(0), operand(1)),
            "select" => match (parse_constant(operand(1)), parse_constant(operand(2))) {
                (Some(1), Some(0)) => ValueDefinition::Copy(operand(0)),
                (Some(0), Some(1)) => ValueDefinition::Not(operand(0)),
                _ if operand(2) == "false" => ValueDefinition::And(operand(0), operand(1)),
                _ if operand(1) == "true" => ValueDefinition::Or(operand(0), operand(2)),
                _ => return None,
            },
            "and" => ValueDefinition::Opaque(TestedValue::Bits),
            "urem" | "srem" => ValueDefinition::Remainder(operand(0), operand(1)),
            "add" | "sub" | "getelementptr" => {
                let first = usize::from(instruction.mnemonic == "getelementptr");
                let sign = if instruction.mnemonic == "sub" { -1 } else { 1 };
                let step =
                    parse_constant(operand(first + 1)).and_then(|step| step.checked_mul(sign));
                let step = step.filter(|&step| step != 0);
                step.map_or(ValueDefinition::Opaque(TestedValue::Computed), |step| {
                    ValueDefinition::Offset(operand(first), step)
                })
            }
            _ => match instruction.get_callee() {
                Some(IrCallee::Intrinsic(name)) if name.starts_with("llvm.expect") => {
                    ValueDefinition::Copy(instruction.iter_argument_values().next()?)
                }
                Some(IrCallee::Direct(name)) => ValueDefinition::Opaque(classify_call_result(name)),
                Some(IrCallee::Indirect) => ValueDefinition::Opaque(TestedValue::CallResult),
                _ => ValueDefinition::Opaque(TestedValue::Computed),
            },
        })
    }
}

fn parse_constant(name: &str) -> Option<i64> {
    match name {
        "true" => Some(1),
        "false" | "null" | "0.000000e+00" => Some(0),
        _ => name.parse().ok(),
    }
}

fn classify_comparison<'a>(instruction: &IrInstruction<'a>) -> Option<ValueDefinition<'a>> {
    let comparison = instruction.parse_comparison()?;
    let (family, order) =
        comparison.predicate.split_at_checked(comparison.predicate.len().checked_sub(2)?)?;
    let operators =
        [("eq", "=="), ("ne", "!="), ("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">=")];
    let token = operators.iter().find(|token| token.0 == order)?.1;
    let kind = match comparison.operand_type {
        _ if instruction.mnemonic == "fcmp" => Some(TestedValue::Float),
        "i8" => Some(TestedValue::Byte),
        other => (other == "ptr" || other.ends_with('*')).then_some(TestedValue::Pointer),
    };
    let operator = ComparisonOperator::new(token, family == "u" && instruction.mnemonic == "icmp")?;
    Some(ValueDefinition::Compare(instruction.get_operand(0), operator, comparison.right, kind))
}

impl<'a> ValueDefinitions<'a> for IrValues<'_, 'a> {
    fn get_definition(&self, name: &'a str) -> ValueDefinition<'a> {
        let defined = match self.find_definition(name) {
            Some((instruction, position)) => self.classify_definition(instruction, position),
            None if name.starts_with('%') => Some(ValueDefinition::Opaque(TestedValue::Parameter)),
            None if name == CALL_OUTPUT => Some(ValueDefinition::Opaque(TestedValue::OutParameter)),
            None => parse_constant(name).map(ValueDefinition::Constant),
        };
        defined.unwrap_or(ValueDefinition::Opaque(TestedValue::Variable))
    }

    fn get_memory_location(&self, name: &'a str) -> MemoryLocation<'a> {
        let get_base_operand = |&name: &&'a str| {
            let (instruction, _) = self.find_definition(name)?;
            matches!(instruction.mnemonic, "zext" | "sext" | "trunc" | "and" | "add")
                .then(|| instruction.get_operand(0))
        };
        let base = std::iter::successors(Some(name), get_base_operand)
            .take(MAX_SEARCH_DEPTH)
            .last()
            .unwrap_or(name);
        match self.find_definition(base) {
            Some((load, _)) if load.mnemonic == "load" => self.resolve_address(load.get_operand(1)),
            _ => (base, ""),
        }
    }

    fn find_accesses(&self, block: BlockId, location: MemoryLocation<'a>) -> [bool; 2] {
        let iter_leading_instructions =
            || self.body.get_instructions(block).iter().take(MAX_SCANNED_INSTRUCTIONS);
        let accesses_location =
            |access: &IrInstruction<'a>| self.resolve_address(access.get_operand(1)) == location;
        let mentions_location = |instruction: &IrInstruction| {
            let mut suffixes = instruction.operands.split(location.0).skip(1);
            location.1.is_empty()
                && suffixes.any(|rest| rest.is_empty() || rest.starts_with([',', ')']))
        };
        let reads = |instruction: &IrInstruction<'a>| match instruction.mnemonic {
            "load" => accesses_location(instruction),
            _ => {
                instruction.opcode != Opcode::Store
                    && instruction.is_code()
                    && mentions_location(instruction)
            }
        };
        [
            iter_leading_instructions().any(reads),
            iter_leading_instructions()
                .any(|store| store.opcode == Opcode::Store && accesses_location(store)),
        ]
    }

    fn get_terminator(&self, block: BlockId) -> Terminator<'a> {
        let last = self.body.get_terminator(block);
        match (last.opcode, self.body.get_label_edges(block)) {
            (Opcode::Branch, _) => {
                Terminator::Conditional(ValueDefinition::Copy(last.get_operand(0)))
            }
            (Opcode::Switch, [default, edges @ ..]) => {
                let cases = last.iter_case_values().map(parse_constant).zip(edges.iter().copied());
                Terminator::Switch(last.get_operand(0), *default, cases.collect())
            }
            (Opcode::Return, _) => Terminator::Return(last.get_operand(0)),
            _ => Terminator::Other,
        }
    }
}
