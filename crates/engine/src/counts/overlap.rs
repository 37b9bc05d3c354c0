//! The overlap metric: the similarity of two profiles of the same blocks.

/// Returns the sum over `blocks` of the smaller of each block's two normalized weights: 1 for
/// identical profiles, and 0 if either is empty.
pub fn compute_overlap(blocks: impl Iterator<Item = (f64, f64)> + Clone) -> f64 {
    let (first_total, second_total) =
        blocks.clone().fold((0.0, 0.0), |sum, (a, b)| (sum.0 + a, sum.1 + b));
    if first_total == 0.0 || second_total == 0.0 {
        return 0.0;
    }
    blocks.map(|(a, b)| f64::min(a / first_total, b / second_total)).sum::<f64>().min(1.0)
}

#[cfg(test)]
mod tests {
    use super::compute_overlap;

    #[test]
    fn compares_normalized_weights() {
        assert_eq!(compute_overlap([(1.0, 100.0), (3.0, 300.0)].into_iter()), 1.0);
        assert_eq!(compute_overlap([(1.0, 3.0), (3.0, 1.0)].into_iter()), 0.5);
        assert_eq!(compute_overlap([(1.0, 0.0), (3.0, 0.0)].into_iter()), 0.0);
    }
}
