//! What an editor reads from the lines: usage, patches, errors, and whether the session is at work.

use bingo_proptests::model::{call, refuse, say};
use bingo_proptests::{Action, Plan, Run, Verdict};
use serde_json::json;

use crate::support::{agent, bash, control, field, lines, system_lines};

fn prompting(plan: Plan, prompts: usize) -> Run {
    let actions = vec![Action::Prompt; prompts];
    plan.as_claude().client(Verdict::Deny, actions).run()
}

#[test]
fn model_usage_adds_up_over_turns_and_subagents() {
    let run = prompting(Plan::hosted().priced().model([agent("dig")]), 2);
    let usage = field(&lines(&run, "result"), "modelUsage");
    assert!(usage[0]["m"]["inputTokens"] == 300 && usage[1]["m"]["inputTokens"] == 400);
}

#[test]
fn a_refused_request_has_its_status_and_is_no_success() {
    let run = prompting(Plan::hosted().model([refuse(400, "no such model")]), 1);
    let result = lines(&run, "result")[0];
    assert!(result["terminal_reason"] == "api_error" && result["api_error_status"] == 400);
    assert_eq!(result["subtype"], "error_during_execution");
    assert!(result["result"].to_string().contains("no such model"));
}

#[test]
fn an_edit_comes_with_its_patch() {
    let edit = json!({"file_path": "a", "old_string": "2", "new_string": "two"});
    let plan = Plan::hosted().bypassing().with_files(&[("a", "1\n2\n3\n")]);
    let run = prompting(plan.model([call("Edit", edit)]), 1);
    let hunk = &lines(&run, "user")[0]["tool_use_result"]["structuredPatch"][0];
    assert_eq!(hunk["lines"], json!([" 1", "-2", "+two", " 3"]));
}

#[test]
fn the_state_follows_a_turn_and_its_question() {
    let run = prompting(Plan::hosted().model([bash("touch a")]), 1);
    assert_eq!(
        field(&system_lines(&run, "session_state_changed"), "state"),
        ["running", "requires_action", "running", "idle"]
    );
}

#[test]
fn a_subagents_text_is_shown_only_to_a_host_that_asks() {
    for forwards in [false, true] {
        let initialize = control(json!({"subtype": "initialize", "forwardSubagentText": forwards}));
        let run = Plan::hosted()
            .as_claude()
            .model([agent("dig"), say("gold")])
            .client(Verdict::Deny, [initialize, Action::Prompt])
            .run();
        let is_shown = json!(lines(&run, "assistant")).to_string().contains("gold");
        assert_eq!(is_shown, forwards);
    }
}

#[test]
fn state_lines_that_only_the_sdk_asked_for_are_marked_so() {
    let mut plan = Plan::hosted();
    plan.variables = vec![
        ("CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS", "0"),
        ("CLAUDE_CODE_SDK_READS_SESSION_STATE", "1"),
    ];
    let run = prompting(plan, 1);
    let states = system_lines(&run, "session_state_changed");
    assert_eq!(field(&states, "sdk_host_only"), [true, true]);
}
