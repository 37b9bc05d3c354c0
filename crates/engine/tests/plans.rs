//! Tests the inline planner on small call graphs that each exercise one rule, and on seeded random
//! graphs.

use hotlens_engine::hash_u64;
use hotlens_engine::inliner::{
    CallGraph, CallGraphEdge, CallGraphNode, CallGraphNodeId, InlineLimits, InlineReason,
    MissReason, Plan, PlannedCallId, compute_inline_plan,
};
use hotlens_engine::model::profile_summary::ProfileSummary;
use hotlens_engine::model::remark::inline::GccInlineParams;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const PROFILE_SUMMARY: ProfileSummary =
    ProfileSummary { hot_threshold: 100, cold_threshold: 1, max_count: 1 << 40 };

/// Each of `nodes` is (entry count, size, discardable). Each of `sites` is (caller, callee, count).
fn create_call_graph(nodes: &[(u64, u32, bool)], sites: &[(usize, usize, u64)]) -> CallGraph {
    let node = |&(entries, size, discardable): &_| CallGraphNode {
        entry_count: entries,
        size,
        executed_size: size,
        hinted: false,
        discardable,
    };
    let site = |(index, &(caller, callee, count)): (usize, &(usize, usize, u64))| CallGraphEdge {
        id: hash_u64(index as u64),
        caller: caller.into(),
        callee: callee.into(),
        count,
        overhead: 8,
        forced: false,
        speculative: false,
        inline_cost: None,
    };
    CallGraph {
        nodes: nodes.iter().map(node).collect(),
        sites: sites.iter().enumerate().map(site).collect(),
        gcc_params: None,
    }
}

fn plan_with_defaults(graph: &CallGraph) -> Plan {
    compute_inline_plan(graph, PROFILE_SUMMARY, &InlineLimits::default())
}

/// Returns the root, rounded count and outcome of each copy of `site`.
fn list_site_copies(
    plan: &Plan,
    site: usize,
) -> Vec<(usize, u64, Result<InlineReason, MissReason>)> {
    let site_copies = plan.calls.iter().filter(|call| call.site == site);
    site_copies
        .map(|call| (call.root.index(), call.count.round() as u64, call.decision.outcome))
        .collect()
}

const HUGE_SIZE: u32 = 50_000;

#[test]
fn last_copy_of_linkonce_function_excludes_counts_of_other_units() {
    // This unit makes 300 of the 1000 calls to function 1, which calls function 2 ten times per
    // entry.
    let plan = plan_with_defaults(&create_call_graph(
        &[(1, 20, false), (1000, 30, true), (10_000, HUGE_SIZE, false)],
        &[(0, 1, 300), (1, 2, 10_000)],
    ));
    assert_eq!(list_site_copies(&plan, 0), [(0, 300, Ok(InlineReason::LastCall))]);
    assert!(matches!(list_site_copies(&plan, 1)[..], [(0, 3000, Err(_))]));
    assert_eq!(plan.entry_counts[CallGraphNodeId::new(1)], None);
}

#[test]
fn raises_gcc_limit_for_hinted_callee_and_frequent_call() {
    let outcome = |entries: u64, count: u64, hinted: bool| {
        let mut graph =
            create_call_graph(&[(entries, 20, false), (count, 28, false)], &[(0, 1, count)]);
        graph.gcc_params = Some(GccInlineParams::default());
        graph.nodes.raw[1].hinted = hinted;
        let summary = ProfileSummary { max_count: 1_000_000, ..PROFILE_SUMMARY };
        let plan = compute_inline_plan(&graph, summary, &InlineLimits::default());
        list_site_copies(&plan, 0)[0].2
    };
    assert_eq!(outcome(1000, 500, false), Err(MissReason::HotSize(14)));
    assert_eq!(outcome(1000, 500, true), Ok(InlineReason::Hot));
    assert_eq!(outcome(1000, 501, false), Ok(InlineReason::Hot));
    assert_eq!(outcome(10, 99, true), Err(MissReason::WarmSize(0)));
}

#[test]
fn scales_nested_inlinees_of_last_copy() {
    let nodes = [(1, 20, false), (1000, 30, true), (4000, 200, true), (8000, HUGE_SIZE, false)];
    let mut graph = create_call_graph(&nodes, &[(0, 1, 250), (1, 2, 4000), (2, 3, 8000)]);
    graph.sites.raw[1].forced = true;
    let plan = plan_with_defaults(&graph);
    assert_eq!(list_site_copies(&plan, 1), [(0, 1000, Ok(InlineReason::Forced))]);
    assert!(matches!(list_site_copies(&plan, 2)[..], [(0, 2000, Err(_))]));
}

#[test]
fn keeps_call_frequencies_after_entry_count_reaches_zero() {
    let nodes = [(1, 20, false), (1000, 30, false), (1 << 30, HUGE_SIZE, false)];
    let plan = plan_with_defaults(&create_call_graph(
        &nodes,
        &[(0, 1, 1000), (0, 1, 500), (1, 2, 1 << 30)],
    ));
    let counts: Vec<u64> = list_site_copies(&plan, 2).iter().map(|copy| copy.1).collect();
    assert_eq!(counts, [0, 1 << 30, 1 << 29]);
}

#[test]
fn rechecks_key_on_pop_and_updates_it_on_decrease() {
    // Function 1 initially has a lower badness than 3, but 2 is inlined into it before it is
    // popped.
    let nodes = [(1, 20, false), (1000, 20, false), (1 << 20, 900, false), (900, 20, false)];
    let plan = plan_with_defaults(&create_call_graph(
        &nodes,
        &[(0, 1, 1000), (1, 2, 1 << 20), (0, 3, 900)],
    ));
    let rank = |plan: &Plan, site: usize| {
        plan.calls.iter().find(|call| call.site == site).unwrap().decision.rank
    };
    assert_eq!([1, 2, 0].map(|site| rank(&plan, site)), [1, 2, 3]);

    // The warm call exceeds its limit until the hot call is inlined and the body becomes removable.
    let plan = plan_with_defaults(&create_call_graph(
        &[(1, 20, false), (1050, 100, true), (500, 100, false)],
        &[(0, 1, 1000), (0, 1, 50), (0, 2, 500)],
    ));
    assert_eq!(list_site_copies(&plan, 1), [(0, 50, Ok(InlineReason::LastCall))]);
    assert_eq!([0, 1, 2].map(|site| rank(&plan, site)), [1, 2, 3]);
}

#[test]
fn reports_each_exceeded_limit() {
    let defaults = InlineLimits::default();
    for (count, size, limits, expected_reason) in [
        (0, 20, defaults, MissReason::ColdSize(8)),
        (50, 60, defaults, MissReason::WarmSize(45)),
        (50, 20, InlineLimits { warm_size: Some(3), ..defaults }, MissReason::WarmSize(3)),
        (100, 128, defaults, MissReason::InsufficientGain(1200)),
        (1 << 30, 128, InlineLimits { hot_size: Some(100), ..defaults }, MissReason::HotSize(100)),
        (
            1 << 30,
            6000,
            InlineLimits { caller_growth: 0, ..defaults },
            MissReason::CallerGrowth(6000),
        ),
        (
            1 << 30,
            6000,
            InlineLimits { unit_growth: 10, ..defaults },
            MissReason::UnitGrowth(11_000),
        ),
    ] {
        let plan = compute_inline_plan(
            &create_call_graph(&[(1, 20, false), (count, size, false)], &[(0, 1, count)]),
            PROFILE_SUMMARY,
            &limits,
        );
        assert_eq!(list_site_copies(&plan, 0), [(0, count, Err(expected_reason))]);
    }
}

#[test]
fn inlines_recursive_calls_by_frequency_within_limits() {
    let graph = create_call_graph(&[(100_000, 40, false)], &[(0, 0, 20_000), (0, 0, 70_000)]);
    let outcomes = |limits: InlineLimits| {
        let mut calls = compute_inline_plan(&graph, PROFILE_SUMMARY, &limits).calls.raw;
        calls.sort_by_key(|call| call.decision.rank);
        calls.iter().map(|call| (call.site.index(), call.decision.outcome)).collect::<Vec<_>>()
    };
    let inlined_at_depth = |depth| Ok(InlineReason::Recursion { depth });
    let shallow = outcomes(InlineLimits { recursion_depth: 2, ..InlineLimits::default() });
    assert_eq!(
        shallow[..4],
        [
            (1, inlined_at_depth(1)),
            (1, inlined_at_depth(2)),
            (1, Err(MissReason::RecursionDepth(2))),
            (0, inlined_at_depth(1))
        ]
    );
    assert_eq!(shallow.last().unwrap().1, Err(MissReason::RareRecursion));
    assert_eq!(
        outcomes(InlineLimits { recursion_size: 80, ..InlineLimits::default() })[..2],
        [(1, inlined_at_depth(1)), (1, Err(MissReason::RecursionSize(80)))]
    );
}

#[test]
fn plan_size_is_linear_in_wrapper_chain_length() {
    let sites: Vec<_> = (0..10_000).map(|caller| (caller, caller + 1, 1000)).collect();
    let plan = plan_with_defaults(&create_call_graph(&vec![(1000, 8, true); 10_001], &sites));
    assert_eq!(plan.calls.len(), 10_000);
    assert!(plan.calls.iter().filter(|call| call.decision.outcome.is_ok()).count() > 9000);
}

/// Generates consistent counts: a function is entered by its calls and, unless it is discardable,
/// once externally.
fn generate_call_graphs() -> impl Strategy<Value = CallGraph> {
    let count = prop_oneof![Just(0u64), Just(500), 0..100u64, 0..100_000u64];
    let node = (prop_oneof![Just(20u32), 8..400u32], any::<bool>());
    (vec(node, 2..14), vec((any::<usize>(), any::<usize>(), count), 1..40)).prop_map(
        |(nodes, mut sites)| {
            let mut nodes: Vec<_> = nodes
                .iter()
                .map(|&(size, discardable)| (u64::from(!discardable), size, discardable))
                .collect();
            for site in &mut sites {
                (site.0, site.1) = (site.0 % nodes.len(), site.1 % nodes.len());
            }
            for &(caller, callee, count) in &sites {
                nodes[callee].0 += count;
                nodes[caller].1 += 8;
            }
            for &(caller, ..) in &sites {
                nodes[caller].2 &= nodes[caller].0 > 0;
                nodes[caller].0 = nodes[caller].0.max(1);
            }
            create_call_graph(&nodes, &sites)
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::with_cases(2000)
    })]

    #[test]
    fn conserves_call_and_entry_counts(graph in generate_call_graphs()) {
        let plan = plan_with_defaults(&graph);
        let is_close = |actual: f64, expected: u64| {
            (actual - expected as f64).abs() <= 1e-6 * (expected as f64 + 1.0)
        };
        for (id, site) in graph.sites.iter_enumerated() {
            let call_count: f64 =
                plan.calls.iter().filter(|call| call.site == id).map(|call| call.count).sum();
            prop_assert!(is_close(call_count, site.count), "{call_count} for {site:?}");
        }
        for (id, node) in graph.nodes.iter_enumerated() {
            let inlined = plan.calls.iter().filter(|call| {
                graph.sites[call.site].callee == id && call.decision.outcome.is_ok()
            });
            let entry_count =
                inlined.map(|call| call.count).sum::<f64>() + plan.entry_counts[id].unwrap_or(0.0);
            prop_assert!(is_close(entry_count, node.entry_count), "{entry_count} for {node:?}");
        }
    }

    #[test]
    fn plan_is_independent_of_input_order(graph in generate_call_graphs(), seed: u64) {
        let mut shuffled = graph.clone();
        let renumbered =
            |id: CallGraphNodeId| CallGraphNodeId::new(graph.nodes.len() - 1 - id.index());
        shuffled.nodes.raw.reverse();
        for site in &mut shuffled.sites {
            (site.caller, site.callee) = (renumbered(site.caller), renumbered(site.callee));
        }
        shuffled.sites.raw.sort_by_key(|site| hash_u64(site.id ^ seed));
        let describe_plan = |graph: &CallGraph| {
            let plan = plan_with_defaults(graph);
            let chain = |call| {
                std::iter::successors(Some(call), |&call: &PlannedCallId| plan.calls[call].parent)
                    .map(|call| graph.sites[plan.calls[call].site].id)
                    .collect::<Vec<_>>()
            };
            let mut calls: Vec<_> = plan
                .calls
                .iter_enumerated()
                .map(|(id, call)| format!("{:?} {} {:?}", chain(id), call.count, call.decision))
                .collect();
            calls.sort();
            calls
        };
        prop_assert_eq!(describe_plan(&graph), describe_plan(&shuffled));
    }

    #[test]
    fn keeps_order_of_tied_calls_when_other_calls_change(
        count in 0..100_000u64,
        size in 8..400u32,
    ) {
        let order = |count, size| {
            let sites = [(0, 1, 500), (0, 1, 500), (0, 1, 500), (0, 1, 500), (2, 3, count)];
            let mut calls = plan_with_defaults(&create_call_graph(
                &[(1, 50, false), (2000, 30, false), (1, 20, false), (count, size, false)],
                &sites,
            ))
            .calls
            .raw;
            calls.sort_by_key(|call| call.decision.rank);
            calls.iter().map(|call| call.site).filter(|&site| site != 4).collect::<Vec<_>>()
        };
        prop_assert_eq!(order(count, size), order(1, 10));
    }
}
