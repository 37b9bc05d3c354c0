//! Parses the `-details` dumps of GCC's early inliner and IPA inliner.

use std::collections::BTreeMap;

use hotlens_engine::model::function::Position;
use hotlens_engine::model::remark::inline::GccInlineMetrics;
use rustc_hash::FxHashMap;

use super::inline_messages::{
    CgraphNode, InlineMessage, is_inline_decision, parse_node, strip_clone_suffix,
};
use super::{InlineLog, RemainingCall};
use crate::file_names::FileNames;
use crate::gcc::GccVersion;
use crate::gcc::gimple::iter_symbol_orders;
use crate::gcc::gimple::statement::{GimpleLocation, parse_location};
use crate::gcc::gimple::symbols::GccSymbolTable;

const SUMMARY_PREFIX: &str = "IPA function summary for ";

/// Parses the inline remarks of one compile. `ipa_dump` is empty if inlining is deferred to link
/// time. `parameters` is the output of `-Q --help=params`.
pub fn parse_inline_dumps<'t>(
    early_dump: &'t str,
    ipa_dump: &'t str,
    parameters: &str,
    version: GccVersion,
) -> InlineLog {
    let mut malformed_count = 0;
    let mut parse_line = |line| {
        let (location, text) = split_message(line)?;
        let message = InlineMessage::parse(text);
        malformed_count += usize::from(message.is_none() && is_inline_decision(text));
        Some((location, message?))
    };
    let mut messages: Vec<_> = early_dump
        .lines()
        .filter_map(&mut parse_line)
        .map(|(location, message)| (location, message, true, None))
        .collect();
    let mut metrics = None;
    for line in ipa_dump.lines() {
        if let Some((location, message)) = parse_line(line) {
            let call_metrics = metrics.take().filter(|&(callee, _)| callee == message.callee.name);
            messages.push((location, message, false, call_metrics.map(|(_, metrics)| metrics)));
        } else {
            parse_metrics_line(line, &mut metrics);
        }
    }
    let symbols = GccSymbolTable::parse(ipa_dump);
    let by_order: FxHashMap<u32, &str> = symbols
        .iter_orders()
        .chain(iter_symbol_orders(early_dump, version))
        .chain(iter_symbol_orders(ipa_dump, version))
        .collect();
    let summarized =
        ipa_dump.lines().filter_map(|line| Some(parse_node(line.strip_prefix(SUMMARY_PREFIX)?)?.0));
    let nodes = messages
        .iter()
        .flat_map(|(_, message, ..)| [message.caller, message.callee])
        .chain(summarized);
    // An inline clone has its own order number, and the name of the original function.
    let mut by_name = FxHashMap::<&str, &str>::default();
    for (name, symbol) in nodes.filter_map(|node| Some((node.name, *by_order.get(&node.order)?))) {
        // A `.part` clone has the name of its function, and must not be taken for the original of
        // that function's inline clones.
        let known = by_name.entry(name).or_insert(symbol);
        if !symbol.contains(".part") {
            *known = symbol;
        }
    }
    // Earlier messages for the same call site identify the original of an inline clone.
    let get_call_key = |location: &Option<GimpleLocation<'t>>, callee: CgraphNode<'t>| {
        location.map(|location| (location.file, location.line, location.column, callee.name))
    };
    let by_call: FxHashMap<_, &str> = messages
        .iter()
        .filter_map(|(location, message, ..)| {
            Some((get_call_key(location, message.callee)?, *by_order.get(&message.callee.order)?))
        })
        .collect();
    let symbol = |node: CgraphNode| {
        String::from(*by_order.get(&node.order).or(by_name.get(node.name)).unwrap_or(&node.name))
    };

    let mut files = FileNames::default();
    let parameters = read_parameters(parameters);
    let mut log = InlineLog { parameters, malformed_count, ..InlineLog::default() };
    for (location, message, is_early, metrics) in messages {
        let position = location.filter(|location| location.line > 0).map(
            |GimpleLocation { file, line, column, .. }| Position {
                file: files.intern(file),
                line,
                column,
            },
        );
        let callee = message.callee;
        let is_inline_clone = !by_order.contains_key(&callee.order);
        let original_symbol = get_call_key(&location, callee).and_then(|key| by_call.get(&key));
        let event = message.into_event(position, is_early, |node| match original_symbol {
            Some(&original_symbol) if is_inline_clone && node == callee => original_symbol.into(),
            _ => symbol(node),
        });
        if let Some((position, metrics)) = event.position.zip(metrics) {
            log.metrics.insert((position, event.callee.clone()), metrics);
        }
        log.events.push(event);
    }
    log.remaining_calls = ipa_dump
        .rsplit_once(" calls, eliminated ")
        .map(|(_, summaries)| parse_remaining_calls(summaries, symbol));
    InlineLog { files: files.into_vec(), ..log }
}

/// Splits `[FILE:LINE:COLUMN: ]KIND: TEXT` into its location and text.
fn split_message(line: &str) -> Option<(Option<GimpleLocation<'_>>, &str)> {
    fn strip_kind(message: &str) -> Option<&str> {
        ["note: ", "optimized: ", "missed: "].iter().find_map(|kind| message.strip_prefix(kind))
    }
    if line.starts_with(' ') {
        return None;
    }
    if let Some(text) = strip_kind(line) {
        return Some((None, text));
    }
    let (location, rest) =
        parse_location(line, |rest| rest.strip_prefix(": ").and_then(strip_kind).is_some())?;
    Some((Some(location), strip_kind(&rest[2..])?))
}

/// Parses the first number after `key`.
fn parse_number_after<T: std::str::FromStr>(line: &str, key: &str) -> Option<T> {
    line.split_once(key)?.1.trim_ascii_start().split([' ', ',']).next()?.parse().ok()
}

/// Updates `metrics` from `line`. The IPA inliner prints a call's metrics on several lines before
/// its decision.
fn parse_metrics_line<'a>(
    line: &'a str,
    metrics: &mut Option<(&'a str, GccInlineMetrics)>,
) -> Option<()> {
    if let Some((callee, rest)) = line.strip_prefix("Considering ").and_then(parse_node) {
        *metrics = Some((
            callee.name,
            GccInlineMetrics {
                size: parse_number_after(rest, " with ")?,
                time: 0.0,
                growth: 0,
                badness: None,
                is_hinted: false,
            },
        ));
    } else if line.starts_with(" Estimated badness is ") {
        metrics.as_mut()?.1.badness = parse_number_after(line, " is ");
    } else if line.starts_with("      size growth ") {
        let (_, metrics) = metrics.as_mut()?;
        (metrics.growth, metrics.time) =
            (parse_number_after(line, "growth ")?, parse_number_after(line, "time ")?);
        metrics.is_hinted = line.contains(" declared_inline");
    }
    Some(())
}

/// Parses the calls that remain after inlining. Each remaining function has a summary with a tree
/// of its calls.
fn parse_remaining_calls(
    summaries: &str,
    symbol: impl Fn(CgraphNode) -> String,
) -> Vec<RemainingCall> {
    let summaries = summaries
        .split("\nSymbol table:")
        .next()
        .unwrap_or_default()
        .split("\n;; Function")
        .next()
        .unwrap_or_default();
    let summaries: Vec<_> =
        summaries.split(SUMMARY_PREFIX).skip(1).filter_map(parse_node).collect();
    let parse_size_and_time = |summary: &str| {
        let value =
            |key| summary.lines().take(8).find_map(|line| parse_number_after::<f32>(line, key));
        // Inlining eliminates the return and the reads of the parameters.
        let eliminated_size = summary
            .lines()
            .filter(|line| line.contains("(not inlined)"))
            .filter_map(|line| parse_number_after::<f32>(line, "size:"));
        Some((
            value("global size:")? as i32,
            value("global time:")?,
            eliminated_size.sum::<f32>() as i32,
        ))
    };
    let function_metrics: FxHashMap<u32, _> = summaries
        .iter()
        .filter_map(|&(function, summary)| Some((function.order, parse_size_and_time(summary)?)))
        .collect();
    let mut calls = Vec::new();
    for &(root, summary) in &summaries {
        let mut inline_stack = vec![(0, root)];
        for (line, next_line) in summary
            .lines()
            .zip(summary.lines().skip(1))
            .filter(|(_, next_line)| next_line.trim_ascii_start().starts_with("freq:"))
        {
            let Some((callee, reason)) = parse_node(line.trim_ascii_start()) else { continue };
            let depth = line.len() - line.trim_ascii_start().len();
            inline_stack.retain(|&(parent_depth, _)| parent_depth < depth);
            if reason.trim_ascii() == "inlined" {
                inline_stack.push((depth, callee));
                continue;
            }
            let metrics = function_metrics
                .get(&callee.order)
                .zip(parse_number_after::<i32>(next_line, " size:"));
            let [root, caller, callee] =
                [root, inline_stack.last().map_or(root, |caller| caller.1), callee].map(&symbol);
            calls.push(RemainingCall {
                root: strip_clone_suffix(&root).into(),
                caller: strip_clone_suffix(&caller).into(),
                calls_split_part: callee.contains(".part"),
                callee: strip_clone_suffix(&callee).into(),
                reason: reason.trim_ascii().into(),
                metrics: metrics.map(|(&(size, time, eliminated_size), call)| GccInlineMetrics {
                    size,
                    time,
                    growth: size - eliminated_size - call,
                    badness: None,
                    is_hinted: reason.contains("insns-single"),
                }),
            });
        }
    }
    calls
}

fn read_parameters(help_text: &str) -> BTreeMap<String, i64> {
    let parameter = |line: &str| {
        let (name, rest) = line.trim_ascii_start().strip_prefix("--param=")?.split_once('=')?;
        Some((name.into(), rest.split_ascii_whitespace().last()?.parse().ok()?))
    };
    help_text.lines().filter_map(parameter).collect()
}
