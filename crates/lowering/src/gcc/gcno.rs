//! Lowers a `.gcno` file to a unit.

use std::collections::BTreeMap;

use hotlens_engine::branch_probability::Estimate;
use hotlens_engine::branch_probability::features::BlockEffect;
use hotlens_engine::branch_probability::function_summary::FunctionSummary;
use hotlens_engine::model::function::{
    Arm, Branch, BranchKind, Function, FunctionId, InlineAttribute, Linkage, MirInlinedFunction,
    Position,
};
use hotlens_engine::model::instrumentation_profile::InstrumentationKind;
use hotlens_engine::model::instrumented::{
    BlockMapping, BodyCopy, InlineSummary, InstrumentedFunction,
};
use hotlens_engine::model::unit::Unit;
use hotlens_engine::{BlockId, Graph};
use hotlens_formats::gcc::gcno::{GcnoContents, GcnoFunction, parse_contents};
use hotlens_formats::gcc::{EXIT_BLOCK, GcovArc, format_producer};
use hotlens_formats::{Error, Result};
use oxc_index::{IndexVec, index_vec};

use super::arcs::InstrumentedCfg;
use super::record_identity::compute_record_identity;
use crate::source_graph::inlined_function::{FrameContents, extract_inlined_function};

pub struct GcnoFile {
    pub unit: Unit,
    /// The compiler's working directory, which source paths are relative to.
    pub directory: String,
}

/// Builds a unit from a `.gcno` file. `name` must be unique to the unit.
pub fn parse_gcno(bytes: &[u8], name: &str) -> Result<GcnoFile> {
    let GcnoContents { header, directory, files, functions } = parse_contents(bytes)?;
    let version = header.version;
    let mut unit = Unit {
        instrumentation: InstrumentationKind::Gcov,
        compiler_versions: Some(version..=version),
        producer: format_producer(version),
        stamp: Some(header.stamp),
        files,
        ..Unit::default()
    };
    let extents: BTreeMap<_, _> = functions
        .iter()
        .filter_map(|function| {
            function.extent.map(|(file, first, last)| ((file, first), (last, &*function.symbol)))
        })
        .collect();
    for function in &functions {
        add_to_unit(function, &mut unit, name, &extents).ok_or_else(|| {
            Error::malformed(format!("the CFG of `{}` is invalid", function.symbol))
        })?;
    }
    Ok(GcnoFile { unit, directory })
}

/// Adds the source function and the instrumented function for `parsed`. Returns `None` if its CFG
/// is invalid.
fn add_to_unit(
    parsed: &GcnoFunction,
    unit: &mut Unit,
    name: &str,
    extents: &BTreeMap<(u32, u32), (u32, &str)>,
) -> Option<()> {
    // Every block except the exit has an arc, which bounds the block count by the file's size.
    if !(2..=parsed.arcs.len() + 2).contains(&parsed.block_count) {
        return None;
    }
    let InstrumentedCfg { graph, counters, edges } =
        InstrumentedCfg::new(parsed.block_count, &parsed.arcs, &parsed.counters)?;
    let is_in_extent = |line: &Position| {
        parsed.extent.is_some_and(|(file, first, last)| {
            line.file == file && (first..=last).contains(&line.line)
        })
    };
    let (mut lines, inlined): (Vec<_>, Vec<_>) =
        parsed.lines.iter().copied().partition(|(line, _)| is_in_extent(line));
    let position = parsed.extent.map(|(file, line, _)| Position { file, line, column: 0 });
    lines.extend(position.map(|header| (header, Graph::ENTRY)));
    lines.sort_unstable();
    lines.dedup();

    let mut summary = FunctionSummary::new(&graph);
    summary.blocks[BlockId::from_raw(EXIT_BLOCK)].effects.insert(BlockEffect::Returns);
    summary.blocks[BlockId::new(parsed.block_count)].effects.insert(BlockEffect::Catches);
    // A `.gcno` file has no instructions, so the line count approximates a block's size.
    for &(_, block) in &parsed.lines {
        summary.blocks[block].size += 2;
    }
    let mut first_line = graph.create_block_map(None);
    let mut last_line = graph.create_block_map(None);
    for &(line, block) in parsed.lines.iter().filter(|(line, _)| is_in_extent(line)) {
        first_line[block].get_or_insert(line.line);
        last_line[block] = Some(line);
    }
    let real_arcs: Vec<_> = parsed.arcs.iter().zip(edges).filter(|(arc, _)| !arc.is_fake).collect();
    let branch = |arcs: &[(&GcovArc, _)]| {
        let head = BlockId::from_raw(arcs[0].0.from);
        let arm = |&(arc, edge): &(&GcovArc, Option<_>)| {
            Some(Arm { edges: vec![edge?], line: first_line[BlockId::from_raw(arc.to)] })
        };
        // A call that can throw also has two successors, but it has a fake arc in addition.
        if arcs.len() < 2 || arcs.len() != graph.outgoing(head).len() {
            return None;
        }
        Some(Branch {
            kind: BranchKind::Switch,
            position: last_line[head]?,
            head,
            arms: arcs.iter().map(arm).collect::<Option<_>>()?,
        })
    };
    let mut function = Function {
        symbol: parsed.symbol.clone(),
        name: String::new(),
        position,
        linkage: Linkage::Internal,
        is_optimized: true,
        inline_attribute: InlineAttribute::None,
        marked_cold: false,
        may_be_optimized_out: false,
        estimate: Estimate::new(&graph, &summary),
        lines,
        branches: real_arcs.chunk_by(|a, b| a.0.from == b.0.from).filter_map(branch).collect(),
        graph: graph.clone(),
        calls: IndexVec::new(),
        unlikely_exits: Vec::new(),
        mir_inlinees: Vec::new(),
    };
    if position.is_some() {
        for frame in group_inlined_lines(inlined, extents) {
            let (inlinee, inlined_function) = extract_inlined_function(&function, None, frame);
            function.mir_inlinees.push(MirInlinedFunction {
                function: unit.functions.push(inlinee),
                ..inlined_function
            });
        }
    }
    let function: FunctionId = unit.functions.push(function);
    let (name, key) = compute_record_identity(&parsed.symbol, parsed.checksum, Some(name), true);
    unit.instrumented_functions.push(InstrumentedFunction {
        name,
        key,
        ident: Some(parsed.ident),
        counter_count: parsed.counters.len() as u32,
        inline_summary: InlineSummary {
            sizes: graph.create_block_map(0),
            ..InlineSummary::default()
        },
        graph,
        counters,
        copies: index_vec![BodyCopy {
            function,
            call: None,
            block_mapping: BlockMapping::Identity,
            target_sites: Vec::new()
        }],
        counted_function: None,
        abnormal_exits: Vec::new(),
        calls: Vec::new(),
        returns_twice: false,
    });
    Some(())
}

/// Groups inlined `lines` by the function whose extent contains them, if the unit still defines it,
/// so that the counts of its copies are summed.
fn group_inlined_lines(
    lines: Vec<(Position, BlockId)>,
    extents: &BTreeMap<(u32, u32), (u32, &str)>,
) -> impl Iterator<Item = FrameContents> {
    let mut frames = BTreeMap::<_, FrameContents>::new();
    for (line, block) in lines {
        let containing_function = extents
            .range((line.file, 0)..=(line.file, line.line))
            .next_back()
            .filter(|(_, (last, _))| *last >= line.line);
        let create_frame = || FrameContents {
            symbol: containing_function.map_or("", |(_, (_, symbol))| symbol).into(),
            position: containing_function.map(|(&(file, line), _)| Position {
                file,
                line,
                column: 0,
            }),
            has_side_effect: true,
            ..FrameContents::default()
        };
        frames
            .entry(containing_function.map(|(start, _)| *start))
            .or_insert_with(create_frame)
            .lines
            .push((line, block));
    }
    frames.into_values()
}
