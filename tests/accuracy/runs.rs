//! Runs each benchmark with counters on the same CFGs that are estimated, and stores the dumps of
//! the compilers' tools: the IR, the measured counts and the compiler's estimate.

use std::path::{Path, PathBuf};

use hotlens_project::fs::walk::list_files;
use hotlens_tests::corpus::{Program, get_corpus_path};
use hotlens_tests::{Project, get_repository_root, run_command};
use rayon::prelude::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Benchmark {
    Native(Program),
    /// A driver in `tests/corpus/rust`, and the extension of the packaged files that it reads.
    Rust(&'static str, &'static str),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IrStage {
    /// LLVM IR as the front end emits it, which is what editors show.
    Frontend,
    /// LLVM IR at the point of instrumentation: simplified, with small callees inlined.
    Simplified,
    /// LLVM IR after `-O2`.
    Optimized,
    /// GIMPLE after GCC's static branch prediction.
    Gimple,
}

impl IrStage {
    pub const ALL: [IrStage; 4] =
        [IrStage::Frontend, IrStage::Simplified, IrStage::Optimized, IrStage::Gimple];
}

const RUST_BENCHMARKS: [(&str, &str); 6] = [
    ("num_bigint", ""),
    ("pulldown_cmark", "md"),
    ("regex", "h"),
    ("syn", "rs"),
    ("tiny_skia", ""),
    ("toml_edit", "toml"),
];
const SIMPLIFICATION_PASSES: &str = "globaldce,inferattrs,function(lower-expect,simplifycfg,sroa,\
                                     early-cse),ipsccp,globalopt,function(mem2reg,\
                                     instcombine<no-verify-fixpoint>,simplifycfg),always-inline,\
                                     cgscc(inline,function(sroa,early-cse,simplifycfg,\
                                     instcombine<no-verify-fixpoint>)),globaldce";
const MAX_INPUT_FILES: usize = 40;

impl Benchmark {
    pub fn iter_all() -> impl Iterator<Item = Benchmark> {
        let rust = RUST_BENCHMARKS.map(|(driver, input)| Benchmark::Rust(driver, input));
        Program::ALL.map(Benchmark::Native).into_iter().chain(rust)
    }

    pub fn name(self) -> String {
        match self {
            Benchmark::Native(program) => format!("{program:?}"),
            Benchmark::Rust(driver, _) => driver.into(),
        }
    }

    pub fn language(self) -> &'static str {
        match self {
            Benchmark::Native(program) if program.is_cxx() => "C++",
            Benchmark::Native(_) => "C",
            Benchmark::Rust(..) => "Rust",
        }
    }

    pub fn get_stages(self) -> &'static [IrStage] {
        match self {
            Benchmark::Native(_) => &IrStage::ALL,
            Benchmark::Rust(..) => &IrStage::ALL[..3],
        }
    }

    /// Returns the directory with the dumps for `stage`, and generates them if it does not exist.
    pub fn get_or_create_dumps(self, stage: IrStage) -> PathBuf {
        let output_directory = get_work_directory().join(format!("{}-{stage:?}", self.name()));
        if !output_directory.exists() {
            eprintln!("Running {}, {stage:?}", self.name());
            std::fs::create_dir_all(get_work_directory()).unwrap();
            let temporary_directory = tempfile::tempdir_in(get_work_directory()).unwrap();
            self.generate_dumps(stage, temporary_directory.path());
            std::fs::rename(temporary_directory.keep(), &output_directory).unwrap();
        }
        output_directory
    }

    fn generate_dumps(self, stage: IrStage, output_directory: &Path) {
        match self {
            Benchmark::Native(program) if stage == IrStage::Gimple => {
                generate_gcc_dumps(program, output_directory)
            }
            Benchmark::Native(program) => {
                let project = program.unpack();
                let compiler = program.get_compiler_command("clang-22");
                project.compile(&format!("{compiler} -O2 -emit-llvm -Xclang -disable-llvm-passes"));
                generate_llvm_dumps(
                    &project,
                    project.list_files_with_extension("bc"),
                    stage,
                    output_directory,
                    &program.get_workload_arguments(1),
                );
            }
            Benchmark::Rust(driver, input) => {
                let mut files = list_files(&get_corpus_path(""), usize::MAX, |_| true);
                files.retain(|file| file.extension().is_some_and(|extension| extension == input));
                files.retain(|file| std::fs::read_to_string(file).is_ok());
                files.sort();
                let selected_files = files.iter().step_by(files.len() / MAX_INPUT_FILES + 1);
                let arguments: Vec<_> =
                    selected_files.map(|file| file.display().to_string()).collect();
                let project = Project::empty();
                generate_llvm_dumps(
                    &project,
                    vec![build_rust_module(&project, driver, stage)],
                    stage,
                    output_directory,
                    &arguments,
                );
            }
        }
    }
}

fn get_work_directory() -> PathBuf {
    get_repository_root().join("target/accuracy")
}

/// Builds `driver` in release mode as one bitcode module, with no LLVM passes run.
fn build_rust_module(project: &Project, driver: &str, stage: IrStage) -> PathBuf {
    let module = project.home.join("whole.bc");
    let mut cargo = project
        .create_tool_command("cargo rustc --release --locked --config profile.release.lto=true");
    cargo.current_dir(get_repository_root().join("tests/corpus/rust"));
    let mut flags =
        "-Cno-prepopulate-passes -Ccodegen-units=1 -Cpasses=name-anon-globals".to_owned();
    let target = get_work_directory().join(if stage == IrStage::Frontend {
        "cargo-source"
    } else {
        "cargo"
    });
    // As in the analysis of a workspace, this keeps rustc from inlining on MIR.
    flags.extend(
        (stage == IrStage::Frontend)
            .then(|| format!(" -Cincremental={}/incremental", target.display())),
    );
    cargo
        .env("CARGO_TARGET_DIR", target)
        .env("CARGO_ENCODED_RUSTFLAGS", flags.replace(" -C", "\x1f-C"));
    run_command(
        cargo.args(["--bin", driver, "--"]).arg(format!("--emit=llvm-bc={}", module.display())),
    );
    module
}

fn generate_llvm_dumps(
    project: &Project,
    units: Vec<PathBuf>,
    stage: IrStage,
    output_directory: &Path,
    workload: &[String],
) {
    let passes = match stage {
        IrStage::Frontend => "globaldce,function(lower-expect)",
        IrStage::Simplified => SIMPLIFICATION_PASSES,
        _ => "default<O2>",
    };
    let get_path =
        |unit: usize, extension: &str| output_directory.join(format!("{unit}.{extension}"));
    let run_opt = |unit: usize, options: &str| {
        run_command(
            project.create_tool_command(&format!("opt-22 {options}")).arg(get_path(unit, "ll")),
        )
        .stderr
    };
    let instrument = |(unit, path): (usize, &PathBuf)| {
        let mut prepare =
            project.create_tool_command(&format!("opt-22 -S -passes={passes},function(instnamer)"));
        prepare.args((stage == IrStage::Simplified).then_some("-inline-threshold=75"));
        run_command(prepare.arg(path).arg("-o").arg(get_path(unit, "ll")));
        // `always-inline` is needed for intrinsics that compile only inside their callers.
        run_opt(
            unit,
            &format!(
                "-passes=pgo-instr-gen,instrprof,always-inline,globaldce -disable-vp -o \
                 {unit}.instrumented"
            ),
        );
        run_command(&mut project.create_tool_command(&format!(
            "clang-22 -w -c -fPIE -x ir {unit}.instrumented -o {unit}.o"
        )));
        format!("{unit}.o")
    };
    let objects: Vec<_> = units.par_iter().enumerate().map(instrument).collect();
    run_command(project.create_tool_command("clang++-22 -fprofile-generate -o app").args(objects));
    project.record_profile(
        "build/run.profraw",
        &workload.iter().map(String::as_str).collect::<Vec<_>>(),
    );
    run_command(
        &mut project.create_tool_command("llvm-profdata-22 merge run.profraw -o run.profdata"),
    );
    (0..units.len()).into_par_iter().for_each(|unit| {
        let counts = "-passes=pgo-instr-use -disable-vp -pgo-test-profile-file=run.profdata \
                      -pgo-view-raw-counts=text";
        for (extension, options) in [("counts", counts), ("guess", "-passes=print<block-freq>")] {
            let dump = run_opt(unit, &format!("-disable-output {options}"));
            std::fs::write(get_path(unit, extension), dump).unwrap();
        }
    });
}

fn generate_gcc_dumps(program: Program, output_directory: &Path) {
    let project = program.unpack();
    let compiler = program.get_compiler_command("gcc-12") + " -O2";
    project.build(&format!("{compiler} -fprofile-generate"));
    program.record_profile(&project, "unused", 1);
    let dump = "-fdump-ipa-profile-details-blocks-lineno-asmname";
    project.compile(&format!("{compiler} -fprofile-use -fprofile-correction {dump}"));
    for (unit, path) in project.list_files_with_extension("profile").iter().enumerate() {
        std::fs::copy(path, output_directory.join(format!("{unit}.gimple"))).unwrap();
    }
}
