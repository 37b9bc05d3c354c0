//! The rich text tree of hovers and explanations. Strings from the user's project go into code
//! spans, so they are never interpreted as markup.

use crate::format::text::sanitize_control_characters;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Span {
    /// Text that Hotlens wrote. It is not escaped.
    Text(String),
    Strong(String),
    Code(String),
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Paragraph(pub Vec<Span>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TextBlock {
    Paragraph(Paragraph),
    /// Lines to display in a monospace font, because not every editor renders tables.
    Preformatted(Vec<String>),
    HorizontalRule,
}

pub type RichText = Vec<TextBlock>;

impl Paragraph {
    pub fn text(mut self, text: impl Into<String>) -> Paragraph {
        self.0.push(Span::Text(text.into()));
        self
    }

    pub fn strong(mut self, text: impl Into<String>) -> Paragraph {
        self.0.push(Span::Strong(text.into()));
        self
    }

    pub(crate) fn append(mut self, other: Paragraph) -> Paragraph {
        self.0.extend(other.0);
        self
    }

    pub fn code(mut self, text: &str) -> Paragraph {
        self.0.push(Span::Code(sanitize_control_characters(text).into()));
        self
    }
}

impl From<Paragraph> for TextBlock {
    fn from(paragraph: Paragraph) -> TextBlock {
        TextBlock::Paragraph(paragraph)
    }
}

pub(crate) fn create_text(text: impl Into<String>) -> Paragraph {
    Paragraph::default().text(text)
}

pub(crate) fn create_strong_text(text: impl Into<String>) -> Paragraph {
    Paragraph::default().strong(text)
}

/// Creates a table of `(value, label)` rows with right-aligned values, truncated to 8 rows.
pub(crate) fn create_table(rows: Vec<(String, String)>) -> TextBlock {
    create_table_with_limit(rows, 8)
}

pub(crate) fn create_table_with_limit(rows: Vec<(String, String)>, limit: usize) -> TextBlock {
    let width = rows.iter().take(limit).map(|(value, _)| value.chars().count()).max().unwrap_or(0);
    let visible_rows = rows
        .iter()
        .take(limit)
        .map(|(value, label)| format!("{value:>width$}  {}", sanitize_control_characters(label)));
    let overflow_row =
        (rows.len() > limit).then(|| format!("{:width$}  and {} more", "", rows.len() - limit));
    TextBlock::Preformatted(visible_rows.chain(overflow_row).collect())
}
