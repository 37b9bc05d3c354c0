//! The names and keys of GCC's profile records, in the form that LLVM's records have.

use hotlens_engine::model::instrumentation_profile::RecordKey;
use hotlens_formats::llvm::instrprof::hash_name;

/// Returns the name and key of a function's profile record. Units have the same key only for a
/// function that they share. The low half of the structural hash is GCC's CFG checksum.
pub(super) fn compute_record_identity(
    symbol: &str,
    checksum: u32,
    unit: Option<&str>,
    is_local: bool,
) -> (String, RecordKey) {
    let name = format_record_name(symbol, if is_local { unit } else { None });
    let unit_hash = unit.map_or(0, |unit| hash_name(unit.as_bytes()) << 32);
    let key =
        RecordKey { name: hash_name(name.as_bytes()), cfg_hash: unit_hash | u64::from(checksum) };
    (name, key)
}

pub(super) fn format_record_name(symbol: &str, local_to: Option<&str>) -> String {
    local_to.map_or(symbol.into(), |unit| format!("{unit};{symbol}"))
}
