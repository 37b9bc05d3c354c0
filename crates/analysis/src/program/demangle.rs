//! Demangles and shortens symbol names for display.

use std::borrow::Cow;
use std::cell::RefCell;
use std::num::NonZeroUsize;

use cpp_demangle::{DemangleOptions, Symbol};
use hotlens_engine::model::function::Function;
use lru::LruCache;
use rustc_hash::FxBuildHasher;

/// Longer names are abbreviated in tables and labels. Template arguments can be kilobytes long.
const MAX_SHORT_NAME_LENGTH: usize = 72;
const MAX_CACHED_NAMES: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

thread_local! {
    /// Demangled names by symbol. Comparing the instances of a template demangles the same few
    /// symbols repeatedly.
    static NAME_CACHE: RefCell<LruCache<String, String, FxBuildHasher>> =
        RefCell::new(LruCache::with_hasher(MAX_CACHED_NAMES, FxBuildHasher));
}

/// Returns the qualified name of `symbol`, without parameters.
pub fn demangle_symbol(symbol: &str) -> String {
    if !symbol.starts_with('_') {
        return demangle_uncached(symbol);
    }
    NAME_CACHE.with_borrow_mut(|cache| {
        cache.get_or_insert_ref(symbol, || demangle_uncached(symbol)).clone()
    })
}

/// Removes the hash that `-funique-internal-linkage-names` appends to a local symbol.
pub(crate) fn strip_unique_suffix(symbol: &str) -> &str {
    symbol.split_once(".__uniq.").map_or(symbol, |(stem, _)| stem)
}

fn demangle_uncached(symbol: &str) -> String {
    let symbol = strip_unique_suffix(symbol);
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return simplify_rust_name(&format!("{rust:#}"));
    }
    let symbol = &*strip_module_names(symbol);
    // A C name like `f` would otherwise demangle as a type.
    let mangled = symbol.starts_with("_Z").then(|| Symbol::new(symbol).ok()).flatten();
    let options = DemangleOptions::new().no_params().no_return_type();
    mangled
        .and_then(|mangled| mangled.demangle_with_options(&options).ok())
        .map_or_else(|| symbol.into(), |name| fix_literal_operators(&name))
}

/// `cpp_demangle` does not read the `W` components that attach a name to a C++20 module. Without
/// them the back-references in the parameters are misnumbered, so a name that has no template
/// arguments gets an empty parameter list.
fn strip_module_names(symbol: &str) -> Cow<'_, str> {
    let Some(mut rest) = symbol.strip_prefix("_Z") else { return symbol.into() };
    if !rest.contains('W') {
        return symbol.into();
    }
    let is_nested = rest.starts_with('N');
    let mut output = String::from("_Z");
    let mut has_module = false;
    loop {
        let module = rest.strip_prefix("WP").or(rest.strip_prefix('W'));
        let component = module.unwrap_or(rest);
        let digit_count = component.bytes().take_while(u8::is_ascii_digit).count();
        let split = component[..digit_count]
            .parse::<usize>()
            .ok()
            .and_then(|length| component.split_at_checked(length.checked_add(digit_count)?));
        match split {
            Some((_, after)) if module.is_some() => {
                rest = after;
                has_module = true;
            }
            Some((name, after)) => {
                output += name;
                rest = after;
                if !is_nested {
                    break;
                }
            }
            // Qualifiers precede the first name.
            None if rest.starts_with(['N', 'K', 'V', 'R', 'O', 'L']) => {
                output += &rest[..1];
                rest = &rest[1..];
            }
            None => break,
        }
    }
    // An operator, a constructor or a destructor has a code of two characters.
    let name_end = match rest.find('E') {
        Some(end @ (0 | 2)) if is_nested => Some(end + 1),
        _ if !is_nested && !rest.starts_with('I') && output != "_Z" => Some(0),
        _ => None,
    };
    match name_end {
        _ if !has_module => symbol.into(),
        Some(end) => format!("{output}{}v", &rest[..end]).into(),
        None => format!("{output}{rest}").into(),
    }
}

/// `cpp_demangle` prints `operator""_km` as `operator_km::operator ""`.
fn fix_literal_operators(name: &str) -> String {
    const MARKER: &str = "::operator \"\"";
    let mut fixed = String::new();
    for part in name.split_inclusive(MARKER) {
        let Some(before) = part.strip_suffix(MARKER) else {
            fixed += part;
            continue;
        };
        let scope = before.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
        match before[scope.len()..].strip_prefix("operator") {
            Some(suffix) => fixed += &format!("{scope}operator\"\"{suffix}"),
            None => fixed += part,
        }
    }
    fixed
}

/// Simplifies a demangled Rust name: `<a::Square as a::Shape>::area` becomes `Square::area`.
fn simplify_rust_name(name: &str) -> String {
    let name = name.replace("{{closure}}", "{closure}").replace("::<impl ", "<impl ");
    let Some(start) = name.find('<') else { return name };
    let path = name[..start].trim_end_matches("::");
    let rest = strip_argument_paths(&name[start..]).replace("::<", "<");
    if start > 0 && !rest.starts_with("<impl ") {
        return format!("{path}{rest}");
    }
    let mut depth = 0;
    let is_closing_bracket = |&(offset, character): &(usize, char)| {
        depth += i32::from(character == '<')
            - i32::from(character == '>' && !rest[..offset].ends_with('-'));
        depth == 0
    };
    let Some((end, _)) = rest.char_indices().find(is_closing_bracket) else { return name };
    let implementor = match rest[1..end].strip_prefix("impl ") {
        Some(implementation) => implementation.rsplit(" for ").next(),
        None => rest[1..end].split(" as ").next(),
    };
    format!("{}{}", implementor.unwrap_or_default(), &rest[end + 1..])
}

/// Keeps only the last segment of each path within angle brackets.
fn strip_argument_paths(text: &str) -> String {
    let mut output = String::new();
    let mut depth = 0;
    let mut rest = text;
    while let Some(character) = rest.chars().next() {
        let is_path = depth > 0
            && rest.starts_with("::")
            && !rest.starts_with("::<")
            && !output.ends_with('>');
        if is_path {
            output.truncate(
                output.trim_end_matches(|c: char| c.is_alphanumeric() || "_{}#".contains(c)).len(),
            );
        } else {
            depth +=
                i32::from(character == '<') - i32::from(character == '>' && !output.ends_with('-'));
            output.push(character);
        }
        rest = &rest[if is_path { 2 } else { character.len_utf8() }..];
    }
    output
}

/// Returns the qualified name with generic arguments, which are appended if Rust's legacy mangling
/// omits them.
pub(crate) fn format_full_name(function: &Function) -> String {
    let name = demangle_symbol(&function.symbol);
    let is_legacy = function.symbol.starts_with("_ZN");
    if is_legacy { name + &format_rust_generic_arguments(function) } else { name }
}

pub fn format_instance_name(function: &Function) -> String {
    let instance = format_rust_generic_arguments(function);
    format_short_name(&function.symbol)
        + if instance.len() <= MAX_SHORT_NAME_LENGTH { &instance } else { "<…>" }
}

fn format_rust_generic_arguments(function: &Function) -> String {
    let is_rust = rustc_demangle::try_demangle(&function.symbol).is_ok();
    strip_argument_paths(if is_rust { function.split_name().1 } else { "" })
}

/// Returns the short name without template or generic arguments, which is equal for all instances.
pub fn format_generic_name(symbol: &str) -> String {
    replace_template_arguments(&format_short_name(symbol), "")
}

pub fn format_record_name(name: &str) -> String {
    format_short_name(split_record_name(name).1)
}

/// Returns the demangled name, eliding template arguments if it exceeds `MAX_SHORT_NAME_LENGTH`. A
/// Rust path is always reduced to its last two segments.
pub fn format_short_name(symbol: &str) -> String {
    if rustc_demangle::try_demangle(symbol).is_ok() {
        return format_name_with_parent(symbol);
    }
    let name = demangle_symbol(symbol).replace("(anonymous namespace)::", "");
    if name.chars().count() <= MAX_SHORT_NAME_LENGTH {
        name
    } else {
        replace_template_arguments(&name, "<…>")
    }
}

/// Returns the last segment of the name, as written in a call expression.
pub fn format_unqualified_name(symbol: &str) -> String {
    format_last_segments(symbol, 1)
}

/// Returns the name with its type or module, which distinguishes the targets of a virtual call.
pub fn format_name_with_parent(symbol: &str) -> String {
    format_last_segments(symbol, 2)
}

/// Returns the last `count` segments of the name. Trailing closure segments, which include `async
/// fn` bodies, do not count, so the enclosing function is named too.
fn format_last_segments(symbol: &str, count: usize) -> String {
    let name = replace_template_arguments(&demangle_symbol(symbol), "");
    let parts: Vec<&str> = name.split("::").collect();
    let closures = parts.iter().rev().take_while(|part| part.starts_with("{closure")).count();
    parts[parts.len().saturating_sub(closures + count)..].join("::")
}

fn replace_template_arguments(name: &str, placeholder: &str) -> String {
    let mut output = String::new();
    let mut depth = 0;
    for (offset, character) in name.char_indices() {
        let in_operator =
            || name[..offset].trim_end_matches(['<', '>', '-', '=']).ends_with("operator");
        match character {
            '<' if !in_operator() => {
                output.push_str(if depth == 0 { placeholder } else { "" });
                depth += 1;
            }
            '>' if depth > 0 && !in_operator() => depth -= 1,
            _ if depth == 0 => output.push(character),
            _ => {}
        }
    }
    output
}

pub fn is_closure(symbol: &str) -> bool {
    let name = format_generic_name(symbol);
    ["{closure", "{lambda", "::$_"].iter().any(|marker| name.contains(marker))
}

/// Returns whether `symbol` is a function of Rust's standard library, or a method of one of its
/// types.
pub(crate) fn is_rust_std_symbol(symbol: &str) -> bool {
    rustc_demangle::try_demangle(symbol).is_ok_and(|name| {
        let name = format!("{name:#}");
        let path = name.trim_start_matches(['<', '&', '[', '*']);
        let root = path.split("::").next().unwrap_or_default();
        // A primitive type or a type parameter has no crate path.
        matches!(root, "core" | "alloc" | "std")
            || root.contains(['>', ']'])
            || root.ends_with(" as core")
    })
}

/// Splits a PGO function name into the unit's path, which only a local function has, and the
/// symbol.
pub(crate) fn split_record_name(name: &str) -> (Option<&str>, &str) {
    name.rsplit_once([';', ':']).map_or((None, name), |(path, symbol)| (Some(path), symbol))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn demangles_names_that_are_attached_to_a_module() {
        let symbols = [
            "_ZW1m5twicei",
            "_ZNK3geoW4mathW4core5Point3dotERKS2_",
            "_ZNW1m5PointC2Ev",
            "_Z5Widthv",
        ];
        assert_eq!(
            symbols.map(demangle_symbol),
            ["twice", "geo::Point::dot", "Point::Point", "Width"]
        );
    }

    #[test]
    fn simplifies_rust_names() {
        let names = [
            ("<money::Flat as money::Fee>::on", "Flat::on"),
            ("<alloc::vec::Vec<u8, a::Global>>::push", "Vec<u8, Global>::push"),
            ("money::<impl a::Fee for b::Rate>::on::{{closure}}", "Rate::on::{closure}"),
            (
                "money::largest::<core::option::Option<fn() -> u8>>",
                "money::largest<Option<fn() -> u8>>",
            ),
        ];
        for (demangled, expected) in names {
            assert_eq!(simplify_rust_name(demangled), expected);
        }
        assert_eq!(demangle_symbol("_ZN5money6format17hd61e12946f3deb62E"), "money::format");
    }

    #[test]
    fn formats_literal_operators_in_source_syntax() {
        assert_eq!(demangle_symbol("_Zli3_kmy"), r#"operator""_km"#);
        assert_eq!(demangle_symbol("_ZN5unitsli1sEy"), r#"units::operator""s"#);
        assert_eq!(format_unqualified_name("_ZN5unitsli3_kmIJLc49EEEEiv"), r#"operator""_km"#);
        assert!(demangle_symbol("_ZZli3_kmyENKUlvE_clEv").starts_with(r#"operator""_km"#));
    }

    #[test]
    fn strips_unique_linkage_suffix() {
        assert_eq!(demangle_symbol("_ZL4stepi.__uniq.123456789012345678901234567890"), "step");
    }

    #[test]
    fn demangles_and_shortens_names() {
        assert_eq!(demangle_symbol("f"), "f");
        assert_eq!(demangle_symbol("_Z5twiceIlET_S0_"), "twice<long>");
        assert_eq!(format_unqualified_name("_ZNSt6vectorIiSaIiEE9push_backERKi"), "push_back");
        assert_eq!(format_unqualified_name("_ZNK3geo5PointltERKS0_"), "operator<");
        let long = "_ZNSt6vectorINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE\
                    SaIS5_EE9push_backERKS5_";
        assert_eq!(format_short_name(long), "std::vector<…>::push_back");
    }
}
