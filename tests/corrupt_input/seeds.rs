//! Generates valid seed files for each parser with the real tools.

use hotlens_project::fs::walk::list_files;
use hotlens_tests::{Project, get_repository_root, run_command};

use crate::entries::FILE_SEPARATOR;

/// Returns each seed with the name of its fuzz target.
pub fn generate_all_seeds() -> Vec<(&'static str, Vec<u8>)> {
    let fixtures =
        list_files(&get_repository_root().join("crates/formats/tests/fixtures"), 2, |_| true);
    let profiles = fixtures.iter().filter(|path| {
        path.extension().is_some_and(|extension| extension.as_encoded_bytes().starts_with(b"prof"))
    });
    let mut seeds: Vec<_> =
        profiles.map(|path| ("llvm_profile", std::fs::read(path).unwrap())).collect();
    seeds.sort();
    for generate in [generate_llvm_seeds, generate_gcc_seeds, generate_sample_profile_seeds] {
        seeds.extend(generate());
    }
    seeds
}

fn concatenate_files(project: &Project, names: &str) -> Vec<u8> {
    let read = |name| std::fs::read(project.get_path("build").join(name)).unwrap();
    names.split(' ').map(read).collect::<Vec<_>>().join(FILE_SEPARATOR)
}

fn generate_seeds(
    project: &Project,
    commands: &[&str],
    files: &[(&'static str, &str)],
) -> Vec<(&'static str, Vec<u8>)> {
    for command in commands {
        run_command(project.create_tool_command("sh -c").arg(command).env("HOME", &project.home));
    }
    files.iter().map(|&(target, names)| (target, concatenate_files(project, names))).collect()
}

fn generate_llvm_seeds() -> Vec<(&'static str, Vec<u8>)> {
    let project = Project::from_sample("c_basic");
    project.write_compile_commands(
        "ccache clang-22 -O2 -I.. -MF a.d -Xclang -include-pch -Xclang a.pch -fprofile-use=a @more",
    );
    project.write_file(
        "build/settings",
        "flags = ['-DA']\njobs = 2\nprofiles = ['a']\n[hints]\ncalls = false\n",
    );
    project.write_file(
        "a.cpp",
        "struct S { ~S(); virtual int f(); };\n\
         static int g(S &s) { S t; return s.f() ? 1 : throw 2; }\n\
         int h(S &s) { try { return g(s); } catch (int e) { return e; } }",
    );
    project.write_file(
        "a.rs",
        "fn g(x: u8) -> u8 { if x > 3 { x / 2 } else { 9 } }\n#[no_mangle]\n\
         pub fn f(n: u8) { for i in 0..n { std::hint::black_box(g(i)); } }",
    );
    let dumps = "-O2 -gline-tables-only -fdebug-info-for-profiling -fno-discard-value-names \
                 -fprofile-generate -c -mllvm -print-before=inferattrs -mllvm \
                 -print-after=pgo-instr-gen,ctx-instr-gen";
    let commands = [
        &format!("clang-22 {dumps} ../src/main.c 2>log && csplit -sz -f c log '/IR Dump/' '{{*}}'"),
        &format!("clang++-14 {dumps} ../a.cpp 2>log && csplit -sz -f cpp log '/IR Dump/' '{{*}}'"),
        "rustc ../a.rs --crate-type=lib -O -Cdebuginfo=line-tables-only -Ccodegen-units=1 \
         -Cprofile-generate -Cllvm-args=-print-before=inferattrs \
         -Cllvm-args=-print-after=pgo-instr-gen,ctx-instr-gen 2>log && csplit -sz -f rs log '/IR \
         Dump/' '{*}'",
        "clang-22 -gline-tables-only -fprofile-instr-generate -Xclang -disable-llvm-passes -S \
         -emit-llvm ../src/table.c",
        "clang-22 -O2 -gline-tables-only -fsave-optimization-record \
         -foptimization-record-passes=inline -Rpass=inline -Rpass-missed=inline \
         -fno-caret-diagnostics -c ../src/main.c 2>log && sed 's/ remark:/ inline (success):/' log \
         >printed",
    ];
    let files = [
        ("llvm_ir", "c00"),
        ("llvm_ir", "cpp00"),
        ("llvm_unit", "c00 c01"),
        ("llvm_unit", "cpp00 cpp01"),
        ("llvm_unit", "rs00 rs01"),
        ("llvm_unit", "table.ll"),
        ("llvm_remarks", "main.opt.yaml printed"),
        ("project", "compile_commands.json settings ../src/table.c"),
    ];
    generate_seeds(&project, &commands, &files)
}

fn generate_gcc_seeds() -> Vec<(&'static str, Vec<u8>)> {
    let commands = [
        "gcc-12 -O2 -g1 -gstatement-frontiers -ginline-points -fprofile-generate -ftest-coverage \
         -fsave-optimization-record -fdump-tree-ssa-blocks-lineno-asmname=source \
         -fdump-ipa-profile-details-blocks-lineno-asmname=instrumented \
         -fdump-earlydebug=declarations -fdump-tree-einline-details=early \
         -fdump-ipa-inline-details=main -c ../src/main.c",
        "gcc-12 -fprofile-generate main.o ../src/table.c -o app && ./app && gunzip \
         main.c.opt-record.json.gz",
        "gcc-12 -O2 -Q --help=params | grep inline >parameters",
    ];
    let files = [
        ("gcc_profile", "main.gcda"),
        ("gcc_notes", "main.gcno"),
        ("gcc_unit", "source instrumented declarations"),
        ("gcc_inlining", "early main parameters"),
        ("gcc_record", "main.c.opt-record.json"),
    ];
    generate_seeds(&Project::from_sample("c_basic"), &commands, &files)
}

fn generate_sample_profile_seeds() -> Vec<(&'static str, Vec<u8>)> {
    let project = Project::from_sample("c_sampling");
    project.build("gcc-12 -O2 -g");
    project.write_file(
        "build/auto.txt",
        "main:1620:0\n 4: 100 heavy:100\n 6: twist:1400\n  2.2: 100\n",
    );
    let perf = "perf record --no-buildid-cache -e cpu-clock -F 99";
    let commands = [
        &format!("{perf} --call-graph dwarf,512 -o unwound ./app"),
        &format!("{perf} -z -g -o compressed ./app"),
        &format!("{perf} -g -o - ./app >piped"),
        "LD_PRELOAD=libprofiler.so.0 CPUPROFILE=legacy ./app && go tool pprof -proto \
         -output=pprof.gz app legacy && gunzip -k pprof.gz",
        "valgrind --tool=callgrind --collect-atstart=no --toggle-collect=main --dump-instr=yes \
         --callgrind-out-file=callgrind ./app 0",
        "llvm-profdata-22 merge --sample --extbinary auto.txt -o afdo",
        "llvm-profdata-22 merge --sample --extbinary --compress-all-sections --use-md5 auto.txt -o \
         compressed.afdo",
    ];
    let files = [
        ("perf", "unwound app"),
        ("perf", "compressed app"),
        ("perf", "piped app"),
        ("pprof", "pprof app"),
        ("pprof", "pprof.gz"),
        ("callgrind", "callgrind"),
        ("sample_profile", "auto.txt"),
        ("sample_profile", "afdo"),
        ("sample_profile", "compressed.afdo"),
        ("binary", "app"),
    ];
    generate_seeds(&project, &commands, &files)
}
