//! Describes missing data, with its cause and remedy.

use hotlens_analysis::omissions::RemarkCounts;
use hotlens_analysis::status::Omission;
use hotlens_project::plural::{format_count_with_noun, format_thousands};

/// Returns the nonzero counts of dropped remarks, each with its cause.
pub fn list_dropped_remarks(counts: &RemarkCounts) -> impl Iterator<Item = (usize, &'static str)> {
    let causes = [
        (counts.external, "outside the project"),
        (counts.without_location, "without a source location"),
        (counts.without_call, "where the source has no call"),
        (counts.without_graph, "in a file that has no graphs"),
        (counts.unresolved_path, "in a file that does not exist"),
        (counts.malformed, "malformed"),
    ];
    causes.into_iter().filter(|(count, _)| *count > 0)
}

pub fn describe_omission(omission: &Omission) -> String {
    match omission {
        Omission::CompilingNotAllowed => {
            "No compiler has run, so its inline remarks are missing. Trust the project in the \
             editor, or run `hotlens top` without --no-compile."
                .into()
        }
        Omission::PendingJobs(count) => {
            format!("The analysis is not finished: {} left.", format_count_with_noun(*count, "job"))
        }
        Omission::NoCompileCommands { export_command } => format!(
            "Inline reasons, what-if and diagnostics need compile commands, and there are none. {}",
            format_export_advice(export_command.as_deref())
        ),
        Omission::GuessedFlags { unit_count, export_command } => format!(
            "The flags of {} are guessed, so the inline decisions may not be the build's. {}",
            format_count_with_noun(*unit_count, "unit"),
            format_export_advice(export_command.as_deref())
        ),
        Omission::MalformedEntries(count) => format!(
            "Units are missing for {}.",
            format_count_with_noun(*count, "malformed compile command")
        ),
        Omission::UnitsWithoutGraphs { count, total } => format!(
            "Graphs and counts are missing or outdated for {}, whose analysis failed.",
            format_unit_ratio(*count, *total)
        ),
        Omission::UnitsWithoutRemarks { count, total } => format!(
            "Inline decisions are missing or outdated for {}, whose analysis failed.",
            format_unit_ratio(*count, *total)
        ),
        Omission::CargoFailure => {
            "Crates are missing or outdated, since cargo's build or their analysis failed.".into()
        }
        Omission::UnresolvedRemarks { count, example_path } => format!(
            "{} cannot be shown: the compiler names files that do not exist, such as \
             {example_path}.",
            format_count_with_noun(*count, "inline remark")
        ),
        Omission::MalformedRemarks(count) => {
            format!("{} could not be parsed.", format_count_with_noun(*count, "inline remark"))
        }
        Omission::NoLinkRecord { unit_count } => format!(
            "The linker's inline decisions are missing for {} built with -flto. Link with \
             -fsave-optimization-record.",
            format_count_with_noun(*unit_count, "unit")
        ),
        Omission::UnmatchedRecords { count, executed } => format!(
            "The counts of {} of the {} that ran are not attributed: the code has changed, or is \
             in no analyzed unit.",
            format_thousands(*count as u64),
            format_count_with_noun(*executed, "function")
        ),
        Omission::DefaultConfiguration { script, is_makefile: true } => format!(
            "The compile commands use the default variables of {script}. If the build overrides \
             them, list them as `make_arguments` in hotlens.toml, or build with `bear -- make`."
        ),
        Omission::DefaultConfiguration { script, is_makefile: false } => format!(
            "The compile commands come from a default configuration of {script}. Set \
             `compile_commands` in hotlens.toml to your build directory."
        ),
        Omission::DuplicateCommands(count) => format!(
            "Only one command for each source is analyzed. The records that do not match may be \
             from the {} with other flags.",
            format_count_with_noun(*count, "further command")
        ),
        Omission::NoCallCounts => {
            "Calls have no counts, since .gcno files do not record them. Call counts require \
             compile commands and, with clang, -fprofile-generate."
                .into()
        }
        Omission::NoStacks => {
            "Calls that were not inlined have no time, since the profile has no stacks. Record \
             with `perf record --call-graph dwarf`."
                .into()
        }
    }
}

fn format_export_advice(export_command: Option<&str>) -> String {
    match export_command {
        Some(command) => format!("Run `{command}`."),
        None => "Write compile_commands.json, for example with `bear -- BUILD_COMMAND`.".into(),
    }
}

/// Formats `count` of `total` units, as in "1 of 20 units".
pub(super) fn format_unit_ratio(count: usize, total: usize) -> String {
    format!("{} of {}", format_thousands(count as u64), format_count_with_noun(total, "unit"))
}
