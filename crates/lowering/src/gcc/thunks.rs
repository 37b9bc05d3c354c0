//! Thunks adjust `this` or a result around a virtual function. GCC counts them, and records them as
//! the targets of indirect calls, but they have no source code.

use hotlens_engine::model::instrumentation_profile::NameHash;
use hotlens_engine::model::instrumented::InstrumentedFunction;
use hotlens_formats::gcc::gimple::symbols::GccSymbolTable;
use rustc_hash::FxHashMap;

/// Returns the ident of each thunk in `symbols`, with the record name of its target, sorted by
/// ident.
pub(super) fn resolve_targets(
    symbols: &GccSymbolTable,
    instrumented: &[InstrumentedFunction],
) -> Vec<(u32, NameHash)> {
    let names_by_ident: FxHashMap<u32, NameHash> = instrumented
        .iter()
        .filter_map(|instrumented| Some((instrumented.ident?, instrumented.key.name)))
        .collect();
    let thunks = symbols.0.iter().filter_map(|(name, thunk)| {
        let target = symbols.0.get(parse_target_symbol(name)?.as_str())?;
        Some((thunk.ident?, *names_by_ident.get(&target.ident?)?))
    });
    let mut thunks: Vec<_> = thunks.collect();
    thunks.sort_unstable();
    thunks
}

/// The Itanium ABI mangles a thunk as `_ZT`, a call offset (or `c` and two), and its target.
fn parse_target_symbol(thunk: &str) -> Option<String> {
    let offsets = thunk.strip_prefix("_ZT")?;
    let encoding = match offsets.strip_prefix('c') {
        Some(offsets) => skip_call_offset(skip_call_offset(offsets)?)?,
        None => skip_call_offset(offsets)?,
    };
    Some(format!("_Z{encoding}"))
}

/// A call offset is `hNUMBER_` or `vNUMBER_NUMBER_`.
fn skip_call_offset(text: &str) -> Option<&str> {
    match text.split_at_checked(1)? {
        ("h", rest) => Some(rest.split_once('_')?.1),
        ("v", rest) => rest.splitn(3, '_').nth(2),
        _ => None,
    }
}

#[test]
fn parses_the_target_of_each_kind_of_thunk() {
    for thunk in ["_ZThn8_N1C3a_bEv", "_ZTv0_n24_N1C3a_bEv", "_ZTchn8_v0_n32_N1C3a_bEv"] {
        assert_eq!(parse_target_symbol(thunk).as_deref(), Some("_ZN1C3a_bEv"), "{thunk}");
    }
    assert_eq!(parse_target_symbol("_ZTV1C"), None);
}
