//! Detects build systems and their build directories without running a process.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use super::DATABASE;
use crate::fs::file_kind::has_extension;
use crate::fs::walk::{is_excluded_from_search, list_children, list_files};
use crate::fs::{canonicalize_path, display_path, read_text};

const CMAKE_CACHE: &str = "CMakeCache.txt";
/// CMake writes it last, below `CMakeFiles`.
pub(super) const CMAKE_LAST_MAKEFILE: &str = "Makefile2";
const CMAKE_SCRIPT: &str = "CMakeLists.txt";
const MESON_SCRIPT: &str = "meson.build";
const NINJA_FILE: &str = "build.ninja";
const AUTOCONF_STATUS: &str = "config.status";
/// The files that mark a configured build directory.
pub(crate) const BUILD_DIRECTORY_MARKERS: [&str; 3] = [CMAKE_CACHE, NINJA_FILE, AUTOCONF_STATUS];
/// In the order in which GNU Make tries them.
const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
/// The build scripts that commands cannot be derived from, each with the command to suggest to the
/// user.
const UNSUPPORTED_SCRIPTS: [(&str, &str); 8] = [
    ("configure", "./configure"),
    ("configure.ac", "autoreconf -i && ./configure"),
    ("xmake.lua", "xmake project -k compile_commands"),
    ("premake5.lua", "premake5 gmake"),
    ("SConstruct", "bear -- scons"),
    ("wscript", "bear -- ./waf configure build"),
    ("MODULE.bazel", BAZEL_COMMAND),
    ("WORKSPACE", BAZEL_COMMAND),
];
const BAZEL_COMMAND: &str = "bazel run @hedron_compile_commands//:refresh_all";
/// How many levels below the root a build directory may be, as `out/build/release` is.
const MAX_BUILD_DIRECTORY_DEPTH: usize = 3;
/// How many levels below the root the objects of an in-source build are looked for.
const MAX_OBJECT_DEPTH: usize = 3;

/// A source of compile commands, for a project without a compilation database.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BuildSystem {
    /// A build directory with a `build.ninja`.
    Ninja(PathBuf),
    /// A build directory that CMake generated Makefiles in.
    CMakeMakefiles(PathBuf),
    /// A directory with any other Makefile.
    Make(PathBuf),
    /// A directory with the script, and no build directory. It is configured privately.
    CMakeSource(PathBuf),
    MesonSource(PathBuf),
    Unsupported {
        script: &'static str,
        command: &'static str,
    },
}

impl BuildSystem {
    pub fn get_directory(&self) -> Option<&Path> {
        match self {
            BuildSystem::Ninja(directory)
            | BuildSystem::CMakeMakefiles(directory)
            | BuildSystem::Make(directory)
            | BuildSystem::CMakeSource(directory)
            | BuildSystem::MesonSource(directory) => Some(directory),
            BuildSystem::Unsupported { .. } => None,
        }
    }

    /// Whether the user's own configuration, with its compiler and flags, is on disk.
    pub fn is_configured(&self) -> bool {
        self.get_directory().is_some_and(is_build_directory)
    }

    /// The file that the commands are derived from, as a path from `root`.
    pub fn format_script(&self, root: &Path) -> String {
        match self {
            BuildSystem::Ninja(directory) => display_path(root, &directory.join(NINJA_FILE)),
            BuildSystem::CMakeMakefiles(directory) | BuildSystem::Make(directory) => {
                display_path(root, &find_makefile(directory).unwrap_or(directory.clone()))
            }
            BuildSystem::CMakeSource(directory) => {
                display_path(root, &directory.join(CMAKE_SCRIPT))
            }
            BuildSystem::MesonSource(directory) => {
                display_path(root, &directory.join(MESON_SCRIPT))
            }
            BuildSystem::Unsupported { script, .. } => (*script).into(),
        }
    }

    /// Returns the shell command, to be run in `root`, that exports the build's compile commands.
    pub fn format_export_command(&self, root: &Path) -> String {
        let directory = self.get_directory().unwrap_or(root);
        let name = quote_argument(&format_directory(root, directory));
        match self {
            BuildSystem::Unsupported { command, .. } => (*command).into(),
            BuildSystem::CMakeSource(_) => {
                format!("cmake -B build {} {name}", list_cmake_options().join(" "))
            }
            BuildSystem::MesonSource(_) => format!("meson setup --buildtype=release build {name}"),
            _ if directory.join(CMAKE_CACHE).exists() => {
                format!("cmake -DCMAKE_EXPORT_COMPILE_COMMANDS=ON {name}")
            }
            BuildSystem::Ninja(_) => format!("ninja -C {name} -t compdb > {DATABASE}"),
            _ if directory == root => "make clean && bear -- make".into(),
            _ => format!("make -C {name} clean && bear -- make -C {name}"),
        }
    }

    /// Returns the shell command, to be run in `root`, that builds with `-fprofile-generate` added
    /// to the flags. `compilers` are the project's C and C++ compilers.
    pub(super) fn format_instrumented_build_command(
        &self,
        root: &Path,
        compilers: [Option<&str>; 2],
        make_arguments: &[String],
    ) -> Option<String> {
        const FLAG: &str = "-fprofile-generate";
        let directory = self.get_directory()?;
        let name = quote_argument(&format_directory(root, directory));
        let format_assignments =
            |variables: [&str; 2], get_value: &dyn Fn(&str, &str) -> String| {
                let used = variables
                    .into_iter()
                    .zip(compilers)
                    .filter_map(|(variable, compiler)| Some((variable, compiler?)));
                used.map(|(variable, compiler)| {
                    format!("{variable}={}", quote_argument(get_value(variable, compiler).trim()))
                })
                .collect::<Vec<_>>()
                .join(" ")
            };
        let cmake_flags =
            format_assignments(["-DCMAKE_C_FLAGS", "-DCMAKE_CXX_FLAGS"], &|option, _| {
                let flags = read_cmake_variable(directory, option.trim_start_matches("-D"))
                    .unwrap_or_default();
                if flags.contains(FLAG) { flags } else { format!("{flags} {FLAG}") }
            });
        match self {
            BuildSystem::CMakeSource(_) => Some(format!(
                "{} {cmake_flags} && cmake --build build",
                self.format_export_command(root)
            )),
            BuildSystem::MesonSource(_) => Some(format!(
                "{} -Db_pgo=generate && meson compile -C build",
                self.format_export_command(root)
            )),
            _ if directory.join(CMAKE_CACHE).exists() => {
                Some(format!("cmake {cmake_flags} {name} && cmake --build {name}"))
            }
            _ if directory.join("meson-info").exists() => {
                Some(format!("meson configure {name} -Db_pgo=generate && meson compile -C {name}"))
            }
            // An assignment to CFLAGS would replace the Makefile's own flags.
            BuildSystem::Make(_) => {
                let variables =
                    format_assignments(["CC", "CXX"], &|_, compiler| format!("{compiler} {FLAG}"));
                let make =
                    if directory == root { "make".into() } else { format!("make -C {name}") };
                let arguments: String = make_arguments
                    .iter()
                    .map(|argument| format!(" {}", quote_argument(argument)))
                    .collect();
                // `-B` would run `configure` again.
                let rebuild = if self.is_configured() {
                    format!("{make} clean && {make}")
                } else {
                    format!("{make} -B")
                };
                Some(format!("{rebuild}{arguments} {variables}"))
            }
            _ => None,
        }
    }

    /// The build system that generated or describes the build in `directory`.
    pub(super) fn from_directory(directory: &Path) -> Option<BuildSystem> {
        if directory.join(NINJA_FILE).is_file() {
            return Some(BuildSystem::Ninja(directory.into()));
        }
        find_makefile(directory)?;
        let is_generated_by_cmake = directory.join(CMAKE_CACHE).is_file();
        Some(if is_generated_by_cmake {
            BuildSystem::CMakeMakefiles(directory.into())
        } else {
            BuildSystem::Make(directory.into())
        })
    }
}

/// Returns the CMake options for a new release build directory. Selects Ninja if it is installed,
/// because C++20 modules need it.
pub(super) fn list_cmake_options() -> Vec<&'static str> {
    let mut options = vec!["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"];
    if which::which("ninja").is_ok() {
        options.push("-GNinja");
    }
    options
}

fn format_directory(root: &Path, directory: &Path) -> String {
    if directory == root { ".".into() } else { display_path(root, directory) }
}

fn quote_argument(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

fn find_makefile(directory: &Path) -> Option<PathBuf> {
    MAKEFILES.iter().map(|name| directory.join(name)).find(|path| path.is_file())
}

/// Returns the name of a build script in `directory`. Ignores generated Makefiles.
pub(super) fn find_build_script(directory: &Path) -> Option<&'static str> {
    let mut scripts =
        [CMAKE_SCRIPT, MESON_SCRIPT].into_iter().chain(UNSUPPORTED_SCRIPTS.map(|other| other.0));
    let is_generated = || {
        directory
            .ancestors()
            .any(|ancestor| is_build_directory(ancestor) && !ancestor.join("configure").exists())
    };
    let exists = |name: &&str| directory.join(name).is_file();
    scripts
        .find(exists)
        .or_else(|| MAKEFILES.into_iter().find(|name| exists(name) && !is_generated()))
}

pub(super) fn has_build_script(directory: &Path) -> bool {
    find_build_script(directory).is_some()
}

/// Returns whether `directory` has a conventional build directory name. Does not inspect its
/// content.
pub(super) fn has_build_directory_name(directory: &Path) -> bool {
    let name = directory.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("build") || name.starts_with("cmake-build")
}

pub fn is_build_directory(directory: &Path) -> bool {
    BUILD_DIRECTORY_MARKERS.iter().any(|name| directory.join(name).is_file())
}

/// Whether a change to `path` can change the commands that are derived.
pub(super) fn is_build_file(path: &Path) -> bool {
    let names = [
        CMAKE_CACHE,
        CMAKE_SCRIPT,
        MESON_SCRIPT,
        NINJA_FILE,
        AUTOCONF_STATUS,
        CMAKE_LAST_MAKEFILE,
        "meson.options",
        "meson_options.txt",
    ];
    names.iter().chain(&MAKEFILES).any(|name| path.ends_with(name))
        || UNSUPPORTED_SCRIPTS.iter().any(|(name, _)| path.ends_with(name))
        || has_extension(path, &["mk", "mak", "cmake"])
            && !path.iter().any(|part| part == "CMakeFiles")
}

/// The value of a variable in the CMake cache of `directory`.
pub(super) fn read_cmake_variable(directory: &Path, name: &str) -> Option<String> {
    let cache = read_text(&directory.join(CMAKE_CACHE)).ok()?;
    let parse_value = |line: &str| {
        Some(line.strip_prefix(name)?.strip_prefix(':')?.split_once('=')?.1.to_owned())
    };
    cache.lines().find_map(parse_value)
}

/// The build directories of the project at `root`, newest first.
pub(super) fn find_build_directories(root: &Path) -> Vec<PathBuf> {
    let is_project = has_build_script(root);
    let has_conventional_name = |directory: &Path| {
        let first_component =
            directory.strip_prefix(root).ok().and_then(|relative| relative.iter().next());
        first_component.is_some_and(|first_component| {
            first_component == "out"
                || first_component == "_build"
                || has_build_directory_name(first_component.as_ref())
        })
    };
    // Any other build directory may belong to a vendored project or an example.
    let is_for_root = |directory: &Path| {
        has_conventional_name(directory)
            || match read_cmake_variable(directory, "CMAKE_HOME_DIRECTORY") {
                Some(source) => canonicalize_path(source.as_ref()) == root,
                None => directory.parent() == Some(root) && !has_build_script(directory),
            }
    };
    if is_build_directory(root) {
        return vec![root.into()];
    }
    let mut found = Vec::new();
    let mut pending = vec![(root.to_path_buf(), 0)];
    while let Some((directory, depth)) = pending.pop() {
        let may_contain_build = |child: &PathBuf| {
            (has_conventional_name(child) || is_project && depth + 1 < MAX_BUILD_DIRECTORY_DEPTH)
                && child.is_dir()
        };
        for child in list_children(&directory).filter(may_contain_build) {
            if is_build_directory(&child) {
                if is_for_root(&child) {
                    found.push(child);
                }
            } else if depth + 1 < MAX_BUILD_DIRECTORY_DEPTH && !is_excluded_from_search(&child) {
                pending.push((child, depth + 1));
            }
        }
    }
    found.sort_by_cached_key(|directory| {
        let generated = find_makefile(directory).unwrap_or(directory.join(NINJA_FILE));
        (
            Reverse(generated.metadata().and_then(|metadata| metadata.modified()).ok()),
            directory.clone(),
        )
    });
    found
}

/// Returns the build systems to derive commands from, in priority order. With `configured_only`,
/// returns only a configured build directory, because a cargo project's scripts usually just call
/// cargo.
pub(super) fn detect_build_systems(root: &Path, configured_only: bool) -> Vec<BuildSystem> {
    let directories = find_build_directories(root);
    let configured = directories
        .iter()
        .find_map(|directory| BuildSystem::from_directory(&canonicalize_path(directory)));
    if configured.is_some() || configured_only {
        return Vec::from_iter(configured);
    }
    let scripts = [
        (CMAKE_SCRIPT, BuildSystem::CMakeSource(root.into())),
        (MESON_SCRIPT, BuildSystem::MesonSource(root.into())),
    ];
    let mut systems: Vec<_> = scripts
        .into_iter()
        .filter(|(name, _)| root.join(name).is_file())
        .map(|(_, system)| system)
        .collect();
    if find_makefile(root).is_some() {
        let is_object = |path: &PathBuf| has_extension(path, &["o"]);
        let is_built_by_make = list_files(root, MAX_OBJECT_DEPTH, |_| true).iter().any(is_object);
        systems.insert(
            if is_built_by_make { 0 } else { systems.len() },
            BuildSystem::Make(root.into()),
        );
    }
    let unsupported = UNSUPPORTED_SCRIPTS.into_iter().find(|(name, _)| root.join(name).is_file());
    systems
        .extend(unsupported.map(|(script, command)| BuildSystem::Unsupported { script, command }));
    systems
}
