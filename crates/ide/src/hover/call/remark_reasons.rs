//! Explanations and remedies for the causes that the compilers state in inline remarks.

use hotlens_engine::model::remark::inline_cause::InlineCause;

pub(super) struct ReasonExplanation {
    /// Follows "Inlined:" or "Not inlined:".
    pub cause: &'static str,
    pub suggestion: Option<&'static str>,
}

const SPLIT_FUNCTION_SUGGESTION: Option<&str> =
    Some("Move that part into a separate function, so that the rest can be inlined.");

/// Returns `None` for a cause that only the compiler's message describes.
pub(super) fn explain_inline_cause(cause: InlineCause) -> Option<ReasonExplanation> {
    use InlineCause::*;
    let (cause, suggestion) = match cause {
        AlwaysInline => ("an attribute forces it", None),
        EmptyCallee => ("the callee is empty", None),
        BenefitOverCost => ("the profile shows that the cycles saved outweigh the code size", None),
        CostOverBenefit => (
            "the call is hot, but the cycles saved are too few for the callee's size",
            Some("Make the callee's common path smaller."),
        ),
        CostOverThreshold => ("its cost exceeds the compiler's threshold", None),
        Deferred => ("the caller would become too large to be inlined itself", None),
        NoInlineCallee => (
            "the callee is marked noinline",
            Some("Remove that attribute from the callee, unless it is there for a reason."),
        ),
        NoInlineCallSite => (
            "this call is marked noinline, in the source or because it is in an exception \
             cleanup",
            Some("Remove that attribute from the call, if the source has it."),
        ),
        CallerNotOptimized => (
            "the caller is compiled without optimization",
            Some("Enable optimization for the caller."),
        ),
        CalleeNotOptimized => (
            "the callee is compiled without optimization",
            Some("Enable optimization for the callee."),
        ),
        TargetMismatch => (
            "the two functions are compiled for different target features or sanitizers",
            Some("Give the caller the callee's target features."),
        ),
        OptimizationLevelMismatch => (
            "the two functions have different optimization options",
            Some("Compile both with the same options."),
        ),
        NullPointerMismatch => (
            "the callee may dereference null, and the caller may not",
            Some("Compile both with the same setting for null pointer checks."),
        ),
        StrictFpMismatch => (
            "only the callee uses strict floating-point semantics",
            Some("Compile both with the same floating-point model."),
        ),
        PersonalityMismatch => ("the two functions use different exception handling", None),
        GarbageCollectorMismatch => ("the two functions use different garbage collectors", None),
        SignatureMismatch => (
            "the call and the definition disagree about the callee's type",
            Some("Correct the declaration."),
        ),
        Interposable => (
            "the linker or the loader may interpose another definition of the callee",
            Some("Make the callee local or hidden, and not weak."),
        ),
        SemanticInterposition => (
            "the linker or the loader may interpose another definition of the callee",
            Some(
                "Make the callee local or hidden and not weak, or build with \
                 -fno-semantic-interposition.",
            ),
        ),
        Recursive => (
            "the callee calls itself",
            Some("Turn the recursion into a loop, or test for the base case before the call."),
        ),
        RecursiveStackUse => (
            "the caller is recursive, and the callee's variables would be on the stack at \
             every level",
            Some("Make the callee's local variables smaller."),
        ),
        StackSize => ("the callee's stack frame exceeds the build's limit", None),
        DynamicAlloca => {
            ("the callee allocates on the stack at run time", SPLIT_FUNCTION_SUGGESTION)
        }
        Variadic => {
            ("the callee reads variable arguments", Some("Call a variant with fixed arguments."))
        }
        ReturnsTwice => (
            "the callee calls a function that returns twice, such as setjmp",
            SPLIT_FUNCTION_SUGGESTION,
        ),
        ComputedGoto => ("the callee has a computed goto", SPLIT_FUNCTION_SUGGESTION),
        LabelAddress => ("the callee takes the address of a label", SPLIT_FUNCTION_SUGGESTION),
        FrameIntrinsic => {
            ("the callee uses an intrinsic that needs its own frame", SPLIT_FUNCTION_SUGGESTION)
        }
        NoDuplicate => {
            ("the callee has a call that must not be duplicated", SPLIT_FUNCTION_SUGGESTION)
        }
        UnsplitCoroutine => ("the callee is a coroutine that is not split yet", None),
        IndirectCall => ("the compiler does not know the callee's body", None),
        DevirtualizedLate => ("the callee became known too late for the inliner", None),
        ByValAddressSpace => (
            "an argument is copied from an address space other than the stack's",
            Some("Pass that argument by reference."),
        ),
        CatchInCleanup => ("the call is in a cleanup, and the callee catches exceptions", None),
        OperandBundle => ("the call has an operand bundle that inlining would lose", None),
        Convergent => {
            ("the callee is convergent, and the call has no convergence control token", None)
        }
        AsmGoto => ("the call can jump to a label", None),
        NotInlinable => (
            "the callee is marked noinline, or has variable arguments, setjmp, alloca or a \
             computed goto",
            Some("Remove the attribute, or move that part into a separate function."),
        ),
        ColdCall => ("GCC predicts that the call is rare, and the code would grow", None),
        NeverExecuted => {
            ("GCC predicts that the call never executes, and the code would grow", None)
        }
        NotDeclaredInline => (
            "at this optimization level only functions declared inline may grow the code",
            Some("Declare the callee inline, or build with -O2."),
        ),
        NotConsidered => ("GCC did not consider this call", None),
        RedefinedExternInline => {
            ("the callee is extern inline, and is defined a second time", None)
        }
        ComdatLocalSymbols => ("the callee uses symbols that are local to its COMDAT group", None),
        MustRemainInUnit => ("the callee must remain in its translation unit", None),
        CallbackEdge => ("the callee is passed as a callback, and is called elsewhere", None),
        Unreachable => ("GCC found that the call is unreachable", None),
        LivePatching => (
            "the build is for live patching, which inlines only static functions",
            Some("Make the callee static."),
        ),
        CodeGrowth | Unrecognized => return None,
    };
    Some(ReasonExplanation { cause, suggestion })
}

/// Describes the limit that GCC's `parameter` sets. The caller appends the parameter's name.
pub(super) fn describe_gcc_param_limit(parameter: &str) -> &'static str {
    match parameter {
        "max-inline-insns-auto" => "the callee is not declared inline, and its growth exceeds",
        "max-inline-insns-single" => "the callee is declared inline, but its growth exceeds",
        "early-inlining-insns" => "its growth exceeds the early inliner's limit",
        "large-function-growth" => "the caller's growth, in percent, reached the limit",
        "large-stack-frame-growth" => {
            "the growth of the caller's stack frame, in percent, would exceed"
        }
        "inline-unit-growth" => "the unit's growth, in percent, reached the limit",
        _ => "it exceeds the limit",
    }
}
