//! The corpus: real programs from the packages listed in `tests/corpus`, each with a test driver.

use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::Value;

use crate::{Project, get_cxx_compiler, get_repository_root};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Program {
    Lua,
    Sqlite,
    Zstd,
    Bzip2,
    Lmdb,
    Pcre2,
    Webp,
    Luau,
    Cadical,
    Imgui,
    Meshopt,
}

const LUAU_COMPONENTS: [&str; 5] = ["Ast", "Bytecode", "Common", "Compiler", "VM"];

/// The source directory of each Lua release, oldest first.
pub const LUA_RELEASES: [&str; 4] = [
    "lua-src-546.0.2/lua-5.4.6",
    "lua-src-547.1.0/lua-5.4.7",
    "lua-src-548.1.2/lua-5.4.8",
    "lua-src/lua-5.4.9",
];

/// Resolves `path` against the directory of the downloaded packages.
pub fn get_corpus_path(path: &str) -> PathBuf {
    get_repository_root().join("target/corpus").join(path)
}

impl Program {
    pub const ALL: [Program; 11] = {
        use Program::*;
        [Lua, Sqlite, Zstd, Bzip2, Lmdb, Pcre2, Webp, Luau, Cadical, Imgui, Meshopt]
    };

    pub fn is_cxx(self) -> bool {
        matches!(self, Program::Luau | Program::Cadical | Program::Imgui | Program::Meshopt)
    }

    /// Returns the source directory and a regex that matches the sources to exclude from the build.
    fn get_source_layout(self) -> (&'static str, &'static str) {
        match self {
            Program::Lua => (LUA_RELEASES[3], "^$"),
            Program::Sqlite => ("libsqlite3-sys/sqlite3", "wasm"),
            Program::Zstd => ("zstd-sys/zstd/lib", "deprecated|dictBuilder|legacy"),
            Program::Bzip2 => ("bzip2-sys/bzip2-1.0.8", "bzip2|dlltest|mk251|spewG|unzcrash"),
            Program::Lmdb => ("lmdb-master-sys/lmdb/libraries/liblmdb", "mdb_|mplay|mtest"),
            Program::Pcre2 => ("pcre2-sys/upstream", "jit|ucptables|dfa"),
            Program::Webp => ("libwebp-sys/vendor", "mux|swig|tests"),
            Program::Luau => ("luau0-src/luau", "^(CodeGen|Config|Custom|Inliner|Require)"),
            Program::Cadical => ("cadical/cadical/src", "cadical|mobical|ipasir"),
            Program::Imgui => ("imgui-sys/third-party/imgui-master/imgui", "demo|misc"),
            Program::Meshopt => ("meshopt/vendor/src", "^$"),
        }
    }

    pub fn unpack(self) -> Project {
        let project = Project::empty();
        let (directory, exclude_pattern) = self.get_source_layout();
        let read_driver = |name: &str| {
            std::fs::read(get_repository_root().join("tests/corpus/drivers").join(name)).unwrap()
        };
        project.copy_directory(&get_corpus_path(directory), "src");
        let exclude_pattern = Regex::new(exclude_pattern).unwrap();
        for source in project.list_sources() {
            if exclude_pattern.is_match(source.trim_start_matches("../src/")) {
                // Moves the file out of the project, to a directory where other sources can still
                // include it.
                let source = project.get_path("build").join(source);
                std::fs::rename(&source, project.home.join(source.file_name().unwrap())).unwrap();
            }
        }

        let extension = if self.is_cxx() { "cpp" } else { "c" };
        let main = read_driver(&format!("{self:?}.{extension}").to_lowercase());
        project.write_file(format!("src/main.{extension}"), main);
        project.write_file("build/workload.lua", read_driver("workload.lua"));
        project
    }

    /// Returns the compiler command with the program's required flags. `cc` is the C compiler; a
    /// C++ program gets its C++ counterpart.
    pub fn get_compiler_command(self, cc: &str) -> String {
        let flags = match self {
            // Without these flags, hashes and cache hits depend on addresses, so counts are not
            // reproducible.
            Program::Lua => " -Dluai_makeseed(L)=0 -DSTRCACHE_N=1 -DSTRCACHE_M=2",
            Program::Luau => {
                &LUAU_COMPONENTS.map(|component| format!(" -I../src/{component}/include")).concat()
            }
            Program::Zstd => " -DZSTD_DISABLE_ASM",
            Program::Pcre2 => {
                " -I../src/include -I../../home -DPCRE2_CODE_UNIT_WIDTH=8 -DHAVE_CONFIG_H \
                 -DHAVE_MEMMOVE -DSUPPORT_PCRE2_8 -DSUPPORT_UNICODE"
            }
            Program::Webp => " -I../src -DNDEBUG",
            Program::Cadical => " -DNBUILD -DNDEBUG -DQUIET -DNTRACING",
            Program::Lmdb | Program::Meshopt => " -DNDEBUG",
            Program::Sqlite | Program::Bzip2 | Program::Imgui => "",
        };
        if self.is_cxx() {
            format!("{} -std=c++17{flags}", get_cxx_compiler(cc))
        } else {
            format!("{cc}{flags}")
        }
    }

    /// Returns the workload's arguments. For Lua, Luau, SQLite and zstd, the counts grow with
    /// `scale`.
    pub fn get_workload_arguments(self, scale: u32) -> Vec<String> {
        match self {
            Program::Lua | Program::Luau => vec!["workload.lua".into(), scale.to_string()],
            Program::Sqlite => vec![(scale * 20_000).to_string()],
            Program::Zstd => {
                vec!["../src/compress/zstd_compress.c".into(), (scale * 2 + 17).to_string()]
            }
            Program::Bzip2 => vec!["../src/manual.html".into()],
            Program::Pcre2 => vec!["../src/src/pcre2_study.c".into()],
            _ => Vec::new(),
        }
    }

    /// Returns a shell command, for the build directory, that runs for a few seconds, long enough
    /// for sampling.
    pub fn get_long_workload_command(self) -> String {
        let (scale, repeat_count) = match self {
            Program::Lua => (100, 1),
            // Its driver never collects garbage.
            Program::Luau => (20, 6),
            Program::Sqlite => (20, 1),
            _ => (1, 4),
        };
        vec![
            format!("./app {} >/dev/null", self.get_workload_arguments(scale).join(" "));
            repeat_count
        ]
        .join(" && ")
    }

    pub fn record_profile(self, project: &Project, profile: &str, scale: u32) {
        project.record_profile(
            profile,
            &self.get_workload_arguments(scale).iter().map(String::as_str).collect::<Vec<_>>(),
        );
    }
}

/// Unpacks ripgrep with its crates as workspace members, as in its repository.
pub fn unpack_ripgrep() -> Project {
    let project = Project::empty();
    project.copy_directory(&get_corpus_path("ripgrep"), "");
    project.copy_directory(&get_corpus_path("lua-src"), "haystack");
    let run_cargo_metadata = || project.run_cargo("", "metadata --format-version 1").stdout;
    let packages: Value = serde_json::from_slice(&run_cargo_metadata()).unwrap();
    let mut manifest = project.read_file("Cargo.toml") + "\n[workspace]\n[patch.crates-io]\n";
    for package in packages["packages"].as_array().unwrap() {
        let name = package["name"].as_str().unwrap();
        if name.starts_with("grep") && !name.contains("pcre")
            || matches!(name, "ignore" | "globset")
        {
            project.copy_directory(
                Path::new(package["manifest_path"].as_str().unwrap()).parent().unwrap(),
                &format!("members/{name}"),
            );
            manifest += &format!("{name} = {{ path = 'members/{name}' }}\n");
        }
    }
    project.write_file("Cargo.toml", manifest);
    // `cargo metadata` updates the lock file.
    run_cargo_metadata();
    project
}

/// The arguments of a deterministic search.
pub const RIPGREP_WORKLOAD: &str =
    r"--sort=path --ignore-case --context=2 --glob=!*.h lua\w+\( haystack";
