//! Parses the textual IR of LLVM 14 to 23.
//!
//! The parser extracts functions, blocks and the few instructions that Hotlens needs. It does not
//! parse types and skips unknown syntax, which keeps it compatible across versions.

mod always_inline;
mod body;
mod instruction;
mod lexer;
mod metadata;

use hotlens_engine::model::function::{InlineAttribute, Linkage};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::always_inline::force_inlining;
pub use self::body::IrBody;
use self::body::split_definition;
pub use self::instruction::{IrCallee, IrComparison, IrInstruction, Opcode};
use self::lexer::{
    find_attachment, parse_integer, parse_name, parse_quoted, split_group, split_line, split_words,
    truncate_for_message,
};
pub use self::lexer::{parse_local_name, unescape, unescape_bytes};
pub use self::metadata::DebugLocation;
use self::metadata::Metadata;
use crate::{Error, Result};

pub struct IrModule<'a> {
    text: &'a str,
    pub functions: Vec<IrFunction<'a>>,
    pub metadata: Metadata<'a>,
    function_indices: FxHashMap<&'a str, usize>,
    /// The text after each global's `=`.
    globals: FxHashMap<&'a str, &'a str>,
    attribute_groups: FxHashMap<&'a str, IrAttributes<'a>>,
}

pub struct IrFunction<'a> {
    /// The name in the IR, without the sigil and quotes.
    pub name: &'a str,
    pub linkage: Linkage,
    /// Whether the linker may replace this definition with another.
    pub is_interposable: bool,
    /// Whether its unit may drop the definition if it is unused.
    pub is_discardable: bool,
    pub is_variadic: bool,
    pub attributes: IrAttributes<'a>,
    pub subprogram: Option<u32>,
    pub body: Option<IrBody<'a>>,
    /// The `!prof` metadata node.
    pub profile_node: Option<u32>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct IrAttributes<'a> {
    pub inline_attribute: InlineAttribute,
    /// The comma-separated `target-features`.
    pub features: &'a str,
    pub is_cold: bool,
    pub no_return: bool,
    pub no_unwind: bool,
    pub returns_twice: bool,
    pub is_optnone: bool,
    /// Whether an unused call may be deleted, because the function writes no memory or only
    /// allocates.
    pub is_removable: bool,
}

impl<'a> IrAttributes<'a> {
    fn add_attribute(&mut self, word: &'a str) {
        match word {
            "alwaysinline" => self.inline_attribute = InlineAttribute::Always,
            "noinline" => self.inline_attribute = InlineAttribute::Never,
            "inlinehint" if self.inline_attribute == InlineAttribute::None => {
                self.inline_attribute = InlineAttribute::Hint
            }
            _ => {}
        }
        if let Some(features) = word.strip_prefix("\"target-features\"=") {
            self.features = features.trim_matches('"');
        }
        self.is_cold |= word == "cold";
        self.no_return |= word == "noreturn";
        self.no_unwind |= word == "nounwind";
        self.returns_twice |= word == "returns_twice";
        self.is_optnone |= word == "optnone";
        self.is_removable |= matches!(word, "readnone" | "readonly" | "builtin" | "nobuiltin")
            || word.starts_with("allocsize")
            || word.starts_with("allockind")
            || word.starts_with("memory(") && !word.contains("write");
    }
}

impl<'a> IrModule<'a> {
    pub fn iter_definitions(&self) -> impl Iterator<Item = (&IrFunction<'a>, &IrBody<'a>)> {
        self.functions.iter().filter_map(|function| Some((function, function.body.as_ref()?)))
    }

    pub fn parse(text: &'a str) -> Result<IrModule<'a>> {
        let text = text.trim_start_matches('\u{feff}');
        let mut module = IrModule {
            text,
            functions: Vec::new(),
            metadata: Metadata::default(),
            function_indices: FxHashMap::default(),
            globals: FxHashMap::default(),
            attribute_groups: FxHashMap::default(),
        };
        let mut declarations = Vec::new();
        let mut is_recognized = false;
        let mut rest = text;
        while !rest.is_empty() {
            let (line, after) = split_line(rest);
            let line = line.trim_ascii();
            if line.starts_with("define ") {
                let (header, body, after) = split_definition(rest)?;
                declarations.push((header, Some(body)));
                rest = after;
                continue;
            }
            if line.starts_with("declare ") {
                declarations.push((line, None));
            } else {
                is_recognized |= module.read_top_level(line);
            }
            rest = after;
        }
        if !is_recognized && declarations.is_empty() {
            return Err(Error::WrongFormat("textual LLVM IR"));
        }
        let functions =
            declarations.into_par_iter().map(|(header, body)| module.parse_function(header, body));
        module.functions = functions.collect::<Result<_>>()?;
        for (index, IrFunction { name, .. }) in module.functions.iter().enumerate() {
            if module.function_indices.insert(name, index).is_some() {
                return Err(Error::malformed(format!(
                    "`@{}` is declared twice",
                    truncate_for_message(name)
                )));
            }
        }
        Ok(module)
    }

    /// Parses a line outside any function. Returns whether it is recognized as IR.
    fn read_top_level(&mut self, line: &'a str) -> bool {
        if line.starts_with('!') {
            self.metadata.add_node(line)
        } else if let Some((name, value)) = line.strip_prefix('@').and_then(parse_name) {
            self.globals.insert(name, value.trim_start_matches([' ', '=']));
            true
        } else if let Some((id, list)) =
            line.strip_prefix("attributes ").and_then(|definition| definition.split_once('='))
        {
            let mut attributes = IrAttributes::default();
            for word in split_words(list.trim_start_matches([' ', '{'])) {
                attributes.add_attribute(word);
            }
            self.attribute_groups.insert(id.trim(), attributes);
            true
        } else {
            line.starts_with("source_filename") || line.starts_with("target ")
        }
    }

    fn parse_function(&self, header: &'a str, body: Option<&'a str>) -> Result<IrFunction<'a>> {
        let unnamed =
            || Error::malformed(format!("`{}` has no function name", truncate_for_message(header)));
        let (before, named) = header.split_once('@').ok_or_else(unnamed)?;
        let (name, after) = parse_name(named).ok_or_else(unnamed)?;
        let (parameters, suffix) = split_group(after.trim_ascii_start());
        let linkage = split_words(before).find_map(|word| match word {
            "internal" | "private" => Some(Linkage::Internal),
            "linkonce" | "linkonce_odr" | "weak" | "weak_odr" | "available_externally" => {
                Some(Linkage::LinkOnce)
            }
            _ => None,
        });
        Ok(IrFunction {
            name,
            linkage: linkage.unwrap_or(Linkage::External),
            is_interposable: split_words(before).any(|word| matches!(word, "weak" | "linkonce")),
            is_discardable: linkage.is_some()
                && !split_words(before).any(|word| word.starts_with("weak")),
            is_variadic: parameters.ends_with("..."),
            attributes: self.parse_attributes(suffix),
            subprogram: find_attachment(suffix, "!dbg"),
            body: body.map(|body| IrBody::parse(name, parameters, body)).transpose()?,
            profile_node: find_attachment(suffix, "!prof"),
        })
    }

    /// Parses the attributes in the text after a parameter or argument list.
    fn parse_attributes(&self, suffix: &'a str) -> IrAttributes<'a> {
        let mut attributes = IrAttributes::default();
        for word in split_words(suffix) {
            match self.attribute_groups.get(word.trim_end_matches(',')) {
                Some(group) => attributes = *group,
                None => attributes.add_attribute(word),
            }
        }
        attributes
    }

    /// Returns the union of the attributes of `call` and of its callee. The inline attribute is
    /// that of the call only.
    pub fn get_call_attributes(&self, call: &IrInstruction<'a>) -> IrAttributes<'a> {
        let call_site = self.parse_attributes(call.get_text_after_arguments());
        let declared = call.get_direct_callee().and_then(|name| self.find_function(name));
        let callee =
            declared.map_or_else(IrAttributes::default, |index| self.functions[index].attributes);
        IrAttributes {
            is_cold: call_site.is_cold || callee.is_cold,
            no_return: call_site.no_return || callee.no_return,
            no_unwind: call_site.no_unwind || callee.no_unwind,
            returns_twice: call_site.returns_twice || callee.returns_twice,
            is_removable: call_site.is_removable || callee.is_removable,
            ..call_site
        }
    }

    /// Returns the globals that are referenced other than as the callee of a call.
    pub fn find_address_taken_globals(&self) -> FxHashSet<&'a str> {
        let text = self.text;
        let uses = memchr::memchr_iter(b'@', text.as_bytes())
            .filter_map(|offset| parse_name(&text[offset + 1..]));
        uses.filter(|(name, after)| !after.starts_with('(') && !name.starts_with("__prof"))
            .map(|(name, _)| name)
            .collect()
    }

    /// Returns the index of the function `name`, following an alias.
    pub fn find_function(&self, name: &str) -> Option<usize> {
        self.function_indices
            .get(name)
            .or_else(|| self.function_indices.get(self.find_aliasee(name)?))
            .copied()
    }

    /// Returns the name of the function that a call of `name` resolves to.
    pub fn resolve_alias<'s>(&'s self, name: &'s str) -> &'s str {
        self.find_function(name).map_or(name, |index| self.functions[index].name)
    }

    fn find_aliasee(&self, name: &str) -> Option<&'a str> {
        let value = self
            .globals
            .get(name)
            .filter(|value| split_words(value).any(|word| word == "alias"))?;
        Some(parse_name(value.split_once('@')?.1)?.0)
    }

    /// Returns the escaped text of the global string `name`.
    pub fn get_global_string(&self, name: &str) -> Option<&'a str> {
        let value = self.globals.get(name)?;
        Some(parse_quoted(&value[value.find(" c\"")? + 2..])?.0)
    }

    pub fn get_global_integer(&self, name: &str) -> Option<u64> {
        parse_integer(
            split_words(self.globals.get(name)?).skip_while(|&word| word != "i64").nth(1)?,
        )
    }
}
