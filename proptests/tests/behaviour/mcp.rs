//! MCP servers, over each transport.

use bingo_core::frame::Code;
use bingo_proptests::model::call;
use bingo_proptests::{Action, Fault, Plan, Run, Verdict};
use serde_json::{Value, json};

use crate::support::{failure, note, tool_results, with_server};

#[test]
fn every_kind_of_mcp_server_is_called() {
    let servers = [
        json!({"command": "legacy-server"}),
        json!({"command": "modern-server"}),
        json!({"url": "http://mcp.test/legacy"}),
        json!({"url": "http://mcp.test/modern"}),
        json!({"type": "sse", "url": "http://mcp.test/sse"}),
        json!({"type": "http", "url": "http://mcp.test/sse"}),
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
    assert_eq!(
        json!(run.state.config.kernel.mcp_servers),
        json!({"side": "failed"})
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

const ANSWER: &str =
    r#"{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"read"}]}}"#;

fn child() -> Value {
    json!({"command": "legacy-server"})
}

fn event_stream() -> Value {
    json!({"url": "http://mcp.test/legacy"})
}

/// The server prints `output` for one call, and answers the next as it should.
fn printing(server: &Value, output: &str) -> Run {
    let inputs = [json!({"then": "print", "output": output}), json!({})];
    let steps = inputs.map(|input| call("mcp__side__note", input));
    let run = with_server(Plan::print().bypassing().model(steps), server).run();
    assert_eq!((run.code, tool_results(&run)[1]), (Some(0), "noted 漢"));
    run
}

#[test]
fn an_unreadable_answer_fails_its_call_at_once() {
    let document = json!({"url": "http://mcp.test/modern"});
    for server in [child(), event_stream(), document] {
        for output in [
            r#"{"jsonrpc":"2.0","id":$ID,"result":{"mean":Infinity}}"#,
            r#"{"result":{"text":"\ud83d"},"jsonrpc":"2.0","id":$ID}"#,
            "{\"result\":{\"text\":\"two\nlines\"},\"jsonrpc\":\"2.0\",\"id\":$ID}",
        ] {
            let run = printing(&server, output);
            let told = tool_results(&run)[0];
            assert!(told.contains("not JSON"), "{server} {output}: {told}");
            assert!(run.elapsed_ms < 5000, "{server} {output}");
        }
    }
}

#[test]
fn logs_beside_an_answer_fail_no_call() {
    for server in [child(), event_stream()] {
        for before in [
            "working... ",
            "{\"level\":\"error\",\"id\":$ID,\"error\":\"slow disk\"}\n",
            "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/progress\",\"params\":[NaN]}\n",
        ] {
            let run = printing(&server, &format!("{before}{ANSWER}"));
            assert_eq!(tool_results(&run)[0], "read", "{server} {before}");
        }
    }
}

#[test]
fn an_event_behind_other_text_is_read() {
    let output = format!("{}data: {ANSWER}\n\n", ".".repeat(20_000));
    assert_eq!(tool_results(&printing(&event_stream(), &output))[0], "read");
}

#[test]
fn an_unreadable_answer_fails_the_start_up_at_once() {
    let server = json!({"command": "raw-server", "required": true});
    let mut plan = with_server(Plan::print(), &server);
    // One for `initialize`, and one for the `server/discover` that is tried next.
    let broken = |id| format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"result\":{{\"a\":NaN}}}}\n");
    plan.server_output = (broken(1) + &broken(2)).into();
    let run = plan.run();
    assert!(run.stderr.contains("not JSON"), "{}", run.stderr);
    assert!(run.elapsed_ms < 5000);
}

#[test]
fn a_burst_of_pings_is_answered_in_full() {
    let ping = "{\"jsonrpc\":\"2.0\",\"id\":\"s\",\"method\":\"ping\"}\n";
    for server in [child(), event_stream()] {
        // No answer follows, so the call lasts until its timeout.
        let run = printing(&server, &ping.repeat(200));
        assert_eq!(run.pings_answered, 200, "{server}");
        assert!(run.server_starts <= 1 && !run.stderr.contains("dropped"));
    }
}

#[test]
fn a_flood_of_requests_is_cut_off_and_its_call_times_out() {
    for (server, answered, starts) in [(child(), 1, 2), (event_stream(), 4097, 0)] {
        let inputs = [json!({"then": "flood", "pings": 10_000}), json!({})];
        let steps = inputs.map(|input| call("mcp__side__note", input));
        let run = with_server(Plan::print().bypassing().model(steps), &server).run();
        let results = tool_results(&run);
        assert!(results[0].contains("timed out"), "{results:?}");
        assert_eq!((run.code, results[1]), (Some(0), "noted 漢"));
        assert_eq!((run.pings_answered, run.server_starts), (answered, starts));
        assert_eq!(run.stderr.matches("requests are dropped").count(), 1);
    }
}

#[test]
fn an_sse_stream_that_has_gone_is_opened_again_by_the_next_call() {
    let plan = Plan::print()
        .bypassing()
        .model([note("crash"), note("answer")]);
    let run = with_server(plan, &json!({"type": "sse", "url": "http://mcp.test/sse"})).run();
    assert!(run.requests[2].results[0].is_error);
    assert_eq!(tool_results(&run)[1], "noted 漢");
}

#[test]
fn a_broken_stream_is_resumed_from_its_last_whole_event() {
    let input = json!({"then": "break", "text": "mark1x"});
    let plan = Plan::print()
        .bypassing()
        .model([call("mcp__side__note", input)]);
    // The simulator checks that a call with a mark reaches the server once.
    let run = with_server(plan, &event_stream()).run();
    assert!(tool_results(&run) == ["noted 漢"] && run.elapsed_ms < 1000);
}

#[test]
fn a_call_whose_stream_cannot_be_resumed_is_not_sent_again() {
    let input = json!({"then": "break", "text": "mark1x"});
    let plan = Plan::print()
        .bypassing()
        .model([call("mcp__side__note", input)]);
    let plan = with_server(plan, &event_stream());
    // The server forgets a stream that it has resumed once, and then answers 404.
    let runs =
        Vec::from_iter((0..80).map(|steps| plan.clone().injecting(Fault::ServersDie, steps).run()));
    assert!(
        runs.iter()
            .any(|run| run.elapsed_ms > 3000 && tool_results(run) != ["noted 漢"])
    );
}

#[test]
fn a_redirect_is_followed_only_on_the_servers_own_origin() {
    let moved = |to: &str| {
        let server = json!({"url": format!("http://mcp.test/moved-to:{to}")});
        with_server(Plan::print().bypassing().model([note("answer")]), &server).run()
    };
    assert_eq!(tool_results(&moved("/legacy")), ["noted 漢"]);
    assert!(
        moved("//other.test/legacy")
            .stderr
            .contains("off its origin")
    );
}
