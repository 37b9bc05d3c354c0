//! The cargo command of a private build.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::mode::BuildMode;
use super::overlay::create_overlay;
use super::rustc_wrapper::{CONFIG_VARIABLE, WrapperConfig};
use crate::build::cargo::{CargoOptions, LOCK_FILE, MANIFEST, Workspace, find_workspace_root};
use crate::cache::private_directory::lock_and_evict;
use crate::cache::{VERSION, get_cache_directory};

/// The number of most recently used private build directories that are kept.
const MAX_BUILD_DIRECTORY_COUNT: usize = 6;

/// Returns the private build directory of `workspace`, locked against removal until this process
/// exits.
pub(super) fn acquire_build_directory(workspace: &Workspace) -> io::Result<PathBuf> {
    static HELD_LOCKS: Mutex<BTreeMap<PathBuf, File>> = Mutex::new(BTreeMap::new());
    let parent = get_cache_directory()?.join("cargo");
    let workspace_hash = xxh3_64(workspace.manifest.as_os_str().as_encoded_bytes());
    // Cargo does not know that an analysis depends on the version of the wrapper.
    let name = format!("{workspace_hash:016x}-{VERSION:016x}");
    let lock = lock_and_evict(&parent, &name, MAX_BUILD_DIRECTORY_COUNT)?;
    let directory = parent.join(name);
    HELD_LOCKS.lock().insert(directory.clone(), lock);
    Ok(directory)
}

/// Returns a cargo command that writes only in the private build directory. The caller adds the
/// arguments after `--`.
pub fn create_cargo_command(
    workspace: &Workspace,
    subcommand: &str,
    options: &CargoOptions,
    mode: &BuildMode,
) -> io::Result<Command> {
    let build_directory = acquire_build_directory(workspace)?;
    let target = mode.get_target_directory(&build_directory);
    let mut command = Command::new("cargo");
    command.current_dir(workspace.get_directory()).arg(subcommand).arg("--target-dir").arg(&target);
    let root = find_workspace_root(workspace.get_directory());
    if root.join(LOCK_FILE).exists() {
        command.arg("--locked");
    } else {
        // Cargo would write a lock file into a workspace that has none, so it builds in an overlay.
        let overlay = build_directory.join("overlay");
        create_overlay(&root, &overlay, None)?;
        let manifest = workspace.manifest.strip_prefix(&root).unwrap_or(Path::new(MANIFEST));
        command.arg("--manifest-path").arg(overlay.join(manifest));
    }
    command.args(&options.arguments);
    if let Some(flags) = &options.rustflags {
        command.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    }
    let config = cargo_config2::Config::load_with_cwd(workspace.get_directory()).ok();
    let wrapper_config = WrapperConfig {
        mode: mode.clone(),
        inner_wrapper: config.and_then(|config| config.build.rustc_wrapper),
        build_directory,
    };
    command.env(CONFIG_VARIABLE, serde_json::to_string(&wrapper_config)?);
    command.env("RUSTC_WRAPPER", std::env::current_exe()?).env("CARGO_BUILD_BUILD_DIR", &target);
    // Build scripts can link instrumented crates, and would write profiles into the source tree.
    command.env("LLVM_PROFILE_FILE", target.join("build-scripts.profraw"));
    Ok(command)
}
