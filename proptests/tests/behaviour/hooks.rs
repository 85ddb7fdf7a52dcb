//! What a hook can and cannot decide.

use bingo_core::frame::Code;
use bingo_core::script::Reply;
use bingo_proptests::model::{Ending, Step, refuse, say};
use bingo_proptests::{Action, Plan, Verdict};
use serde_json::json;

use crate::support::{agent, bash, control, failure, lines, tool_results};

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
        json!({"subtype": "initialize", "hooks": {"SessionStrat": [{"hookCallbackIds": ["a"]}]}}),
    );
    let run = Plan::hosted()
        .client(Verdict::Ignore, [hello, Action::Prompt])
        .run();
    assert!(
        run.lines()[0]["response"]["error"]
            .as_str()
            .is_some_and(|why| why.contains("SessionStrat"))
    );
    assert_eq!(
        (run.code, run.requests.len(), lines(&run, "result").len()),
        (Some(1), 0, 1)
    );
}

#[test]
fn a_hook_answers_a_question_but_not_one_that_a_rule_demands() {
    let mut plan = Plan::print().model([bash("touch a"), bash("touch b")]);
    let settings = json!({"permissions": {"ask": ["Bash(touch b)"]}});
    plan.options.settings.push(settings.to_string());
    let spawned = |command| {
        with_hook(plan.clone(), "PermissionRequest", command)
            .run()
            .spawned
    };
    assert_eq!(spawned("hook-allow"), ["touch a"]);
    assert_eq!(spawned("hook-hang"), [""; 0]);
}

#[test]
fn a_subagent_is_sent_back_five_times_at_most() {
    let plan = Plan::print().model([agent("task")]);
    let run = with_hook(plan, "SubagentStop", "hook-block").run();
    assert_eq!((run.requests.len(), run.code), (8, Some(0)));
    assert!(tool_results(&run)[0].contains("still objects"));
}

#[test]
fn a_refused_compaction_is_left_out_or_fails_a_turn_that_needs_it() {
    let call = Reply::default().call("Read", json!({"file_path": "notes.txt"}));
    let large = Step::Reply(call, Ending::Large(900_000));
    let run = |then| {
        let plan = Plan::print().model([large.clone(), then]);
        with_hook(plan, "PreCompact", "hook-block").run()
    };
    let near = run(say("done"));
    assert_eq!((near.stdout.as_str(), near.requests.len()), ("done\n", 2));
    let over = run(refuse(400, "prompt is too long"));
    assert_eq!(failure(&over), Some(Code::ContextOverflow));
}

#[test]
fn neither_a_hook_at_the_end_nor_one_in_the_background_holds_the_run_up() {
    let at_the_end = with_hook(Plan::print(), "SessionEnd", "hook-hang").run();
    assert!(at_the_end.code == Some(0) && (1500..5000).contains(&at_the_end.elapsed_ms));

    let hook = json!({"type": "command", "command": "hook-hang", "async": true});
    let settings = json!({"hooks": {"PreToolUse": [{"hooks": [hook]}]}});
    let plan = Plan::print().model([bash("ls")]);
    let run = plan.with(|it| it.settings.push(settings.to_string())).run();
    assert!(run.spawned == ["ls"] && run.elapsed_ms < 5000);
}

#[test]
fn a_command_in_a_skill_passes_the_hooks_that_guard_bash() {
    let mut plan = Plan::print()
        .with_files(&[(".claude/commands/do.md", "!`touch $0`")])
        .with(|options| options.trust_project = true)
        .bypassing();
    plan.run.prompt = Some("/do a".into());
    let run = |command| with_hook(plan.clone(), "PreToolUse", command).run();
    assert_eq!(run("hook-allow").spawned, ["touch a"]);
    for blocked in ["hook-block", "hook-hang"].map(run) {
        assert!(blocked.spawned.is_empty());
        assert_eq!(failure(&blocked), Some(Code::PermissionDenied));
    }
}

#[test]
fn a_failures_hooks_are_matched_by_its_kind() {
    let runs = |status, matcher: &str| {
        let hooks =
            json!([{"matcher": matcher, "hooks": [{"type": "command", "command": "hook-crash"}]}]);
        let plan = Plan::print().model([refuse(status, "no")]).with(|it| {
            it.max_retries = Some(0);
            it.settings = vec![json!({"hooks": {"StopFailure": hooks}}).to_string()];
        });
        plan.run().stderr.contains("a StopFailure hook")
    };
    assert!(
        runs(401, "authentication_failed") && runs(429, "rate_limit") && runs(500, "server_error")
    );
    assert!(!runs(500, "rate_limit"));
}
