//! The algorithms of Hotlens: counts, graphs, branch probabilities, block frequencies and flow.
//!
//! Everything here is a pure function of plain data. Nothing depends on files, processes, threads
//! or editors, and no algorithm's recursion depth depends on its input.

pub mod branch_probability;
pub mod cfg;
pub mod counts;
pub mod frequency;
pub mod inliner;
pub mod model;

pub use self::cfg::graph::{BlockId, EdgeId, Graph};
pub use self::model::count::{Count, Quality};

/// Hashes `word` identically on every platform (Steele, Lea and Flood's SplitMix finalizer).
pub fn hash_u64(word: u64) -> u64 {
    let mut word = word.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}
