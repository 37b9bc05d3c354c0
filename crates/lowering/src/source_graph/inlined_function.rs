//! Extracts an inline frame as a separate function. The function has a block for each CFG element
//! of the containing function whose count it needs, and edges only for its branches.

use hotlens_engine::branch_probability::Estimate;
use hotlens_engine::model::cfg_counts::CfgElement;
use hotlens_engine::model::function::{
    Branch, Call, CallId, Function, InlineAttribute, Linkage, MirInlinedFunction, Position,
};
use hotlens_engine::{BlockId, EdgeId, Graph};
use oxc_index::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

/// The lines, branches and calls of one inline frame, with the block IDs of the containing
/// function.
#[derive(Default)]
pub(crate) struct FrameContents {
    pub symbol: String,
    pub name: String,
    pub position: Option<Position>,
    pub lines: Vec<(Position, BlockId)>,
    pub branches: Vec<Branch>,
    /// Whether the frame, or a frame inlined into it, makes a call that may return.
    pub has_side_effect: bool,
    /// Each call with its ID in the containing function, or `None` if it is already inlined.
    pub calls: Vec<(Call, Option<CallId>)>,
}

/// Builds the function for `frame` and its mapping to `container`. The caller must set the
/// mapping's `function`.
pub(crate) fn extract_inlined_function(
    container: &Function,
    entry: Option<BlockId>,
    mut frame: FrameContents,
) -> (Function, MirInlinedFunction) {
    let mut elements: IndexVec<BlockId, Option<CfgElement>> =
        index_vec![entry.map(CfgElement::Block)];
    let mut ids: FxHashMap<BlockId, BlockId> =
        entry.map(|entry| (entry, Graph::ENTRY)).into_iter().collect();
    let mut translate = |block: &mut BlockId| {
        *block =
            *ids.entry(*block).or_insert_with(|| elements.push(Some(CfgElement::Block(*block))))
    };
    for (_, block) in &mut frame.lines {
        translate(block);
    }
    for (call, _) in &mut frame.calls {
        translate(&mut call.block);
    }
    for branch in &mut frame.branches {
        translate(&mut branch.head);
    }
    frame.lines.sort_unstable();

    // Edges are numbered in the order of their blocks.
    frame.branches.sort_by_key(|branch| branch.head);
    let mut successors = vec![Vec::new(); elements.len()];
    let mut edges = IndexVec::<EdgeId, EdgeId>::new();
    for branch in &mut frame.branches {
        for edge in branch.arms.iter_mut().flat_map(|arm| &mut arm.edges) {
            successors[branch.head.index()].push(elements.push(Some(CfgElement::Edge(*edge))));
            *edge = edges.push(*edge);
        }
    }
    successors.resize(elements.len(), Vec::new());

    let estimate = &container.estimate;
    let frequency = |element: &Option<CfgElement>| match *element {
        Some(CfgElement::Block(block)) => estimate.frequencies[block],
        Some(CfgElement::Edge(edge)) => estimate.get_edge_frequency(&container.graph, edge),
        _ => 1.0,
    };
    let entry_frequency = frequency(&elements[Graph::ENTRY]).max(f64::MIN_POSITIVE);
    let reasons_for = |(local_id, &edge): (EdgeId, &EdgeId)| {
        let branch_reasons =
            estimate.get_branch_reasons(&container.graph, container.graph.source(edge));
        let is_two_way = container.graph.outgoing(container.graph.source(edge)).len() == 2;
        branch_reasons.iter().filter_map(move |&(other, reason)| {
            if other == edge {
                Some((local_id, reason))
            } else if is_two_way {
                Some((local_id, reason.to_sibling_reason()?))
            } else {
                None
            }
        })
    };
    let (calls, container_calls): (IndexVec<_, _>, Vec<_>) = frame.calls.into_iter().unzip();
    let mapping = MirInlinedFunction {
        function: 0.into(),
        calls: calls
            .indices()
            .zip(container_calls)
            .filter_map(|(local_id, container)| Some((container?, local_id)))
            .collect(),
        caller_elements: elements.clone(),
        edges: edges.clone(),
    };
    let function = Function {
        symbol: frame.symbol,
        name: frame.name,
        position: frame.position,
        linkage: Linkage::LinkOnce,
        is_optimized: container.is_optimized,
        inline_attribute: InlineAttribute::None,
        marked_cold: false,
        may_be_optimized_out: !frame.has_side_effect,
        graph: Graph::new(successors),
        estimate: Estimate {
            probabilities: edges.iter().map(|&edge| estimate.probabilities[edge]).collect(),
            frequencies: elements
                .iter()
                .map(|element| frequency(element) / entry_frequency)
                .collect(),
            reasons: edges.iter_enumerated().flat_map(reasons_for).collect(),
        },
        lines: frame.lines,
        branches: frame.branches,
        calls,
        unlikely_exits: Vec::new(),
        mir_inlinees: Vec::new(),
    };
    (function, mapping)
}
