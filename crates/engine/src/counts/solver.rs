//! Derives the counts of a whole CFG from some known counts, by flow conservation.
//!
//! Each block is an arc from its start vertex to its end vertex, each edge is an arc, and one more
//! arc enters the function from a virtual vertex that all exits lead to. Conservation determines an
//! unknown arc exactly when it lies on no cycle of unknown arcs (Knuth and Stevenson, "Optimal
//! Measurement Points for Program Frequency Counts"). For the other arcs the solver computes
//! bounds.

use petgraph::unionfind::UnionFind;

use crate::cfg::graph::{BlockId, EdgeId, Graph};
use crate::hash_u64;
use crate::model::cfg_counts::{CfgCounts, CfgElement};
use crate::model::count::{Count, Quality};
use crate::model::instrumentation_profile::Record;
use crate::model::instrumented::InstrumentedFunction;

/// Solving and bound tightening alternate. Real graphs converge in two or three iterations.
const MAX_ITERATIONS: usize = 8;

/// Numbers the arcs of a graph: the blocks, then the edges, then the entry.
#[derive(Clone, Copy)]
pub(crate) struct ArcNumbering<'g>(pub &'g Graph);

impl ArcNumbering<'_> {
    pub fn iter_elements(self) -> impl Iterator<Item = CfgElement> {
        self.0
            .blocks()
            .map(CfgElement::Block)
            .chain(self.0.edges().map(CfgElement::Edge))
            .chain([CfgElement::Entry])
    }

    pub fn get_arc_index(self, element: CfgElement) -> usize {
        match element {
            CfgElement::Block(block) => block.index(),
            CfgElement::Edge(edge) => self.0.block_count() + edge.index(),
            CfgElement::Entry => self.0.block_count() + self.0.edge_count(),
        }
    }

    pub fn vertex_count(self) -> usize {
        2 * self.0.block_count() + 1
    }

    /// Returns the source and target vertices of `arc`.
    pub fn get_endpoints(self, arc: usize) -> (usize, usize) {
        let blocks = self.0.block_count();
        let virtual_vertex = 2 * blocks;
        if arc < blocks {
            (2 * arc, if self.0.is_exit(BlockId::new(arc)) { virtual_vertex } else { 2 * arc + 1 })
        } else if arc < blocks + self.0.edge_count() {
            let edge = EdgeId::new(arc - blocks);
            (2 * self.0.source(edge).index() + 1, 2 * self.0.target(edge).index())
        } else {
            (virtual_vertex, 0)
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Bounds {
    low: u64,
    high: u64,
}

impl Bounds {
    fn is_known(self) -> bool {
        self.low == self.high
    }
}

/// A vertex of the spanning forest of unknown arcs.
#[derive(Clone, Copy, Default)]
struct Vertex {
    /// Known inflow minus known outflow.
    excess: i128,
    degree: u32,
    /// The XOR of the incident tree arcs. For a leaf, this is its only remaining arc.
    arcs: usize,
    /// The XOR of the tags of the incident unknown non-tree arcs. It sums to zero over a subtree
    /// that no such arc leaves.
    tags: u64,
}

#[derive(Clone)]
pub struct FlowSolver<'a> {
    graph: &'a Graph,
    arcs: Vec<Bounds>,
    quality: Quality,
    /// Data races, `longjmp` and exceptions all violate conservation.
    is_inconsistent: bool,
}

impl<'a> FlowSolver<'a> {
    pub fn new(graph: &'a Graph) -> FlowSolver<'a> {
        let unknown = Bounds { low: 0, high: u64::MAX };
        let arcs = vec![unknown; graph.block_count() + graph.edge_count() + 1];
        FlowSolver { graph, arcs, quality: Quality::Measured, is_inconsistent: false }
    }

    pub fn get_known_count(&self, element: CfgElement) -> Option<u64> {
        let bounds = self.arcs[self.get_arc_index(element)];
        bounds.is_known().then_some(bounds.low)
    }

    pub fn is_inconsistent(&self) -> bool {
        self.is_inconsistent
    }

    fn is_complete(&self) -> bool {
        self.arcs.iter().all(|bounds| bounds.is_known())
    }

    /// Constrains `element` to `count`. If that contradicts an earlier constraint, the larger count
    /// is kept and the result is no longer exact.
    pub fn add_constraint(&mut self, element: CfgElement, count: Count) {
        self.quality = self.quality.min(count.quality);
        let arc = self.get_arc_index(element);
        let old = self.arcs[arc];
        let (low, high) = (old.low.max(count.low), old.high.min(count.high));
        self.is_inconsistent |= low > high;
        self.arcs[arc] = Bounds { low, high: high.max(low) };
    }

    /// Derives all counts that the constraints imply. Each of `hints`, ordered by increasing
    /// confidence, is used only if the constraints and the more confident hints leave its element
    /// undetermined.
    pub fn solve(&mut self, hints: &[(CfgElement, u64)]) {
        self.apply_conservation(hints);
        for _ in 0..MAX_ITERATIONS {
            if self.is_complete() || !self.tighten_bounds() {
                break;
            }
            self.apply_conservation(&[]);
        }
    }

    pub fn finish(mut self) -> CfgCounts {
        if !self.is_complete() {
            self.cap_bounds_at_inflow();
        }
        let quality =
            if self.is_inconsistent { self.quality.min(Quality::Adjusted) } else { self.quality };
        let count = |&Bounds { low, high }: &Bounds| Count { low, high, quality };
        let (blocks, rest) = self.arcs.split_at(self.graph.block_count());
        let (edges, entry) = rest.split_at(self.graph.edge_count());
        CfgCounts {
            entry: count(&entry[0]),
            blocks: blocks.iter().map(count).collect(),
            edges: edges.iter().map(count).collect(),
        }
    }

    fn get_arc_index(&self, element: CfgElement) -> usize {
        ArcNumbering(self.graph).get_arc_index(element)
    }

    fn get_endpoints(&self, arc: usize) -> (usize, usize) {
        ArcNumbering(self.graph).get_endpoints(arc)
    }

    /// Solves every arc that conservation determines, by peeling a spanning forest from its leaves.
    fn apply_conservation(&mut self, hints: &[(CfgElement, u64)]) {
        let mut vertices = self.build_spanning_forest(hints);
        for start in 0..vertices.len() {
            let mut leaf = start;
            while vertices[leaf].degree == 1 {
                let Vertex { excess, arcs: arc, tags, .. } = std::mem::take(&mut vertices[leaf]);
                let (from, to) = self.get_endpoints(arc);
                if tags == 0 {
                    let value = if from == leaf { excess } else { -excess };
                    let Bounds { low, high } = self.arcs[arc];
                    let repaired = value.clamp(low.into(), high.into());
                    self.is_inconsistent |= repaired != value;
                    self.arcs[arc] = Bounds { low: repaired as u64, high: repaired as u64 };
                }
                leaf = if from == leaf { to } else { from };
                let parent = &mut vertices[leaf];
                parent.excess += excess;
                parent.tags ^= tags;
                parent.arcs ^= arc;
                parent.degree -= 1;
            }
        }
        self.is_inconsistent |= vertices.iter().any(|root| root.excess != 0);
    }

    /// Builds the spanning forest of unknown arcs. An arc that closes a cycle takes the value of
    /// its hint, if it has one.
    fn build_spanning_forest(&mut self, hints: &[(CfgElement, u64)]) -> Vec<Vertex> {
        let mut vertices = vec![Vertex::default(); ArcNumbering(self.graph).vertex_count()];
        let mut components = UnionFind::<usize>::new(vertices.len());
        let mut has_hint = vec![false; self.arcs.len()];
        let mut order: Vec<(usize, Option<u64>)> = Vec::with_capacity(self.arcs.len());
        for &(element, value) in hints.iter().rev() {
            if !std::mem::replace(&mut has_hint[self.get_arc_index(element)], true) {
                order.push((self.get_arc_index(element), Some(value)));
            }
        }
        order.extend((0..self.arcs.len()).filter(|&arc| !has_hint[arc]).map(|arc| (arc, None)));

        for (arc, hint) in order.into_iter().rev() {
            let (from, to) = self.get_endpoints(arc);
            let bounds = &mut self.arcs[arc];
            if !bounds.is_known() && components.union(from, to) {
                for end in [from, to] {
                    vertices[end].degree += 1;
                    vertices[end].arcs ^= arc;
                }
                continue;
            }
            if let Some(value) = hint {
                let value = value.clamp(bounds.low, bounds.high);
                *bounds = Bounds { low: value, high: value };
            }
            if bounds.is_known() {
                vertices[from].excess -= i128::from(bounds.low);
                vertices[to].excess += i128::from(bounds.low);
            } else {
                vertices[from].tags ^= compute_arc_tag(arc);
                vertices[to].tags ^= compute_arc_tag(arc);
            }
        }
        vertices
    }

    /// Tightens the bounds, using that flow is non-negative. Returns whether any arc became known.
    fn tighten_bounds(&mut self) -> bool {
        let count_unknown =
            |arcs: &[Bounds]| arcs.iter().filter(|bounds| !bounds.is_known()).count();
        let unknown_before = count_unknown(&self.arcs);
        let graph = self.graph;
        let edge_arc = |edge: EdgeId| graph.block_count() + edge.index();
        let entry = self.get_arc_index(CfgElement::Entry);

        // Conservation alone would allow any circulation in a loop that is never entered.
        let reached = graph.find_reachable_blocks(|edge| {
            self.arcs[edge_arc(edge)].high > 0 && self.arcs[graph.source(edge).index()].high > 0
        });
        for block in graph.blocks().filter(|&block| !reached[block]) {
            self.intersect_bounds(block.index(), 0, 0);
        }
        for block in graph.blocks().chain(graph.blocks().rev()) {
            let incoming = graph.incoming(block).iter().map(|&edge| edge_arc(edge));
            self.apply_sum_constraint(
                block.index(),
                incoming.chain((block == Graph::ENTRY).then_some(entry)),
            );
            if !graph.is_exit(block) {
                self.apply_sum_constraint(block.index(), graph.outgoing(block).map(edge_arc));
            }
        }
        count_unknown(&self.arcs) < unknown_before
    }

    /// Where paths diverge and reconverge, summing their bounds counts executions twice. An arc on
    /// no unknown cycle, which is any arc with a finite bound, carries at most the inflow of its
    /// region.
    fn cap_bounds_at_inflow(&mut self) {
        let mut excess = vec![0; ArcNumbering(self.graph).vertex_count()];
        let mut regions = UnionFind::<usize>::new(excess.len());
        for (arc, bounds) in self.arcs.iter().enumerate() {
            let (from, to) = self.get_endpoints(arc);
            if bounds.is_known() {
                excess[from] -= i128::from(bounds.low);
                excess[to] += i128::from(bounds.low);
            } else {
                regions.union(from, to);
            }
        }
        let mut supply = vec![0; excess.len()];
        let entry = self.arcs[self.get_arc_index(CfgElement::Entry)];
        supply[regions.find_mut(0)] = if entry.is_known() { 0 } else { entry.high.into() };
        for (vertex, excess) in excess.into_iter().enumerate() {
            supply[regions.find_mut(vertex)] += excess.max(0);
        }
        for arc in 0..self.arcs.len() {
            if !self.arcs[arc].is_known() && self.arcs[arc].high < u64::MAX {
                self.intersect_bounds(arc, 0, supply[regions.find_mut(self.get_endpoints(arc).0)]);
            }
        }
    }

    /// Tightens the bounds of `sum_arc` and `term_arcs`, given that `sum_arc` is the sum of
    /// `term_arcs`.
    fn apply_sum_constraint(
        &mut self,
        sum_arc: usize,
        term_arcs: impl Iterator<Item = usize> + Clone,
    ) {
        // Large enough that sums and differences involving it stay above every count.
        let widened = |high: u64| if high == u64::MAX { 1 << 90 } else { i128::from(high) };
        let (mut low, mut high) = (0, 0);
        for term in term_arcs.clone() {
            low += i128::from(self.arcs[term].low);
            high += widened(self.arcs[term].high);
        }
        self.intersect_bounds(sum_arc, low, high);
        let total = self.arcs[sum_arc];
        for term in term_arcs {
            let term_bounds = self.arcs[term];
            let others = (low - i128::from(term_bounds.low), high - widened(term_bounds.high));
            self.intersect_bounds(
                term,
                i128::from(total.low) - others.1,
                widened(total.high) - others.0,
            );
        }
    }

    fn intersect_bounds(&mut self, arc: usize, low: i128, high: i128) {
        let old = self.arcs[arc];
        self.is_inconsistent |= low > old.high.into() || high < old.low.into();
        let clamp = |value: i128| value.clamp(old.low.into(), old.high.into()) as u64;
        self.arcs[arc] = Bounds { low: clamp(low), high: clamp(high).max(clamp(low)) };
    }
}

/// Returns a pseudorandom tag for `arc`. Tags of different arcs cancel with probability 2^-64.
fn compute_arc_tag(arc: usize) -> u64 {
    hash_u64(arc as u64)
}

/// Returns the solver for `graph`, constrained by the counters of `record`. `graph` must contain
/// the blocks of `instrumented`, and `record` must have all its counters.
pub(crate) fn solve_counters<'g>(
    graph: &'g Graph,
    instrumented: &InstrumentedFunction,
    record: &Record,
) -> FlowSolver<'g> {
    let mut solver = FlowSolver::new(graph);
    // An executed function was entered, even if `exit` ended it before the entry was counted.
    solver.add_constraint(
        CfgElement::Entry,
        Count { low: u64::from(record.was_executed()), ..Count::UNBOUNDED },
    );
    for &(counter, block) in &instrumented.counters {
        solver.add_constraint(
            CfgElement::Block(block),
            Count::measured(record.counters[counter as usize]),
        );
    }
    solver.solve(&[]);
    solver
}
