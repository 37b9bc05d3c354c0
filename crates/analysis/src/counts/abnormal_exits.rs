//! Finds the calls that may not have returned, by propagating executed throws, `longjmp`s and exits
//! up the executed call edges.

use hotlens_engine::BlockId;
use hotlens_engine::counts::attribution::compute_instrumented_counts;
use hotlens_engine::model::instrumentation_profile::NameHash;
use hotlens_engine::model::instrumented::{AbnormalExitKind, InstrumentedCallTarget};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::matching::ProfileMatching;
use crate::program::{BodyId, Program};

/// For each body with calls that may not have returned, the sorted blocks of those calls.
pub(crate) type NonReturningCalls = FxHashMap<BodyId, Vec<BlockId>>;

pub(crate) fn find_non_returning_calls(
    program: &Program,
    matching: &ProfileMatching,
) -> NonReturningCalls {
    let get_executed_record =
        |body: BodyId| matching.bodies[body].as_ref().ok().filter(|record| record.was_executed());
    let mut counts_by_body = FxHashMap::default();
    let mut is_executed = |body: BodyId, block: BlockId| {
        let solve = || {
            Some(compute_instrumented_counts(
                program.get_unit(program.bodies[body].unit),
                program.get_instrumented_function(body),
                get_executed_record(body)?,
            ))
        };
        counts_by_body
            .entry(body)
            .or_insert_with(solve)
            .as_ref()
            .is_some_and(|counts| counts.blocks[block].low > 0)
    };

    let mut worklist: Vec<(NameHash, AbnormalExitKind)> = Vec::new();
    for &body in &program.bodies_with_abnormal_exits {
        let instrumented = program.get_instrumented_function(body);
        worklist.extend(
            instrumented
                .abnormal_exits
                .iter()
                .filter(|&&(block, _)| is_executed(body, block))
                .map(|&(_, exit_kind)| (instrumented.key.name, exit_kind)),
        );
    }
    let mut non_returning_calls = NonReturningCalls::default();
    if worklist.is_empty() {
        return non_returning_calls;
    }

    let mut callers = FxHashMap::<NameHash, Vec<_>>::default();
    for body in program.bodies.indices() {
        let Some(record) = get_executed_record(body) else { continue };
        for call in &program.get_instrumented_function(body).calls {
            let mut add_caller = |callee| callers.entry(callee).or_default().push((body, call));
            match call.target {
                InstrumentedCallTarget::Direct(callee) => add_caller(callee),
                InstrumentedCallTarget::Indirect(site) => {
                    for &(target, _) in record.targets.get(site as usize).into_iter().flatten() {
                        add_caller(target);
                    }
                }
            }
        }
    }
    let mut visited = FxHashSet::default();
    while let Some((callee, exit_kind)) = worklist.pop() {
        if !visited.insert((callee, exit_kind)) {
            continue;
        }
        let propagating_calls = callers
            .get(&callee)
            .into_iter()
            .flatten()
            .filter(|(_, call)| exit_kind == AbnormalExitKind::Jump || !call.has_landing_pad);
        for &(body, call) in propagating_calls {
            let instrumented = program.get_instrumented_function(body);
            // The CFG already shows that a call before `unreachable` does not return.
            if !instrumented.abnormal_exits.iter().any(|&(block, _)| block == call.block) {
                non_returning_calls.entry(body).or_default().push(call.block);
            }
            let is_setjmp_target =
                exit_kind == AbnormalExitKind::Jump && instrumented.returns_twice;
            if !is_setjmp_target && is_executed(body, call.block) {
                worklist.push((instrumented.key.name, exit_kind));
            }
        }
    }
    for blocks in non_returning_calls.values_mut() {
        blocks.sort_unstable();
        blocks.dedup();
    }
    non_returning_calls
}
