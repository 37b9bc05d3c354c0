//! Fault injection: system failures cause no incorrect count, orphaned process or modified file.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use hotlens_tests::{
    Client, Project, decode_utf8, find_hotlens_binary, run_command, wait_for_condition, wait_until,
};
use serde_json::Value;

use crate::{
    MAIN_SOURCE, PLAIN_COMPILER, PROFILE_PATH, create_profiled_c_basic, create_profiled_c_inlining,
};

/// Creates a command that runs Hotlens in new user and mount namespaces, after the shell command
/// `setup`.
fn create_namespaced_command(project: &Project, setup: &str) -> Command {
    let mut command = project.create_isolated_command("unshare");
    let script = format!("{setup} && exec \"$0\" \"$@\"");
    command
        .args(["--user", "--map-root-user", "--mount", "sh", "-c", &script])
        .arg(find_hotlens_binary());
    command
}

fn run_annotate(mut command: Command) -> (Option<Value>, String) {
    let output = command.args(["annotate", "--format", "json"]).output().unwrap();
    (serde_json::from_slice(&output.stdout).ok(), decode_utf8(&output.stderr))
}

fn clear_cache(project: &Project) {
    std::fs::remove_dir_all(project.home.join("cache")).unwrap();
}

#[test]
fn reports_full_disk_without_corrupting_cache() {
    for compiler in [PLAIN_COMPILER, "clang-14 -O2", "gcc-12 -O2"] {
        let project = Project::from_sample("c_basic");
        project.write_compile_commands(compiler);
        project.build(&format!("{compiler} -fprofile-generate"));
        project.record_profile(PROFILE_PATH, &[]);

        let expected = project.annotate(&[]).json;
        let mut failure_count = 0;
        for kilobytes in [4, 40, 400, 1040, 1100, 1200, 1400] {
            clear_cache(&project);
            let setup = format!(
                "export TMPDIR=../home/tmp && mkdir -p $TMPDIR && TMPDIR=$(realpath $TMPDIR) && \
                 mount -t tmpfs -o size={kilobytes}k none $TMPDIR"
            );
            let (report, stderr) = run_annotate(create_namespaced_command(&project, &setup));
            let is_complete = report.as_ref() == Some(&expected);
            assert!(
                is_complete || stderr.contains("has no disk space for its output"),
                "{compiler}, {kilobytes} kB: {stderr}"
            );
            assert!(project.annotate(&[]).json == expected, "{compiler}, {kilobytes} kB: {stderr}");
            failure_count += usize::from(!is_complete);
        }
        assert!(failure_count > 0, "{compiler}: no size filled the disk");
    }
}

#[test]
fn tolerates_full_cache_and_read_only_directories() {
    let project = create_profiled_c_basic();
    let expected = project.annotate(&[]).json;
    let mount_read_only = |directory| {
        format!(
            "mount --bind {directory} {directory} && mount -o remount,bind,ro {directory} && cd \
             \"$PWD\""
        )
    };
    for setup in [
        "mount -t tmpfs -o size=8k none ../home/cache".into(),
        mount_read_only("\"$PWD\""),
        mount_read_only("../home"),
    ] {
        clear_cache(&project);
        std::fs::create_dir(project.home.join("cache")).unwrap();
        let (report, stderr) = run_annotate(create_namespaced_command(&project, &setup));
        assert!(report.as_ref() == Some(&expected), "{setup}: {stderr}");
    }
}

#[test]
fn reloads_profiles_when_inotify_limits_are_exhausted() {
    for limit in
        ["1 >/proc/sys/user/max_inotify_watches", "0 >/proc/sys/user/max_inotify_instances"]
    {
        let project = create_profiled_c_basic();
        let server = create_namespaced_command(&project, &format!("echo {limit}"));
        let mut client = Client::start_with_command(
            &project,
            server,
            Client::create_initialize_parameters(&project),
        );
        client.open_document(MAIN_SOURCE);
        let line = project.find_line(MAIN_SOURCE, "unsigned digits");
        client.wait_for_labels(MAIN_SOURCE, line, "▇ 1.0k");
        assert!(client.wait_until_idle()["problems"].to_string().contains("fs.inotify"));
        for (profile, iteration_count) in
            [(PROFILE_PATH, "10"), ("build/new/a.profraw", "20"), ("build/new/a.profraw", "30")]
        {
            project.record_profile(profile, &[iteration_count]);
            client.wait_for_labels(MAIN_SOURCE, line, &format!("▇ {iteration_count}"));
        }
    }
}

#[test]
fn keeps_shared_cache_valid_when_server_is_killed() {
    let project = create_profiled_c_basic();
    let start = || {
        let mut client = Client::start(&project);
        client.open_document(MAIN_SOURCE);
        client
    };
    let get_status_and_hints =
        |mut client: Client| (client.wait_until_idle(), client.get_hints(MAIN_SOURCE));
    let expected = get_status_and_hints(start());
    let before = project.read_all_files();
    for delay in (0..300).step_by(30) {
        clear_cache(&project);
        let [killed, first, second] = std::array::from_fn(|_| start());
        std::thread::sleep(std::time::Duration::from_millis(delay));
        run_command(
            project.create_tool_command("kill -KILL").arg(killed.get_process_id().to_string()),
        );
        for client in [first, second, start()] {
            assert_eq!(get_status_and_hints(client), expected);
        }
    }
    assert_eq!(project.read_all_files(), before);
}

#[test]
fn runs_compilers_at_low_priority_and_kills_them_on_exit() {
    for termination in ["shutdown", "end of input", "-TERM", "-KILL"] {
        let project = Project::from_sample("c_basic");
        // Like GCC's driver, the script does its work in a child process.
        project.write_compile_commands(
            &project.create_spy_compiler("sleep 600 & echo \"$! $(pwd)\" >\"$0.child\"; wait"),
        );
        let mut client = Client::start(&project);
        let child_info = wait_until(|| {
            let child_info =
                std::fs::read_to_string(project.home.join("spy.child")).unwrap_or_default();
            child_info.strip_suffix('\n').map(String::from).ok_or("no compiler has started".into())
        });
        let (child, temporary_directory) = child_info.split_once(' ').unwrap();
        let read_stat_field = |index: usize| {
            Some(
                std::fs::read_to_string(format!("/proc/{child}/stat"))
                    .ok()?
                    .split(' ')
                    .nth(index)?
                    .to_owned(),
            )
        };
        wait_for_condition("the compiler's nice value is at least 10", || {
            read_stat_field(18).is_some_and(|nice| nice.len() == 2)
        });

        match termination {
            "shutdown" => {
                client.request_result("shutdown", Value::Null);
                client.send_notification("exit", Value::Null);
            }
            "end of input" => client.close_stdin(),
            signal => {
                _ = run_command(
                    project
                        .create_tool_command("kill")
                        .args([signal, &client.get_process_id().to_string()]),
                )
            }
        }
        assert_eq!(client.wait_for_exit_code() == Some(0), termination == "shutdown");
        wait_for_condition(
            &format!("{termination} removes the compiler and its temporary directory"),
            || {
                read_stat_field(2).is_none_or(|state| state == "Z")
                    && !Path::new(temporary_directory).exists()
            },
        );
    }
}

#[test]
fn recompiles_source_replaced_during_compile() {
    // Clang 14 writes all dumps to its output streams, which the spy can delay.
    let project = create_profiled_c_inlining("clang-14 -O2");
    let expected = run_annotate(project.create_isolated_command(find_hotlens_binary())).0.unwrap();
    let source = project.get_path(MAIN_SOURCE);
    // A rename preserves the copy's mtime, which precedes the compile.
    std::fs::copy(&source, project.home.join("spy.copy")).unwrap();
    project.write_file(MAIN_SOURCE, format!("\n\n{}", project.read_file(MAIN_SOURCE)));
    project.write_file("hotlens.toml", "jobs = 1");
    // The compiler cannot write to the project, so it waits for the test to replace the source.
    let spy = project.create_spy_compiler(
        "clang-14 \"$@\" >\"$0.out\" 2>\"$0.err\"; status=$?
        case \"$*\" in *main.c*) touch \"$0.compiled\"; while [ -e \"$0.copy\" ]; do sleep 0.01; \
            done;; esac
        cat \"$0.out\"; cat \"$0.err\" >&2; exit $status",
    );
    project.write_compile_commands(&format!("{spy} -O2"));
    let mut annotate = project.create_isolated_command(find_hotlens_binary());
    annotate.args(["annotate", "--format", "json"]).stdout(Stdio::piped());
    let analysis = annotate.spawn().unwrap();
    wait_for_condition("main.c is compiled", || project.home.join("spy.compiled").exists());
    std::fs::rename(project.home.join("spy.copy"), &source).unwrap();
    let output = analysis.wait_with_output().unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap(), expected);
}

#[test]
fn server_exits_when_stdout_and_stderr_are_closed() {
    let project = Project::empty();
    let mut command = project.create_isolated_command(find_hotlens_binary());
    command.arg("lsp").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut server = command.spawn().unwrap();
    drop((server.stdout.take(), server.stderr.take()));
    // The input stays open. The server fails to write its reply, and then to log that.
    let request = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"capabilities":{}}}"#;
    let input = server.stdin.as_mut().unwrap();
    write!(input, "Content-Length: {}\r\n\r\n{request}", request.len()).unwrap();
    wait_until(|| server.try_wait().unwrap().ok_or("the server is still running".into()));
    assert_eq!(server.wait().unwrap().code(), Some(1));
}
