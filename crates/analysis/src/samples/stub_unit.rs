//! Builds a stub unit, without CFGs, from a sample profile and its binary for the files that no
//! compilation covers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hotlens_engine::Graph;
use hotlens_engine::model::function::{Function, Position};
use hotlens_engine::model::origin::{Origin, UnitSource};
use hotlens_engine::model::sample_profile::{CallSite, SampledFunctionId};
use hotlens_engine::model::unit::Unit;
use hotlens_lowering::stub::create_stub_function;
use hotlens_project::index::compiled::Compiled;
use hotlens_project::profiles::sampled::ResolvedSampleProfile;
use rustc_hash::FxHashSet;

use crate::program::LinkedUnit;

/// Returns the stub unit, or `None` if `units` cover all files of the profile.
pub fn build_stub_unit(
    ResolvedSampleProfile { profile, files }: &ResolvedSampleProfile,
    units: &[LinkedUnit],
) -> Option<LinkedUnit> {
    let units_with_cfgs = units.iter().filter(|unit| unit.compiled.origin.has_cfg());
    let covered: FxHashSet<_> = units_with_cfgs
        .flat_map(|unit| unit.compiled.files.iter().flatten())
        .map(|file| &file.path)
        .collect();
    let files: Vec<_> =
        files.iter().map(|file| (!covered.contains(&file.path)).then(|| file.clone())).collect();
    let position = |(file, line): (u32, u32)| {
        files[file as usize].as_ref().map(|_| Position { file, line, column: 0 })
    };

    let mut bodies = BTreeMap::<SampledFunctionId, (Vec<_>, BTreeSet<_>)>::new();
    for &(sampled_function, line) in &profile.function_lines {
        if let Some(position) = position(line) {
            bodies.entry(sampled_function).or_default().0.push((position, Graph::ENTRY));
        }
    }
    // A call stack can skip a frame, so its callee is used only where the debug information has no
    // call site.
    let dwarf_call_sites = profile
        .dwarf_call_sites
        .iter()
        .filter(|dwarf_call_site| dwarf_call_site.inlined || dwarf_call_site.has_all_call_sites);
    let dwarf_positions: FxHashSet<_> =
        dwarf_call_sites.clone().map(|dwarf_call_site| dwarf_call_site.site.position).collect();
    let stack_call_sites =
        profile.calls.keys().filter(|site| !dwarf_positions.contains(&site.position));
    for &CallSite { position: call_position, caller, callee } in
        dwarf_call_sites.map(|dwarf_call_site| &dwarf_call_site.site).chain(stack_call_sites)
    {
        if files[call_position.file as usize].is_some() {
            let callee = callee.map(|callee| &profile.functions[callee].0.symbol);
            bodies.entry(caller).or_default().1.insert((call_position, callee));
        }
    }
    let function = |(sampled_function, (lines, calls)): (SampledFunctionId, (_, BTreeSet<_>))| {
        let sampled_function = &profile.functions[sampled_function].0;
        Function {
            lines,
            ..create_stub_function(
                &sampled_function.symbol,
                sampled_function.start.and_then(position),
                calls,
            )
        }
    };
    let value = Unit { functions: bodies.into_iter().map(function).collect(), ..Unit::default() };
    let origin = Origin { unit_source: UnitSource::Binary, ..Origin::default() };
    (!value.functions.is_empty()).then(|| LinkedUnit {
        compiled: Arc::new(Compiled { value, origin, files, history: None }),
        is_outdated: false,
    })
}
