//! Parses one GIMPLE statement.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GimpleLocation<'a> {
    pub file: &'a str,
    pub line: u32,
    pub column: u32,
    /// From GCC 13 on, distinguishes the blocks and calls on one line.
    pub discriminator: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum StatementKind<'a> {
    /// `BEGIN_STMT`: the start of a source statement. It remains even if the statement's code is
    /// removed.
    BeginStatement,
    /// The body of an inlined function starts here.
    InlineEntry(&'a str),
    /// For an indirect call, the name is that of the function pointer.
    Call(&'a str),
    /// A builtin or internal function, which has call syntax but is expanded inline.
    Builtin(&'a str),
    Store,
    Conditional,
    Switch,
    Jump,
    ComputedJump,
    Return,
    /// `resx`: resumes the propagation of an exception.
    Resume,
    Prediction,
    Other,
}

#[derive(Debug, Clone, Copy)]
pub struct GimpleStatement<'a> {
    pub kind: StatementKind<'a>,
    pub location: Option<GimpleLocation<'a>>,
    pub text: &'a str,
}

/// Parses the first `FILE:LINE:COLUMN` whose following text `is_valid_suffix` accepts, and returns
/// that text too. A path can contain any characters.
pub(crate) fn parse_location(
    text: &str,
    is_valid_suffix: impl Fn(&str) -> bool,
) -> Option<(GimpleLocation<'_>, &str)> {
    fn split_number(text: &str) -> Option<(u32, &str)> {
        let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        Some((digits.parse().ok()?, rest))
    }
    memchr::memchr_iter(b':', text.as_bytes()).find_map(|colon| {
        let (line, rest) = split_number(&text[colon + 1..])?;
        let (column, rest) = split_number(rest.strip_prefix(':')?)?;
        let (discriminator, rest) =
            rest.strip_prefix(" discrim ").map_or(Some((0, rest)), split_number)?;
        is_valid_suffix(rest)
            .then_some((GimpleLocation { file: &text[..colon], line, column, discriminator }, rest))
    })
}

fn parse_leading_location(text: &str) -> Option<(GimpleLocation<'_>, &str)> {
    let (location, rest) = parse_location(text.strip_prefix('[')?, |rest| rest.starts_with("] "))?;
    Some((location, &rest[2..]))
}

/// Strips all leading locations. An operand has one for each nesting level.
pub fn strip_locations(mut text: &str) -> &str {
    while let Some((_, rest)) = parse_leading_location(text) {
        text = rest;
    }
    text
}

impl<'a> GimpleStatement<'a> {
    /// Returns `None` for a line without code or useful information, such as a label or a clobber.
    pub fn parse(line: &'a str) -> Option<GimpleStatement<'a>> {
        let line = line.strip_prefix("  ").filter(|line| !line.starts_with(' '))?;
        let (location, text) = parse_leading_location(line)
            .map_or((None, line), |(location, text)| (Some(location), text));
        let kind = if let Some(marker) = text.strip_prefix("# DEBUG ") {
            match marker {
                "BEGIN_STMT" => StatementKind::BeginStatement,
                _ => StatementKind::InlineEntry(marker.strip_prefix("INLINE_ENTRY ")?),
            }
        } else {
            match text.split([' ', ';']).next()? {
                "#" | "else" => return None,
                "if" => StatementKind::Conditional,
                "switch" => StatementKind::Switch,
                "goto" if text.starts_with("goto <bb") => StatementKind::Jump,
                "goto" => StatementKind::ComputedJump,
                "return" => StatementKind::Return,
                "resx" => StatementKind::Resume,
                "//" => StatementKind::Prediction,
                _ => classify_assignment(text)?,
            }
        };
        Some(GimpleStatement {
            kind,
            location: location.filter(|location| location.line > 0),
            text,
        })
    }

    /// Returns whether the statement makes its source line executable.
    pub fn is_code(&self) -> bool {
        !matches!(
            self.kind,
            StatementKind::BeginStatement
                | StatementKind::InlineEntry(_)
                | StatementKind::Prediction
                | StatementKind::Resume
        )
    }

    /// Returns the number of arguments of a call.
    pub fn count_arguments(&self) -> u32 {
        let list = self.text.split_once(" (").map_or("", |(_, list)| list);
        let outside_strings = list.split('"').step_by(2);
        u32::from(!list.starts_with(')'))
            + outside_strings.map(|part| part.matches(", ").count() as u32).sum::<u32>()
    }

    /// Returns the left operand, operator and right operand of a conditional.
    pub fn parse_comparison(&self) -> Option<[&'a str; 3]> {
        let mut words = self.text.strip_prefix("if (")?.strip_suffix(')')?.splitn(3, ' ');
        Some([words.next()?, words.next()?, words.next()?])
    }

    /// Returns the operand of a `switch`.
    pub fn parse_switch_operand(&self) -> Option<&'a str> {
        Some(self.text.strip_prefix("switch (")?.split_once(") <")?.0)
    }

    /// Returns the operand of a `return`, if it has one.
    pub fn parse_return_operand(&self) -> Option<&'a str> {
        Some(self.text.strip_prefix("return ")?.trim_end_matches(';'))
    }

    /// Returns the block number of a `goto`.
    pub fn parse_jump_target(&self) -> Option<u32> {
        self.text.strip_prefix("goto <bb ")?.split_once('>')?.0.parse().ok()
    }

    /// For a call of `__builtin_expect`, returns the defined SSA name and whether the expected
    /// value is nonzero.
    pub fn parse_builtin_expect(&self) -> Option<(&'a str, bool)> {
        if self.kind != StatementKind::Builtin("__builtin_expect") {
            return None;
        }
        let (name, call) = split_assignment(self.text)?;
        Some((name, call.split(", ").nth(1)?.trim_end_matches([')', ';']) != "0"))
    }
}

/// Parses an expression of the form `PHI <0(2), i_7(11)>` into each value and the number of its
/// predecessor block.
pub fn parse_phi_operands(text: &str) -> Option<impl Iterator<Item = (&str, u32)>> {
    let list = text.strip_prefix("PHI <")?.trim_end_matches('>');
    Some(list.split(", ").filter_map(|item| {
        let (value, number) = strip_locations(item).strip_suffix(')')?.rsplit_once('(')?;
        Some((value, number.parse().ok()?))
    }))
}

pub fn split_assignment(text: &str) -> Option<(&str, &str)> {
    let (target, rest) = text.split_once(" =").filter(|(target, _)| !target.contains('"'))?;
    Some((target, rest.trim_start_matches("{v}").strip_prefix(' ')?))
}

/// Returns whether `name` is an SSA name, such as `_3` or `size_12(D)`.
pub fn is_ssa_name(name: &str) -> bool {
    let name = name.trim_end_matches("(ab)").trim_end_matches("(D)");
    name.rsplit_once('_').is_some_and(|(stem, version)| {
        version.parse::<u32>().is_ok() && !stem.contains([' ', '*', '>', '[', '&'])
    })
}

fn classify_assignment(text: &str) -> Option<StatementKind<'_>> {
    let assignment = split_assignment(text);
    let value = assignment.map_or(text, |(_, value)| value);
    if value.starts_with("{CLOBBER")
        || value.starts_with(".DEFERRED_INIT")
        || text.starts_with("GIMPLE_NOP")
    {
        return None;
    }
    if value.starts_with("OBJ_TYPE_REF(") {
        return Some(StatementKind::Call("_0"));
    }
    // A name from an `asm` label has a leading `*`.
    let callee = value
        .split_once(' ')
        .filter(|(_, rest)| rest.starts_with('('))
        .map(|(name, _)| name.trim_start_matches('*'))
        .filter(|name| !name.starts_with(['(', '"', '&', '{']) && !name.contains('['));
    let is_builtin = |name: &str| {
        [".", "__builtin_", "__atomic_", "__sync_"].iter().any(|prefix| name.starts_with(prefix))
    };
    Some(match callee {
        Some(name) if is_builtin(name) => StatementKind::Builtin(name),
        Some(name) => StatementKind::Call(name),
        None if assignment.is_some_and(|(target, _)| !is_ssa_name(target)) => StatementKind::Store,
        None => StatementKind::Other,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_delimiters_inside_strings_and_paths() {
        let statement = GimpleStatement::parse(
            "  [é [1]/a:b.c:7:9 discrim 2] puts ([é [1]/a:b.c:7:14] \"x = y (z), w\");",
        )
        .unwrap();
        assert_eq!(
            statement.location,
            Some(GimpleLocation { file: "é [1]/a:b.c", line: 7, column: 9, discriminator: 2 })
        );
        assert_eq!((statement.kind, statement.count_arguments()), (StatementKind::Call("puts"), 1));
        let kind = |line| GimpleStatement::parse(line).map(|statement| statement.kind);
        assert_eq!(kind("  [a.c:1:2] [a.c:1:1] p_3(D)->x_1 = 0;"), Some(StatementKind::Store));
        assert_eq!(kind("  [a.c:1:2] _2 = (long int) _1;"), Some(StatementKind::Other));
        assert_eq!(kind("  s_26 = fp.0_12 (s_14);"), Some(StatementKind::Call("fp.0_12")));
        assert_eq!(kind("  v ={v} {CLOBBER(eos)};"), None);
    }
}
