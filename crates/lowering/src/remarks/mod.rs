//! Lowers the compilers' remarks to final decisions with typed reasons.

mod gcc_inline;
mod inline_cause;
mod llvm_inline;
mod mir_inline;

pub use self::gcc_inline::{read_dumps, read_opt_record};
pub use self::llvm_inline::{read_printed_remarks, read_remarks, read_remarks_with_definitions};
pub use self::mir_inline::add_mir_inlining;
