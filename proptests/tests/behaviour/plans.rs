//! `ExitPlanMode`: only the user's approval ends plan mode.

use bingo_proptests::model::call;
use bingo_proptests::{Action, Plan, Run, Verdict};
use serde_json::json;

use crate::support::{field, lines, system_lines, tool_results};

const PLAN: &str = "the plan";

fn planning(plan: Plan, verdict: Verdict) -> Run {
    plan.model([call("ExitPlanMode", json!({"plan": PLAN}))])
        .with(|it| it.permission_mode = Some("plan".into()))
        .with(|it| it.allowed_tools = vec!["ExitPlanMode".into()])
        .client(verdict, [Action::Prompt])
        .run()
}

#[test]
fn an_approved_plan_ends_plan_mode() {
    let run = planning(Plan::hosted().as_claude(), Verdict::Allow);
    assert_eq!(
        lines(&run, "control_request")[0]["request"]["input"]["plan"],
        PLAN
    );
    assert_eq!(
        field(&system_lines(&run, "status"), "permissionMode"),
        ["default"]
    );
}

#[test]
fn a_refused_plan_leaves_the_mode_whatever_the_rules_allow() {
    let run = planning(Plan::hosted().as_claude(), Verdict::Deny);
    assert!(tool_results(&run)[0].contains("not today"));
    assert!(system_lines(&run, "status").is_empty());
}

#[test]
fn with_nobody_to_ask_the_tool_is_not_offered() {
    let run = planning(Plan::print(), Verdict::Allow);
    assert!(!run.requests[0].tools.contains(&"ExitPlanMode".into()));
    assert!(run.requests[1].results[0].is_error);
}
