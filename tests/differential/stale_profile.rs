//! Stale profile matching between consecutive Lua releases.

use hotlens_tests::corpus::LUA_RELEASES;
use hotlens_tests::reference_counts::measure_stale_profile_overlap;

/// The mode, the minimum number of functions and their minimum mean overlap with a fresh profile.
///
/// With the old CFG, blocks are matched and keep their counts. Without it, the old counters cannot
/// be mapped to blocks, so the figure is that of the static estimate, constrained by the counts of
/// callers and callees. That mode also has fewer functions: an edit that leaves the function hash
/// unchanged is detected only by comparing the CFGs.
const GATES: [(&str, usize, f64); 2] = [("with", 16, 0.93), ("without", 8, 0.57)];

#[test]
fn transfers_counts_of_changed_functions_between_lua_releases() {
    let overlaps = measure_stale_profile_overlap("clang-22", [LUA_RELEASES[0], LUA_RELEASES[1]]);
    for (overlaps, (mode, min_count, min_mean)) in overlaps.iter().zip(GATES) {
        let mean = overlaps.iter().map(|(_, overlap)| overlap).sum::<f64>() / overlaps.len() as f64;
        let summary = format!(
            "Lua, clang 22, {mode} the old CFG: mean overlap {mean:.3} in {} functions",
            overlaps.len()
        );
        eprintln!("{summary}: {overlaps:.2?}");
        assert!(overlaps.len() >= min_count, "{summary}; expected at least {min_count} functions");
        assert!(mean >= min_mean, "{summary}; expected at least {min_mean}");
    }
}
