//! Finds the conserved, non-negative flow that is closest to inconsistent counts.
//!
//! This is a minimum-cost circulation, as in He, Mestre, Pupyrev, Wang and Yu, "Profile Inference
//! Revisited". Every arc starts at its target value, and each vertex's excess is sent along
//! shortest paths to vertices with a deficit (successive shortest paths, with Johnson's
//! potentials).

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::solver::ArcNumbering;
use crate::cfg::graph::Graph;
use crate::model::cfg_counts::{CfgCounts, CfgElement};
use crate::model::count::{Count, Quality};

/// The target flow of an arc, and the cost per unit of deviation.
#[derive(Debug, Clone, Copy)]
pub struct ArcTarget {
    pub value: u64,
    pub increase_cost: u32,
    pub decrease_cost: u32,
}

pub fn solve_min_cost_flow(
    graph: &Graph,
    get_target: impl Fn(CfgElement) -> ArcTarget,
    quality: Quality,
) -> CfgCounts {
    let arcs = ArcNumbering(graph);
    let mut network = ResidualNetwork::new(arcs, arcs.iter_elements().map(get_target).collect());
    while network.augment_shortest_paths() {}
    let count = |element| {
        Count::new(
            u64::try_from(network.flows[arcs.get_arc_index(element)]).unwrap_or(u64::MAX),
            quality,
        )
    };
    CfgCounts {
        entry: count(CfgElement::Entry),
        blocks: graph.blocks().map(CfgElement::Block).map(count).collect(),
        edges: graph.edges().map(CfgElement::Edge).map(count).collect(),
    }
}

/// An arc index, and whether the arc is traversed forward.
type ResidualArc = (usize, bool);

struct ResidualNetwork {
    targets: Vec<ArcTarget>,
    endpoints: Vec<(usize, usize)>,
    flows: Vec<i128>,
    adjacency: Vec<Vec<ResidualArc>>,
    excess: Vec<i128>,
    potentials: Vec<i64>,
}

impl ResidualNetwork {
    fn new(arcs: ArcNumbering, targets: Vec<ArcTarget>) -> ResidualNetwork {
        let endpoints: Vec<_> = (0..targets.len()).map(|arc| arcs.get_endpoints(arc)).collect();
        let flows: Vec<i128> = targets.iter().map(|target| target.value.into()).collect();
        let mut adjacency = vec![Vec::new(); arcs.vertex_count()];
        let mut excess = vec![0; arcs.vertex_count()];
        for (arc, &(from, to)) in endpoints.iter().enumerate() {
            adjacency[from].push((arc, true));
            adjacency[to].push((arc, false));
            excess[from] -= flows[arc];
            excess[to] += flows[arc];
        }
        ResidualNetwork {
            targets,
            endpoints,
            flows,
            potentials: vec![0; adjacency.len()],
            adjacency,
            excess,
        }
    }

    /// Returns the marginal cost of a residual arc, and the capacity available at that cost.
    fn get_cost_and_capacity(&self, (arc, is_forward): ResidualArc) -> (i64, i128) {
        let ArcTarget { value, increase_cost, decrease_cost } = self.targets[arc];
        let deviation = self.flows[arc] - i128::from(value);
        match (is_forward, deviation) {
            (true, ..0) => (-i64::from(decrease_cost), -deviation),
            (true, _) => (increase_cost.into(), i128::MAX),
            (false, 1..) => (-i64::from(increase_cost), deviation),
            (false, _) => (decrease_cost.into(), self.flows[arc]),
        }
    }

    fn get_endpoints(&self, (arc, is_forward): ResidualArc) -> (usize, usize) {
        let (from, to) = self.endpoints[arc];
        if is_forward { (from, to) } else { (to, from) }
    }

    fn get_reduced_cost(&self, residual_arc: ResidualArc) -> i64 {
        let (from, to) = self.get_endpoints(residual_arc);
        self.get_cost_and_capacity(residual_arc).0 + self.potentials[from] - self.potentials[to]
    }

    /// Finds the shortest paths from all vertices with an excess, and augments those that end at a
    /// deficit. Returns whether any flow changed.
    fn augment_shortest_paths(&mut self) -> bool {
        let mut parent_arcs = vec![None; self.adjacency.len()];
        let mut distances: Vec<i64> =
            self.excess.iter().map(|&excess| if excess > 0 { 0 } else { i64::MAX }).collect();
        let sources = (0..distances.len()).filter(|&vertex| distances[vertex] == 0);
        let mut queue: BinaryHeap<_> = sources.map(|vertex| Reverse((0, 0u32, vertex))).collect();
        let mut deficit_vertices = Vec::new();
        let mut max_distance = 0;
        while let Some(Reverse((distance, length, vertex))) = queue.pop() {
            if distance > distances[vertex] {
                continue;
            }
            max_distance = distance;
            if self.excess[vertex] < 0 {
                deficit_vertices.push(vertex);
            }
            for &residual_arc in &self.adjacency[vertex] {
                if self.get_cost_and_capacity(residual_arc).1 <= 0 {
                    continue;
                }
                let next = self.get_endpoints(residual_arc).1;
                let new_distance = distance + self.get_reduced_cost(residual_arc);
                if new_distance < distances[next] {
                    distances[next] = new_distance;
                    parent_arcs[next] = Some(residual_arc);
                    queue.push(Reverse((new_distance, length + 1, next)));
                }
            }
        }
        for (potential, distance) in self.potentials.iter_mut().zip(distances) {
            *potential += distance.min(max_distance);
        }

        let mut has_changed = false;
        for end in deficit_vertices {
            let path: Vec<ResidualArc> = std::iter::successors(parent_arcs[end], |&residual_arc| {
                parent_arcs[self.get_endpoints(residual_arc).0]
            })
            .collect();
            let start = path.last().map_or(end, |&residual_arc| self.get_endpoints(residual_arc).0);
            // An earlier augmentation may have saturated an arc of this path.
            let capacities = path.iter().map(|&residual_arc| {
                if self.get_reduced_cost(residual_arc) == 0 {
                    self.get_cost_and_capacity(residual_arc).1
                } else {
                    0
                }
            });
            let amount = capacities.fold(self.excess[start].min(-self.excess[end]), i128::min);
            for &(arc, is_forward) in &path {
                self.flows[arc] += if is_forward { amount } else { -amount };
            }
            self.excess[start] -= amount;
            self.excess[end] += amount;
            has_changed |= amount > 0;
        }
        has_changed
    }
}
