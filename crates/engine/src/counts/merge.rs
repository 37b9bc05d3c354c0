//! Merges the counts of two copies of a function.
//!
//! Whether to add the counts or keep one side is decided once per function. Deciding per block
//! would mix measured counts with incomparable estimates.

use crate::cfg::graph::Graph;
use crate::model::cfg_counts::CfgCounts;
use crate::model::count::Quality;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MergeOutcome {
    /// Edge counts are added too, so a branch probability becomes the average of both sides,
    /// weighted by their execution counts.
    Added,
    Kept,
    Replaced,
}

/// The copies have different block or edge counts, so nothing was merged.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CfgMismatch;

impl CfgCounts {
    /// Returns the quality of the function's counts as a whole. `Adjusted` is treated as
    /// `Measured`.
    pub fn get_overall_quality(&self) -> Quality {
        match self.entry.quality {
            Quality::Adjusted => Quality::Measured,
            other => other,
        }
    }

    /// Returns whether the entry or any block has a nonzero upper bound.
    fn has_nonzero_count(&self) -> bool {
        self.entry.high > 0 || self.blocks.iter().any(|count| count.high > 0)
    }

    pub fn merge(&mut self, other: &CfgCounts) -> Result<MergeOutcome, CfgMismatch> {
        if (self.blocks.len(), self.edges.len()) != (other.blocks.len(), other.edges.len()) {
            return Err(CfgMismatch);
        }
        // Estimates in a function that never executed are only relative, and add no executions.
        let is_additive = |flow: &CfgCounts| {
            flow.get_overall_quality() > Quality::GuessedInDeadCode && flow.has_nonzero_count()
        };
        let are_comparable = self.get_overall_quality().is_comparable_across_functions()
            && other.get_overall_quality().is_comparable_across_functions();
        if are_comparable && is_additive(self) && is_additive(other) {
            self.scale_to_entry_count();
            if other.find_entry_mismatch().is_some() {
                let mut other = other.clone();
                other.scale_to_entry_count();
                self.add_counts(&other);
            } else {
                self.add_counts(other);
            }
            return Ok(MergeOutcome::Added);
        }
        let rank = |flow: &CfgCounts| (is_additive(flow), flow.get_overall_quality());
        if rank(other) > rank(self) {
            self.clone_from(other);
            return Ok(MergeOutcome::Replaced);
        }
        Ok(MergeOutcome::Kept)
    }

    /// Returns the function's entry count and its entry block's count, if both are exact, nonzero
    /// and different.
    fn find_entry_mismatch(&self) -> Option<(u64, u64)> {
        let function = self.entry.get_exact_value()?;
        let block = self.blocks[Graph::ENTRY].get_exact_value()?;
        (function != block && function > 0 && block > 0).then_some((function, block))
    }

    fn scale_to_entry_count(&mut self) {
        if let Some((function, block)) = self.find_entry_mismatch() {
            let counts = self.blocks.iter_mut().chain(&mut self.edges);
            for count in counts {
                *count = count.scale(function, block);
            }
        }
    }

    fn add_counts(&mut self, other: &CfgCounts) {
        self.entry += other.entry;
        for (sum, &count) in self.blocks.iter_mut().zip(&other.blocks) {
            *sum += count;
        }
        for (sum, &count) in self.edges.iter_mut().zip(&other.edges) {
            *sum += count;
        }
    }
}

#[cfg(test)]
mod tests {
    use oxc_index::index_vec;

    use super::*;
    use crate::model::count::Count;
    use crate::model::count::Quality::*;

    const ALL_QUALITIES: [Quality; 7] =
        [Unknown, GuessedLocally, GuessedInDeadCode, GuessedGlobally, Sampled, Adjusted, Measured];

    /// Returns the counts of an `if` without `else` that executes `total` times and is taken
    /// `taken` times.
    fn create_branch_counts(total: u64, taken: u64, quality: Quality) -> CfgCounts {
        let [total, taken, other] = [total, taken, total - taken].map(|n| Count::new(n, quality));
        CfgCounts {
            entry: total,
            blocks: index_vec![total, taken, total],
            edges: index_vec![taken, other, taken],
        }
    }

    fn merge_pair(mut first: CfgCounts, second: &CfgCounts) -> (MergeOutcome, CfgCounts) {
        (first.merge(second).unwrap(), first)
    }

    #[test]
    fn merges_every_pair_of_qualities_to_one_quality() {
        for (first, second) in
            ALL_QUALITIES.into_iter().flat_map(|first| ALL_QUALITIES.map(|second| (first, second)))
        {
            let (a, b) =
                (create_branch_counts(100, 0, first), create_branch_counts(300, 300, second));
            let expected = match first.min(second) {
                weaker @ (GuessedGlobally | Sampled | Adjusted | Measured) => {
                    (MergeOutcome::Added, create_branch_counts(400, 300, weaker))
                }
                _ if second > first => (MergeOutcome::Replaced, b.clone()),
                _ => (MergeOutcome::Kept, a.clone()),
            };
            assert_eq!(merge_pair(a, &b), expected, "{first:?} and {second:?}");
        }
    }

    #[test]
    fn unexecuted_copy_replaces_only_lower_quality_counts() {
        for (first, second) in
            ALL_QUALITIES.into_iter().flat_map(|first| ALL_QUALITIES.map(|second| (first, second)))
        {
            let executed = create_branch_counts(100, 30, first);
            let dead = create_branch_counts(0, 0, second);
            let is_dead_preferred = first <= GuessedInDeadCode && second > first;
            let expected = if is_dead_preferred {
                (MergeOutcome::Replaced, dead.clone())
            } else {
                (MergeOutcome::Kept, executed.clone())
            };
            assert_eq!(merge_pair(executed, &dead), expected, "{first:?} and {second:?}");
        }
    }

    #[test]
    fn scales_blocks_to_entry_count_before_adding() {
        let with_entry_count =
            |function, flow| CfgCounts { entry: Count::measured(function), ..flow };
        let first = with_entry_count(200, create_branch_counts(100, 10, Measured));
        let (_, sum) =
            merge_pair(first, &with_entry_count(50, create_branch_counts(100, 100, Measured)));
        assert_eq!(sum, with_entry_count(250, create_branch_counts(250, 70, Adjusted)));
    }

    #[test]
    fn rejects_cfg_mismatch() {
        let mut flow = create_branch_counts(5, 1, Measured);
        let single_block = CfgCounts::uniform(&Graph::new([[]]), Count::measured(7));
        assert_eq!(flow.merge(&single_block), Err(CfgMismatch));
        assert_eq!(flow, create_branch_counts(5, 1, Measured));
    }
}
