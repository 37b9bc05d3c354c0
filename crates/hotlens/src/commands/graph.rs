//! `hotlens graph`.

use std::io::Write;

use anyhow::{Context, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use hotlens_analysis::Snapshot;
use hotlens_analysis::query::functions::{SourceFunction, find_functions_by_name};
use hotlens_ide::cursor::find_enclosing_function;
use hotlens_ide::graphs::{GraphKind, build_graph_view};
use hotlens_project::fs::display_path;
use hotlens_report::text::read_source;

use crate::analysis::analyze_whole_project;
use crate::arguments::location::LocationArgument;
use crate::arguments::project::ProjectArguments;
use crate::arguments::resolve_existing_file;
use crate::outcome::Outcome;
use crate::problems::report_problems;

const MAX_LISTED_CANDIDATES: usize = 5;

#[derive(clap::Args)]
pub struct Arguments {
    /// The graph to print: the control flow graph, the inline tree or the call graph
    #[arg(value_parser = create_kind_parser())]
    kind: GraphKind,
    /// The function, by its name or by a line in it
    #[arg(value_name = "NAME|FILE:LINE")]
    function: String,
    #[command(flatten)]
    project: ProjectArguments,
}

fn create_kind_parser() -> impl TypedValueParser<Value = GraphKind> {
    PossibleValuesParser::new(["flow", "inlining", "calls"])
        .try_map(|name| name.parse::<GraphKind>())
}

pub fn run(Arguments { kind, function, project }: Arguments) -> Outcome {
    let location = function.parse::<LocationArgument>().ok();
    let path =
        location.as_ref().map(|location| resolve_existing_file(&location.file)).transpose()?;
    let snapshot = analyze_whole_project(project, path.as_slice())?;
    report_problems(&snapshot)?;
    let source_function = match path.zip(location) {
        Some((path, location)) => {
            let text = read_source(&snapshot, &path)?;
            find_enclosing_function(&snapshot, &path, &text, location.line - 1)
                .with_context(|| format!("{function} is in no function that the build compiles."))?
        }
        None => find_unique_function(&snapshot, &function)?,
    };
    let text = read_source(&snapshot, &source_function.location.path)?;
    let graph = build_graph_view(&snapshot, kind, &source_function, &text);
    std::io::stdout().write_all(graph.to_dot(true).as_bytes())?;
    Ok(())
}

fn find_unique_function(snapshot: &Snapshot, name: &str) -> anyhow::Result<SourceFunction> {
    let mut candidates = find_functions_by_name(snapshot, name);
    if candidates.len() > 1 {
        let locations = candidates.iter().take(MAX_LISTED_CANDIDATES).map(|function| {
            format!(
                "{}:{}",
                display_path(&snapshot.root, &function.location.path),
                function.location.line
            )
        });
        let locations = locations.collect::<Vec<_>>().join(", ");
        bail!(
            "{} functions are named {name}. Give the location of one, such as {locations}.",
            candidates.len()
        );
    }
    candidates.pop().with_context(|| format!("The project has no function named {name}."))
}
