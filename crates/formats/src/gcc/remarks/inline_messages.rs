//! Parses the messages of GCC's inliners.

use hotlens_engine::model::function::Position;

use super::{InlineEvent, InlineEventKind};

/// A function as GCC prints it: `name/order`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct CgraphNode<'a> {
    pub name: &'a str,
    pub order: u32,
}

pub(super) struct InlineMessage<'a> {
    pub caller: CgraphNode<'a>,
    pub callee: CgraphNode<'a>,
    kind: InlineEventKind,
}

/// Parses the node at the start of `text`, and returns it with the remaining text.
pub(super) fn parse_node(text: &str) -> Option<(CgraphNode<'_>, &str)> {
    text.match_indices('/').find_map(|(slash, _)| {
        let after = &text[slash + 1..];
        let (digits, rest) = after.split_at(after.bytes().take_while(u8::is_ascii_digit).count());
        Some((CgraphNode { name: &text[..slash], order: digits.parse().ok()? }, rest))
    })
}

/// Strips the suffixes that GCC appends to the name of a clone or a split part.
pub(super) fn strip_clone_suffix(symbol: &str) -> &str {
    const SUFFIXES: [&str; 6] =
        [".part", ".isra", ".constprop", ".cold", ".lto_priv", ".localalias"];
    &symbol
        [..SUFFIXES.iter().filter_map(|suffix| symbol.find(suffix)).min().unwrap_or(symbol.len())]
}

/// Returns whether `text` starts like a message that [`InlineMessage::parse`] should accept.
pub(super) fn is_inline_decision(text: &str) -> bool {
    const PREFIXES: [&str; 4] =
        ["not inlinable: ", "will not early inline: ", "Inlining ", "Inlined "];
    let text = text.trim_ascii_start();
    PREFIXES.iter().any(|prefix| text.starts_with(prefix)) && !text.contains(" calls, eliminated ")
}

impl<'a> InlineMessage<'a> {
    pub fn parse(text: &'a str) -> Option<InlineMessage<'a>> {
        let text = text.trim_ascii();
        if let Some(rest) =
            text.strip_prefix("not inlinable: ").or(text.strip_prefix("will not early inline: "))
        {
            let (caller, rest) = parse_node(rest)?;
            let (callee, rest) =
                parse_node(rest.trim_ascii_start().strip_prefix("->")?.trim_ascii_start())?;
            return Some(InlineMessage {
                caller,
                callee,
                kind: InlineEventKind::Missed(rest.strip_prefix(", ")?.into()),
            });
        }
        let (callee, rest) =
            parse_node(text.strip_prefix("Inlining ").or(text.strip_prefix("Inlined "))?)?;
        let (is_copied, rest) = rest
            .strip_prefix(" to ")
            .map(|rest| (true, rest))
            .or(rest.strip_prefix(" into ").map(|rest| (false, rest)))?;
        let (caller, rest) = parse_node(rest)?;
        let kind = if is_copied {
            InlineEventKind::Copied
        } else {
            InlineEventKind::Selected { is_forced: rest.contains("always_inline") }
        };
        Some(InlineMessage { caller, callee, kind })
    }

    pub fn into_event(
        self,
        position: Option<Position>,
        is_early: bool,
        symbol: impl Fn(CgraphNode) -> String,
    ) -> InlineEvent {
        let [caller, callee] =
            [self.caller, self.callee].map(|node| strip_clone_suffix(&symbol(node)).into());
        // A `.part` clone is called from the function it was split from. That call is not in the
        // source.
        let calls_split_part = symbol(self.callee).contains(".part");
        InlineEvent {
            position: if calls_split_part { None } else { position },
            caller,
            callee: if calls_split_part { String::new() } else { callee },
            is_early,
            kind: self.kind,
        }
    }
}
