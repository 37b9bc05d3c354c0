//! Classifies standard library functions for branch prediction. No other function name is a
//! feature.

use hotlens_engine::branch_probability::features::{BlockEffect, TestedValue};

pub(crate) fn classify_call_effect(symbol: &str) -> Option<BlockEffect> {
    let has_prefix = |prefixes: [&str; 2]| prefixes.iter().any(|prefix| symbol.starts_with(prefix));
    let name = symbol.trim_start_matches("__builtin_");
    let name = name.strip_prefix("llvm.").and_then(|name| name.split('.').next()).unwrap_or(name);
    Some(match name {
        "malloc" | "calloc" | "realloc" | "aligned_alloc" | "strdup" => BlockEffect::Allocates,
        "free" => BlockEffect::Frees,
        "memcpy" | "memmove" | "memset" | "strcpy" | "strncpy" => BlockEffect::Copies,
        "abort" | "exit" | "_Exit" | "longjmp" | "trap" | "unreachable" => {
            BlockEffect::NeverReturns
        }
        _ if has_prefix(["_Znw", "_Zna"]) || symbol.ends_with("__rust_alloc") => {
            BlockEffect::Allocates
        }
        _ if has_prefix(["_Zdl", "_Zda"]) || symbol.ends_with("__rust_dealloc") => {
            BlockEffect::Frees
        }
        _ => return None,
    })
}

pub(crate) fn classify_call_result(symbol: &str) -> TestedValue {
    match symbol.trim_start_matches("__builtin_") {
        "strcmp" | "strncmp" | "memcmp" | "bcmp" | "strcasecmp" | "strncasecmp" => {
            TestedValue::CompareResult
        }
        _ if classify_call_effect(symbol) == Some(BlockEffect::Allocates) => {
            TestedValue::Allocation
        }
        _ => TestedValue::CallResult,
    }
}

/// Returns whether `symbol` is `Iterator::next` of Rust's `a..b`, in legacy or v0 mangling.
pub(crate) fn is_range_next(symbol: &str) -> bool {
    let contains_any = |parts: [&str; 2]| parts.iter().any(|part| symbol.contains(part));
    contains_any(["range..Range$LT$A$GT$$GT$4next17h", "5range5Range"])
        && contains_any(["4next17h", "8Iterator4next"])
        && symbol.contains("4iter5range")
}
