//! Reduces the events of GCC's inliners to one final decision per call and caller.

use std::collections::{BTreeMap, BTreeSet};

use hotlens_engine::model::function::Position;
use hotlens_engine::model::remark::inline::{
    GccInlineMetrics, GccInlineParams, InlineCost, InlineDecision, RemarkReason,
};
use hotlens_engine::model::remark::{Remark, Remarks, SkippedRemarks};
use hotlens_formats::Result;
use hotlens_formats::gcc::GccVersion;
use hotlens_formats::gcc::remarks::{
    InlineEvent, InlineEventKind, InlineLog, NO_BODY_REASON, RemainingCall, parse_inline_dumps,
    parse_opt_record,
};

use super::inline_cause::classify_reason;

/// Reads the dumps of one compile; see [`parse_inline_dumps`].
pub fn read_dumps(
    early_dump: &str,
    ipa_dump: &str,
    parameters: &str,
    version: GccVersion,
) -> Remarks {
    build_remarks(&parse_inline_dumps(early_dump, ipa_dump, parameters, version))
}

/// Reads the compressed JSON of `-fsave-optimization-record`.
pub fn read_opt_record(bytes: &[u8]) -> Result<Remarks> {
    let log = parse_opt_record(bytes)?;
    let without_location = Some(collect_decisions_without_location(&log));
    let remarks = build_remarks(&log);
    Ok(Remarks { without_location, definitions: log.definitions, ..remarks })
}

type CallSiteKey<'h> = (Position, &'h str);

/// The final decisions, by call site and by the function that finally contains the call.
type Decisions<'h> = BTreeMap<(CallSiteKey<'h>, &'h str), InlineDecision>;

fn iter_located_events(
    log: &InlineLog,
) -> impl DoubleEndedIterator<Item = (CallSiteKey<'_>, &InlineEvent)> {
    log.events.iter().filter_map(|event| Some(((event.position?, event.callee.as_str()), event)))
}

fn build_remarks(log: &InlineLog) -> Remarks {
    let mut decisions = collect_inlined_calls(log);
    match &log.remaining_calls {
        Some(remaining_calls) => add_remaining_calls(log, remaining_calls, &mut decisions),
        None => add_last_misses(log, &mut decisions),
    }
    // The early inliner's growth estimate has constant arguments folded, and excludes the
    // callee's later growth.
    for (site, event) in iter_located_events(log) {
        if let Some(growth) = event.parse_early_growth()
            && let Some(decision) = decisions.get_mut(&(site, &*event.caller))
            && let Some(inline_cost) = &mut decision.inline_cost
        {
            inline_cost.growth = growth;
        }
    }
    Remarks {
        files: log.files.clone(),
        items: decisions.into_values().map(Remark::Inline).collect(),
        gcc_params: get_inline_params(log),
        skipped: count_skipped_remarks(log),
        ..Remarks::default()
    }
}

/// Only a `Copied` event proves that a call was inlined.
fn collect_inlined_calls(log: &InlineLog) -> Decisions<'_> {
    let mut is_forced_by_site = BTreeMap::new();
    for (site, event) in iter_located_events(log) {
        if let InlineEventKind::Selected { is_forced } = event.kind {
            is_forced_by_site.insert(site, is_forced);
        }
    }
    let split_calls = log.remaining_calls.iter().flatten().filter(|call| call.calls_split_part);
    let split_functions: BTreeSet<_> = split_calls.map(|call| &call.callee).collect();
    let is_link_time = is_forced_by_site.is_empty() && log.remaining_calls.is_none();

    let mut decisions = Decisions::new();
    for (site, event) in iter_located_events(log) {
        if event.kind != InlineEventKind::Copied {
            continue;
        }
        let reason = match is_forced_by_site.get(&site) {
            Some(true) => classify_reason("always inline attribute"),
            _ if split_functions.contains(&event.callee) => RemarkReason::PartialInlining,
            _ if event.is_early => RemarkReason::EarlyInliner,
            Some(false) => RemarkReason::IpaInliner,
            None if is_link_time => RemarkReason::LinkTime,
            None => RemarkReason::CalledOnce,
        };
        let decision = build_decision(log, site, &event.caller, true, reason, None);
        decisions.insert((site, &event.caller), decision);
    }
    decisions
}

/// Adds the calls that a dump lists after inlining. Their locations come from the `Missed` events.
fn add_remaining_calls<'h>(
    log: &'h InlineLog,
    remaining_calls: &'h [RemainingCall],
    decisions: &mut Decisions<'h>,
) {
    let mut sites_by_call = BTreeMap::<_, BTreeSet<CallSiteKey>>::new();
    for (site, event) in iter_located_events(log) {
        if matches!(event.kind, InlineEventKind::Missed(_)) {
            sites_by_call.entry((&event.caller, &event.callee)).or_default().insert(site);
        }
    }
    for call in remaining_calls.iter().filter(|call| !call.calls_split_part) {
        for &site in sites_by_call.get(&(&call.caller, &call.callee)).into_iter().flatten() {
            decisions.entry((site, &call.root)).or_insert_with(|| {
                let reason = parse_reason(log, &call.reason);
                build_decision(log, site, &call.root, false, reason, call.metrics)
            });
        }
    }
}

/// Adds the last `Missed` event of each call, for a log without a list of the remaining calls.
fn add_last_misses<'h>(log: &'h InlineLog, decisions: &mut Decisions<'h>) {
    let inlined_sites: BTreeSet<CallSiteKey> = decisions.keys().map(|key| key.0).collect();
    let inlined_functions: BTreeSet<&str> = inlined_sites.iter().map(|site| site.1).collect();
    for (site, event) in iter_located_events(log).rev() {
        let InlineEventKind::Missed(message) = &event.kind else { continue };
        // A caller that was inlined has probably been removed.
        let is_superseded = inlined_sites.contains(&site)
            && (event.is_early || inlined_functions.contains(&*event.caller));
        if !is_superseded {
            decisions.entry((site, &event.caller)).or_insert_with(|| {
                build_decision(log, site, &event.caller, false, parse_reason(log, message), None)
            });
        }
    }
}

fn count_skipped_remarks(log: &InlineLog) -> SkippedRemarks {
    // `Selected` duplicates a `Copied` event, and an empty callee is a `.part` clone, not a
    // source call.
    let is_decision = |event: &&InlineEvent| {
        !event.callee.is_empty() && !matches!(event.kind, InlineEventKind::Selected { .. })
    };
    let decisions = log.events.iter().filter(is_decision);
    SkippedRemarks {
        without_location: decisions.filter(|event| event.position.is_none()).count(),
        malformed: log.malformed_count,
        external: 0,
    }
}

fn get_inline_params(log: &InlineLog) -> Option<GccInlineParams> {
    let value = |name| u32::try_from(*log.parameters.get(name)?).ok();
    Some(GccInlineParams {
        max_insns_auto: value("max-inline-insns-auto")?,
        max_insns_single: value("max-inline-insns-single")?,
        frequent_call_percent: value("inline-heuristics-hint-percent")?,
    })
}

/// Returns the decisions for calls without a location, which include all missed calls at link
/// time.
fn collect_decisions_without_location(log: &InlineLog) -> Vec<InlineDecision> {
    let unknown_position = Position { file: 0, line: 0, column: 0 };
    let decision = |event: &InlineEvent| {
        let (inlined, reason) = match &event.kind {
            InlineEventKind::Missed(reason) => (false, parse_reason(log, reason)),
            InlineEventKind::Copied => (true, RemarkReason::LinkTime),
            InlineEventKind::Selected { .. } => return None,
        };
        Some(build_decision(
            log,
            (unknown_position, &event.callee),
            &event.caller,
            inlined,
            reason,
            None,
        ))
    };
    log.events.iter().filter(|event| event.position.is_none()).filter_map(decision).collect()
}

fn parse_reason(log: &InlineLog, message: &str) -> RemarkReason {
    match message.split_once("--param ").and_then(|(_, rest)| rest.split(' ').next()) {
        Some(name) => {
            RemarkReason::Limit { parameter: name.into(), value: log.parameters.get(name).copied() }
        }
        None if message == NO_BODY_REASON => RemarkReason::NoDefinition,
        None => classify_reason(
            message
                .trim_end_matches(|c: char| c.is_ascii_digit())
                .trim_end_matches(" by ")
                .trim_end_matches(" at least"),
        ),
    }
}

fn build_decision(
    log: &InlineLog,
    (position, callee): CallSiteKey,
    caller: &str,
    inlined: bool,
    reason: RemarkReason,
    metrics: Option<GccInlineMetrics>,
) -> InlineDecision {
    let metrics = log.metrics.get(&(position, callee.into())).copied().or(metrics);
    let threshold = match &reason {
        RemarkReason::Limit { parameter, value } if parameter.contains("insns") => *value,
        _ => None,
    };
    let inline_cost = metrics.zip(get_inline_params(log)).map(|(metrics, params)| InlineCost {
        growth: metrics.growth,
        threshold: if metrics.is_hinted { params.max_insns_single } else { params.max_insns_auto }
            as i32
            - 1,
    });
    let cost = metrics.map(|metrics| metrics.growth.into());
    InlineDecision {
        cost,
        threshold,
        inline_cost,
        gcc_metrics: metrics,
        ..InlineDecision::new(position, caller, callee, inlined, reason)
    }
}
