//! Numbered metadata: debug locations, branch weights and entry counts.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::lexer::{
    get_item_value, parse_integer, parse_node_id, parse_quoted, split_group, split_items, unescape,
};

/// Lexical blocks nest as deep as the source does. A greater depth indicates a cycle.
const MAX_SCOPE_DEPTH: usize = 10_000;

#[derive(Default)]
pub struct Metadata<'a> {
    nodes: FxHashMap<u32, &'a str>,
    files: Vec<u32>,
    compile_unit: &'a str,
}

#[derive(Debug, Clone, Copy)]
pub struct DebugLocation {
    /// The `DIFile` node.
    pub file: u32,
    pub line: u32,
    pub column: u32,
    /// Distinguishes the blocks and calls on one line.
    pub discriminator: u32,
    pub subprogram: u32,
    /// The location of the call that this code was inlined at.
    pub inlined_at: Option<u32>,
}

pub struct Subprogram<'a> {
    /// The source name. For Rust it includes the generic arguments.
    pub name: &'a str,
    /// The linkage name, escaped as function names are.
    pub symbol: &'a str,
    pub file: Option<u32>,
    pub line: u32,
    pub is_artificial: bool,
}

impl<'a> Metadata<'a> {
    /// Adds the node of a line such as `!7 = distinct !DILocation(...)`. Returns whether `line`
    /// defines a node.
    pub(super) fn add_node(&mut self, line: &'a str) -> bool {
        let Some((id, (_, value))) = parse_node_id(line).zip(line.split_once('=')) else {
            return false;
        };
        let value = value.trim_ascii_start().trim_start_matches("distinct ");
        if value.starts_with("!DIFile(") {
            self.files.push(id);
        }
        if value.starts_with("!DICompileUnit(") {
            self.compile_unit = value;
        }
        self.nodes.insert(id, value);
        true
    }

    /// Returns the kind and the `name: value` fields of the specialized node `id`.
    fn parse_fields(
        &self,
        id: u32,
    ) -> Option<(&'a str, impl Iterator<Item = (&'a str, &'a str)> + use<'a>)> {
        let (kind, list) = self.nodes.get(&id)?.split_once('(')?;
        let fields =
            split_items(&list[..list.rfind(')')?]).filter_map(|field| field.split_once(": "));
        Some((kind, fields))
    }

    fn parse_tagged_tuple(
        &self,
        id: u32,
        tag: &str,
    ) -> Option<impl Iterator<Item = u64> + use<'a>> {
        let mut elements = split_items(split_group(self.nodes.get(&id)?.strip_prefix('!')?).0);
        let has_tag = parse_quoted(elements.next()?.strip_prefix('!')?)?.0 == tag;
        has_tag.then(|| elements.filter_map(|element| parse_integer(get_item_value(element))))
    }

    pub fn parse_branch_weights(&self, id: u32) -> Option<Vec<f64>> {
        // Weights are unsigned, but printed as signed 32-bit numbers.
        let unsigned =
            |weight: u64| if (weight as i64) < 0 { u64::from(weight as u32) } else { weight };
        Some(
            self.parse_tagged_tuple(id, "branch_weights")?
                .map(|weight| unsigned(weight) as f64)
                .collect(),
        )
    }

    pub fn parse_entry_count(&self, id: u32) -> Option<u64> {
        self.parse_tagged_tuple(id, "function_entry_count")?
            .next()
            .filter(|&count| count != u64::MAX)
    }

    pub fn parse_location(&self, id: u32) -> Option<DebugLocation> {
        let mut line = 0;
        let mut column = 0;
        let mut scope = None;
        let mut inlined_at = None;
        for (name, value) in self.parse_fields(id)?.1 {
            match name {
                "line" => line = value.parse().ok()?,
                "column" => column = value.parse().ok()?,
                "scope" => scope = parse_node_id(value),
                "inlinedAt" => inlined_at = parse_node_id(value),
                _ => {}
            }
        }
        let mut file = None;
        let mut discriminator = 0;
        for depth in 0..MAX_SCOPE_DEPTH {
            let current = scope.take()?;
            let (kind, fields) = self.parse_fields(current)?;
            let is_subprogram = kind == "!DISubprogram";
            for (name, value) in fields {
                match name {
                    "scope" => scope = parse_node_id(value),
                    "file" => file = file.or(parse_node_id(value)),
                    "discriminator" if depth == 0 => discriminator = value.parse().ok()?,
                    _ => {}
                }
                if is_subprogram && let Some(file) = file {
                    return Some(DebugLocation {
                        file,
                        line,
                        column,
                        discriminator,
                        subprogram: current,
                        inlined_at,
                    });
                }
            }
        }
        None
    }

    pub fn parse_subprogram(&self, id: u32) -> Option<Subprogram<'a>> {
        let mut subprogram =
            Subprogram { name: "", symbol: "", file: None, line: 0, is_artificial: false };
        for (name, value) in self.parse_fields(id)?.1 {
            match name {
                "name" => {
                    subprogram.name = parse_quoted(value)?.0;
                    subprogram.symbol = subprogram.name;
                }
                "linkageName" => subprogram.symbol = parse_quoted(value)?.0,
                "file" => subprogram.file = parse_node_id(value),
                "line" => subprogram.line = value.parse().ok()?,
                "flags" => {
                    subprogram.is_artificial =
                        value.contains("DIFlagArtificial") || value.contains("DIFlagThunk")
                }
                _ => {}
            }
        }
        Some(subprogram)
    }

    pub fn is_rust(&self) -> bool {
        self.compile_unit.contains("DW_LANG_Rust")
    }

    pub fn is_optimized(&self) -> bool {
        self.compile_unit.contains("isOptimized: true")
    }

    /// Returns the compiler's name and version.
    pub fn parse_producer(&self) -> Option<String> {
        Some(unescape(parse_quoted(self.compile_unit.split_once("producer: ")?.1)?.0).into_owned())
    }

    /// Iterates over the file nodes, each with its file name joined to its directory.
    pub fn iter_files(&self) -> impl Iterator<Item = (u32, String)> {
        self.files.iter().filter_map(|&id| Some((id, self.parse_file_path(id)?)))
    }

    fn parse_file_path(&self, id: u32) -> Option<String> {
        let field = |key| {
            let (_, value) = self.parse_fields(id)?.1.find(|&(name, _)| name == key)?;
            Some(unescape(parse_quoted(value)?.0))
        };
        Some(
            Path::new(&*field("directory")?)
                .join(&*field("filename")?)
                .to_string_lossy()
                .into_owned(),
        )
    }
}
