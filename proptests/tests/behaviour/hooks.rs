//! What a hook can and cannot decide.

use bingo_core::frame::Code;
use bingo_proptests::{Action, Plan, Verdict};
use serde_json::json;

use crate::support::{bash, control, failure, lines, tool_results};

/// The simulator's `children.rs` says what each command, such as `hook-block`, answers.
fn with_hook(mut plan: Plan, event: &str, command: &str) -> Plan {
    let hook = json!({"type": "command", "command": command});
    let settings = json!({"hooks": {event: [{"hooks": [hook]}]}});
    plan.options.settings.push(settings.to_string());
    plan
}

#[test]
fn a_hook_may_allow_but_never_beats_a_deny_rule() {
    let plan = Plan::print()
        .model([bash("rm a"), bash("touch a")])
        .with(|options| options.disallowed_tools = vec!["Bash(rm:*)".into()]);
    let run = with_hook(plan, "PreToolUse", "hook-allow").run();
    assert_eq!(run.spawned, ["touch a"]);
}

#[test]
fn a_hook_that_times_out_blocks_the_call() {
    let plan = Plan::print().bypassing().model([bash("touch a")]);
    let run = with_hook(plan, "PreToolUse", "hook-hang").run();
    assert_eq!(tool_results(&run), ["a PreToolUse hook timed out"]);
    assert!(run.spawned.is_empty());
}

#[test]
fn a_stop_hook_cannot_keep_a_turn_going() {
    let run = with_hook(Plan::print(), "Stop", "hook-block").run();
    assert_eq!(
        (run.requests.len(), failure(&run)),
        (6, Some(Code::TurnBudgetExhausted))
    );
}

#[test]
fn a_prompt_that_a_hook_refused_never_reaches_the_model() {
    let refused = with_hook(Plan::print(), "UserPromptSubmit", "hook-block").run();
    let mut next = Plan::print();
    next.run.prompt = Some("other".into());
    assert_eq!(refused.code, Some(1));
    assert_eq!(next.run_on(refused.disk).requests[0].user, "other\n");
}

#[test]
fn no_prompt_runs_without_the_hooks_that_were_refused() {
    let hello = control(
        json!({"subtype": "initialize", "hooks": {"SessionStart": [{"hookCallbackIds": ["a"]}]}}),
    );
    let run = Plan::hosted()
        .client(Verdict::Ignore, [hello, Action::Prompt])
        .run();
    assert!(
        run.lines()[0]["response"]["error"]
            .as_str()
            .is_some_and(|why| why.contains("SessionStart"))
    );
    assert_eq!(
        (run.code, run.requests.len(), lines(&run, "result").len()),
        (Some(1), 0, 1)
    );
}
