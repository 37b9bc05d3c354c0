//! Parses the inline remarks that rustc and LLVM print as unstructured diagnostic text.

use super::{LlvmRemark, MalformedRemark, ParsedRemark};

pub fn parse_printed_remarks<'a>(
    messages: impl IntoIterator<Item = &'a str>,
) -> impl Iterator<Item = ParsedRemark<'a>> {
    messages.into_iter().filter_map(|message| match parse_remark(message) {
        Some(remark) => Some(Ok(remark)),
        None => is_inline_decision(message).then_some(Err(MalformedRemark)),
    })
}

/// The cost analysis prints remarks too, and those are not decisions.
fn is_inline_decision(message: &str) -> bool {
    const MARKERS: [&str; 4] =
        [" inline (success)", " inline (missed)", "inlined into ", "Not inlining. "];
    !message.contains(" inline (analysis)") && MARKERS.iter().any(|marker| message.contains(marker))
}

fn parse_remark(message: &str) -> Option<LlvmRemark<'_>> {
    let (location, text) = match message.split_once(" inline (") {
        Some((location, rest)) => {
            (location, rest.strip_prefix("success): ").or(rest.strip_prefix("missed): "))?)
        }
        None => message.split_once(": ")?,
    };
    let mut location = location.rsplitn(3, ':');
    let (column, line, file) =
        (location.next()?.parse().ok()?, location.next()?.parse().ok()?, location.next()?);
    let text = text.split(" at callsite ").next()?;

    let (name, callee, caller, rest) =
        if let Some(deferred) = text.strip_prefix("Not inlining. Cost of inlining ") {
            let (callee, rest) = deferred.split_once(" increases the cost of inlining ")?;
            ("IncreaseCostInOtherContexts", callee, rest.split(' ').next()?, "")
        } else {
            let (callee, rest) = text.split_once(' ')?;
            let (negation, rest) = rest.split_once("inlined into ")?;
            let (caller, rest) = rest.split_at(rest.find([' ', ':']).unwrap_or(rest.len()));
            let name = match negation {
                "" => "Inlined",
                _ if rest.contains("definition is unavailable") => "NoDefinition",
                _ => "TooCostly",
            };
            (name, callee, caller, rest)
        };
    let parse_number = |key: &str| rest.split_once(key)?.1.split([',', ')']).next()?.parse().ok();
    Some(LlvmRemark {
        inlined: name == "Inlined",
        name,
        file: file.into(),
        line,
        column,
        caller: caller.trim_matches('\'').into(),
        callee: callee.trim_matches('\'').into(),
        definitions: Vec::new(),
        reason: rest.split_once(": ").map(|(_, reason)| reason.into()),
        cost: parse_number("cost="),
        threshold: parse_number("threshold="),
    })
}
