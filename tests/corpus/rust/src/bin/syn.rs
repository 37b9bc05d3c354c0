//! Parses the Rust files that are named on the command line, and counts their names.

use syn::visit::Visit;

struct Names(usize);

impl Visit<'_> for Names {
    fn visit_ident(&mut self, _: &syn::Ident) {
        self.0 += 1;
    }
}

fn main() {
    let mut names = Names(0);
    for path in std::env::args().skip(1) {
        names.visit_file(&syn::parse_file(&std::fs::read_to_string(path).unwrap()).unwrap());
    }
    println!("{}", names.0);
}
