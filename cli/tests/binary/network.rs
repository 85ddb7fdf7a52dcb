//! Connections and keys.

use bingo_core::script::Reply;
use bingo_proptests::model::{Api, Ending, Step, call, refuse, say};
use serde_json::json;

use crate::workbench::{BYPASS, KEY, Workbench, eventually};

#[test]
fn a_tool_round_runs_on_every_api_after_a_cut_connection() {
    for api in Api::ALL {
        let bench = Workbench::new();
        bench.script([
            Step::Reply(Reply::say("half"), Ending::Cut),
            call("Bash", json!({"command": "echo 漢"})),
        ]);
        bench
            .ask(&["--provider", api.provider(), BYPASS])
            .says("ok");
        assert_eq!(bench.told()[0].text, "漢");
        assert_eq!(bench.model.state().requests[2].api, api);
    }
}

#[test]
fn an_interrupt_closes_a_silent_connection() {
    let bench = Workbench::new();
    let mut host = bench
        .script([Step::Reply(Reply::say("hm"), Ending::Stall)])
        .start(&["-p", "go", "--input-format=stream-json"]);
    bench.await_requests(1);
    host.send(
        &json!({"type": "control_request", "request_id": "1", "request": {"subtype": "interrupt"}}),
    );
    eventually(|| (bench.model.state().hang_ups == 1).then_some(()));
    assert_eq!(host.finish(), Some(130));
}

#[test]
fn a_key_that_a_server_quotes_goes_nowhere() {
    let message = format!("bad key {KEY}");
    let event = json!({"error": {"type": "authentication_error", "message": message}});
    let in_stream = Step::Raw(format!("data: {event}\n\n").into());
    for step in [refuse(401, &message), in_stream] {
        let bench = Workbench::new();
        let done = bench.script([step]).ask(&["--debug"]);
        done.fails("AUTH_REQUIRED", "bad key [key]");
        assert!(bench.model.state().heads[0].contains(&format!("x-api-key: {KEY}")));
        assert!(done.err.contains("POST") && !done.err.contains(KEY));
        assert_eq!(bench.sh(&format!("grep -r {KEY} ~")).code, 1);
    }
}

#[test]
fn a_key_saved_with_a_line_ending_works() {
    let bench = Workbench::new();
    bench
        .sh(r"ANTHROPIC_API_KEY= ANTHROPIC_AUTH_TOKEN=$'token\r\n' bingo -p go")
        .says("ok");
    let head = &bench.model.state().heads[0];
    assert!(
        head.lines()
            .any(|line| line == "authorization: Bearer token")
            && !head.contains("x-api-key")
    );
}

#[test]
fn a_proxy_is_used_in_either_case() {
    for variable in ["http_proxy", "HTTP_PROXY"] {
        let bench = Workbench::new();
        bench
            .sh(&format!(
                "{variable}=$ANTHROPIC_BASE_URL ANTHROPIC_BASE_URL=http://model.invalid bingo -p go"
            ))
            .says("ok");
        assert!(bench.model.state().heads[0].starts_with("POST http://model.invalid/v1/messages"));
    }
}

#[test]
fn with_no_provider_it_says_how_to_set_one() {
    Workbench::new()
        .sh("unset ANTHROPIC_API_KEY ANTHROPIC_BASE_URL OPENAI_BASE_URL; bingo -p go")
        .fails("AUTH_REQUIRED", "OPENAI_BASE_URL");
}

#[test]
fn an_answer_that_repeats_the_key_arrives_as_it_was_sent() {
    let answer = "\"error\" from ollama";
    let bench = Workbench::new();
    bench
        .script([say(answer)])
        .sh("ANTHROPIC_API_KEY=ollama bingo -p go")
        .says(answer);
}
