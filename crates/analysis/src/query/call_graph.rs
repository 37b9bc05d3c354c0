//! Call graph queries: the callers and callees of a function, hottest first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use hotlens_engine::model::function::CallId;

use super::file::{CallReport, FileView};
use super::functions::{SourceFunction, get_source_function};
use super::metrics::ExecutionMetrics;
use super::source_location::SourceLocation;
use crate::program::DefinitionId;
use crate::program::demangle::format_generic_name;
use crate::remarks::inline::InlineOutcome;
use crate::snapshot::Snapshot;

/// All the calls from one function to another.
#[derive(Debug, Clone, PartialEq)]
pub struct CallHierarchyEdge {
    /// The name of the function at the other end of the edge.
    pub name: String,
    /// `None` if that function is outside the project.
    pub function: Option<SourceFunction>,
    pub metrics: ExecutionMetrics,
    /// The call sites, hottest first. Empty for a caller in a library.
    pub sites: Vec<HierarchyCallSite>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct HierarchyCallSite {
    pub location: SourceLocation,
    pub call: CallReport,
    pub callees: Vec<DefinitionId>,
}

impl HierarchyCallSite {
    pub fn get_inline_outcome(&self) -> Option<InlineOutcome> {
        Some(self.call.inlining.as_ref()?.outcome)
    }
}

impl CallHierarchyEdge {
    pub fn get_inline_outcome(&self) -> Option<InlineOutcome> {
        self.sites
            .iter()
            .filter_map(HierarchyCallSite::get_inline_outcome)
            .reduce(InlineOutcome::combine_with)
    }
}

pub fn list_callees(snapshot: &Snapshot, function: &SourceFunction) -> Vec<CallHierarchyEdge> {
    let mut by_callee = BTreeMap::<_, Vec<HierarchyCallSite>>::new();
    for site in list_call_sites(snapshot, &function.definitions) {
        let name = site.call.callee.as_deref().map_or("(indirect)".into(), format_generic_name);
        let location = site.callees.first().and_then(|&id| snapshot.program.get_location(id));
        by_callee.entry((name, location)).or_default().push(site);
    }
    rank_call_edges(by_callee.into_iter().filter_map(|((name, _), sites)| {
        let function = sites[0].callees.first().and_then(|&id| get_source_function(snapshot, id));
        build_call_edge(snapshot, name, function, sites)
    }))
}

pub fn list_callers(snapshot: &Snapshot, function: &SourceFunction) -> Vec<CallHierarchyEdge> {
    let Some(view) = FileView::new(snapshot, &function.location.path) else { return Vec::new() };
    let program = &snapshot.program;
    let mut by_caller = BTreeMap::<_, BTreeSet<_>>::new();
    for &callee in &function.definitions {
        let symbol = &program.get_function(callee).symbol;
        let indirect =
            snapshot.counts.iter().flat_map(|counts| counts.find_indirect_calls_to(symbol));
        let sampled =
            snapshot.samples.iter().flat_map(|samples| samples.find_indirect_calls_to(symbol));
        for (caller, call) in
            program.definitions[callee].callers.iter().chain(indirect).copied().chain(sampled)
        {
            let name = format_generic_name(&program.get_function(caller).symbol);
            by_caller
                .entry((name, program.get_location(caller)))
                .or_default()
                .insert((caller, call));
        }
    }
    rank_call_edges(by_caller.into_iter().filter_map(|((name, _), calls)| {
        let Some(caller) = get_source_function(snapshot, calls.first()?.0) else {
            let metrics = sum_direct_call_metrics(&view, &calls)?;
            return Some(CallHierarchyEdge { name, function: None, metrics, sites: Vec::new() });
        };
        let mut sites = collect_call_sites(snapshot, &caller.definitions, calls.into_iter());
        sites.retain(|site| site.callees.iter().any(|id| function.definitions.contains(id)));
        build_call_edge(snapshot, name, Some(caller), sites)
    }))
}

/// Returns the call sites in `callers`, excluding trivial library calls.
pub fn list_call_sites(snapshot: &Snapshot, callers: &[DefinitionId]) -> Vec<HierarchyCallSite> {
    let calls = callers.iter().flat_map(|&id| {
        snapshot.program.get_function(id).calls.indices().map(move |call| (id, call))
    });
    collect_call_sites(snapshot, callers, calls)
}

/// Returns the call sites of `callers` on the lines of `calls`.
fn collect_call_sites(
    snapshot: &Snapshot,
    callers: &[DefinitionId],
    calls: impl Iterator<Item = (DefinitionId, CallId)>,
) -> Vec<HierarchyCallSite> {
    let lines = calls.filter_map(|(caller, call)| {
        let position = snapshot.program.get_function(caller).calls[call].position?;
        Some((&snapshot.program.get_source_file(caller, position)?.path, position.line))
    });
    let mut sites = Vec::new();
    for (path, line) in lines.collect::<BTreeSet<_>>() {
        let Some(view) = FileView::new(snapshot, path) else { continue };
        let calls = view
            .build_filtered_call_reports(&(line..=line), |id| callers.contains(&id))
            .into_iter();
        sites.extend(calls.filter(|call| !view.is_trivial_library_call(call)).map(|call| {
            HierarchyCallSite {
                location: SourceLocation::from_call(path, &call),
                callees: view.find_callee_definitions(&call),
                call,
            }
        }));
    }
    sites
}

fn build_call_edge(
    snapshot: &Snapshot,
    name: String,
    function: Option<SourceFunction>,
    mut sites: Vec<HierarchyCallSite>,
) -> Option<CallHierarchyEdge> {
    sites.sort_by_key(|site| Reverse(site.call.metrics.get_sort_key()));
    let metrics = FileView::new(snapshot, &sites.first()?.location.path)?
        .sum_call_metrics(sites.iter().map(|site| site.call.metrics));
    Some(CallHierarchyEdge { name, function, metrics, sites })
}

/// Sums the metrics of `calls`. Returns `None` if a call is indirect, because only a `CallReport`
/// splits those by target.
fn sum_direct_call_metrics(
    view: &FileView,
    calls: &BTreeSet<(DefinitionId, CallId)>,
) -> Option<ExecutionMetrics> {
    let count_source = |&(definition, call): &(DefinitionId, CallId)| {
        let call = &view.snapshot.program.get_function(definition).calls[call];
        call.callee.is_some().then(|| view.build_block_count_source(definition, call.block))
    };
    Some(view.sum_metrics(calls.iter().map(count_source).collect::<Option<Vec<_>>>()?.into_iter()))
}

fn rank_call_edges(edges: impl Iterator<Item = CallHierarchyEdge>) -> Vec<CallHierarchyEdge> {
    let mut edges: Vec<CallHierarchyEdge> = edges.collect();
    edges.sort_by_key(|edge| Reverse(edge.metrics.get_sort_key()));
    edges
}
