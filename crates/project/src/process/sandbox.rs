//! A sandbox that stops a child process from writing to the user's directories, on systems that
//! support it.

use std::path::PathBuf;

/// The write restrictions of a child process. All paths are canonical.
#[derive(Debug, Clone, Default)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) struct Sandbox {
    /// Nothing below these may be created, written or removed.
    pub read_only: Vec<PathBuf>,
    /// These are writable even below a read-only directory.
    pub writable: Vec<PathBuf>,
}

#[cfg(target_os = "linux")]
impl Sandbox {
    /// Restricts the calling thread and the processes that it spawns. A kernel without Landlock
    /// restricts nothing.
    pub fn restrict_current_thread(&self) -> std::io::Result<()> {
        use landlock::{
            ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules,
        };

        if self.read_only.is_empty() {
            return Ok(());
        }
        // ABI version 3 is the first to cover truncation.
        let access = AccessFs::from_write(ABI::V3);
        Ruleset::default()
            .handle_access(access)
            .and_then(Ruleset::create)
            .and_then(|ruleset| {
                ruleset.add_rules(path_beneath_rules(self.list_writable_paths(), access))
            })
            .and_then(|ruleset| ruleset.restrict_self())
            .map(drop)
            .map_err(std::io::Error::other)
    }

    /// Landlock has only allow rules, so this lists the siblings of the read-only directories and
    /// of their ancestors. A compiler wrapper can then still write its logs and locks.
    fn list_writable_paths(&self) -> Vec<PathBuf> {
        let is_read_only = |path: &std::path::Path| {
            self.read_only.iter().any(|directory| path.starts_with(directory))
        };
        let ancestors: std::collections::BTreeSet<_> =
            self.read_only.iter().flat_map(|directory| directory.ancestors()).collect();
        let entries = ancestors
            .iter()
            .filter(|ancestor| !is_read_only(ancestor))
            .flat_map(|ancestor| ancestor.read_dir().into_iter().flatten().flatten());
        // A rule on a symlink would apply to its target.
        let siblings = entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
            .map(|entry| entry.path())
            .filter(|path| !ancestors.contains(path.as_path()));
        siblings.chain(self.writable.iter().cloned()).chain(["/dev/null".into()]).collect()
    }
}
