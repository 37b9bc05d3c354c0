//! Maps source lines to the basic blocks that determine their counts. Debug locations alone give
//! some lines too many blocks, and others none.

use hotlens_engine::BlockId;
use hotlens_engine::branch_probability::PredictionReason;
use hotlens_engine::cfg::loops::LoopInfo;
use hotlens_engine::model::function::{BranchKind, Function};
use hotlens_project::fs::line_kind::LineKind;
use hotlens_project::fs::source_file::SourceFile;
use rustc_hash::FxHashMap;

/// Returns the line and block pairs of `function` in `source`. `file` is the ID of `source` in the
/// function's unit.
pub(crate) fn map_lines_to_blocks(
    function: &Function,
    file: u32,
    source: &SourceFile,
    is_rust: bool,
) -> Vec<(u32, BlockId)> {
    // Skips lines with only a brace: clang attributes the jumps and cleanups of the enclosing scope
    // to them.
    let code_lines = function
        .lines
        .iter()
        .filter(|(position, _)| position.file == file && source.has_code(position.line));
    let mut lines: Vec<_> = code_lines.map(|&(position, block)| (position.line, block)).collect();
    if is_rust {
        remap_for_loop_lines(&mut lines, function, &source.line_kinds);
    } else {
        lines.extend(map_labels_to_blocks(function, file, &source.line_kinds));
    }
    lines
}

/// Maps the line of each Rust `for` to the first block of an iteration. The source has no loop
/// condition, so the line counts iterations, as in `llvm-cov`.
fn remap_for_loop_lines(
    lines: &mut Vec<(u32, BlockId)>,
    function: &Function,
    line_kinds: &[LineKind],
) {
    let is_for = |line: u32| line_kinds.get(line as usize - 1) == Some(&LineKind::For);
    if !lines.iter().any(|&(line, _)| is_for(line)) {
        return;
    }
    let Function { graph, estimate, .. } = function;
    let loops = LoopInfo::new(graph);
    let find_loop_header =
        |block| if loops.is_header(block) { Some(block) } else { loops.get_enclosing_loop(block) };
    // For each loop header, the first block of an iteration, which follows the loop's first exit
    // test.
    let mut iteration_starts = FxHashMap::default();
    for &block in loops.dominators.reverse_postorder() {
        let is_failure_edge = |edge| {
            let reasons = estimate.get_branch_reasons(graph, block).iter();
            reasons.filter(|reason| reason.0 == edge).any(|reason| {
                matches!(reason.1, PredictionReason::Exception | PredictionReason::NoReturn)
            })
        };
        let (exits, in_loop_edges): (Vec<_>, Vec<_>) = graph
            .outgoing(block)
            .filter(|&edge| !is_failure_edge(edge))
            .partition(|&edge| loops.is_exit_edge(graph, edge));
        if let (Some(header), [_], &[in_loop_edge]) =
            (find_loop_header(block), &exits[..], &in_loop_edges[..])
        {
            iteration_starts.entry(header).or_insert(graph.target(in_loop_edge));
        }
    }
    let mut first_lines = FxHashMap::default();
    for &(line, block) in lines.iter() {
        if let Some(header) = find_loop_header(block) {
            first_lines.entry(header).or_insert(line);
        }
    }
    for (line, block) in lines.iter_mut().filter(|(line, _)| is_for(*line)) {
        let header = find_loop_header(*block).filter(|header| first_lines[header] == *line);
        *block = header.and_then(|header| iteration_starts.get(&header)).copied().unwrap_or(*block);
    }
    lines.dedup();
}

/// Maps label lines, which have no debug location, to blocks. Of consecutive labels, only the first
/// is mapped.
fn map_labels_to_blocks(
    function: &Function,
    file: u32,
    line_kinds: &[LineKind],
) -> impl Iterator<Item = (u32, BlockId)> {
    let switches = function
        .branches
        .iter()
        .filter(|branch| branch.kind == BranchKind::Switch && branch.position.file == file);
    let mut cases = FxHashMap::<u32, Vec<BlockId>>::default();
    for arm in switches.flat_map(|branch| &branch.arms) {
        if let Some((line, &edge)) = arm.line.zip(arm.edges.first()) {
            cases.entry(line).or_default().push(function.graph.target(edge));
        }
    }
    let line_kind = |line: u32| line_kinds.get(line as usize - 1).copied();
    let code = function
        .lines
        .chunk_by(|a, b| a.0 == b.0)
        .map(|blocks| blocks[0])
        .filter(move |(position, _)| position.file == file);
    // The previous line that has code. The initial value gives the function's first line an empty
    // gap.
    let mut previous = u32::MAX;
    code.filter_map(move |(position, first_block)| {
        let preceding_lines = (previous.saturating_add(1)..position.line).rev();
        previous = position.line;
        let gap = preceding_lines.map_while(|line| Some((line, line_kind(line)?)));
        let gap = gap.take_while(|(_, line_kind)| {
            matches!(
                line_kind,
                LineKind::Blank | LineKind::OpeningBrace | LineKind::Case | LineKind::Label
            )
        });
        let mut labels =
            gap.filter(|(_, line_kind)| matches!(line_kind, LineKind::Case | LineKind::Label));
        let nearest = labels.next()?;
        let (line, _) = labels.take_while(|label| label.1 == nearest.1).last().unwrap_or(nearest);
        match (nearest.1, cases.get(&position.line).map(Vec::as_slice)) {
            (LineKind::Case, Some(&[block])) => Some((line, block)),
            // A loop's line may have only blocks that execute in every iteration.
            (LineKind::Label, _)
                if !matches!(line_kind(position.line), Some(LineKind::For | LineKind::While)) =>
            {
                Some((line, first_block))
            }
            _ => None,
        }
    })
}
