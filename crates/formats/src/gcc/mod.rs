//! Parsers of GCC's gcov files, GIMPLE dumps and optimization records.

pub mod gcda;
pub mod gcno;
mod gcov_io;
pub mod gimple;
pub mod remarks;

pub use self::gcov_io::GcovHeader;

pub const ENTRY_BLOCK: u32 = 0;
pub const EXIT_BLOCK: u32 = 1;

/// A CFG edge between two of GCC's block numbers.
#[derive(Debug, Clone, Copy)]
pub struct GcovArc {
    pub from: u32,
    pub to: u32,
    /// Represents a call that does not return, or a nonlocal jump into the function.
    pub is_fake: bool,
    /// GCC does not instrument abnormal arcs. It adds fake arcs at their endpoints instead.
    pub is_ignored: bool,
}

/// The GCC version as a profile encodes it: 1202 for GCC 12.2. Counters are valid only for that
/// version.
pub type GccVersion = u32;

pub fn format_producer(version: GccVersion) -> String {
    format!("GCC {}.{}", version / 100, version % 100)
}
