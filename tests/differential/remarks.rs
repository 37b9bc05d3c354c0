//! Every call with a clang remark has clang's inline decision. The oracle is the `-Rpass`
//! diagnostics, whose parser shares no code with the optimization record reader.

use std::collections::{BTreeMap, HashMap};

use hotlens_project::fs::{canonicalize_path, display_path};
use hotlens_tests::decode_utf8;
use hotlens_tests::inline_decisions::find_decision_mismatches;
use hotlens_tests::project::Report;
use regex::Regex;

use crate::Fixture;

/// Returns, for each call site, whether it was inlined in each unit's copy of each caller.
pub fn collect_remarks(
    fixture: &Fixture,
    extra_flags: &str,
) -> BTreeMap<String, HashMap<(usize, String), bool>> {
    let flags = "-gline-tables-only -Rpass=^inline$ -Rpass-missed=^inline$ -fno-caret-diagnostics \
                 -emit-llvm";
    let remark = Regex::new(concat!(
        r"(?m)^\.\./(\S+):(\d+):(\d+): remark: '?([^' ]+)'? ",
        r"(inlined|not inlined|will not be inlined|is not inlined) into '?([^' ]+)",
    ))
    .unwrap();
    let mut sites = BTreeMap::<_, HashMap<_, bool>>::new();
    for (unit, output) in fixture
        .project
        .compile(&format!("{}{extra_flags} {flags}", fixture.compiler))
        .iter()
        .enumerate()
    {
        for captures in remark.captures_iter(&decode_utf8(&output.stderr)) {
            let path = canonicalize_path(&fixture.project.get_path(&captures[1]));
            let site = format!(
                "{}:{}:{} {}",
                display_path(&fixture.project.root, &path),
                &captures[2],
                &captures[3],
                &captures[4]
            );
            *sites.entry(site).or_default().entry((unit, captures[6].to_owned())).or_default() |=
                &captures[5] == "inlined";
        }
    }
    sites
}

pub fn check_inline_decisions(fixture: &Fixture, report: &Report) {
    let sites = collect_remarks(fixture, "");
    let mismatches = find_decision_mismatches(report, &sites);
    fixture.assert_agreement(
        "calls with a remark have clang's inline decision",
        sites.len() - mismatches.len(),
        sites.len(),
        0.997,
        &mismatches,
    );
}
