//! Formats quantities in messages.

/// Formats `value` with thousands separators.
pub fn format_thousands(value: u64) -> String {
    let digits = value.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// Formats `count` with `noun`: "1 unit", "1,200 units". `noun` must have a regular plural.
pub fn format_count_with_noun(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", format_thousands(count as u64), if count == 1 { "" } else { "s" })
}

/// Returns the suffix " and N more" that follows the first of `count` items, or an empty string if
/// `count` is at most 1.
pub fn format_and_more(count: usize) -> String {
    if count > 1 { format!(" and {} more", count - 1) } else { String::new() }
}
