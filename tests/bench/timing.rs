//! Measures time and memory, and prints the rows of the result table.

use std::process::Stdio;
use std::time::{Duration, Instant};

use hotlens_tests::{decode_utf8, find_hotlens_binary, run_command};

use crate::Bench;

pub struct Timing {
    pub median: Duration,
    pub slowest: Duration,
}

impl Timing {
    pub fn from_durations(mut durations: Vec<Duration>) -> Timing {
        durations.sort();
        Timing { median: durations[durations.len() / 2], slowest: durations[durations.len() - 1] }
    }
}

pub fn time_iterations(iteration_count: usize, mut operation: impl FnMut(usize)) -> Timing {
    let time_once = |iteration| {
        let started = Instant::now();
        operation(iteration);
        started.elapsed()
    };
    Timing::from_durations((0..iteration_count).map(time_once).collect())
}

impl Bench {
    pub fn print_row(&self, label: &str, timing: &Timing, peer: Option<&Timing>) {
        let milliseconds = |time: Duration| format!("{:.1} ms", time.as_secs_f64() * 1e3);
        let peer = peer.map_or(" | ".into(), |peer| {
            format!(
                "{} | {:.1}×",
                milliseconds(peer.median),
                peer.median.div_duration_f64(timing.median)
            )
        });
        println!(
            "| {} | {label} | {} | {} | {peer} |",
            self.name,
            milliseconds(timing.median),
            milliseconds(timing.slowest)
        );
    }

    pub fn time_tools(&self, iteration_count: usize, commands: &[String]) -> Timing {
        time_iterations(iteration_count, |_| {
            for command in commands {
                run_command(
                    self.project
                        .create_tool_command(command)
                        .stdout(Stdio::null())
                        .stderr(Stdio::null()),
                );
            }
        })
    }

    pub fn time_hotlens(&self, arguments: &[&str]) -> Timing {
        time_iterations(5, |_| {
            _ = run_command(
                self.project
                    .create_isolated_command(find_hotlens_binary())
                    .args(arguments)
                    .stdout(Stdio::null()),
            )
        })
    }

    /// Returns the peak resident set size of `command`, in MB.
    pub fn measure_peak_memory_mb(&self, command: &[&str]) -> u64 {
        let mut timed = self.project.create_isolated_command("time");
        let stderr = decode_utf8(
            &run_command(timed.args(["-f", "%M"]).args(command).stdout(Stdio::null())).stderr,
        );
        stderr.lines().last().unwrap().parse::<u64>().unwrap() >> 10
    }
}

/// The resource usage of a running process, from `/proc`.
pub struct ResourceUsage {
    /// Excludes child processes.
    pub cpu_time: Duration,
    /// The resident set size.
    pub memory_mb: f64,
    pub peak_memory_mb: f64,
}

impl ResourceUsage {
    pub fn from_process_id(process_id: u32) -> ResourceUsage {
        let [stat, status] = ["stat", "status"]
            .map(|file| std::fs::read_to_string(format!("/proc/{process_id}/{file}")).unwrap());
        let ticks: u64 =
            stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum();
        // Ticks are coarse, and the nanosecond clocks in `schedstat` cover only live threads.
        let read_thread_time = |thread: std::fs::DirEntry| {
            let clocks = std::fs::read_to_string(thread.path().join("schedstat")).ok()?;
            clocks.split(' ').next()?.parse::<u64>().ok()
        };
        let threads = std::fs::read_dir(format!("/proc/{process_id}/task")).unwrap();
        let thread_time =
            Duration::from_nanos(threads.flatten().filter_map(read_thread_time).sum());
        let read_size_mb = |name| {
            let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
            line.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
        };
        ResourceUsage {
            cpu_time: thread_time.max(Duration::from_millis(10 * ticks)),
            memory_mb: read_size_mb("VmRSS:"),
            peak_memory_mb: read_size_mb("VmHWM:"),
        }
    }
}
