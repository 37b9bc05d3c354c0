//! The command line of one rustc invocation.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use crate::build::cargo::is_source;
use crate::fs::path_resolver::PrefixMap;
use crate::fs::read_text;

/// Argument files are expanded, and each codegen option is one argument, `-CNAME[=VALUE]`.
#[derive(Debug, Clone)]
pub(super) struct RustcArguments {
    arguments: Vec<OsString>,
    /// Cargo passes `@FILE` when the command line exceeds the system's limit.
    has_argument_file: bool,
}

impl RustcArguments {
    pub fn parse(command_line: impl IntoIterator<Item = OsString>) -> io::Result<RustcArguments> {
        let mut expanded = Vec::new();
        let mut has_argument_file = false;
        for argument in command_line {
            let Some(path) = argument.to_str().and_then(|text| text.strip_prefix('@')) else {
                expanded.push(argument);
                continue;
            };
            let content = read_text(Path::new(path)).map_err(|error| {
                io::Error::other(format!("cannot read the argument file {path}: {error}"))
            })?;
            expanded.extend(content.lines().map(OsString::from));
            has_argument_file = true;
        }

        let mut arguments = Vec::new();
        let mut remaining = expanded.into_iter();
        while let Some(argument) = remaining.next() {
            let long_option = argument.to_str().and_then(|text| text.strip_prefix("--codegen="));
            if argument == "-C" || argument == "--codegen" {
                arguments.push(concatenate("-C", remaining.next().unwrap_or_default()));
            } else if let Some(option) = long_option {
                arguments.push(concatenate("-C", option));
            } else if argument == "-g" {
                arguments.push("-Cdebuginfo=2".into());
            } else {
                arguments.push(argument);
            }
        }
        Ok(RustcArguments { arguments, has_argument_file })
    }

    /// Returns the values of a long option, in order. Each may be joined to it by `=`.
    fn get_values<'a>(&'a self, option: &str) -> impl Iterator<Item = &'a str> {
        self.arguments.iter().enumerate().filter_map(move |(index, argument)| {
            match argument.to_str()?.strip_prefix(option)? {
                "" => self.arguments.get(index + 1)?.to_str(),
                joined => joined.strip_prefix('='),
            }
        })
    }

    /// Returns the last value of a long option.
    pub fn get_value(&self, option: &str) -> Option<&str> {
        self.get_values(option).last()
    }

    /// Returns the last value of the codegen option `name`. The value is empty for an option
    /// without `=`.
    pub fn get_codegen_option(&self, name: &str) -> Option<&str> {
        let mut options = self.arguments.iter().rev().filter_map(split_codegen_option);
        options.find(|(option, _)| option == name).map(|(_, value)| value)
    }

    pub fn remove_codegen_options(&mut self, names: &[&str]) {
        self.arguments.retain(|argument| {
            split_codegen_option(argument).is_none_or(|(name, _)| !names.contains(&name.as_str()))
        });
    }

    pub fn get_prefix_maps(&self) -> Vec<PrefixMap> {
        self.get_values("--remap-path-prefix")
            .filter_map(|mapping| mapping.rsplit_once('='))
            .map(|(from, to)| PrefixMap { from: from.into(), to: to.into() })
            .collect()
    }

    pub fn get_crate_root(&self) -> Option<&Path> {
        self.arguments.iter().map(Path::new).find(|path| is_source(path))
    }

    /// Makes the source paths below `directory` relative to it.
    pub fn relativize_sources(&mut self, directory: &Path) {
        for argument in &mut self.arguments {
            let path = PathBuf::from(&argument);
            if let Ok(relative) = path.strip_prefix(directory)
                && is_source(relative)
            {
                *argument = relative.into();
            }
        }
    }

    /// If the original command line had an argument file, writes a new one at `argument_file`.
    pub fn into_command_line(mut self, argument_file: &Path) -> io::Result<Vec<OsString>> {
        if self.has_argument_file {
            // Under `RUSTC_WORKSPACE_WRAPPER`, the path of rustc precedes the options.
            let is_option = |argument: &OsString| argument.as_encoded_bytes().starts_with(b"-");
            let first_option = self.arguments.iter().position(is_option).unwrap_or(0);
            let lines = self.arguments.split_off(first_option).join("\n".as_ref());
            std::fs::write(argument_file, lines.as_encoded_bytes())?;
            self.arguments.push(concatenate("@", argument_file));
        }
        Ok(self.arguments)
    }
}

pub(super) fn concatenate(prefix: &str, value: impl Into<OsString>) -> OsString {
    OsString::from_iter([prefix.into(), value.into()])
}

/// Returns the name and the value. rustc accepts `_` for `-` in the name.
fn split_codegen_option(argument: &OsString) -> Option<(String, &str)> {
    let option = argument.to_str()?.strip_prefix("-C")?;
    let (name, value) = option.split_once('=').unwrap_or((option, ""));
    Some((name.replace('_', "-"), value))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(command_line: &str) -> RustcArguments {
        RustcArguments::parse(command_line.split(' ').map(OsString::from)).unwrap()
    }

    #[test]
    fn reads_every_syntax_of_a_codegen_option() {
        for syntax in
            ["-Copt-level=2", "-C opt-level=2", "--codegen opt_level=2", "--codegen=opt-level=2"]
        {
            let mut arguments = parse(&format!("-Copt-level=1 {syntax} -C lto a.rs"));
            assert_eq!(arguments.get_codegen_option("opt-level"), Some("2"), "{syntax}");
            assert_eq!(arguments.get_codegen_option("lto"), Some(""));
            arguments.remove_codegen_options(&["opt-level"]);
            assert_eq!(arguments.arguments, ["-Clto", "a.rs"]);
        }
    }

    #[test]
    fn splits_a_prefix_map_at_its_last_equals_sign() {
        let maps = parse("--remap-path-prefix /a=b=/c --remap-path-prefix=/d=").get_prefix_maps();
        let expected = [("/a=b", "/c"), ("/d", "")]
            .map(|(from, to)| PrefixMap { from: from.into(), to: to.into() });
        assert_eq!(maps, expected);
    }

    #[test]
    fn rewrites_an_argument_file() {
        let directory = tempfile::tempdir().unwrap();
        let original = directory.path().join("original");
        std::fs::write(&original, "--crate-name\napp\n-C\nincremental=a b\n").unwrap();
        let mut arguments =
            RustcArguments::parse(["rustc".into(), concatenate("@", original)]).unwrap();
        assert_eq!(arguments.get_codegen_option("incremental"), Some("a b"));
        arguments.remove_codegen_options(&["incremental"]);

        let rewritten = directory.path().join("rewritten");
        let command_line = arguments.into_command_line(&rewritten).unwrap();
        assert_eq!(command_line, ["rustc".into(), concatenate("@", &rewritten)]);
        assert_eq!(read_text(&rewritten).unwrap(), "--crate-name\napp");
    }
}
