//! What servers that call themselves compatible really send.

use bingo_proptests::model::{Api, Step, say};
use bingo_proptests::{Plan, Run, fuzz};
use serde_json::{Value, json};

/// A body of server-sent events, with no `event:` lines.
fn stream(events: impl IntoIterator<Item = Value>) -> Vec<u8> {
    events
        .into_iter()
        .flat_map(|event| format!("data: {event}\n\n").into_bytes())
        .collect()
}

/// Runs with this body as the first response, after the fuzz target has had it whole and cut.
fn run(api: Api, body: Vec<u8>) -> Run {
    fuzz::model_stream(api, &body);
    let steps = [Step::Raw(body), say("done")];
    Plan::print().on(api).bypassing().model(steps).run()
}

/// Runs with a Chat Completions stream of these deltas, which has `null` wherever it may.
fn chat(deltas: &[Value]) -> Run {
    let events = deltas
        .iter()
        .map(|delta| json!({"choices": [{"delta": delta, "finish_reason": null}]}));
    let last = json!({"choices": [{"delta": null, "finish_reason": "stop"}], "usage": null});
    run(Api::Chat, stream(events.chain([last])))
}

/// A delta with one piece of a tool call.
fn piece(index: Value, id: Value, name: Value, arguments: Value) -> Value {
    let function = json!({"name": name, "arguments": arguments});
    json!({"content": null, "tool_calls": [{"index": index, "id": id, "function": function}]})
}

#[test]
fn calls_are_told_apart_however_they_are_numbered() {
    let a = || json!(r#"{"command": "a"}"#);
    let b = || json!(r#"{"command": "b"}"#);
    let start = || json!(r#"{"command": "#);
    let bash = || json!("Bash");
    let null = || Value::Null;
    let streams = [
        vec![
            piece(null(), null(), bash(), a()),
            piece(null(), null(), bash(), b()),
        ],
        vec![
            piece(json!(0), json!("x"), bash(), a()),
            piece(json!(0), json!("x"), bash(), b()),
        ],
        vec![
            piece(json!(0), json!("x"), bash(), json!({"command": "a"})),
            piece(json!(7), json!(""), bash(), b()),
        ],
        // Interleaved.
        vec![
            piece(json!(0), json!("x"), bash(), start()),
            piece(json!(1), json!("y"), bash(), b()),
            piece(json!(0), null(), null(), json!("\"a\"}")),
        ],
        // The name and id on every piece, or a new id on each.
        vec![
            piece(json!(0), json!("x"), bash(), start()),
            piece(json!(0), json!("x"), bash(), json!("\"a\"}")),
            piece(json!(1), json!("y"), bash(), b()),
        ],
        vec![
            piece(json!(0), json!("x"), bash(), start()),
            piece(json!(0), json!("z"), json!(""), json!("\"a\"}")),
            piece(json!(1), json!("y"), bash(), b()),
        ],
    ];
    for deltas in streams {
        assert_eq!(chat(&deltas).spawned, ["a", "b"], "{deltas:?}");
    }
}

#[test]
fn reasoning_state_goes_back_in_the_field_that_it_came_in() {
    let call = json!({
        "tool_calls": [{
            "id": "x",
            "function": {"name": "Bash", "arguments": "{}"},
            "extra_content": {"google": {"thought_signature": "s"}},
        }],
    });
    let sent_back = |deltas: &[Value]| {
        chat(&[deltas, std::slice::from_ref(&call)].concat()).requests[1].json["messages"][2]
            .clone()
    };
    let message = sent_back(&[
        json!({"reasoning_content": "a"}),
        json!({"reasoning_content": "b"}),
    ]);
    assert_eq!(message["reasoning_content"], "ab");
    assert_eq!(
        message["tool_calls"][0]["extra_content"],
        call["tool_calls"][0]["extra_content"]
    );
    let detail = |text: &str, signature: Value| {
        json!({
            "reasoning": text,
            "reasoning_details": [{"type": "reasoning.text", "text": text, "signature": signature}],
        })
    };
    let message = sent_back(&[detail("a", Value::Null), detail("b", json!("s"))]);
    assert_eq!(
        message["reasoning_details"],
        json!([{"type": "reasoning.text", "text": "ab", "signature": "s"}])
    );
}

#[test]
fn responses_need_no_index_and_no_item_id() {
    let item = |text: &str| {
        json!({
            "type": "function_call",
            "call_id": "c",
            "name": "Bash",
            "arguments": text,
        })
    };
    let events = [
        json!({"type": "response.output_item.added", "item": item("")}),
        json!({
            "type": "response.function_call_arguments.delta",
            "item_id": "c",
            "delta": "{\"command\":",
        }),
        json!({"type": "response.output_item.done", "item": item(r#"{"command": "a"}"#)}),
        json!({"type": "response.completed", "response": {}}),
    ];
    assert_eq!(run(Api::Responses, stream(events)).spawned, ["a"]);
}

#[test]
fn a_block_of_an_unknown_kind_goes_back_as_it_came() {
    let redacted = json!({"type": "redacted_thinking", "data": "d"});
    let call = json!({"type": "tool_use", "id": "a.b", "name": "Bash", "input": {"command": "a"}});
    let events = [
        json!({"type": "content_block_start", "index": 0, "content_block": redacted}),
        json!({"type": "content_block_start", "index": 1, "content_block": call}),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
    ];
    let run = run(Api::Anthropic, stream(events));
    assert_eq!(run.requests[1].json["messages"][1]["content"][0], redacted);
    assert_eq!(run.spawned, ["a"]);
}

#[test]
fn an_error_in_place_of_a_stream_is_understood() {
    let body = json!({"error": {"code": 401, "message": "who are you"}});
    let run = run(Api::Chat, body.to_string().into());
    assert!(
        run.stderr.starts_with("[error] code=AUTH_REQUIRED") && run.stderr.contains("who are you"),
        "{}",
        run.stderr
    );
}

#[test]
fn thinking_that_an_api_cannot_be_asked_for_gets_a_notice() {
    for api in Api::ALL {
        let plan = Plan::print()
            .on(api)
            .with(|it| it.max_thinking_tokens = Some(2000));
        assert_eq!(
            plan.run().stderr.contains("--thinking"),
            api != Api::Anthropic
        );
    }
}
