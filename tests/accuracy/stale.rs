//! Measures stale profile matching: a profile of one Lua release is applied to the next release.

use hotlens_tests::corpus::LUA_RELEASES;
use hotlens_tests::reference_counts::measure_stale_profile_overlap;

use crate::{COMPILERS, compute_mean};

pub fn print_table() {
    println!(
        "| Profiled release | Analyzed release | Compiler | Overlap, old CFG cached | Functions, \
         old CFG cached | Overlap, not cached | Functions, not cached |"
    );
    println!("|---|---|---|---|---|---|---|");
    for &releases in LUA_RELEASES.array_windows() {
        for compiler in COMPILERS {
            let overlaps = measure_stale_profile_overlap(compiler, releases);
            if crate::is_verbose() {
                for overlaps in &overlaps {
                    eprintln!("{overlaps:.2?}");
                }
            }
            let [old, new] = releases.map(|directory| directory.rsplit('-').next().unwrap());
            let [with_old_cfg, without_old_cfg] = overlaps.map(|functions| {
                format!(
                    "{:.3} | {}",
                    compute_mean(functions.iter().map(|function| function.1)),
                    functions.len()
                )
            });
            println!("| {old} | {new} | {compiler} | {with_old_cfg} | {without_old_cfg} |");
        }
    }
}
