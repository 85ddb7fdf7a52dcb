//! Subagents: their depth, their tools, and what they share with their parent.

use bingo_core::config::Format;
use bingo_core::frame::Code;
use bingo_proptests::Plan;
use bingo_proptests::model::{call, say};
use serde_json::json;

use crate::support::{bash, failure, lines, with_server};

#[test]
fn subagents_stop_at_a_fixed_depth_and_their_tokens_count() {
    let agent = || call("Agent", json!({"description": "d", "prompt": "deeper"}));
    let mut plan = Plan::print().model([
        agent(),
        call("Agent", json!({"description": "d", "prompt": "deepest"})),
    ]);
    plan.run.format = Format::StreamJson;
    let run = plan.run();
    assert_eq!(
        run.requests
            .iter()
            .map(|request| request.tools.contains(&"Agent".into()))
            .collect::<Vec<_>>(),
        [true, true, false, true, true]
    );
    assert_eq!(lines(&run, "result")[0]["usage"]["input_tokens"], 500);
}

#[test]
fn a_subagent_spends_its_parents_budget_and_its_denial_fails_the_run() {
    let plan = Plan::print().model([
        call("Agent", json!({"description": "d", "prompt": "p"})),
        bash("touch a"),
        say("over"),
    ]);
    assert_eq!(
        failure(
            &plan
                .clone()
                .with(|options| options.fail_on_denial = true)
                .run()
        ),
        Some(Code::PermissionDenied)
    );
    let run = plan
        .with(|options| options.max_total_tokens = Some(200))
        .run();
    assert_eq!(
        (failure(&run), run.requests.len()),
        (Some(Code::TurnBudgetExhausted), 2)
    );
}

#[test]
fn a_named_subagents_limits_hold_or_are_refused() {
    let run = |limits: serde_json::Value| {
        let plan =
            Plan::print().model([call("Agent", json!({"prompt": "p", "subagent_type": "a"}))]);
        let agents = json!({"a": {"prompt": "", "disallowedTools": limits}}).to_string();
        with_server(plan, json!({"command": "modern-server"}))
            .with(|options| options.agents = Some(agents))
            .run()
    };
    assert!(
        !run(json!(["mcp__side__*"])).requests[1]
            .tools
            .iter()
            .any(|tool| tool.starts_with("mcp__"))
    );
    assert!(
        run(json!(["Bash(rm:*)"]))
            .stderr
            .contains("cannot have Bash(rm:*)")
    );
}

#[test]
fn a_subagent_of_a_lost_session_gets_a_journal_of_its_own() {
    let plan = Plan::print().model([call("Agent", json!({"description": "d", "prompt": "p"}))]);
    let mut first = plan.run();
    let root = first.state.summary.id.clone();
    first.disk.files.retain(|path, _| !path.contains(&root));
    let next = plan.run_later_on(first.disk);
    assert_eq!((next.code, next.journals.len()), (Some(0), 3));
}
