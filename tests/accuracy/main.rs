//! Prints the tables of `docs/accuracy.md`, or trains the branch probability model.

mod estimates;
mod fit;
mod lines;
mod runs;
mod samples;
mod stale;

const COMPILERS: [&str; 2] = ["clang-22", "gcc-12"];

/// Returns whether `--verbose` was passed, which lists each mismatch.
fn is_verbose() -> bool {
    std::env::args().any(|argument| argument == "--verbose")
}

/// Returns whether the command line has no filter, or names one of the space-separated `names`. A
/// filter selects a table, or a program's rows in the line count table.
fn is_selected(names: &str) -> bool {
    let mut filters =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).peekable();
    filters.peek().is_none()
        || filters.any(|argument| names.split(' ').any(|name| name == argument))
}

fn compute_mean(values: impl Iterator<Item = f64>) -> f64 {
    let values: Vec<_> = values.collect();
    values.iter().sum::<f64>() / values.len() as f64
}

fn main() {
    if std::env::args().nth(1).is_some_and(|argument| argument == "fit") {
        return estimates::write_weights();
    }
    let tables = [
        (lines::is_any_selected(), lines::print_table as fn()),
        (is_selected("stale"), stale::print_table),
        (is_selected("estimates"), estimates::print_table),
    ];
    for (_, print) in tables.iter().filter(|table| table.0) {
        print();
        println!();
    }
}
