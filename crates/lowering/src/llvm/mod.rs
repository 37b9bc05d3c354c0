//! Builds a [`Unit`] from the IR that clang or rustc prints before optimization and after
//! instrumentation.

mod block_mapping;
mod branch_features;
mod branches;
mod condition;
mod dead_code;
mod function_context;
pub mod function_views;
mod inline_frames;
mod inline_summary;
mod instrumented_function;
mod intrinsics;
mod lines;
mod location_index;
mod source_functions;
mod value_definitions;

use hotlens_engine::model::instrumentation_profile::InstrumentationKind;
use hotlens_engine::model::unit::Unit;
use hotlens_formats::Result;
use hotlens_formats::llvm::instrprof::{
    count_timestamp_slots, decode_instrumentation_kind, get_raw_compiler_versions,
};
use hotlens_formats::llvm::ir::IrModule;
use rayon::prelude::*;

use self::block_mapping::ModuleMapper;
use self::instrumented_function::CounterExtractor;
use self::intrinsics::CounterLayout;
use self::source_functions::SourceModule;

/// `unoptimized` is `None` if instrumentation precedes all optimization. Lines are computed only
/// for the files that `file_filter` accepts.
pub fn read_unit(
    unoptimized: Option<&str>,
    instrumented: &str,
    file_filter: impl Fn(&str) -> bool,
) -> Result<Unit> {
    let (source_module, instrumented_module) =
        rayon::join(|| unoptimized.map(IrModule::parse), || IrModule::parse(instrumented));
    let source_module = source_module.transpose()?;
    let instrumented_module = instrumented_module?;
    let version = instrumented_module.get_global_integer("__llvm_profile_raw_version");
    let instrumentation_kind =
        version.map_or(InstrumentationKind::Frontend, decode_instrumentation_kind);
    let layout = CounterLayout { timestamp_slots: version.map_or(0, count_timestamp_slots) };

    let source =
        SourceModule::new(source_module.as_ref().unwrap_or(&instrumented_module), file_filter);
    let mapper =
        source_module.is_some().then(|| ModuleMapper::new(&source, &instrumented_module, layout));
    let extractor = CounterExtractor::new(
        &instrumented_module,
        &source,
        mapper.as_ref(),
        instrumentation_kind,
        layout,
    );
    let instrumented_functions = instrumented_module
        .functions
        .par_iter()
        .flat_map_iter(|function| extractor.build_instrumented_functions(function))
        .collect();
    Ok(Unit {
        instrumentation: instrumentation_kind,
        compiler_versions: version.and_then(get_raw_compiler_versions),
        producer: instrumented_module.metadata.parse_producer().unwrap_or_default(),
        stamp: None,
        instrumented_functions,
        thunks: Vec::new(),
        functions: source.functions,
        files: source.files.into_vec(),
    })
}
