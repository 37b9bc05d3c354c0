//! The reasons that LLVM's and GCC's inliners state as text.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum InlineCause {
    AlwaysInline,
    EmptyCallee,
    BenefitOverCost,
    CostOverBenefit,
    CostOverThreshold,
    Deferred,
    NoInlineCallee,
    NoInlineCallSite,
    CallerNotOptimized,
    CalleeNotOptimized,
    TargetMismatch,
    OptimizationLevelMismatch,
    NullPointerMismatch,
    StrictFpMismatch,
    PersonalityMismatch,
    GarbageCollectorMismatch,
    SignatureMismatch,
    Interposable,
    SemanticInterposition,
    Recursive,
    RecursiveStackUse,
    StackSize,
    DynamicAlloca,
    Variadic,
    ReturnsTwice,
    ComputedGoto,
    LabelAddress,
    FrameIntrinsic,
    NoDuplicate,
    UnsplitCoroutine,
    IndirectCall,
    DevirtualizedLate,
    ByValAddressSpace,
    CatchInCleanup,
    OperandBundle,
    Convergent,
    AsmGoto,
    NotInlinable,
    ColdCall,
    NeverExecuted,
    NotDeclaredInline,
    NotConsidered,
    RedefinedExternInline,
    ComdatLocalSymbols,
    MustRemainInUnit,
    CallbackEdge,
    Unreachable,
    LivePatching,
    /// An unrecognized message about code growth.
    CodeGrowth,
    Unrecognized,
}

impl InlineCause {
    pub fn is_noinline_attribute(self) -> bool {
        matches!(self, InlineCause::NoInlineCallee | InlineCause::NoInlineCallSite)
    }

    /// Returns whether the compiler's static hotness estimate decided, which a profile overrides.
    pub fn is_predicted_cold(self) -> bool {
        matches!(self, InlineCause::ColdCall | InlineCause::NeverExecuted)
    }

    /// Returns whether other limits or another profile can change the decision.
    pub(super) fn depends_on_cost(self) -> bool {
        use InlineCause::*;
        self.is_predicted_cold()
            || matches!(self, Recursive | RecursiveStackUse | NotDeclaredInline | CodeGrowth)
    }
}
