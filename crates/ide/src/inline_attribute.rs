//! Computes the text edit that adds an inline attribute to a function declaration.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hotlens_analysis::Snapshot;
use hotlens_analysis::program::DefinitionId;
use hotlens_analysis::program::demangle::format_unqualified_name;

use crate::document::text::{Point, Text};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SourceInlineAttribute {
    /// For C and C++.
    AlwaysInline,
    RustInline,
    RustInlineAlways,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AttributeEdit {
    pub range: Range<Point>,
    pub text: String,
}

impl SourceInlineAttribute {
    fn text(self) -> &'static str {
        match self {
            SourceInlineAttribute::AlwaysInline => "__attribute__((always_inline))",
            SourceInlineAttribute::RustInline => "#[inline]",
            SourceInlineAttribute::RustInlineAlways => "#[inline(always)]",
        }
    }

    pub fn name(self) -> &'static str {
        if self == SourceInlineAttribute::AlwaysInline { "always_inline" } else { self.text() }
    }

    /// Returns the edit that adds the attribute to the function `name`, declared on `line`. Returns
    /// `None` if the line does not declare `name`, as with a lambda or a macro. With
    /// `preserve_line_numbers`, the edit inserts no line break.
    fn create_edit(
        self,
        text: &Text,
        line: u32,
        name: &str,
        preserve_line_numbers: bool,
    ) -> Option<AttributeEdit> {
        let header = text.line(line);
        let prefix =
            &header[..find_name_offset(header, name, self != SourceInlineAttribute::AlwaysInline)?];
        let start = Point { line, column: find_declaration_start(prefix) };
        let create_insertion = |suffix: &str| {
            Some(AttributeEdit { range: start..start, text: format!("{}{suffix}", self.text()) })
        };
        if self == SourceInlineAttribute::AlwaysInline {
            // GCC also expects `inline`, but that keyword changes the linkage of a non-static
            // function.
            let has_keyword = |keyword: &str| {
                prefix.split(|c| !is_identifier_char(c)).any(|word| word.contains(keyword))
            };
            return create_insertion(
                if has_keyword("static") && !has_keyword("inline") && !has_keyword("INLINE") {
                    " inline "
                } else {
                    " "
                },
            );
        }
        if let Some(range) = find_rust_inline_attribute(text, start) {
            return Some(AttributeEdit { range, text: self.text().into() });
        }
        let indent = &prefix[..start.column];
        if preserve_line_numbers || !indent.trim().is_empty() {
            return create_insertion(" ");
        }
        create_insertion(&format!("{}{indent}", text.get_line_terminator(line)))
    }
}

/// Returns the edit that adds `attribute` to `function`, with the path and text that it applies to.
pub(crate) fn create_attribute_edit(
    snapshot: &Snapshot,
    function: DefinitionId,
    attribute: SourceInlineAttribute,
    preserve_line_numbers: bool,
    get_text: impl Fn(&Path) -> Option<Arc<Text>>,
) -> Option<(PathBuf, Arc<Text>, AttributeEdit)> {
    let (path, line) = snapshot.program.get_location(function)?;
    let text = get_text(path)?;
    let line = text.map_lines_to(&snapshot.program.get_file(path)?.source).to_current_line(line)?;
    let name = format_unqualified_name(&snapshot.program.get_function(function).symbol);
    let edit = attribute.create_edit(&text, line, &name, preserve_line_numbers)?;
    Some((path.into(), text, edit))
}

fn is_identifier_char(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn find_name_offset(header: &str, name: &str, is_rust: bool) -> Option<usize> {
    let is_declared = |&start: &usize| {
        let before = &header[..start];
        let after = header[start + name.len()..].trim_start();
        let follows_keyword = before.trim_end_matches("r#").trim_end().ends_with("fn");
        // Some C declares `int (name) (void)` to prevent the expansion of a macro of that name.
        !before.ends_with(is_identifier_char)
            && after.starts_with(['(', '<', ')'])
            && (follows_keyword || !is_rust)
    };
    let is_lambda = name == "operator()" && !header.contains("operator");
    if name.is_empty() || is_lambda {
        return None;
    }
    header.match_indices(name).map(|(start, _)| start).find(is_declared)
}

/// Returns the offset in `prefix` at which to insert an attribute: after any preceding code on the
/// line, and after `extern "C"` and `template <...>`.
fn find_declaration_start(prefix: &str) -> usize {
    let delimiters = ["{", "}", ";", "]", "*/", "public:", "protected:", "private:"];
    let mut start =
        delimiters.iter().filter_map(|end| Some(prefix.rfind(end)? + end.len())).max().unwrap_or(0);
    loop {
        let rest = prefix[start..].trim_start();
        start = prefix.len() - rest.len();
        if rest.starts_with("extern \"C\"") && !rest.contains("fn ") {
            start += "extern \"C\"".len();
        } else if let Some(length) =
            rest.strip_prefix("template").and_then(measure_template_parameter_list)
        {
            start += "template".len() + length;
        } else {
            return start;
        }
    }
}

fn measure_template_parameter_list(text: &str) -> Option<usize> {
    if !text.trim_start().starts_with('<') {
        return None;
    }
    let mut depth = 0;
    let is_closing_bracket = |&(_, character): &(usize, char)| {
        depth += i32::from(character == '<') - i32::from(character == '>');
        character == '>' && depth == 0
    };
    Some(text.char_indices().find(is_closing_bracket)?.0 + 1)
}

/// Returns the range of the `#[inline…]` among the attributes and comments that precede `item`.
fn find_rust_inline_attribute(text: &Text, item: Point) -> Option<Range<Point>> {
    let preceding_lines = (0..item.line).rev().map(|line| (line, text.line(line)));
    let is_attribute_or_comment = |(_, line): &(u32, &str)| {
        let line = line.trim();
        line.starts_with("//") || line.starts_with("#[") && !line.contains("fn ")
    };
    let item_line_prefix = (item.line, &text.line(item.line)[..item.column]);
    [item_line_prefix]
        .into_iter()
        .chain(preceding_lines.take_while(is_attribute_or_comment))
        .filter(|(_, content)| !content.trim_start().starts_with("//"))
        .find_map(|(line, content)| {
            let start = content.rfind("#[inline")?;
            let end = start + content[start..].find(']')? + 1;
            (!content[end..].contains("fn "))
                .then_some(Point { line, column: start }..Point { line, column: end })
        })
}

#[cfg(test)]
mod tests {

    use super::*;

    /// Applies `attribute` to the function `name`, which is declared on the last line of `source`.
    fn apply_attribute(
        attribute: SourceInlineAttribute,
        source: &str,
        name: &str,
    ) -> Option<String> {
        let text = Text::new(source.into());
        let edit = attribute.create_edit(&text, text.line_count() - 1, name, false)?;
        Some(text.apply_edit(edit.range.start, edit.range.end, &edit.text).into_content())
    }

    #[test]
    fn inserts_attribute_at_start_of_c_and_cpp_declarations() {
        for (marked, name) in [
            ("@ inline static int f(void) {", "f"),
            ("  @ static inline char *f (int f_f) {", "f"),
            ("@ LUA_API int (f) (void) {", "f"),
            ("template <class T, class U = A<T>> @ T Grid<T>::at(int i) {", "at"),
            ("struct A { public: [[nodiscard]] @ bool operator==(A b) {", "operator=="),
            ("extern \"C\" @ int f() {", "f"),
        ] {
            let plain = marked.replace("@ inline static", "static").replace("@ ", "");
            let expected = marked.replace('@', SourceInlineAttribute::AlwaysInline.text());
            assert_eq!(
                apply_attribute(SourceInlineAttribute::AlwaysInline, &plain, name),
                Some(expected)
            );
        }
        assert_eq!(apply_attribute(SourceInlineAttribute::AlwaysInline, "DEFINE(f, 1)", "f"), None);
        assert_eq!(
            apply_attribute(
                SourceInlineAttribute::AlwaysInline,
                "auto f = [](int x) {",
                "operator()"
            ),
            None
        );
    }

    #[test]
    fn inserts_or_replaces_rust_inline_attribute() {
        let add_inline_always =
            |source| apply_attribute(SourceInlineAttribute::RustInlineAlways, source, "f").unwrap();
        assert_eq!(
            add_inline_always("a\r\n\tpub(crate) fn f<T>() {"),
            "a\r\n\t#[inline(always)]\r\n\tpub(crate) fn f<T>() {"
        );
        assert_eq!(
            add_inline_always("#[inline(never)]\n/// #[inline]\nfn f() {"),
            "#[inline(always)]\n/// #[inline]\nfn f() {"
        );
        assert_eq!(
            add_inline_always("#[inline] fn g() {}\nimpl A { fn f() {"),
            "#[inline] fn g() {}\nimpl A { #[inline(always)] fn f() {"
        );
    }
}
