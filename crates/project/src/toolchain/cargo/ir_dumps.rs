//! The files that LLVM dumps a crate's IR to. On standard error, the dumps of codegen units would
//! interleave.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

pub(super) struct IrDumpDirectory(TempDir);

/// The dumps of one codegen unit, each with its pass number in the pipeline.
#[derive(Default)]
pub(super) struct ModuleDumps(Vec<(u64, PathBuf)>);

pub(super) fn format_llvm_option(option: &str) -> String {
    format!("-Cllvm-args=-{option}")
}

impl IrDumpDirectory {
    pub fn request(command: &mut Command, temp_directory: &Path) -> io::Result<IrDumpDirectory> {
        // rustc splits LLVM's options at white space.
        let has_space = temp_directory.to_string_lossy().contains(char::is_whitespace);
        let parent = if has_space { std::env::temp_dir() } else { temp_directory.into() };
        let directory = tempfile::Builder::new().prefix("hotlens-").tempdir_in(parent)?;
        command
            .arg(format_llvm_option(&format!("ir-dump-directory={}", directory.path().display())));
        Ok(IrDumpDirectory(directory))
    }

    /// Groups the dumps by module. A dump's file name consists of its pass number, its module and
    /// its pass name.
    pub fn list_modules(&self) -> io::Result<Vec<ModuleDumps>> {
        let mut by_name = BTreeMap::<String, ModuleDumps>::new();
        for entry in std::fs::read_dir(self.0.path())?.flatten() {
            if let [pass_number, module, _] =
                entry.file_name().to_string_lossy().splitn(3, '-').collect::<Vec<_>>()[..]
            {
                by_name
                    .entry(module.into())
                    .or_default()
                    .0
                    .push((pass_number.parse().unwrap_or(u64::MAX), entry.path()));
            }
        }
        Ok(by_name.into_values().collect())
    }
}

impl ModuleDumps {
    /// Returns the number and the path of the first dump of `pass`. LTO runs some passes again.
    pub fn find_first_dump(&self, pass: &str) -> Option<(u64, &Path)> {
        let matches_pass = |path: &Path| {
            path.file_name().is_some_and(|name| name.to_string_lossy().contains(pass))
        };
        self.0
            .iter()
            .map(|(pass_number, path)| (*pass_number, path.as_path()))
            .filter(|(_, path)| matches_pass(path))
            .min()
    }
}
