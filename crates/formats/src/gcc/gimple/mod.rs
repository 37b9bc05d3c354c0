//! Parses the function bodies in a GIMPLE dump made with `-blocks-lineno-asmname`.

pub mod statement;
pub mod symbols;

use memchr::memmem;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use self::statement::GimpleStatement;
use super::{ENTRY_BLOCK, EXIT_BLOCK, GccVersion, GcovArc};
use crate::{Error, Result};

/// The first version whose messages identify a function by `cgraph_uid` instead of `symbol_order`.
const MIN_VERSION_WITH_UID_NAMES: GccVersion = 1500;

pub struct GimpleFunction<'a> {
    pub symbol: &'a str,
    /// Qualified, and without parameters.
    pub name: &'a str,
    /// GCC's messages append `order` or `uid` to the name, depending on the version.
    order: u32,
    uid: u32,
    pub attributes: &'a str,
    /// In dump order. The first is the entry block.
    pub blocks: Vec<GimpleBlock<'a>>,
    /// Grouped by block, in GCC's order. Without `-details` they have no flags.
    pub arcs: Vec<GcovArc>,
    pub is_instrumented: bool,
    /// The source and target block of each counter's arc.
    pub counters: Vec<(u32, u32)>,
}

pub struct GimpleBlock<'a> {
    pub number: u32,
    pub phis: Vec<&'a str>,
    pub statements: Vec<GimpleStatement<'a>>,
    pub arcs: std::ops::Range<usize>,
}

/// Splits a dump into the sections that start with `;; Function`.
fn split_sections(text: &str) -> Vec<&str> {
    let starts: Vec<usize> = memmem::find_iter(text.as_bytes(), "\n;; Function ").collect();
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    starts.iter().zip(ends).map(|(&start, end)| &text[start + 1..end]).collect()
}

pub fn parse_functions(text: &str) -> Result<Vec<GimpleFunction<'_>>> {
    split_sections(text)
        .into_par_iter()
        .filter_map(|section| GimpleFunction::parse(section).transpose())
        .collect()
}

/// Iterates over each function's number in GCC's messages and its symbol.
pub(super) fn iter_symbol_orders(
    text: &str,
    version: GccVersion,
) -> impl Iterator<Item = (u32, &str)> {
    let number = move |body: &GimpleFunction| {
        if version >= MIN_VERSION_WITH_UID_NAMES { body.uid } else { body.order }
    };
    split_sections(text)
        .into_iter()
        .filter_map(GimpleFunction::parse_header)
        .map(move |body| (number(&body), body.symbol))
}

fn parse_block_number(block: &str) -> Option<u32> {
    match block {
        "ENTRY" => Some(ENTRY_BLOCK),
        "EXIT" => Some(EXIT_BLOCK),
        _ => block.parse().ok(),
    }
}

/// Parses the block numbers of `3 to 5`, and ignores any following text.
fn parse_arc_endpoints(arc: &str) -> Option<(u32, u32)> {
    let (from, rest) = arc.split_once(" to ")?;
    Some((from.parse().ok()?, rest.split(' ').next()?.parse().ok()?))
}

impl<'a> GimpleFunction<'a> {
    pub fn has_attribute(&self, name: &str) -> bool {
        let mut words = self.attributes.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.any(|word| word.trim_matches('_') == name)
    }

    fn parse_header(section: &'a str) -> Option<GimpleFunction<'a>> {
        let (names, numbers) =
            section.lines().next()?.strip_prefix(";; Function ")?.rsplit_once(", funcdef_no=")?;
        let (name, symbol) = names.rsplit_once(" (")?;
        let number = |key| numbers.split_once(key)?.1.split([',', ')']).next()?.parse().ok();
        let symbol = symbol.trim_start_matches('*');
        Some(GimpleFunction {
            symbol,
            name,
            order: number("symbol_order=")?,
            uid: number("cgraph_uid=")?,
            attributes: "",
            blocks: Vec::new(),
            arcs: Vec::new(),
            is_instrumented: false,
            counters: Vec::new(),
        })
    }

    /// Returns `None` if the section has no function body.
    fn parse(section: &'a str) -> Result<Option<GimpleFunction<'a>>> {
        let Some((mut body, body_start)) =
            GimpleFunction::parse_header(section).zip(memmem::find(section.as_bytes(), b"\n{\n"))
        else {
            return Ok(None);
        };
        let (preamble, rest) = section.split_at(body_start);
        let body_length =
            memmem::find(rest.as_bytes(), b"\n}\n").ok_or(Error::Truncated("a function"))?;
        body.attributes = preamble
            .lines()
            .nth_back(1)
            .filter(|line| line.starts_with("__attribute__"))
            .unwrap_or_default();
        body.is_instrumented = preamble.contains(" instrumentation edges\n");
        body.read_blocks(&rest[..body_length]).ok_or_else(|| {
            Error::malformed(format!("a block header in `{}` has no valid number", body.symbol))
        })?;
        if body.is_instrumented {
            let trailer = rest[body_length..]
                .lines()
                .take_while(|line| !line.ends_with("edges instrumented"));
            body.counters = trailer
                .filter_map(|line| parse_arc_endpoints(line.strip_prefix("Edge ")?))
                .collect();
            let spanning_tree = preamble.lines().filter_map(|line| {
                parse_arc_endpoints(line.strip_suffix(" put to tree")?.split_once(" edge ")?.1)
            });
            let solvable_arcs: FxHashSet<_> =
                spanning_tree.chain(body.counters.iter().copied()).collect();
            for arc in &mut body.arcs {
                arc.is_ignored = !solvable_arcs.contains(&(arc.from, arc.to));
            }
        }
        Ok((!body.blocks.is_empty()).then_some(body))
    }

    fn read_blocks(&mut self, text: &'a str) -> Option<()> {
        let mut is_successor = false;
        let mut entry_arcs = Vec::new();
        for line in text.lines() {
            let Some(comment) = line.strip_prefix(";;").map(str::trim_ascii_start) else {
                if let Some(block) = self.blocks.last_mut() {
                    block.phis.extend(line.strip_prefix("  # ").filter(|phi| phi.ends_with(")>")));
                    block.statements.extend(GimpleStatement::parse(line));
                }
                continue;
            };
            if let Some(rest) = comment.strip_prefix("basic block ") {
                let number = rest.split(',').next()?.parse().ok()?;
                self.blocks.push(GimpleBlock {
                    number,
                    phis: Vec::new(),
                    statements: Vec::new(),
                    arcs: self.arcs.len()..self.arcs.len(),
                });
                is_successor = false;
                continue;
            }
            is_successor |= comment.starts_with("succ:");
            let list =
                comment.trim_start_matches("succ:").trim_start_matches("pred:").trim_ascii_start();
            let (neighbor, flags) = list.split_once(' ').unwrap_or((list, ""));
            let (Some(neighbor), Some(block)) =
                (parse_block_number(neighbor), self.blocks.last_mut())
            else {
                continue;
            };
            if is_successor {
                self.arcs.push(parse_arc(block.number, neighbor, flags));
                block.arcs.end += 1;
            } else if neighbor == ENTRY_BLOCK {
                entry_arcs.push(parse_arc(ENTRY_BLOCK, block.number, flags));
            }
        }
        self.arcs.extend(entry_arcs);
        Some(())
    }
}

fn parse_arc(from: u32, to: u32, flags: &str) -> GcovArc {
    GcovArc {
        from,
        to,
        is_fake: flags.contains("(FAKE") || flags.contains(",FAKE"),
        is_ignored: false,
    }
}
