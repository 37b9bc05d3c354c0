//! Parses the basic blocks of a function, and builds the CFG from their terminators.

use std::borrow::Cow;
use std::ops::Range;

use hotlens_engine::{BlockId, EdgeId, Graph};
use oxc_index::IndexVec;
use rustc_hash::FxHashMap;

use super::instruction::IrInstruction;
use super::lexer::{
    iter_unquoted_bytes, parse_local_name, parse_name, split_items, split_line, split_words,
    strip_comment, unescape,
};
use crate::{Error, Result};

pub struct IrBody<'a> {
    pub graph: Graph,
    pub blocks: IndexVec<BlockId, IrBlock<'a>>,
    instructions: Vec<IrInstruction<'a>>,
    /// The edge for each label of each terminator. Repeated labels share one edge.
    label_edges: Vec<EdgeId>,
}

pub struct IrBlock<'a> {
    pub name: Cow<'a, str>,
    instructions: Range<usize>,
    labels: Range<usize>,
}

/// Splits text that starts with `define` into the header, the body and what follows.
pub(super) fn split_definition(text: &str) -> Result<(&str, &str, &str)> {
    let truncated = || Error::Truncated("a function");
    // A brace before the parameters is part of the return type.
    let mut outermost = iter_unquoted_bytes(text).filter(|&(.., depth)| depth == 0);
    let open = b"@){".map(|expected| outermost.find(|&(_, byte, _)| byte == expected));
    let (open, ..) = open[2].ok_or_else(truncated)?;
    let inside = &text[open + 1..];
    let first_line = strip_comment(split_line(inside).0).trim_ascii_end();
    let starts_line =
        |&close: &usize| inside[..close].trim_end_matches([' ', '\t']).ends_with('\n');
    let close = match first_line.strip_suffix('}') {
        Some(one_line) => one_line.len(),
        None => {
            memchr::memchr_iter(b'}', inside.as_bytes()).find(starts_line).ok_or_else(truncated)?
        }
    };
    Ok((&text[..open], &inside[..close], &inside[close + 1..]))
}

/// Removes one label or instruction, which may span lines, from the start of `rest` and returns it.
fn take_statement<'a>(rest: &mut &'a str) -> &'a str {
    let text = rest.trim_ascii_start();
    if let Some((_, after)) = parse_name(text).filter(|(_, after)| after.starts_with(':')) {
        *rest = &after[1..];
        return &text[..text.len() - after.len() + 1];
    }
    let mut open_brackets = 0;
    let mut start = 0;
    loop {
        let (line, after) = split_line(&text[start..]);
        let code = strip_comment(line);
        if open_brackets > 0 || text.starts_with("switch") || text.starts_with("indirectbr") {
            let count = |bracket| code.bytes().filter(|&byte| byte == bracket).count() as isize;
            open_brackets += count(b'[') - count(b']');
        }
        let next = after.trim_start_matches([' ', '\t']);
        let continues = open_brackets > 0
            || ["to label", "unwind ", "["].iter().any(|prefix| next.starts_with(prefix));
        if !continues || after.is_empty() {
            *rest = after;
            return text[..start + code.len()].trim_ascii_end();
        }
        start = text.len() - after.len();
    }
}

impl<'a> IrBody<'a> {
    pub(super) fn parse(function: &str, parameters: &str, mut rest: &'a str) -> Result<IrBody<'a>> {
        let malformed = |cause: String| Error::malformed(format!("in @{function}, {cause}"));
        // Parameters, values and blocks without a name share one sequence of numbers.
        let is_numbered = |parameter: &&str| {
            let name = split_words(parameter).skip(1).last().and_then(parse_local_name);
            *parameter != "..." && name.is_none_or(|name| name.parse::<u64>().is_ok())
        };
        let mut next_number = split_items(parameters).filter(is_numbered).count() as u64;
        let mut blocks = IndexVec::<BlockId, IrBlock>::new();
        let mut instructions = Vec::new();
        let mut current_block: Option<(Cow<str>, usize)> = None;
        while !rest.is_empty() {
            let statement = take_statement(&mut rest);
            if statement.is_empty()
                || statement.starts_with('#')
                || statement.starts_with("uselistorder")
            {
                continue;
            }
            let defined = if statement.ends_with(':') {
                if let Some((name, _)) = current_block {
                    return Err(malformed(format!("block %{name} has no terminator")));
                }
                let name = parse_name(statement).unwrap_or_default().0;
                current_block = Some((name.into(), instructions.len()));
                name
            } else {
                let instruction = IrInstruction::parse(statement);
                current_block.get_or_insert_with(|| {
                    next_number += 1;
                    ((next_number - 1).to_string().into(), instructions.len())
                });
                instructions.push(instruction);
                if let Some((name, start)) = current_block.take_if(|_| instruction.is_terminator())
                {
                    blocks.push(IrBlock {
                        name,
                        instructions: start..instructions.len(),
                        labels: 0..0,
                    });
                }
                instruction.result
            };
            if let Ok(number) = defined.parse::<u32>() {
                next_number = u64::from(number) + 1;
            }
        }
        if current_block.is_some() || blocks.is_empty() {
            return Err(malformed("the last block has no terminator".into()));
        }
        IrBody::build_cfg(blocks, instructions)
            .map_err(|label| malformed(format!("block %{label} is missing")))
    }

    /// Builds the CFG. The error is the first label that names no block.
    fn build_cfg(
        mut blocks: IndexVec<BlockId, IrBlock<'a>>,
        instructions: Vec<IrInstruction<'a>>,
    ) -> std::result::Result<IrBody<'a>, &'a str> {
        let ids: FxHashMap<&str, BlockId> =
            blocks.iter_enumerated().map(|(id, block)| (&*block.name, id)).collect();
        let mut latest_edge_to = vec![None; blocks.len()];
        let mut targets = Vec::new();
        let mut label_edges = Vec::new();
        let mut ends = Vec::new();
        for block in &blocks {
            let first_edge = targets.len();
            for label in instructions[block.instructions.end - 1].iter_labels() {
                let target = *ids.get(label).ok_or(label)?;
                let latest = &mut latest_edge_to[target.index()];
                let edge = latest.filter(|&edge| edge >= first_edge).unwrap_or_else(|| {
                    targets.push(target);
                    targets.len() - 1
                });
                *latest = Some(edge);
                label_edges.push(EdgeId::new(edge));
            }
            ends.push((first_edge..targets.len(), label_edges.len()));
        }
        let mut start = 0;
        for (block, &(_, end)) in blocks.iter_mut().zip(&ends) {
            block.labels = start..end;
            start = end;
        }
        let graph = Graph::new(ends.into_iter().map(|(edges, _)| targets[edges].iter().copied()));
        Ok(IrBody { graph, blocks, instructions, label_edges })
    }

    pub fn get_instructions(&self, block: BlockId) -> &[IrInstruction<'a>] {
        &self.instructions[self.get_instruction_range(block)]
    }

    /// Returns the range of the instructions of `block` within all instructions of the function.
    pub fn get_instruction_range(&self, block: BlockId) -> Range<usize> {
        self.blocks[block].instructions.clone()
    }

    pub fn iter_instructions(&self) -> impl Iterator<Item = (BlockId, &IrInstruction<'a>)> {
        self.graph.blocks().flat_map(|block| {
            self.get_instructions(block).iter().map(move |instruction| (block, instruction))
        })
    }

    /// Iterates over the calls other than of intrinsics and inline assembly, in order.
    pub fn iter_function_calls(&self) -> impl Iterator<Item = (BlockId, &IrInstruction<'a>)> {
        self.iter_instructions().filter(|(_, instruction)| instruction.is_function_call())
    }

    pub fn iter_block_names(&self) -> impl Iterator<Item = String> {
        self.blocks.iter().map(|block| unescape(&block.name).into_owned())
    }

    pub fn get_terminator(&self, block: BlockId) -> &IrInstruction<'a> {
        &self.instructions[self.blocks[block].instructions.end - 1]
    }

    /// Returns the edge for each label of the terminator of `block`.
    pub fn get_label_edges(&self, block: BlockId) -> &[EdgeId] {
        &self.label_edges[self.blocks[block].labels.clone()]
    }
}
