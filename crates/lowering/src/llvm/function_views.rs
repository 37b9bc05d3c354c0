//! Per-function views of a module: block frequencies and branch features.

use hotlens_engine::branch_probability::Estimate;
use hotlens_formats::Result;
use hotlens_formats::llvm::ir::{IrModule, unescape};
use rayon::prelude::*;

use super::branch_features::build_summaries;
use crate::branch_features::SummarizedFunction;

/// The block frequencies of one function.
#[derive(Debug, Clone, PartialEq)]
pub struct FunctionFrequencies {
    pub symbol: String,
    /// The entry count, if the IR has profile metadata.
    pub entry_count: Option<u64>,
    /// Each block's name and its frequency relative to the entry.
    pub blocks: Vec<(String, f64)>,
}

/// Computes the block frequencies of every function, from branch weights where the IR has them and
/// from static prediction elsewhere.
pub fn compute_block_frequencies(text: &str) -> Result<Vec<FunctionFrequencies>> {
    let module = IrModule::parse(text)?;
    let functions: Vec<_> = module.iter_definitions().zip(build_summaries(&module)).collect();
    let frequencies =
        functions.into_par_iter().map(|((function, body), summary)| FunctionFrequencies {
            symbol: unescape(function.name).into_owned(),
            entry_count: function.profile_node.and_then(|id| module.metadata.parse_entry_count(id)),
            blocks: body
                .iter_block_names()
                .zip(Estimate::new(&body.graph, &summary).frequencies)
                .collect(),
        });
    Ok(frequencies.collect())
}

/// Returns the input of static branch prediction for every function that the module defines.
pub fn summarize_functions(text: &str) -> Result<Vec<SummarizedFunction>> {
    let module = IrModule::parse(text)?;
    let summarized = module.iter_definitions().zip(build_summaries(&module)).map(
        |((function, body), summary)| SummarizedFunction {
            symbol: unescape(function.name).into_owned(),
            graph: body.graph.clone(),
            summary,
            block_names: body.iter_block_names().collect(),
        },
    );
    Ok(summarized.collect())
}
