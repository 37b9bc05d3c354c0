//! How clang's and GCC's options take values, and which of them a replay omits.
//!
//! An option is omitted if it selects the stage, writes a file, instruments, or changes the paths
//! and locations in debug information.

/// Omitted. The value is the next argument, or is joined to the option.
const OMITTED_WITH_VALUE: &[&str] = &[
    "-o",
    "--output",
    "-MF",
    "-MT",
    "-MQ",
    "-MJ",
    "-dumpdir",
    "-dumpbase",
    "-dumpbase-ext",
    "-aux-info",
    "-serialize-diagnostics",
    "--serialize-diagnostics",
    "-gen-cdb-fragment-path",
    "-fdebug-compilation-dir",
    "-dependency-file",
    "-dependency-dot",
    "-index-store-path",
    "-index-unit-output-path",
    "-module-dependency-dir",
    "-fmodules-user-build-path",
    "-working-directory",
    "-wrapper",
];

/// Like `OMITTED_WITH_VALUE`, for the options that only clang's front end has.
const OMITTED_FRONTEND_WITH_VALUE: &[&str] = &[
    "-opt-record-file",
    "-opt-record-format",
    "-opt-record-passes",
    "-serialize-diagnostic-file",
    "-diagnostic-log-file",
    "-header-include-file",
    "-stack-usage-file",
    "-split-dwarf-file",
    "-split-dwarf-output",
    "-coverage-notes-file",
    "-coverage-data-file",
];

const OMITTED_OPTIONS: &[&str] = &[
    "-c",
    "-S",
    "-E",
    "-M",
    "-MM",
    "-MD",
    "-MMD",
    "-MP",
    "-MG",
    "-H",
    "-v",
    "--",
    "--compile",
    "--precompile",
    "--write-dependencies",
    "--write-user-dependencies",
    "-emit-llvm",
    "-emit-pch",
    "-fsyntax-only",
    "-coverage",
    "--coverage",
    "-ftest-coverage",
    // Header modules are replayed as textual includes, which need no module cache.
    "-fmodules",
    "-fimplicit-modules",
    "-fimplicit-module-maps",
    "-fbuiltin-module-map",
    "-gmodules",
];

const OMITTED_PREFIXES: &[&str] = &[
    "-Werror",
    "-Rpass",
    "-save-temps",
    "--save-temps",
    "-save-stats",
    "--save-stats",
    "-stats-file",
    "-gen-reproducer",
    "-gsplit-dwarf",
    "-ftime-trace",
    "-ftime-report",
    "-fstack-usage",
    "-fproc-stat-report",
    "-fsave-optimization-record",
    "-foptimization-record",
    "-fdiagnostics-",
    "-fcrash-diagnostics",
    "-fmodule-output",
    "-fmodule-map-file",
    "-fmodule-name",
    "-fmodules-",
    "-fexperimental-modules-reduced-bmi",
    "-fpch-",
    "-fthin-link-bitcode",
    "-fdebug-prefix-map",
    "-ffile-compilation-dir",
    "-fprofile-",
    "-fno-profile-",
    "-fcs-profile-generate",
    "-fcoverage-",
    "-ftemporal-profile",
    "-fno-integrated-cc1",
    "-fembed-bitcode",
    "-fdump-",
    "-fopt-info",
    "-fcallgraph-info",
    "-fcompare-debug",
    "-fdeps-",
    "-fanalyzer",
    "-fcondition-coverage",
    "-fpath-coverage",
    "-time",
    "-Wa,-a",
    "-Wa,--MD",
];

/// Kept, with a value in the next argument that could be mistaken for an option or an input.
const KEPT_WITH_VALUE: &[&str] = &[
    "-A",
    "-B",
    "-D",
    "-F",
    "-I",
    "-L",
    "-T",
    "-U",
    "-e",
    "-l",
    "-u",
    "-x",
    "-z",
    "-Xassembler",
    "-Xclang",
    "-Xlinker",
    "-Xpreprocessor",
    "-arch",
    "-cxx-isystem",
    "-framework",
    "-idirafter",
    "-iframework",
    "-imacros",
    "-imultilib",
    "-include",
    "-include-pch",
    "-iprefix",
    "-iquote",
    "-isysroot",
    "-isystem",
    "-isystem-after",
    "-ivfsoverlay",
    "-iwithprefix",
    "-iwithprefixbefore",
    "-iwithsysroot",
    "-mllvm",
    "-resource-dir",
    "-specs",
    "-target",
    "--config",
    "--define-macro",
    "--imacros",
    "--include",
    "--include-directory",
    "--language",
    "--param",
    "--sysroot",
    "--undefine-macro",
];

/// The program to which the driver forwards an option.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ForwardingTarget {
    /// Through `-Xclang`.
    Frontend,
    /// Through `-Xpreprocessor` or `-Wp,`.
    Preprocessor,
}

pub(crate) fn takes_separate_value(option: &str) -> bool {
    OMITTED_WITH_VALUE.contains(&option) || KEPT_WITH_VALUE.contains(&option)
}

pub(super) fn is_omitted(option: &str) -> bool {
    // GCC's `-dLETTERS` requests dumps.
    let is_dump_request = option.strip_prefix("-d").is_some_and(|letters| {
        !letters.is_empty() && letters.chars().all(|letter| "aAHpPxDIMNU".contains(letter))
    });
    is_dump_request
        || OMITTED_OPTIONS.contains(&option)
        || OMITTED_PREFIXES
            .iter()
            .chain(OMITTED_WITH_VALUE)
            .any(|prefix| option.starts_with(prefix))
}

/// Removes the omitted options, with their values, from the `options` forwarded to `target`.
pub(super) fn filter_forwarded(options: Vec<String>, target: ForwardingTarget) -> Vec<String> {
    let mut kept = Vec::new();
    let mut options = options.into_iter();
    while let Some(option) = options.next() {
        let name = option.as_str();
        // The preprocessor's own `-MD` names its output, unlike the driver's.
        let has_omitted_value = OMITTED_WITH_VALUE.contains(&name)
            || OMITTED_FRONTEND_WITH_VALUE.contains(&name)
            || target == ForwardingTarget::Preprocessor && matches!(name, "-MD" | "-MMD");
        let has_joined_value =
            OMITTED_FRONTEND_WITH_VALUE.iter().any(|prefix| name.starts_with(prefix));
        if has_omitted_value {
            options.next();
        } else if KEPT_WITH_VALUE.contains(&name) {
            kept.push(option);
            kept.extend(options.next());
        } else if !has_joined_value && !is_omitted(name) {
            kept.push(option);
        }
    }
    kept
}
