//! Parses one IR instruction. Its operands are parsed on demand.

use super::lexer::{
    find_attachment, get_item_value, iter_unquoted_bytes, parse_integer, parse_local_name,
    parse_name, split_group, split_items, split_words,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Opcode {
    Call,
    Invoke,
    Store,
    Compare,
    Select,
    /// Generates no code: a phi or a bitcast.
    NoOp,
    Alloca,
    /// Hoisted freely, with its debug location: an address computation or a freeze.
    Hoistable,
    LandingPad,
    Extend,
    Xor,
    /// Only moves data: a load, `extractvalue` or `insertvalue`.
    Move,
    Jump,
    Branch,
    Switch,
    ComputedJump,
    Return,
    Unreachable,
    Resume,
    /// Any other instruction that ends a block.
    OtherTerminator,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IrCallee<'a> {
    Direct(&'a str),
    Intrinsic(&'a str),
    Indirect,
}

#[derive(Debug, Clone, Copy)]
pub struct IrInstruction<'a> {
    pub opcode: Opcode,
    /// The opcode's keyword in the IR.
    pub mnemonic: &'a str,
    /// The name of the value that it defines, or an empty string.
    pub result: &'a str,
    /// The metadata node of its debug location.
    pub location: Option<u32>,
    /// The text after the opcode. For a call, it starts at the callee.
    pub operands: &'a str,
}

/// The parts of an `icmp` or `fcmp`.
pub struct IrComparison<'a> {
    pub predicate: &'a str,
    pub operand_type: &'a str,
    pub right: &'a str,
}

impl<'a> IrInstruction<'a> {
    pub(super) fn parse(statement: &'a str) -> IrInstruction<'a> {
        let (result, rest) = match statement.strip_prefix('%').and_then(parse_name) {
            Some((name, rest)) => (name, rest.trim_ascii_start().trim_start_matches('=')),
            None => ("", statement),
        };
        let first_word = |text: &'a str| parse_name(text.trim_ascii_start()).unwrap_or_default();
        let (mut word, mut operands) = first_word(rest);
        if matches!(word, "tail" | "musttail" | "notail") {
            (word, operands) = first_word(operands);
        }
        let opcode = match word {
            "call" => Opcode::Call,
            "invoke" => Opcode::Invoke,
            "store" | "atomicrmw" | "cmpxchg" => Opcode::Store,
            "icmp" | "fcmp" => Opcode::Compare,
            "select" => Opcode::Select,
            "phi" | "bitcast" => Opcode::NoOp,
            "alloca" => Opcode::Alloca,
            "getelementptr" | "freeze" => Opcode::Hoistable,
            "landingpad" | "cleanuppad" | "catchpad" => Opcode::LandingPad,
            "zext" | "sext" => Opcode::Extend,
            "xor" => Opcode::Xor,
            "load" | "extractvalue" | "insertvalue" => Opcode::Move,
            "br" if first_word(operands).0 == "label" => Opcode::Jump,
            "br" => Opcode::Branch,
            "switch" => Opcode::Switch,
            "ret" => Opcode::Return,
            "unreachable" => Opcode::Unreachable,
            "resume" => Opcode::Resume,
            "indirectbr" => Opcode::ComputedJump,
            "callbr" | "catchswitch" | "catchret" | "cleanupret" => Opcode::OtherTerminator,
            _ => Opcode::Other,
        };
        let location = find_attachment(operands, "!dbg");
        if matches!(opcode, Opcode::Call | Opcode::Invoke) {
            operands = skip_to_callee(operands);
        }
        IrInstruction { opcode, mnemonic: word, result, location, operands }
    }

    pub fn is_terminator(&self) -> bool {
        use Opcode::*;
        matches!(
            self.opcode,
            Invoke
                | Jump
                | Branch
                | Switch
                | ComputedJump
                | Return
                | Unreachable
                | Resume
                | OtherTerminator
        )
    }

    /// Returns `None` for inline assembly, and for an instruction that is not a call.
    pub fn get_callee(&self) -> Option<IrCallee<'a>> {
        if !matches!(self.opcode, Opcode::Call | Opcode::Invoke)
            || self.operands.starts_with("asm ")
        {
            return None;
        }
        // Before opaque pointers, a callee of another type was wrapped in a cast.
        let cast =
            self.operands.strip_prefix("bitcast ").and_then(|cast| Some(&cast[cast.find('@')?..]));
        Some(match cast.unwrap_or(self.operands).strip_prefix('@').and_then(parse_name) {
            Some((name, _)) if name.starts_with("llvm.") => IrCallee::Intrinsic(name),
            Some((name, _)) => IrCallee::Direct(name),
            None => IrCallee::Indirect,
        })
    }

    pub fn get_direct_callee(&self) -> Option<&'a str> {
        match self.get_callee()? {
            IrCallee::Direct(name) => Some(name),
            _ => None,
        }
    }

    pub fn get_intrinsic_name(&self) -> Option<&'a str> {
        match self.get_callee()? {
            IrCallee::Intrinsic(name) => Some(name),
            _ => None,
        }
    }

    /// Returns whether this calls a function of the program or of a library, as opposed to an
    /// intrinsic or inline assembly.
    pub fn is_function_call(&self) -> bool {
        matches!(self.get_callee(), Some(IrCallee::Direct(_) | IrCallee::Indirect))
    }

    /// Returns whether this implements an operation of the source code, as opposed to a marker or
    /// other compiler scaffolding.
    pub fn is_code(&self) -> bool {
        const MARKERS: [&str; 7] = [
            "dbg.",
            "lifetime.",
            "instrprof.",
            "assume",
            "experimental.",
            "invariant.",
            "fake.use",
        ];
        match self.opcode {
            Opcode::NoOp
            | Opcode::Alloca
            | Opcode::LandingPad
            | Opcode::Resume
            | Opcode::Unreachable => false,
            _ => self
                .get_intrinsic_name()
                .is_none_or(|name| !MARKERS.iter().any(|marker| name[5..].starts_with(marker))),
        }
    }

    fn split_argument_list(&self) -> (&'a str, &'a str) {
        let after_cast = self.operands.strip_prefix("bitcast ").map(|cast| split_group(cast).1);
        let text = after_cast.unwrap_or(self.operands);
        let open = iter_unquoted_bytes(text).find(|&(_, byte, _)| byte == b'(');
        open.map_or(("", ""), |(start, ..)| split_group(&text[start..]))
    }

    /// Iterates over the arguments of a call, each with its type.
    pub fn iter_arguments(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        split_items(self.split_argument_list().0)
    }

    /// Iterates over the arguments of a call, without their types.
    pub fn iter_argument_values(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.iter_arguments().map(get_item_value)
    }

    pub fn get_integer_argument(&self, index: usize) -> Option<u64> {
        parse_integer(get_item_value(self.iter_arguments().nth(index)?))
    }

    /// Returns the global that argument `index` names, possibly inside a constant expression.
    pub fn get_global_argument(&self, index: usize) -> Option<&'a str> {
        Some(parse_name(self.iter_arguments().nth(index)?.split_once('@')?.1)?.0)
    }

    pub fn get_local_argument(&self, index: usize) -> Option<&'a str> {
        parse_local_name(get_item_value(self.iter_arguments().nth(index)?))
    }

    pub(super) fn get_text_after_arguments(&self) -> &'a str {
        self.split_argument_list().1
    }

    /// Returns the value of operand `index`, or an empty string.
    pub fn get_operand(&self, index: usize) -> &'a str {
        let item = split_items(self.operands).nth(index).unwrap_or_default();
        split_words(item).take_while(|&word| word != "to").last().unwrap_or_default()
    }

    /// Returns the first operand if it is a local value: a condition, or the source of an
    /// extension.
    pub fn get_first_local_operand(&self) -> Option<&'a str> {
        parse_local_name(self.get_operand(0))
    }

    /// Returns the second operand if it is a local value: the address of a load or a store, or the
    /// element count of an `alloca`.
    pub fn get_second_local_operand(&self) -> Option<&'a str> {
        parse_local_name(self.get_operand(1))
    }

    /// Iterates over the names of the globals among the operands.
    pub fn iter_globals(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let text = self.operands;
        text.match_indices('@')
            .filter_map(move |(offset, _)| Some(parse_name(&text[offset + 1..])?.0))
    }

    /// Returns the `!prof` metadata node.
    pub fn find_profile_node(&self) -> Option<u32> {
        find_attachment(self.operands, "!prof")
    }

    pub fn parse_comparison(&self) -> Option<IrComparison<'a>> {
        const FLAGS: [&str; 9] =
            ["samesign", "fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"];
        if self.opcode != Opcode::Compare {
            return None;
        }
        let mut operands = split_items(self.operands);
        let left: Vec<_> = split_words(operands.next()?).collect();
        Some(IrComparison {
            predicate: left.iter().find(|word| !FLAGS.contains(word))?,
            operand_type: left.iter().rev().nth(1)?,
            right: operands.next()?,
        })
    }

    /// Iterates over the incoming values of a phi, each with the name of its block.
    pub fn iter_phi_operands(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        split_items(self.operands).filter_map(|item| {
            let mut pair = split_items(split_group(get_item_value(item)).0);
            Some((pair.next()?, parse_local_name(pair.next()?)?))
        })
    }

    /// Returns whether this is a `getelementptr` with a variable index.
    pub fn has_variable_index(&self) -> bool {
        self.mnemonic == "getelementptr"
            && split_items(self.operands)
                .skip(2)
                .any(|index| get_item_value(index).starts_with('%'))
    }

    /// Returns the last index of a `getelementptr` or an `extractvalue`.
    pub fn get_last_index(&self) -> Option<&'a str> {
        split_items(self.operands)
            .take_while(|item| !item.starts_with('!'))
            .last()
            .map(get_item_value)
    }

    /// Iterates over the labels of a terminator, in order and with duplicates.
    pub(super) fn iter_labels(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let text = self.operands;
        let sigils = iter_unquoted_bytes(text).filter(move |&(offset, byte, _)| {
            byte == b'%' && text[..offset].trim_ascii_end().ends_with("label")
        });
        sigils.filter_map(move |(offset, ..)| parse_local_name(&text[offset..]))
    }

    /// Iterates over the case values of a switch, in the order of its labels after the default.
    pub fn iter_case_values(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let table =
            split_words(self.operands).find(|word| word.starts_with('[')).unwrap_or_default();
        split_words(split_group(table).0).filter_map(|word| word.strip_suffix(','))
    }
}

/// Skips a call's attributes and types. The callee is the first value with an argument list.
fn skip_to_callee(operands: &str) -> &str {
    let is_callee = |word: &&str| {
        word.starts_with('@')
            || word.starts_with('%') && word.ends_with([')', ','])
            || matches!(*word, "asm" | "bitcast")
    };
    split_words(operands)
        .find(is_callee)
        .map_or("", |word| &operands[word.as_ptr().addr() - operands.as_ptr().addr()..])
}
