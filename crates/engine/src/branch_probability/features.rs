//! The input features of the branch probability model. Each describes one successor edge of a
//! branch.

use enum_map::Enum;
use serde::{Deserialize, Serialize};

macro_rules! define_feature_enums {
    ($($item:item)*) => {
        $(
            #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
            #[derive(Enum, Serialize, Deserialize)]
            $item
        )*
    };
}

define_feature_enums! {
    pub enum Feature {
        Condition(TestedValue, Relation),
        /// An effect of the straight-line code that only this edge leads to.
        Effect(BlockEffect),
        Successor(SuccessorProperty),
        /// A property of the loop that this edge exits.
        ExitsLoop(LoopProperty),
        /// A property of the first loop in the region that only this edge leads to.
        EntersLoop(LoopProperty),
        /// Equal for all edges of a branch, so it only modulates the other features.
        Context(ContextFeature),
    }

    /// The type or the origin of a value that is tested.
    pub enum TestedValue {
        Any,
        Pointer,
        Float,
        Byte,
        Flag,
        Parameter,
        Variable,
        /// An induction variable: it changes by a constant in each loop iteration.
        Counter,
        /// An induction variable whose step is greater than one.
        Stride,
        /// It changes in each iteration, but not by a constant.
        LoopCarried,
        CallResult,
        /// Its address was passed to a call.
        OutParameter,
        Allocation,
        /// The result of comparing two strings or memory blocks.
        CompareResult,
        Field,
        Element,
        Global,
        Pointee,
        Bits,
        Remainder,
        Computed,
    }

    pub enum Relation {
        Zero,
        NotZero,
        Negative,
        NotNegative,
        Positive,
        NotPositive,
        Constant,
        NotConstant,
        BelowSmall,
        AboveSmall,
        BelowLarge,
        AboveLarge,
        BelowHuge,
        AboveHuge,
        Equal,
        NotEqual,
        Less,
        NotLess,
        Greater,
        NotGreater,
    }

    pub enum BlockEffect {
        Calls,
        CallsIndirectly,
        CallsRecursively,
        /// Such as `printf`.
        CallsVariadic,
        CallsCold,
        NeverReturns,
        PassesString,
        Allocates,
        Frees,
        Copies,
        Stores,
        /// Reads or writes an array's element.
        Indexes,
        UsesFloats,
        UsesVectors,
        /// Shifts, multiplications or bitwise operations.
        UsesArithmetic,
        Catches,
        Returns,
        ReturnsZero,
        ReturnsNegative,
        ReturnsOne,
        ReturnsConstant,
    }

    pub enum SuccessorProperty {
        LoopExitAtHeader,
        LoopExitAtLatch,
        Breaks,
        NextIteration,
        StartsLoop,
        HasCall,
        Return,
        AnotherTest,
        /// The sibling edge executes straight-line code, and then reaches this edge's target.
        SkipsSibling,
        /// The sibling edge leads to another branch, which may reach this edge's target.
        ShortCircuit,
        SharedTarget,
        Reconverges,
        EmptyRegion,
        SmallRegion,
        MediumRegion,
        LargeRegion,
        HugeRegion,
        ShorterPath,
        MuchShorterPath,
        TrueEdge,
        Fallthrough,
        Default,
        MultipleCases,
        Conjunction,
        UsesTestedValue,
        WritesTestedValue,
        /// The next branch tests the same value.
        Retests,
        /// Some paths into the branch are known to take this edge.
        JumpThreadable,
    }

    pub enum ContextFeature {
        Cxx,
        Rust,
        Switch,
        LargeSwitch,
        FirstTest,
        EarlyTest,
        DeepTest,
        SmallFunction,
        LargeFunction,
        HasLoops,
        NestedLoop,
        AfterLoop,
        /// Much of the function is arithmetic.
        Arithmetic,
        /// Much of the unit is arithmetic.
        ArithmeticUnit,
        /// Much of the unit is calls.
        CallHeavyUnit,
        Leaf,
        Recursive,
        /// Several branches of the function test this value.
        OftenTested,
        InLoop(LoopProperty),
    }

    /// A property of a loop.
    pub enum LoopProperty {
        Any,
        Small,
        Large,
        StraightLine,
        Calls,
        HasLoop,
        HasExits,
        Stores,
        Indexes,
        UsesFloats,
        UsesVectors,
        UsesArithmetic,
        Counted,
        FollowsLoop,
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct BlockEffectSet(u32);

impl BlockEffectSet {
    pub fn contains(self, effect: BlockEffect) -> bool {
        self.0 >> effect.into_usize() & 1 == 1
    }

    pub fn insert(&mut self, effect: BlockEffect) {
        self.insert_if(effect, true);
    }

    pub fn insert_if(&mut self, effect: BlockEffect, condition: bool) {
        self.0 |= u32::from(condition) << effect.into_usize();
    }

    pub(super) fn insert_all(&mut self, other: BlockEffectSet) {
        self.0 |= other.0;
    }

    pub(super) fn iter(self) -> impl Iterator<Item = BlockEffect> {
        (0..enum_map::enum_len::<BlockEffect>())
            .map(BlockEffect::from_usize)
            .filter(move |&effect| self.contains(effect))
    }
}
