//! Renders rich text as Markdown or as plain text.

use super::rich_text::{Paragraph, RichText, Span, TextBlock};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MarkupFormat {
    Markdown,
    Plain,
}

pub fn render_rich_text(rich_text: &RichText, markup: MarkupFormat) -> String {
    let is_markdown = markup == MarkupFormat::Markdown;
    let render_block = |block: &TextBlock| match block {
        TextBlock::Paragraph(Paragraph(spans)) => {
            spans.iter().map(|span| render_span(span, is_markdown)).collect()
        }
        TextBlock::Preformatted(lines) if is_markdown => {
            let lines = lines.join("\n");
            let fence = create_code_fence(&lines, 3);
            format!("{fence}text\n{lines}\n{fence}")
        }
        TextBlock::Preformatted(lines) => lines.join("\n"),
        TextBlock::HorizontalRule => "---".into(),
    };
    rich_text.iter().map(render_block).collect::<Vec<String>>().join("\n\n")
}

fn render_span(span: &Span, is_markdown: bool) -> String {
    match span {
        Span::Strong(text) if is_markdown => format!("**{text}**"),
        Span::Code(text) if is_markdown => {
            let fence = create_code_fence(text, 1);
            let padding = if text.contains('`') { " " } else { "" };
            format!("{fence}{padding}{text}{padding}{fence}")
        }
        Span::Text(text) | Span::Strong(text) | Span::Code(text) => text.clone(),
    }
}

/// Returns a code fence of at least `min_length` backticks that is longer than any backtick
/// sequence in `text`.
fn create_code_fence(text: &str, min_length: usize) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(min_length.max(longest_run + 1))
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn escapes_backticks_and_control_characters_in_code() {
        let name = Paragraph::default().code("a`](command:x)\n<script>");
        let rich_text = vec![name.into(), TextBlock::Preformatted(vec!["```".into()])];
        assert_eq!(
            render_rich_text(&rich_text, MarkupFormat::Markdown),
            "`` a`](command:x)\u{fffd}<script> ``\n\n````text\n```\n````"
        );
    }
}
