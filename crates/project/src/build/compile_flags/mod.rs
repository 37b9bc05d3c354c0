//! Reduces a build's command to the flags that decide what code is compiled.

pub(crate) mod launcher;
mod options;
pub(crate) mod profile_use;
mod response_files;

use std::path::{Path, PathBuf};

use hotlens_engine::model::instrumentation_profile::InstrumentationKind;

use self::launcher::CompilerCommandLine;
pub(crate) use self::options::takes_separate_value;
use self::options::{ForwardingTarget, filter_forwarded, is_omitted};
use self::profile_use::ProfileUse;
use self::response_files::expand_response_files;
use crate::fs::canonicalize_path;
use crate::fs::file_kind::{is_header, is_linker_input, is_source};
use crate::problem::build::EntryError;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct CompileFlags {
    pub compiler: String,
    /// What the command sets, or with `None` removes, in the compiler's environment.
    pub environment: Vec<(String, Option<String>)>,
    /// The flags of every replay. They include the source path as the build wrote it, because the
    /// profile names of internal functions contain that path.
    pub common: Vec<String>,
    /// The source path, as it appears in `common`.
    pub source: String,
    /// The `-x` language in effect for the source.
    pub language: Option<String>,
    pub output: Option<String>,
    pub profile_use: ProfileUse,
    /// The indexed profile that clang optimizes with.
    pub pgo_profile: Option<PathBuf>,
    /// The base name of GCC's auxiliary output files.
    pub auxiliary_base: String,
    /// The flags that exclude some files from instrumentation.
    pub profile_filters: Vec<String>,
    /// The response and configuration files that were expanded.
    pub response_files: Vec<PathBuf>,
    pub include_directories: Vec<PathBuf>,
    pub instrumentation_kind: InstrumentationKind,
    pub is_optimized: bool,
    pub uses_lto: bool,
    /// The build's command stops before code generation, as `-E` and `-MM` do.
    pub generates_no_code: bool,
    /// The build's command writes a `.gcno` file, or an optimization record.
    pub writes_gcno: bool,
    pub writes_opt_record: bool,
    /// The build has `-fprofile-continuous`.
    pub is_continuous: bool,
}

/// The flags parsed so far, and the parser's intermediate state.
#[derive(Default)]
struct FlagParser {
    flags: CompileFlags,
    /// Each candidate for the source, with its index in `common` and its `-x` language.
    inputs: Vec<(usize, String, Option<String>)>,
    language: Option<String>,
    frontend_options: Vec<String>,
    preprocessor_options: Vec<String>,
    stops_before_link: bool,
    uses_header_modules: bool,
}

impl CompileFlags {
    /// `file` is the absolute path that the build gives as the command's source. If the command
    /// compiles another source, as in a unity build, `source` is that one.
    pub fn parse(
        directory: &Path,
        file: &Path,
        command_line: CompilerCommandLine,
    ) -> Result<CompileFlags, EntryError> {
        let mut parser = FlagParser::default();
        let arguments = expand_response_files(
            directory,
            command_line.arguments,
            &mut parser.flags.response_files,
        )?;
        parser.flags.compiler = command_line.compiler;
        parser.flags.environment = command_line.environment;

        let is_file = |argument: &str| {
            let path = directory.join(argument);
            path == file || canonicalize_path(&path) == canonicalize_path(file)
        };
        let mut arguments = arguments.into_iter();
        while let Some(argument) = arguments.next() {
            if takes_separate_value(&argument) {
                parser.add_option_with_value(
                    directory,
                    &argument,
                    arguments.next().unwrap_or_default(),
                );
            } else if argument.starts_with('-') {
                parser.add_option(directory, &argument);
            } else if is_source(Path::new(&argument)) || is_file(&argument) {
                parser.inputs.push((parser.flags.common.len(), argument, parser.language.clone()));
            } else if !is_linker_input(Path::new(&argument)) {
                parser.flags.common.push(argument);
            }
        }
        // A command that also links may name other sources.
        let input = parser.inputs.iter().find(|input| is_file(&input.1)).or(parser.inputs.first());
        let (index, source, language) = input.cloned().unwrap_or_else(|| {
            (
                parser.flags.common.len(),
                canonicalize_path(file).to_string_lossy().into_owned(),
                parser.language.clone(),
            )
        });
        parser.flags.common.insert(index, source.clone());
        parser.flags.source = source;
        parser.flags.language = language;
        Ok(parser.finish(directory))
    }

    pub fn iter_without_source(&self) -> impl Iterator<Item = &String> {
        self.common.iter().filter(|&flag| *flag != self.source)
    }

    pub fn is_c(&self) -> bool {
        match &self.language {
            Some(language) => language == "c",
            None => self.source.ends_with(".c") && !self.compiler.contains("++"),
        }
    }

    pub fn is_c_or_cpp(&self) -> bool {
        match self.language.as_deref() {
            Some(language) => matches!(language, "c" | "c++" | "c++-module"),
            None => is_source(Path::new(&self.source)),
        }
    }

    pub fn provides_module(&self) -> bool {
        self.language.as_deref() == Some("c++-module")
    }

    pub fn precompiles_header(&self) -> bool {
        match &self.language {
            Some(language) => language.ends_with("-header"),
            None => is_header(Path::new(&self.source)),
        }
    }

    /// The paths at which GCC may look for the profile that it optimizes with.
    pub fn list_gcda_paths(&self, directory: &Path) -> Vec<PathBuf> {
        self.profile_use.list_gcda_paths(directory, &self.auxiliary_base)
    }
}

impl FlagParser {
    fn add_option_with_value(&mut self, directory: &Path, option: &str, value: String) {
        match option {
            "-Xclang" => return self.frontend_options.push(value),
            "-Xpreprocessor" => return self.preprocessor_options.push(value),
            "-mllvm" if self.add_instrumentation_option(&value) => return,
            "-o" | "--output" => self.flags.output = Some(value.clone()),
            "-I" | "-iquote" => self.flags.include_directories.push(directory.join(&value)),
            "-x" | "--language" => self.language = (value != "none").then(|| value.clone()),
            _ => {}
        }
        if !is_omitted(option) {
            self.flags.common.extend([option.into(), value]);
        }
    }

    /// Returns whether `option`, which is one of LLVM's, is about instrumentation.
    fn add_instrumentation_option(&mut self, option: &str) -> bool {
        let name = option.trim_start_matches('-').trim_end_matches("=true");
        if let InstrumentationKind::Ir { counts_entry, counts_loop_entries } =
            &mut self.flags.instrumentation_kind
        {
            *counts_entry |= name == "pgo-instrument-entry";
            *counts_loop_entries |= name == "pgo-instrument-loop-entries";
        }
        matches!(
            name,
            "pgo-instrument-entry"
                | "pgo-instrument-loop-entries"
                | "enable-value-profiling"
                | "pgo-temporal-instrumentation"
        )
    }

    fn add_option(&mut self, directory: &Path, option: &str) {
        if self.flags.profile_use.add_flag(option) {
            return;
        }
        if let Some(forwarded) = option.strip_prefix("-Wp,") {
            return self.preprocessor_options.extend(forwarded.split(',').map(String::from));
        }
        for joined in ["-I", "-iquote", "-x", "-Xclang=", "--output=", "-o"] {
            if let Some(value) = option.strip_prefix(joined) {
                return self.add_option_with_value(
                    directory,
                    joined.trim_end_matches('='),
                    value.into(),
                );
            }
        }
        let flags = &mut self.flags;
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        match name {
            "-c" | "-S" | "--compile" | "--precompile" => self.stops_before_link = true,
            "-E" | "-M" | "-MM" | "-fsyntax-only" => flags.generates_no_code = true,
            "-coverage" | "--coverage" | "-ftest-coverage" => flags.writes_gcno = true,
            "-fsave-optimization-record" | "-foptimization-record-file" => {
                flags.writes_opt_record = true
            }
            "-fprofile-instr-generate" => {
                flags.instrumentation_kind = InstrumentationKind::Frontend
            }
            "-fno-profile-instr-generate"
                if flags.instrumentation_kind == InstrumentationKind::Frontend =>
            {
                flags.instrumentation_kind = InstrumentationKind::default()
            }
            "-fprofile-filter-files" | "-fprofile-exclude-files" => {
                flags.profile_filters.push(option.into())
            }
            "-fprofile-continuous" => flags.is_continuous = true,
            "-flto" => flags.uses_lto = true,
            "-fno-lto" => flags.uses_lto = false,
            "-fmodules" => self.uses_header_modules = true,
            "-ffile-prefix-map" => return flags.common.push(format!("-fmacro-prefix-map={value}")),
            _ if option.starts_with("-O") => flags.is_optimized = option != "-O0",
            _ => {}
        }
        if !is_omitted(option) {
            flags.common.push(option.into());
        }
    }

    fn finish(mut self, directory: &Path) -> CompileFlags {
        let flags = &mut self.flags;
        // CMake includes the header as well as its precompiled form.
        let frontend = &mut self.frontend_options;
        if let Some(index) = frontend.iter().position(|option| option == "-include-pch")
            && frontend.iter().any(|option| option == "-include")
        {
            frontend.drain(index..frontend.len().min(index + 2));
        }
        if frontend.iter().any(|option| option == "-emit-pch") {
            flags.language = Some("c++-header".into());
        }
        if self.uses_header_modules {
            // A module file without a module name is a header module's.
            flags.common.retain(|flag| {
                flag.strip_prefix("-fmodule-file=").is_none_or(|value| value.contains('='))
            });
        }
        for (prefix, options, target) in [
            ("-Xclang", self.frontend_options, ForwardingTarget::Frontend),
            ("-Xpreprocessor", self.preprocessor_options, ForwardingTarget::Preprocessor),
        ] {
            for option in filter_forwarded(options, target) {
                flags.common.extend([prefix.into(), option]);
            }
        }
        flags.pgo_profile = flags.profile_use.find_indexed_profile(directory);

        let stem = Path::new(&flags.source).file_stem().unwrap_or_default().to_string_lossy();
        flags.auxiliary_base = match flags.output.as_deref() {
            program if !self.stops_before_link => format!("{}-{stem}", program.unwrap_or("a")),
            Some(object) => Path::new(object).with_extension("").to_string_lossy().into_owned(),
            None => stem.into_owned(),
        };
        self.flags
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_in(directory: &Path, command: &str) -> Result<CompileFlags, EntryError> {
        let command_line = CompilerCommandLine::parse(&shlex::split(command).unwrap()).unwrap();
        CompileFlags::parse(directory, &canonicalize_path(&directory.join("a.c")), command_line)
    }

    fn parse(command: &str) -> CompileFlags {
        parse_in(Path::new("/project"), command).unwrap()
    }

    #[test]
    fn omits_options_that_write_or_instrument() {
        let flags = parse(
            "CCACHE_DIR=/c ccache /bin/clang -O2 -DX=1 -MD -MF a.d -Wp,-MMD,a.d \
             -oa.o -c ./a.c b.c --coverage -save-temps=obj -gsplit-dwarf -Werror=all \
             -fprofile-generate=p -ffile-prefix-map=/p=. -include b.c -da",
        );
        assert_eq!(flags.compiler, "/bin/clang");
        assert_eq!(flags.common.join(" "), "-O2 -DX=1 ./a.c -fmacro-prefix-map=/p=. -include b.c");
    }

    #[test]
    fn filters_forwarded_options_one_by_one() {
        let flags = parse(
            "clang a.c -Wp,-DX,-MD,a.d,-DY -Xpreprocessor -MF -Xpreprocessor b.d \
             -Xclang -dependency-file -Xclang a.d -Xclang -fno-pch-timestamp \
             -Xclang -stats-file=s",
        );
        assert_eq!(
            flags.common.join(" "),
            "a.c -Xclang -fno-pch-timestamp -Xpreprocessor -DX -Xpreprocessor -DY"
        );
    }

    #[test]
    fn distinguishes_option_values_from_inputs() {
        let flags = parse("gcc -D SELF=a.c -isystem b.c -o c.c a.c util.o libx.a -l m");
        assert_eq!(flags.common.join(" "), "-D SELF=a.c -isystem b.c a.c -l m");
        assert_eq!(parse("gcc -c unity.c").source, "unity.c");
    }

    #[test]
    fn reads_profile_flags() {
        let flags = parse(
            "clang -O3 -O0 -flto=thin -fprofile-use=p/x.profdata -mllvm -pgo-instrument-entry a.c",
        );
        assert_eq!(
            flags.pgo_profile.unwrap(),
            canonicalize_path(Path::new("/project/p/x.profdata"))
        );
        assert_eq!(flags.profile_use.flags, ["-fprofile-use=p/x.profdata"]);
        assert_eq!(
            flags.instrumentation_kind,
            InstrumentationKind::Ir { counts_entry: true, counts_loop_entries: false }
        );
        assert!(flags.uses_lto && !flags.is_optimized);
        assert_eq!(
            parse("clang -fprofile-instr-generate -fcoverage-mapping a.c").instrumentation_kind,
            InstrumentationKind::Frontend
        );

        let negated = parse("clang -fprofile-use=x.profdata -fno-profile-use a.c");
        assert!(negated.pgo_profile.is_none() && !negated.profile_use.is_active());
    }

    #[test]
    fn expands_response_files_up_to_the_limit() {
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join("flags"), "-O2\r\n'-DA=b c' -MD\r\n").unwrap();
        std::fs::write(directory.path().join("x.cfg"), "# defaults\n-O1 -MF a.d\n").unwrap();
        std::fs::write(directory.path().join("loop"), "@loop").unwrap();
        assert_eq!(
            parse_in(directory.path(), "clang @flags a.c --config ./x.cfg").unwrap().common,
            ["-O1", "-O2", "-DA=b c", "a.c"]
        );
        assert_eq!(
            parse_in(directory.path(), "clang @loop").unwrap_err().to_string(),
            "@loop exceeds the limit of 256 response files; does it include itself?"
        );
    }
}
