//! The cargo options that select one build of a workspace. The cargo profile, features and target
//! all affect symbol names, so a PGO profile matches only the build that produced it.

use serde::{Deserialize, Serialize};

use crate::config::settings::CargoSettings;

/// The options of `cargo run` whose value can be the next argument.
const OPTIONS_WITH_VALUE: [&str; 14] = [
    "-p",
    "--package",
    "--bin",
    "--example",
    "-F",
    "--features",
    "--profile",
    "--target",
    "-j",
    "--jobs",
    "--color",
    "--config",
    "-Z",
    "--message-format",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CargoAction {
    Build,
    Test,
    Bench,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CargoOptions {
    pub action: CargoAction,
    /// Cargo's arguments for packages, targets, features and the profile.
    pub arguments: Vec<String>,
    /// Replaces the flags from the environment and from `.cargo/config.toml`.
    pub rustflags: Option<Vec<String>>,
    /// Whether the build uses the instrumentation flags of `hotlens record`.
    pub for_recording: bool,
}

impl CargoAction {
    /// Returns the subcommand that builds, and the flag that stops it from running the result.
    pub fn get_build_subcommand(self) -> (&'static str, Option<&'static str>) {
        match self {
            CargoAction::Build => ("build", None),
            CargoAction::Test => ("test", Some("--no-run")),
            CargoAction::Bench => ("bench", Some("--no-run")),
        }
    }

    pub fn get_run_subcommand(self) -> &'static str {
        if self == CargoAction::Build { "run" } else { self.get_build_subcommand().0 }
    }
}

impl CargoOptions {
    /// Returns the options to analyze when no profile selects another build.
    pub fn from_settings(settings: &CargoSettings) -> CargoOptions {
        let workspace_flag = settings.arguments.is_empty().then(|| "--workspace".into());
        CargoOptions::parse_run_arguments(CargoAction::Build, settings, workspace_flag.as_slice()).0
    }

    /// Splits the arguments of `cargo run`, `test` or `bench` into cargo's options and the
    /// program's arguments. The build is optimized unless the arguments name a cargo profile.
    pub fn parse_run_arguments(
        action: CargoAction,
        settings: &CargoSettings,
        command_line: &[String],
    ) -> (CargoOptions, Vec<String>) {
        let mut is_value = false;
        let end = command_line.iter().position(|argument| {
            let was_value =
                std::mem::replace(&mut is_value, OPTIONS_WITH_VALUE.contains(&argument.as_str()));
            argument == "--"
                || action == CargoAction::Build && !was_value && !argument.starts_with('-')
        });
        let (cargo_arguments, program_arguments) =
            command_line.split_at(end.unwrap_or(command_line.len()));
        let mut arguments = [&settings.arguments, cargo_arguments].concat();
        if !arguments.iter().any(|argument| {
            matches!(&**argument, "--release" | "-r") || argument.starts_with("--profile")
        }) {
            let profile =
                settings.profile.as_deref().or((action != CargoAction::Bench).then_some("release"));
            arguments.extend(profile.map(|profile| format!("--profile={profile}")));
        }
        (
            CargoOptions { action, arguments, rustflags: None, for_recording: true },
            program_arguments.strip_prefix(&["--".into()]).unwrap_or(program_arguments).into(),
        )
    }
}

impl std::fmt::Display for CargoOptions {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "cargo {}", self.action.get_build_subcommand().0)?;
        self.arguments.iter().try_for_each(|argument| write!(f, " {argument}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split_arguments(action: CargoAction, command_line: &str) -> (String, String) {
        let command_line: Vec<String> = command_line.split_whitespace().map(String::from).collect();
        let (options, program_arguments) =
            CargoOptions::parse_run_arguments(action, &CargoSettings::default(), &command_line);
        (options.to_string(), program_arguments.join(" "))
    }

    #[test]
    fn separates_cargo_options_from_program_arguments() {
        assert_eq!(
            split_arguments(CargoAction::Build, "--bin rg needle -p"),
            ("cargo build --bin rg --profile=release".into(), "needle -p".into())
        );
        assert_eq!(
            split_arguments(CargoAction::Test, "--profile dev name -- --exact"),
            ("cargo test --profile dev name".into(), "--exact".into())
        );
        assert_eq!(split_arguments(CargoAction::Bench, ""), ("cargo bench".into(), String::new()));
    }
}
