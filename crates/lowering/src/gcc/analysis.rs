//! The CFG, loops and statement sizes of a GIMPLE function.

use hotlens_engine::cfg::loops::LoopInfo;
use hotlens_engine::model::function::CallId;
use hotlens_engine::model::instrumented::Confidence;
use hotlens_engine::{BlockId, EdgeId, Graph};
use hotlens_formats::gcc::gimple::statement::{
    GimpleLocation, GimpleStatement, StatementKind, is_ssa_name, split_assignment,
};
use hotlens_formats::gcc::gimple::{GimpleBlock, GimpleFunction};
use oxc_index::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::source_graph::compute_block_confidence;

/// The CFG and analyses of a source function. A block's ID is its index in the dump.
pub(super) struct GimpleAnalysis<'u, 'a> {
    pub body: &'u GimpleFunction<'a>,
    pub graph: Graph,
    pub loops: LoopInfo,
    pub confidence: IndexVec<BlockId, Confidence>,
    /// The statements by location and kind, in dump order. Optimization preserves both.
    pub sites: FxHashMap<(GimpleLocation<'a>, StatementKind<'a>), Vec<StatementSite>>,
    pub locations: FxHashSet<GimpleLocation<'a>>,
}

#[derive(Clone, Copy)]
pub(super) struct StatementSite {
    pub block: BlockId,
    pub call: Option<CallId>,
}

impl<'u, 'a> GimpleAnalysis<'u, 'a> {
    pub fn new(body: &'u GimpleFunction<'a>) -> GimpleAnalysis<'u, 'a> {
        let graph = build_cfg(body);
        let loops = LoopInfo::new(&graph);
        let mut sites = FxHashMap::<_, Vec<_>>::default();
        let mut calls = (0..).map(CallId::new);
        for (block, statement) in iter_statements(body) {
            let call =
                if let StatementKind::Call(_) = statement.kind { calls.next() } else { None };
            if let Some(location) = statement.location {
                sites
                    .entry((location, normalize_kind(statement.kind)))
                    .or_default()
                    .push(StatementSite { block, call });
            }
        }
        let locations = sites.keys().map(|key| key.0).collect();
        GimpleAnalysis {
            body,
            confidence: compute_block_confidence(&graph, &loops),
            graph,
            loops,
            sites,
            locations,
        }
    }

    pub fn get_statements(&self, block: BlockId) -> &'u [GimpleStatement<'a>] {
        &self.body.blocks[block.index()].statements
    }

    pub fn get_conditional_edges(&self, block: BlockId) -> Option<[EdgeId; 2]> {
        let mut edges = self.graph.outgoing(block);
        if edges.len() != 2 || self.get_statements(block).last()?.kind != StatementKind::Conditional
        {
            return None;
        }
        Some([edges.next()?, edges.next()?])
    }

    /// Returns whether `edge` is an exception edge. A call that can throw ends its block, and falls
    /// through to the next block unless a jump follows.
    pub fn is_exceptional(&self, edge: EdgeId) -> bool {
        let (from, to) = (self.graph.source(edge), self.graph.target(edge));
        let Some(last) = self.get_statements(from).last() else { return false };
        match last.kind {
            StatementKind::Call(_) => {
                let never_returns = self.graph.outgoing(from).len() == 1;
                let is_resume =
                    |statement: &GimpleStatement| statement.kind == StatementKind::Resume;
                to != from + 1 || never_returns && self.get_statements(to).iter().any(is_resume)
            }
            StatementKind::Jump => {
                last.parse_jump_target() != Some(self.body.blocks[to.index()].number)
            }
            StatementKind::Resume => true,
            _ => false,
        }
    }
}

/// Builds the CFG of `body`, in which a block's ID is its index in the dump.
pub(super) fn build_cfg(body: &GimpleFunction) -> Graph {
    let ids: FxHashMap<u32, BlockId> =
        body.blocks.iter().map(|block| block.number).zip((0..).map(BlockId::new)).collect();
    let targets = |block: &GimpleBlock| {
        body.arcs[block.arcs.clone()].iter().filter_map(|arc| ids.get(&arc.to).copied())
    };
    Graph::new(body.blocks.iter().map(targets))
}

/// Removes the callee from `kind`, because optimization renames function pointers.
pub(super) fn normalize_kind(kind: StatementKind) -> StatementKind {
    match kind {
        StatementKind::Call(_) => StatementKind::Call(""),
        other => other,
    }
}

pub(super) fn iter_statements<'u, 'a>(
    body: &'u GimpleFunction<'a>,
) -> impl DoubleEndedIterator<Item = (BlockId, &'u GimpleStatement<'a>)> {
    let blocks = body.blocks.iter().enumerate();
    blocks.flat_map(|(id, block)| {
        block.statements.iter().map(move |statement| (BlockId::new(id), statement))
    })
}

/// Approximates the size that GCC's inliner assigns to `statement`.
pub(super) fn estimate_size(statement: &GimpleStatement) -> u32 {
    let value = split_assignment(statement.text).map(|(_, value)| value);
    match statement.kind {
        StatementKind::Call(_) => 1 + u32::from(value.is_some()) + statement.count_arguments(),
        StatementKind::Conditional => 2,
        StatementKind::Switch => 2 * statement.text.matches(": <").count() as u32,
        StatementKind::Store | StatementKind::Return | StatementKind::ComputedJump => 1,
        // A copy or a conversion of a register is free.
        StatementKind::Other => u32::from(value.is_none_or(|value| {
            let operand = value
                .strip_prefix('(')
                .and_then(|cast| cast.rsplit_once(") "))
                .map_or(value, |cast| cast.1);
            !is_ssa_name(operand.trim_end_matches(';'))
        })),
        _ => 0,
    }
}
