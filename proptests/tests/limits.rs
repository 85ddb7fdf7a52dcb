//! Limits and restrictions hold, and are recovered from where they can be.

use bingo_proptests::Plan;
use bingo_proptests::model::{call, refuse, say};
use serde_json::json;

#[test]
fn an_output_limit_that_does_not_fit_the_window_is_lowered() {
    let refusal = refuse(
        400,
        "maximum context length is 32768 tokens (1500 in the messages, 32000 in the completion)",
    );
    let run = Plan::print().model([refusal, say("fine")]).run();
    assert_eq!(
        (run.stdout.as_str(), &run.requests[1].json["max_tokens"]),
        ("fine\n", &json!(6556))
    );
}

#[test]
fn a_round_that_overflows_every_time_does_not_loop() {
    let circle = |n| {
        [
            call("Read", json!({"file_path": "notes.txt"})),
            refuse(400, "prompt is too long"),
            say(&format!("summary {n}")),
        ]
    };
    let run = Plan::print().model((0..100).flat_map(circle)).run();
    assert!(run.stderr.contains("code=CONTEXT_OVERFLOW") && run.requests.len() < 20);
}

#[test]
fn an_image_is_dropped_though_the_error_speaks_of_thinking_too() {
    let refusal = refuse(400, "k2-thinking does not support image input");
    let run = Plan::print()
        .model([
            call("Read", json!({"file_path": "picture.png"})),
            refusal,
            say("fine"),
        ])
        .run();
    assert_eq!(run.stdout, "fine\n");
}

#[test]
fn settings_do_not_change_the_tools_of_a_resumed_session() {
    let first = Plan::print()
        .with(|options| options.tools = Some("Read,Write".into()))
        .run();
    let settings = json!({"permissions": {"allow": ["Bash"], "deny": ["Write"]}}).to_string();
    let next = Plan::print()
        .bypassing()
        .model([call("Write", json!({"file_path": "a", "content": ""}))]);
    let next = next
        .with(|options| options.settings.push(settings))
        .run_on(first.disk);
    assert!(
        next.requests[0].prefix_hash == first.requests[0].prefix_hash && next.written.is_empty()
    );
}

fn with_server(plan: Plan, server: serde_json::Value) -> Plan {
    plan.with(|options| {
        options
            .mcp_config
            .push(json!({"mcpServers": {"side": server}}).to_string())
    })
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
fn a_typed_answer_keeps_a_field_called_value() {
    let plan = Plan::print().model([call("StructuredOutput", json!({"valid": true, "value": 3}))]);
    assert_eq!(
        plan.with(|options| options.json_schema = Some("{}".into()))
            .run()
            .stdout,
        "{\"valid\":true,\"value\":3}\n"
    );
}

#[test]
fn an_answer_that_fills_the_output_limit_is_continued_whatever_the_server_calls_it() {
    let plan = Plan::print()
        .model([say("a"), refuse(401, "no")])
        .with(|options| options.max_tokens = Some(20));
    assert_eq!(plan.run().requests.len(), 2);
}
