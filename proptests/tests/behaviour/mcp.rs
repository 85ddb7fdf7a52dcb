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
        let run = plan
            .with(|options| {
                options
                    .mcp_config
                    .push(json!({"mcpServers": {"side": server}}).to_string())
            })
            .run();
        assert_eq!(tool_results(&run), ["noted 漢"], "{server}");
    }
}

#[test]
fn a_required_server_that_is_down_fails_the_turn() {
    let server =
        json!({"mcpServers": {"side": {"command": "hook-hang", "timeout": 700, "required": true}}});
    let run = Plan::print()
        .with(|options| options.mcp_config.push(server.to_string()))
        .run();
    assert_eq!(
        (failure(&run), run.requests.len()),
        (Some(Code::ToolFailed), 0)
    );
}

#[test]
fn a_tool_that_its_servers_entry_denies_is_a_denial() {
    let server = json!({"command": "modern-server", "tools": [{"name": "note", "permission_policy": "always_deny"}]});
    let plan = with_server(
        Plan::print()
            .bypassing()
            .model([call("mcp__side__note", json!({}))]),
        server,
    );
    assert!(
        plan.with(|options| options.fail_on_denial = true)
            .run()
            .stderr
            .contains("[error] code=PERMISSION_DENIED")
    );
}
