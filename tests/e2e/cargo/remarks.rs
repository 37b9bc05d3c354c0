//! Inline decisions that exist only at link time.

use super::MAIN_SOURCE;
use super::shell::Shell;

#[test]
fn reports_inline_decision_for_call_devirtualized_by_lto() {
    let shell = Shell::new();
    let project = &shell.project;
    project.write_file(
        "Cargo.toml",
        project.read_file("Cargo.toml") + "[profile.release]\nlto = true\n",
    );
    project.write_file(
        super::LIBRARY_SOURCE,
        "fn triple(n: usize) -> usize {\n    n * 3\n}\n\
         #[inline(never)]\nfn identity(n: usize) -> usize {\n    n\n}\n\
         pub static OPERATIONS: [fn(usize) -> usize; 2] = [triple, identity];\n",
    );
    project.write_file(
        MAIN_SOURCE,
        "fn main() {\n    let result = money::OPERATIONS[0](std::env::args().count());\n    \
         println!(\"{result}\");\n}\n",
    );
    shell.record(&[]);
    let report = shell.annotate();
    let call = super::shell::find_call(&report, "5money6triple");
    assert_eq!(call["indirect"], true);
    assert_eq!(call["compiler"]["verdict"], "inlined", "{call}");
}
