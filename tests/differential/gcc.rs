//! Differential tests of GCC builds and of link-time inlining.

use std::collections::HashMap;
use std::path::Path;

use hotlens_engine::counts::attribution::compute_instrumented_counts;
use hotlens_engine::{BlockId, Count};
use hotlens_formats::gcc::gcda::parse_gcda;
use hotlens_lowering::gcc::{GccDumps, read_unit};
use hotlens_tests::build_cache::build_cached;
use hotlens_tests::corpus::Program;
use hotlens_tests::project::Report;
use hotlens_tests::{decode_utf8, run_command};
use rayon::prelude::*;
use regex::Regex;

use crate::{Family, Fixture, dwarf, estimates, inline_plan, line_counts};

fn check_against_oracle(program: Program, version: u32) {
    let fixture = Fixture::new(program, Family::Gcc, version);
    let project = &fixture.project;
    let compiler = &fixture.compiler;
    let dump_flags =
        "-fdump-tree-ssa-blocks-lineno-asmname -fdump-ipa-profile-details-blocks-lineno-asmname";
    let (report, _) = fixture.build_and_profile(&format!(" {dump_flags}"));
    let instrumented_dumps = project
        .list_files_with_extension("profile")
        .into_iter()
        .chain(project.list_files_with_extension("ssa"));
    let instrumented_dumps: HashMap<_, _> = instrumented_dumps
        .map(|path| {
            (path.file_name().unwrap().to_str().unwrap().to_owned(), project.read_file(&path))
        })
        .collect();

    check_plan(&fixture, &report, " -fdump-ipa-profile-details");
    check_block_counts(&fixture, &instrumented_dumps);

    build_cached(project, &format!("{compiler} -g"));
    dwarf::check_inline_decisions(&fixture, &report, 0.999);
    line_counts::check_line_counts(&fixture, &report);
    estimates::check_static_estimates(&fixture, &report);
}

fn check_plan(fixture: &Fixture, report: &Report, flags: &str) {
    fixture.project.build(&format!("{} -g -fprofile-use{flags}", fixture.compiler));
    let binary = dwarf::BinaryCallSites::read(&fixture.project);
    inline_plan::check_plan_against_oracle(fixture, report, |path, call| {
        Some(binary.get_inline_decisions(path, call)?.contains(&true))
    });
}

/// `instrumented_dumps` holds the dumps of the instrumented compiles. The build directory holds
/// the dumps of the `-fprofile-use` compiles.
fn check_block_counts(fixture: &Fixture, instrumented_dumps: &HashMap<String, String>) {
    // GCC's format puts "10" before the count.
    let block = Regex::new(r"(?m)^ Basic block +(\d+) guessed .* cnt: 10(\d+)$").unwrap();
    let symbol = Regex::new(r"\(\*?(\S+), funcdef_no=").unwrap();
    let compare = |source: &String| {
        let file = Path::new(source).file_name().unwrap().to_str().unwrap();
        let find_dump = |pass: &str| {
            instrumented_dumps
                .iter()
                .find(|(name, _)| name.starts_with(&format!("{file}.")) && name.ends_with(pass))
        };
        let profile =
            std::fs::read(fixture.project.get_path("build").join(file).with_extension("gcda"));
        let (Some((name, instrumented)), Some((_, source)), Ok(profile)) =
            (find_dump(".profile"), find_dump(".ssa"), profile)
        else {
            return Vec::new();
        };
        let (profile, listing) = parse_gcda(&profile).unwrap();
        let unit = read_unit(
            &GccDumps { source, instrumented, declarations: "" },
            file,
            listing.header.version,
        )
        .unwrap();
        let mut results = Vec::new();
        for function in fixture
            .project
            .read_file(format!("build/{name}"))
            .split(";; Function ")
            .skip(1)
            .filter(|function| block.is_match(function))
        {
            let symbol = &symbol.captures(function).unwrap()[1];
            let instrumented = unit
                .instrumented_functions
                .iter()
                .find(|candidate| unit.functions[candidate.get_function_id()].symbol == symbol)
                .expect(symbol);
            let key = listing
                .functions
                .iter()
                .flatten()
                .find(|key| Some(key.name as u32) == instrumented.ident)
                .expect(symbol);
            let counts = compute_instrumented_counts(&unit, instrumented, &profile.records[key]);
            for captures in block.captures_iter(function) {
                let block_index: u32 = captures[1].parse().unwrap();
                // The entry and exit blocks contain no code.
                if block_index < 2 {
                    continue;
                }
                let actual = counts.blocks[BlockId::from_raw(block_index)];
                let expected: u64 = captures[2].parse().unwrap();
                results.push((actual != Count::measured(expected)).then(|| {
                    format!("{symbol}, block {block_index}: expected {expected}, got {actual:?}")
                }));
            }
        }
        results
    };
    let results: Vec<_> = fixture.project.list_sources().par_iter().flat_map(compare).collect();
    let mismatches: Vec<_> = results.iter().flatten().cloned().collect();
    fixture.assert_agreement(
        "block counts equal GCC's",
        results.len() - mismatches.len(),
        results.len(),
        1.0,
        &mismatches,
    );
}

#[test]
#[ignore = "long; `just differential` runs it"]
fn inline_plans_match_gcc_pgo_on_sqlite_and_zstd() {
    for (program, version) in [(Program::Sqlite, 12), (Program::Zstd, 16)] {
        let fixture = Fixture::new(program, Family::Gcc, version);
        check_plan(&fixture, &fixture.build_and_profile("").0, "");
    }
}

#[test]
fn matches_gcc_12_on_lua() {
    check_against_oracle(Program::Lua, 12);
}

#[test]
#[ignore = "long; `just differential` runs it"]
fn matches_gcc_16_on_lua() {
    check_against_oracle(Program::Lua, 16);
}

#[test]
#[ignore = "long; `just differential` runs it"]
fn matches_gcc_12_on_luau() {
    check_against_oracle(Program::Luau, 12);
}

#[test]
#[ignore = "long; `just differential` runs it"]
fn matches_gcc_16_on_luau() {
    check_against_oracle(Program::Luau, 16);
}

/// Checks inline decisions under LTO, first from the compile commands alone, then with the linker's
/// optimization records.
fn check_lto_decisions(family: Family, version: u32, lto: &str, link_flags: &str) {
    let mut fixture = Fixture::new(Program::Lua, family, version);
    fixture.name += &format!(" {lto}");
    let project = &fixture.project;
    let compiler = format!("{} -g {lto}", fixture.compiler);
    project.write_compile_commands(&compiler);
    project.compile(&compiler);
    let link = |flags: &str| {
        run_command(
            project
                .create_tool_command(&format!("{compiler} {link_flags}{flags}"))
                .args(project.list_files_with_extension("o"))
                .args(["-lm", "-o", "app"]),
        )
    };
    link("");
    let report = project.annotate(&[]);
    let binary = dwarf::BinaryCallSites::read(project);
    let false_negatives = report.iter_items("calls").filter(|(path, call)| {
        call["compiler"]["verdict"] == "not-inlined"
            && binary
                .get_inline_decisions(path, call)
                .is_some_and(|decisions| decisions.contains(&true))
    });
    assert_eq!(false_negatives.collect::<Vec<_>>(), []);

    let link_output = link(" -fsave-optimization-record");
    let report = project.annotate(&[]);
    assert_eq!(report.stderr, "", "{}", decode_utf8(&link_output.stderr));
    let min_fraction = if family == Family::Gcc { 0.992 } else { 0.996 };
    dwarf::check_inline_decisions(&fixture, &report, min_fraction);
    let mut cross_unit_calls = report
        .iter_items("calls")
        .filter(|(path, call)| *path != "src/lapi.c" && call["callee"] == "lua_gettop");
    assert!(
        cross_unit_calls.any(|(_, call)| call["compiler"]["verdict"] == "inlined"),
        "no call of lua_gettop from another unit is reported as inlined"
    );
}

#[test]
fn matches_gcc_12_lto_on_lua() {
    check_lto_decisions(Family::Gcc, 12, "-flto", "-w");
}

#[test]
#[ignore = "long; `just differential` runs it"]
fn matches_gcc_16_lto_on_lua() {
    check_lto_decisions(Family::Gcc, 16, "-flto", "-w");
}

#[test]
#[ignore = "long; `just differential` runs it"]
fn matches_clang_full_lto_on_lua() {
    check_lto_decisions(Family::Clang, 22, "-flto", "-fuse-ld=lld");
}

#[test]
fn matches_clang_thin_lto_on_lua() {
    check_lto_decisions(Family::Clang, 22, "-flto=thin", "-fuse-ld=lld");
}
