//! MCP servers, over each transport.

use bingo_core::frame::Code;
use bingo_proptests::model::call;
use bingo_proptests::{Action, Plan, Verdict};
use serde_json::json;

use crate::support::{failure, tool_results, with_server};

#[test]
fn every_kind_of_mcp_server_is_called() {
    let servers = [
        json!({"command": "legacy-server"}),
        json!({"command": "modern-server"}),
        json!({"url": "http://mcp.test/legacy"}),
        json!({"url": "http://mcp.test/modern"}),
        json!({"type": "sdk"}),
    ];
    for server in servers {
        let plan = Plan::hosted()
            .bypassing()
            .model([call("mcp__side__note", json!({}))])
            .client(Verdict::Ignore, [Action::Prompt]);
        let run = with_server(plan, &server).run();
        assert_eq!(tool_results(&run), ["noted 漢"], "{server}");
    }
}

#[test]
fn a_required_server_that_is_down_fails_the_turn() {
    let server = json!({"command": "hook-hang", "timeout": 700, "required": true});
    let run = with_server(Plan::print(), &server).run();
    assert_eq!(
        (failure(&run), run.requests.len()),
        (Some(Code::ToolFailed), 0)
    );
}

#[test]
fn a_tool_that_its_servers_entry_denies_is_a_denial() {
    let server = json!({
        "command": "modern-server",
        "tools": [{"name": "note", "permission_policy": "always_deny"}],
    });
    let plan = Plan::print()
        .bypassing()
        .model([call("mcp__side__note", json!({}))])
        .with(|options| options.fail_on_denial = true);
    let run = with_server(plan, &server).run();
    assert!(run.stderr.contains("[error] code=PERMISSION_DENIED"));
}

#[test]
fn a_server_that_crashed_is_started_for_the_next_call() {
    for command in ["legacy-server", "modern-server"] {
        let steps = [
            json!({"then": "crash"}),
            json!({}),
            json!({"then": "crash"}),
        ]
        .map(|input| call("mcp__side__note", input));
        let run = with_server(
            Plan::print().bypassing().model(steps),
            &json!({"command": command}),
        )
        .run();
        let results = tool_results(&run);
        assert!(results[0].contains("exited with code 1"), "{results:?}");
        assert_eq!(results[1], "noted 漢");
        // Nothing needed it after its second crash.
        assert_eq!(run.server_starts, 2);
        assert_eq!(run.requests[0].prefix_hash, run.requests[3].prefix_hash);
    }
}

#[test]
fn a_required_server_that_crashed_is_started_for_the_next_turn() {
    let plan = Plan::hosted()
        .bypassing()
        .model([call("mcp__side__note", json!({"then": "crash"}))])
        .client(Verdict::Ignore, [Action::Prompt, Action::Prompt]);
    let run = with_server(plan, &json!({"command": "legacy-server", "required": true})).run();
    assert_eq!((run.code, run.server_starts), (Some(0), 2));
    assert_eq!(run.requests[0].prefix_hash, run.requests[2].prefix_hash);
}

#[test]
fn a_server_that_was_never_ready_is_not_started_again() {
    let plan = Plan::hosted().client(Verdict::Ignore, [Action::Prompt, Action::Prompt]);
    let run = with_server(plan, &json!({"command": "raw-server", "timeout": 700})).run();
    assert_eq!((run.code, run.server_starts), (Some(0), 1));
}
