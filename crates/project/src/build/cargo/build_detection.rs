//! Determines which cargo build wrote a profile that Hotlens did not record.
//!
//! The program is usually still in the user's build directory, and holds the keys of the profile's
//! records. Cargo's fingerprint of it gives the options. Without those, the usual builds are tried.

use std::cmp::Reverse;
use std::fs::File;
use std::path::{Path, PathBuf};

use hotlens_engine::model::instrumentation_profile::{InstrumentationKind, Profile};
use hotlens_formats::llvm::instrprof::has_all_records;

use super::fingerprint::{MAX_UNIT_DEPTH, Target, UnitDescription, read_unit_description};
use super::options::{CargoAction, CargoOptions};
use super::{Workspace, find_workspace_root};
use crate::config::settings::CargoSettings;
use crate::fs::cargo_layout::{find_profile_name, find_target_directory};
use crate::fs::file_stamp::FileStamp;
use crate::fs::walk::list_files;

/// Only this many of the newest executables are searched.
const MAX_SEARCHED_PROGRAM_COUNT: usize = 256;
/// Allows for `{workspace-path-hash}/llvm-cov-target/TRIPLE/PROFILE`, of which the hash is two
/// levels.
const MAX_SEARCH_DEPTH: usize = 5 + MAX_UNIT_DEPTH;

/// Returns the options of the builds that may have written the profile at `path`, most likely
/// first.
pub fn detect_build_options(
    workspace: &Workspace,
    path: &Path,
    profile: &Profile,
) -> Vec<CargoOptions> {
    // An instrumented build leaves the profiles of its build scripts beside the program's.
    if profile.names.values().any(|name| name.contains("build_script_build")) {
        return Vec::new();
    }
    let mut settings = workspace.settings.clone();
    for program in find_programs(workspace, path, profile) {
        let Some(profile_name) = find_profile_name(&program) else { continue };
        if let Some(unit) = read_unit_description(&program) {
            return infer_unit_options(&unit, profile_name, &program);
        }
        settings.profile = Some(profile_name.into());
    }
    guess_build_options(&settings, path, profile)
}

fn guess_build_options(
    settings: &CargoSettings,
    path: &Path,
    profile: &Profile,
) -> Vec<CargoOptions> {
    let configured = CargoOptions { for_recording: false, ..CargoOptions::from_settings(settings) };
    if profile.instrumentation == InstrumentationKind::Frontend {
        let arguments = vec!["--workspace".into()];
        let tests = CargoOptions { action: CargoAction::Test, arguments, ..configured.clone() };
        return vec![tests, configured];
    }
    // cargo-pgo passes `--target`.
    let mut with_target = configured.clone();
    with_target.arguments.push("--target=host-tuple".into());
    let mut candidates = vec![configured, with_target];
    // `hotlens merge` may have made the file from a recording.
    if path.extension().is_some_and(|extension| extension == "profdata") {
        candidates.push(CargoOptions::parse_run_arguments(CargoAction::Build, settings, &[]).0);
    }
    candidates
}

/// Returns the executables that hold all records of `profile`, newest first.
fn find_programs(
    workspace: &Workspace,
    profile_path: &Path,
    profile: &Profile,
) -> impl Iterator<Item = PathBuf> {
    let mut directories = workspace.find_output_directories();
    directories.extend(workspace.find_intermediate_directory());
    directories.push(find_workspace_root(workspace.get_directory()).join("target"));
    // For a build with `--target-dir`.
    directories.extend(find_target_directory(profile_path).map(PathBuf::from));
    directories.sort_unstable();
    directories.dedup_by(|inner, outer| inner.starts_with(outer));

    let mut programs: Vec<_> = directories
        .iter()
        .flat_map(|directory| list_files(directory, MAX_SEARCH_DEPTH, |_| true))
        .filter(|path| is_executable(path))
        .filter_map(|path| Some((Reverse(FileStamp::from_path(&path)?.modified), path)))
        .collect();
    programs.sort_unstable();
    programs
        .into_iter()
        .take(MAX_SEARCHED_PROGRAM_COUNT)
        .map(|(_, path)| path)
        .filter(|path| File::open(path).is_ok_and(|file| has_all_records(file, profile)))
}

#[cfg(unix)]
fn is_executable(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    path.extension().is_none()
        && path.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o111 != 0)
}

#[cfg(windows)]
fn is_executable(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "exe")
}

fn infer_unit_options(
    unit: &UnitDescription,
    profile_name: &str,
    program: &Path,
) -> Vec<CargoOptions> {
    let package = &unit.package;
    let mut options = vec![format!("--profile={profile_name}")];
    options.extend(unit.target_triple.iter().map(|triple| format!("--target={triple}")));
    let has_default = |features: &[String]| features.iter().any(|feature| feature == "default");
    if has_default(&unit.declared_features) && !has_default(&unit.features) {
        options.push("--no-default-features".into());
    }
    let features = unit.features.iter().filter(|&feature| feature != "default");
    options.extend(features.map(|feature| format!("--features={package}/{feature}")));

    let mut rustflags = remove_instrumentation(&unit.rustflags);
    // cargo-llvm-cov sets this from a wrapper of its own.
    if program.iter().any(|component| component == "llvm-cov-target")
        && !rustflags.iter().any(|flag| flag.ends_with("coverage"))
    {
        rustflags.push("--cfg=coverage".into());
    }

    // Which packages were built together changes the features of their dependencies.
    let one_package = format!("--package={package}");
    let all_packages = String::from("--workspace");
    let (action, scopes) = match &unit.target {
        Target::Test => (CargoAction::Test, [vec![all_packages], vec![one_package]]),
        Target::Bench => (CargoAction::Bench, [vec![all_packages], vec![one_package]]),
        Target::Binary(name) => (
            CargoAction::Build,
            [vec![one_package, format!("--bin={name}")], vec![all_packages, "--bins".into()]],
        ),
        Target::Example(name) => (
            CargoAction::Build,
            [
                vec![one_package, format!("--example={name}")],
                vec![all_packages, "--examples".into()],
            ],
        ),
    };
    let create_options = |scope| CargoOptions {
        action,
        arguments: [scope, options.clone()].concat(),
        rustflags: Some(rustflags.clone()),
        for_recording: false,
    };
    scopes.map(create_options).into()
}

/// Removes the instrumentation flags from `rustflags`. The wrapper adds them, and only to the
/// crates that it analyzes.
fn remove_instrumentation(rustflags: &[String]) -> Vec<String> {
    let mut remaining: Vec<String> = Vec::new();
    for flag in rustflags {
        if flag.contains("profile-generate") || flag.contains("instrument-coverage") {
            remaining.pop_if(|previous| previous == "-C" || previous == "--codegen");
        } else {
            remaining.push(flag.clone());
        }
    }
    remaining
}
