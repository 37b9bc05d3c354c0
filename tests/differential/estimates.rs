//! The static estimate of block frequencies, compared with the measured counts.

use hotlens_tests::corpus::Program;
use hotlens_tests::project::Report;

use crate::Fixture;

/// The published overlap on the front end's IR is 0.757 for both programs, with a model that was
/// not trained on the program. The shipped model was, and reaches 0.775 on Lua.
fn get_min_mean_overlap(program: Program) -> f64 {
    if program == Program::Lua { 0.77 } else { 0.75 }
}

/// Checks the mean overlap of the executed functions that have a branch. `report` must list blocks.
pub fn check_static_estimates(fixture: &Fixture, report: &Report) {
    let overlaps: Vec<f64> = report
        .iter_items("functions")
        .filter(|(_, function)| function["blocks"].as_array().unwrap().len() > 1)
        .filter_map(|(_, function)| function["overlap"].as_f64())
        .collect();
    let mean = overlaps.iter().sum::<f64>() / overlaps.len() as f64;
    let summary = format!(
        "{}: the static estimate has a mean overlap of {mean:.3} in {} functions",
        fixture.name,
        overlaps.len()
    );
    eprintln!("{summary}");
    let min_mean = get_min_mean_overlap(fixture.program);
    assert!(overlaps.len() >= 300, "{summary}; expected at least 300 functions");
    assert!(mean >= min_mean, "{summary}; expected at least {min_mean}");
}
