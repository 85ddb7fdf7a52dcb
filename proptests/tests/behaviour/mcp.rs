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
