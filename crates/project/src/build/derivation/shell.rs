//! Finds the compile commands in the shell commands that a build tool prints.

use std::path::{Path, PathBuf};

use crate::build::compile_flags::launcher::{CompilerCommandLine, is_compiler_name};
use crate::fs::file_kind::is_source;

/// Reserved words that may precede a command.
const KEYWORDS: [&str; 10] =
    ["if", "then", "else", "elif", "do", "while", "until", "{", "!", "exec"];
/// Programs whose arguments may resemble a compile command.
const NON_COMPILERS: [&str; 12] =
    ["echo", "printf", ":", "test", "[", "for", "install", "sed", "grep", "cp", "mv", "rm"];

/// A command without operators or redirections, and with its words still quoted.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct SimpleCommand {
    /// The working directory after the line's `cd` commands, relative to the initial one.
    pub directory: PathBuf,
    pub text: String,
}

/// Splits the shell command line `line` into simple commands.
pub(super) fn split_line(line: &str) -> Vec<SimpleCommand> {
    let mut commands = Vec::new();
    // The working directory of each open subshell.
    let mut directories = vec![PathBuf::new()];
    // The closing character of each open quotation or substitution.
    let mut closing_delimiters = Vec::new();
    let mut text = String::new();
    let mut is_redirection = false;
    let mut characters = line.chars().chain([';']).peekable();
    while let Some(character) = characters.next() {
        let start = text.len();
        text.push(character);
        match (character, closing_delimiters.last()) {
            (_, Some(&delimiter)) if character == delimiter => _ = closing_delimiters.pop(),
            (_, Some('\'')) => {}
            ('\\', _) => text.extend(characters.next()),
            ('$', _) if characters.peek() == Some(&'(') => {
                text.extend(characters.next());
                closing_delimiters.push(')');
            }
            ('"' | '`', _) => closing_delimiters.push(character),
            (_, Some('"')) => {}
            ('\'', _) => closing_delimiters.push(character),
            ('(', Some(')')) => closing_delimiters.push(')'),
            (_, Some(_)) => {}
            ('<' | '>', None) => {
                text.truncate(start);
                if let Some(before_descriptor) = text.strip_suffix(" 2").or(text.strip_suffix(" 1"))
                {
                    text.truncate(before_descriptor.len());
                }
                characters.next_if_eq(&'&');
                if !is_redirection {
                    finish_command(&std::mem::take(&mut text), &mut directories, &mut commands);
                }
                is_redirection = true;
            }
            (';' | '&' | '|' | '(' | ')', None) => {
                if !std::mem::take(&mut is_redirection) {
                    finish_command(&text[..start], &mut directories, &mut commands);
                }
                text.clear();
                match character {
                    '(' => directories.push(directories.last().cloned().unwrap_or_default()),
                    ')' if directories.len() > 1 => _ = directories.pop(),
                    _ => {}
                }
            }
            _ => {}
        }
    }
    commands
}

fn finish_command(text: &str, directories: &mut [PathBuf], commands: &mut Vec<SimpleCommand>) {
    let mut text = text.trim();
    while let Some((_, rest)) =
        text.split_once(char::is_whitespace).filter(|(word, _)| KEYWORDS.contains(word))
    {
        text = rest.trim_start();
    }
    if text.is_empty() {
        return;
    }
    let Some(directory) = directories.last_mut() else { return };
    match text.strip_prefix("cd ") {
        Some(operand) => directory.extend(shlex::split(operand).unwrap_or_default().first()),
        None => commands.push(SimpleCommand { directory: directory.clone(), text: text.into() }),
    }
}

/// Returns whether `text` may contain a substitution or a glob, which only a shell can expand.
pub(super) fn needs_expansion(text: &str) -> bool {
    text.contains(['`', '$', '*', '?', '~'])
}

/// Returns whether `words` run a C or C++ compiler. Its inputs need not be source files.
pub(super) fn runs_compiler(words: &[String]) -> bool {
    let is_excluded =
        |program: &String| NON_COMPILERS.iter().any(|name| Path::new(program).ends_with(name));
    if words.first().is_none_or(is_excluded) {
        return false;
    }
    CompilerCommandLine::parse(words).is_some_and(
        |CompilerCommandLine { compiler, arguments, .. }| {
            // A compiler wrapper, such as mpicc, can have any name.
            let compiles_source = arguments.iter().any(|argument| argument == "-c")
                && arguments.iter().any(|argument| is_source(Path::new(argument)));
            is_compiler_name(&compiler) || compiles_source && !is_excluded(&compiler)
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split_and_format(line: &str) -> Vec<String> {
        let format =
            |command: SimpleCommand| format!("{}: {}", command.directory.display(), command.text);
        split_line(line).into_iter().map(format).collect()
    }

    #[test]
    fn splits_at_operators_outside_quotations() {
        assert_eq!(
            split_and_format(
                "echo \"  CC; it's \" a.o;d=`echo a | sed 's|x|&|'`; \
                 cc -DX='a;b' $(cat f | tr a b) -c a.c 2>&1 >log && mv x y"
            ),
            [
                ": echo \"  CC; it's \" a.o",
                ": d=`echo a | sed 's|x|&|'`",
                ": cc -DX='a;b' $(cat f | tr a b) -c a.c",
                ": mv x y"
            ]
        );
    }

    #[test]
    fn tracks_the_directory_through_subshells() {
        assert_eq!(
            split_and_format("cd 'a b' && (cd c; if true; then cc x.c; fi) && cc y.c"),
            ["a b/c: true", "a b/c: cc x.c", "a b/c: fi", "a b: cc y.c"]
        );
    }

    #[test]
    fn recognizes_compiler_commands_but_not_compiler_names_in_arguments() {
        let is_compile = |text: &str| runs_compiler(&shlex::split(text).unwrap());
        assert!(
            is_compile("gcc a.c")
                && is_compile("mpicc -c a.c")
                && is_compile("sh libtool --mode=compile cc -c a.c")
        );
        assert!(
            !is_compile("echo gcc -c a.c")
                && !is_compile("/usr/bin/install -c a.c /share")
                && !is_compile("bison -o a.c")
        );
    }
}
