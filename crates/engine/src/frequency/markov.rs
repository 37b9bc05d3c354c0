//! Computes expected visits in an absorbing Markov chain, for irreducible regions and for sample
//! inference.
//!
//! States are eliminated one by one, minimum fill-in first (Markowitz). A pivot is the sum of the
//! state's outgoing probabilities rather than one minus its self-loop probability (Grassmann,
//! Taksar and Heyman, "Regenerative Analysis and Steady State Distributions for Markov Chains").
//! Nothing is subtracted, so even the rarest state keeps its relative precision.
//!
//! Elimination takes cubic time on a large, densely connected chain, so its remaining states are
//! solved iteratively.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{INFINITE_LOOP_SCALE, MAX_FREQUENCY};

/// While more than this many states remain, only states whose fill-in is at most this value are
/// eliminated.
const ELIMINATION_LIMIT: usize = 256;
const MAX_SWEEPS: usize = 300;
const CONVERGENCE_TOLERANCE: f64 = 1e-10;
/// The fraction of a state's previous visits that a sweep retains, which prevents oscillation.
const DAMPING: f64 = 0.1;

#[derive(Default, Clone)]
struct State {
    outgoing: FxHashMap<usize, f64>,
    incoming: FxHashSet<usize>,
    exit_probability: f64,
    initial_mass: f64,
    eliminated: bool,
}

impl State {
    fn compute_fill_in(&self) -> usize {
        self.outgoing.len() * self.incoming.len()
    }
}

struct Pivot {
    state: usize,
    initial_mass: f64,
    /// The probability of not returning to the state.
    escape_probability: f64,
    sources: Vec<(usize, f64)>,
}

pub(crate) struct MarkovChain {
    states: Vec<State>,
}

pub(crate) struct ExpectedVisits {
    pub per_state: Vec<f64>,
    /// The mass that ends in cycles with no exit.
    pub trapped_mass: f64,
}

impl MarkovChain {
    pub fn new(state_count: usize) -> MarkovChain {
        MarkovChain { states: vec![State::default(); state_count] }
    }

    /// Adds a transition. If `to` is `None`, the transition exits the chain.
    pub fn add_transition(&mut self, from: usize, to: Option<usize>, probability: f64) {
        match to {
            None => self.states[from].exit_probability += probability,
            Some(to) if to == from => {}
            Some(to) => {
                *self.states[from].outgoing.entry(to).or_default() += probability;
                self.states[to].incoming.insert(from);
            }
        }
    }

    /// Returns the expected visits. `initial_masses` holds the initial mass of the first states;
    /// the other states start with 0.
    pub fn solve(mut self, initial_masses: &[f64]) -> ExpectedVisits {
        for (state, &mass) in self.states.iter_mut().zip(initial_masses) {
            state.initial_mass = mass;
        }
        let mut queue: BinaryHeap<_> = self
            .states
            .iter()
            .enumerate()
            .map(|(id, state)| Reverse((state.compute_fill_in(), id)))
            .collect();
        let mut pivots = Vec::with_capacity(self.states.len());
        while let Some(Reverse((fill_in, id))) = queue.pop() {
            let state = &self.states[id];
            if state.eliminated || state.compute_fill_in() != fill_in {
                continue;
            }
            if fill_in.min(self.states.len() - pivots.len()) > ELIMINATION_LIMIT {
                break;
            }
            let neighbors: Vec<usize> =
                state.incoming.iter().chain(state.outgoing.keys()).copied().collect();
            pivots.push(self.eliminate_state(id));
            queue.extend(
                neighbors.into_iter().map(|id| Reverse((self.states[id].compute_fill_in(), id))),
            );
        }

        let mut visits =
            ExpectedVisits { per_state: vec![0.0; self.states.len()], trapped_mass: 0.0 };
        if pivots.len() < self.states.len() {
            self.solve_iteratively(&mut visits);
        }
        for pivot in pivots.iter().rev() {
            let propagated = pivot
                .sources
                .iter()
                .map(|&(from, probability)| visits.per_state[from] * probability);
            let inflow = pivot.initial_mass + propagated.sum::<f64>();
            visits.per_state[pivot.state] = if pivot.escape_probability > 0.0 {
                inflow / pivot.escape_probability
            } else {
                visits.trapped_mass += inflow;
                inflow * INFINITE_LOOP_SCALE
            };
        }
        visits
    }

    /// Solves the remaining states by Gauss-Seidel sweeps in which exiting mass restarts.
    /// Convergence then depends on the mixing time, not on the exit probability.
    fn solve_iteratively(
        &self,
        ExpectedVisits { per_state: visits, trapped_mass }: &mut ExpectedVisits,
    ) {
        let remaining_states =
            || self.states.iter().enumerate().filter(|(_, state)| !state.eliminated);
        let mut can_exit: Vec<bool> =
            self.states.iter().map(|state| state.exit_probability > 0.0).collect();
        let mut worklist: Vec<usize> =
            remaining_states().map(|(id, _)| id).filter(|&id| can_exit[id]).collect();
        while let Some(id) = worklist.pop() {
            let sources = self.states[id].incoming.iter();
            worklist.extend(sources.filter(|&&from| !std::mem::replace(&mut can_exit[from], true)));
        }
        let exit_probability = |id: usize| {
            if can_exit[id] { self.states[id].exit_probability } else { 1.0 / INFINITE_LOOP_SCALE }
        };
        let row = |(id, state): (usize, &State)| {
            let sources =
                state.incoming.iter().map(|&from| (from, self.states[from].outgoing[&id]));
            (
                id,
                exit_probability(id) + state.outgoing.values().sum::<f64>(),
                sources.collect::<Vec<_>>(),
            )
        };
        let rows: Vec<_> = remaining_states().map(row).collect();
        let total_initial_mass: f64 = remaining_states().map(|(_, state)| state.initial_mass).sum();
        let sweep_limit = if total_initial_mass > 0.0 { MAX_SWEEPS } else { 0 };
        let mut restart_scale = 1.0;
        for _ in 0..sweep_limit {
            let mut has_converged = true;
            for (id, escape_probability, sources) in &rows {
                let propagated: f64 =
                    sources.iter().map(|&(from, probability)| visits[from] * probability).sum();
                let inflow = restart_scale * self.states[*id].initial_mass + propagated;
                let new = DAMPING * visits[*id] + (1.0 - DAMPING) * inflow / escape_probability;
                has_converged &= (new - visits[*id]).abs() <= CONVERGENCE_TOLERANCE * new;
                visits[*id] = new;
            }
            restart_scale =
                remaining_states().map(|(id, _)| visits[id] * exit_probability(id)).sum::<f64>()
                    / total_initial_mass;
            if has_converged {
                break;
            }
        }
        if restart_scale > 0.0 {
            for (id, _) in remaining_states() {
                visits[id] = (visits[id] / restart_scale).min(MAX_FREQUENCY);
                if !can_exit[id] {
                    *trapped_mass += visits[id] * exit_probability(id);
                }
            }
        }
    }

    /// Removes state `id`, and connects its predecessors directly to its successors.
    fn eliminate_state(&mut self, id: usize) -> Pivot {
        let tombstone = State { eliminated: true, ..State::default() };
        let state = std::mem::replace(&mut self.states[id], tombstone);
        let escape_probability = state.exit_probability + state.outgoing.values().sum::<f64>();
        let normalize = |probability: f64| {
            if escape_probability > 0.0 { probability / escape_probability } else { 0.0 }
        };
        for (&to, &probability) in &state.outgoing {
            self.states[to].incoming.remove(&id);
            self.states[to].initial_mass += state.initial_mass * normalize(probability);
        }
        let exit_probability =
            if escape_probability > 0.0 { normalize(state.exit_probability) } else { 1.0 };
        let mut sources = Vec::with_capacity(state.incoming.len());
        for &from in &state.incoming {
            let entry_probability = self.states[from].outgoing.remove(&id).unwrap_or_default();
            self.add_transition(from, None, entry_probability * exit_probability);
            for (&to, &probability) in &state.outgoing {
                self.add_transition(from, Some(to), entry_probability * normalize(probability));
            }
            sources.push((from, entry_probability));
        }
        Pivot { state: id, initial_mass: state.initial_mass, escape_probability, sources }
    }
}
