//! Cargo build layouts: toolchains, directory settings and profiling tools.

use hotlens_tests::run_command;

use super::shell::Shell;

const PROFILE_PATH: &str = "target/profiles/%m.profraw";
/// A profile of this command does not match the default build, so its cargo options must be
/// recovered.
const NON_DEFAULT_RUN_ARGUMENTS: &str = "run --release --features audit";

fn create_shell_per_toolchain() -> [Shell; 2] {
    [Shell::new(), Shell::with_old_toolchain()]
}

#[test]
fn produces_all_hints_from_recording_on_each_toolchain() {
    for shell in create_shell_per_toolchain() {
        run_command(shell.create_command("cargo").args(["build", "--release"]));
        let before = shell.project.read_all_files();
        shell.record(&[]);
        assert!(shell.project.read_all_files() == before, "recording changed the project's files");
        shell.assert_all_hints();
    }
}

#[test]
fn produces_all_hints_from_cargo_pgo_on_each_toolchain() {
    for shell in create_shell_per_toolchain() {
        // The flags and the profile directory of `cargo pgo run`.
        let directory = shell.project.get_path("target/pgo-profiles");
        let flag = format!("-Cprofile-generate={}", directory.display());
        let mut cargo = shell.create_command("cargo");
        cargo.args(NON_DEFAULT_RUN_ARGUMENTS.split(' ')).args(["--target", "host-tuple"]);
        cargo.env("CARGO_ENCODED_RUSTFLAGS", flag);
        run_command(cargo.env("LLVM_PROFILE_FILE", directory.join("ledger_%m_%p.profraw")));
        shell.assert_all_hints();
    }
}

#[test]
fn finds_cargo_llvm_cov_profile_in_external_target_directory() {
    let mut shell = Shell::new();
    shell.prepend_to_path("cargo-llvm-cov");
    shell.set_variable("CARGO_TARGET_DIR", shell.project.home.join("shared-target"));
    // With `--no-report`, cargo-llvm-cov only checks that these tools exist.
    shell.set_variable("LLVM_COV", "llvm-cov-22");
    shell.set_variable("LLVM_PROFDATA", "llvm-profdata-22");
    let arguments = ["llvm-cov", "--no-report", "--workspace", "--features", "audit"];
    run_command(shell.create_command("cargo").args(arguments));
    assert_eq!(shell.annotate().get_function("money::format")["count"], 301);
}

#[test]
fn finds_profiled_binary_with_separate_build_directory() {
    let templates = ["{workspace-root}/../intermediate", "../intermediate/{workspace-path-hash}"];
    for (shell, template) in create_shell_per_toolchain().into_iter().zip(templates) {
        shell.project.write_file(".cargo/config.toml", format!("build.build-dir = '{template}'"));
        shell.run_instrumented(
            "-Cprofile-generate",
            NON_DEFAULT_RUN_ARGUMENTS,
            shell.project.get_path(PROFILE_PATH),
        );
        shell.assert_all_hints();
    }
}

#[test]
fn recovers_cargo_profile_without_intermediate_files() {
    let shell = Shell::new();
    let project = &shell.project;
    project.write_file(
        ".cargo/config.toml",
        "build.build-dir = 'intermediate'\nprofile.tuned = { inherits = 'release', opt-level = 2 }",
    );
    shell.run_instrumented(
        "-Cprofile-generate",
        "run --profile tuned",
        project.get_path(PROFILE_PATH),
    );
    std::fs::remove_dir_all(project.get_path("intermediate")).unwrap();
    shell.assert_all_hints();
}

#[test]
fn skips_intermediate_directories_in_profile_search() {
    for shell in create_shell_per_toolchain() {
        let project = &shell.project;
        // Only cargo's own directories of these names are skipped.
        let profile = project.get_path("build/incremental/%m.profraw");
        shell.run_instrumented("-Cprofile-generate", "run", profile);
        for intermediate in project.list_files_with_extension("rlib") {
            if intermediate.parent() != Some(&project.get_path("target/debug")) {
                project.write_file(intermediate.with_file_name("corrupt.profraw"), "not a profile");
            }
        }
        assert!(project.list_files_with_extension("profraw").len() > 1);
        assert_eq!(shell.annotate().get_function("money::format")["count"], 10_000);
    }
}
