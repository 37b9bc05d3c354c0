//! Adds `alwaysinline` to call sites in textual IR.

use super::IrModule;
use super::lexer::unescape;
use crate::Result;

/// Marks each direct call for whose callee, line and column `should_inline` returns true. Returns
/// `None` if no call matches.
pub fn force_inlining(
    text: &str,
    should_inline: impl Fn(&str, u32, u32) -> bool,
) -> Result<Option<String>> {
    let module = IrModule::parse(text)?;
    let bodies = module.functions.iter().filter_map(|function| function.body.as_ref());
    let ends = bodies.flat_map(|body| body.iter_instructions()).filter_map(|(_, call)| {
        let callee = unescape(module.resolve_alias(call.get_direct_callee()?));
        let location = module.metadata.parse_location(call.location?)?;
        let end = call.get_text_after_arguments().as_ptr().addr().checked_sub(text.as_ptr().addr());
        end.filter(|&end| {
            end <= text.len() && should_inline(&callee, location.line, location.column)
        })
    });
    let mut forced = String::new();
    let mut copied_length = 0;
    for end in ends {
        forced.extend([&text[copied_length..end], " alwaysinline"]);
        copied_length = end;
    }
    Ok((copied_length > 0).then(|| forced + &text[copied_length..]))
}
