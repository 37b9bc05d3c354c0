//! Classifies the reason strings of LLVM 14 to 23 and GCC 11 to 16. No later stage matches them.

use hotlens_engine::model::remark::inline::RemarkReason;
use hotlens_engine::model::remark::inline_cause::InlineCause;

pub(super) fn classify_reason(message: &str) -> RemarkReason {
    use InlineCause::*;
    let cause = match message.trim_end_matches('.') {
        "always inline attribute" | "always inliner" | "AlwaysInline" => AlwaysInline,
        "empty function" => EmptyCallee,
        "benefit over cost" => BenefitOverCost,
        "cost over benefit" => CostOverBenefit,
        "high cost" | "Cost over threshold" => CostOverThreshold,
        "deferred" => Deferred,
        "noinline function attribute" => NoInlineCallee,
        "noinline call site attribute" => NoInlineCallSite,
        "optnone attribute" | "caller is not optimized" => CallerNotOptimized,
        "callee is not optimized" => CalleeNotOptimized,
        "conflicting attributes"
        | "conflicting target features"
        | "target specific option mismatch"
        | "sanitizer function attribute mismatch" => TargetMismatch,
        "optimization level attribute mismatch" => OptimizationLevelMismatch,
        "nullptr definitions incompatible" => NullPointerMismatch,
        "incompatible strictfp attributes" => StrictFpMismatch,
        "incompatible personality"
        | "exception handling personality mismatch"
        | "non-call exception handling mismatch" => PersonalityMismatch,
        "incompatible GC" => GarbageCollectorMismatch,
        "mismatched arguments" | "mismatched declarations during linktime optimization" => {
            SignatureMismatch
        }
        "interposable" | "loader replaceable function attribute" => Interposable,
        "function body can be overwritten at link time" => SemanticInterposition,
        "recursive" | "recursive call" | "recursive inlining" => Recursive,
        "recursive and allocates too much stack space" => RecursiveStackUse,
        "stacksize" => StackSize,
        "dynamic alloca" => DynamicAlloca,
        "varargs" | "contains VarArgs initialized with va_start" | "variadic thunk call" => {
            Variadic
        }
        "exposes returns twice" | "exposes returns-twice attribute" => ReturnsTwice,
        "indirect branch" | "contains indirect branches" => ComputedGoto,
        "blockaddress used outside of callbr" => LabelAddress,
        "uninlinable intrinsic"
        | "disallowed inlining of @llvm.icall.branch.funnel"
        | "disallowed inlining of @llvm.localescape" => FrameIntrinsic,
        "noduplicate" => NoDuplicate,
        "unsplited coroutine call" => UnsplitCoroutine,
        "indirect call"
        | "external or indirect"
        | "indirect function call with a yet undetermined callee" => IndirectCall,
        "originally indirect function call not considered for inlining" => DevirtualizedLate,
        "byval arguments without alloca address space" => ByValAddressSpace,
        "catch in cleanup funclet" | "SEH in cleanup funclet" => CatchInCleanup,
        "unsupported operand bundle" => OperandBundle,
        "convergent call needs convergencectrl operand" => Convergent,
        "We don't inline callbr yet" => AsmGoto,
        "function not inlinable" => NotInlinable,
        "call is unlikely and code size would grow" | "call is cold and code would grow" => {
            ColdCall
        }
        "call is considered never executed and code size would grow" => NeverExecuted,
        "function not declared inline and code size would grow" => NotDeclaredInline,
        "function not considered for inlining" => NotConsidered,
        "redefined extern inline functions are not considered for inlining" => {
            RedefinedExternInline
        }
        "callee refers to comdat-local symbols" => ComdatLocalSymbols,
        "callee must remain in translation unit" => MustRemainInUnit,
        "callback edges cannot be inlined" => CallbackEdge,
        "unreachable" => Unreachable,
        other if other.ends_with("only inlining static for live patching") => LivePatching,
        other if other.contains("would grow") => CodeGrowth,
        _ => Unrecognized,
    };
    RemarkReason::Stated { cause, message: message.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_message_beside_cause() {
        for (message, cause) in [
            ("noinline function attribute", InlineCause::NoInlineCallee),
            ("Cost over threshold.", InlineCause::CostOverThreshold),
            ("recursive inlining", InlineCause::Recursive),
            ("call is cold and code would grow", InlineCause::ColdCall),
            ("optimizing for size and code size would grow", InlineCause::CodeGrowth),
            ("a reason of a future release", InlineCause::Unrecognized),
        ] {
            let expected = RemarkReason::Stated { cause, message: message.into() };
            assert_eq!(classify_reason(message), expected);
        }
    }
}
