//! Builds of corpus programs that several tests share, cached in `target/tmp/builds`.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;

use memchr::memmem;

use crate::{Project, get_repository_root, run_command};

/// Returns the cached result of `create`, which builds the corpus program in `project` with the
/// command `compiler`. Concurrent callers with the same key wait for the first one.
pub fn get_or_create(
    project: &Project,
    compiler: &str,
    artifact_name: &str,
    create: impl FnOnce() -> Vec<u8>,
) -> Vec<u8> {
    let directory = get_repository_root().join("target/tmp/builds");
    fs::create_dir_all(&directory).unwrap();
    let path = directory.join(format!("{artifact_name}-{:016x}", compute_key(project, compiler)));
    let lock = File::create(path.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if !path.exists() {
        let partial_path = path.with_extension("partial");
        fs::write(&partial_path, create()).unwrap();
        fs::rename(partial_path, &path).unwrap();
    }
    fs::read(path).unwrap()
}

/// Hashes the compiler's version, its flags, the sources, the workload and the root's length.
fn compute_key(project: &Project, compiler: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    let version = run_command(project.create_tool_command(compiler).arg("--version")).stdout;
    (compiler, version, project.root.as_os_str().len()).hash(&mut hasher);
    for (path, content) in project.read_all_files() {
        let path = path.strip_prefix(&project.root).unwrap();
        if path.starts_with("src") || path.ends_with("workload.lua") {
            (path, content).hash(&mut hasher);
        }
    }
    hasher.finish()
}

/// Writes `build/app` as [`Project::build`] does, but no object files. The root in the debug
/// information and in the `.gcda` paths is relocated, so `compiler` must not compress sections.
pub fn build_cached(project: &Project, compiler: &str) {
    let root = project.root.as_os_str().as_bytes();
    let entry = get_or_create(project, compiler, "app", || {
        project.build(compiler);
        project.remove_files_with_extension("o");
        [root, &fs::read(project.get_path("build/app")).unwrap()].concat()
    });
    let (original_root, original_binary) = entry.split_at(root.len());
    let mut binary = original_binary.to_vec();
    for offset in memmem::find_iter(original_binary, original_root) {
        binary[offset..offset + root.len()].copy_from_slice(root);
    }
    // A file that this process wrote cannot be executed while a concurrent fork has its descriptor.
    let staging_path = project.home.join("app");
    fs::write(&staging_path, binary).unwrap();
    run_command(project.create_tool_command("install").arg(&staging_path).arg("app"));
    fs::remove_file(staging_path).unwrap();
}
