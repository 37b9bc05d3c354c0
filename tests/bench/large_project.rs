//! Benchmarks a generated project of 2,000 units and 100,000 functions, with large `target` and
//! `node_modules` directories.

use std::fmt::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use hotlens_tests::{Client, Project};

use crate::timing::{ResourceUsage, Timing, time_iterations};
use crate::{Bench, LLVM_VERSION};

const UNIT_COUNT: usize = 2000;
const FUNCTIONS_PER_UNIT: usize = 50;
const UNRELATED_FILE_COUNT: usize = 100_000;
const RELOAD_COUNT: usize = 1000;
const IDLE_DURATION: Duration = Duration::from_secs(10);
const MAIN_PATH: &str = "src/main.c";
const PROFILE_PATH: &str = "build/default.profraw";

/// Generates the project. Only the counters of `spin` depend on the program's argument.
fn generate_project() -> Project {
    let project = Project::empty();
    project.write_file(
        "src/mix.h",
        "static inline unsigned mix(unsigned x) {\n  return x & 1 ? x * 3 + 1 : x / 2;\n}\n",
    );
    let mut declarations = String::new();
    let mut calls = String::new();
    for unit in 0..UNIT_COUNT {
        let mut source =
            format!("#include \"../mix.h\"\nunsigned f{unit}_0(unsigned x) {{ return x; }}\n");
        for function_index in 1..FUNCTIONS_PER_UNIT {
            let callee_index = function_index - 1;
            writeln!(
                source,
                "__attribute__((noinline)) unsigned f{unit}_{function_index}(unsigned x) {{\n  \
                 while (x % 7 > {})\n    x = mix(x);\n  if (x % 50 == {function_index})\n    \
                 return x;\n  return f{unit}_{callee_index}(x + {function_index}) + 1;\n}}",
                function_index % 3 + 4
            )
            .unwrap();
        }
        project.write_file(format!("src/{}/unit{unit}.c", unit % 100), source);
        let entry_function = format!("f{unit}_{}", FUNCTIONS_PER_UNIT - 1);
        writeln!(declarations, "unsigned {entry_function}(unsigned);").unwrap();
        writeln!(calls, "    sink = {entry_function}(i + {unit});").unwrap();
    }
    let spin = "__attribute__((noinline)) void spin(int rounds) {\n  while (rounds--)\n    \
                sink = rounds;\n}";
    let main = format!(
        "int main(int argc, char **argv) {{\n  spin(atoi(argv[1]));\n  \
         for (int i = 0; i < 20; i++) {{\n{calls}  }}\n}}"
    );
    project.write_file(
        MAIN_PATH,
        format!("#include <stdlib.h>\n{declarations}volatile unsigned sink;\n{spin}\n{main}\n"),
    );
    project
}

/// Builds a library into `target` with cargo. Returns the directory of its intermediate files.
fn create_cargo_output(project: &Project) -> PathBuf {
    let package = project.home.join("library");
    project
        .write_file(package.join("Cargo.toml"), "[package]\nname = 'library'\nedition = '2024'\n");
    project.write_file(package.join("src/lib.rs"), "");
    let mut cargo = project.create_isolated_command("cargo");
    cargo.current_dir(package).args(["check", "--target-dir"]).arg(project.get_path("target"));
    hotlens_tests::run_command(&mut cargo);
    project.list_files_with_extension("rmeta")[0].with_file_name("")
}

pub fn run_benchmark() {
    let bench =
        Bench::new("2,000 units", generate_project(), MAIN_PATH, ["void spin", "spin(atoi"]);
    let project = &bench.project;
    let compiler = format!("clang-{LLVM_VERSION} -O2");
    project.write_compile_commands(&compiler);
    project.build(&format!("{compiler} -fprofile-generate"));
    let profiles = ["2000", "1000"].map(|iterations| {
        project.record_profile(PROFILE_PATH, &[iterations]);
        std::fs::read(project.get_path(PROFILE_PATH)).unwrap()
    });
    let intermediate_directory = create_cargo_output(project);
    for file in 0..UNRELATED_FILE_COUNT {
        project.write_file(format!("node_modules/{}/{file}.js", file % 5000), "");
        project.write_file(intermediate_directory.join(file.to_string()), "");
    }
    let peer_compile = bench.time_tools(1, &[format!("{compiler} -c ../{MAIN_PATH}")]);
    let merge =
        format!("llvm-profdata-{LLVM_VERSION} merge default.profraw -o ../../home/peer.profdata");
    let peer_merge = bench.time_tools(5, &[merge]);

    let mut clients = Vec::new();
    let opening = time_iterations(1, |_| clients.push(bench.open_and_wait_for_counts()));
    bench.print_row("First open, to counts on screen", &opening, Some(&peer_compile));
    time_requests_during_indexing(&bench, &mut clients[0]);
    let peak = ResourceUsage::from_process_id(clients[0].get_process_id()).peak_memory_mb;
    println!("| {} | At most {peak:.0} MB while indexing | | | | |", bench.name);
    clients.clear();
    let client = &mut bench.time_reopening();
    let mut visible_hints = bench.request_visible_hints(client);
    let server = client.get_process_id();
    let mut reload = |iterations| {
        let timing = time_iterations(iterations, |iteration| {
            project.write_file(PROFILE_PATH, &profiles[iteration % 2]);
            visible_hints = bench.wait_for_visible_hints(client, |new| new != visible_hints);
        });
        (timing, ResourceUsage::from_process_id(server))
    };
    let (_, before) = reload(50);
    let (change, after) = reload(RELOAD_COUNT);
    let log = client.read_log();
    let recomputed = log.lines().rev().find_map(|line| line.split_once("recomputing ")).unwrap().1;
    bench.print_row(
        &format!("One function's counters change, recomputing {recomputed}"),
        &change,
        Some(&peer_merge),
    );

    std::thread::sleep(IDLE_DURATION);
    let idle_cpu_time = ResourceUsage::from_process_id(server).cpu_time;
    std::thread::sleep(IDLE_DURATION);
    println!(
        "| {} | {:.0} MB, then {:.0} MB after {RELOAD_COUNT} reloads, at most {:.0} MB; {:?} of \
         CPU time in {IDLE_DURATION:?} idle | | | | |",
        bench.name,
        before.memory_mb,
        after.memory_mb,
        after.peak_memory_mb,
        ResourceUsage::from_process_id(server).cpu_time.saturating_sub(idle_cpu_time)
    );
}

fn time_requests_during_indexing(bench: &Bench, client: &mut Client) {
    let mut hints = Vec::new();
    let mut hovers = Vec::new();
    while client.get_status()["jobsLeft"] != 0 {
        std::thread::sleep(Duration::from_millis(20));
        let started = Instant::now();
        bench.request_visible_hints(client);
        hints.push(started.elapsed());
        client.get_hover(MAIN_PATH, bench.line + 1, 4);
        hovers.push(started.elapsed() - hints[hints.len() - 1]);
        client.received.clear();
    }
    for (label, mut times) in [("Hints for a screen", hints), ("Hover", hovers)] {
        times.sort();
        let timing =
            Timing { median: times[times.len() / 2], slowest: times[times.len() * 99 / 100] };
        bench.print_row(
            &format!("{label} while indexing; slowest is the 99th percentile"),
            &timing,
            None,
        );
    }
}
