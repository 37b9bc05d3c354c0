//! Parses GCC's symbol table and the function declarations in its early debug information.

use hotlens_engine::model::function::Linkage;
use rustc_hash::FxHashMap;

use super::statement::GimpleLocation;

#[derive(Debug, Clone, Copy, Default)]
pub struct GccSymbol<'a> {
    pub order: u32,
    visibility: &'a str,
    pub is_address_taken: bool,
    pub is_interposable: bool,
    /// The function's ID in a `.gcda` file.
    pub ident: Option<u32>,
}

impl GccSymbol<'_> {
    pub fn get_linkage(&self) -> Linkage {
        let has_flag = |word: &str| self.visibility.split(' ').any(|flag| flag == word);
        if has_flag("comdat") || has_flag("external") {
            Linkage::LinkOnce
        } else if has_flag("public") {
            Linkage::External
        } else {
            Linkage::Internal
        }
    }
}

/// The symbol table at the end of an IPA pass's dump. It omits functions that were inlined into all
/// callers.
pub struct GccSymbolTable<'a>(pub FxHashMap<&'a str, GccSymbol<'a>>);

impl<'a> GccSymbolTable<'a> {
    pub fn parse(dump: &'a str) -> GccSymbolTable<'a> {
        let start =
            memchr::memmem::rfind(dump.as_bytes(), b"Symbol table:\n").unwrap_or(dump.len());
        let mut symbols = FxHashMap::<&str, GccSymbol>::default();
        let mut current = "";
        for line in dump[start..].lines().take_while(|line| !line.starts_with(";; Function")) {
            let Some(field) = line.strip_prefix("  ") else {
                let header = line.split(' ').next().and_then(|word| word.rsplit_once('/'));
                if let Some((name, order)) =
                    header.and_then(|(name, order)| Some((name, order.parse().ok()?)))
                {
                    current = name.trim_start_matches('*');
                    symbols.insert(current, GccSymbol { order, ..GccSymbol::default() });
                }
                continue;
            };
            let Some(symbol) = symbols.get_mut(current) else { continue };
            match field.split_once(": ").unwrap_or((field, "")) {
                ("Visibility", words) => symbol.visibility = words,
                ("Profile id", ident) => symbol.ident = ident.parse().ok(),
                ("Availability", availability) => {
                    symbol.is_interposable = availability == "overwritable"
                }
                ("Address is taken.", _) => symbol.is_address_taken = true,
                _ => {}
            }
        }
        GccSymbolTable(symbols)
    }

    pub fn iter_orders(&self) -> impl Iterator<Item = (u32, &'a str)> {
        self.0.iter().map(|(&name, symbol)| (symbol.order, name))
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Declaration<'a> {
    /// Unqualified.
    pub name: &'a str,
    pub file: &'a str,
    pub line: u32,
    pub is_external: bool,
    pub is_inline: bool,
    pub is_artificial: bool,
}

/// The functions in `-fdump-earlydebug`, sorted by file and line.
pub struct Declarations<'a>(Vec<Declaration<'a>>);

impl<'a> Declarations<'a> {
    pub fn parse(dump: &'a str) -> Declarations<'a> {
        let entries = dump.split(": DW_TAG_").filter(|entry| entry.starts_with("subprogram"));
        let declaration = |entry: &'a str| {
            let mut declaration = Declaration::default();
            let unquote = |value: &'a str| {
                value
                    .strip_prefix('"')
                    .and_then(|value| value.rsplit_once('"'))
                    .map_or("", |parts| parts.0)
            };
            for (key, value) in
                entry.lines().filter_map(|line| line.trim_ascii_start().split_once(": "))
            {
                match key {
                    "DW_AT_name" => declaration.name = unquote(value),
                    "DW_AT_decl_file" => declaration.file = unquote(value),
                    "DW_AT_decl_line" => declaration.line = value.parse().unwrap_or(0),
                    "DW_AT_external" => declaration.is_external = true,
                    "DW_AT_artificial" => declaration.is_artificial = true,
                    "DW_AT_inline" => declaration.is_inline = matches!(value, "2" | "3"),
                    _ => {}
                }
            }
            declaration
        };
        let mut parsed: Vec<_> = entries
            .map(declaration)
            .filter(|parsed| parsed.line > 0 && !parsed.is_artificial)
            .collect();
        parsed.sort_by_key(|parsed| (parsed.file, parsed.line));
        Declarations(parsed)
    }

    /// Returns the nearest declaration of `qualified_name` at or before `location`. The lookup is
    /// by name, because the dump has no symbol for local C++ functions.
    pub fn find_declaration(
        &self,
        qualified_name: &str,
        location: GimpleLocation,
    ) -> Option<&Declaration<'a>> {
        /// Local classes and macros can declare other functions in between.
        const MAX_SKIPPED_DECLARATIONS: usize = 256;
        let preceding = &self.0[..self.0.partition_point(|candidate| {
            (candidate.file, candidate.line) <= (location.file, location.line)
        })];
        let matches_name = |candidate: &&Declaration| {
            let stem = if candidate.name.starts_with("operator") {
                "operator"
            } else {
                candidate.name.split('<').next().unwrap_or_default()
            };
            qualified_name.match_indices(stem).any(|(start, _)| {
                let scope = &qualified_name[..start];
                let rest = &qualified_name[start + stem.len()..];
                (scope.is_empty() || scope.ends_with("::"))
                    && (rest.is_empty()
                        || rest.starts_with(['<', '[']) && !rest.ends_with(char::is_alphanumeric)
                        || stem == "operator")
            })
        };
        preceding
            .iter()
            .rev()
            .take(MAX_SKIPPED_DECLARATIONS)
            .take_while(|candidate| candidate.file == location.file)
            .find(matches_name)
    }
}
