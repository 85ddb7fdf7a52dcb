//! What an MCP server offers besides a short, fixed list of tools.

use bingo_core::frame::Code;
use bingo_proptests::model::{Api, Step, call, say};
use bingo_proptests::{Action, Plan, Run, Verdict};
use serde_json::json;

use crate::support::{failure, lines, note, sent, tool_results, with_server};

fn with(plan: Plan, kind: &str) -> Plan {
    with_server(plan, &json!({"command": format!("legacy-{kind}-server")}))
}

fn typing(prompt: &str) -> Plan {
    let mut plan = Plan::print();
    plan.run.prompt = Some(prompt.into());
    with(plan, "rich")
}

fn indirect(tool: &str) -> Step {
    call(
        "CallMcpTool",
        json!({"name": format!("mcp__side__{tool}"), "arguments": {}}),
    )
}

fn offers(run: &Run, tool: &str) -> bool {
    run.requests[0].tools.contains(&tool.into())
}

#[test]
fn a_plain_server_adds_only_its_own_tools() {
    let (bare, plain) = (Plan::print().run(), with(Plan::print(), "plain").run());
    assert_eq!(
        plain.requests[0].tools.len(),
        bare.requests[0].tools.len() + 2
    );
    assert_eq!(sent(&plain), sent(&bare));
}

#[test]
fn instructions_come_first_or_else_as_a_message() {
    assert!(
        with(Plan::print(), "rich").run().requests[0]
            .system
            .contains("Take notes.")
    );
    let later = with(Plan::print(), "rich").run_later_on(Plan::print().run().disk);
    assert!(later.requests[0].user.contains("Take notes."));
}

#[test]
fn resources_need_no_rule_but_one_that_restricts_their_server_holds() {
    let read = call(
        "ReadMcpResourceTool",
        json!({"server": "side", "uri": "side://one"}),
    );
    let plan = with(
        Plan::print().model([call("ListMcpResourcesTool", json!({})), read]),
        "rich",
    );
    let run = plan.run();
    assert_eq!(
        tool_results(&run),
        [
            "side: side://{page} ()\nside: side://one (One)",
            "[Resource side://one]\na page"
        ]
    );
    for rules in [
        json!({"deny": ["mcp__side"]}),
        json!({"deny": ["mcp__side__*"]}),
        json!({"ask": ["mcp__side"]}),
    ] {
        let run = plan
            .clone()
            .with(|it| it.settings.push(json!({"permissions": rules}).to_string()))
            .run();
        assert!(
            !tool_results(&run).concat().contains("side://one"),
            "{rules}"
        );
    }
}

#[test]
fn a_prompts_last_argument_takes_the_rest_of_the_line() {
    let run = typing("/mcp__side__greet Ada  very warmly ").run();
    assert_eq!(
        run.requests[0].user,
        "Greet {\"who\":\"Ada\",\"how\":\"very warmly\"}\n"
    );
}

#[test]
fn a_prompt_that_lacks_an_argument_is_refused_and_an_unknown_one_is_text() {
    let run = typing("/mcp__side__greet").run();
    assert!(
        failure(&run) == Some(Code::InvalidInput)
            && run.requests.is_empty()
            && run.stderr.contains("who")
    );
    assert_eq!(
        typing("/mcp__side__other").run().requests[0].user,
        "/mcp__side__other\n"
    );
}

#[test]
fn a_list_that_changes_leaves_the_prefix_alone_in_this_run_and_the_next() {
    let steps = [
        note("change"),
        indirect("extra"),
        call("mcp__side__a_b_00000000", json!({})),
    ];
    let plan = with(Plan::hosted().bypassing(), "rich")
        .client(Verdict::Ignore, [Action::Prompt, Action::Prompt]);
    let run = plan.clone().model(steps).run();
    assert!(run.requests[1].user.contains("- side: mcp__side__extra\n"));
    assert_eq!(tool_results(&run)[1], "noted 漢");
    assert_eq!(
        sent(&run).matches("tools are gone: mcp__side__a_b").count(),
        1
    );
    let later = plan.run_later_on(run.disk);
    assert_eq!(later.requests[0].prefix_hash, run.requests[0].prefix_hash);
}

#[test]
fn a_server_that_changes_without_having_said_so_changes_the_list() {
    let run = with(Plan::print().bypassing().model([note("change")]), "plain").run();
    assert!(run.requests[1].tools.contains(&"mcp__side__extra".into()));
}

#[test]
fn a_long_list_is_searched_on_every_api() {
    for api in Api::ALL {
        let steps = [
            call("ToolSearch", json!({"query": "report 39"})),
            indirect("report_39"),
        ];
        let run = with(Plan::print().on(api).bypassing().model(steps), "crowded").run();
        assert!(run.requests[0].size < Plan::print().on(api).run().requests[0].size + 20_000);
        assert!(tool_results(&run)[0].starts_with("mcp__side__report_39\n"));
        assert_eq!(tool_results(&run)[1], "noted 漢");
        assert!(
            run.requests[2]
                .json
                .to_string()
                .contains(r#""name":"CallMcpTool""#)
        );
    }
}

#[test]
fn rules_and_hosts_see_the_tool_inside() {
    let steps = [
        call("ToolSearch", json!({"query": "select:report_1"})),
        indirect("report_1"),
        indirect("report_2"),
    ];
    let plan = Plan::hosted()
        .model(steps)
        .client(Verdict::Deny, [Action::Prompt])
        .with(|it| {
            it.allowed_tools = vec!["CallMcpTool".into()];
            it.disallowed_tools = vec!["mcp__side__report_1".into()];
        });
    let run = with(plan, "crowded").run();
    assert!(
        tool_results(&run)[0].starts_with("No tool")
            && tool_results(&run)[1].contains("a rule denies")
    );
    assert_eq!(
        lines(&run, "control_request")[0]["request"]["tool_name"],
        "mcp__side__report_2"
    );
}

#[test]
fn an_agents_lists_hold_for_tools_that_are_deferred() {
    let agents = json!({"a": {"prompt": "", "tools": ["mcp__side__report_1"]}});
    let task = call("Agent", json!({"prompt": "p", "subagent_type": "a"}));
    let steps = [
        task,
        indirect("report_1"),
        indirect("report_2"),
        say("done"),
    ];
    let plan = Plan::print()
        .bypassing()
        .model(steps)
        .with(|it| it.agents = Some(agents.to_string()));
    let run = with(plan, "crowded").run();
    assert_eq!(run.requests[1].tools, ["ToolSearch", "CallMcpTool"]);
    assert_eq!(
        Vec::from_iter(run.requests[3].results.iter().map(|it| it.is_error)),
        [false, true]
    );
}

#[test]
fn nothing_is_deferred_for_always_load_or_where_the_search_is_denied() {
    let always = with_server(
        Plan::print(),
        &json!({"command": "legacy-crowded-server", "alwaysLoad": true}),
    );
    let denied =
        with(Plan::print(), "crowded").with(|it| it.disallowed_tools = vec!["ToolSearch".into()]);
    for run in [always.run(), denied.run()] {
        assert!(offers(&run, "mcp__side__report_7") && !offers(&run, "CallMcpTool"));
    }
}

#[test]
fn a_later_run_names_only_what_is_new_in_a_long_list() {
    let plan = with(Plan::print().bypassing(), "rich-crowded");
    let first = plan.clone().model([note("change")]).run();
    // The server starts afresh, and so has `a.b` again.
    let told = sent(&plan.run_later_on(first.disk));
    assert_eq!(
        (
            told.matches("mcp__side__report_7,").count(),
            told.matches("mcp__side__a_b").count()
        ),
        (1, 2)
    );
}

#[test]
fn the_names_of_a_servers_tools_are_not_told_again_after_it_was_down() {
    let up = with(Plan::print(), "crowded");
    let down = with_server(Plan::print(), &json!({"command": "hook-crash"}));
    let run = up.run_later_on(down.run_later_on(up.run().disk).disk);
    assert_eq!(sent(&run).matches("are not in your list").count(), 1);
}
