//! Benchmarks Hotlens through its user-facing interfaces, against peer tools on the same task.
//! `just bench` runs it, and `docs/measurements.md` describes each row.

mod builds;
mod growth;
mod large_project;
mod server;
mod timing;

use hotlens_tests::Project;
use hotlens_tests::corpus::{Program, unpack_ripgrep};

const LLVM_VERSION: u32 = 22;

struct Bench {
    name: String,
    project: Project,
    /// A large file, and a line in its hottest function.
    file: &'static str,
    line: u64,
    /// The line and column of a call in that function.
    call_position: (u64, usize),
}

impl Bench {
    fn new(name: &str, project: Project, file: &'static str, [line, call]: [&str; 2]) -> Bench {
        Bench {
            name: name.into(),
            line: project.find_line(file, line),
            call_position: project.find_position(file, call),
            project,
            file,
        }
    }
}

/// Returns whether the command line has no filter, or has a substring of `name`, the first column
/// of a row.
fn is_selected(name: &str) -> bool {
    std::env::args().len() == 1 || std::env::args().skip(1).any(|filter| name.contains(&filter))
}

fn main() {
    println!(
        "| Program | Work | Hotlens, median | Slowest | Peer, median | Ratio |\n\
         |---|---|---|---|---|---|"
    );
    for (program, file, needles) in [
        (Program::Lua, "src/lvm.c", ["vmcase(OP_CALL)", "luaD_precall(L, ra"]),
        (
            Program::Sqlite,
            "src/sqlite3.c",
            ["case OP_Column: {", "sqlite3BtreePayloadFetch(pCrsr, &pC->szRow)"],
        ),
    ] {
        let runners = [
            ("clang", Bench::run_clang_benchmarks as fn(&Bench, Program)),
            ("perf", Bench::run_perf_benchmarks),
            ("GCC", Bench::run_gcc_benchmarks),
        ];
        for (tool, run_benchmarks) in runners {
            let name = format!("{program:?}, {tool}");
            if is_selected(&name) {
                run_benchmarks(&Bench::new(&name, program.unpack(), file, needles), program);
            }
        }
    }
    if is_selected("ripgrep") {
        Bench::new(
            "ripgrep",
            unpack_ripgrep(),
            "members/grep-searcher/src/searcher/core.rs",
            ["fn match_by_line_fast", "find_by_line_fast(buf)"],
        )
        .run_cargo_benchmarks();
    }
    if is_selected("large_project") {
        large_project::run_benchmark();
    }
    growth::run_benchmarks();
}
