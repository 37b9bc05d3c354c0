//! Parser of the Callgrind format: the self cost of each line and the inclusive cost of each call.

use hotlens_engine::model::function::Position;
use hotlens_engine::model::sample_profile::{CallSite, Cost, SampledFunction};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::aggregator::StackFrame;
use super::{ReadContext, strip_parameters};
use crate::{Error, Result};

pub(super) fn is_profile(prefix: &[u8]) -> bool {
    let has_line =
        |key: &[u8]| prefix.split(|&byte| byte == b'\n').any(|line| line.starts_with(key));
    prefix.starts_with(b"# callgrind format") || has_line(b"events: ") && has_line(b"fn=")
}

/// Whether `bytes` starts with `key: value` lines that include `events`, the only required header.
pub(super) fn matches_grammar(bytes: &[u8]) -> bool {
    let lines = bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end);
    lines
        .filter(|line| !matches!(line, [] | [b'#', ..]))
        .map_while(|line| Some(&line[..memchr::memchr(b':', line)?]))
        .take_while(|key| key.iter().all(u8::is_ascii_alphabetic))
        .any(|key| key == b"events")
}

/// A function's name, and the index of the file that defines it.
type CallgrindFunctionKey<'t> = (&'t str, Option<u32>);

#[derive(Default)]
struct CallgrindFunction<'t> {
    /// The first line listed in the defining file, which is the line of the lowest address.
    start_line: Option<u32>,
    lines: FxHashMap<Option<Position>, u64>,
    /// Keyed by call position, callee, and whether the callee is a nested recursive activation,
    /// whose cost an outer call already includes.
    calls: FxHashMap<(Option<Position>, CallgrindFunctionKey<'t>, bool), u64>,
}

#[derive(Default)]
struct CallgrindParser<'t> {
    names: FxHashMap<(u8, &'t str), &'t str>,
    sources: FxHashMap<&'t str, Option<u32>>,
    /// The number of position columns, and the index of the line column among them.
    position_columns: (usize, usize),
    event_column: Option<usize>,
    function_file: Option<u32>,
    file: Option<u32>,
    function: CallgrindFunctionKey<'t>,
    callee_file: Option<Option<u32>>,
    callee: &'t str,
    follows_call: bool,
    line: u32,
    /// The total from the `summary:` header, which can slightly exceed the sum of the line costs.
    summary_cost: u64,
    functions: IndexMap<CallgrindFunctionKey<'t>, CallgrindFunction<'t>>,
}

fn parse_number(token: &str) -> Option<u64> {
    token
        .strip_prefix("0x")
        .map_or_else(|| token.parse().ok(), |digits| u64::from_str_radix(digits, 16).ok())
}

/// Returns the bare function name, and whether `name` has a recursion suffix. Callgrind names a
/// recursive activation of `f` `f'2`.
fn split_recursion_suffix(name: &str) -> (&str, bool) {
    let depth = name.rsplit_once('\'').filter(|(_, depth)| depth.parse::<u32>().is_ok());
    (strip_parameters(depth.map_or(name, |(name, _)| name)), depth.is_some())
}

impl<'t> CallgrindParser<'t> {
    /// Resolves name compression: `(7) name` defines ID 7, and `(7)` refers to it. `table` is 0 for
    /// files and 1 for functions.
    fn resolve_name(&mut self, table: u8, value: &'t str) -> Option<&'t str> {
        let compressed = value
            .strip_prefix('(')
            .and_then(|rest| rest.split_once(')'))
            .filter(|(id, _)| parse_number(id).is_some());
        match compressed.map(|(id, name)| (id, name.trim())) {
            None => Some(value),
            Some((id, "")) => self.names.get(&(table, id)).copied(),
            Some((id, name)) => Some(*self.names.entry((table, id)).insert_entry(name).get()),
        }
    }

    fn resolve_source(&mut self, value: &'t str, context: &ReadContext) -> Option<Option<u32>> {
        let path = self.resolve_name(0, value)?;
        Some(*self.sources.entry(path).or_insert_with(|| context.resolver.resolve_source(path)))
    }

    fn parse_specification(
        &mut self,
        key: &str,
        value: &'t str,
        context: &ReadContext,
    ) -> Option<()> {
        match key {
            "fl" => {
                self.function_file = self.resolve_source(value, context)?;
                self.file = self.function_file;
            }
            "fi" | "fe" => self.file = self.resolve_source(value, context)?,
            "cfi" | "cfl" => self.callee_file = Some(self.resolve_source(value, context)?),
            "jfi" => _ = self.resolve_name(0, value)?,
            "fn" => {
                self.function =
                    (split_recursion_suffix(self.resolve_name(1, value)?).0, self.function_file)
            }
            "cfn" => self.callee = self.resolve_name(1, value)?,
            "jfn" => _ = self.resolve_name(1, value)?,
            "calls" => self.follows_call = true,
            _ => {}
        }
        Some(())
    }

    fn parse_cost_line(&mut self, text: &str) -> Option<()> {
        let tokens: Vec<&str> = text.split_ascii_whitespace().collect();
        let token = *tokens.get(self.position_columns.1)?;
        let line = u64::from(self.line);
        let line = match token.split_at_checked(1)? {
            ("*", _) => line,
            ("+", delta) => line.checked_add(parse_number(delta)?)?,
            ("-", delta) => line.checked_sub(parse_number(delta)?)?,
            _ => parse_number(token)?,
        };
        self.line = line.try_into().ok()?;
        let cost = tokens
            .get(self.position_columns.0 + self.event_column?)
            .map_or(Some(0), |token| parse_number(token))?;
        let position = self.file.map(|file| Position { file, line: self.line, column: 0 });
        let costs = self.functions.entry(self.function).or_default();
        if self.line > 0 && self.file == self.function.1 {
            costs.start_line.get_or_insert(self.line);
        }
        let sum = if std::mem::take(&mut self.follows_call) {
            let (callee, is_nested) = split_recursion_suffix(self.callee);
            let callee = (callee, self.callee_file.take().unwrap_or(self.file));
            costs.calls.entry((position, callee, is_nested)).or_default()
        } else {
            costs.lines.entry(position).or_default()
        };
        *sum = sum.saturating_add(cost);
        Some(())
    }

    fn parse_header(&mut self, key: &str, value: &str, context: &mut ReadContext) -> Result<()> {
        let tokens: Vec<&str> = value.split_ascii_whitespace().collect();
        match key {
            "events" => self.event_column = Some(context.select_event(&tokens, 0)?),
            "summary" => {
                let summary_cost =
                    self.event_column.and_then(|column| parse_number(tokens.get(column)?));
                self.summary_cost = self.summary_cost.saturating_add(summary_cost.unwrap_or(0));
            }
            "positions" => {
                let line = tokens.iter().position(|&token| token == "line");
                let no_lines_error = || {
                    Error::Unsupported(
                        "has no line numbers. Record it without --dump-line=no".into(),
                    )
                };
                self.position_columns = (tokens.len(), line.ok_or_else(no_lines_error)?);
            }
            _ => {}
        }
        Ok(())
    }
}

pub fn read_profile(text: &str, context: &mut ReadContext) -> Result<()> {
    let mut parser = CallgrindParser { position_columns: (1, 0), ..CallgrindParser::default() };
    for (index, line) in text
        .lines()
        .enumerate()
        .filter(|(_, line)| !line.trim().is_empty() && !line.starts_with('#'))
    {
        let (key, rest) = line.split_at(
            line.find(|character: char| !character.is_ascii_alphabetic()).unwrap_or(line.len()),
        );
        let parsed = match rest.split_at_checked(1) {
            _ if key.is_empty() => parser.parse_cost_line(line),
            Some(("=", value)) => parser.parse_specification(key, value.trim(), context),
            Some((":", value)) => Some(parser.parse_header(key, value, context)?),
            _ => None,
        };
        parsed.ok_or_else(|| Error::malformed(format!("line {} has invalid syntax", index + 1)))?;
    }
    if text.contains("\ncreator: callgrind") && !text.contains("\ntotals:") || !text.ends_with('\n')
    {
        return Err(Error::Truncated("its costs"));
    }
    if parser.event_column.is_none() {
        return Err(Error::malformed("it has no `events:` line"));
    }

    let previous_total = context.aggregator.profile.total_cost;
    let aggregator = &mut *context.aggregator;
    let to_sampled_function = |function: &CallgrindFunctionKey| {
        let start = parser.functions.get(function).and_then(|costs| costs.start_line);
        SampledFunction { symbol: function.0.into(), start: function.1.zip(start) }
    };
    let to_exact_cost = |cost| Cost { weight: cost, samples: cost };
    for (function, costs) in &parser.functions {
        let caller = aggregator.intern_function(&to_sampled_function(function));
        for (&position, &cost) in &costs.lines {
            let frame = StackFrame { function: caller, position, is_inlined: false };
            aggregator.add_stack(&[frame], to_exact_cost(cost));
            aggregator.add_unsized_line_samples(&frame, cost);
        }
        for ((position, callee, is_nested), &cost) in &costs.calls {
            let callee = Some(aggregator.intern_function(&to_sampled_function(callee)));
            let cost = aggregator.apply_file_weight(to_exact_cost(cost));
            let profile = &mut aggregator.profile;
            if !is_nested {
                profile.functions[caller].1.total_cost += cost;
            }
            if let Some(position) = position.filter(|position| position.line > 0) {
                *profile.calls.entry(CallSite { position, caller, callee }).or_default() += cost;
                profile.lines.entry((position.file, position.line)).or_default().total_cost += cost;
            }
        }
    }
    let summary_total =
        previous_total + aggregator.apply_file_weight(to_exact_cost(parser.summary_cost));
    aggregator.profile.total_cost = aggregator.profile.total_cost.max(summary_total);
    aggregator.profile.has_stacks = true;
    Ok(())
}
