//! Compares the inline decisions of a report with a compiler's remarks.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::project::Report;

/// Returns `path:line:column callee`.
pub fn format_call_site(path: &str, call: &Value) -> String {
    format!("{path}:{}:{} {}", call["line"], call["column"], call["callee"].as_str().unwrap_or(""))
}

/// Describes each call whose decision in `report` differs from `sites`, which maps
/// `path:line:column callee` to whether each copy was inlined.
pub fn find_decision_mismatches<Key>(
    report: &Report,
    sites: &BTreeMap<String, HashMap<Key, bool>>,
) -> Vec<String> {
    let actual: HashMap<_, _> = report
        .iter_items("calls")
        .map(|(path, call)| (format_call_site(path, call), call["compiler"]["verdict"].as_str()))
        .collect();
    let mismatches = sites.iter().filter_map(|(site, copies)| {
        let expected = match copies.values().filter(|&&inlined| inlined).count() {
            0 => "not-inlined",
            inlined if inlined == copies.len() => "inlined",
            _ => "mixed",
        };
        (actual.get(site) != Some(&Some(expected)))
            .then(|| format!("{site} is {expected}, not {:?}", actual.get(site)))
    });
    mismatches.collect()
}
