//! Workspace trust: the directories whose compile commands the user allows Hotlens to run. The
//! decisions are stored in the user's configuration directory, so that a project cannot grant
//! itself trust.

use std::io;
use std::io::Write;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use xxhash_rust::xxh3::xxh3_128;

use crate::fs::canonicalize_path;

/// Returns the directory that contains one file for each trust decision.
pub fn get_trust_directory() -> io::Result<PathBuf> {
    let base = etcetera::choose_base_strategy().map_err(io::Error::other)?;
    Ok(base.config_dir().join("hotlens").join("trust"))
}

/// Returns the path of the decision file for `directory`. The file name is only a hash for lookup;
/// the content identifies the directory.
fn get_decision_path(directory: &Path) -> io::Result<PathBuf> {
    Ok(get_trust_directory()?
        .join(format!("{:032x}", xxh3_128(directory.as_os_str().as_encoded_bytes()))))
}

fn encode_decision(directory: &Path, trusted: bool) -> Vec<u8> {
    let prefix: &[u8] = if trusted { b"trusted " } else { b"untrusted " };
    [prefix, directory.as_os_str().as_encoded_bytes(), b"\n"].concat()
}

/// Returns the decision for the nearest ancestor of `root`, inclusive, that has one.
pub fn load_decision(root: &Path) -> Option<bool> {
    canonicalize_path(root).ancestors().find_map(|directory| {
        let stored = std::fs::read(get_decision_path(directory).ok()?).ok()?;
        [true, false].into_iter().find(|&trusted| stored == encode_decision(directory, trusted))
    })
}

pub fn store_decision(root: &Path, trusted: bool) -> io::Result<()> {
    let root = canonicalize_path(root);
    std::fs::create_dir_all(get_trust_directory()?)?;
    let mut file = tempfile::NamedTempFile::new_in(get_trust_directory()?)?;
    file.write_all(&encode_decision(&root, trusted))?;
    file.persist(get_decision_path(&root)?)?;
    Ok(())
}
