//! Builds and runs a workload, instrumented or under `perf`, and stores its profile as a recording.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, bail, ensure};
use hotlens_project::build::Build;
use hotlens_project::build::cargo::{CargoAction, CargoOptions, Workspace};
use hotlens_project::config::settings::Settings;
use hotlens_project::fs::canonicalize_path;
use hotlens_project::profiles::recordings::{
    Recording, RecordingKind, RecordingMetadata, is_continuous_program,
};
use hotlens_project::set_parent_death_signal;
use hotlens_project::toolchain::cargo::command::create_cargo_command;
use hotlens_project::toolchain::cargo::mode::BuildMode;

use crate::interrupts::get_interrupt_receiver;

pub fn record_workload(
    root: &Path,
    command_line: &[String],
    kind: RecordingKind,
) -> anyhow::Result<()> {
    let settings = Settings::load(root, &serde_json::Value::Null)?;
    let build = Build::load(root, &settings)?;
    let action = match command_line.first().map(String::as_str) {
        Some("run") => Some((CargoAction::Build, &command_line[1..])),
        Some("test") => Some((CargoAction::Test, &command_line[1..])),
        Some("bench") => Some((CargoAction::Bench, &command_line[1..])),
        Some(first) if !first.starts_with('-') => None,
        _ => Some((CargoAction::Build, command_line)),
    };
    let (mut workload, cargo) = match build.find_workspace().zip(action) {
        Some((workspace, (action, cargo_arguments))) => {
            let (command, options) = build_with_cargo(workspace, action, cargo_arguments, kind)?;
            (command, Some(options))
        }
        None => {
            let (program, arguments) = command_line
                .split_first()
                .context("Name the command to run, as in `hotlens record ./app`.")?;
            let mut command = Command::new(program);
            command.args(arguments);
            (command, None)
        }
    };

    let recording = Recording::start(root, kind).context("the recording cannot be stored")?;
    match kind {
        RecordingKind::Instrumentation => {
            let is_continuous = build.has_continuous_profiles()
                || command_line.iter().any(|argument| is_continuous_program(argument.as_ref()));
            run_to_completion(
                workload.envs(recording.get_environment(is_continuous)),
                "The workload",
            )?;
        }
        RecordingKind::Sampled => run_to_completion(
            &mut create_perf_command(&workload, &recording.get_perf_output_path()),
            "perf, or the workload,",
        )?,
    }
    if recording.list_files().is_empty() {
        let advice = match (&cargo, build.find_workspace()) {
            (Some(_), _) => "No program ran, or it did not exit normally.",
            (None, Some(_)) => "For a cargo project, use `hotlens record run`, `test` or `bench`.",
            (None, None) => {
                "Compile and link the program with -fprofile-generate, \
                 in addition to its usual flags."
            }
        };
        bail!("The workload wrote no profile. {advice}");
    }
    let configured_profiles = settings.profiles.iter().chain(&settings.baseline);
    let configured_paths: Vec<_> =
        configured_profiles.map(|profile| canonicalize_path(&root.join(&profile.path))).collect();
    recording
        .commit(&RecordingMetadata { cargo }, &configured_paths)
        .context("the recording cannot be stored")
}

/// Wraps `workload` in `perf record`. DWARF call graphs need no frame pointers. The sampling
/// frequency avoids lockstep with timers.
fn create_perf_command(workload: &Command, output: &Path) -> Command {
    let mut perf = Command::new("perf");
    perf.args(["record", "--freq=1999", "--call-graph=dwarf", "--no-buildid-cache", "--output"])
        .arg(output);
    perf.arg("--").arg(workload.get_program()).args(workload.get_args());
    perf.envs(workload.get_envs().filter_map(|(name, value)| Some((name, value?))));
    if let Some(directory) = workload.get_current_dir() {
        perf.current_dir(directory);
    }
    perf
}

/// Builds first, so that build scripts are not profiled. Returns the command that runs the
/// workload, and its cargo options.
fn build_with_cargo(
    workspace: &Workspace,
    action: CargoAction,
    cargo_arguments: &[String],
    kind: RecordingKind,
) -> anyhow::Result<(Command, CargoOptions)> {
    let (cargo_options, program_arguments) =
        CargoOptions::parse_run_arguments(action, &workspace.settings, cargo_arguments);
    let mode =
        if kind == RecordingKind::Sampled { BuildMode::Sampling } else { BuildMode::Recording };
    let (subcommand, build_only_flags) = action.get_build_subcommand();
    run_to_completion(
        create_cargo_command(workspace, subcommand, &cargo_options, &mode)?.args(build_only_flags),
        "The build",
    )?;
    let mut run_command =
        create_cargo_command(workspace, action.get_run_subcommand(), &cargo_options, &mode)?;
    run_command.env("CARGO_TERM_QUIET", "true").arg("--").args(program_arguments);
    Ok((run_command, cargo_options))
}

fn run_to_completion(command: &mut Command, description: &str) -> anyhow::Result<()> {
    let interrupts = get_interrupt_receiver()?;
    let program = command.get_program().to_string_lossy().into_owned();
    set_parent_death_signal(command);
    let mut child = command.spawn().with_context(|| format!("{program} cannot be run"))?;
    let status = loop {
        if interrupts.recv_timeout(std::time::Duration::from_millis(10)).is_ok() {
            child.kill()?;
            bail!("Interrupted. The previous profile is kept.");
        }
        if let Some(status) = child.try_wait()? {
            break status;
        }
    };
    ensure!(status.success(), "{description} failed ({status}). The previous profile is kept.");
    Ok(())
}
