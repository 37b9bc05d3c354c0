//! Compares the block counts of one function with its static estimate or with the baseline.

use hotlens_engine::counts::overlap::compute_overlap;

use super::FileView;
use crate::program::DefinitionId;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OverlapReference {
    Estimate,
    Baseline,
}

/// Returns the count and the `reference` count of each block that has both.
pub(crate) fn pair_block_counts(
    view: &FileView,
    definition: DefinitionId,
    reference: OverlapReference,
) -> Option<Vec<(f64, f64)>> {
    let program = &view.snapshot.program;
    let counts = view.get_function_cfg_counts(definition)?;
    let reference_counts: Vec<Option<f64>> = match reference {
        OverlapReference::Estimate => {
            let entry_count =
                program.definitions[definition].estimated_entry_count.max(f64::MIN_POSITIVE.sqrt());
            program
                .get_function(definition)
                .estimate
                .frequencies
                .iter()
                .map(|&frequency| Some(frequency * entry_count))
                .collect()
        }
        OverlapReference::Baseline => {
            let blocks = &view.snapshot.baseline.as_ref()?.get_cfg_counts(definition)?.blocks;
            blocks.iter().map(|count| Some(count.get_value()? as f64)).collect()
        }
    };
    let pairs = counts.blocks.iter().zip(reference_counts);
    Some(
        pairs
            .filter_map(|(count, reference_count)| {
                Some((count.get_value()? as f64, reference_count?))
            })
            .collect(),
    )
}

/// Returns the overlap of `definition` with `reference`, or `None` unless it executed in both.
pub fn compute_function_overlap(
    view: &FileView,
    definition: DefinitionId,
    reference: OverlapReference,
) -> Option<f64> {
    // With few samples, the inferred counts are mostly the static estimate, and would agree with
    // it.
    if view.compute_entry_metrics([definition].into_iter()).has_too_few_samples() {
        return None;
    }
    let pairs = pair_block_counts(view, definition, reference)?;
    let is_executed =
        pairs.iter().any(|pair| pair.0 > 0.0) && pairs.iter().any(|pair| pair.1 > 0.0);
    is_executed.then(|| compute_overlap(pairs.iter().copied()))
}
