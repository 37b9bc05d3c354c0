//! Each installation method produces a binary that works outside the checkout.

use std::path::Path;
use std::process::Command;

use hotlens_tests::{Project, decode_utf8, get_repository_root, run_command};

const LIBRARIES: [&str; 9] =
    ["engine", "formats", "lowering", "project", "analysis", "session", "ide", "report", "lsp"];

/// Returns the workspace's profiles as a cargo configuration, with Hotlens's crates unoptimized.
fn format_profile_configuration() -> String {
    let manifest = std::fs::read_to_string(get_repository_root().join("Cargo.toml")).unwrap();
    let mut configuration: toml::Table = manifest.parse().unwrap();
    configuration.retain(|key, _| key == "profile");
    let dev_profile = configuration["profile"]["dev"].as_table_mut().unwrap();
    let packages = dev_profile.entry("package").or_insert_with(|| toml::Table::new().into());
    let packages = packages.as_table_mut().unwrap();
    let unoptimized: toml::Table =
        "opt-level = 0\ndebug = false\nincremental = false".parse().unwrap();
    let libraries = LIBRARIES.map(|library| format!("hotlens-{library}"));
    for package in libraries.into_iter().chain(["hotlens".into()]) {
        packages.insert(package, unoptimized.clone().into());
    }
    configuration.to_string()
}

/// Creates a cargo command that reuses the dependencies that were compiled for the tests. Its final
/// artifacts go to another directory, so it does not replace the binary under test.
fn create_cargo_command(project: &Project, directory: &Path, arguments: &str) -> Command {
    let configuration_path = project.home.join("profiles.toml");
    project.write_file(&configuration_path, format_profile_configuration());
    let mut arguments = arguments.split(' ');
    let mut cargo = Command::new("cargo");
    cargo
        .args(arguments.next())
        .arg("--config")
        .arg(configuration_path)
        .args(arguments)
        .current_dir(directory)
        .env("CARGO_BUILD_BUILD_DIR", get_repository_root().join("target"))
        .env("CARGO_TARGET_DIR", get_repository_root().join("target/install"));
    cargo
}

fn check_installation(project: &Project, mut install: Command) {
    run_command(install.args(["--locked", "--debug", "--force", "--root"]).arg(&project.home));
    let stdout = run_command(
        project.create_isolated_command(project.home.join("bin/hotlens")).arg("record"),
    )
    .stdout;
    assert!(decode_utf8(&stdout).contains("money::format"), "{}", decode_utf8(&stdout));
}

#[test]
fn installs_from_git_url_and_packaged_crates() {
    let project = Project::from_sample("rust_workspace");
    let mut from_git = create_cargo_command(&project, &project.home, "install hotlens --git");
    from_git.arg(url::Url::from_directory_path(get_repository_root()).unwrap().as_str());
    check_installation(&project, from_git);

    run_command(&mut create_cargo_command(
        &project,
        get_repository_root(),
        "package --workspace --exclude hotlens-tests --locked --no-verify --allow-dirty",
    ));
    let unpack_crate = |name: &str| {
        let name = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        let archive = get_repository_root().join(format!("target/install/package/{name}.crate"));
        run_command(Command::new("tar").arg("-xmf").arg(archive).current_dir(&project.home));
        project.home.join(name)
    };
    // The unpacked crates replace the registry.
    let format_patch = |library| {
        format!("hotlens-{library}.path = {:?}\n", unpack_crate(&format!("hotlens-{library}")))
    };
    let program = unpack_crate("hotlens");
    project.write_file(
        program.join(".cargo/config.toml"),
        format!("[patch.crates-io]\n{}", LIBRARIES.map(format_patch).concat()),
    );
    run_command(&mut create_cargo_command(&project, &program, "tree --offline"));
    check_installation(&project, create_cargo_command(&project, &program, "install --path ."));
}

#[test]
fn completes_options_in_bash() {
    let project = Project::empty();
    let completion_query = "COMP_WORDS=(hotlens annotate --pro); COMP_CWORD=2; _hotlens hotlens \
                            --pro annotate; echo \"${COMPREPLY[@]}\"";
    let script = project.run_hotlens_ok(&["completions", "bash"]) + completion_query;
    project.write_file("build/script", script);
    assert_eq!(
        decode_utf8(&run_command(&mut project.create_tool_command("bash script")).stdout),
        "--profile\n"
    );
}
