//! Inline decisions read from a linked binary: an inlined subroutine in the debug information, or a
//! call or jump instruction. The decision is unknown for a call that has neither.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::path::Path;

use hotlens_project::fs::{canonicalize_path, display_path};
use hotlens_tests::project::Report;
use hotlens_tests::{Project, decode_utf8, run_command};
use regex::Regex;
use serde_json::Value;

use crate::Fixture;

/// By path and line: each callee, and whether it is inlined at that line.
pub struct BinaryCallSites(HashMap<(String, u64), BTreeSet<(String, bool)>>);

impl BinaryCallSites {
    pub fn read(project: &Project) -> BinaryCallSites {
        let listing = decode_utf8(
            &run_command(&mut project.create_tool_command("objdump -d --no-show-raw-insn app"))
                .stdout,
        );
        let instruction = Regex::new(
            r"(?m)^ +([0-9a-f]+):\t(?:(?:call|jmp|bl?)\s+[0-9a-f]+ <([^>+@]+)(?:@plt)?>)?",
        )
        .unwrap();
        let instructions: Vec<_> = instruction.captures_iter(&listing).collect();
        let addresses = project.home.join("addresses");
        std::fs::write(
            &addresses,
            instructions.iter().map(|captures| format!("0x{}\n", &captures[1])).collect::<String>(),
        )
        .unwrap();
        let mut symbolizer = project
            .create_tool_command("llvm-symbolizer-22 --output-style=JSON --no-demangle --obj=app");
        let stacks =
            decode_utf8(&run_command(symbolizer.stdin(File::open(addresses).unwrap())).stdout);

        let mut sites = HashMap::<_, BTreeSet<_>>::new();
        let mut paths = HashMap::new();
        let mut add_call_site = |frame: &Value, callee: &str, is_inlined| {
            let raw_path = frame["FileName"].as_str().unwrap();
            let path = paths.entry(raw_path.to_owned()).or_insert_with(|| {
                display_path(&project.root, &canonicalize_path(Path::new(raw_path)))
            });
            let callee = callee.split('.').next().unwrap().to_owned();
            sites
                .entry((path.clone(), frame["Line"].as_u64().unwrap()))
                .or_default()
                .insert((callee, is_inlined));
        };
        for (instruction, stack) in instructions.iter().zip(stacks.lines()) {
            let stack: Value = serde_json::from_str(stack).unwrap();
            let frames = stack["Symbol"].as_array().unwrap();
            for [inlinee, caller] in frames.array_windows() {
                add_call_site(caller, inlinee["FunctionName"].as_str().unwrap(), true);
            }
            // A jump to a `.part` or `.cold` fragment that GCC split off is not a source-level
            // call.
            let target = instruction.get(2).map(|target| target.as_str());
            if let Some(target) =
                target.filter(|name| !name.contains(".part") && !name.contains(".cold"))
            {
                add_call_site(&frames[0], target, false);
            }
        }
        BinaryCallSites(sites)
    }

    /// Returns the inline decisions (`true` if inlined) for the callee on the line of `call`, or
    /// `None` if the binary has none.
    pub fn get_inline_decisions(&self, path: &str, call: &Value) -> Option<BTreeSet<bool>> {
        let symbol = call["callee"].as_str()?;
        // The debug information has only the unmangled name of a C++ function with internal
        // linkage.
        let matches_symbol = |name: &str| {
            name == symbol
                || symbol.starts_with("_Z") && symbol.contains(&format!("{}{name}E", name.len()))
                || symbol.starts_with(&format!("_ZL{}{name}", name.len()))
        };
        let callees = self.0.get(&(path.into(), call["line"].as_u64()?))?;
        let decisions: BTreeSet<_> =
            callees.iter().filter(|(name, _)| matches_symbol(name)).map(|entry| entry.1).collect();
        (!decisions.is_empty()).then_some(decisions)
    }
}

/// `build/app` must have debug information and be the build that `report` describes.
pub fn check_inline_decisions(fixture: &Fixture, report: &Report, min_fraction: f64) {
    let binary = BinaryCallSites::read(&fixture.project);
    let format_site_key =
        |path: &str, call: &Value| format!("{path}:{} {}", call["line"], call["callee"]);
    let mut reported = HashMap::<_, BTreeSet<_>>::new();
    for (path, call) in report.iter_items("calls") {
        reported
            .entry(format_site_key(path, call))
            .or_default()
            .insert(call["compiler"]["verdict"].as_str());
    }
    let mut compared_count = 0;
    let mut mismatches = Vec::new();
    // Line numbers cannot distinguish two calls to one function that have different decisions.
    for (path, call) in report
        .iter_items("calls")
        .filter(|(path, call)| reported[&format_site_key(path, call)].len() == 1)
    {
        if let Some(decision @ ("inlined" | "not-inlined")) = call["compiler"]["verdict"].as_str()
            && let Some(decisions) = binary.get_inline_decisions(path, call)
        {
            compared_count += 1;
            if decisions.contains(&(decision != "inlined")) {
                mismatches.push(format!(
                    "{} is reported as {decision} ({}); inlined in the binary: {decisions:?}",
                    format_site_key(path, call),
                    call["compiler"]["reason"]
                ));
            }
        }
    }
    fixture.assert_agreement(
        "inline decisions agree with the binary",
        compared_count - mismatches.len(),
        compared_count,
        min_fraction,
        &mismatches,
    );
}
