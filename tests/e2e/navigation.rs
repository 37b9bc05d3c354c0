//! Code lenses, call hierarchy, heatmap, hot spots and profile selection over LSP.

use expect_test::expect;
use hotlens_tests::{Client, Project, iter_array, wait_for_condition};
use serde_json::{Value, json};

use crate::cargo::run_hotlens_record;
use crate::server::start_idle_client;
use crate::{
    INSTRUMENTING_COMPILER, MAIN_SOURCE, PLAIN_COMPILER, PROFILE_PATH, create_built_c_basic,
    create_profiled_c_basic,
};

/// Formats an LSP location as `FILE:LINE:COLUMN`, 1-based.
pub fn format_location(location: &Value) -> String {
    let start = &location["range"]["start"];
    let [line, column] = ["line", "character"].map(|key| start[key].as_u64().unwrap() + 1);
    format!("{}:{line}:{column}", location["uri"].as_str().unwrap().rsplit('/').next().unwrap())
}

fn format_code_lenses(client: &mut Client, file: &str) -> String {
    let lenses = client.request_result(
        "textDocument/codeLens",
        json!({"textDocument": client.get_document_id(file)}),
    );
    let format_row = |lens: &Value| {
        let title =
            client.request_result("codeLens/resolve", lens.clone())["command"]["title"].take();
        format!(
            "{} {}\n",
            lens["range"]["start"]["line"].as_u64().unwrap() + 1,
            title.as_str().unwrap()
        )
    };
    iter_array(&lenses).map(format_row).collect()
}

/// `direction` is `incoming` or `outgoing`.
fn format_call_hierarchy(
    client: &mut Client,
    project: &Project,
    file: &str,
    needle: &str,
    direction: &str,
) -> String {
    let (line, column) = project.find_position(file, needle);
    let root = client.request_result(
        "textDocument/prepareCallHierarchy",
        client.create_position_parameters(file, line, column - 1),
    );
    let calls =
        client.request_result(&format!("callHierarchy/{direction}Calls"), json!({"item": root[0]}));
    let format_row = |call: &Value| {
        let other = &call[if direction == "incoming" { "from" } else { "to" }];
        let [name, detail] = ["name", "detail"].map(|key| other[key].as_str().unwrap());
        format!(
            "{name} at {}, from {}: {detail}\n",
            format_location(other),
            iter_array(&call["fromRanges"]).count()
        )
    };
    iter_array(&calls).map(format_row).collect()
}

#[test]
fn updates_code_lenses_and_call_hierarchy_from_profile() {
    let project = create_built_c_basic();
    let mut client = start_idle_client(&project, &[MAIN_SOURCE, "src/table.h"]);
    expect![[r#"
        7 inlined into main
        15 not inlined
    "#]]
    .assert_eq(&format_code_lenses(&mut client, MAIN_SOURCE));

    project.record_profile(PROFILE_PATH, &[]);
    client.wait_for_labels(MAIN_SOURCE, project.find_line(MAIN_SOURCE, "do {"), "▇ 2.9k");
    expect![[r#"
        7 1.0k calls · 6% of all line executions · inlined into main
        11 250 calls · <1% of all line executions
        12 750 calls · 2% of all line executions
        15 1.0k calls · 44% of all line executions · not inlined
        24 1 call · 28% of all line executions
    "#]]
    .assert_eq(&format_code_lenses(&mut client, MAIN_SOURCE));
    expect![[r#"
        6 2.0k calls · 12% of all line executions · inlined into main and 1 more
    "#]]
    .assert_eq(&format_code_lenses(&mut client, "src/table.h"));
    expect![[r#"
        mix at main.c:7:17, from 2: 1.0k calls, inlined
        digits at main.c:15:43, from 1: 1.0k calls, not inlined
        slot_of at table.h:6:24, from 1: 1.0k calls, inlined
        table_add at table.c:7:6, from 1: 1.0k calls, not inlined
        keep at main.c:12:17, from 1: 750 calls
        halve at main.c:11:17, from 1: 250 calls
        fflush at main.c:37:7, from 1: 20 calls, not inlined
        table_get at table.c:11:10, from 1: 10 calls, not inlined
        printf at main.c:47:3, from 1: 1 call, not inlined
        table_clear at table.c:15:6, from 1: never called, not inlined
    "#]]
    .assert_eq(&format_call_hierarchy(
        &mut client,
        &project,
        MAIN_SOURCE,
        "int rounds",
        "outgoing",
    ));
    expect![[r#"
        main at main.c:24:5, from 1: 1.0k calls, inlined
        table_add at table.c:7:6, from 1: 1.0k calls, inlined
    "#]]
    .assert_eq(&format_call_hierarchy(
        &mut client,
        &project,
        MAIN_SOURCE,
        "slot_of(i)",
        "incoming",
    ));
    expect![[r#"
        main at main.c:24:5, from 1: 750 calls
    "#]]
    .assert_eq(&format_call_hierarchy(&mut client, &project, MAIN_SOURCE, "keep(", "incoming"));

    project.write_file("hotlens.toml", "hints.lenses = false");
    wait_for_condition("code lenses are disabled", || {
        format_code_lenses(&mut client, MAIN_SOURCE).is_empty()
    });
}

#[test]
fn distinguishes_callers_with_same_source_location() {
    let project = Project::empty();
    project.write_file(
        "main.c",
        "volatile int sink;
        __attribute__((noinline)) void work(void) { sink++; }
        #define BOTH void often(void) { work(); } void seldom(void) { work(); }
        BOTH
        int main(void) { for (int i = 0; i < 100; i++) often(); seldom(); }",
    );
    project.write_compile_commands(PLAIN_COMPILER);
    project.build(INSTRUMENTING_COMPILER);
    project.record_profile(PROFILE_PATH, &[]);
    let mut client = start_idle_client(&project, &["main.c"]);
    expect![[r#"
        often at main.c:4:9, from 1: 100 calls, not inlined
        seldom at main.c:4:9, from 1: 1 call, not inlined
    "#]]
    .assert_eq(&format_call_hierarchy(&mut client, &project, "main.c", "work(void)", "incoming"));
}

#[test]
fn merges_generic_instances_in_call_hierarchy() {
    let project = Project::from_sample("rust_workspace");
    let file = "money/src/lib.rs";
    run_hotlens_record(&project, &[]);
    let mut client = start_idle_client(&project, &[file]);
    expect![[r#"
        9 2.5k calls · 4% of all line executions
        15 7.5k calls · 11% of all line executions
        20 2 calls · 3% of all line executions · inlined into ledger::main
        31 10k calls · 15% of all line executions · inlined into ledger::main
        35 10k calls · 15% of all line executions · not inlined
    "#]]
    .assert_eq(&format_code_lenses(&mut client, file));
    expect![[r#"
        ledger::main at main.rs:24:4, from 2: 2 calls, inlined
    "#]]
    .assert_eq(&format_call_hierarchy(
        &mut client,
        &project,
        file,
        "for value in values",
        "incoming",
    ));
}

#[test]
fn links_hints_to_callees_and_navigates_hot_spots_cyclically() {
    let project = create_profiled_c_basic();
    let mut client = start_idle_client(&project, &[MAIN_SOURCE]);
    client.replace_lines(MAIN_SOURCE, 1..1, "\n");
    let line = project.find_line(MAIN_SOURCE, "table_add(mix") + 1;
    let hints = client.get_hints_in_range(MAIN_SOURCE, line - 1..line);
    let targets: Vec<_> =
        hints.iter().map(|hint| format_location(&hint["label"][0]["location"])).collect();
    assert_eq!(targets, ["main.c:8:17", "main.c:8:17", "table.c:7:6", "table.c:7:6"]);

    let heat =
        client.request_result("hotlens/heat", client.create_hint_parameters(MAIN_SOURCE, 0..9));
    assert_eq!(heat, json!([{"line": 7, "lines": 2, "tone": "hottest"}]));
    let mut find_next = |line, backwards: bool| {
        let mut cursor = client.create_position_parameters(MAIN_SOURCE, line, 0);
        cursor["backwards"] = backwards.into();
        format_location(&client.request_result("hotlens/nextHotSpot", cursor))
    };
    assert_eq!(
        [
            find_next(1, false),
            find_next(13, false),
            find_next(13, true),
            find_next(50, false),
            find_next(1, true)
        ],
        ["main.c:9:3", "main.c:18:3", "main.c:12:1", "table.c:8:3", "table.h:7:3"]
    );

    let lists = client.request_result("hotlens/hotSpots", json!({"limit": 2}));
    let format_row = |row: &Value| {
        format!(
            "{} {} {} {}\n",
            row["figure"],
            row["label"],
            row["detail"],
            format_location(&row["location"])
        )
    };
    let rows =
        ["functions", "lines", "calls", "missed"].iter().flat_map(|list| iter_array(&lists[list]));
    expect![[r#"
        "44%" "digits" "1.0k calls" main.c:16:43
        "28%" "main" "1 call" main.c:25:5
        "2.9k" "do {" "digits" main.c:18:3
        "2.0k" "return key % SLOTS; //= 2000" "slot_of" table.h:7:3
        "1.0k" "table_add" "from main, not inlined" main.c:29:5
        "1.0k" "mix" "from main, inlined" main.c:29:15
        "1.0k" "table_add" "from main, no definition in this unit" main.c:29:5
        "1.0k" "digits" "from main, noinline function attribute" main.c:30:25
    "#]]
    .assert_eq(&rows.map(format_row).collect::<String>());
}

#[test]
fn lists_all_profile_candidates_after_selection() {
    let project = create_built_c_basic();
    project.record_profile("runs/1.profraw", &["100"]);
    project.record_profile("runs/2.profraw", &["200"]);
    project.record_profile(PROFILE_PATH, &[]);
    let mut client = start_idle_client(&project, &[MAIN_SOURCE]);
    let candidates = client.get_status()["candidates"].take();
    let runs_candidate = iter_array(&candidates)
        .find(|candidate| candidate["name"] == "runs/1.profraw and 1 more")
        .unwrap();
    client.request_result(
        "workspace/executeCommand",
        json!({"command": "hotlens.useProfiles", "arguments": runs_candidate["paths"]}),
    );
    // The directory was selected, so a later profile in it is merged too.
    project.record_profile("runs/3.profraw", &["400"]);
    client.wait_for_labels(MAIN_SOURCE, project.find_line(MAIN_SOURCE, "digits(unsigned"), "▇ 700");
    let status = client.get_status();
    let states: Vec<_> = iter_array(&status["candidates"])
        .map(|candidate| json!([candidate["name"], candidate["standing"]]))
        .collect();
    assert_eq!(
        json!(states),
        json!([["runs/1.profraw and 2 more", "active"], [PROFILE_PATH, "not used"]])
    );
}
