//! The LLVM passes whose input or output clang and rustc are asked to print.

// The passes as they are named in the heading or the file name of a dump.
pub(super) const FIRST_PASS: &str = "InferFunctionAttrs";
pub(super) const INSTRUMENTATION_PASS: &str = "PGOInstrumentation";
pub(super) const LOWERING_PASS: &str = "InstrProfiling";

// The LLVM options that request the dumps, without their leading `-`.
pub(super) const PRINT_BEFORE_FIRST_PASS: &str = "print-before=inferattrs";
/// The pass has had both names, and LLVM ignores an unknown one.
pub(super) const PRINT_AFTER_INSTRUMENTATION: &str = "print-after=pgo-instr-gen,ctx-instr-gen";
pub(super) const PRINT_BEFORE_LOWERING: &str = "print-before=instrprof";
