//! What-if builds on a private copy, compared with real builds of the edited source.

use expect_test::expect;
use hotlens_tests::{Client, Project, decode_utf8, run_command, wait_for_condition, wait_until};
use serde_json::{Value, json};

use crate::cargo::run_hotlens_record;
use crate::{MAIN_SOURCE, PLAIN_COMPILER, create_profiled_c_inlining};

pub const RARE_CALL: &str = "scramble(value + 2";

/// Compiles the main source with `compiler` and returns the code size of the object.
pub fn measure_compiled_code_size(project: &Project, compiler: &str) -> u64 {
    run_command(
        &mut project
            .create_tool_command(&format!("{compiler} -c ../{MAIN_SOURCE} -o ../../home/real.o")),
    );
    read_code_size(project, "../../home/real.o")
}

pub fn read_code_size(project: &Project, object: &str) -> u64 {
    let sections =
        decode_utf8(&run_command(project.create_tool_command("size -A").arg(object)).stdout);
    let code = sections.lines().filter(|line| line.starts_with(".text"));
    code.map(|line| line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap()).sum()
}

pub fn format_decision_changes(result: &Value) -> String {
    let format_change = |change: &Value| {
        format!(
            "{} {} {} {}\n",
            change["line"], change["callee"], change["before"], change["after"]
        )
    };
    result["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(format_change)
        .collect::<String>()
        .replace('"', "")
}

#[test]
fn forced_inline_matches_call_site_attribute() {
    for compiler in ["clang-14 -O2", PLAIN_COMPILER, "clang-23 -O2"] {
        let project = create_profiled_c_inlining(compiler);
        let before = project.read_all_files();
        let result = project.run_hotlens_json(&[
            "what-if",
            "inline",
            &project.find_location(MAIN_SOURCE, RARE_CALL),
        ]);
        assert!(
            format_decision_changes(&result).ends_with("22 scramble not-inlined inlined\n"),
            "{result}"
        );
        assert_eq!(project.read_all_files(), before);
        assert_eq!(result["codeSize"]["before"], measure_compiled_code_size(&project, compiler));
        // Clang 14 has no attribute for a statement.
        if !compiler.starts_with("clang-14") {
            project.replace_in_file(
                MAIN_SOURCE,
                "return scramble(value + 2",
                "[[clang::always_inline]] return scramble(value + 2",
            );
            assert_eq!(result["codeSize"]["after"], measure_compiled_code_size(&project, compiler));
        }
    }
}

#[test]
fn profile_what_if_matches_real_pgo_build() {
    for version in [14, 22] {
        let compiler = format!("clang-{version} -O2");
        let project = create_profiled_c_inlining(&compiler);
        let result = project.run_hotlens_json(&["what-if", "profile", MAIN_SOURCE]);
        run_command(&mut project.create_tool_command(&format!(
            "llvm-profdata-{version} merge default.profraw -o ../../home/real.profdata"
        )));
        assert_eq!(
            result["codeSize"]["after"],
            measure_compiled_code_size(
                &project,
                &format!("{compiler} -fprofile-use=../../home/real.profdata")
            )
        );
        assert!(format_decision_changes(&result).contains("twice null inlined\n"), "{result}");
    }
    let project = create_profiled_c_inlining("clang-23 -O2");
    assert!(
        format_decision_changes(&project.run_hotlens_json(&["what-if", "profile"]))
            .contains("twice null inlined\n")
    );
}

#[test]
fn reports_calls_that_cannot_be_force_inlined() {
    let [gcc_project, project] = ["gcc-12 -O2", PLAIN_COMPILER].map(create_profiled_c_inlining);
    let run_what_if_inline = |project: &Project, file, needle| {
        project.run_hotlens_ok(&["what-if", "inline", &project.find_location(file, needle)])
    };
    for project in [&gcc_project, &project] {
        let result = run_what_if_inline(project, MAIN_SOURCE, "obstacles(i)");
        assert!(
            result
                .contains("still does not inline it at src/main.c:46: no definition in this unit."),
            "{result}"
        );
    }
    assert!(
        run_what_if_inline(&project, "src/obstacles.c", "variadic(1")
            .contains("no verdict would change")
    );
    expect!["hotlens: src/main.c:10 has no direct call to a function of the build, and none starts there.\n"]
        .assert_eq(&project.run_hotlens(&["what-if", "inline", "src/main.c:10"]).2);
}

fn request_code_actions(
    client: &mut Client,
    project: &Project,
    file: &str,
    needle: &str,
) -> Vec<Value> {
    let (line, column) = project.find_position(file, needle);
    let cursor = json!({"line": line - 1, "character": column});
    let parameters = json!({
        "textDocument": client.get_document_id(file),
        "range": {"start": cursor, "end": cursor},
        "context": {"diagnostics": []},
    });
    serde_json::from_value(client.request_result("textDocument/codeAction", parameters)).unwrap()
}

fn list_titles(actions: &[Value]) -> Vec<&str> {
    actions.iter().map(|action| action["title"].as_str().unwrap()).collect()
}

/// Saves the file with the action's edit, which must be an insertion into ASCII.
fn apply_code_action(client: &Client, project: &Project, file: &str, action: &Value) {
    let edit = &action["edit"]["changes"][client.get_document_id(file)["uri"].as_str().unwrap()][0];
    let [line, column] =
        ["line", "character"].map(|key| edit["range"]["start"][key].as_u64().unwrap() as usize);
    let mut lines: Vec<String> =
        project.read_file(file).split_inclusive('\n').map(String::from).collect();
    lines[line].insert_str(column, edit["newText"].as_str().unwrap());
    project.write_file(file, lines.concat());
}

#[test]
fn code_actions_run_what_if_and_insert_attribute() {
    let project = create_profiled_c_inlining(PLAIN_COMPILER);
    let mut client = Client::start(&project);
    client.open_document(MAIN_SOURCE);
    client.wait_until_idle();
    assert_eq!(
        list_titles(&request_code_actions(&mut client, &project, MAIN_SOURCE, "obstacles(i)")),
        ["What if: build with this profile"]
    );
    let call_site_actions = request_code_actions(&mut client, &project, MAIN_SOURCE, RARE_CALL);
    assert_eq!(
        list_titles(&call_site_actions),
        [
            "What if: force inline `scramble` here",
            "What if: build with this profile",
            "Mark `scramble` always_inline"
        ]
    );
    for action in &call_site_actions[..2] {
        assert_ne!(
            format_decision_changes(
                &client.request_result("workspace/executeCommand", action["command"].clone())
            ),
            ""
        );
    }
    assert!(
        client.get_received_parameters("window/showMessage")[0]["message"]
            .as_str()
            .unwrap()
            .starts_with("If scramble were forced inline at src/main.c:22, the code would grow")
    );

    let function_actions =
        request_code_actions(&mut client, &project, MAIN_SOURCE, "scramble(unsigned");
    let result =
        client.request_result("workspace/executeCommand", function_actions[0]["command"].clone());
    apply_code_action(&client, &project, MAIN_SOURCE, &call_site_actions[2]);
    assert!(
        project
            .read_file(MAIN_SOURCE)
            .contains("\n__attribute__((always_inline)) inline static unsigned scramble(")
    );
    assert_eq!(result["codeSize"]["after"], measure_compiled_code_size(&project, PLAIN_COMPILER));
}

#[test]
fn leaves_no_compiler_running_when_canceled_or_untrusted() {
    let project = create_profiled_c_inlining(PLAIN_COMPILER);
    let spy = project.create_spy_compiler(
        "case \"$*\" in *-fprofile-use*) exec sleep 600;; esac; exec clang-22 \"$@\"",
    );
    project.write_compile_commands(&format!("{spy} -O2"));
    let request = json!({"kind": "profile", "path": MAIN_SOURCE});
    let command = json!({"command": "hotlens.whatIf", "arguments": [request]});
    let mut parameters = Client::create_initialize_parameters(&project);
    parameters["initializationOptions"] = json!({});
    let mut untrusted = Client::start_with_parameters(&project, parameters);
    untrusted.wait_until_idle();
    let id = untrusted.send_request("workspace/executeCommand", command.clone());
    assert_eq!(
        untrusted.wait_for_response(id)["error"]["message"],
        "The project directory is not trusted, so no compiler may run."
    );
    assert_eq!(project.read_spy_invocations(), [""; 0]);

    let mut client = Client::start(&project);
    client.wait_until_idle();
    let id = client.send_request("workspace/executeCommand", command);
    let blocked_invocation = wait_until(|| {
        project
            .read_spy_invocations()
            .into_iter()
            .find(|invocation| invocation.contains("-fprofile-use"))
            .ok_or("the what-if compile has not started".into())
    });
    client.send_notification("$/cancelRequest", json!({"id": id}));
    assert_eq!(client.wait_for_response(id)["error"]["code"], -32800);
    let is_alive = || {
        project
            .create_tool_command("kill -0")
            .arg(blocked_invocation.split(' ').next().unwrap())
            .output()
            .unwrap()
            .status
            .success()
    };
    wait_for_condition("the compiler has exited", || !is_alive());
}

#[test]
fn runs_what_if_without_modifying_cargo_workspace() {
    const LIBRARY_SOURCE: &str = "money/src/lib.rs";
    let project = Project::from_sample("rust_workspace");
    // Inlining the only call of a function can leave the code size unchanged.
    project.replace_in_file(
        "src/main.rs",
        "books.push(0);",
        "books.push(money::format(payments).len() as u64);",
    );
    run_hotlens_record(&project, &[]);
    let before = project.read_all_files();
    let call = "money::format(";
    let is_inlined = |result: &Value| {
        format_decision_changes(result)
            .lines()
            .any(|line| line.contains("format") && line.ends_with("not-inlined inlined"))
    };
    let forced = project.run_hotlens_json(&[
        "what-if",
        "inline",
        &project.find_location("src/main.rs", call),
    ]);
    assert!(
        is_inlined(&forced) && forced["codeSize"]["before"] != forced["codeSize"]["after"],
        "{forced}"
    );
    // Cargo must not reuse the crates of the previous what-if build.
    let other = project.run_hotlens_json(&[
        "what-if",
        "inline",
        &project.find_location(LIBRARY_SOURCE, "fn round_up"),
    ]);
    assert!(!is_inlined(&other), "{other}");
    let profiled = project.run_hotlens_json(&["what-if", "profile"]);
    assert!(
        format_decision_changes(&profiled)
            .lines()
            .any(|line| line.contains("largest") && line.ends_with("inlined not-inlined"))
            && profiled["notes"][0].as_str().unwrap().contains("MIR inliner"),
        "{profiled}"
    );
    assert_eq!(project.read_all_files(), before);

    let mut client = Client::start(&project);
    client.open_document("src/main.rs");
    client.wait_until_idle();
    let code_actions = request_code_actions(&mut client, &project, "src/main.rs", call);
    assert_eq!(list_titles(&code_actions)[2], "Mark `money::format` #[inline]");
    apply_code_action(&client, &project, LIBRARY_SOURCE, &code_actions[2]);
    assert!(project.read_file(LIBRARY_SOURCE).contains("\n#[inline]\npub fn format("));
}
