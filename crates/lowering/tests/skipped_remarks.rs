//! Tests that each remark parser counts the inline remarks that produce no decision.

use std::io::Write;

use hotlens_engine::model::remark::{Remarks, SkippedRemarks};
use hotlens_formats::Error;
use hotlens_lowering::remarks::{
    read_dumps, read_opt_record, read_printed_remarks, read_remarks_with_definitions,
};

fn format_remark(callee: &str, line: Option<u32>) -> String {
    let location = line.map_or(String::new(), |line| {
        format!("DebugLoc: {{ File: a.c, Line: {line}, Column: 2 }}\n")
    });
    format!(
        "--- !Passed\nPass: inline\nName: Inlined\n{location}\
         Function: main\nArgs:\n  - Callee: {callee}\n...\n"
    )
}

#[track_caller]
fn assert_remarks(
    inline_remarks: &Remarks,
    expected_callees: &[&str],
    without_location: usize,
    malformed: usize,
) {
    let actual: Vec<_> =
        inline_remarks.iter_inline_decisions().map(|decision| &*decision.callee).collect();
    assert_eq!(actual, expected_callees);
    assert_eq!(inline_remarks.skipped, SkippedRemarks { without_location, malformed, external: 0 });
}

#[test]
fn counts_yaml_remarks_without_location() {
    let other_pass = format_remark("hoisted", None).replace("Pass: inline", "Pass: licm");
    let remarks =
        [format_remark("f", None), format_remark("g", Some(0)), format_remark("h", Some(4))];
    assert_remarks(
        &read_remarks_with_definitions(&(remarks.concat() + &other_pass)).unwrap(),
        &["h"],
        2,
        0,
    );
}

#[test]
fn skips_yaml_fragments_at_any_position() {
    let [first, torn, last] = ["f", "torn", "g"].map(|callee| format_remark(callee, Some(3)));
    let (head, tail) = torn.split_at(torn.find("ction:").unwrap());
    let spliced = format!("{}{}", &torn[..torn.len() - 4], &torn[torn.find("Name").unwrap()..]);
    let bad_line = torn.replace("Line: 3", "Line: x");
    for fragment in [head, tail, "\0\0\0\0", &spliced, &bad_line] {
        for text in [format!("{fragment}{first}{last}"), format!("{first}{fragment}{last}")] {
            assert_remarks(&read_remarks_with_definitions(&text).unwrap(), &["f", "g"], 0, 1);
        }
    }
    assert_eq!(
        read_remarks_with_definitions(&format!("{first}{head}")),
        Err(Error::Truncated("its last remark"))
    );
    assert!(matches!(read_remarks_with_definitions("key: value\n"), Err(Error::WrongFormat(_))));
}

#[test]
fn counts_skipped_text_remarks() {
    let inline_remarks = read_printed_remarks([
        "a.rs:3:5 inline (success): 'f' inlined into 'main' with (cost=0, threshold=25)",
        "<unknown>:0:0: 'g' inlined into 'main' with (cost=0, threshold=25)",
        "a.rs:4:5 inline (missed): 'h' not inl",
        "a.rs:6:5: 'k' has uninlinable pattern (recursive) and cost is not fully computed",
    ]);
    assert_remarks(&inline_remarks, &["f"], 1, 1);
}

#[test]
fn counts_skipped_gcc_dump_messages() {
    let early = "a.c:3:5: note: Considering inline candidate f/1.
a.c:3:5: note: Inlining f/1 to main/0 with frequency 1.00
note: Inlining g/2 to main/0 with frequency 1.00
a.c:5:5: missed:   not inlinable: main/0 ->
note: Inlined 2 calls, eliminated 1 functions
";
    assert_remarks(&read_dumps(early, "", "", 1202), &["f"], 1, 1);
}

#[test]
fn counts_skipped_gcc_record_entries() {
    let json = r#"[{}, [{"id": "1", "name": "einline"}], [
        {"pass": "1", "location": {"file": "a.c", "line": 3, "column": 5},
         "message": ["Inlining f/1 to main/0 with frequency 1.00"]},
        {"pass": "1", "message": ["Inlining g/2 to main/0 with frequency 1.00"]},
        {"pass": "1", "message": ["not inlinable: main/0"]}]]"#;
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(json.as_bytes()).unwrap();
    assert_remarks(&read_opt_record(&encoder.finish().unwrap()).unwrap(), &["f"], 1, 1);
}
