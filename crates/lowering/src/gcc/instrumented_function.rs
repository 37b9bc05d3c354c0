//! Builds the model of a function at the point where GCC instruments it.

use hotlens_engine::BlockId;
use hotlens_engine::model::function::{InlineAttribute, Linkage};
use hotlens_engine::model::instrumented::{
    InlineBlocker, InlineSummary, InstrumentedCall, InstrumentedCallTarget, InstrumentedFunction,
};
use hotlens_formats::gcc::gimple::GimpleFunction;
use hotlens_formats::gcc::gimple::statement::StatementKind;
use hotlens_formats::gcc::gimple::symbols::GccSymbolTable;
use hotlens_formats::llvm::instrprof::hash_name;

use super::analysis::{estimate_size, iter_statements};
use super::arcs::InstrumentedCfg;
use super::block_mapping::{GimpleMapping, map_blocks};
use super::record_identity::{compute_record_identity, format_record_name};
use super::source_functions::GimpleSourceUnit;

const CRC_POLYNOMIAL: u32 = 0x04c1_1db7;

pub(super) fn build_instrumented_function<'a>(
    source: &GimpleSourceUnit<'_, 'a>,
    symbols: &GccSymbolTable,
    body: &GimpleFunction<'a>,
    unit_name: &str,
) -> Option<InstrumentedFunction> {
    let function = source.find_function(body.symbol)?;
    let symbol = symbols.0.get(body.symbol).copied().unwrap_or_default();
    let cfg = InstrumentedCfg::new(body.blocks.len() + 2, &body.arcs, &body.counters)?;
    let GimpleMapping { mut copies, origins } = map_blocks(source, function, body, &cfg);

    let is_local = |symbol: &str| {
        source
            .find_function(symbol)
            .is_some_and(|id| source.functions[id].linkage == Linkage::Internal)
    };
    let mut calls = Vec::new();
    let mut sites = 0..;
    let mut sizes = cfg.graph.create_block_map(0);
    for block in &body.blocks {
        let id = BlockId::from_raw(block.number);
        *sizes.get_mut(id)? = block.statements.iter().map(estimate_size).sum();
        for (index, statement) in block.statements.iter().enumerate() {
            let StatementKind::Call(name) = statement.kind else { continue };
            let origin = origins.get(&(block.number, index)).copied();
            let target = match source.resolve_callee(name) {
                Some(callee) => InstrumentedCallTarget::Direct(hash_name(
                    format_record_name(callee, is_local(callee).then_some(unit_name)).as_bytes(),
                )),
                None => {
                    let site = sites.next()?;
                    if let Some((copy, call)) = origin {
                        copies[copy].target_sites.push((call, site));
                    }
                    InstrumentedCallTarget::Indirect(site)
                }
            };
            calls.push(InstrumentedCall {
                block: id,
                target,
                has_landing_pad: false,
                origin,
                size: estimate_size(statement),
                inline_attribute: InlineAttribute::None,
            });
        }
    }
    let linkage = source.functions[function].linkage;
    let (name, key) = compute_record_identity(
        body.symbol,
        compute_cfg_checksum(body),
        (linkage != Linkage::LinkOnce).then_some(unit_name),
        linkage == Linkage::Internal,
    );
    let inline_summary = InlineSummary {
        sizes,
        blocker: symbol
            .is_interposable
            .then_some(InlineBlocker::Interposable)
            .or_else(|| find_inline_blocker(body)),
        discardable: linkage != Linkage::External && !symbol.is_address_taken,
        features: Vec::new(),
    };
    // Fake arcs count the calls that did not return, so no abnormal exit needs to be propagated.
    Some(InstrumentedFunction {
        name,
        key,
        ident: symbol.ident,
        counter_count: body.counters.len() as u32,
        graph: cfg.graph,
        counters: cfg.counters,
        copies,
        counted_function: None,
        abnormal_exits: Vec::new(),
        calls,
        returns_twice: false,
        inline_summary,
    })
}

fn find_inline_blocker(body: &GimpleFunction) -> Option<InlineBlocker> {
    iter_statements(body).find_map(|(_, statement)| match statement.kind {
        StatementKind::ComputedJump => Some(InlineBlocker::ComputedGoto),
        StatementKind::Builtin("__builtin_va_start") => Some(InlineBlocker::Variadic),
        StatementKind::Builtin("__builtin_alloca") | StatementKind::Call("alloca") => {
            Some(InlineBlocker::DynamicAlloca)
        }
        StatementKind::Builtin("__builtin_setjmp_setup") => Some(InlineBlocker::ReturnsTwice),
        StatementKind::Call(name)
            if matches!(name.trim_start_matches('_'), "setjmp" | "sigsetjmp") =>
        {
            Some(InlineBlocker::ReturnsTwice)
        }
        _ => None,
    })
}

/// Returns GCC's CFG checksum: a CRC of each block's number and its successors' numbers, seeded
/// with the block count.
fn compute_cfg_checksum(body: &GimpleFunction) -> u32 {
    let numbers = body.blocks.iter().flat_map(|block| {
        [block.number].into_iter().chain(body.arcs[block.arcs.clone()].iter().map(|arc| arc.to))
    });
    numbers.fold(body.blocks.len() as u32 + 2, |crc, number| {
        (0..8).fold(crc ^ number << 24, |crc, _| {
            crc << 1 ^ if crc >> 31 == 1 { CRC_POLYNOMIAL } else { 0 }
        })
    })
}
