//! What a host program can change in a running session.

use bingo_core::frame::{InterruptReason, TurnStatus};
use bingo_core::script::Reply;
use bingo_proptests::model::{Ending, Step, call, say};
use bingo_proptests::{Action, Plan, Run, Verdict};
use serde_json::{Value, json};

fn line(message: Value) -> Action {
    Action::Bytes(format!("{message}\n").into())
}

fn questions(run: &Run) -> Vec<&Value> {
    run.lines()
        .iter()
        .filter(|line| line["request"]["subtype"] == "can_use_tool")
        .collect()
}

/// The model runs two commands. The host allows the first, with these updates, and then hangs up.
fn allow_first_with(updates: Value) -> Run {
    let steps = ["touch a", "touch b"].map(|command| call("Bash", json!({"command": command})));
    let plan = Plan::hosted().model(steps.into_iter().chain([say("done")]));
    let dry_run = plan.clone().client(Verdict::Ignore, [Action::Prompt]).run();
    let answer = line(json!({
        "type": "control_response",
        "response": {
            "subtype": "success",
            "request_id": questions(&dry_run)[0]["request_id"],
            "response": {"behavior": "allow", "updatedPermissions": updates},
        },
    }));
    plan.client(Verdict::Ignore, [Action::Prompt, answer]).run()
}

fn allow_touch() -> Value {
    json!({"type": "addRules", "behavior": "allow", "rules": [{"toolName": "Bash", "ruleContent": "touch:*"}]})
}

#[test]
fn updated_permissions_hold_for_the_next_call_and_are_journaled() {
    let run = allow_first_with(json!([allow_touch()]));
    assert_eq!(run.spawned, ["touch a", "touch b"]);
    assert_eq!(questions(&run).len(), 1);
    let rules = run
        .state
        .config
        .kernel
        .session_rules
        .expect("the session's rules");
    assert_eq!(rules.allow, ["Bash(touch:*)"]);
}

#[test]
fn updated_permissions_apply_all_or_not_at_all() {
    for bad in [
        json!({"type": "setMode", "mode": "bypassPermissions"}),
        json!({"type": "makeCoffee"}),
    ] {
        let run = allow_first_with(json!([allow_touch(), bad]));
        assert_eq!(run.spawned, ["touch a"]);
        assert!(
            run.stderr.contains("updatedPermissions are passed over"),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn end_session_stops_the_turn_and_reads_no_more() {
    let end = line(
        json!({"type": "control_request", "request_id": "bye", "request": {"subtype": "end_session"}}),
    );
    let run = Plan::hosted()
        .model([Step::Reply(Reply::say("and"), Ending::Stall)])
        .client(Verdict::Ignore, [Action::Prompt, end, Action::Prompt])
        .run();
    let response = run
        .lines()
        .iter()
        .find(|line| line["response"]["request_id"] == "bye");
    assert_eq!(
        response.map(|line| &line["response"]["subtype"]),
        Some(&json!("success"))
    );
    assert_eq!((run.code, run.requests.len()), (Some(130), 1));
    assert_eq!(
        run.state.last_turn.map(|turn| turn.status),
        Some(TurnStatus::Interrupted {
            reason: InterruptReason::Shutdown
        })
    );
}
