//! Enforces the layering of `docs/architecture.md`: each crate depends only on earlier crates, and
//! sibling modules form no cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use petgraph::algo::tarjan_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use proc_macro2::{Delimiter, TokenStream, TokenTree};

const CRATES: [&str; 10] = [
    "engine", "formats", "lowering", "project", "analysis", "session", "ide", "report", "lsp",
    "hotlens",
];

/// The segments of a path from the crate root.
type ItemPath = Vec<String>;

fn get_crates_directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("")
}

#[test]
fn crates_depend_only_on_earlier_crates() {
    let entries = fs::read_dir(get_crates_directory()).unwrap();
    let names: BTreeSet<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(names, CRATES.map(Into::into).into(), "add a new crate to CRATES");

    for (index, name) in CRATES.iter().enumerate() {
        let path = get_crates_directory().join(name).join("Cargo.toml");
        let manifest: toml::Table = fs::read_to_string(path).unwrap().parse().unwrap();
        let tables = ["dependencies", "dev-dependencies"].map(|key| manifest.get(key)?.as_table());
        for dependency in tables.into_iter().flatten().flat_map(toml::Table::keys) {
            if let Some(dependency) = dependency.strip_prefix("hotlens-") {
                assert!(CRATES[..index].contains(&dependency), "{name} depends on {dependency}");
            }
        }
    }
}

#[test]
fn sibling_modules_form_no_cycle() {
    for name in CRATES {
        let mut sources = BTreeMap::new();
        read_modules(&get_crates_directory().join(name).join("src"), &[], &mut sources);
        assert!(sources.len() > 1, "found no modules in {name}");
        assert_eq!(find_cycles(&sources), Vec::<Vec<String>>::new(), "in crate {name}");
    }
}

#[test]
fn detects_cycles_through_children_and_reexports() {
    let find_cycles_in = |sources: &[(&str, &str)]| {
        let parse_entry = |&(module, source): &(&str, &str)| {
            (module.split_terminator("::").map(String::from).collect(), source.to_owned())
        };
        find_cycles(&sources.iter().map(parse_entry).collect())
    };
    let mut sources = [
        ("", "pub use self::a::A;"),
        ("a", "pub struct A;"),
        ("a::inner", "use super::A; use crate::{b::{self, B}};"),
        ("b", "// crate::a\nconst TEXT: &str = \"crate::a\";"),
    ];
    assert!(find_cycles_in(&sources).is_empty());
    for source in ["use super::a::A;", "fn f() { vec![crate::A]; }"] {
        sources[3].1 = source;
        assert_eq!(find_cycles_in(&sources), [["a", "b"]], "{source}");
    }
}

fn read_modules(directory: &Path, parent: &[String], sources: &mut BTreeMap<ItemPath, String>) {
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let mut module = parent.to_vec();
        if !["lib", "main", "mod"].contains(&stem) {
            module.push(stem.into());
        }
        if path.is_dir() {
            read_modules(&path, &module, sources);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            sources.insert(module, fs::read_to_string(path).unwrap());
        }
    }
}

/// Returns the modules of each cycle. A module depends on a sibling if it or any descendant names
/// an item under that sibling.
fn find_cycles(sources: &BTreeMap<ItemPath, String>) -> Vec<Vec<String>> {
    let mut references = BTreeMap::new();
    for (module, source) in sources {
        let paths = references.entry(module).or_default();
        collect_paths(source.parse().unwrap(), module, paths);
    }
    let find_module = |path: &[String]| {
        (0..=path.len())
            .rev()
            .find_map(|length| Some(sources.get_key_value(&path[..length])?.0))
            .unwrap()
    };
    let mut graph = DiGraph::<_, ()>::new();
    let nodes: BTreeMap<_, _> =
        sources.keys().map(|module| (&module[..], graph.add_node(module.join("::")))).collect();
    for (&module, paths) in &references {
        for path in paths {
            let mut target = find_module(path);
            // The item may be one that `target` imports from a child.
            let name = path.get(target.len());
            let is_import =
                |import: &&ItemPath| import.starts_with(target) && import.last() == name;
            let imports = references[target].iter().filter(is_import);
            target = imports.map(|import| find_module(import)).max().unwrap_or(target);
            if let Some(depth) = module.iter().zip(target).position(|(a, b)| a != b) {
                graph.add_edge(nodes[&module[..=depth]], nodes[&target[..=depth]], ());
            }
        }
    }
    let cycles = tarjan_scc(&graph).into_iter().filter(|component| component.len() > 1);
    let list_names = |mut component: Vec<NodeIndex>| {
        component.sort();
        component.into_iter().map(|node| graph[node].clone()).collect()
    };
    cycles.map(list_names).collect()
}

/// Collects the paths in `stream` that start with `crate`, `super` or `self`, made absolute.
fn collect_paths(stream: TokenStream, module: &[String], paths: &mut Vec<ItemPath>) {
    let tokens: Vec<TokenTree> = stream.into_iter().collect();
    let mut index = 0;
    while let Some(token) = tokens.get(index) {
        index += match token {
            TokenTree::Ident(word) if word == "crate" || word == "super" || word == "self" => {
                expand_path(&tokens[index..], module.to_vec(), paths)
            }
            TokenTree::Group(group) => {
                let mut inner_module = module.to_vec();
                if let [.., TokenTree::Ident(keyword), name] = &tokens[..index]
                    && keyword == "mod"
                {
                    inner_module.push(name.to_string());
                }
                collect_paths(group.stream(), &inner_module, paths);
                1
            }
            _ => 1,
        };
    }
}

/// Appends the path or `use` tree at the start of `tokens` to `prefix`, and adds each result to
/// `paths`. Returns the number of tokens consumed.
fn expand_path(tokens: &[TokenTree], mut prefix: ItemPath, paths: &mut Vec<ItemPath>) -> usize {
    let is_punct = |token: &TokenTree, expected| match token {
        TokenTree::Punct(punct) => punct.as_char() == expected,
        _ => false,
    };
    match tokens.first() {
        Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Brace => {
            let items: Vec<TokenTree> = group.stream().into_iter().collect();
            for item in items.split(|token| is_punct(token, ',')) {
                expand_path(item, prefix.clone(), paths);
            }
            return 1;
        }
        Some(TokenTree::Ident(word)) => match word.to_string().as_str() {
            "crate" => prefix.clear(),
            "super" => _ = prefix.pop(),
            "self" => {}
            segment => prefix.push(segment.into()),
        },
        _ => {
            paths.push(prefix);
            return 0;
        }
    }
    if let [_, first, second, rest @ ..] = tokens
        && is_punct(first, ':')
        && is_punct(second, ':')
    {
        return 3 + expand_path(rest, prefix, paths);
    }
    paths.push(prefix);
    1
}
