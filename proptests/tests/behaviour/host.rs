//! The host protocol's own rules: how long a line may be, and how a session is ended.

use bingo_core::frame::{InterruptReason, TurnStatus};
use bingo_proptests::model::Ending;
use bingo_proptests::{Action, Disk, Plan, Run, Surface, Verdict};
use serde_json::json;

use crate::support::{control, ending, line, lines, read};

#[test]
fn a_line_over_the_limit_is_refused_and_the_next_is_read() {
    let huge = line(json!({
        "request": {"subtype": "x".repeat(33 << 20)},
        "request_id": "big",
        "type": "control_request",
    }));
    let run = Plan::hosted()
        .client(Verdict::Ignore, [huge, Action::Prompt])
        .run();
    let response = &run.lines()[0]["response"];
    assert_eq!(response["request_id"], "big");
    assert_eq!(response["subtype"], "error");
    assert_eq!((run.code, run.requests.len()), (Some(0), 1));
}

#[test]
fn no_line_to_a_host_passes_a_mebibyte() {
    let prompt = line(json!({"type": "user", "message": {"content": "\u{1}".repeat(1 << 20)}}));
    let mut plan = Plan::hosted()
        .model([read("picture.png")])
        .client(Verdict::Ignore, [prompt]);
    plan.run.replay_user_messages = true;
    let mut disk = Disk::default();
    disk.files
        .insert("/project/picture.png".into(), b"\0IEND".repeat(1 << 19));
    let run = plan.run_on(disk);
    assert_eq!(run.code, Some(0));
    assert!(run.stdout.lines().all(|line| line.len() < 1 << 20));
}

#[test]
fn end_session_stops_the_turn_and_reads_no_more() {
    let end = line(json!({
        "type": "control_request",
        "request_id": "bye",
        "request": {"subtype": "end_session"},
    }));
    let run = Plan::hosted()
        .model([ending("and", Ending::Stall)])
        .client(Verdict::Ignore, [Action::Prompt, end, Action::Prompt])
        .run();
    let response = run
        .lines()
        .iter()
        .find(|line| line["response"]["request_id"] == "bye");
    assert_eq!(
        response.map(|line| &line["response"]["subtype"]),
        Some(&json!("success"))
    );
    assert_eq!((run.code, run.requests.len()), (Some(130), 1));
    assert_eq!(
        run.state.last_turn.map(|turn| turn.status),
        Some(TurnStatus::Interrupted {
            reason: InterruptReason::Shutdown
        })
    );
}

const PROMPT: &str = r#"{"type":"user","n":-1.5,"a":true,"message":{"content":"漢\u00e9"}}"#;

/// A whole prompt, then `last`, and then the end of stdin.
fn ending_with(mut plan: Plan, last: &[u8]) -> Run {
    plan.actions = vec![Action::Prompt, Action::Bytes(last.into())];
    plan.run()
}

#[test]
fn stdin_that_ends_inside_a_line_fails_the_run_after_the_whole_prompts() {
    for length in 1..PROMPT.len() {
        let run = ending_with(Plan::hosted(), &PROMPT.as_bytes()[..length]);
        assert_eq!((run.code, run.requests.len()), (Some(1), 1), "{length}");
        assert_eq!(run.stderr.matches("code=INVALID_INPUT").count(), 1);
        assert_eq!(run.lines().last().unwrap()["subtype"], "success");
    }
}

#[test]
fn a_cut_line_fails_the_run_where_only_the_last_result_counts() {
    let mut plan = Plan::hosted();
    plan.run.as_claude = true;
    assert_eq!(ending_with(plan, b"{\"type\":\"us").code, Some(1));
}

#[test]
fn a_last_line_that_was_not_cut_fails_nothing() {
    for (last, turns) in [(PROMPT, 2), (" \r", 1), ("{\"type\":\n", 1), ("bye", 1)] {
        let run = ending_with(Plan::hosted(), last.as_bytes());
        assert_eq!((run.code, run.requests.len()), (Some(0), turns), "{last}");
    }
}

#[test]
fn a_json_rpc_request_that_is_cut_short_gets_a_parse_error() {
    let cut = Action::Bytes(br#"{"jsonrpc":"2.0","id":1,"method":"initi"#.into());
    let run = Plan::new(Surface::Rpc).client(Verdict::Ignore, [cut]).run();
    assert_eq!(run.lines()[0]["error"]["code"], -32700);
    assert_eq!(run.code, Some(0));
}

#[test]
fn a_restriction_that_bingo_cannot_keep_is_refused_by_name_and_no_prompt_runs() {
    let fields = [
        ("toolAliases", json!({"Bash": "mcp__box__bash"})),
        ("projectConfigRoot", json!("/elsewhere")),
        ("managedSettings", json!({"model": "m"})),
    ];
    for (name, value) in fields {
        let initialize = control(json!({"subtype": "initialize", name: value}));
        let run = Plan::hosted()
            .client(Verdict::Ignore, [initialize, Action::Prompt])
            .run();
        let error = run.lines()[0]["response"]["error"].to_string();
        assert!(error.contains(name) && run.requests.is_empty(), "{name}");
    }
}

#[test]
fn an_editor_finds_the_current_model_first_and_numbers_where_it_needs_them() {
    let requests = ["initialize", "get_context_usage"].map(|it| control(json!({"subtype": it})));
    let mut plan = Plan::hosted()
        .with(|it| it.model = Some("unlisted".into()))
        .client(
            Verdict::Ignore,
            requests.into_iter().chain([Action::Prompt]),
        );
    plan.run.partial_messages = true;
    let run = plan.run();
    let response = |at: usize| &lines(&run, "control_response")[at]["response"]["response"];
    assert_eq!(response(0)["models"][0]["value"], "unlisted");
    let categories = response(1)["categories"].as_array().unwrap().iter();
    let tokens: u64 = categories.filter_map(|it| it["tokens"].as_u64()).sum();
    assert_eq!(response(1)["rawMaxTokens"], tokens);
    let start = &lines(&run, "stream_event")[0]["event"];
    assert_eq!(start["message"]["usage"]["input_tokens"], 0);
}

#[test]
fn a_result_has_the_label_of_its_own_prompt() {
    let origin = json!({"kind": "human"});
    let labelled =
        json!({"type": "user", "uuid": "u", "origin": origin, "message": {"content": "go"}});
    let run = Plan::hosted()
        .client(Verdict::Ignore, [line(labelled), Action::Prompt])
        .run();
    let results = lines(&run, "result");
    assert!(results[0]["user_message_uuid"] == "u" && results[0]["origin"] == origin);
    assert!(results[1]["user_message_uuid"] != "u" && results[1]["origin"].is_null());
}
