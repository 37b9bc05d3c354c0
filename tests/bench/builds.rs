//! Builds a real program with each toolchain, and times Hotlens and the peer tools on it.

use std::time::Duration;

use hotlens_tests::corpus::{Program, RIPGREP_WORKLOAD};
use hotlens_tests::{decode_utf8, find_hotlens_binary, run_command};

use crate::timing::{Timing, time_iterations};
use crate::{Bench, LLVM_VERSION};

impl Bench {
    pub fn run_clang_benchmarks(&self, program: Program) {
        let Bench { project, file, .. } = self;
        let compiler =
            &format!("{} -O2", program.get_compiler_command(&format!("clang-{LLVM_VERSION}")));
        // The peer tools need a separate build, whose files Hotlens must not discover.
        project.build(&format!("{compiler} -fprofile-instr-generate -fcoverage-mapping"));
        program.record_profile(project, "../home/peer.profraw", 1);
        std::fs::rename(project.get_path("build/app"), project.home.join("peer")).unwrap();
        let merge = format!(
            "llvm-profdata-{LLVM_VERSION} merge ../../home/peer.profraw -o ../../home/peer.profdata"
        );
        let export = |options: &str| {
            format!(
                "llvm-cov-{LLVM_VERSION} {options} ../../home/peer \
                 -instr-profile=../../home/peer.profdata"
            )
        };
        let peer_counts =
            self.time_tools(11, &[merge.clone(), export("export -format=lcov -skip-branches")]);
        let peer_listing = self.time_tools(5, &[merge, export("show")]);
        let peer_compile = self.time_tools(1, &[format!("{compiler} -c ../{file}")]);

        project.write_compile_commands(compiler);
        project.build(&format!("{compiler} -fprofile-generate"));
        let profiles = [2, 1].map(|scale| {
            program.record_profile(project, "build/default.profraw", scale);
            std::fs::read(project.get_path("build/default.profraw")).unwrap()
        });

        let peer_plan = self.time_tools(
            1,
            &[
                format!(
                    "llvm-profdata-{LLVM_VERSION} merge default.profraw -o \
                     ../../home/plan.profdata"
                ),
                format!(
                    "{compiler} -fprofile-use=../../home/plan.profdata \
                     -foptimization-record-passes=inline \
                     -foptimization-record-file=../../home/plan.opt.yaml -emit-llvm -c ../{file} \
                     -o /dev/null"
                ),
                format!(
                    "/usr/bin/python3 /usr/lib/llvm-{LLVM_VERSION}/share/opt-viewer/opt-viewer.py \
                     ../../home/plan.opt.yaml -o ../../home/html"
                ),
            ],
        );
        self.time_server_requests(
            "build/default.profraw",
            &profiles,
            &peer_compile,
            Some(&peer_counts),
            Some(&peer_plan),
        );

        self.time_planning();
        self.print_row(
            "`annotate`, cached",
            &self.time_hotlens(&["annotate"]),
            Some(&peer_listing),
        );
        self.print_row(
            "`annotate --format json`, cached",
            &self.time_hotlens(&["annotate", "--format", "json"]),
            Some(&peer_counts),
        );
        run_command(&mut project.create_tool_command(&format!(
            "{compiler} -gline-tables-only -S -emit-llvm ../{file} -o unit.ll"
        )));
        let opt = format!("opt-{LLVM_VERSION} -disable-output -passes=print<block-freq> unit.ll");
        let blocks = ["blocks", "build/unit.ll"];
        let peer_peak = self.measure_peak_memory_mb(
            &opt.replace("unit", "build/unit").split(' ').collect::<Vec<_>>(),
        );
        let size = self.get_file_size_mb(blocks[1]);
        let peak = self.measure_peak_memory_mb(&[
            find_hotlens_binary().to_str().unwrap(),
            blocks[0],
            blocks[1],
        ]);
        let label = format!("`blocks` on {size} MB, in {peak} MB against {peer_peak} MB");
        self.print_row(&label, &self.time_hotlens(&blocks), Some(&self.time_tools(5, &[opt])));
        self.time_remarks(compiler);
    }

    fn get_file_size_mb(&self, file: &str) -> u64 {
        self.project.get_path(file).metadata().unwrap().len() >> 20
    }

    /// Times `explain` without compile commands or a profile, so that the optimization record is
    /// the only input.
    fn time_remarks(&self, compiler: &str) {
        let project = &self.project;
        run_command(&mut project.create_tool_command(&format!(
            "{compiler} -fsave-optimization-record -c ../{} -o unit.o",
            self.file
        )));
        for extension in &["json", "profraw"] {
            project.remove_files_with_extension(extension);
        }
        let peer = self.time_tools(
            5,
            &[format!("llvm-remarkutil-{LLVM_VERSION} count --parser=yaml unit.opt.yaml")],
        );
        let location = format!("{}:{}:{}", self.file, self.call_position.0, self.call_position.1);
        assert!(project.run_hotlens_ok(&["explain", &location]).contains("nlined"));
        let label = format!(
            "`explain` from {} MB of remarks",
            self.get_file_size_mb("build/unit.opt.yaml")
        );
        self.print_row(&label, &self.time_hotlens(&["explain", &location]), Some(&peer));
    }

    pub fn run_gcc_benchmarks(&self, program: Program) {
        let Bench { project, file, .. } = self;
        let compiler = &format!("{} -O2", program.get_compiler_command("gcc-12"));
        let peer_compile = self.time_tools(1, &[format!("{compiler} -c ../{file}")]);
        project.write_compile_commands(compiler);
        project.build(&format!("{compiler} -fprofile-generate -ftest-coverage"));
        let profile = file.replace("src/", "build/").replace(".c", ".gcda");
        let profiles = [2, 1].map(|scale| {
            project.remove_files_with_extension("gcda");
            program.record_profile(project, "unused", scale);
            std::fs::read(project.get_path(&profile)).unwrap()
        });
        let peer_counts = self.time_tools(11, &[format!("gcov-12 --stdout ../{profile}")]);
        self.time_server_requests(&profile, &profiles, &peer_compile, Some(&peer_counts), None);
        self.time_planning();
    }

    pub fn run_perf_benchmarks(&self, program: Program) {
        self.project.build(&format!(
            "{} -O2 -g",
            program.get_compiler_command(&format!("clang-{LLVM_VERSION}"))
        ));
        let workload = program.get_long_workload_command();
        self.time_samples(&["sh", "-c", &workload]);
        if program == Program::Lua {
            // Each sample has a copy of the stack, so a few seconds of recording produce a
            // gigabyte.
            self.project.run_perf_record(
                "-F 20000 -m 8192 --call-graph dwarf",
                &["sh", "-c", &[&*workload; 7].join(";")],
            );
            let size = self.get_file_size_mb("build/perf.data");
            let peak =
                self.measure_peak_memory_mb(&[find_hotlens_binary().to_str().unwrap(), "top"]);
            self.print_row(
                &format!("`top` on {size} MB of DWARF stacks, in {peak} MB"),
                &self.time_hotlens(&["top"]),
                None,
            );
        }
    }

    fn time_samples(&self, command: &[&str]) {
        self.project.run_perf_record("-F 4999", command);
        let peer = self.time_tools(1, &["perf report --stdio --sort srcline".into()]);
        let annotate_timing = self.time_hotlens(&[
            "annotate",
            "--no-compile",
            "--format",
            "json",
            "--profile",
            "build/perf.data",
        ]);
        self.print_row(
            "`perf.data` to every line and call, as JSON",
            &annotate_timing,
            Some(&peer),
        );
        let top = self.time_hotlens(&["top", "--no-compile", "--profile", "build/perf.data"]);
        self.print_row("`perf.data` to `top`", &top, Some(&peer));
    }

    /// Reads the planning time from the debug log, because no request waits for planning alone.
    fn time_planning(&self) {
        let times = [(); 5].map(|()| {
            let mut annotate = self.project.create_isolated_command(find_hotlens_binary());
            let log = run_command(
                annotate
                    .args(["annotate", "--format", "json"])
                    .env("HOTLENS_LOG", "hotlens_ide::plans=debug"),
            )
            .stderr;
            let parse_microseconds =
                |line: &str| line.strip_suffix(" µs")?.rsplit(' ').next()?.parse::<u64>().ok();
            Duration::from_micros(decode_utf8(&log).lines().filter_map(parse_microseconds).sum())
        });
        self.print_row(
            "Planning the whole project, on one core",
            &Timing::from_durations(times.into()),
            None,
        );
    }

    pub fn run_cargo_benchmarks(&self) {
        // The profile is under `target`: among the sources, each new profile would make cargo rerun
        // the build script.
        let project = &self.project;
        let profile = "target/run.profraw";
        let peer_compile =
            time_iterations(1, |_| _ = project.run_cargo("-Cprofile-generate", "build --release"));
        std::fs::remove_dir_all(project.get_path("target/profiles")).unwrap();
        let profiles = [2, 1].map(|searches| {
            let haystacks = vec!["haystack"; searches - 1];
            let mut search = project.create_isolated_command(project.get_path("target/release/rg"));
            run_command(
                search
                    .args(RIPGREP_WORKLOAD.split(' '))
                    .args(haystacks)
                    .env("LLVM_PROFILE_FILE", profile),
            );
            std::fs::read(project.get_path(profile)).unwrap()
        });
        self.time_server_requests(profile, &profiles, &peer_compile, None, None);
        self.print_row("`top`, cached", &self.time_hotlens(&["top"]), None);
        project.run_cargo("", "build --release");
        let search = RIPGREP_WORKLOAD.replace("haystack", &["../haystack"; 200].join(" "));
        self.time_samples(
            &["../target/release/rg"].into_iter().chain(search.split(' ')).collect::<Vec<_>>(),
        );
    }
}
