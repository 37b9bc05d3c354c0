//! Matches the basic blocks of an edited function to those of its previous version.

use std::hash::BuildHasher;

use hotlens_engine::BlockId;
use hotlens_engine::counts::stale_transfer::{BlockMatch, BlockMatches};
use hotlens_engine::model::function::{Function, FunctionId, Position};
use hotlens_project::index::history::UnitVersion;
use imara_diff::{Algorithm, Diff, InternedInput};
use oxc_index::IndexVec;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::program::{DefinitionId, Program};

/// The hashes and successor count by which a block is matched.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct BlockSignature {
    text_hash: u64,
    call_hash: u64,
    successor_count: usize,
}

pub(crate) fn match_blocks(
    version: &UnitVersion,
    old: FunctionId,
    program: &Program,
    id: DefinitionId,
) -> BlockMatches {
    let files = &program.units[program.definitions[id].unit].compiled.files;
    let old = &version.unit.functions[old];
    let new = program.get_function(id);
    let old_lines = list_line_fingerprints(old, |file| &version.line_fingerprints[file]);
    let new_lines = list_line_fingerprints(new, |file| {
        files[file].as_ref().map_or(&[], |file| &file.line_fingerprints)
    });
    let before = compute_block_signatures(old, &old_lines);
    let after = compute_block_signatures(new, &new_lines);
    if before == after {
        return after
            .indices()
            .map(|old| Some(BlockMatch { old, is_identical: true, is_full_match: true }))
            .collect();
    }
    let mut block_matches = match_signatures(&before.raw, &after.raw);
    // An edit can split or merge blocks. A line that has exactly one block in both versions still
    // gives a match.
    let [old_blocks, new_blocks] = [old_lines, new_lines].map(|lines| {
        let mut unique_blocks = FxHashMap::default();
        for (text, block) in lines {
            unique_blocks
                .entry(text)
                .and_modify(|existing| *existing = None)
                .or_insert(Some(block));
        }
        unique_blocks
    });
    for (block, old) in
        new_blocks.into_iter().filter_map(|(text, block)| block.zip(*old_blocks.get(&text)?))
    {
        if block_matches[block].is_none_or(|block_match| !block_match.is_identical) {
            let is_full_match = block_matches[block]
                .is_some_and(|block_match| block_match.old == old && block_match.is_full_match);
            block_matches[block] = Some(BlockMatch { old, is_identical: true, is_full_match });
        }
    }
    block_matches
}

/// Returns whether the CFG is unchanged and every matched block has kept its ID.
pub(super) fn has_same_block_order(
    version: &UnitVersion,
    old: FunctionId,
    program: &Program,
    id: DefinitionId,
) -> bool {
    let is_unmoved = |(block, block_match): (BlockId, Option<BlockMatch>)| {
        block_match.is_none_or(|block_match| block_match.old == block)
    };
    version.unit.functions[old].graph == program.get_function(id).graph
        && match_blocks(version, old, program, id).into_iter_enumerated().all(is_unmoved)
}

/// Returns the fingerprint of each line, paired with each of its blocks. `get_file_fingerprints`
/// returns the line fingerprints of a file.
fn list_line_fingerprints<'l>(
    function: &Function,
    get_file_fingerprints: impl Fn(usize) -> &'l [u32],
) -> Vec<(u32, BlockId)> {
    let line = |&(position, block): &(Position, _)| {
        Some((
            *get_file_fingerprints(position.file as usize).get(position.line as usize - 1)?,
            block,
        ))
    };
    function.lines.iter().filter_map(line).collect()
}

fn compute_block_signatures(
    function: &Function,
    lines: &[(u32, BlockId)],
) -> IndexVec<BlockId, BlockSignature> {
    let graph = &function.graph;
    let mut signatures: IndexVec<BlockId, _> = graph
        .blocks()
        .map(|block| BlockSignature {
            successor_count: graph.outgoing(block).len(),
            ..BlockSignature::default()
        })
        .collect();
    for &(line, block) in lines {
        let text = &mut signatures[block].text_hash;
        *text = FxBuildHasher.hash_one((*text, 1, line));
    }
    for call in &function.calls {
        let calls = &mut signatures[call.block].call_hash;
        *calls = FxBuildHasher.hash_one((*calls, 1, &call.callee));
    }
    signatures
}

/// Matches blocks by diffing their full signatures, then diffs the remaining gaps by weaker
/// signatures.
fn match_signatures(old: &[BlockSignature], new: &[BlockSignature]) -> BlockMatches {
    let projections: [fn(BlockSignature) -> BlockSignature; 3] = [
        |signature| signature,
        |signature| BlockSignature { text_hash: 0, ..signature },
        |signature| BlockSignature { call_hash: 0, successor_count: 0, ..signature },
    ];
    let mut block_matches: BlockMatches = new.iter().map(|_| None).collect();
    let mut gaps = vec![((0..old.len()).collect::<Vec<_>>(), (0..new.len()).collect::<Vec<_>>())];
    for (pass, projection) in projections.into_iter().enumerate() {
        let mut record_match = |old_block: usize, block: usize| {
            // Blocks that only jump have equal signatures.
            let BlockSignature { text_hash: text, call_hash: calls, .. } = projection(new[block]);
            block_matches[BlockId::from_usize(block)] = Some(BlockMatch {
                old: BlockId::new(old_block),
                is_identical: pass < 2 && (text, calls) != (0, 0),
                is_full_match: true,
            });
        };
        for (before, after) in std::mem::take(&mut gaps) {
            let mut input = InternedInput::default();
            input.update_before(before.iter().map(|&block| projection(old[block])));
            input.update_after(after.iter().map(|&block| projection(new[block])));
            let diff = Diff::compute(Algorithm::Myers, &input);
            let retained = (0..).zip(&before).filter(|(index, _)| !diff.is_removed(*index));
            let pairs = retained.zip((0..).zip(&after).filter(|(index, _)| !diff.is_added(*index)));
            for ((_, &old_block), (_, &block)) in pairs {
                record_match(old_block, block);
            }
            let slice = |blocks: &[usize], range: std::ops::Range<u32>| {
                blocks[range.start as usize..range.end as usize].to_vec()
            };
            gaps.extend(
                diff.hunks().map(|hunk| (slice(&before, hunk.before), slice(&after, hunk.after))),
            );
        }
        if pass == 0 {
            match_moved_blocks(old, new, &mut gaps, record_match);
        }
    }
    block_matches
}

/// Matches the blocks whose signature is unique in both versions, and removes them from `gaps`.
fn match_moved_blocks(
    old: &[BlockSignature],
    new: &[BlockSignature],
    gaps: &mut [(Vec<usize>, Vec<usize>)],
    mut record_match: impl FnMut(usize, usize),
) {
    let mut blocks_by_signature = FxHashMap::<BlockSignature, [Vec<usize>; 2]>::default();
    for (before, after) in gaps.iter() {
        for &block in before {
            blocks_by_signature.entry(old[block]).or_default()[0].push(block);
        }
        for &block in after {
            blocks_by_signature.entry(new[block]).or_default()[1].push(block);
        }
    }
    blocks_by_signature.retain(|signature, [before, after]| {
        signature.text_hash != 0 && before.len() == 1 && after.len() == 1
    });
    for [before, after] in blocks_by_signature.values() {
        record_match(before[0], after[0]);
    }
    for (before, after) in gaps {
        before.retain(|&block| !blocks_by_signature.contains_key(&old[block]));
        after.retain(|&block| !blocks_by_signature.contains_key(&new[block]));
    }
}
