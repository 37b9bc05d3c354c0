//! Measures how time and memory scale with a tenfold input, for inputs that risk superlinear
//! growth.

use hotlens_engine::hash_u64;
use hotlens_tests::{Client, Project};
use serde_json::json;

use crate::timing::ResourceUsage;
use crate::{LLVM_VERSION, is_selected};

const MAIN_PATH: &str = "src/main.c";

fn generate_lines(count: usize, generate_line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| generate_line(index) + "\n").collect()
}

fn generate_branches(block_count: usize) -> String {
    let conditionals = generate_lines(block_count / 2, |index| {
        format!("  if (sink & {})\n    sink = {index};", 1 << (index % 4))
    });
    format!("void work(int x) {{\n{conditionals}}}")
}

fn generate_switch(case_count: usize) -> String {
    let cases = generate_lines(case_count, |index| {
        format!("  case {index}:\n    sink = {index};\n    break;")
    });
    format!("void work(int x) {{\n  switch (x) {{\n{cases}  }}\n}}")
}

/// Generates an irreducible region: each state jumps to the next state or to a random one.
fn generate_irreducible_cfg(state_count: usize) -> String {
    let state = |index: usize| {
        let other = hash_u64(index as u64) % state_count as u64;
        format!(
            "s{index}:\n  sink = sink * 69069 + 1;\n  if (sink >> 20 & 1)\n    goto s{other};{}",
            if index.is_multiple_of(50) { "\n  if (sink >> 24 == 0)\n    return;" } else { "" }
        )
    };
    format!("void work(int x) {{\n{}}}", generate_lines(state_count, state))
}

fn generate_call_chain(depth: usize) -> String {
    let generate_function = |index: usize| {
        format!(
            "__attribute__((noinline)) void f{}(int x) {{\n  f{index}(x);\n  sink = x;\n}}",
            index + 1
        )
    };
    format!(
        "void f0(int x) {{}}\n{}void work(int x) {{ f{depth}(x); }}",
        generate_lines(depth, generate_function)
    )
}

/// Returns the server's resource usage, excluding child processes, from its start until it has
/// served every view.
fn measure_server_usage(code: &str, run_count: usize, optimization_flag: &str) -> ResourceUsage {
    let project = Project::empty();
    let compiler = format!("clang-{LLVM_VERSION} {optimization_flag}");
    let main = "int main(void) {\n  for (int i = 0; i < 100; i++)\n    work(i);\n}";
    project.write_file(MAIN_PATH, format!("volatile unsigned sink;\n{code}\n{main}\n"));
    project.write_compile_commands(&compiler);
    project.build(&format!("{compiler} -fprofile-generate"));
    for run in 0..run_count {
        project.record_profile(&format!("build/{run}.profraw"), &[]);
    }
    let mut client = Client::start(&project);
    client.open_document(MAIN_PATH);
    let status = client.wait_until_idle();
    assert!(status["problems"] == json!([]) && status["profile"].is_object(), "{status}");
    client.get_hints(MAIN_PATH);
    client.get_hover(MAIN_PATH, 3, 2);
    client.request_result("hotlens/hotSpots", json!({"limit": 50}));
    client
        .request_result("hotlens/heat", json!({"textDocument": client.get_document_id(MAIN_PATH)}));
    ResourceUsage::from_process_id(client.get_process_id())
}

pub fn run_benchmarks() {
    let scenarios = [
        (
            "Blocks in a function",
            10_000,
            (|size| measure_server_usage(&generate_branches(size), 1, "-O0"))
                as fn(usize) -> ResourceUsage,
        ),
        ("Cases of a switch", 1000, |size| measure_server_usage(&generate_switch(size), 1, "-O1")),
        ("States of an irreducible region", 1000, |size| {
            measure_server_usage(&generate_irreducible_cfg(size), 1, "-O0")
        }),
        ("Depth of a call chain", 1000, |size| {
            measure_server_usage(&generate_call_chain(size), 1, "-O1")
        }),
        ("Raw profiles", 100, |size| measure_server_usage(&generate_call_chain(1000), size, "-O1")),
    ];
    for (scenario, size, measure) in
        scenarios.into_iter().filter(|scenario| is_selected(&format!("growth {}", scenario.0)))
    {
        let [small, large] = [size, 10 * size].map(measure);
        let before = small.cpu_time;
        let after = large.cpu_time;
        println!(
            "| {scenario} | {size} to {}: {:.0} MB to {:.0} MB | {before:.1?} to {after:.1?} | | | \
             {:.1}× the time |",
            10 * size,
            small.peak_memory_mb,
            large.peak_memory_mb,
            after.div_duration_f64(before)
        );
    }
}
