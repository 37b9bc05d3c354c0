//! Renders the Markdown files that are named on the command line.

use pulldown_cmark::{Options, Parser, html};

fn main() {
    let mut page = String::new();
    for path in std::env::args().skip(1) {
        let text = std::fs::read_to_string(path).unwrap();
        html::push_html(&mut page, Parser::new_ext(&text, Options::all()));
    }
    println!("{}", page.len());
}
