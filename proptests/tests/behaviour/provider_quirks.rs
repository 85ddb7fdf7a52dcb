//! What servers that call themselves compatible really send.

use bingo_proptests::model::{Api, Step, say};
use bingo_proptests::{Plan, Run, fuzz};
use serde_json::{Value, json};

fn stream(events: impl IntoIterator<Item = Value>) -> Vec<u8> {
    events
        .into_iter()
        .flat_map(|event| format!("data: {event}\n\n").into_bytes())
        .collect()
}

fn run(api: Api, body: Vec<u8>) -> Run {
    fuzz::model_stream(api, &body);
    Plan {
        api,
        ..Plan::print()
            .bypassing()
            .model([Step::Raw(body), say("done")])
    }
    .run()
}

fn chat(deltas: &[Value]) -> Run {
    let last = json!({"choices": [{"delta": null, "finish_reason": "stop"}], "usage": null});
    run(
        Api::Chat,
        stream(
            deltas
                .iter()
                .map(|delta| json!({"choices": [{"delta": delta, "finish_reason": null}]}))
                .chain([last]),
        ),
    )
}

fn piece(index: Value, id: Value, name: Value, arguments: Value) -> Value {
    json!({
        "content": null,
        "tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}],
    })
}

#[test]
fn calls_are_told_apart_however_they_are_numbered() {
    let (a, b, null) = (
        || json!(r#"{"command": "a"}"#),
        || json!(r#"{"command": "b"}"#),
        || Value::Null,
    );
    let (start, bash) = (|| json!(r#"{"command": "#), || json!("Bash"));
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
    assert_eq!(
        (
            &message["reasoning_content"],
            &message["tool_calls"][0]["extra_content"]
        ),
        (&json!("ab"), &call["tool_calls"][0]["extra_content"])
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
    let item = |arguments: &str| json!({"type": "function_call", "call_id": "c", "name": "Bash", "arguments": arguments});
    let events = [
        json!({"type": "response.output_item.added", "item": item("")}),
        json!({"type": "response.function_call_arguments.delta", "item_id": "c", "delta": "{\"command\":"}),
        json!({"type": "response.output_item.done", "item": item(r#"{"command": "a"}"#)}),
        json!({"type": "response.completed", "response": {}}),
    ];
    assert_eq!(run(Api::Responses, stream(events)).spawned, ["a"]);
}

#[test]
fn a_block_of_an_unknown_kind_goes_back_as_it_came() {
    let (redacted, call) = (
        json!({"type": "redacted_thinking", "data": "d"}),
        json!({"type": "tool_use", "id": "a.b", "name": "Bash", "input": {"command": "a"}}),
    );
    let starts = (0..)
        .zip([&redacted, &call])
        .map(|(index, block)| json!({"type": "content_block_start", "index": index, "content_block": block}));
    let run = run(
        Api::Anthropic,
        stream(
            starts.chain([json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}})]),
        ),
    );
    assert_eq!(
        (
            &run.requests[1].json["messages"][1]["content"][0],
            run.spawned
        ),
        (&redacted, vec!["a".to_owned()])
    );
}

#[test]
fn an_error_in_place_of_a_stream_is_understood() {
    let run = run(
        Api::Chat,
        json!({"error": {"code": 401, "message": "who are you"}})
            .to_string()
            .into(),
    );
    assert!(
        run.stderr.starts_with("[error] code=AUTH_REQUIRED") && run.stderr.contains("who are you"),
        "{}",
        run.stderr
    );
}
