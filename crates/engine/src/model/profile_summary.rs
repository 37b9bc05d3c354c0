//! The profile summary: hot and cold count thresholds, derived from the distribution of the
//! counters.

/// The largest counters that sum to this fraction of the total count are hot.
const HOT_CUTOFF: f64 = 0.99;
/// Counters outside this fraction of the total count are cold.
const COLD_CUTOFF: f64 = 0.999_999;
const GCC_HOT_COUNT_DIVISOR: u64 = 10_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hotness {
    Cold,
    Warm,
    Hot,
    /// Within a factor of ten of the largest counter.
    Hottest,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ProfileSummary {
    /// The minimum hot count.
    pub hot_threshold: u64,
    /// The maximum cold count.
    pub cold_threshold: u64,
    pub max_count: u64,
}

impl ProfileSummary {
    pub fn new(counters: impl Iterator<Item = u64>) -> ProfileSummary {
        let mut counters: Vec<u64> = counters.filter(|&count| count > 0).collect();
        counters.sort_unstable_by(|a, b| b.cmp(a));
        let total: u128 = counters.iter().map(|&count| u128::from(count)).sum();
        let min_count_for_cutoff = |cutoff: f64| {
            let required_sum = (total as f64 * cutoff) as u128;
            let mut covered = 0;
            counters.iter().copied().find(|&count| {
                covered += u128::from(count);
                covered >= required_sum
            })
        };
        // In a short run even a count of 1 is within the cutoff, but it must not be hot.
        let hot_threshold = min_count_for_cutoff(HOT_CUTOFF).unwrap_or(0).max(2);
        let cold_threshold = min_count_for_cutoff(COLD_CUTOFF).unwrap_or(0).max(2) - 1;
        ProfileSummary {
            hot_threshold,
            cold_threshold,
            max_count: counters.first().copied().unwrap_or(0),
        }
    }

    /// Returns the summary with GCC's hot threshold, a fixed fraction of `max_count`.
    pub fn with_gcc_threshold(self) -> ProfileSummary {
        let hot_threshold = (self.max_count / GCC_HOT_COUNT_DIVISOR).max(2);
        ProfileSummary {
            hot_threshold,
            cold_threshold: self.cold_threshold.min(hot_threshold - 1),
            ..self
        }
    }

    pub fn classify_count(&self, count: u64) -> Hotness {
        if count >= self.hot_threshold.max(self.max_count / 10) {
            Hotness::Hottest
        } else if count >= self.hot_threshold {
            Hotness::Hot
        } else if count > self.cold_threshold {
            Hotness::Warm
        } else {
            Hotness::Cold
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn derives_thresholds_from_distribution() {
        let summary = ProfileSummary::new([9_000_000, 950_000, 49_000, 990, 9, 1, 0].into_iter());
        assert_eq!(
            summary,
            ProfileSummary { hot_threshold: 950_000, cold_threshold: 989, max_count: 9_000_000 }
        );
        let classes = [0, 989, 990, 949_999, 950_000].map(|count| summary.classify_count(count));
        assert_eq!(
            classes,
            [Hotness::Cold, Hotness::Cold, Hotness::Warm, Hotness::Warm, Hotness::Hottest]
        );
    }

    #[test]
    fn classifies_single_execution_as_cold() {
        assert_eq!(ProfileSummary::new([1, 1, 1].into_iter()).classify_count(1), Hotness::Cold);
        assert_eq!(ProfileSummary::new(std::iter::empty()).classify_count(0), Hotness::Cold);
    }
}
