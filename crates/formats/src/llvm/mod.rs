//! Parsers of LLVM's IR, instrumentation profiles and remarks.

pub mod instrprof;
pub mod ir;
pub mod remarks;
