//! Parses, edits and prints the TOML files that are named on the command line.

use toml_edit::{DocumentMut, value};

fn main() {
    for path in std::env::args().skip(1) {
        let mut document: DocumentMut = std::fs::read_to_string(&path).unwrap().parse().unwrap();
        document["origin"]["path"] = value(path);
        document.sort_values();
        println!("{}", document.to_string().len());
    }
}
