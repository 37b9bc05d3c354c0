//! The DOT output of `hotlens graph`, as parsed by Graphviz.

use std::collections::BTreeMap;

use expect_test::expect_file;
use hotlens_tests::build_cache::build_cached;
use hotlens_tests::corpus::Program;
use hotlens_tests::{Project, run_command};
use serde_json::Value;

use crate::cargo::run_hotlens_record;
use crate::{PLAIN_COMPILER, PROFILE_PATH, create_profiled_c_basic, create_profiled_c_inlining};

fn run_graphviz_layout(project: &Project, kind: &str, function: &str) -> Value {
    project.write_file("build/graph.dot", project.run_hotlens_ok(&["graph", kind, function]));
    let output = run_command(&mut project.create_tool_command("dot -Tjson graph.dot"));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn iter_elements<'g>(graph: &'g Value, list: &str) -> impl Iterator<Item = &'g Value> {
    graph[list].as_array().into_iter().flatten()
}

/// Returns the label text that Graphviz draws for `element`.
fn get_label_text(element: &Value) -> String {
    let lines = iter_elements(element, "_ldraw_").filter_map(|step| step["text"].as_str());
    lines.map(str::trim).collect::<Vec<_>>().join(" | ")
}

fn format_graph(project: &Project, kind: &str, function: &str) -> String {
    let graph = run_graphviz_layout(project, kind, function);
    let format_node = |node: &Value| {
        let edges = iter_elements(&graph, "edges")
            .filter(|edge| edge["tail"] == node["_gvid"])
            .map(|edge| {
                let arrow = if edge["style"] == "dashed" { "⇢" } else { "→" };
                format!("    {arrow} {} {}", edge["head"], get_label_text(edge))
                    .trim_end()
                    .to_owned()
                    + "\n"
            });
        format!("{} {}\n{}", node["_gvid"], get_label_text(node), edges.collect::<String>())
    };
    format!(
        "# {}\n{}\n",
        get_label_text(&graph),
        iter_elements(&graph, "objects").map(format_node).collect::<String>()
    )
}

#[test]
fn renders_each_graph_kind_with_counts() {
    let c_basic = create_profiled_c_basic();
    let c_inlining = create_profiled_c_inlining(PLAIN_COMPILER);
    let rust_workspace = Project::from_sample("rust_workspace");
    run_hotlens_record(&rust_workspace, &[]);
    let mut text = format_graph(&c_basic, "flow", "src/main.c:30")
        + &format_graph(&c_basic, "calls", "table_add");
    for function in ["main", "quick", "slow"] {
        text += &format_graph(&c_inlining, "inlining", function);
    }
    text += &format_graph(&rust_workspace, "flow", "largest");
    c_basic.remove_files_with_extension("profraw");
    text += &format_graph(&c_basic, "flow", "digits");
    expect_file!["expected/graphs.txt"].assert_eq(&text);

    let (status, _, stderr) = c_basic.run_hotlens(&["graph", "flow", "absent"]);
    assert_eq!((status, &*stderr), (1, "hotlens: The project has no function named absent.\n"));
    assert_eq!(c_basic.run_hotlens(&["graph", "pie", "main"]).0, 2);
}

#[test]
fn escapes_symbols_and_source_text_in_labels() {
    let project = Project::empty();
    let name = r#"a"]; x [URL="y"] \N &lt; <b>"#;
    let line = r#"puts("\\l\" &amp; ");"#;
    let main = format!(
        "int puts(const char *);\nvoid f(void) __asm__({name:?});\nvoid f(void) {{\n{line}\n}}\n\
         int main(void) {{ f(); }}"
    );
    project.write_file("main.c", main);
    project.write_compile_commands(PLAIN_COMPILER);
    assert!(
        iter_elements(&run_graphviz_layout(&project, "inlining", "main"), "objects")
            .any(|node| get_label_text(node).starts_with(name))
    );
    assert!(
        get_label_text(&run_graphviz_layout(&project, "flow", "main.c:4")["objects"][0])
            .ends_with(line)
    );
}

#[test]
fn prunes_large_cfg_to_connected_graph_with_normalized_probabilities() {
    let project = Program::Lua.unpack();
    let compiler = Program::Lua.get_compiler_command("clang-22") + " -O2";
    project.write_compile_commands(&compiler);
    build_cached(&project, &format!("{compiler} -fprofile-generate"));
    Program::Lua.record_profile(&project, PROFILE_PATH, 1);
    let graph = run_graphviz_layout(&project, "flow", "luaV_execute");
    assert!(get_label_text(&graph).ends_with("colder regions are omitted."));
    assert_eq!(iter_elements(&graph, "objects").count(), 48);
    let mut nodes = iter_elements(&graph, "objects").skip(1);
    assert!(
        nodes.all(|node| iter_elements(&graph, "edges").any(|edge| edge["head"] == node["_gvid"]))
    );

    let mut percentages = BTreeMap::<_, Vec<Option<u32>>>::new();
    for edge in iter_elements(&graph, "edges").filter(|edge| edge["style"] != "dashed") {
        let percentage = get_label_text(edge)
            .trim_start_matches('≈')
            .strip_suffix('%')
            .and_then(|digits| digits.parse().ok());
        percentages.entry(edge["tail"].as_u64().unwrap() as usize).or_default().push(percentage);
    }
    percentages.retain(|&tail, _| !get_label_text(&graph["objects"][tail]).contains("elsewhere"));
    let sums: Vec<u32> =
        percentages.into_values().filter_map(|percentages| percentages.into_iter().sum()).collect();
    assert!(sums.len() > 5 && sums.iter().all(|sum| sum.abs_diff(100) <= 1), "{sums:?}");
}
