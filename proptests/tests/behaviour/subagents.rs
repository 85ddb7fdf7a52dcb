//! Subagents: their depth, their tools, and what they share with their parent.

use bingo_core::config::Format;
use bingo_core::frame::Code;
use bingo_proptests::Plan;
use bingo_proptests::model::{call, say};
use serde_json::json;

use crate::support::{agent, bash, failure, lines, with_server};

#[test]
fn subagents_stop_at_a_fixed_depth_and_their_tokens_count() {
    let mut plan = Plan::print().model([agent("deeper"), agent("deepest")]);
    plan.run.format = Format::StreamJson;
    let run = plan.run();
    let offers_agent: Vec<bool> = run
        .requests
        .iter()
        .map(|request| request.tools.contains(&"Agent".into()))
        .collect();
    assert_eq!(offers_agent, [true, true, false, true, true]);
    assert_eq!(lines(&run, "result")[0]["usage"]["input_tokens"], 500);
}

#[test]
fn a_subagent_spends_its_parents_budget_and_its_denial_fails_the_run() {
    let plan = Plan::print().model([agent("p"), bash("touch a"), say("over")]);
    let strict = plan.clone().with(|options| options.fail_on_denial = true);
    assert_eq!(failure(&strict.run()), Some(Code::PermissionDenied));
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
    let run_without = |tool: &str| {
        let agents = json!({"a": {"prompt": "", "disallowedTools": [tool]}});
        let plan = Plan::print()
            .model([call("Agent", json!({"prompt": "p", "subagent_type": "a"}))])
            .with(|options| options.agents = Some(agents.to_string()));
        with_server(plan, &json!({"command": "modern-server"})).run()
    };
    let offered = &run_without("mcp__side__*").requests[1].tools;
    assert!(!offered.iter().any(|tool| tool.starts_with("mcp__")));
    let refused = run_without("Bash(rm:*)");
    assert!(refused.stderr.contains("cannot have Bash(rm:*)"));
}

#[test]
fn a_subagent_of_a_lost_session_gets_a_journal_of_its_own() {
    let plan = Plan::print().model([agent("p")]);
    let mut first = plan.run();
    let root = first.state.summary.id.clone();
    first.disk.files.retain(|path, _| !path.contains(&root));
    let next = plan.run_later_on(first.disk);
    assert_eq!((next.code, next.journals.len()), (Some(0), 3));
}

#[test]
fn explore_needs_no_definition_and_changes_nothing() {
    let task = json!({"description": "d", "prompt": "p", "subagent_type": "Explore"});
    let run = Plan::print()
        .with(|it| it.allowed_tools = vec!["Bash".into()])
        .model([call("Agent", task), bash("touch a"), say("found")])
        .run();
    assert_eq!(run.requests[1].tools, ["Read", "Glob", "Grep"]);
    assert!(run.code == Some(0) && run.spawned.is_empty());
}
