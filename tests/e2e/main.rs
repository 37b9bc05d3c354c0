//! End-to-end tests of the binary with real compilers and a real editor, which `tests/run`
//! installs.

mod artifacts;
mod bad_input;
mod builds;
mod cache;
mod cargo;
mod cli;
mod comparisons;
mod counts;
mod discovery;
mod estimates;
mod explain;
mod faults;
mod formats;
mod gcc;
mod graphs;
mod incremental;
mod install;
mod navigation;
mod neovim;
mod protocol;
mod recordings;
mod released_interfaces;
mod reports;
mod server;
mod soak;
mod stale;
mod time;
mod trust;
mod what_if;

use hotlens_tests::Project;

const PLAIN_COMPILER: &str = "clang-22 -O2";
const INSTRUMENTING_COMPILER: &str = "clang-22 -O2 -fprofile-generate";
const MAIN_SOURCE: &str = "src/main.c";
const PROFILE_PATH: &str = "build/default.profraw";

/// Creates the `c_basic` sample with uninstrumented compile commands and an instrumented binary
/// that has not run.
fn create_built_c_basic() -> Project {
    let project = Project::from_sample("c_basic");
    project.write_compile_commands(PLAIN_COMPILER);
    project.build(INSTRUMENTING_COMPILER);
    project
}

/// Creates the `c_inlining` sample with a profile of its default workload.
fn create_profiled_c_inlining(compiler: &str) -> Project {
    let project = Project::from_sample("c_inlining");
    project.write_compile_commands(compiler);
    project.build(&format!("{compiler} -fprofile-generate"));
    project.record_profile(PROFILE_PATH, &[]);
    project
}

/// Creates the `c_basic` sample with a profile of 1000 iterations.
fn create_profiled_c_basic() -> Project {
    let project = create_built_c_basic();
    project.record_profile(PROFILE_PATH, &[]);
    project
}
