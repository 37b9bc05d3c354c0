//! Number formatting for all output.

use hotlens_analysis::query::metrics::MIN_CHANGE_FACTOR;
use hotlens_engine::{Count, Quality};
use hotlens_project::plural::format_thousands;

/// Formats `value` with at most three digits and an SI prefix: `950`, `1.2k`, `81k`, `1.2M`.
pub fn format_compact(value: f64) -> String {
    let mut scaled = value;
    for unit in ["", "k", "M", "G", "T", "P", "E"] {
        if scaled < 9.95 && !unit.is_empty() {
            return format!("{scaled:.1}{unit}");
        } else if scaled < 999.5 {
            return format!("{scaled:.0}{unit}");
        }
        scaled /= 1000.0;
    }
    format!("{value:.0e}")
}

/// Formats a ratio to about two significant digits: `0.05`, `0.5`, `8`, `81`, `1.2k`.
pub fn format_ratio(value: f64) -> String {
    if value >= 9.95 || value == 0.0 {
        format_compact(value)
    } else if value < 0.005 {
        "<0.01".into()
    } else {
        let digits = if value < 0.95 { format!("{value:.2}") } else { format!("{value:.1}") };
        digits.trim_end_matches('0').trim_end_matches('.').into()
    }
}

/// Formats an estimated `frequency` per function call: `~8×`, `~0.5×` or `<0.01×`.
pub fn format_estimated_frequency(frequency: f64) -> String {
    let ratio_text = format_ratio(if frequency >= 3.0 { frequency.round() } else { frequency });
    format!("{}{ratio_text}×", if ratio_text.starts_with('<') { "" } else { "~" })
}

/// Formats `fraction` as a whole percentage. Only exactly 0 and 1 give `0%` and `100%`.
pub fn format_percent(fraction: f64) -> String {
    match fraction * 100.0 {
        value if value > 0.0 && value < 1.0 => "<1%".into(),
        value if value > 99.0 && value < 100.0 => ">99%".into(),
        value => format!("{value:.0}%"),
    }
}

/// Formats `fraction` to two decimals, for values that are compared or often small: `5.03%`,
/// `0.4%`.
pub fn format_precise_percent(fraction: f64) -> String {
    match fraction * 100.0 {
        value if value > 0.0 && value < 0.005 => "<0.01%".into(),
        value if (99.995..100.0 - 1e-9).contains(&value) => ">99.99%".into(),
        value => format!("{}%", format!("{value:.2}").trim_end_matches('0').trim_end_matches('.')),
    }
}

/// Formats a `fraction` of the total time to one decimal: `12.4%`.
pub fn format_time_percent(fraction: f64) -> String {
    match fraction * 100.0 {
        value if value > 0.0 && value < 0.05 => "<0.1%".into(),
        value if value == 0.0 || value >= 99.95 => format_percent(fraction),
        value => format!("{value:.1}%"),
    }
}

/// Formats `count` with its quality marker: `1.2M`, `≈1.2M`, `≤1.2M`, `≥1.2M` or `40–1.2M`.
pub fn format_count_with(count: Count, format_value: impl Fn(u64) -> String) -> String {
    match count.get_point_estimate() {
        Some((value, Quality::Measured)) => format_value(value),
        Some((value, _)) => format!("≈{}", format_value(value)),
        None if !count.is_bounded() => format!("≥{}", format_value(count.low)),
        None if count.low == 0 => format!("≤{}", format_value(count.high)),
        None => format!("{}–{}", format_value(count.low), format_value(count.high)),
    }
}

pub fn format_compact_count(value: Count) -> String {
    format_count_with(value, |value| format_compact(value as f64))
}

pub fn format_full_count(value: Count) -> String {
    format_count_with(value, format_thousands)
}

/// Formats a scaled count, rounded and marked with `≈`.
pub fn format_approximate_count(value: f64) -> String {
    format!("≈{}", format_thousands(value.round() as u64))
}

/// Formats `value` to two significant digits, or as an integer from 10 on.
pub fn format_two_significant_digits(value: f64) -> String {
    if value.abs() >= 10.0 {
        return format!("{value:.0}");
    }
    format!("{value:.1e}").parse::<f64>().unwrap_or(value).to_string()
}

/// Formats the change between two counts: `▲3.1×`, `▼2×`, `▲new` or `▼was 1.2k`. Returns `None` if
/// they differ by less than `MIN_CHANGE_FACTOR`.
pub fn format_count_change(before: u64, after: u64) -> Option<String> {
    format_change_with(before as f64, after as f64, format_compact)
}

pub fn format_fraction_change(before: f64, after: f64) -> Option<String> {
    format_change_with(before, after, format_time_percent)
}

fn format_change_with(before: f64, after: f64, format_value: fn(f64) -> String) -> Option<String> {
    let factor = before.max(after) / before.min(after);
    match (before, after) {
        (0.0, 0.0) => None,
        (0.0, _) => Some("▲new".into()),
        (_, 0.0) => Some(format!("▼was {}", format_value(before))),
        _ => (factor >= MIN_CHANGE_FACTOR).then(|| {
            format!("{}{}×", if after > before { '▲' } else { '▼' }, format_ratio(factor))
        }),
    }
}

/// Rounds `value` to 13 significant digits, which removes the floating-point error of a computed
/// frequency.
pub fn round_float_error(value: f64) -> f64 {
    if value.fract() == 0.0 && value.abs() < 1e12 {
        return value;
    }
    format!("{value:.12e}").parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_up_to_next_si_prefix() {
        let values = [0.0, 999.0, 1000.0, 9_949.0, 9_950.0, 999_499.0, 999_500.0, 1e30];
        assert_eq!(
            values.map(format_compact),
            ["0", "999", "1.0k", "9.9k", "10k", "999k", "1.0M", "1e30"]
        );
    }

    #[test]
    fn distinguishes_near_boundary_values_from_boundaries() {
        assert_eq!(
            [0.0, 0.001, 0.5, 0.96, 8.0, 8.25, 81.0].map(format_ratio),
            ["0", "<0.01", "0.5", "1", "8", "8.2", "81"]
        );
        assert_eq!(
            [0.0, 1e-9, 0.5, 0.9999, 1.0].map(format_percent),
            ["0%", "<1%", "50%", ">99%", "100%"]
        );
        assert_eq!(
            [0.0, 1e-9, 0.0503, 0.1, 0.99999, 1.0].map(format_precise_percent),
            ["0%", "<0.01%", "5.03%", "10%", ">99.99%", "100%"]
        );
    }

    #[test]
    fn formats_increase_and_decrease_as_factors() {
        let changes = [(10, 31), (20, 10), (100, 105), (0, 1), (1200, 0)];
        let formatted =
            changes.map(|(before, after)| format_count_change(before, after).unwrap_or_default());
        assert_eq!(formatted, ["▲3.1×", "▼2×", "", "▲new", "▼was 1.2k"]);
    }

    #[test]
    fn formats_exact_approximate_and_bounded_counts() {
        let format_interval =
            |low, high| format_full_count(Count { low, high, quality: Quality::Measured });
        assert_eq!(format_interval(1_234_567, 1_234_567), "1,234,567");
        assert_eq!(format_interval(1000, 1010), "≈1,005");
        assert_eq!(
            [format_interval(0, 50), format_interval(5, 50), format_interval(5, u64::MAX)],
            ["≤50", "5–50", "≥5"]
        );
    }
}
