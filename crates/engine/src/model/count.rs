//! Execution counts as intervals, each with a quality.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

/// The origin of a count, least reliable first. Arithmetic keeps the lower quality of its operands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Quality {
    Unknown,
    /// Statically estimated, relative to the function's entry.
    GuessedLocally,
    /// Statically estimated, in a function whose measured count is zero.
    GuessedInDeadCode,
    /// Statically estimated and propagated over the call graph.
    GuessedGlobally,
    Sampled,
    /// Measured, then scaled or repaired.
    Adjusted,
    Measured,
}

impl Quality {
    /// Returns whether counts of this quality are comparable across functions.
    pub fn is_comparable_across_functions(self) -> bool {
        self > Quality::GuessedLocally
    }
}

/// An execution count in `low..=high`. The bounds differ where the compiler merged blocks before
/// instrumentation, so that only their sum was measured.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Count {
    pub low: u64,
    pub high: u64,
    pub quality: Quality,
}

impl Count {
    pub const ZERO: Count = Count::measured(0);

    /// The count of code that no counter constrains.
    pub const UNBOUNDED: Count = Count { low: 0, high: u64::MAX, quality: Quality::Measured };

    pub const fn new(value: u64, quality: Quality) -> Count {
        Count { low: value, high: value, quality }
    }

    pub const fn measured(value: u64) -> Count {
        Count::new(value, Quality::Measured)
    }

    /// Returns the count if the interval is a single value and the quality is not `Unknown`.
    pub fn get_exact_value(self) -> Option<u64> {
        (self.low == self.high && self.quality != Quality::Unknown).then_some(self.low)
    }

    /// Returns the exact value, or the midpoint if it is within 5% of both bounds, with its
    /// quality.
    pub fn get_point_estimate(self) -> Option<(u64, Quality)> {
        if let Some(value) = self.get_exact_value() {
            return Some((value, self.quality));
        }
        let width = self.high - self.low;
        (self.quality != Quality::Unknown && width <= self.low / 10)
            .then(|| (self.low + width / 2, self.quality.min(Quality::Adjusted)))
    }

    pub fn get_value(self) -> Option<u64> {
        self.get_point_estimate().map(|(value, _)| value)
    }

    pub fn is_bounded(self) -> bool {
        self.high != u64::MAX
    }

    pub fn cap_quality(self, quality: Quality) -> Count {
        Count { quality: self.quality.min(quality), ..self }
    }

    pub fn max(self, other: Count) -> Count {
        let (low, high) = (self.low.max(other.low), self.high.max(other.high));
        Count { low, high, quality: self.quality.min(other.quality) }
    }

    /// Multiplies by a ratio, rounding to nearest and saturating.
    pub fn scale(self, numerator: u64, denominator: u64) -> Count {
        if denominator == 0 {
            return self.cap_quality(Quality::Unknown);
        }
        if numerator == denominator || self.high == 0 {
            return self;
        }
        let (numerator, denominator) = (u128::from(numerator), u128::from(denominator));
        let scaled = |value: u64| {
            let rounded = (u128::from(value) * numerator + denominator / 2) / denominator;
            u64::try_from(rounded).unwrap_or(u64::MAX)
        };
        let high = if self.is_bounded() { scaled(self.high) } else { u64::MAX };
        Count { low: scaled(self.low), high, quality: self.quality.min(Quality::Adjusted) }
    }
}

impl Add for Count {
    type Output = Count;

    fn add(self, other: Count) -> Count {
        Count {
            low: self.low.saturating_add(other.low),
            high: self.high.saturating_add(other.high),
            quality: self.quality.min(other.quality),
        }
    }
}

impl AddAssign for Count {
    fn add_assign(&mut self, other: Count) {
        *self = *self + other;
    }
}

impl Sum for Count {
    fn sum<I: Iterator<Item = Count>>(counts: I) -> Count {
        counts.fold(Count::ZERO, Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addition_keeps_lower_quality_and_saturates() {
        let sum = Count::measured(u64::MAX - 1) + Count::new(5, Quality::Sampled);
        assert_eq!(sum, Count::new(u64::MAX, Quality::Sampled));
    }

    #[test]
    fn scaling_rounds_saturates_and_downgrades_quality() {
        assert_eq!(Count::measured(10).scale(2, 3), Count::new(7, Quality::Adjusted));
        assert_eq!(Count::measured(u64::MAX - 1).scale(u64::MAX, 2).low, u64::MAX);
        assert_eq!(Count::measured(10).scale(4, 4), Count::measured(10));
        assert_eq!(Count::ZERO.scale(1, 3), Count::ZERO);
        assert_eq!(Count::measured(10).scale(1, 0).get_point_estimate(), None);
    }

    #[test]
    fn returns_point_estimate_only_for_narrow_intervals() {
        let estimate_interval =
            |low, high| Count { low, high, quality: Quality::Measured }.get_point_estimate();
        assert_eq!(estimate_interval(7, 7), Some((7, Quality::Measured)));
        assert_eq!(estimate_interval(1000, 1100), Some((1050, Quality::Adjusted)));
        assert_eq!(estimate_interval(1000, 1101), None);
        assert_eq!(estimate_interval(0, 1), None);
    }

    #[test]
    fn local_estimates_are_not_comparable_across_functions() {
        assert!(!Quality::GuessedLocally.is_comparable_across_functions());
        assert!(Quality::GuessedInDeadCode.is_comparable_across_functions());
    }
}
