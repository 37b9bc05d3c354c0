//! Builds a [`Unit`] from the GIMPLE dumps or the `.gcno` file of GCC 11 to 16.

mod analysis;
mod arcs;
mod block_mapping;
mod branch_features;
mod branches;
pub mod gcno;
mod instrumented_function;
mod record_identity;
mod source_functions;
mod thunks;

use hotlens_engine::model::instrumentation_profile::InstrumentationKind;
use hotlens_engine::model::unit::Unit;
use hotlens_formats::Result;
use hotlens_formats::gcc::gimple::parse_functions;
use hotlens_formats::gcc::gimple::symbols::{Declarations, GccSymbolTable};
use hotlens_formats::gcc::{GccVersion, format_producer};
use rayon::prelude::*;

use self::analysis::GimpleAnalysis;
use self::branch_features::build_summaries;
use self::instrumented_function::build_instrumented_function;
use self::source_functions::GimpleSourceUnit;
use self::thunks::resolve_targets;
use crate::branch_features::SummarizedFunction;

/// The dumps of one replayed compile.
pub struct GccDumps<'a> {
    /// The dump of the pass `ssa`, which precedes all optimization.
    pub source: &'a str,
    /// The dump of the pass `profile`.
    pub instrumented: &'a str,
    /// The dump of the early debug information. No other dump has the declaration line of a
    /// function.
    pub declarations: &'a str,
}

/// Builds a unit from `dumps`. `name` must be unique to the unit.
pub fn read_unit(dumps: &GccDumps, name: &str, version: GccVersion) -> Result<Unit> {
    let (source_bodies, profile_bodies) =
        rayon::join(|| parse_functions(dumps.source), || parse_functions(dumps.instrumented));
    let mut source_bodies = source_bodies?;
    let profile_bodies = profile_bodies?;
    let symbols = GccSymbolTable::parse(dumps.instrumented);
    // The constructors and destructors that register the counters are not part of the program.
    source_bodies.retain(|body| {
        !body.symbol.contains("_sub_I_00100_") && !body.symbol.contains("_sub_D_00100_")
    });
    let declarations = Declarations::parse(dumps.declarations);
    let source = GimpleSourceUnit::new(&source_bodies, &symbols, &declarations);
    let instrumented = profile_bodies.par_iter().filter(|body| body.is_instrumented);
    let instrumented_functions: Vec<_> = instrumented
        .filter_map(|body| build_instrumented_function(&source, &symbols, body, name))
        .collect();
    Ok(Unit {
        instrumentation: InstrumentationKind::Gcov,
        compiler_versions: Some(version..=version),
        producer: format_producer(version),
        stamp: None,
        files: source.files.into_vec(),
        functions: source.functions,
        thunks: resolve_targets(&symbols, &instrumented_functions),
        instrumented_functions,
    })
}

/// Returns the input of static branch prediction for every function in `dump`.
pub fn summarize_functions(dump: &str) -> Result<Vec<SummarizedFunction>> {
    let bodies = parse_functions(dump)?;
    let analyses: Vec<_> = bodies.iter().map(GimpleAnalysis::new).collect();
    let summarized = analyses.iter().zip(build_summaries(&analyses)).map(|(analysis, summary)| {
        SummarizedFunction {
            symbol: analysis.body.symbol.into(),
            graph: analysis.graph.clone(),
            summary,
            block_names: analysis
                .body
                .blocks
                .iter()
                .map(|block| block.number.to_string())
                .collect(),
        }
    });
    Ok(summarized.collect())
}
