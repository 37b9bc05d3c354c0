//! Derives block and function frequencies from branch probabilities.

pub mod block;
pub mod function;
pub(crate) mod markov;

/// The conventional trip count of a loop with no exit.
pub const INFINITE_LOOP_SCALE: f64 = 4096.0;

/// Keeps the frequencies of very deep loop nests finite.
pub(crate) const MAX_FREQUENCY: f64 = 1e150;
