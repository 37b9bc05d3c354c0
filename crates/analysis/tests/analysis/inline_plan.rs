//! Tests of the compiler's inline decisions and of the inline plan.

use expect_test::expect;
use hotlens_analysis::inline_plan::PlanOutcome;
use hotlens_analysis::query::file::CallReport;

use crate::fixture::{Fixture, format_lines};

fn get_callee_name(call: &CallReport) -> &str {
    call.callee.as_deref().unwrap_or("(unknown)")
}

#[test]
fn attributes_remark_to_its_call() {
    let calls = Fixture::load(22).build_report().calls;
    let actual = format_lines(&calls, |call| {
        let decision = call.inlining.as_ref().map(|inlining| {
            let reasons: Vec<_> = inlining.remarks.iter().map(|remark| &remark.reason).collect();
            (inlining.outcome, reasons)
        });
        format!("{}: {decision:?}", get_callee_name(call))
    });
    expect![[r#"
        (unknown): None
        negate: None
        twice: None
        small: Some((Inlined, [BelowThreshold]))
    "#]]
    .assert_eq(&actual);
}

#[test]
fn plans_each_call_with_known_callee() {
    let calls = Fixture::load(22).build_report().calls;
    let actual = format_lines(&calls, |call| {
        let Some(plan) = call.plan else { return format!("{}: no plan", get_callee_name(call)) };
        let reason = match plan.representative {
            PlanOutcome::Decided { decision, .. } => format!("{:?}", decision.outcome),
            outcome => format!("{outcome:?}"),
        };
        format!("{}: {:?}, {reason}", get_callee_name(call), plan.outcome)
    });
    expect![[r#"
        (unknown): no plan
        negate: NotInlined, Blocked(NoInlineAttribute)
        twice: NotInlined, Blocked(NoInlineAttribute)
        small: Inlined, EarlyInlined
    "#]]
    .assert_eq(&actual);
}
