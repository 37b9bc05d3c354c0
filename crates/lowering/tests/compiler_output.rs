//! Tests of the IR and remark parsers on recorded compiler output and on handwritten input.

use std::collections::BTreeMap;

use expect_test::expect;
use hotlens_engine::Count;
use hotlens_engine::counts::attribution::attribute_counts;
use hotlens_engine::model::remark::inline::RemarkReason;
use hotlens_formats::llvm::instrprof::read_profile;
use hotlens_lowering::llvm::function_views::{FunctionFrequencies, compute_block_frequencies};
use hotlens_lowering::llvm::read_unit;
use hotlens_lowering::remarks::read_remarks;

fn read_fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../formats/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

fn read_ir_dumps(version: u32) -> Vec<String> {
    let text = String::from_utf8(read_fixture(&format!("{version}/dumps.ll"))).unwrap();
    text.split("*** IR Dump").skip(1).map(String::from).collect()
}

fn format_block_frequencies(ir: &str) -> String {
    let format_function = |function: &FunctionFrequencies| {
        let blocks: Vec<_> = function
            .blocks
            .iter()
            .map(|(name, frequency)| format!("{name}={frequency:.3}"))
            .collect();
        format!("{}: {}\n", function.symbol, blocks.join(" "))
    };
    compute_block_frequencies(ir).map_or_else(
        |error| error.to_string(),
        |functions| functions.iter().map(format_function).collect(),
    )
}

#[test]
fn maps_optimized_counters_to_source_lines() {
    for version in [14, 22] {
        let dumps = read_ir_dumps(version);
        let unit = read_unit(Some(&dumps[0]), &dumps[1], |_| true).unwrap();
        let profile = read_profile(&read_fixture(&format!("{version}/ir.profraw"))).unwrap();
        let mut lines = BTreeMap::new();
        for instrumented in &unit.instrumented_functions {
            for (function, measured) in
                attribute_counts(&unit, instrumented, &profile.records[&instrumented.key], &[])
            {
                for &(position, block) in &unit.functions[function].lines {
                    let count = lines.entry(position.line).or_insert(Count::ZERO);
                    *count = count.max(measured.flow.blocks[block]);
                }
            }
        }
        let expected = [
            (4, 50),
            (5, 25),
            (6, 100),
            (11, 1),
            (13, 101),
            (14, 100),
            (15, 100),
            (16, 10),
            (18, 1),
        ];
        for (line, count) in expected {
            assert_eq!(lines[&line], Count::measured(count), "line {line} with clang {version}");
        }
    }
}

#[test]
fn parses_one_decision_per_call() {
    for version in [14, 22] {
        let inline_remarks = read_remarks(
            &String::from_utf8(read_fixture(&format!("{version}/remarks.yaml"))).unwrap(),
        )
        .unwrap();
        let [decision] = inline_remarks.iter_inline_decisions().collect::<Vec<_>>()[..] else {
            panic!("{inline_remarks:?}")
        };
        assert_eq!(
            (&*decision.caller, &*decision.callee, decision.inlined),
            ("main", "small", true)
        );
        assert_eq!(
            (decision.position.line, decision.position.column, &decision.reason),
            (14, 30, &RemarkReason::BelowThreshold)
        );
        assert!(decision.cost.unwrap() < decision.threshold.unwrap());
    }
}

#[test]
fn prefers_passed_remark_then_last_missed_remark() {
    let remark = |tag, name, caller, cost| {
        format!(
            "--- !{tag}\nPass:            inline\nName:            {name}\n\
             DebugLoc:        {{ File: \"caf\\xE9, it's\\\".c\",\n                   \
             Line: 3, Column: 7 }}\n\
             Function:        {caller}\nArgs:\n  - Callee:          'f''s'\n  \
             - Cost:            '{cost}'\n...\n"
        )
    };
    let text = [
        remark("Missed", "TooCostly", "a", 1),
        remark("Passed", "Inlined", "a", 2),
        remark("Missed", "TooCostly", "a", 3),
        remark("Missed", "TooCostly", "b", 4),
        remark("Missed", "TooCostly", "b", 5),
        remark("AnalysisFPCommute", "Other", "c", 6),
    ]
    .concat();
    let inline_remarks = read_remarks(&text).unwrap();
    assert_eq!(inline_remarks.files, ["café, it's\".c"]);
    let actual: Vec<_> = inline_remarks
        .iter_inline_decisions()
        .map(|decision| (&*decision.caller, &*decision.callee, decision.inlined, decision.cost))
        .collect();
    assert_eq!(actual, [("a", "f's", true, Some(2)), ("b", "f's", false, Some(5))]);
    assert_eq!(
        read_remarks(&text[..text.len() - 9]).unwrap_err().to_string(),
        "is truncated in its last remark"
    );
}

#[test]
fn parses_handwritten_ir_like_llvm() {
    let ir = r#"
        ; define void @commented() {
        define { i32, i32 } @"odd name\21"(i32, i1 %c, ptr)
        {
          switch i32 %0, label %"a; b" [ i32 1, label %4   ; first case
                                         i32 2, label %4 ], !prof !0
        "a; b": %3 = call i32 asm "br label %x", "=r"()
          br label %4
          ret { i32, i32 } undef
        }
        define void @invoking() personality ptr null {
        entry:
          invoke void @elsewhere()
                  to label %ok unwind label %pad
        pad:
          %x = landingpad { ptr, i32 }
                  cleanup
          resume { ptr, i32 } %x
        ok:
            #dbg_value(i32 0, !1, !DIExpression(), !2)
          br i1 true, label %ok, label %end, !prof !1
        dead:
          br label %end
        end:
          ret void
        }
        define void @short() { ret void }
        !0 = !{!"branch_weights", i32 2, i32 3, i32 5}
        !1 = !{!"branch_weights", !"expected", i32 -1073741824, i32 1073741824}
    "#;
    let expected = expect![[r#"
        odd name!: 2=1.000 a; b=0.200 4=1.000
        invoking: entry=1.000 pad=0.000 ok=4.000 dead=0.000 end=1.000
        short: 0=1.000
    "#]];
    expected.assert_eq(&format_block_frequencies(ir));
    expected.assert_eq(&format_block_frequencies(&format!("\u{feff}{}", ir.replace('\n', "\r\n"))));
}

#[test]
fn estimates_branches_without_weights() {
    let function = |name: &str, condition: &str, then_block: &str| {
        format!(
            "define void @{name}(ptr %p, i32 %n) {{\nentry:\n{condition}\n\
             br i1 %c, label %then, label %join\n\
             then:\n{then_block}\njoin:\nbr label %end\nend:\nret void\n}}\n"
        )
    };
    let expect_zero = "%t = icmp sgt i32 %n, 5\n%w = zext i1 %t to i64\n\
                       %e = call i64 @llvm.expect.i64(i64 %w, i64 0)\n%c = icmp ne i64 %e, 0";
    let counted_loop = "%i = phi i32 [ 0, %entry ], [ %k, %then ]\n%k = add i32 %i, 1\n\
                        %d = icmp slt i32 %k, 100\nbr i1 %d, label %then, label %join";
    let ir = [
        function("null", "%c = icmp eq ptr %p, null", "br label %join"),
        function("negative", "%t = icmp sge i32 %n, 0\n%c = xor i1 %t, true", "br label %join"),
        function("unlikely", expect_zero, "br label %join"),
        function("fatal", "%c = icmp ult i32 %n, 5", "call void @abort()\nunreachable"),
        function("cold", "%c = icmp ult i32 %n, 5", "call void @log()\nbr label %join"),
        function("loop", "%c = icmp ult i32 %n, 5", counted_loop),
        "declare void @log() #0\nattributes #0 = { cold }\n".into(),
    ];
    expect![[r#"
        null: entry=1.000 then=0.418 join=1.000 end=1.000
        negative: entry=1.000 then=0.279 join=1.000 end=1.000
        unlikely: entry=1.000 then=0.000 join=1.000 end=1.000
        fatal: entry=1.000 then=0.000 join=1.000 end=1.000
        cold: entry=1.000 then=0.010 join=1.000 end=1.000
        loop: entry=1.000 then=31.865 join=1.000 end=1.000
    "#]]
    .assert_eq(&format_block_frequencies(&ir.concat()));
}

#[test]
fn rejects_malformed_ir_with_cause() {
    assert_eq!(format_block_frequencies("int main() {}"), "is not textual LLVM IR");
    assert_eq!(format_block_frequencies("define void @f() {\n  ret"), "is truncated in a function");
    assert_eq!(
        format_block_frequencies("define void @f() {\n  br label %gone\n}"),
        "is malformed: in @f, block %gone is missing"
    );
    assert_eq!(
        format_block_frequencies("define void @f() {\na:\nb:\n  ret void\n}"),
        "is malformed: in @f, block %a has no terminator"
    );
    assert_eq!(
        format_block_frequencies(&"define void @f() {\n  ret void\n}\n".repeat(2)),
        "is malformed: `@f` is declared twice"
    );
}
