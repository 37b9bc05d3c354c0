//! Separates a compiler and its arguments from the launchers and shell syntax around them.

use std::path::{Path, PathBuf};

use super::options::takes_separate_value;

/// Launchers that may also be installed under a compiler's name.
const CACHING_LAUNCHERS: [&str; 5] = ["ccache", "sccache", "distcc", "icecc", "buildcache"];
const COMPILER_NAMES: [&str; 6] = ["cc", "c++", "gcc", "g++", "clang", "clang++"];
const SHELL_OPERATORS: [&str; 9] = ["&&", "||", ";", "|", ">", ">>", "2>", "2>&1", "&>"];

/// The environment variables that change what a compiler compiles.
pub(crate) const INPUT_VARIABLES: [&str; 5] =
    ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "SDKROOT", "CCC_OVERRIDE_OPTIONS"];

#[derive(Debug, Default)]
pub(crate) struct CompilerCommandLine {
    /// Relative to the command's directory, and empty unless a prefix changes it.
    pub directory: PathBuf,
    /// The environment changes, in order. `None` removes the variable.
    pub environment: Vec<(String, Option<String>)>,
    pub compiler: String,
    pub arguments: Vec<String>,
}

fn get_program_name(program: &str) -> &str {
    let name = Path::new(program).file_name().and_then(|name| name.to_str()).unwrap_or_default();
    name.strip_suffix(".exe").unwrap_or(name)
}

pub(crate) fn is_caching_launcher(program: &Path) -> bool {
    CACHING_LAUNCHERS.contains(&get_program_name(&program.to_string_lossy()))
}

/// Matches names with a target prefix or a version suffix too, such as `aarch64-linux-gnu-g++-12`.
pub(crate) fn is_compiler_name(program: &str) -> bool {
    let is_suffix = |part: &&str| {
        part.starts_with(|first: char| first.is_ascii_digit()) || matches!(*part, "posix" | "win32")
    };
    let name = get_program_name(program).rsplit('-').find(|part| !is_suffix(part));
    !program.starts_with('-')
        && parse_assignment(program).is_none()
        && name.is_some_and(|name| COMPILER_NAMES.contains(&name))
}

fn parse_assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, _)| {
        !name.is_empty()
            && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
    })
}

impl CompilerCommandLine {
    /// Returns `None` if `words` name no program.
    pub fn parse(words: &[String]) -> Option<CompilerCommandLine> {
        let mut command_line = CompilerCommandLine::default();
        let mut words = words;
        loop {
            words = match words {
                [cd, directory, operator, rest @ ..]
                    if cd == "cd" && SHELL_OPERATORS.contains(&&**operator) =>
                {
                    command_line.directory.push(directory);
                    rest
                }
                [first, rest @ ..] if get_program_name(first) == "env" => {
                    command_line.read_env_options(rest)
                }
                [first, rest @ ..] if is_caching_launcher(Path::new(first)) => rest,
                [first, rest @ ..] if let Some((name, value)) = parse_assignment(first) => {
                    command_line.environment.push((name.into(), Some(value.into())));
                    rest
                }
                _ => match find_compiler_index(words) {
                    // An unknown launcher. Its own arguments may hold `env` or assignments.
                    Some(1..) => &words[1..],
                    _ => break,
                },
            };
        }
        let end = words.iter().position(|word| SHELL_OPERATORS.contains(&word.as_str()));
        let (compiler, arguments) = words[..end.unwrap_or(words.len())].split_first()?;
        for (index, argument) in arguments.iter().enumerate() {
            match argument.strip_prefix("-working-directory") {
                Some("") => command_line.directory.extend(arguments.get(index + 1)),
                Some(joined) => command_line.directory.push(joined.trim_start_matches('=')),
                None => {}
            }
        }
        Some(CompilerCommandLine {
            compiler: compiler.clone(),
            arguments: arguments.into(),
            ..command_line
        })
    }

    /// Returns the words after the options of `env`.
    fn read_env_options<'w>(&mut self, mut words: &'w [String]) -> &'w [String] {
        while let Some((option, rest)) =
            words.split_first().filter(|(word, _)| word.starts_with('-'))
        {
            words = rest;
            let (name, joined) = match option.split_once('=') {
                Some(pair) => pair,
                None if option.starts_with("--") => (option.as_str(), ""),
                None => option.split_at_checked(2).unwrap_or((option, "")),
            };
            let mut take_value = || match joined {
                "" => words.split_off_first().cloned().unwrap_or_default(),
                _ => joined.to_owned(),
            };
            match name {
                "-u" | "--unset" => self.environment.push((take_value(), None)),
                "-C" | "--chdir" => self.directory.push(take_value()),
                "-" | "-i" | "--ignore-environment" => {
                    self.environment.extend(INPUT_VARIABLES.map(|name| (name.into(), None)));
                }
                _ => {}
            }
        }
        words
    }
}

/// The first word that is a compiler's name and not the value of a compiler option, as in `-x c++`.
fn find_compiler_index(words: &[String]) -> Option<usize> {
    // `zig cc` is one compiler, and not a launcher of `cc`.
    if words.first().is_some_and(|first| get_program_name(first) == "zig") {
        return None;
    }
    (0..words.len()).find(|&index| {
        is_compiler_name(&words[index]) && (index == 0 || !takes_separate_value(&words[index - 1]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(command: &str) -> CompilerCommandLine {
        CompilerCommandLine::parse(&shlex::split(command).unwrap()).unwrap()
    }

    #[test]
    fn finds_the_compiler_behind_known_and_unknown_launchers() {
        for (command, expected) in [
            ("ccache distcc /opt/mycc -c a.c", "/opt/mycc"),
            ("/tools/gomacc clang-22 -c a.c", "clang-22"),
            (
                "rewrapper -cfg=x -exec_root=/ nice -n 5 arm-none-eabi-g++ -c a.c",
                "arm-none-eabi-g++",
            ),
            (
                "cmake -E __run_co_compile --tidy=clang-tidy --source=a.c -- /usr/bin/c++ -c a.c",
                "/usr/bin/c++",
            ),
            ("mpicxx -x c++ -I gcc -c a.c", "mpicxx"),
            ("zig cc -c a.c", "zig"),
        ] {
            assert_eq!(parse(command).compiler, expected, "{command}");
        }
    }

    #[test]
    fn keeps_the_environment_and_directory_of_prefixes() {
        let command_line =
            parse("cd a && cmake -E env --unset=X CPATH=inc env -u Y -Cb gcc -c a.c && mv x y");
        assert_eq!(command_line.directory, Path::new("a/b"));
        assert_eq!(
            command_line.environment,
            [("X".into(), None), ("CPATH".into(), Some("inc".into())), ("Y".into(), None)]
        );
        assert_eq!(command_line.arguments, ["-c", "a.c"]);
    }
}
