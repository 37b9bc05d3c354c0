//! The JSON output of `hotlens blocks`.

use hotlens_ide::format::numbers::round_float_error;
use hotlens_lowering::llvm::function_views::FunctionFrequencies;
use serde::Serialize;

#[derive(Serialize)]
pub struct BlocksJson {
    pub(crate) functions: Vec<IrFunctionJson>,
}

#[derive(Serialize)]
pub(crate) struct IrFunctionJson {
    pub symbol: String,
    pub blocks: Vec<IrBlockJson>,
}

#[derive(Serialize)]
pub(crate) struct IrBlockJson {
    pub name: String,
    pub frequency: f64,
    pub count: Option<u64>,
}

pub fn convert_block_frequencies(functions: Vec<FunctionFrequencies>) -> BlocksJson {
    BlocksJson { functions: functions.into_iter().map(convert_function).collect() }
}

fn convert_function(function: FunctionFrequencies) -> IrFunctionJson {
    let blocks = function.blocks.into_iter().map(|(name, frequency)| IrBlockJson {
        name,
        frequency: round_float_error(frequency),
        count: function.entry_count.map(|count| (count as f64 * frequency).round() as u64),
    });
    IrFunctionJson { symbol: function.symbol, blocks: blocks.collect() }
}
